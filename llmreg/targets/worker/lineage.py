"""Noticing a task that one sample started, that calls a model, and that lives on. It may be serving other samples."""

from __future__ import annotations

import asyncio
import contextvars
import functools
import weakref
from typing import Any

# The running sample's tasks that have called a model, themselves or through tasks that they started.
_callers: contextvars.ContextVar[set[Any] | None] = contextvars.ContextVar("llmreg_callers", default=None)
_parents: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()


def install() -> None:
    create = asyncio.BaseEventLoop.create_task

    @functools.wraps(create)
    def create_task(self: Any, *arguments: Any, **options: Any) -> Any:
        task = create(self, *arguments, **options)
        if parent := _current_task():
            _parents[task] = parent
        return task

    asyncio.BaseEventLoop.create_task = create_task  # type: ignore[method-assign]


def begin_sample() -> None:
    _callers.set(set())


def note_model_call() -> None:
    callers = _callers.get()
    task = _current_task()
    while callers is not None and task:
        callers.add(task)
        task = _parents.get(task)


def leaves_caller_running() -> bool:
    """To be asked as the sample ends."""
    others = (_callers.get() or set()) - {_current_task()}
    return any(not (task.done() or _is_being_cancelled(task)) for task in others)


def _is_being_cancelled(task: Any) -> bool:
    return hasattr(task, "cancelling") and bool(task.cancelling())  # Python 3.11 and later


def _current_task() -> Any:
    loop = asyncio._get_running_loop()
    return asyncio.current_task(loop) if loop else None
