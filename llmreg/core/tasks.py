"""Waiting for several coroutines."""

from collections.abc import Awaitable, Sequence
from typing import TypeVar

T = TypeVar("T")


async def together(coroutines: Sequence[Awaitable[T]]) -> list[T]:
    """Like `gather`, but nothing is left running behind an exception."""
    import asyncio

    if len(coroutines) == 1:
        return [await coroutines[0]]
    results = []
    for outcome in await asyncio.gather(*coroutines, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
        results.append(outcome)
    return results
