"""What the user's code prints. It is kept apart from llmreg's own output, and has its keys removed."""

import codecs
import contextlib
from pathlib import Path

from llmreg.core.secrets import Redactor
from llmreg.core.text import printable

_LONGEST_KEY = 2**14  # so much is held back, since a key may arrive in two pieces
_WRITE_FROM = 2**16
_MOST_LOGGED = 50 * 2**20
_TAIL_LINES = 5
_TAIL_CHARACTERS = 250


class PrintLog:
    """One for all the processes of a run. Without a path, nothing is kept."""

    def __init__(self, redact: Redactor, path: Path | None = None) -> None:
        self.redact, self.path = redact, path
        self.is_written = False
        self._size = 0
        if path:
            with contextlib.suppress(OSError):
                path.unlink()

    def write(self, source: str, text: str) -> None:
        if not (self.path and text) or self._size > _MOST_LOGGED:
            return
        self._size += len(text)
        ending = "\n[The rest is left out.]" if self._size > _MOST_LOGGED else ""
        # A full disk is reported when the report is written.
        with contextlib.suppress(OSError):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a", encoding="utf-8") as file:
                file.write(printable(f"==> {source} <==\n{text.rstrip()}{ending}\n"))
            self.is_written = True


class Printed:
    """The output of one process."""

    def __init__(self, source: str, log: PrintLog) -> None:
        self._source, self._log = source, log
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""

    def add(self, data: bytes) -> None:
        self._held += self._decoder.decode(data)
        if len(self._held) > _WRITE_FROM:
            text = self._log.redact(self._held)
            end = text.rfind("\n", 0, -_LONGEST_KEY) + 1 or max(0, len(text) - _LONGEST_KEY)
            self._log.write(self._source, text[:end])
            self._held = text[end:]

    def close(self) -> str:
        """The last lines."""
        text = self._log.redact(self._held)
        self._held = ""
        self._log.write(self._source, text)
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        return " | ".join(lines[-_TAIL_LINES:])[-_TAIL_CHARACTERS:]
