from pathlib import Path
from typing import Annotated, Literal

from click.exceptions import Exit

from llmreg.cli import flags
from llmreg.cli.declaring import Argument, Option


def monitor(
    traces: Annotated[Path, Argument(help="An export of OpenTelemetry, Langfuse or LangSmith, or your own log.")],
    suite: Annotated[str | None, Option(help="Whose checks to use, if the file has several suites.")] = None,
    sample: Annotated[int | None, Option(min=1, help="Grade this many traces, drawn at random; else all.")] = None,
    seed: Annotated[int, Option(help="The same seed draws the same traces.")] = 0,
    against: Annotated[Path | None, Option(metavar="EARLIER_TRACES", help="Compare with an earlier period.")] = None,
    field: flags.Fields = None,
    max_cost: flags.MaxCost = None,
    concurrency: flags.Concurrency = None,
    no_cache: flags.NoCache = False,
    everything: Annotated[bool, Option("--all", help="List every failing trace, not only the first.")] = False,
    output_format: Annotated[Literal["text", "json"], Option("--format", help="How to print it.")] = "text",
    config: flags.Config = None,
) -> None:
    """Grade live traffic with the suite's checks that need no expected answer. No target is called."""
    import asyncio

    from llmreg.cli.finish import user_code_running
    from llmreg.compare.findings import EXIT_CODES
    from llmreg.render import terminal
    from llmreg.render.monitor import monitor_blocks
    from llmreg.render.progress import ConsoleObserver
    from llmreg.runner.options import RunOptions
    from llmreg.workflows.monitoring import MonitorOptions, monitor_traces

    run = RunOptions(config=config, max_cost=max_cost, concurrency=concurrency, no_cache=no_cache)
    options = MonitorOptions(
        traces=traces, against=against, suite=suite, sample=sample, seed=seed, fields=field or [], run=run
    )

    async def grade_and_print() -> int:
        async with monitor_traces(options, ConsoleObserver()) as monitored:
            if output_format == "json":
                terminal.stream_json(monitored.as_data())
            else:
                terminal.show(monitor_blocks(monitored, None if everything else 20))
            return EXIT_CODES[monitored.assessment.verdict]

    with user_code_running():
        code = asyncio.run(grade_and_print())
    raise Exit(code)
