"""Those of a suite's checks that can grade live traffic, for which nobody wrote down an answer."""

from msgspec.structs import replace

from llmreg.checks import KINDS
from llmreg.checks.custom import quoted_names
from llmreg.checks.grading import BoundCheck
from llmreg.checks.groups import with_members
from llmreg.core.case import EXPECTATION_FIELDS, Case
from llmreg.core.errors import UsageError
from llmreg.suite.checklist import CheckEntry, bind_and_name
from llmreg.suite.project import Suite

_NEEDS_CASE = "it needs an expected answer or another field of a case"
_NOT_IN_A_TRACE = {"recovers": "it needs an injected fault", "max_cost": "a trace's cost is not read"}
_TRACE_FIELDS = {"id": "1", "input": "1", "context": "1"}  # all that a trace has, with values that any option takes


def case_of_trace(trace_id: str, question: str, context: str) -> Case:
    return Case(trace_id, {"input": question} | ({"context": context} if context else {}))


class LiveChecks:
    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._case_fields = {name for case, _ in suite.cases for name in case.fields} | EXPECTATION_FIELDS
        self._kept: list[tuple[CheckEntry, BoundCheck]] = []
        self.left_out: dict[str, str] = {}  # why, by name
        named = bind_and_name(suite.shared_checks, suite.cases[0][0].variables)  # as a run names them
        for entry, (name, _) in zip(suite.shared_checks, named, strict=True):
            try:
                bound = entry.bind(_TRACE_FIELDS)
            except UsageError:
                bound = None
            if why := self._why_left_out(bound):
                self.left_out[name] = why
            elif bound:
                self._kept.append((entry, replace(bound, name=name)))
        self.needs_expected = _NEEDS_CASE in self.left_out.values()  # whether any of the suite's checks does
        shared = {name for name, _ in named}
        for name in dict.fromkeys(check.name for _, checks in suite.cases for check in checks):
            if name not in shared:
                self.left_out[name] = "it belongs to single cases"

    def _why_left_out(self, bound: BoundCheck | None) -> str:
        if bound is None or any(map(self._reads_case, with_members(bound))):
            return _NEEDS_CASE
        if bound.needs.baseline:
            return "it needs the baseline's answer"
        kinds = {type(each.check) for each in with_members(bound)}
        return next((why for kind, why in _NOT_IN_A_TRACE.items() if KINDS[kind] in kinds), "")

    def _reads_case(self, bound: BoundCheck) -> bool:
        sources = map(self._suite.resources.workspace.function_source, bound.needs.functions)
        names = {name for source in sources for name in quoted_names(source)}
        return bool(({*names, *bound.needs.variables} & self._case_fields) - _TRACE_FIELDS.keys())

    @property
    def checks(self) -> list[BoundCheck]:
        """As they are for no trace in particular."""
        return [bound for _, bound in self._kept]

    def bound_to(self, case: Case) -> list[BoundCheck]:
        """Raises `UsageError` if a check needs what this trace lacks."""
        checks = []
        for entry, general in self._kept:
            if entry.is_fixed and not general.needs.variables:
                checks.append(general)
            elif bound := entry.bind(case.variables):
                checks.append(replace(bound, name=general.name))
            else:
                raise UsageError(f"the check {general.name} needs a field that is empty in this trace")
        return checks
