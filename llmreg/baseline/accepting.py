"""Turning a run into the new baseline, with every regression and changed expectation on the record."""

import datetime
from collections.abc import Set

from msgspec.structs import replace

from llmreg.baseline.demands import demands, scores_lower, unrecorded_demands, waived_by
from llmreg.baseline.file import checks_in_common
from llmreg.baseline.setups import CaseSetups, gathered
from llmreg.baseline.steps import in_recorded_order, shared_inputs_of, texts_of_steps
from llmreg.compare.changes import same_answer
from llmreg.compare.findings import Finding, Kind
from llmreg.compare.pairing import Pair, pair_up
from llmreg.compare.verdict import Comparison
from llmreg.compare.weakening import Terms, beside_removals
from llmreg.core.text import count, some
from llmreg.results.labels import is_label_graded
from llmreg.results.outline import Outliner
from llmreg.results.record import Acceptance, Layout, Removal, Report, Result, Run, Weakening
from llmreg.suite.project import Project
from llmreg.suite.selection import Key, Selection


def obstacles(comparison: Comparison, has_reason: bool, terms: Terms | None = None) -> list[Finding]:
    """Why a run may not become the baseline. `terms` are those of the suite at a git ref."""
    blocking = [finding for finding in comparison.findings if finding.kind.blocks_baseline]
    if blocking or has_reason:
        return blocking
    found = [finding for finding in comparison.findings if finding.kind.needs_reason]
    if terms and any(finding.kind is Kind.UNCOVERED for finding in comparison.findings):
        failing = [
            now.title
            for before, now in comparison.results.values()
            if unrecorded_demands(terms.case(now), before) - demands(now) - waived_by(before)
        ]
        if failing:
            text = f"{count(len(failing), 'case')} failed that must pass at the ref ({some(failing)})"
            found.insert(0, Finding("fail", Kind.REGRESSION, text, 'Fix that, or accept it with --reason "...".'))
    return found


def comparable_part(old: Report, project: Project, selection: Selection, skipped: Set[Key] = frozenset()) -> Report:
    """Without what is left out on purpose. A selected target would be taken for one of those, renamed."""
    targets = {(name, target.name) for name, suite in project.suites.items() for target in suite.targets}
    left_out = {key for key in targets if not Selection(targets=selection.targets).covers("", "", key[1], ())}
    results = (result for result in old.results if result.key not in skipped)
    return Report(old.run, [result for result in results if (result.suite, result.target) not in left_out])


def merged_baseline(
    candidate: Report,
    old: Report | None,
    compared: Report | None,
    comparison: Comparison,
    reason: str | None,
    terms: Terms | None = None,
) -> Report:
    """`old` with the candidate's cases replaced. `compared` is what they were held to, which may come from git."""
    pairs, removed = pair_up(candidate, compared)
    old = old or Report(Run(), [])
    now = datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds")
    acceptance = Acceptance(reason, now) if reason else None
    evidence = {entry.key: entry.evidence for entry in comparison.newly_failing}
    rate_fell = any(row.regressed for row in comparison.rates) or any(row.fell for row in comparison.metrics)

    old_setups = CaseSetups(old)
    kept = {result.key: (result, old_setups.of(result)) for result in old.results}
    removals = {(each.suite, each.case, each.target): each for each in old.run.removals}
    for pair in pairs:
        key, result, before = pair.now.key, pair.now, pair.before
        setup = candidate.setup(result)
        if before:
            former_setup = kept.pop(before.key, (before, old_setups.of(before)))[1]
            # Errors, or one unlucky sample of a flaky case, must not replace a record that still can show a break.
            unlucky = evidence.get(key) == "flaky" and len(result.planned) < len(before.planned)
            if not pair.edits and (result.mostly_errors or unlucky):
                result, setup = replace(before, case=result.case, target=result.target), former_setup
            else:
                result = in_recorded_order(result, before)
        accepted = before.accepted if before else None
        if acceptance:
            unrecorded = unrecorded_demands(terms.case(result) if terms else None, before)
            given_up = (demands(before) | unrecorded | waived_by(before)) - demands(result)
            broke = evidence.get(key, "flaky") != "flaky"
            fails_unrecorded = unrecorded & given_up - waived_by(before)
            if broke or fails_unrecorded or _is_lowered(pair, result, rate_fell):
                accepted = replace(acceptance, waived=tuple(sorted(given_up)))
        if accepted and accepted.waived:  # what passes again can no longer be excused
            accepted = replace(accepted, waived=tuple(sorted(set(accepted.waived) - demands(result))))
        if before and before.key != key and accepted:
            removals[before.key] = Removal(*before.key, accepted)
        kept[key] = replace(result, accepted=accepted), setup
        removals.pop(key, None)
    for result in removed:
        kept.pop(result.key, None)
        if acceptance:
            removals[result.key] = Removal(*result.key, acceptance)

    run = Run(removals=list(removals.values()), judges_served=old.run.judges_served | candidate.run.judges_served)
    run.setups = gathered(((key, setup) for key, (_, setup) in sorted(kept.items())), old)
    run.shared_inputs = shared_inputs_of(old, compared, candidate)
    run.weakened = _with_reasons(old.run.weakened, beside_removals(candidate.run.weakened, removed), acceptance)
    merged = Report(run, [result for result, _ in kept.values()])
    run.layout = _layout(merged, old, {pair.now.key for pair in pairs})
    return merged


def _is_lowered(pair: Pair, result: Result, rate_fell: bool) -> bool:
    """Whether a reason bears on a case that did not plainly break. Other entries must not carry it."""
    before = pair.before
    if before is None:
        return result.status == "fail"
    if pair.edits or (rate_fell and scores_lower(result, before)):
        return True
    return is_label_graded(before) and not all(
        any(same_answer(each, sample) for each in before.planned) for sample in result.planned
    )


def _with_reasons(earlier: list[Weakening], new: list[Weakening], acceptance: Acceptance | None) -> list[Weakening]:
    reasons = {each.text: each for each in earlier}
    if acceptance:
        reasons |= {each.text: Weakening(each.text, accepted=acceptance) for each in new}
    return list(reasons.values())


def _layout(merged: Report, old: Report, recorded: set[Key]) -> Layout | None:
    """The old one, as far as the entries that stay depend on it."""
    if old.run.layout is None:
        return None
    known_checks = {check for result in old.results for check in result.expects.items()}
    checks = old.run.layout.checks | (checks_in_common(merged.results) - known_checks)
    templates = old.run.layout.templates
    if templates:
        # Where a whole suite was recorded again, a template that has since been edited makes way for the new text.
        renewed = {result.suite for result in merged.results}
        renewed -= {result.suite for result in merged.results if result.key not in recorded}
        outliner, unused = Outliner(merged), {each.text for each in templates}
        for result in merged.results:
            if unused and result.suite in renewed:
                unused.difference_update(texts_of_steps(result, outliner))
        templates = [each for each in templates if each.suite not in renewed or each.text not in unused]
    return Layout(checks, templates)
