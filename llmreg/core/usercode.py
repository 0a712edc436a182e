"""Calling users' functions without letting them stall the event loop."""

import asyncio
import contextlib
import inspect
import threading
import time
from collections.abc import Callable
from typing import Any

from llmreg.core.text import excerpt, well_formed


class UserCodeFailed(Exception):
    """Carries whatever the function raised: even `SystemExit` must not end the run."""

    def __init__(self, original: BaseException) -> None:
        super().__init__(well_formed(f"{type(original).__name__}: {excerpt(str(original), 2000)}"))
        self.original = original


async def call(function: Callable[..., Any], *args: Any, **kwargs: Any) -> tuple[Any, float]:
    """The function's result and the seconds it took. A plain function runs in a thread of its own."""
    loop = asyncio.get_running_loop()
    future: asyncio.Future[tuple[Any, float]] = loop.create_future()

    def settle(method: Callable[[Any], None], outcome: Any) -> None:
        if not future.done():
            method(outcome)

    def work() -> None:
        started = time.perf_counter()
        try:
            outcome: tuple[Any, Any] = future.set_result, (function(*args, **kwargs), time.perf_counter() - started)
        except BaseException as error:
            outcome = future.set_exception, UserCodeFailed(error)
        with contextlib.suppress(RuntimeError):  # the run ended while the function hung
            loop.call_soon_threadsafe(settle, *outcome)

    if inspect.iscoroutinefunction(function):
        work()
    else:
        # A daemon thread, unlike an executor's, cannot keep the process alive after a time-out.
        threading.Thread(target=work, daemon=True).start()
    value, seconds = await future
    if not inspect.isawaitable(value):
        return value, seconds
    started = time.perf_counter()
    try:
        return await value, seconds + time.perf_counter() - started
    except (KeyboardInterrupt, GeneratorExit):
        raise
    except BaseException as error:
        # A cancellation that nobody here asked for comes from a task of the function's own.
        if isinstance(error, asyncio.CancelledError) and (task := asyncio.current_task()) and task.cancelling():
            raise
        raise UserCodeFailed(error) from None
