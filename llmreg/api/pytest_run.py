"""The one run that a suite file's pytest items share, in one process or across the workers of xdist."""

import contextlib
import os
import traceback
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from llmreg.api.blocking import run_blocking
from llmreg.compare.standing import Standing, standings
from llmreg.core.envfile import load_dotenv
from llmreg.core.errors import UsageError
from llmreg.core.files import write_atomic
from llmreg.core.secrets import redact
from llmreg.render.report import fallbacks
from llmreg.runner.options import Observer, RunOptions
from llmreg.suite.selection import Key
from llmreg.workflows.running import run_suite


class Ruling(Struct):
    """What the items need of a run. One that could not be made has no `cases`."""

    passed: bool
    headline: str
    details: list[str] = []
    cases: dict[Key, Standing] = {}


class _Notices(Observer):
    def __init__(self) -> None:
        self.lines: list[str] = []

    def notice(self, text: str) -> None:
        self.lines.append(text)


@contextlib.contextmanager
def as_the_command(folder: Path) -> Iterator[None]:
    """In the folder where pytest was started, with its `.env`, whose keys other tests must not inherit."""
    before = set(os.environ)
    with contextlib.chdir(folder):
        try:
            load_dotenv()
            yield
        finally:
            for name in set(os.environ) - before:
                del os.environ[name]


def rule(options: RunOptions, folder: Path) -> Ruling:
    notices = _Notices()
    try:
        with as_the_command(folder):
            outcome = run_blocking(run_suite(options, notices))
    except UsageError as error:
        return Ruling(False, redact(str(error)))
    except Exception:  # were it raised, the next item would make the run again
        return Ruling(False, "llmreg met an internal error.", [redact(traceback.format_exc())])
    diff = outcome.diff
    details = [*diff.further_reasons, *fallbacks(outcome.report, diff), *diff.notes, *notices.lines]
    details.append(f"Verdict: {outcome.verdict}")
    return Ruling(bool(outcome), outcome.headline, list(map(redact, details)), standings(diff))


def rule_once(options: RunOptions, folder: Path, shared: Path) -> Ruling:
    """The first worker to come makes the run and leaves it in the file `shared`. The others wait for that."""
    import filelock

    if not shared.parent.is_dir():
        return Ruling(False, "The workers of xdist must be on the machine where pytest was started, to share one run.")
    with filelock.FileLock(shared.with_suffix(".lock")):
        if not shared.exists():
            write_atomic(shared, msgspec.msgpack.encode(Ruling(False, "The worker that was making the run died.")))
            write_atomic(shared, msgspec.msgpack.encode(rule(options, folder)))
        return msgspec.msgpack.decode(shared.read_bytes(), type=Ruling)
