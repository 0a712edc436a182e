from pathlib import Path
from typing import Annotated

from click.exceptions import Exit

from llmreg.cli import flags
from llmreg.cli.declaring import Argument, Option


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

    from llmreg.authoring.personas import as_file, draft_personas, drafting_model, masked_chats
    from llmreg.core.errors import UsageError
    from llmreg.core.files import write_atomic
    from llmreg.render.terminal import write

    if output and output.exists():
        raise UsageError("the file is already there, and may hold your edits", "Name another.", str(output))
    chats = masked_chats(transcripts, size, seed)
    drafted, errors = asyncio.run(draft_personas(chats, drafting_model(model, config)))
    for error in errors:
        write(error, sys.stderr)
    if drafted and output:
        write_atomic(output, as_file(drafted))
        write(f"Wrote {len(drafted)} personas to {output}.")
    elif drafted:
        write(as_file(drafted).rstrip())
    raise Exit(3 if errors else 0)
