"""The `llmreg` command: its subcommands and exit codes."""

import gc
import sys
from importlib import import_module
from typing import Annotated

import typer

from llmreg.cli.errors import explain
from llmreg.cli.repeats import StrictCommand
from llmreg.core.version import VERSION

COMMANDS = (
    "init", "run", "baseline", "diff", "blame", "check-thresholds", "view", "show", "add", "validate", "noise",
    "history", "scorecard", "review", "calibrate", "personas", "merge", "monitor", "checks", "schema",
)  # fmt: skip


def _print_version(asked: bool) -> None:
    if asked:
        print(f"llmreg {VERSION}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Is this LLM application worse than before?

    Exit codes: 0 pass, 1 fail, 2 bad suite, file or flag, 3 inconclusive, 4 a bug in llmreg.
    """
    from llmreg.core.envfile import load_dotenv

    load_dotenv()


def build_app(wanted: str | None = None) -> typer.Typer:
    """Typer inspects every command that it is given, so a known command is given alone."""
    app = typer.Typer(callback=_root, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
    for name in [wanted] if wanted in COMMANDS else COMMANDS:
        function = str(name).replace("-", "_")
        app.command(name, cls=StrictCommand)(getattr(import_module(f"llmreg.cli.{function}"), function))
    app.add_typer(import_module("llmreg.cli.cache").app, name="cache")
    return app


def main() -> None:
    # A run makes millions of small objects and few cycles; the default pace of collection doubles its time.
    gc.set_threshold(50_000, 20, 100)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        build_app(next(iter(sys.argv[1:]), None))(prog_name="llmreg")
    except Exception as error:
        sys.exit(explain(error))
