import re
from typing import Annotated

from typer import BadParameter, Exit, Option

from llmreg.cli import flags


def run(
    config: flags.Config = None,
    suite: flags.Suites = None,
    tag: flags.Tags = None,
    case: flags.Cases = None,
    target: flags.Targets = None,
    model: flags.ModelName = None,
    repeats: Annotated[int | None, Option(min=1, help="Samples of each case; else the suite's repeats.")] = None,
    concurrency: flags.Concurrency = None,
    refresh: flags.Refresh = False,
    no_cache: flags.NoCache = False,
    offline: flags.Offline = False,
    max_cost: flags.MaxCost = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Count calls and cache hits, and estimate the cost.")] = False,
    baseline: flags.Baseline = None,
    baseline_ref: flags.BaselineRef = None,
    against: flags.Against = None,
    failed: Annotated[bool, Option("--failed", help="Only what failed or errored last time. Never passes.")] = False,
    resume: Annotated[bool, Option("--resume", help="Keep the finished calls of a run that was cut short.")] = False,
    shard: Annotated[str | None, Option(metavar="I/N", help="Run one part of the cases, for llmreg merge.")] = None,
    watch: Annotated[bool, Option("--watch", help="Run again whenever a file of the suite changes.")] = False,
    html: Annotated[bool, Option("--html", help="Also write reports/current.html.")] = False,
    junit: flags.JUnit = None,
    report_only: flags.ReportOnly = False,
    show_all: flags.ShowAll = False,
) -> None:
    """Run the cases, compare with the baseline and write reports/current.json and current.md."""
    if watch:
        from llmreg.cli.watch import watch_suite

        watch_suite(config)
    import asyncio

    from llmreg.cli.finish import finish, show, user_code_running
    from llmreg.render.progress import ConsoleObserver
    from llmreg.render.terminal import write
    from llmreg.runner.options import RunOptions
    from llmreg.suite.project import Selection
    from llmreg.workflows.running import forecast_run, run_suite

    options = RunOptions(
        config=config,
        selection=Selection.of(suite, tag, case, target),
        model=model,
        repeats=repeats,
        concurrency=concurrency,
        refresh=refresh,
        no_cache=no_cache,
        offline=offline,
        max_cost=max_cost,
        baseline=baseline,
        baseline_ref=baseline_ref,
        against=against,
        resume=resume,
        failed=failed,
        shard=_shard(shard) if shard else None,
    )
    if dry_run:
        forecast = asyncio.run(forecast_run(options, ConsoleObserver()))
        closing = "Resampling suspects, if there are any, costs more. Nothing was spent."
        if against:
            closing = "Resampling suspects and asking the old version cost more. Nothing was spent."
        write("\n".join([str(forecast), *forecast.lines(), closing]))
        return
    with user_code_running():
        outcome = asyncio.run(run_suite(options, ConsoleObserver()))
    if shard:
        write(f"Shard {shard}: {outcome.summary.cases:,} cases in reports/current.json, for llmreg merge.")
        raise Exit(3 if outcome.report.run.stopped and not report_only else 0)
    show(outcome, show_all)
    if html:
        from llmreg.cli.view import write_page

        write_page(outcome)
    finish(outcome, report_only, junit)


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise BadParameter("write it like 2/4, counting from 1", param_hint="--shard")
    return int(match[1]), int(match[2])
