from pathlib import Path
from typing import Annotated

from typer import Option


def init(
    sheet: Annotated[
        Path | None, Option("--from", metavar="FILE", help="Build the suite round this xlsx or CSV file.")
    ] = None,
    model: Annotated[str | None, Option(help="The model to test; else one that your keys allow.")] = None,
    api_base: Annotated[str | None, Option(metavar="URL", help="The model's server, such as a local one.")] = None,
) -> None:
    """Write a starter suite, ignore rules and a GitHub workflow. Overwrites nothing."""
    from llmreg.authoring.scaffold import set_up_project
    from llmreg.authoring.starter import Starter
    from llmreg.render.terminal import write

    for line in set_up_project(Starter(sheet, model, api_base)):
        write(line)
