"""Recording a baseline, and measuring the noise."""

from pathlib import Path
from typing import NamedTuple

import msgspec

from llmreg.baseline.accepting import comparable_part, merged_baseline, obstacles
from llmreg.baseline.file import encode_baseline
from llmreg.compare.evidence import BEST_OF
from llmreg.compare.findings import Finding, Kind
from llmreg.compare.groups import threshold_for
from llmreg.compare.noise import Noise, measure_noise
from llmreg.compare.verdict import decide
from llmreg.core.errors import UsageError
from llmreg.core.files import write_atomic
from llmreg.results.labels import apply_labels
from llmreg.results.record import Report, Result
from llmreg.runner.journal import MemoryJournal
from llmreg.runner.options import Observer, RunOptions
from llmreg.runner.session import Session
from llmreg.runner.staleness import mismatches, narrow
from llmreg.suite.locate import baseline_file
from llmreg.suite.project import Selection
from llmreg.workflows.outcome import Outcome
from llmreg.workflows.verdicts import load_latest


class Recording(NamedTuple):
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
    is_new = named is not None and not named.exists() and not options.baseline_ref
    session = Session(msgspec.structs.replace(options, baseline=None if is_new else named), observer)
    session.least_repeats = BEST_OF
    if is_new:
        session.baseline, session.sampler.references = None, {}
    path, old = named or baseline_file(session.project.path), session.baseline
    session.baseline = old and comparable_part(old, session.project, options.selection)
    try:
        report, faults = _saved(session, source) if source else (await _sampled(session), [])
        if old and source:
            session.baseline = comparable_part(old, session.project, report.run.selection or Selection())
        outcome = Outcome(report, session.baseline, decide(report, session.baseline, session.project.policy, faults))
        if refused := faults or obstacles(outcome.diff, reason is not None):
            return Recording(path, outcome, refused)
        if session.broker.journal:
            # From now on `not_worse` compares with these answers, so their grades must be against them too.
            session.refer_to(report)
            report = await session.sample()
            if any(result.status == "error" for result in report.results) and not outcome.diff.errored:
                return Recording(path, outcome, [Finding("inconclusive", Kind.ERRORS, "a judge failed; run again")])
    finally:
        await session.close()
    write_atomic(path, encode_baseline(merged_baseline(report, old, session.baseline, outcome.diff, reason)))
    return Recording(path, outcome, [])


async def _sampled(session: Session) -> Report:
    session.sampler.own_reference = True
    if any(check.needs.baseline for job in session.jobs for check in job.checks):
        session.broker.journal = MemoryJournal()
    report = await _announced_sample(session)
    await session.confirm(report)
    return report


async def _announced_sample(session: Session) -> Report:
    session.observer.notice(str(await session.forecast()))
    await session.authorise()
    report = await session.sample()
    if (stopped := session.broker.stopped) and stopped.misuse:
        raise UsageError(str(stopped))
    return report


def _saved(session: Session, source: Path) -> tuple[Report, list[Finding]]:
    (report, faults), selection = load_latest(source, session.project.path), session.options.selection
    if selection == Selection():
        selection = report.run.selection or selection
    jobs = session.project.select(selection)
    faults += mismatches(report, jobs, selection)
    narrow(report, session.project, jobs, selection)
    apply_labels(report, session.labels)
    return report, faults


async def noise_floor(options: RunOptions, observer: Observer) -> tuple[list[Noise], list[Result]]:
    """The noise of each suite on each target, and the results that had errors, which leave it unmeasured."""
    session = Session(msgspec.structs.replace(options, no_cache=True), observer)
    if session.baseline is None:
        session.sampler.own_reference = True
    try:
        report = await _announced_sample(session)
    finally:
        await session.close()
    scopes: dict[str, list[Result]] = {}
    for result in report.results:
        scopes.setdefault(f"{result.suite} on {result.target}", []).append(result)
    untagged = {scope: msgspec.structs.replace(results[0], tags=()) for scope, results in scopes.items()}
    policy = session.project.policy
    found = [
        measure_noise(scope, results, threshold_for(policy, untagged[scope], None, "max_drop"))
        for scope, results in scopes.items()
    ]
    if not any(found):
        raise UsageError(
            "no selected case has both checks and several samples", "Recorded targets need several rows for each id."
        )
    return list(filter(None, found)), [r for r in report.results if any(sample.has_error for sample in r.samples)]
