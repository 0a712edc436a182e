"""An application's time-out, which does not run while llmreg itself keeps the application waiting."""

import asyncio
from collections.abc import Callable

_PRECISION = 0.01  # seconds


class Deadline:
    """`seconds_held` gives the time so far that is not to count."""

    def __init__(self, seconds: float, seconds_held: Callable[[], float] | None, expire: Callable[[], object]) -> None:
        self._loop = asyncio.get_running_loop()
        self._seconds_held = seconds_held
        self._expire = expire
        self._due = self._loop.time() + seconds
        self._timer = self._loop.call_at(self._due, self._check)

    def cancel(self) -> None:
        self._timer.cancel()

    def _check(self) -> None:
        held = self._seconds_held() if self._seconds_held else 0
        if (left := self._due + held - self._loop.time()) > _PRECISION:
            self._timer = self._loop.call_later(left, self._check)
        else:
            self._expire()
