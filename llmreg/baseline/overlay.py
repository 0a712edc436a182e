"""Laying a branch's own baseline over the committed one, so that a branch cannot quietly lower its bar."""

from msgspec.structs import replace

from llmreg.baseline.demands import demands, scores_lower, unrecorded_demands, waived_by
from llmreg.baseline.steps import shared_inputs_of
from llmreg.compare.pairing import former_target_names
from llmreg.compare.weakening import Terms
from llmreg.core.hashes import differing
from llmreg.results.definition import read_definition
from llmreg.results.record import Acceptance, Removal, Report, Result, Run
from llmreg.suite.selection import Key


def overlay(committed: Report | None, own: Report, terms: Terms | None = None) -> Report:
    """The branch's entries count only for new cases, where they raise the bar, and where a newer reason covers them.

    `terms` are those of the suite at the ref, which may have cases and checks that its baseline lacks.
    """
    committed = committed or Report(Run(), [])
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
        if isinstance(entry, Removal):
            return is_newer(entry.accepted, old.accepted if old else None)
        record = old if isinstance(old, Result) else None
        if isinstance(old, Removal) and not is_newer(entry.accepted, old.accepted):
            return False
        unrecorded = unrecorded_demands(terms.case(entry) if terms else None, record)
        if reason_covers(entry, record, unrecorded):
            return True
        if unrecorded and not unrecorded <= demands(entry):
            return False
        return _raises_bar(entry, record) if record else is_new_case(entry)

    for entry in _under_committed_names(own, committed):
        key = entry.suite, entry.case, entry.target
        if replaces(entry, entries.get(key)):
            entries[key] = entry
    run = replace(committed.run, shared_inputs=shared_inputs_of(own, committed), setups=dict(committed.run.setups))
    for suite, targets in own.run.setups.items():
        run.setups[suite] = targets | run.setups.get(suite, {})
    run.judges_served = own.run.judges_served | run.judges_served
    return Report(run, [entry for entry in entries.values() if isinstance(entry, Result)])


def is_newer(reason: Acceptance | None, other: Acceptance | None) -> bool:
    return reason is not None and (other is None or other.at < reason.at)


def reason_covers(entry: Result, old: Result | None, unrecorded: set[str]) -> bool:
    """Whether an entry has a newer reason than `old`, which was given for all that it demands less."""
    if not is_newer(entry.accepted, old.accepted if old else None):
        return False
    return demands(old) | unrecorded <= demands(entry) | waived_by(entry)


def _under_committed_names(own: Report, committed: Report) -> list[Result | Removal]:
    """The branch's entries. Where a suite's only target was renamed, they take its old name, and so pair as one."""
    former = former_target_names(committed.results, own.results)
    results = []
    for result in own.results:
        name = former.get((result.suite, result.target), result.target)
        results.append(result if name == result.target else replace(result, target=name))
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
    return not scores_lower(new, old)
