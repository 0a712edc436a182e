"""Recording a baseline, and measuring the noise."""

import hashlib
from collections.abc import Sequence, Set
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from llmreg.baseline.accepting import comparable_part, merged_baseline, obstacles
from llmreg.baseline.conflicts import Resolution, read_resolved
from llmreg.baseline.evidence import fold_in
from llmreg.baseline.evidence_file import read_evidence
from llmreg.baseline.file import encode_baseline
from llmreg.baseline.outdated import Outdated
from llmreg.baseline.ownership import baseline_file, owner_of
from llmreg.baseline.source import Reference, reference_for
from llmreg.compare.evidence import BEST_OF
from llmreg.compare.findings import Finding, Kind
from llmreg.compare.groups import threshold_for
from llmreg.compare.noise import Noise, measure_noise
from llmreg.compare.verdict import decide
from llmreg.core.errors import UsageError
from llmreg.core.files import write_atomic
from llmreg.core.locking import locked
from llmreg.core.text import some
from llmreg.results.labels import apply_labels
from llmreg.results.record import BaselineSource, Report, Result, Run
from llmreg.results.redaction import remove_keys
from llmreg.runner.journal import MemoryJournal
from llmreg.runner.options import Observer, RunOptions
from llmreg.runner.plan import Plan, make_plan, narrowed, needs_reference, references_in
from llmreg.runner.session import Session
from llmreg.runner.staleness import mismatches, narrow
from llmreg.suite.locate import PRINTED
from llmreg.suite.project import Job
from llmreg.suite.selection import Key, Selection
from llmreg.workflows.outcome import Outcome
from llmreg.workflows.running import print_log
from llmreg.workflows.verdicts import load_for_gate, without_old_side


class Recording(NamedTuple):
    """The baseline at `path` is up to date unless there are findings in `refused`."""

    path: Path
    outcome: Outcome  # of the cases that were recorded
    refused: list[Finding]
    skipped: int = 0  # the selected cases whose records were up to date
    had_conflict: bool = False
    is_reason_used: bool = False
    folded: int = 0  # the samples of earlier runs that were added to the skipped cases


async def record_baseline(
    options: RunOptions, observer: Observer, reason: str | None, source: Path | None, everything: bool = False
) -> Recording:
    """`source` is a report to accept in place of a new run. Without `everything`, only what changed is sampled."""
    if reason is not None and not reason.strip():
        raise UsageError("--reason is empty", "Say what changed in the world.")
    plan = replace(make_plan(options, observer, with_baseline=False), least_repeats=BEST_OF, own_reference=True)
    held = _read_held(plan)
    has_reason = reason is not None
    if source:
        candidate = _saved_candidate(plan, held, source, has_reason)
    else:
        jobs = plan.jobs if everything else _jobs_to_record(plan, held, has_reason)
        candidate = await _sampled_candidate(plan, held, jobs, observer, has_reason)
    if candidate.refused:
        return Recording(held.path, candidate.outcome, candidate.refused)
    with locked(held.path):
        if _version_of(held.path) != held.version:
            earlier, held = held, _read_held(plan)
            candidate = _compared_again(candidate, plan, earlier, held, has_reason)
            if candidate.refused:
                return Recording(held.path, candidate.outcome, candidate.refused)
        folded = _fold_in_evidence(plan, held, candidate, observer)
        merged = _merged(plan, held, candidate, reason)
        owner = owner_of(held.path) if options.baseline else plan.project.path.name
        write_atomic(held.path, encode_baseline(remove_keys(merged), owner))
    reasons = [result.accepted for result in merged.results] + [each.accepted for each in merged.run.weakened]
    reasons += (removal.accepted for removal in merged.run.removals)
    is_reason_used = any(each and each.reason == reason for each in reasons)
    had_conflict = held.resolution.had_conflict
    return Recording(held.path, candidate.outcome, [], len(candidate.skipped), had_conflict, is_reason_used, folded)


class _Held(NamedTuple):
    """The baseline's file as it was read, and all that a candidate is held to."""

    path: Path
    version: bytes | None
    source: BaselineSource
    resolution: Resolution
    reference: Reference


def _read_held(plan: Plan) -> _Held:
    options, project = plan.options, plan.project
    path = Path(options.baseline) if options.baseline else baseline_file(project.path)
    version = _version_of(path)
    source = BaselineSource(path.as_posix(), options.baseline_ref, bool(options.baseline), project.path.as_posix())
    resolution = read_resolved(path, {job.key for job in project.jobs()})
    reference = reference_for(resolution.baseline, source, project)
    for each in (reference.own, reference.committed, resolution.rivals):
        if each:
            apply_labels(each, plan.labels)
    return _Held(path, version, source, resolution, reference)


