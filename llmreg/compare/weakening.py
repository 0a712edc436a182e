"""How a suite asks less than it did at a git ref. Each such edit needs a reason, or a branch could pass itself."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from llmreg.compare.findings import Finding, Kind
from llmreg.core.case import Case
from llmreg.core.text import as_text, digest, excerpt, some
from llmreg.results.labels import Label, people_verdicts
from llmreg.results.record import Report, Result, Weakening, is_own_id
from llmreg.suite.project import Project
from llmreg.suite.selection import Selection
from llmreg.suite.spec import CheckRules, Policy, Rules, ScoreRules, Thresholds

# Without these, nothing is tolerated. So setting one loosens the gate, unless a wider scope allowed as much already.
_TOLERANCES = ("max_drop", "max_score_drop", "max_error_rate", "max_newly_failing")
# These take the place of the rule that a case with no record must pass.
_PASS_RATES = ("min_pass_rate", "min_case_pass_rate", "min_macro_f1", "min_recall", "min_precision")


class CaseTerms(NamedTuple):
    input: str
    expected: str
    expects: dict[str, str]
    tags: tuple[str, ...]
    critical: bool
    labels: dict[str, str]  # by output id, for a case with no checks
    given: frozenset[str]  # for a critical case, a hash of each variable and of whatever else its target is given


class SuiteTerms(NamedTuple):
    cases: dict[str, CaseTerms]
    leniencies: dict[str, set[str]]  # for each target, its settings that make the gate see less
    repeats: int


class Terms(NamedTuple):
    """All that a suite file and its data demand."""

    suites: dict[str, SuiteTerms]
    policy: Policy

    def case(self, result: Result) -> CaseTerms | None:
        suite = self.suites.get(result.suite)
        return suite.cases.get(result.case) if suite else None


def terms_of(project: Project, labels: list[Label]) -> Terms:
    verdicts: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for (name, case_id, output), label in people_verdicts(labels).items():
        verdicts[name, case_id][output] = label
    suites = {}
    for name, suite in project.suites.items():
        cases = {
            case.id: _case_terms(
                case, {check.name: check.definition for check in checks}, verdicts.get((name, case.id), {})
            )
            for case, checks in suite.cases
        }
        leniencies: dict[str, set[str]] = {}
        for target in suite.targets:
            settings = {"allow_cut_off": target.allow_cut_off, "recorded": target.endpoint is None}
            leniencies[target.name] = {setting for setting, is_on in settings.items() if is_on}
        suites[name] = SuiteTerms(cases, leniencies, suite.repeats)
    return Terms(suites, project.policy)


def _case_terms(case: Case, expects: dict[str, str], labels: dict[str, str]) -> CaseTerms:
    expected = as_text(case.fields.get("expected"))
    given = _given(case) if case.critical else frozenset()
    return CaseTerms(case.asked, expected, expects, case.tags, case.critical, {} if expects else labels, given)


def _given(case: Case) -> frozenset[str]:
    parts: list[object] = [*case.inputs.items(), *(case.mocks or {}).items(), case.persona]
    return frozenset(map(digest, [*parts, *(each.sha256 for each in case.attachments)]))


def under_new_ids(before: Terms, now: Terms) -> Terms:
    """A case whose id was a hash is the same case after it gains an id or a column, if its input is unique."""
    suites = dict(before.suites)
    for name in suites.keys() & now.suites.keys():
        old, new = suites[name].cases, now.suites[name].cases
        gone, added = old.keys() - new.keys(), new.keys() - old.keys()
        gone_inputs, added_inputs = (
            Counter(old[case].input for case in gone),
            Counter(new[case].input for case in added),
        )
        by_input = {new[case].input: case for case in added}
        renamed = {
            case: by_input[asked]
            for case in gone
            if not is_own_id(case) and (asked := old[case].input) and gone_inputs[asked] == added_inputs[asked] == 1
        }
        suites[name] = suites[name]._replace(cases={renamed.get(case, case): terms for case, terms in old.items()})
    return Terms(suites, before.policy)


class Weakenings:
    """Those that bear on a selection. `committed` is the baseline at the ref, which guards what it has recorded."""

    def __init__(self, before: Terms, now: Terms, committed: Report | None, selection: Selection) -> None:
        self._before, self._now, self._selection = before, now, selection
        self._records = {result.key[:2]: result for result in committed.results} if committed else {}

    def find(self, every_dropped_tag: bool = False) -> Iterator[Weakening]:
        """With `every_dropped_tag`, also those that would matter under another selection."""
        yield from self._thresholds("", self._before.policy.run, self._now.policy.run)
        chosen = {key[:2] for key in self._selection.keys}
        for name, old in self._before.suites.items():
            new = self._now.suites.get(name)
            if new and self._selection.suites and name not in self._selection.suites:
                continue
            if new:
                yield from self._suite(name, old, new)
            for case, terms in old.cases.items():
                if self._selection.tags and not set(terms.tags) & set(self._selection.tags):
                    continue
                if not Selection(cases=self._selection.cases).covers(name, case, "", ()):
                    continue
                if chosen and (name, case) not in chosen:
                    continue
                if not new or case not in new.cases:
                    yield Weakening(f"the case {name}/{case} was deleted", name, case, is_removal=True)
                elif terms != new.cases[case]:
                    edits = self._case(name, case, terms, new.cases[case], every_dropped_tag)
                    yield from (Weakening(f"the case {name}/{case} {edit}", name, case) for edit in edits)

    def in_check_files(self, results: Iterable[Result], is_edited: Callable[[str], bool]) -> Iterator[Weakening]:
        """Only a run shows which files a Python check uses. `is_edited` tells whether one differs from the ref's."""
        found = {}
        for result in results:
            if not (result.check_files and (terms := self._before.case(result))):
                continue
            record = self._records.get(result.key[:2])
            for name, files in result.check_files.items():
                definition = result.expects.get(name)
                if definition in terms.expects.values() and not (record and definition in record.expects.values()):
                    for file in filter(is_edited, files):
                        edit = f"{file}, which was edited ({digest(files[file], 3)})"
                        text = f"the check {name} of suite {result.suite} uses {edit}"
                        found[text] = Weakening(text, result.suite)
        yield from found.values()

    def _suite(self, name: str, old: SuiteTerms, new: SuiteTerms) -> Iterator[Weakening]:
        policies = self._before.policy, self._now.policy
        yield from self._thresholds(name, *(policy.suites.get(name) for policy in policies))
        was, now = (policy.gate_of(name) for policy in policies)
        if was != now:
            yield Weakening(f"the gate of suite {name} went from {was} to {now}", name)
        if new.repeats < old.repeats:
            yield Weakening(f"repeats of suite {name} went from {old.repeats} to {new.repeats}", name)
        for target, was_lenient in old.leniencies.items():
            if len(old.leniencies) == len(new.leniencies) == 1:  # the same one, whatever it is called
                target = next(iter(new.leniencies))
            if target not in new.leniencies:
                yield Weakening(f"suite {name} lost the target {target}", name, target=target, is_removal=True)
                continue
            for setting in sorted(new.leniencies[target] - was_lenient):
                yield Weakening(f"'{setting}' was set for the target {target} of suite {name}", name, target=target)

    def _case(self, suite: str, case: str, old: CaseTerms, new: CaseTerms, every_dropped_tag: bool) -> Iterator[str]:
        if old.critical and not new.critical:
            yield "is no longer critical"
        elif old.critical and (old.input != new.input or not old.given <= new.given):
            yield f"is critical, and has another input ({digest([new.input, sorted(new.given)], 3)})"
        before, now = _levels(self._before.policy, suite), _levels(self._now.policy, suite)
        left_selection = not set(new.tags) & set(self._selection.tags)
        for tag in sorted(set(old.tags) - set(new.tags)):
            has_rules = any(tag in level.tags for level in before)
            if every_dropped_tag or has_rules or (left_selection and tag in self._selection.tags):
                yield f"lost the tag {tag}"
        record = self._records.get((suite, case))
        lenient = _TOLERANCES if _is_recorded(old, record) else _TOLERANCES + _PASS_RATES
        for tag in sorted(set(new.tags) - set(old.tags)):
            if any(getattr(level.tags.get(tag), name, None) is not None for level in now for name in lenient):
                yield f"gained the tag {tag}, whose thresholds tolerate failures"
        if old.expected not in ("", new.expected) and not (record and record.expected == old.expected):
            yield f"now expects {excerpt(new.expected, 60) or 'nothing'} ({digest(new.expected, 3)})"
        for name, definition in old.expects.items():
            if definition in new.expects.values():
                if new.expects.get(name) != definition and any(name in level.checks for level in before):
                    yield f"has another name for its check {name}, which has thresholds"
            elif not (record and definition in record.expects.values()):
                # The hash makes a reason for one edit no reason for the next.
                edit = f"edited ({digest(new.expects[name], 3)})" if name in new.expects else "removed"
                yield f"had its check {name} {edit}"
        if not new.expects:  # else its checks grade it from now on
            yield from _relabelled(old.labels, new.labels)

    def _thresholds(self, suite: str, old: Thresholds | None, new: Thresholds | None) -> Iterator[Weakening]:
        old, new = old or Thresholds(), new or Thresholds()
        whole = f"suite {suite}" if suite else "the run"
        wider = _levels(self._before.policy, suite)
        scopes: list[tuple[str, Rules | None, Rules | None, Callable[[CaseTerms], bool]]] = [
            (whole, old, new, lambda case: True)
        ]
        for tag in old.tags | new.tags:
            scopes.append((f"tag {tag} in {whole}", old.tags.get(tag), new.tags.get(tag), _having_tag(tag)))
        for check in old.checks | new.checks:
            scopes.append((f"check {check} in {whole}", old.checks.get(check), new.checks.get(check), _having(check)))
        for outer, old_rules, new_rules, applies in scopes:
            old_limits, new_limits = _limits(old_rules), _limits(new_rules)
            for part, name in old_limits | new_limits:
                scope = f"{part} in {outer}" if part else outer
                was, now = old_limits.get((part, name)), new_limits.get((part, name))
                if was is not None and now is None:
                    yield Weakening(f"{name} of {scope} was deleted (it was {was:g})", suite)
                elif was is not None and now is not None and (now < was if name.startswith("min_") else now > was):
                    yield Weakening(f"{name} of {scope} went from {was:g} to {now:g}", suite)
                elif was is None and now is not None and self._loosens(suite, name, now, wider, applies):
                    yield Weakening(f"{name} of {scope} was set to {now:g}", suite)

    def _loosens(
        self, suite: str, name: str, limit: float, wider: list[Thresholds], applies: Callable[[CaseTerms], bool]
    ) -> bool:
        """Whether a new threshold lets through what was blocked without it."""
        if name not in _TOLERANCES + _PASS_RATES:
            return False
        cases = (
            (each, case, terms)
            for each, members in self._before.suites.items()
            if suite in ("", each)
            for case, terms in members.cases.items()
            if applies(terms)
        )
        if name in _TOLERANCES:
            limits = (value for level in wider if (value := getattr(level, name, None)) is not None)
            return limit > next(limits, 0) and any(cases)
        return limit < 1 and any(self._had_to_pass(*case) for case in cases)

    def _had_to_pass(self, suite: str, case: str, terms: CaseTerms) -> bool:
        if terms.critical or _is_recorded(terms, self._records.get((suite, case))):
            return False
        levels = _levels(self._before.policy, suite)
        rules = [*levels, *(level.tags.get(tag) for level in levels for tag in terms.tags)]
        return all(getattr(each, name, None) is None for each in rules for name in _PASS_RATES)


