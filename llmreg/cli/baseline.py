from pathlib import Path
from typing import Annotated

from click.exceptions import Exit

from llmreg.cli import flags
from llmreg.cli.declaring import Option


def baseline(
    config: flags.Configs = None,
    suite: flags.Suites = None,
    tag: flags.Tags = None,
    case: flags.Cases = None,
    target: flags.Targets = None,
    everything: Annotated[bool, Option("--all", help="Record every case, not only the new and changed.")] = False,
    repeats: Annotated[int | None, Option(min=1, help="Samples of each case; else 5.")] = None,
    source: Annotated[Path | None, Option("--from", metavar="REPORT", help="Accept this run; take no samples.")] = None,
    reason: Annotated[str | None, Option(help="Why a regression or a weaker gate is accepted.")] = None,
    model: flags.ModelName = None,
    concurrency: flags.Concurrency = None,
    refresh: flags.Refresh = False,
    no_cache: flags.NoCache = False,
    offline: flags.Offline = False,
    max_cost: flags.MaxCost = None,
    path: flags.Baseline = None,
    baseline_ref: flags.BaselineRef = None,
) -> None:
    """Record what is new or changed in the baseline. Commit the file that it writes."""
    import asyncio

    from llmreg.cli.finish import user_code_running
    from llmreg.cli.several import Batch, Done, files_named
    from llmreg.compare.findings import sentence
    from llmreg.render import terminal
    from llmreg.render.baseline import recorded_blocks, refused_blocks, remarks
    from llmreg.render.overview import EXIT_CODES
    from llmreg.render.progress import ConsoleObserver
    from llmreg.runner.options import RunOptions
    from llmreg.suite.selection import Selection
    from llmreg.workflows.baselines import record_baseline

    options = RunOptions(
        selection=Selection.of(suite, tag, case, target),
        model=model,
        repeats=repeats,
        concurrency=concurrency,
        refresh=refresh,
        no_cache=no_cache,
        offline=offline,
        max_cost=max_cost,
        baseline=path,
        baseline_ref=baseline_ref,
    )

    def record(options: RunOptions, observer: ConsoleObserver) -> Done:
        with user_code_running():
            recording = asyncio.run(record_baseline(options, observer, reason, source, everything))
        outcome = recording.outcome
        if recording.refused:
            terminal.show(refused_blocks(outcome.diff, recording.refused))
            return Done(recording.refused[0].verdict, f"Not recorded. {sentence(recording.refused[0])}")
        blocks = [*recorded_blocks(recording.path, outcome.report, outcome.diff, recording.skipped)]
        blocks += remarks(recording.had_conflict, reason is not None and not recording.is_reason_used, recording.folded)
        terminal.show(blocks)
        return Done("done", f"{recording.path.as_posix()} is up to date.")

    if several := files_named(config, options):
        Batch(several, options, record).end()
    raise Exit(EXIT_CODES[record(options, ConsoleObserver()).status])
