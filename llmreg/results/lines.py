"""JSON Lines files that llmreg appends to: the journal, the history and labels."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from llmreg.core.files import unwritable
from llmreg.core.locking import locked

T = TypeVar("T")


class Appender:
    """Each record is one unbuffered write, so it outlives a kill and does not mix with another process's."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("a+b", buffering=0)
            if self._file.seek(0, os.SEEK_END):
                self._file.seek(-1, os.SEEK_END)
                if self._file.read(1) != b"\n":
                    self._file.write(b"\n")
        except OSError as error:
            raise unwritable(path, error) from None

    def add(self, record: Any) -> None:
        unwritten = msgspec.json.encode(record) + b"\n"
        try:
            while unwritten:  # a disk that is filling up takes only a part
                unwritten = unwritten[self._file.write(unwritten) :]
        except OSError as error:
            raise unwritable(self._path, error) from None

    def fileno(self) -> int:
        return self._file.fileno()

    def close(self) -> None:
        self._file.close()


def append_lines(path: Path, records: Iterable[Any]) -> None:
    """Add to a file that other commands may be adding to."""
    with locked(path), closing(Appender(path)) as appender:
        for record in records:
            appender.add(record)


def read_lines(path: Path, kind: type[T]) -> Iterator[T]:
    """The whole records. A line that a crash cut short is passed over."""
    decoder = msgspec.json.Decoder(kind)
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for line in file:
            try:
                yield decoder.decode(line)
            except msgspec.DecodeError:
                continue
