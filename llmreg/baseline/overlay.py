"""Laying a branch's own baseline over the committed one, so that a branch cannot quietly lower its bar."""

from msgspec.structs import replace

from llmreg.baseline.steps import shared_inputs_of
from llmreg.compare.pairing import former_target_names
from llmreg.core.hashes import differing
from llmreg.results.definition import read_definition
from llmreg.results.record import Removal, Report, Result
from llmreg.results.summary import mean
from llmreg.suite.project import Key


def overlay(committed: Report, own: Report) -> Report:
    """The branch's entries count only for new cases, where they raise the bar, and where they record a newer reason."""
    entries: dict[Key, Result | Removal] = {(r.suite, r.case, r.target): r for r in committed.run.removals}
    entries |= {result.key: result for result in committed.results}
    known_targets = {(result.suite, result.target) for result in committed.results}
    known_cases = {(result.suite, result.case) for result in committed.results}
    own_keys = {result.key for result in own.results}
    inputs_that_lost_their_hash = {
        (result.suite, result.input)
        for result in committed.results
        if not result.has_own_id and result.key not in own_keys
    }

    def is_new_case(result: Result) -> bool:
        """Neither renaming its target nor giving it an id makes a case new: that must not reset its record."""
        renamed = (result.suite, result.target) not in known_targets and (result.suite, result.case) in known_cases
        return not renamed and (result.suite, result.input) not in inputs_that_lost_their_hash

    def replaces(entry: Result | Removal, old: Result | Removal | None) -> bool:
        if _has_newer_reason(entry, old):
            return True
        if not isinstance(entry, Result):
            return False
        if old is None:
            return is_new_case(entry)
        return isinstance(old, Result) and _raises_bar(entry, old)

    for entry in _under_committed_names(own, committed):
        key = entry.suite, entry.case, entry.target
        if replaces(entry, entries.get(key)):
            entries[key] = entry
    for suite, targets in own.run.setups.items():
        committed.run.setups[suite] = targets | committed.run.setups.get(suite, {})
    committed.run.shared_inputs = shared_inputs_of(own, committed)
    return Report(committed.run, [entry for entry in entries.values() if isinstance(entry, Result)])


def _has_newer_reason(entry: Result | Removal, old: Result | Removal | None) -> bool:
    if entry.accepted is None:
        return False
    return old is None or old.accepted is None or old.accepted.at < entry.accepted.at


def _under_committed_names(own: Report, committed: Report) -> list[Result | Removal]:
    """The branch's entries. Where a suite's only target was renamed, they take its old name, and so pair as one."""
    former = former_target_names(committed.results, own.results)
    results = [
        replace(result, target=former.get((result.suite, result.target), result.target)) for result in own.results
    ]
    keys = {result.key for result in results}
    return [*(each for each in own.run.removals if (each.suite, each.case, each.target) not in keys), *results]


def _raises_bar(new: Result, old: Result) -> bool:
    """Whether an entry adds a check or locks in a fix, and is in no way weaker."""
    is_fixed = old.status == "fail" and new.status == "pass"
    if new.expects == old.expects and not is_fixed:
        return False
    keeps_expectations = old.expects.items() <= new.expects.items() and old.expected in ("", new.expected)
    keeps_files = not any(differing(old.files_of(name), new.files_of(name)) for name in old.expects)
    # The answer itself is the bar for `not_worse`, and it always passes against itself.
    sets_own_bar = any(read_definition(stored).compares_with_baseline for stored in old.expects.values())
    if not (keeps_expectations and keeps_files) or sets_own_bar or len(new.planned) < len(old.planned):
        return False
    names = list(old.expects)
    return all(now >= then for now, then in zip(_figures(new, names), _figures(old, names), strict=True))


def _figures(result: Result, names: list[str]) -> list[float]:
    """The share of samples that pass all of these checks, and each check's own pass rate and mean score."""
    by_sample = [[check for check in sample.checks if check.name in names] for sample in result.planned]
    figures = [mean(all(check.status == "pass" for check in checks) for checks in by_sample)]
    for name in names:
        grades = [check for checks in by_sample for check in checks if check.name == name]
        figures += [mean(check.status == "pass" for check in grades), mean(check.score or 0 for check in grades)]
    return [figure or 0 for figure in figures]