def _version_of(path: Path) -> bytes | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _jobs_to_record(plan: Plan, held: _Held, has_reason: bool) -> list[Job]:
    selection, reference, rivals = plan.options.selection, held.reference, held.resolution.rivals
    if selection.cases:
        return plan.jobs
    disputed = {result.key for result in rivals.results} if rivals else set()
    outdated = Outdated(plan.project, reference)
    jobs = [job for job in plan.jobs if job.key in disputed or outdated.includes(job, plan.samples_of(job))]
    if (
        jobs
        or not has_reason
        or held.resolution.had_conflict
        or reference.weakenings(selection, every_dropped_tag=True)
    ):
        return jobs
    # A reason with nothing in the suite to explain is about the answers, as when a provider has drifted.
    keys = {job.key for job in plan.project.jobs()}
    recorded = reference.baseline.results if reference.baseline else []
    has_removals = any(each.key not in keys and selection.covers(*each.key, each.tags) for each in recorded)
    return [] if has_removals else plan.jobs


class _Candidate(NamedTuple):
    report: Report  # what is to be recorded
    outcome: Outcome  # how it compares with the old baseline
    refused: list[Finding]
    skipped: Set[Key] = frozenset()


def _comparable(baseline: Report | None, plan: Plan, selection: Selection, skipped: Set[Key]) -> Report | None:
    return baseline and comparable_part(baseline, plan.project, selection, skipped)


def _judged(
    report: Report, compared: Report | None, plan: Plan, held: _Held, has_reason: bool, faults: Sequence[Finding] = ()
) -> tuple[Outcome, list[Finding]]:
    """How a report compares with the old baseline, and why it may not replace that."""
    policy, reference = plan.project.policy, held.reference
    report.run.baseline = held.source
    report.run.weakened = reference.weakenings(report.run.selection or Selection())
    report.run.weakened += reference.edits_to_check_files(report.results)
    outcome = Outcome(report, compared, decide(report, compared, policy, faults))
    refused = [*faults] or obstacles(outcome.diff, has_reason, reference.terms_at_ref)
    if refused or not (rivals := held.resolution.rivals):
        return outcome, refused
    sampled = {result.key for result in report.results}
    if left := [result.title for result in rivals.results if result.key not in sampled]:
        cause = f"the merge conflict over {some(left)} cannot be settled without new samples"
        raise UsageError(cause, "Run llmreg baseline on the whole suite.", str(held.path))
    against_rivals = Outcome(report, rivals, decide(report, rivals, policy))
    refused = obstacles(against_rivals.diff, has_reason)
    return (against_rivals if refused else outcome), refused


def _compared_again(candidate: _Candidate, plan: Plan, earlier: _Held, held: _Held, has_reason: bool) -> _Candidate:
    """Hold the candidate to a baseline that another command wrote while the samples were taken."""
    report, latest = candidate.outcome.report, held.reference.baseline
    if latest:
        # A case that was first recorded meanwhile may be newer than the suite as it was read, and is not a removed one.
        seen = {result.key for each in (earlier.reference.baseline, report) if each for result in each.results}
        latest = Report(latest.run, [result for result in latest.results if result.key in seen])
    compared = _comparable(latest, plan, report.run.selection or Selection(), candidate.skipped)
    outcome, refused = _judged(report, compared, plan, held, has_reason)
    if not (refused or has_reason) and _misses_a_reference(plan, candidate.outcome, compared):
        text = "another command recorded other answers for not_worse to compare with; run again"
        refused = [Finding("inconclusive", Kind.STALE, text)]
    return candidate._replace(outcome=outcome, refused=refused)


def _misses_a_reference(plan: Plan, outcome: Outcome, latest: Report | None) -> bool:
    """Whether `not_worse` has yet to compare an answer with the one that it would replace."""
    answers = {result.key: result.usual_answer for result in outcome.results}
    used, references = (references_in(each, plan.jobs) if each else {} for each in (outcome.baseline, latest))
    return any(
        reference not in (used.get(key), answers[key]) for key, reference in references.items() if key in answers
    )