def _relabelled(old: dict[str, str], new: dict[str, str]) -> Iterator[str]:
    """Failing an output that passed weakens the gate too: a case that fails in the baseline cannot regress."""
    for output, label in old.items():
        if output not in new:
            yield f"lost the label {label} of its output {output}"
        elif new[output] != label:
            yield f"had its output {output} relabelled from {label} to {new[output]}"


def _limits(rules: Rules | None) -> dict[tuple[str, str], float]:
    """By the class or the field, if any, and the rule."""
    found = ((name, getattr(rules, name, None)) for name in ScoreRules.__struct_fields__)
    limits = {("", name): limit for name, limit in found if limit is not None}
    return limits | rules.metric_limits() if isinstance(rules, CheckRules) else limits


def _having_tag(tag: str) -> Callable[[CaseTerms], bool]:
    return lambda case: tag in case.tags


def _having(check: str) -> Callable[[CaseTerms], bool]:
    return lambda case: check in case.expects


def _levels(policy: Policy, suite: str) -> list[Thresholds]:
    return [level for level in (policy.suites.get(suite), policy.run) if level]


def _is_recorded(terms: CaseTerms, record: Result | None) -> bool:
    return record is not None and set(terms.expects.values()) <= set(record.expects.values())


def beside_removals(weakened: list[Weakening], removed: list[Result]) -> list[Weakening]:
    """Without those that only repeat that the baseline has lost an entry."""
    lost = {(result.suite, result.case, "") for result in removed}
    lost |= {(result.suite, "", result.target) for result in removed}
    return [each for each in weakened if not (each.is_removal and (each.suite, each.case, each.target) in lost)]


def weakened_gate(current: Report, removed: list[Result]) -> Iterator[Finding]:
    if weakened := beside_removals(current.run.weakened, removed):
        ref = current.run.baseline.ref if current.run.baseline else None
        text = f"the gate is weaker than at {ref or 'the ref'} ({some([each.text for each in weakened], 5)})"
        advice = f'Undo that, or put it on record with llmreg baseline --baseline-ref {ref or "REF"} --reason "...".'
        yield Finding("inconclusive", Kind.EXPECTATION, f"{text}, with no reason on record", advice)
