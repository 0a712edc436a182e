"""Running a suite, and joining the shards of one."""

from pathlib import Path

import msgspec

from llmreg.baseline.evidence_file import keep_evidence
from llmreg.baseline.reading import load_report
from llmreg.compare.verdict import decide
from llmreg.core.errors import UsageError
from llmreg.core.git import current_commit
from llmreg.results.history import append_history
from llmreg.results.latest import copy_to_current, forget_own_report, is_report_of, own_report, set_aside
from llmreg.results.record import Report
from llmreg.runner.description import new_run_id
from llmreg.runner.journal import FileJournal
from llmreg.runner.options import Forecast, Observer, RunOptions
from llmreg.runner.plan import make_plan
from llmreg.runner.session import Session
from llmreg.runner.shards import add_shard_records, require_whole_set, shard_of, with_baseline_of
from llmreg.runner.staleness import mismatches
from llmreg.runner.usercode import try_imports
from llmreg.suite.locate import (
    CURRENT,
    HISTORY,
    PRINTED,
    SUITE_FILES,
    default_suite_file,
    is_default,
    journal_folder,
    report_folder,
)
from llmreg.suite.selection import Selection
from llmreg.workflows.outcome import Outcome


async def forecast_run(options: RunOptions, observer: Observer) -> Forecast:
    async with Session(make_plan(options, observer), observer) as session:
        await try_imports(session.plan.project, session.plan.jobs)
        return await session.forecast()


async def run_suite(
    options: RunOptions, observer: Observer, save: bool = True, shards: dict[str, Report] | None = None
) -> Outcome:
    """With `shards`, their samples stand in for the planned ones."""
    run_id = new_run_id()
    suite = Path(options.config or default_suite_file() or SUITE_FILES[0])
    if save:
        set_aside(unless_of=suite if options.is_alone else None)
    has_report = save and (CURRENT.exists() or own_report(suite).exists())
    # The journal comes first: whatever goes wrong from here on, the last report is no longer the latest word.
    journal = FileJournal(journal_folder(suite), run_id, options.resume, observer.notice) if has_report else None
    try:
        plan = make_plan(options, observer)
        if save and journal is None:
            journal = FileJournal(journal_folder(suite), run_id, options.resume, observer.notice)
        async with Session(plan, observer, journal, print_log(options) if save else None) as session:
            if shards:
                report = _joined(session, shards)
            else:
                await session.authorise()
                report = await session.sample()
            await session.confirm(report)
    except UsageError:  # only raised before the first call; later problems are recorded in the report
        if journal:
            journal.abandon()
        raise
    finally:
        if journal:
            journal.close()
    if shards:
        add_shard_records(report.run, [shard.run for shard in shards.values()])
    report.run.id, (report.run.commit, report.run.uncommitted) = run_id, current_commit(plan.project.path)
    report.run.weakened = [*report.run.weakened, *plan.reference.edits_to_check_files(report.results)]
    baseline, policy, stopped = plan.baseline, plan.project.policy, session.broker.stopped
    del session, plan  # the cases are a quarter of a large run's memory
    outcome = Outcome(report, baseline, decide(report, baseline, policy))
    if baseline and not options.no_cache and not any(each.kind.spoils_evidence for each in outcome.diff.findings):
        keep_evidence(report, baseline, observer.notice)
    if journal:
        _save(outcome, options.is_alone, observer)
        resumable = bool(stopped) or any(result.status == "error" for result in report.results)
        is_partial = bool(options.selection.cases or options.selection.keys or options.failed or report.run.sampled)
        journal.finish(resumable, spot_check=is_partial and not options.resume)
    if stopped and stopped.misuse:
        raise UsageError(str(stopped))
    return outcome


def print_log(options: RunOptions) -> Path:
    """Where what the user's code prints is kept."""
    return PRINTED if options.is_alone or not options.config else report_folder(Path(options.config)) / PRINTED.name


def _save(outcome: Outcome, is_alone: bool, observer: Observer) -> None:
    run, suite = outcome.report.run, Path(outcome.report.run.config)
    try:
        set_aside(unless_of=suite if is_alone else None)  # another file may have been run meanwhile
        if is_alone and is_default(suite):
            outcome.save(CURRENT)
            forget_own_report(suite)
        else:
            outcome.save(own_report(suite))
            if is_alone:
                copy_to_current(suite)
    except UsageError as error:
        error.fix += " llmreg run --resume repeats no finished call."
        raise
    if not (run.shard or run.failed_only or run.sampled or run.models):
        try:
            append_history(HISTORY, outcome.report, outcome.summary, outcome.verdict)
        except UsageError as error:
            observer.notice(f"{error.where}: {error.cause}. This run is missing from the history.")


async def merge_shards(paths: list[Path], options: RunOptions, observer: Observer) -> Outcome:
    if len({path.resolve() for path in paths}) < len(paths):
        raise UsageError("a shard's report is repeated", "Name each one once.")
    shards = {str(path): load_report(path) for path in paths}
    run = require_whole_set(shards)
    options = msgspec.structs.replace(
        options, selection=run.selection or Selection(), model=run.model, repeats=run.repeats
    )
    if options.against is None and run.against:
        options.against = run.against.ref
    # Suspects from a run that asked again must not be cleared by older answers in the cache.
    options.refresh, options.no_cache = options.refresh or run.refresh, options.no_cache or run.no_cache
    return await run_suite(with_baseline_of(run, options), observer, shards=shards)


def _joined(session: Session, shards: dict[str, Report]) -> Report:
    plan = session.plan
    commit = current_commit(plan.project.path)[0]
    for name, shard in shards.items():
        assert shard.run.shard
        if not is_report_of(shard.run.config, Path(name), plan.project.path):
            raise UsageError(f"this shard is of {shard.run.config}", "Name that file with --config.", name)
        if commit and shard.run.commit not in ("", commit):
            cause = f"this shard ran at commit {shard.run.commit[:8]}, but the checkout is at {commit[:8]}"
            raise UsageError(cause, "Run the shards again.", name)
        own = [job for job in plan.jobs if shard_of(job, shard.run.shard[1]) == shard.run.shard[0]]
        for mismatch in mismatches(shard, own, plan.options.selection):
            raise UsageError(f"this shard does not match the suite: {mismatch.text}", "Run the shards again.", name)
    results = {result.key: result for shard in shards.values() for result in shard.results}
    return Report(session.describe(), [results[job.key] for job in plan.jobs])
