from typing import Annotated, Literal

from click.exceptions import Exit

from llmreg.cli import flags
from llmreg.cli.declaring import Option


def blame(
    against: Annotated[
        str | None,
        Option(metavar="REF", help="Undo the edits since this git ref; else the last run's, or the baseline."),
    ] = None,
    config: flags.Config = None,
    suite: flags.Suites = None,
    tag: flags.Tags = None,
    case: flags.Cases = None,
    target: flags.Targets = None,
    concurrency: flags.Concurrency = None,
    no_cache: flags.NoCache = False,
    max_cost: flags.MaxCost = None,
    output_format: Annotated[Literal["text", "json"], Option("--format", help="How to print it.")] = "text",
) -> None:
    """Name the edits that broke the last run's cases, by undoing them one part at a time."""
    import asyncio

    from llmreg.cli.finish import user_code_running
    from llmreg.render import terminal
    from llmreg.render.blame import blame_blocks
    from llmreg.render.progress import ConsoleObserver
    from llmreg.runner.options import RunOptions
    from llmreg.suite.selection import Selection
    from llmreg.workflows.blaming import find_culprits

    selection = Selection.of(suite, tag, case, target)
    options = RunOptions(
        config=config, selection=selection, concurrency=concurrency, no_cache=no_cache, max_cost=max_cost
    )
    with user_code_running():
        found = asyncio.run(find_culprits(options, against, ConsoleObserver()))
    if output_format == "json":
        terminal.write_json(found)
    else:
        terminal.show(blame_blocks(found))
    if found.unexplained:
        raise Exit(3)
