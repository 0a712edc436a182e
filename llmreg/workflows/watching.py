"""Waiting for a change to anything that a suite depends on."""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

from llmreg.baseline.reading import load_report
from llmreg.core.errors import UsageError
from llmreg.results.latest import latest_report
from llmreg.runner.staleness import used_files
from llmreg.suite.folder import SuiteFolder
from llmreg.suite.load import load_project

_NOT_INPUT = (".", "__pycache__", "reports")  # how the names of what tools and runs leave in a folder start
_WAKE_EVERY_MS = 100
_MISUSE = 2


def repeat_on_change(suite: Path, run: Callable[[], int], notify: Callable[[str], None]) -> NoReturn:
    """`run` returns its exit code. A change that is made while it is at work starts the next run as soon as it ends."""
    named = {suite}
    observed: set[Path] = set()
    while True:
        folder = SuiteFolder(suite.parent)
        try:
            load_project(suite, folder=folder)
            named = {suite} | folder.used
        except UsageError:  # the run reports it; keep watching all that may hold the fix
            named |= folder.used
        inputs = _Inputs(named | observed)
        with contextlib.ExitStack() as watches:
            changes = watches.enter_context(_changes_in(inputs.folders_to_watch()))
            started = time.time()
            # A run that could not import a module leaves no report to name it.
            was_refused = run() == _MISUSE
            used = observed | _modules_near(named) if was_refused else _observed_in_last_run(suite)
            if not used <= named | observed:
                before, inputs = inputs, _Inputs(named | used)
                earlier, changes = changes, watches.enter_context(_changes_in(inputs.folders_to_watch()))
                is_late = any(path.is_file() and path.stat().st_mtime > started for path in used - observed)
                if is_late or any(map(before.are_affected_by, next(earlier) + next(earlier))):
                    observed = used
                    continue
            observed = used
            notify(f"\nWatching {len(named | observed)} paths. Ctrl-C stops.")
            for changed in changes:
                if any(map(inputs.are_affected_by, changed)):
                    break


def _observed_in_last_run(suite: Path) -> set[Path]:
    try:
        return {suite.parent / name for name, _ in used_files(load_report(latest_report(None, suite)))}
    except UsageError:
        return set()


def _modules_near(named: set[Path]) -> set[Path]:
    folders = {path.parent for path in named if path.suffix == ".py"}
    return {module for folder in folders for pattern in ("*.py", "*/*.py") for module in folder.glob(pattern)}


class _Inputs:
    """The files, folders and missing paths that a suite depends on, as they stand before a run."""

    def __init__(self, paths: set[Path]) -> None:
        # A link matters both where it stands and where it points.
        real = {each for path in paths for each in (path.parent.resolve() / path.name, path.resolve())}
        self._folders = {path.resolve() for path in real if path.is_dir()}
        self._files = {path for path in real if not path.is_dir()}
        self._entries = {entry for folder in self._folders for entry in folder.iterdir()}
        self._missing_folders = {parent for path in self._files for parent in path.parents if not parent.exists()}

    def folders_to_watch(self) -> set[Path]:
        """Files are watched through their folders, since many editors save by replacing the file."""
        return self._folders | {next(filter(Path.is_dir, path.parents)) for path in self._files}

    def are_affected_by(self, path: Path) -> bool:
        if path in self._files or path in self._missing_folders:
            return True
        # A folder counts by the names in it, because a run may rewrite files of its own there.
        is_listed = path.parent in self._folders and not path.name.startswith(_NOT_INPUT)
        return is_listed and path.exists() != (path in self._entries)


@contextlib.contextmanager
def _changes_in(folders: set[Path]) -> Iterator[Iterator[list[Path]]]:
    """Batches of the paths that change from now on."""
    import watchfiles

    batches = watchfiles.watch(
        *folders, watch_filter=None, recursive=False, rust_timeout=_WAKE_EVERY_MS, yield_on_timeout=True
    )
    with contextlib.closing(batches):
        first = next(batches)  # the watch begins only once it is asked for a batch
        yield ([Path(path) for _, path in batch] for batch in itertools.chain([first], batches))
