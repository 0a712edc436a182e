"""Recording a baseline, and measuring the noise."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from llmreg.baseline.accepting import comparable_part, merged_baseline, obstacles
from llmreg.baseline.file import encode_baseline
from llmreg.baseline.source import find_baseline, load_baseline
from llmreg.compare.evidence import BEST_OF
from llmreg.compare.findings import Finding, Kind
from llmreg.compare.groups import threshold_for
from llmreg.compare.noise import Noise, measure_noise
from llmreg.compare.verdict import decide
from llmreg.core.errors import UsageError
from llmreg.core.files import write_atomic
from llmreg.core.locking import locked
from llmreg.results.labels import apply_labels
from llmreg.results.record import Report, Result
from llmreg.results.redaction import remove_keys
from llmreg.runner.journal import MemoryJournal
from llmreg.runner.options import Observer, RunOptions
from llmreg.runner.plan import Plan, make_plan, needs_reference, references_in
from llmreg.runner.session import Session
from llmreg.runner.staleness import mismatches, narrow
from llmreg.suite.locate import PRINTED, baseline_file, suite_file
from llmreg.suite.project import Selection
from llmreg.workflows.outcome import Outcome
from llmreg.workflows.verdicts import load_latest


class Recording(NamedTuple):
    """The baseline at `path` was written unless there are findings in `refused`."""

    path: Path
    outcome: Outcome
    refused: list[Finding]


async def record_baseline(
    options: RunOptions, observer: Observer, reason: str | None, source: Path | None
) -> Recording:
    """`source` is a report to accept in place of a new run."""
    if reason is not None and not reason.strip():
        raise UsageError("--reason is empty", "Say what changed in the world.")
    named = Path(options.baseline) if options.baseline else None
    path = named or baseline_file(suite_file(options.config))
    version = _version_of(path)
    if named and not named.exists() and not options.baseline_ref:
        plan = make_plan(replace(options, baseline=None), observer)
        plan = replace(plan, baseline=None, references={})  # a new file starts from nothing
    else:
        plan = make_plan(replace(options, baseline=named), observer)
    has_reason = reason is not None
    if source:
        candidate = _saved_candidate(plan, source, has_reason)
    else:
        candidate = await _sampled_candidate(plan, observer, has_reason)
    if candidate.refused:
        return Recording(path, candidate.outcome, candidate.refused)
    with locked(path):
        old = plan.baseline
        if _version_of(path) != version:
            old = load_baseline(find_baseline(plan.project.path, named, options.baseline_ref))
            candidate = _compared_again(candidate, plan, old, has_reason)
        report, outcome, refused = candidate
        if not refused:
            merged = merged_baseline(report, old, outcome.baseline, outcome.diff, reason)
            write_atomic(path, encode_baseline(remove_keys(merged)))
    return Recording(path, outcome, refused)


def _version_of(path: Path) -> bytes | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


class _Candidate(NamedTuple):
    report: Report  # what is to be recorded
    outcome: Outcome  # how it compares with the old baseline
    refused: list[Finding]


def _compared_again(candidate: _Candidate, plan: Plan, latest: Report | None, has_reason: bool) -> _Candidate:
    """Hold the candidate to a baseline that another command wrote while the samples were taken."""
    report, compared = candidate.outcome.report, None
    if latest:
        apply_labels(latest, plan.labels)
        # A case that was first recorded meanwhile may be newer than the suite as it was read, and is not a removed one.
        seen = {result.key for each in (plan.baseline, report) if each for result in each.results}
        latest = Report(latest.run, [result for result in latest.results if result.key in seen])
        compared = comparable_part(latest, plan.project, report.run.selection or Selection())
    outcome = Outcome(report, compared, decide(report, compared, plan.project.policy))
    refused = obstacles(outcome.diff, has_reason)
    if not (refused or has_reason) and _misses_a_reference(plan, report, compared):
        text = "another command recorded other answers for not_worse to compare with; run again"
        refused = [Finding("inconclusive", Kind.STALE, text)]
    return _Candidate(candidate.report, outcome, refused)


def _misses_a_reference(plan: Plan, report: Report, latest: Report | None) -> bool:
    """Whether `not_worse` has yet to compare an answer with the one that it would replace."""
    answers = {result.key: result.usual_answer for result in report.results}
    references = references_in(latest, plan.jobs) if latest else {}
    return any(
        reference not in (plan.references.get(key), answers[key])
        for key, reference in references.items()
        if key in answers
    )


async def _sampled_candidate(plan: Plan, observer: Observer, has_reason: bool) -> _Candidate:
    compared = plan.baseline and comparable_part(plan.baseline, plan.project, plan.options.selection)
    plan = replace(plan, baseline=compared, least_repeats=BEST_OF, own_reference=True)
    # From now on `not_worse` compares with these answers, so they are replayed and graded against themselves.
    grades_twice = any(map(needs_reference, plan.jobs))
    async with Session(plan, observer, MemoryJournal() if grades_twice else None, PRINTED) as session:
        report = await _announced_sample(session)
        await session.confirm(report)
        outcome = Outcome(report, compared, decide(report, compared, plan.project.policy))
        refused = obstacles(outcome.diff, has_reason)
        if grades_twice and not refused:
            report = await session.sample_against(report)
            if any(result.status == "error" for result in report.results) and not outcome.diff.errored:
                refused = [Finding("inconclusive", Kind.ERRORS, "a judge failed; run again")]
    return _Candidate(report, outcome, refused)


def _saved_candidate(plan: Plan, source: Path, has_reason: bool) -> _Candidate:
    project, selection = plan.project, plan.options.selection
    report, faults = load_latest(source, project.path)
    if selection == Selection():
        selection = report.run.selection or selection
    jobs = project.select(selection)
    faults += mismatches(report, jobs, selection)
    narrow(report, project, jobs, selection)
    apply_labels(report, plan.labels)
    compared = plan.baseline and comparable_part(plan.baseline, project, selection)
    outcome = Outcome(report, compared, decide(report, compared, project.policy, faults))
    return _Candidate(report, outcome, faults or obstacles(outcome.diff, has_reason))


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
