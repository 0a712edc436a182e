"""Each finished call of a run in progress. A journal that is still there marks a run that did not finish."""

import contextlib
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from llmreg.core.errors import UsageError
from llmreg.core.files import write_atomic
from llmreg.core.hashes import Hashes
from llmreg.core.text import count, digest
from llmreg.providers.endpoint import Reply
from llmreg.results.lines import Appender, read_lines
from llmreg.runner.threads import Thread, ThreadReader, ThreadWriter

_UNSTARTED = ".unstarted"


class _Line(NamedTuple):
    key: str
    sample: int
    reply: Reply
    file_set: str = ""  # names the reply's `observed`, which only the first line with that name spells out
    threads: Sequence[Thread] = ()  # the reply's lists of messages


def has_unfinished_run(folder: Path) -> bool:
    return any(folder.glob(".journal-*.open"))


class MemoryJournal:
    """Lets one process grade the same answers twice."""

    def __init__(self) -> None:
        self._replies: dict[tuple[str, int], Reply] = {}

    @property
    def is_empty(self) -> bool:
        return not self._replies

    def get(self, key: str, sample: int) -> Reply | None:
        return self._replies.get((key, sample))

    def add(self, key: str, sample: int, reply: Reply) -> None:
        self._replies[key, sample] = reply


class FileJournal(MemoryJournal):
    """A resumed run starts from a copy of the journal that it resumes, so each holds all of one run's calls."""

    def __init__(self, folder: Path, run_id: str, resume: bool, notify: Callable[[str], None]) -> None:
        super().__init__()
        self._path, self._notify = folder / f".journal-{run_id}.open", notify
        self._working = True
        self._threads = ThreadWriter()
        self._file_sets: dict[int, tuple[str, Hashes]] = {}  # those written, by identity, each with its name
        self._earlier = [path for path in sorted(folder.glob(".journal-*")) if not _in_use(path)]
        started = [path for path in self._earlier if _UNSTARTED not in path.name]
        if resume and started:
            write_atomic(self._path, started[-1].read_bytes())
            self._read()
        if resume:
            oldest = min((reply.at for reply in self._replies.values()), default=None)
            since = f", the oldest from {time.strftime('%Y-%m-%d %H:%M', time.localtime(oldest))}" if oldest else ""
            notify(f"Resuming with {count(len(self._replies), 'finished call')}{since}.")
        self._appender = Appender(self._path)
        _lock(self._appender.fileno())

    def add(self, key: str, sample: int, reply: Reply) -> None:
        if self._working:
            try:
                self._appender.add(self._line(key, sample, reply))
            except UsageError as error:
                self._working = False
                self._notify(f"{error.where}: {error.cause}. This run cannot be resumed if it dies.")

    def _line(self, key: str, sample: int, reply: Reply) -> _Line:
        reply, threads = self._threads.take_from(reply)
        if reply.observed is None:
            return _Line(key, sample, reply, "", threads)
        if known := self._file_sets.get(id(reply.observed)):
            return _Line(key, sample, replace(reply, observed=None), known[0], threads)
        name = digest(reply.observed)
        self._file_sets[id(reply.observed)] = name, reply.observed
        return _Line(key, sample, reply, name, threads)

    def _read(self) -> None:
        file_sets: dict[str, Hashes | None] = {}
        reader = ThreadReader()
        for key, sample, reply, name, threads in read_lines(self._path, _Line):
            if name:
                reply.observed = file_sets.setdefault(name, reply.observed)
            if not threads or reader.put_back(reply, list(threads)):
                self._replies[key, sample] = reply

    def close(self) -> None:
        self._appender.close()

    def abandon(self) -> None:
        """For a run that was refused before its first call. It is unfinished, but not the one to resume."""
        self.close()
        with contextlib.suppress(FileNotFoundError):
            self._path.rename(self._path.with_suffix(f"{_UNSTARTED}.open"))

    def finish(self, resumable: bool, spot_check: bool) -> None:
        """Call once the report is safely written. A spot check of a few cases leaves an earlier run to be resumed."""
        for path in self._earlier:
            with contextlib.suppress(FileNotFoundError, PermissionError):  # Windows refuses while it is open
                _retire(path, keep=spot_check and _UNSTARTED not in path.name)
        with contextlib.suppress(FileNotFoundError):
            _retire(self._path, keep=resumable)


def _retire(path: Path, keep: bool) -> None:
    """A journal that is kept can be resumed, but no longer marks an unfinished run."""
    if keep:
        path.rename(path.with_suffix(".stopped"))
    else:
        path.unlink()


def _lock(descriptor: int) -> bool:
    """Whether the file was free. The system lets go of it when its process ends, however that happens."""
    if sys.platform != "win32":
        import fcntl

        with contextlib.suppress(OSError):  # some network file systems have no locks
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
    return True


def _in_use(path: Path) -> bool:
    """Whether it belongs to a run that is still going, or has just ended."""
    try:
        with path.open("rb") as file:
            return not _lock(file.fileno())
    except FileNotFoundError:
        return True
