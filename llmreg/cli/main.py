"""The `llmreg` command: its subcommands and exit codes."""

import gc
import sys
from importlib import import_module

import click

from llmreg.cli.declaring import command
from llmreg.cli.errors import explain
from llmreg.core.version import VERSION

COMMANDS = (
    "init", "run", "baseline", "diff", "blame", "check-thresholds", "view", "show", "add", "validate", "noise",
    "history", "scorecard", "review", "calibrate", "personas", "merge", "monitor", "checks", "schema",
)  # fmt: skip
_INTERRUPTED = 130


class _Commands(click.Group):
    """Imports only the command that is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*COMMANDS, "cache"]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        known = self.list_commands(ctx)
        for name in [cmd_name] if cmd_name in known else known:  # all of them, for click to suggest the nearest
            function = name.replace("-", "_")
            found = getattr(import_module(f"llmreg.cli.{function}"), function)
            self.add_command(found if isinstance(found, click.Group) else command(found, name))
        return super().get_command(ctx, cmd_name)


def _install_completion(ctx: click.Context, _flag: click.Parameter, asked: bool) -> None:
    if asked and not ctx.resilient_parsing:
        from llmreg.cli import completion

        script = completion.install(completion.current_shell(), ctx.command)
        click.echo(f"Completion is installed in {script}, and works from the next terminal on.")
        ctx.exit()


def _show_completion(ctx: click.Context, _flag: click.Parameter, asked: bool) -> None:
    if asked and not ctx.resilient_parsing:
        from llmreg.cli import completion

        click.echo(completion.script_for(completion.current_shell(), ctx.command))
        ctx.exit()


@click.group(cls=_Commands)
@click.version_option(VERSION, message="llmreg %(version)s", help="Show the version.")
@click.option(
    "--install-completion",
    is_flag=True,
    expose_value=False,
    callback=_install_completion,
    help="Install completion for the current shell.",
)
@click.option(
    "--show-completion",
    is_flag=True,
    expose_value=False,
    callback=_show_completion,
    help="Print the completion script for the current shell.",
)
def app() -> None:
    """Is this LLM application worse than before?

    Exit codes: 0 pass, 1 fail, 2 bad suite, file or flag, 3 inconclusive, 4 a bug in llmreg.
    """
    from llmreg.core.envfile import load_dotenv

    load_dotenv()


def main() -> None:
    # A run makes millions of small objects and few cycles; the default pace of collection doubles its time.
    gc.set_threshold(100_000, 20, 100)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        sys.exit(app(prog_name="llmreg", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort as error:
        if isinstance(error.__cause__, KeyboardInterrupt):
            sys.exit(_INTERRUPTED)
        sys.exit("Aborted.")
    except Exception as error:
        sys.exit(explain(error))
    finally:
        gc.freeze()  # or Python would go through every object once more as it exits
