from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from llmreg.cli import flags


def personas(
    transcripts: Annotated[Path, Argument(help="JSON Lines, with 'messages' in each row.")],
    size: Annotated[int, Option("--count", min=1, help="How many personas to draft.")] = 8,
    model: Annotated[str | None, Option(help="The model that drafts them; else the suite's simulator.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="A new YAML file; else standard output.")] = None,
    seed: Annotated[int, Option(help="For the choice of transcripts.")] = 0,
    config: flags.Config = None,
) -> None:
    """Draft editable personas from real transcripts. Contact details are removed before anything is sent."""
    import asyncio
    import sys

    from llmreg.authoring.personas import draft_personas, masked_chats
    from llmreg.core.errors import UsageError
    from llmreg.core.files import write_atomic
    from llmreg.render.terminal import write
    from llmreg.suite.append import to_yaml
    from llmreg.suite.load import read_model, read_spec
    from llmreg.suite.locate import suite_file

    if output and output.exists():
        raise UsageError("the file is already there, and may hold your edits", "Name another.", str(output))
    chats, chosen = masked_chats(transcripts, size, seed), model
    if not chosen:
        spec = read_spec(suite_file(config))[0]
        chosen = next(filter(None, (spec.simulator, *(suite.simulator for suite in spec.suites.values()))), None)
    if not chosen:
        raise UsageError("there is no model to draft with", "Give --model, or add a 'simulator' to the suite file.")
    drafted, errors = asyncio.run(draft_personas(chats, read_model(chosen, "", "simulator")))
    for error in errors:
        write(error, sys.stderr)
    if drafted:
        text = "# Drafted by a model from real transcripts. Read and edit them before use.\n" + to_yaml(drafted)
        write_atomic(output, text) if output else write(text.rstrip())
        if output:
            write(f"Wrote {len(drafted)} personas to {output}.")
    raise Exit(3 if errors else 0)
