"""Tasks that work through one list, and whose number grows with the concurrency."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

T = TypeVar("T")
_ITEMS_BETWEEN_PAUSES = 256


class Workers(Generic[T]):
    def __init__(
        self, tasks: asyncio.TaskGroup, items: list[T], do: Callable[[T], Awaitable[None]], wanted: Callable[[], int]
    ) -> None:
        self._tasks, self._do, self._wanted = tasks, do, wanted
        self._left = items[::-1]
        self._count = 0

    def add(self) -> None:
        """Start as many more as are wanted now."""
        for _ in range(min(self._wanted() - self._count, len(self._left))):
            self._count += 1
            self._tasks.create_task(self._work())

    async def _work(self) -> None:
        while self._left:
            await self._do(self._left.pop())
            self.add()
            if not len(self._left) % _ITEMS_BETWEEN_PAUSES:
                await asyncio.sleep(0)  # a replay never waits, and Ctrl-C must get through
