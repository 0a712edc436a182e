import re
from functools import partial
from typing import TYPE_CHECKING, Annotated

from click import BadParameter
from click.exceptions import Exit

from llmreg.cli import flags
from llmreg.cli.declaring import Option

if TYPE_CHECKING:
    from llmreg.cli.several import Done
    from llmreg.render.progress import ConsoleObserver
    from llmreg.runner.options import RunOptions


def run(
    config: flags.Configs = None,
    suite: flags.Suites = None,
    tag: flags.Tags = None,
    case: flags.Cases = None,
    target: flags.Targets = None,
    sample: Annotated[int | None, Option(min=1, help="Only this many cases, across tags. Never passes.")] = None,
    seed: Annotated[int | None, Option(help="Another seed gives --sample other cases; else 0.")] = None,
    model: Annotated[
        list[str] | None, Option(help="Use this model in every model target. Repeat it to compare: OLD, then NEW.")
    ] = None,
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
    from llmreg.cli.finish import finish
    from llmreg.cli.several import Batch, files_named
    from llmreg.render.progress import ConsoleObserver
    from llmreg.results.latest import set_aside
    from llmreg.runner.options import RunOptions
    from llmreg.suite.selection import Selection

    options = RunOptions(
        selection=Selection.of(suite, tag, case, target),
        sample=sample,
        seed=seed,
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
    options.use_models(model)
    several = files_named(config, options)
    if watch:
        if several:
            raise BadParameter("it follows one suite file", param_hint="--watch")
        from llmreg.cli.watch import watch_suite

        watch_suite(options.config)
    work = _forecast if dry_run else partial(_run_file, html=html, show_all=show_all)
    if not several:
        done = work(options, ConsoleObserver())
        if done.outcome is not None:
            finish(done.outcome, report_only, junit)
        raise Exit(3 if done.status == "inconclusive" and not report_only else 0)
    if not dry_run:
        set_aside()
    batch = Batch(several, options, work)
    if not (dry_run or shard):
        batch.write_markdown()
        if html:
            batch.write_index()
        batch.publish(junit)
    batch.end(report_only)


def _forecast(options: "RunOptions", observer: "ConsoleObserver") -> "Done":
    import asyncio

    from llmreg.cli.several import Done
    from llmreg.render.terminal import write
    from llmreg.workflows.running import forecast_run

    forecast = asyncio.run(forecast_run(options, observer))
    closing = "Resampling suspects, if there are any, costs more. Nothing was spent."
    old_side = forecast.old_side.lines() if forecast.old_side else []
    write("\n".join([str(forecast), *forecast.lines(), *old_side, closing]))
    return Done("done", str(forecast))


def _run_file(options: "RunOptions", observer: "ConsoleObserver", html: bool, show_all: bool) -> "Done":
    import asyncio
    from pathlib import Path

    from llmreg.cli.finish import show, user_code_running
    from llmreg.cli.several import Done
    from llmreg.core.text import count
    from llmreg.render.terminal import write
    from llmreg.results.latest import own_report
    from llmreg.suite.locate import CURRENT
    from llmreg.workflows.running import run_suite

    with user_code_running():
        outcome = asyncio.run(run_suite(options, observer))
    path = CURRENT if options.is_alone else own_report(Path(outcome.report.run.config))
    if options.shard:
        number, shards = options.shard
        cases = count(outcome.summary.cases, "case")
        remark = f"Shard {number}/{shards}: {cases} in {path.as_posix()}, for llmreg merge."
        write(remark)
        return Done("inconclusive" if outcome.report.run.stopped else "done", remark)
    show(outcome, show_all)
    if html:
        from llmreg.cli.view import write_page

        write_page(outcome, path.with_suffix(".html"))
    return Done.of(outcome)


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise BadParameter("write it like 2/4, counting from 1", param_hint="--shard")
    return int(match[1]), int(match[2])
