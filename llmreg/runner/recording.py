"""Turning a run into the new baseline, with every regression and changed expectation on the record."""

import datetime

import msgspec

from llmreg.compare.gate import Finding
from llmreg.compare.pairing import pair_up
from llmreg.compare.verdict import Comparison
from llmreg.results.record import Acceptance, Removal, Report, Run

_BLOCKING = ("stopped", "errors", "retry", "shard")
_NEEDS_REASON = ("regression", "unconfirmed", "expectation", "unlabelled")


def obstacles(comparison: Comparison, has_reason: bool) -> list[Finding]:
    """Why a run may not become the baseline."""
    blocking = [finding for finding in comparison.findings if finding.kind in _BLOCKING]
    return blocking or ([] if has_reason else [f for f in comparison.findings if f.kind in _NEEDS_REASON])


def merged_baseline(candidate: Report, old: Report | None, comparison: Comparison, reason: str | None) -> Report:
    """The old baseline with the candidate's cases replaced. Cases that it did not select stay as they were."""
    pairs, removed = pair_up(candidate, old)
    now = datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds")
    acceptance = Acceptance(reason, now) if reason else None
    flipped = [entry for entry in comparison.newly_failing if entry.evidence != "flaky"]
    explained = {(entry.suite, entry.case, entry.target) for entry in (*flipped, *comparison.expectation_changed)}
    # A reason for a drop in the rate, or for nothing that this baseline can see, covers all that is recorded.
    covers_all = any(row.regressed for row in comparison.rates) or not (explained or removed)
    kept = {result.key: result for result in old.results} if old else {}
    removals = {(each.suite, each.case, each.target): each for each in old.run.removals} if old else {}
    for pair in pairs:
        accepted = acceptance if covers_all or pair.now.key in explained else None
        if pair.before:
            del kept[pair.before.key]
            accepted = accepted or pair.before.accepted
            if accepted and pair.before.key != pair.now.key:
                removals[pair.before.key] = Removal(*pair.before.key, accepted)
        kept[pair.now.key] = msgspec.structs.replace(pair.now, accepted=accepted)
        removals.pop(pair.now.key, None)
    for result in removed:
        del kept[result.key]
        if acceptance:
            removals[result.key] = Removal(*result.key, acceptance)
    run = Run(
        removals=list(removals.values()),
        judges_served=(old.run.judges_served if old else {}) | candidate.run.judges_served,
    )
    for result in kept.values():
        side = candidate if result.target in candidate.run.setups.get(result.suite, {}) or not old else old
        run.setups.setdefault(result.suite, {})[result.target] = side.setup(result)
    return Report(run, list(kept.values()))
