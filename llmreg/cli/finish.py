"""How the commands that give a verdict end."""

import contextlib
import gc
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import NoReturn

from click.exceptions import Exit

from llmreg.core.files import write_atomic
from llmreg.render import github, terminal
from llmreg.render.blocks import Heading
from llmreg.workflows.outcome import Outcome


def show(outcome: Outcome, everything: bool = False) -> None:
    terminal.show(
        [*outcome.blocks(None if everything else 20), Heading(f"Verdict: {outcome.verdict}", outcome.verdict)]
    )


def finish(outcome: Outcome, report_only: bool, junit: Path | None) -> NoReturn:
    if junit:
        from llmreg.render.junit import to_junit

        write_atomic(junit, to_junit(outcome.report, outcome.diff))
    if github.in_actions():
        github.publish(outcome.report, outcome.diff, outcome.blocks(200))
    raise Exit(0 if report_only else outcome.diff.exit_code)


def _interrupt(_signal: int, frame: FrameType | None) -> None:
    """Stop as on Ctrl-C, which ends a command target's children."""
    handler = signal.getsignal(signal.SIGINT)
    (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, frame)


@contextlib.contextmanager
def user_code_running() -> Iterator[None]:
    """Ends the run in good order on Ctrl-C or SIGTERM."""
    gc.freeze()  # no later collection need look at what is imported by now
    signal.signal(signal.SIGTERM, _interrupt)
    try:
        yield
    except KeyboardInterrupt:
        terminal.write("\nStopped. Cached answers are kept, and llmreg run --resume goes on with a run.", sys.stderr)
        raise
