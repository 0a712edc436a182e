"""Checks that are made of other checks."""

from collections.abc import Awaitable, Iterator

from msgspec.structs import replace

from llmreg.checks import services
from llmreg.checks.base import Check, Context, Grade, Needs, Resources, Syntax, reaches, unless_key_removed
from llmreg.checks.grading import BoundCheck, grade_all, grade_plain
from llmreg.core.convert import Amount, Unparsed
from llmreg.core.errors import UsageError
from llmreg.core.types import CheckResult


class Group(Check, kw_only=True):
    syntax = Syntax(main="checks")
    reads_answer = False  # each member says so for itself
    checks: Unparsed  # the loader binds them to the case

    @property
    def members(self) -> list[BoundCheck]:
        return list(self.checks)

    def needs(self, resources: Resources) -> Needs:
        needs = [member.needs for member in self.members]
        if any(each.baseline for each in needs):
            raise UsageError("a check that compares with the baseline cannot be in a group", "List it by itself.")
        return Needs(
            endpoints=tuple(dict.fromkeys(endpoint for each in needs for endpoint in each.endpoints)),
            functions=tuple(dict.fromkeys(function for each in needs for function in each.functions)),
        )

    def grade(self, text: str, context: Context) -> Grade | Awaitable[Grade]:
        if text != context.transcript.output:  # it was extracted
            context = replace(context, transcript=replace(context.transcript, output=text))
        if any(member.waits for member in self.members):
            return self._grade_waiting(text, context)
        return self._unless_error(text, grade_plain(self.members, context))

    async def _grade_waiting(self, text: str, context: Context) -> Grade:
        return self._unless_error(text, await grade_all(self.members, context, services.current.get()))

    def _unless_error(self, text: str, results: list[CheckResult]) -> Grade:
        results = results[: len(self.members)]  # an agent's cap is the sample's failure, and not a member's
        if (errors := _reasons(results, "error")) and not self.fails_anyway(results):
            return Grade("error", errors)
        return self.decide(text, results)

    def fails_anyway(self, results: list[CheckResult]) -> bool:
        """Whatever the members with errors would have said. An error may be tolerated, so it must hide no failure."""
        return False

    def decide(self, text: str, results: list[CheckResult]) -> Grade:
        raise NotImplementedError


def with_members(bound: BoundCheck) -> Iterator[BoundCheck]:
    """The check, and all that it holds at any depth."""
    yield bound
    if isinstance(bound.check, Group):
        for member in bound.check.members:
            yield from with_members(member)


def _reasons(results: list[CheckResult], status: str) -> str:
    return "; ".join(f"{result.name}: {result.reason}" for result in results if result.status == status)


class AnyOf(Group, kw_only=True):
    """At least one of these checks passes."""

    example = "any_of: [{contains: refund}, {regex: 'money.back'}]"

    def decide(self, text: str, results: list[CheckResult]) -> Grade:
        if passed := [result.score or 0.0 for result in results if result.status == "pass"]:
            return Grade("pass", score=max(passed))
        return Grade("fail", f"none passed. {_reasons(results, 'fail')}")


class AllOf(Group, kw_only=True):
    """All of these checks pass; or, with a `threshold`, the mean of their scores by `weights` reaches it."""

    example = "{all_of: [{contains: refund}, {max_words: 80}], weights: [3, 1], threshold: 0.7}"
    threshold: Amount | None = None
    weights: list[Amount] = []

    def __post_init__(self) -> None:
        if self.weights and len(self.weights) != len(self.members):
            raise UsageError("'weights' needs one number for each check of the group")
        if self.weights and not any(self.weights):
            raise UsageError("every weight is 0, so the group would test nothing", "Raise one, or remove 'weights'.")

    def fails_anyway(self, results: list[CheckResult]) -> bool:
        return self.threshold is None and any(result.status == "fail" for result in results)

    def decide(self, text: str, results: list[CheckResult]) -> Grade:
        weights = self.weights or [1.0] * len(results)
        score = sum((each.score or 0) * weight for each, weight in zip(results, weights, strict=True)) / sum(weights)
        failures = _reasons(results, "fail")
        if self.threshold is None:
            return Grade("fail" if failures else "pass", failures, score)
        if reaches(score, self.threshold):
            return Grade("pass", score=score)
        return Grade("fail", f"expected a score of {self.threshold:g} or more, found {score:.2f}. {failures}", score)


class NoneOf(Group, kw_only=True):
    """None of these checks passes on any reply. It negates any check."""

    example = "none_of: [{json: true}, {format: table}]"
    default_scope = "every"

    @property
    def passes_on_absence(self) -> bool:
        return True

    def fails_anyway(self, results: list[CheckResult]) -> bool:
        return any(result.status == "pass" for result in results)

    def decide(self, text: str, results: list[CheckResult]) -> Grade:
        score = max(0.0, 1 - max(result.score or 0 for result in results))
        for member, result in zip(self.members, results, strict=True):
            if result.status == "pass":
                return Grade("fail", f"expected this not to hold, but it does: {member.definition}", score)
        return unless_key_removed(text, Grade("pass", score=score))
