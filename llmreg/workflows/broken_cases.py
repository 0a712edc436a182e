"""The cases that `llmreg blame` starts from: those that the last run found broken, or else those that fail now."""

from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from llmreg.compare.findings import Kind
from llmreg.compare.pairing import Names, Tally, outcomes
from llmreg.core.errors import UsageError
from llmreg.core.git import commit_of, current_commit
from llmreg.core.text import some
from llmreg.results.latest import own_report
from llmreg.results.record import Report, Result, Usage
from llmreg.runner.options import Observer, RunOptions
from llmreg.runner.plan import make_plan
from llmreg.runner.session import Session
from llmreg.suite.load import load_project
from llmreg.suite.locate import CURRENT, suite_file
from llmreg.suite.selection import Selection
from llmreg.workflows.outcome import Outcome
from llmreg.workflows.verdicts import check_freshness, open_report


class Broken(NamedTuple):
    result: Result
    checks: Names = None  # those that broke, where the case failed on others before
    confirmed_by: tuple[bool, ...] = ()  # its outcomes in the run, if the gate confirmed the break


class BrokenCases(NamedTuple):
    cases: list[Broken]
    options: RunOptions  # with which they are run again
    ref: str | None
    baseline: Report | None
    run: str  # the report's id
    usage: list[Usage]  # what it took to find them


async def broken_cases(options: RunOptions, against: str | None, observer: Observer) -> BrokenCases:
    if against is None:
        if not (CURRENT.exists() or (options.config and own_report(Path(options.config)).exists())):
            fix = "Run 'llmreg run' first, or name the version to compare with: llmreg blame --against REF."
            raise UsageError(f"there is no {CURRENT} to take the broken cases from", fix)
        return _from_report(options, None)
    commit = commit_of(against, suite_file(options.config).parent)
    try:
        return _from_report(options, against, commit)
    except UsageError as error:
        observer.notice(f"Running the cases first, since {error.cause}.")
    return await _from_new_run(replace(options, against=commit), against, observer)


def _from_report(options: RunOptions, ref: str | None, commit: str | None = None) -> BrokenCases:
    outcome = open_report(None, options.config)
    run = outcome.report.run
    suite = suite_file(options.config or (run.config if Path(run.config).is_file() else None))
    _require_usable(outcome, suite, options.selection, must_match_commit=ref is not None)
    if ref is None and run.against:
        ref, commit = run.against.ref, run.against.commit
    if ref is None and outcome.baseline is None:
        fix = "Name the version to compare with: llmreg blame --against REF."
        raise UsageError("the last run had neither a baseline nor a ref, so there is no old version", fix)
    results = [result for result in outcome.results if options.selection.covers(*result.key, result.tags)]
    judged_against = run.against.commit if run.against else None
    if commit == judged_against:
        cases = _by_verdict(outcome, results, are_named=bool(options.selection.cases))
    else:
        cases = _failing(results)
    options = replace(options, config=suite, against=commit, model=run.model, no_cache=options.no_cache or run.no_cache)
    options.selection = run.selection or Selection()
    if run.baseline and outcome.baseline:
        options.baseline, options.baseline_ref = run.baseline.path if run.baseline.named else None, run.baseline.ref
    return BrokenCases(cases, options, ref, outcome.baseline, run.id, [])


def _require_usable(outcome: Outcome, suite: Path, selection: Selection, must_match_commit: bool) -> None:
    run, fix = outcome.report.run, "Run again, or let blame find the broken cases: llmreg blame --against REF."
    for fault in check_freshness(outcome, suite):
        if not (run.failed_only or run.shard or run.sampled) or fault.kind is not Kind.UNCOVERED:
            raise UsageError(fault.text, fix)
    if must_match_commit and run.commit != current_commit(suite)[0]:
        raise UsageError("the report is of another commit", fix)
    if selection != Selection() or must_match_commit:
        covered = {result.key for result in outcome.results}
        if missing := [
            job.case.id for job in load_project(suite, run.model).select(selection) if job.key not in covered
        ]:
            raise UsageError(f"the report does not cover {some(missing)}", fix)
    if run.stopped and not any(result.status == "fail" for result in outcome.results):
        raise UsageError(f"the last run stopped early: {run.stopped}", fix)


def _by_verdict(outcome: Outcome, results: list[Result], are_named: bool) -> list[Broken]:
    """Confirmed breaks come first. What the gate put down to flakiness, or what failed before, is left out."""
    diff = outcome.diff
    flips = {entry.key: entry for entry in diff.newly_failing}
    fails_on_old = {entry.key for entry in diff.fails_on_old_too}
    broken: list[Broken] = []
    doubtful: list[Broken] = []
    for result in results:
        before = diff.results[result.key][0]
        passed_before = Tally.of(outcomes(result.old_samples or (before.samples if before else ()), None))
        failed_before = result.key in fails_on_old or (passed_before.samples > 0 and not passed_before.mostly_passes)
        if flip := flips.get(result.key):
            checks = frozenset(flip.checks) if failed_before and flip.checks else None
            seen = tuple(outcomes(result.samples, checks)) if flip.evidence == "confirmed" else ()
            (doubtful if flip.evidence == "flaky" else broken).append(Broken(result, checks, seen))
        elif _fails(result) and (are_named or not failed_before):
            broken.append(Broken(result))
    if are_named or (outcome.verdict == "fail" and not broken):  # a rate may have fallen with no one case confirmed
        broken += doubtful
    return sorted(broken, key=lambda case: not case.confirmed_by)


def _fails(result: Result) -> bool:
    return result.status in ("fail", "error")


def _failing(results: list[Result]) -> list[Broken]:
    return [Broken(result) for result in results if _fails(result)]


async def _from_new_run(options: RunOptions, ref: str, observer: Observer) -> BrokenCases:
    """No report is written. Whether a case fails on the old version too is left to the search."""
    plan = make_plan(options, observer)
    async with Session(plan, observer) as session:
        observer.notice(str(await session.forecast()))
        await session.authorise()
        report = await session.sample()
    if stopped := session.broker.stopped:
        raise UsageError(f"the broken cases could not be found: {stopped}")
    return BrokenCases(_failing(report.results), options, ref, plan.baseline, "", report.run.usage)
