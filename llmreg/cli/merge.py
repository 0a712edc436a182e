from pathlib import Path
from typing import Annotated

from llmreg.cli import flags
from llmreg.cli.declaring import Argument


def merge(
    reports: Annotated[list[Path], Argument(help="The report of every shard.")],
    config: flags.Config = None,
    concurrency: flags.Concurrency = None,
    refresh: flags.Refresh = False,
    no_cache: flags.NoCache = False,
    max_cost: flags.MaxCost = None,
    baseline: flags.Baseline = None,
    baseline_ref: flags.BaselineRef = None,
    against: flags.Against = None,
    junit: flags.JUnit = None,
    report_only: flags.ReportOnly = False,
) -> None:
    """Join the reports of run --shard, resample the suspects and give the verdict."""
    import asyncio

    from llmreg.cli.finish import finish, show, user_code_running
    from llmreg.render.progress import ConsoleObserver
    from llmreg.runner.options import RunOptions
    from llmreg.workflows.running import merge_shards

    options = RunOptions(config=config, concurrency=concurrency, refresh=refresh, no_cache=no_cache, max_cost=max_cost)
    options.baseline, options.baseline_ref, options.against = baseline, baseline_ref, against
    with user_code_running():
        outcome = asyncio.run(merge_shards(reports, options, ConsoleObserver()))
    show(outcome)
    finish(outcome, report_only, junit)
