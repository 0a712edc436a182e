"""What a case's record demands of later runs. A reason names the demands that it gave up, and covers no others."""

from llmreg.compare.drops import case_rate
from llmreg.compare.pairing import Tally, outcomes
from llmreg.compare.parts import parts_of
from llmreg.compare.weakening import CaseTerms
from llmreg.core.text import digest
from llmreg.results.record import Result
from llmreg.results.summary import mean

_HASH_BYTES = 3


def demands(result: Result | None) -> set[str]:
    """That its expectations stay as they are, and that what passes keeps passing."""
    if result is None:
        return set()
    found = {digest(["expected", result.expected], _HASH_BYTES)} if result.expected else set()
    if result.status == "pass":
        found.add(digest("passes", _HASH_BYTES))
    for name, definition in result.expects.items():
        found.add(digest(["check", definition, result.files_of(name)], _HASH_BYTES))
        if Tally.of(outcomes(result.planned, frozenset((name,)))).mostly_passes:
            found.add(_passing(definition))
        for part in parts_of(result, name):
            if Tally.of(outcomes(result.planned, frozenset((part,)))).mostly_passes:
                found.add(_passing(definition + part.name))
    return found


def unrecorded_demands(terms: CaseTerms | None, record: Result | None) -> set[str]:
    """A check that the suite has and the baseline lacks must pass."""
    recorded = record.expects.values() if record else ()
    return {_passing(each) for each in terms.expects.values() if each not in recorded} if terms else set()


def _passing(definition: str) -> str:
    return digest(["passes", definition], _HASH_BYTES)


def waived_by(result: Result | None) -> set[str]:
    return set(result.accepted.waived) if result and result.accepted else set()


def scores_lower(new: Result, old: Result) -> bool:
    """Whether any pass rate or mean score is lower, among the checks that they have in common."""
    names = [name for name, definition in old.expects.items() if new.expects.get(name) == definition]
    return any(now < then for now, then in zip(_figures(new, names), _figures(old, names), strict=True))


def _figures(result: Result, names: list[str]) -> list[float]:
    """The share of samples that pass all of these checks, and each check's own pass rate and mean score."""
    by_sample = [[check for check in sample.checks if check.name in names] for sample in result.planned]
    figures = [mean(all(check.status == "pass" for check in checks) for checks in by_sample)]
    for name in names:
        grades = [check for checks in by_sample for check in checks if check.name == name]
        figures += [mean(check.status == "pass" for check in grades), mean(check.score or 0 for check in grades)]
        figures += [case_rate(result.planned, frozenset((part,))) for part in parts_of(result, name)]
    return [round(figure or 0, 9) for figure in figures]  # the order of a sum must not count
