from typing import Annotated, Literal

from click.exceptions import Exit

from llmreg.cli import flags
from llmreg.cli.declaring import Option


def noise(
    config: flags.Config = None,
    suite: flags.Suites = None,
    tag: flags.Tags = None,
    case: flags.Cases = None,
    target: flags.Targets = None,
    runs: Annotated[int, Option("--runs", "--repeats", min=2, help="How many times to run the suite.")] = 5,
    concurrency: flags.Concurrency = None,
    max_cost: flags.MaxCost = None,
    output_format: Annotated[Literal["text", "json"], Option("--format", help="How to print it.")] = "text",
) -> None:
    """Run the unchanged suite several times past the cache, and say how far it moves on its own."""
    import asyncio
    import sys

    from llmreg.cli.finish import user_code_running
    from llmreg.render import terminal
    from llmreg.render.noise import noise_blocks
    from llmreg.render.progress import ConsoleObserver
    from llmreg.runner.options import RunOptions
    from llmreg.suite.selection import Selection
    from llmreg.workflows.baselines import noise_floor

    selection = Selection.of(suite, tag, case, target)
    options = RunOptions(config=config, selection=selection, repeats=runs, concurrency=concurrency, max_cost=max_cost)
    with user_code_running():
        found, erring = asyncio.run(noise_floor(options, ConsoleObserver()))
    if output_format == "json":
        terminal.write_json(found)
    else:
        terminal.show(block for each in found for block in noise_blocks(each))
    if erring:
        terminal.write(
            f"Errors in {len(erring):,} of the cases were counted as failures, so these figures are not sound.",
            sys.stderr,
        )
        raise Exit(3)
