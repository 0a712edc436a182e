"""A spending limit that holds with calls in flight."""

import asyncio

from llmreg.core.errors import RunStopped
from llmreg.core.text import dollars

DEFAULT_LIMIT = 10.0
_MARGIN = 4  # times the dearest call so far, for a call with no ceiling
_ROUNDING = 1e-12  # dollars


class Budget:
    """Each call reserves what it may cost before it starts; the rest is freed when its real cost is known.

    A limit that the user set is `firm`: a call with no ceiling of its own reserves several times the
    dearest call so far, and an endpoint's first such call goes alone.
    """

    def __init__(self, limit: float, firm: bool) -> None:
        self.limit, self.firm, self.spent = limit, firm, 0.0
        self._reserved: dict[str, list[float]] = {}  # by lane, for each call in flight
        self._exempt: set[str] = set()
        self._dearest: dict[str, float] = {}
        self._freed = asyncio.Event()

    async def reserve(self, lane: str, likely: float | None, ceiling: float | None) -> float:
        while lane not in self._exempt:
            in_flight = any(self._reserved.values())
            left = self.limit - self.spent
            amount = least = max(likely or 0, self._dearest.get(lane, 0))
            if self.firm and ceiling is not None:
                amount = max(ceiling, least)
            elif self.firm and likely != 0:
                amount = least * _MARGIN if lane in self._dearest else left
            if not in_flight and least > left + _ROUNDING:
                spent = f"{dollars(self.spent)} of {dollars(self.limit)} is spent"
                raise RunStopped(f"the budget ran out ({spent}). Raise --max-cost to go on.")
            if not in_flight or not amount or sum(map(sum, self._reserved.values())) + amount <= left:
                self._reserved.setdefault(lane, []).append(amount)
                return amount
            self._freed.clear()
            await self._freed.wait()
        return 0

    def exempt(self, lane: str) -> None:
        """For an application whose own calls reserve what they cost. Its reservations would keep them waiting."""
        if lane not in self._exempt:
            self._exempt.add(lane)
            self._reserved.pop(lane, None)
            self._freed.set()

    def settle(self, lane: str, reserved: float, cost: float | None) -> None:
        """`cost` is None for an attempt that failed unbilled."""
        if lane not in self._exempt:
            self._reserved[lane].remove(reserved)
        if cost is not None:
            self.spent += cost
            self._dearest[lane] = max(cost, self._dearest.get(lane, 0))
        self._freed.set()
