"""Each finished call of a run in progress. A journal that is still there marks a run that did not finish."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from llmreg.core.errors import UsageError
from llmreg.core.files import unwritable
from llmreg.providers.endpoint import Reply
from llmreg.results.lines import Appender, read_lines


def has_unfinished_run(folder: Path) -> bool:
    return any(folder.glob(".journal-*.open"))


class MemoryJournal:
    """Lets one process grade the same answers twice."""

    def __init__(self) -> None:
        self._replies: dict[tuple[str, int], Reply] = {}

    def get(self, key: str, sample: int) -> Reply | None:
        return self._replies.get((key, sample))

    def add(self, key: str, sample: int, reply: Reply) -> None:
        self._replies[key, sample] = reply


class FileJournal(MemoryJournal):
    def __init__(self, folder: Path, run_id: str, resume: bool, notify: Callable[[str], None]) -> None:
        super().__init__()
        self._path, self._notify = folder / f".journal-{run_id}.open", notify
        self._appender: Appender | None = None
        self._working = True
        self._earlier = sorted(folder.glob(".journal-*"))  # oldest first, so the latest reply wins
        if resume:
            for path in self._earlier:
                self._replies |= {(key, n): reply for key, n, reply in read_lines(path, tuple[str, int, Reply])}
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._path.touch()
        except OSError as error:
            raise unwritable(folder, error) from None

    def add(self, key: str, sample: int, reply: Reply) -> None:
        if self._working:
            try:
                self._appender = self._appender or Appender(self._path)
                self._appender.add((key, sample, reply))
            except UsageError as error:
                self._working = False
                self._notify(f"{error.where}: {error.cause}. This run cannot be resumed if it dies.")

    def close(self) -> None:
        if self._appender:
            self._appender.close()

    def finish(self, resumable: bool) -> None:
        """Call once the report is safely written."""
        for path in (*self._earlier, self._path):
            with contextlib.suppress(FileNotFoundError):
                path.rename(path.with_suffix(".stopped")) if resumable else path.unlink()
