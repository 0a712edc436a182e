"""A live bar on a terminal, and a plain line now and then in a log."""

import sys
import time
from collections import Counter
from typing import Any

from llmreg.render.terminal import write
from llmreg.runner.options import Forecast, Observer

_LINE_EVERY = 10


class ConsoleObserver(Observer):
    def __init__(self) -> None:
        self.spent = 0.0
        self._bar: Any = None
        self._what, self._said_at = "", 0.0
        self._done, self._total = Counter[str](), Counter[str]()  # samples, by phase

    def notice(self, text: str) -> None:
        write(text, sys.stderr)

    def charge(self, cost: float) -> None:
        self.spent += cost

    def begin(self, what: str, samples: int) -> None:
        """Phases may take turns. A log names each once, and its count goes on where it stopped."""
        if what != self._what:
            self._stop_bar()
            self._what = what
            if sys.stderr.isatty():
                self._start_bar()
            elif what not in self._total:
                self._log(f"{what}: {samples:,} to take")
        self._total[what] += samples
        if self._bar:
            self._bar.update(self._task, total=self._total[what], completed=self._done[what])

    def _start_bar(self) -> None:
        from rich import progress
        from rich.console import Console

        columns = progress.TextColumn(self._what), progress.BarColumn(), progress.MofNCompleteColumn()
        self._bar = progress.Progress(
            *columns, progress.TimeRemainingColumn(), console=Console(stderr=True), transient=True
        )
        self._task = self._bar.add_task("")
        self._bar.start()

    def advance(self) -> None:
        what = self._what
        self._done[what] += 1
        if self._bar:
            self._bar.update(self._task, completed=self._done[what])
        elif time.monotonic() - self._said_at > _LINE_EVERY:
            self._log(f"{what}: {self._done[what]:,} of {self._total[what]:,}")

    def _log(self, line: str) -> None:
        self._said_at = time.monotonic()
        self.notice(line)

    def _stop_bar(self) -> None:
        if self._bar:
            self._bar.stop()
        self._bar = None

    def end(self) -> None:
        self._stop_bar()
        self._what = ""
        self._done.clear()
        self._total.clear()

    def approves(self, forecast: Forecast) -> bool:
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            return False
        self.notice(f"{forecast}\nGo on? [y/N]")
        return sys.stdin.readline().strip().lower() in ("y", "yes")
