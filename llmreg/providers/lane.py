"""How hard one endpoint is pushed: concurrency, requests a minute, and when to retry or give up."""

import asyncio
import random
import time
from collections import deque

from llmreg.providers.failures import CallFailed
from llmreg.providers.growth import USUAL_WIDTH, Growth

LONGEST_WAIT = 300
_OUTAGE_ATTEMPTS, _OUTAGE_SECONDS, _THROTTLED_OUTAGE_SECONDS = 20, 10, 120
_FIRST_PAUSE = 0.05
_NARROW_TIMEOUT_WEIGHT = 4  # time-outs that come one after another would take long to add up to an outage
# How a pause grows with each attempt, and its most seconds. Nine throttled retries outlast about a minute.
_PAUSES, _THROTTLED_PAUSES = (2, 2), (3, 20)


class Lane:
    """Lets in as many calls as `growth` says, or fewer once it has been throttled.

    It then narrows by one call for each 429, and widens by one for each full round of successes.
    """

    def __init__(self, growth: Growth, rpm: float | None) -> None:
        self.successes = 0
        self.outage = ""
        self.growth = growth
        self._limit, self._active = float(growth.most), 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._interval, self._next_start = 60 / rpm if rpm else 0, 0.0
        self._failures, self._failure_weight, self._failing_since = 0, 0, 0.0

    @property
    def width(self) -> int:
        return min(self.growth.width, int(self._limit))

    @property
    def _is_held_narrow(self) -> bool:
        return self.growth.width < min(USUAL_WIDTH, self.growth.most)

    async def __aenter__(self) -> None:
        if self._active < self.width and not self._waiting:
            self._active += 1
            return
        self._waiting.append(turn := asyncio.get_running_loop().create_future())
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                await self.__aexit__()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._active -= 1
        while self._waiting and self._active < self.width:
            if not (turn := self._waiting.popleft()).done():
                self._active += 1
                turn.set_result(None)

    async def pace(self) -> None:
        if (now := time.monotonic()) < self._next_start or self._interval:
            start = max(now, self._next_start)
            self._next_start = start + self._interval
            await asyncio.sleep(start - now)

    def succeeded(self) -> None:
        self.successes += 1
        self._failures = self._failure_weight = 0
        self._limit = min(self.growth.most, self._limit + 1 / self._limit)

    def failed(self, failure: CallFailed, started: float) -> None:
        now = time.monotonic()
        if failure.kind == "throttled":
            self._limit = max(1, min(self._limit, self.growth.width) - 1)
        if failure.kind == "final":
            return
        if failure.retry_after and failure.retry_after <= LONGEST_WAIT:  # the wait is asked of every call
            self._next_start = max(self._next_start, now + failure.retry_after)
        if not self._failures:
            self._failing_since = started
        self._failures += 1
        self._failure_weight += _NARROW_TIMEOUT_WEIGHT if failure.kind == "timeout" and self._is_held_narrow else 1
        told_to_wait = failure.kind == "throttled" or failure.retry_after
        patience = _THROTTLED_OUTAGE_SECONDS if told_to_wait else _OUTAGE_SECONDS
        if self._failure_weight >= _OUTAGE_ATTEMPTS and now - self._failing_since >= patience:
            self.outage = f"{self._failures} attempts in a row failed; the last: {failure}"


def backoff(failure: CallFailed, attempt: int) -> float:
    """Seconds to wait before trying again: what the server asked for, or a growing, jittered pause."""
    if failure.retry_after:
        return failure.retry_after + random.uniform(0, _FIRST_PAUSE)
    growth, longest = _THROTTLED_PAUSES if failure.kind == "throttled" else _PAUSES
    return float(min(longest, _FIRST_PAUSE * growth ** min(attempt, 10)) * random.uniform(0.5, 1))
