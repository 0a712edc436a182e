"""How many calls a model is sent at once, where the user has not said. It reads no clock: it is told each latency."""

import math
import sys
from collections import deque
from enum import Enum, auto
from typing import NamedTuple

USUAL_WIDTH = 16  # what any hosted model takes
WIDEST = 256

# A server that queues takes twice as long at twice the width. A rise of less than this factor counts as flat.
_FLAT = 1.3
_JITTER_SECONDS = 0.02  # added to every latency, so that llmreg's own work on a burst of replies is no rise
_PRECISION = 0.2  # a noisy round goes on until its mean is known to about this fraction,
_LONGEST_ROUND = 8  # or it has this many calls,
_CALLS_FOR_EACH_PLACE = 3  # or this many times its width
_FAILURES_BORNE = 0.25  # as a share of a round's calls
_FIRST_REST, _LONGEST_REST = 1, 64  # rounds between tries of a greater width
_REMEMBERED_STEPS = 32
_POOLED_ROUNDS = 4
# In standard errors, chosen by simulation. A width is held against half of it and a quarter of it, and gets the benefit
# of the doubt. Once it has been found too great, the doubt goes the other way.
_DOUBT_BY_DIVISOR = {2: 1, 4: 1.5}
_DOUBT_OF_NARROWING = -0.5


class Ticket(NamedTuple):
    """What was so when a call started."""

    round: int
    in_flight: int


class _Level(NamedTuple):
    """The latency that was last seen at one width."""

    mean: float
    calls: int

    def pooled_with(self, earlier: "_Level") -> "_Level":
        weight = min(earlier.calls, _POOLED_ROUNDS * self.calls)
        calls = self.calls + weight
        return _Level((self.mean * self.calls + earlier.mean * weight) / calls, calls)


class _Move(Enum):
    WIDENED = auto()
    NARROWED = auto()
    RESTED = auto()


class Growth:
    """Doubles the width for as long as latency stays flat, and halves it for as long as that lowers latency.

    Cases that are slow in themselves do not mislead it for long, because narrowing does not make them quicker.
    Having found the best width, it rests there, twice as long each time, before it tries a greater one.
    """

    def __init__(self, least: int, most: int, timeout: float) -> None:
        self.width, self._last_width, self.most = least, least, most
        self._least, self._timeout = least, timeout
        self._in_flight = self._round = self._failures = 0
        self._log_latencies: list[float] = []  # logarithms, so that one long answer does not decide a round
        self._steps: deque[float] = deque(maxlen=_REMEMBERED_STEPS)  # from each of those to the next
        self._levels: dict[int, _Level] = {}  # by width
        self._move = _Move.WIDENED
        self._rest_left, self._next_rest = 0, _FIRST_REST

    def start_call(self) -> Ticket:
        self._in_flight += 1
        return Ticket(self._round, self._in_flight)

    def end_call(self) -> None:
        self._in_flight -= 1

    def measure(self, ticket: Ticket, seconds: float) -> None:
        """For a call that was answered or timed out. One that half the width would have allowed says nothing of it."""
        if self._least == self.most or ticket.round != self._round or ticket.in_flight <= self.width // 2:
            return
        latencies = self._log_latencies
        latencies.append(math.log(seconds + _JITTER_SECONDS))
        if len(latencies) > 1:
            self._steps.append(abs(latencies[-1] - latencies[-2]))
        if len(latencies) >= self.width // 2 and len(latencies) >= self._calls_for_noise():
            self._judge_round()

    def note_failure(self, ticket: Ticket) -> None:
        """Some servers turn away what they have no room for with a 503 or a reset, and not with a 429."""
        if ticket.round != self._round or self.width <= USUAL_WIDTH:
            return
        self._failures += 1
        if self._failures > _FAILURES_BORNE * self.width / 2:
            self._start_round(self._rest_at(self.width // 2))

    def _noise(self) -> float:
        """The median step, which is about the standard deviation of the logarithms."""
        return sorted(self._steps)[(len(self._steps) - 1) // 2] if self._steps else 0

    def _calls_for_noise(self) -> float:
        return min((self._noise() / _PRECISION) ** 2, _LONGEST_ROUND, _CALLS_FOR_EACH_PLACE * self.width)

    def _judge_round(self) -> None:
        size = len(self._log_latencies)
        latest = _Level(sum(self._log_latencies) / size, size)
        if self.width == self._last_width and self.width in self._levels:
            latest = latest.pooled_with(self._levels[self.width])
        self._levels[self.width] = latest
        self._start_round(self._next_width())

    def _is_slower(self, wide: int, narrow: int, doubt: float) -> bool:
        """Whether latency was higher at the one width, by more than `doubt` standard errors beyond flat."""
        if wide not in self._levels or narrow not in self._levels:
            return False
        high, low = self._levels[wide], self._levels[narrow]
        standard_error = self._noise() * math.sqrt(1 / high.calls + 1 / low.calls)
        return high.mean - low.mean > math.log(_FLAT) + doubt * standard_error

    def _next_width(self) -> int:
        width = self.width
        if self._move is _Move.NARROWED:
            if self._is_slower(self._last_width, width, _DOUBT_OF_NARROWING):
                return self._narrower()
            # The width was not the cause, so what was measured before is out of date.
            self._levels = {width: self._levels[width]}
            return self._rest_at(self._last_width)
        if any(self._is_slower(width, width // divisor, doubt) for divisor, doubt in _DOUBT_BY_DIVISOR.items()):
            return self._narrower()
        if self._move is _Move.WIDENED:
            self._next_rest = max(_FIRST_REST, self._next_rest // 2)
        elif self._rest_left > 1:
            self._rest_left -= 1
            return width
        elif self._is_slower(width, width // 2, _DOUBT_OF_NARROWING):
            return self._narrower()
        if (wider := self._doubled()) == width:
            return self._rest_at(width)
        self._move = _Move.WIDENED
        return wider

    def _doubled(self) -> int:
        """Not where a queue twice as long would come to a time-out."""
        slowest = math.exp(max(self._log_latencies))
        return self.width if 2 * slowest >= self._timeout else min(2 * self.width, self.most)

    def _narrower(self) -> int:
        if self.width // 2 <= self._least:
            return self._rest_at(self._least)
        self._move = _Move.NARROWED
        return self.width // 2

    def _rest_at(self, width: int) -> int:
        self._move, self._rest_left = _Move.RESTED, self._next_rest
        self._next_rest = min(_LONGEST_REST, 2 * self._next_rest)
        return width

    def _start_round(self, width: int) -> None:
        self._last_width, self.width = self.width, max(self._least, min(width, self.most))
        self._round += 1
        self._log_latencies, self._failures = [], 0


def widest_for_each(models: int) -> int:
    """Each call holds a socket. Together they keep to half of the files that the process may open."""
    if sys.platform == "win32":
        return WIDEST
    import resource

    allowed, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if allowed == resource.RLIM_INFINITY:
        return WIDEST
    return max(USUAL_WIDTH, min(WIDEST, allowed // 2 // models))


def first_width(address: str | None) -> int:
    """A server with no TLS is taken for the user's own, which may answer one call at a time."""
    return 1 if address and address.startswith("http://") else USUAL_WIDTH