async def _sampled_candidate(
    plan: Plan, held: _Held, jobs: list[Job], observer: Observer, has_reason: bool
) -> _Candidate:
    selection, baseline = plan.options.selection, held.reference.baseline
    skipped = {job.key for job in plan.jobs} - {job.key for job in jobs}
    compared = _comparable(baseline, plan, selection, skipped)
    left_out = plan.project.left_out(plan.jobs) if selection.tags or selection.suites else {}
    if not jobs:
        report = Report(Run(selection=selection, left_out=left_out), [])
        return _Candidate(report, *_judged(report, compared, plan, held, has_reason), skipped)
    references = references_in(baseline, jobs) if baseline else {}
    plan = replace(narrowed(plan, jobs), baseline=compared, references=references)
    # From now on `not_worse` compares with these answers, so they are replayed and graded against themselves.
    grades_twice = any(map(needs_reference, jobs))
    async with Session(plan, observer, MemoryJournal() if grades_twice else None, print_log(plan.options)) as session:
        report = await _announced_sample(session)
        await session.confirm(report)
        report.run.left_out = left_out
        outcome, refused = _judged(report, compared, plan, held, has_reason)
        if grades_twice and not refused:
            report = await session.sample_against(report)
            report.run.left_out = left_out
            if any(result.status == "error" for result in report.results) and not outcome.diff.errored:
                refused = [Finding("inconclusive", Kind.ERRORS, "a judge failed; run again")]
    return _Candidate(report, outcome, refused, skipped)


def _saved_candidate(plan: Plan, held: _Held, source: Path, has_reason: bool) -> _Candidate:
    project, selection = plan.project, plan.options.selection
    report, faults = load_for_gate(source, project.path)
    if report.run.against:  # that the old version fails too is no reason to lower the record
        report = without_old_side(report)
    if selection == Selection():
        selection = report.run.selection or selection
    jobs = project.select(selection)
    faults += mismatches(report, jobs, selection)
    narrow(report, project, jobs, selection)
    apply_labels(report, plan.labels)
    compared = _comparable(held.reference.baseline, plan, selection, set())
    return _Candidate(report, *_judged(report, compared, plan, held, has_reason, faults))


def _fold_in_evidence(plan: Plan, held: _Held, candidate: _Candidate, observer: Observer) -> int:
    """Only when there is nothing else to do: a branch that touches a few cases must leave the others' lines alone."""
    own, diff = held.reference.own, candidate.outcome.diff
    has_other_work = (
        candidate.report.results or diff.removed or candidate.report.run.weakened or held.resolution.had_conflict
    )
    if own is None or has_other_work or plan.options.no_cache:
        return 0
    return fold_in(read_evidence(plan.project.path, observer.notice), own, candidate.skipped)


def _merged(plan: Plan, held: _Held, candidate: _Candidate, reason: str | None) -> Report:
    reference, report, outcome = held.reference, candidate.report, candidate.outcome
    # A reason is recorded for every dropped tag, since the gate may be run with another selection than this one.
    report.run.weakened = reference.weakenings(report.run.selection or Selection(), every_dropped_tag=True)
    skipped = [each for each in reference.own.results if each.key in candidate.skipped] if reference.own else []
    report.run.weakened += reference.edits_to_check_files([*report.results, *skipped])
    jobs = {job.key: job for job in plan.jobs}
    for result in report.results:
        result.question = jobs[result.key].question()
    old = reference.own or reference.committed
    if old:
        for result in old.results:
            if result.key in candidate.skipped:  # tags can be brought up to date with no call
                result.tags, result.question = (
                    jobs[result.key].case.tags,
                    result.question or jobs[result.key].question(),
                )
    return merged_baseline(report, old, outcome.baseline, outcome.diff, reason, reference.terms_at_ref)


async def _announced_sample(session: Session) -> Report:
    session.observer.notice(str(await session.forecast()))
    await session.authorise()
    report = await session.sample()
    if (stopped := session.broker.stopped) and stopped.misuse:
        raise UsageError(str(stopped))
    return report


async def noise_floor(options: RunOptions, observer: Observer) -> tuple[list[Noise], list[Result]]:
    """The noise of each suite on each target, and the results that had errors, which leave it unmeasured."""
    plan = make_plan(replace(options, no_cache=True), observer)
    async with Session(replace(plan, own_reference=plan.baseline is None), observer, log=PRINTED) as session:
        report = await _announced_sample(session)
    scopes: dict[str, list[Result]] = {}
    for result in report.results:
        scopes.setdefault(f"{result.suite} on {result.target}", []).append(result)
    untagged = {scope: replace(results[0], tags=()) for scope, results in scopes.items()}
    policy = plan.project.policy
    found = [
        measure_noise(scope, results, threshold_for(policy, untagged[scope], None, "max_drop"))
        for scope, results in scopes.items()
    ]
    if not any(found):
        raise UsageError(
            "no selected case has both checks and several samples", "Recorded targets need several rows for each id."
        )
    return list(filter(None, found)), [r for r in report.results if any(sample.has_error for sample in r.samples)]
