"""Turning a run into the new baseline, with every regression and changed expectation on the record."""

import datetime
from collections import defaultdict

import msgspec

from llmreg.baseline.steps import in_recorded_order, shared_inputs_of
from llmreg.compare.findings import Finding
from llmreg.compare.pairing import pair_up
from llmreg.compare.verdict import Comparison
from llmreg.core.hashes import differing, united
from llmreg.results.record import Acceptance, Removal, Report, Result, Run, Setup
from llmreg.suite.project import Key, Project, Selection


def obstacles(comparison: Comparison, has_reason: bool) -> list[Finding]:
    """Why a run may not become the baseline."""
    blocking = [finding for finding in comparison.findings if finding.kind.blocks_baseline]
    if blocking or has_reason:
        return blocking
    return [finding for finding in comparison.findings if finding.kind.needs_reason]


def comparable_part(old: Report, project: Project, selection: Selection) -> Report:
    """Without the targets that are left out on purpose: a selected one would be taken for one of them, renamed."""
    targets = {(name, target.name) for name, suite in project.suites.items() for target in suite.targets}
    left_out = {key for key in targets if not Selection(targets=selection.targets).covers("", "", key[1], ())}
    return Report(old.run, [result for result in old.results if (result.suite, result.target) not in left_out])


def merged_baseline(
    candidate: Report, old: Report | None, compared: Report | None, comparison: Comparison, reason: str | None
) -> Report:
    """The old baseline with the candidate's cases replaced. Cases that it did not select stay as they were."""
    pairs, removed = pair_up(candidate, compared)
    now = datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds")
    acceptance = Acceptance(reason, now) if reason else None
    evidence = {entry.key: entry.evidence for entry in comparison.newly_failing}
    explained = {pair.now.key for pair in pairs if pair.edits or evidence.get(pair.now.key, "flaky") != "flaky"}
    # A reason for a drop in the rate, or for nothing that this baseline can see, covers all that is recorded.
    covers_all = any(row.regressed for row in comparison.rates) or not (explained or removed)

    kept = {result.key: result for result in old.results} if old else {}
    removals = {(each.suite, each.case, each.target): each for each in old.run.removals} if old else {}
    recorded = set()
    for pair in pairs:
        key, result = pair.now.key, pair.now
        accepted = acceptance if covers_all or key in explained else None
        if before := pair.before:
            del kept[before.key]
            accepted = accepted or before.accepted
            if accepted and before.key != key:
                removals[before.key] = Removal(*before.key, accepted)
            # Errors, or one unlucky sample of a flaky case, must not replace a record that still can show a break.
            unlucky = evidence.get(key) == "flaky" and len(result.planned) < len(before.planned)
            if not pair.edits and (result.mostly_errors or unlucky):
                result = msgspec.structs.replace(before, case=result.case, target=result.target)
            else:
                result = in_recorded_order(result, before)
        kept[key] = msgspec.structs.replace(result, accepted=accepted)
        recorded.add(key)
        removals.pop(key, None)
    for result in removed:
        del kept[result.key]
        if acceptance:
            removals[result.key] = Removal(*result.key, acceptance)

    judges = (old.run.judges_served if old else {}) | candidate.run.judges_served
    run = Run(removals=list(removals.values()), judges_served=judges, setups=_setups(kept, recorded, candidate, old))
    run.shared_inputs = shared_inputs_of(old, candidate)
    return Report(run, list(kept.values()))


def _setups(
    kept: dict[Key, Result], recorded: set[Key], candidate: Report, old: Report | None
) -> dict[str, dict[str, Setup]]:
    """Each case keeps the setup that it was recorded under: the candidate's if `recorded`, or else its old one."""
    used: dict[tuple[str, str], list[tuple[str, Setup]]] = defaultdict(list)
    apart = {
        (suite, case, target): exception
        for suite, targets in (old.run.setups if old else {}).items()
        for target, usual in targets.items()
        for exception in usual.exceptions
        for case in exception.cases
    }
    for key, result in sorted(kept.items()):
        setup = (apart.get(key) or old.setup(result)) if old and key not in recorded else candidate.setup(result)
        used[result.suite, result.target].append((result.case, setup))
    setups: dict[str, dict[str, Setup]] = {}
    for (suite, target), cases in used.items():
        setups.setdefault(suite, {})[target] = _usual_setup(cases)
    return setups


def _usual_setup(cases: list[tuple[str, Setup]]) -> Setup:
    """The setup of most cases, with the others as exceptions, so that a diff can name what changed for each."""
    distinct: list[Setup] = []
    for case, setup in cases:
        twin = next((each for each in distinct if _are_alike(each, setup)), None)
        if twin is None:
            distinct.append(twin := Setup(setup.facts, setup.served, setup.recorded))
        twin.cases.append(case)
        twin.observed = united(twin.observed, setup.observed)
    usual, *others = sorted(distinct, key=lambda setup: -len(setup.cases))
    return Setup(usual.facts, usual.served, usual.recorded, exceptions=others, observed=usual.observed)


def _are_alike(first: Setup, second: Setup) -> bool:
    """Runs of different cases may need different files, and still be of one setup."""
    has_same_files = (first.observed is None) == (second.observed is None) and not differing(
        first.observed, second.observed
    )
    return (first.facts, first.served) == (second.facts, second.served) and has_same_files
