import sys
from pathlib import Path
from typing import Annotated

from click import prompt

from llmreg.cli.declaring import Option


def init(
    sheet: Annotated[
        Path | None,
        Option("--from", metavar="FILE", help="Build the suite round this file of cases, or from a promptfoo config."),
    ] = None,
    model: Annotated[str | None, Option(help="The model to test; else one that your keys allow.")] = None,
    api_base: Annotated[str | None, Option(metavar="URL", help="The model's server, such as a local one.")] = None,
    input_column: Annotated[str | None, Option(metavar="NAME", help="The file's column of inputs.")] = None,
    expected_column: Annotated[
        str | None, Option(metavar="NAME", help="The file's column of expected answers, or 'none'.")
    ] = None,
) -> None:
    """Write a starter suite, ignore rules and a GitHub workflow. Overwrites nothing."""
    from llmreg.authoring.promptfoo.source import is_config
    from llmreg.authoring.scaffold import set_up_project
    from llmreg.authoring.sheet_suite import SheetSuite
    from llmreg.authoring.starter import Starter
    from llmreg.authoring.table_columns import Columns
    from llmreg.core.errors import UsageError
    from llmreg.render.terminal import write

    if (input_column or expected_column) and not sheet:
        raise UsageError("--input-column and --expected-column need --from", "Name the file that has the columns.")
    if sheet and is_config(sheet):
        from llmreg.authoring.promptfoo.project import import_config

        if model or api_base or input_column or expected_column:
            raise UsageError("a promptfoo config names its own models and variables", "Give --from alone.")
        for line in import_config(sheet):
            write(line)
        return
    from_sheet = None
    if sheet:
        from_sheet = SheetSuite(Columns(sheet, input_column, expected_column, _ask if sys.stdin.isatty() else None))
    for line in set_up_project(Starter(from_sheet, model, api_base)):
        write(line)


def _ask(question: str, choices: list[str]) -> str:
    from llmreg.core.text import printable

    while (answer := prompt(printable(f"{question} ({', '.join(choices)})")).strip()) not in choices:
        pass
    return str(answer)
