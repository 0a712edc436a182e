"""An event loop in a thread of its own, for what must outlast any one caller's loop."""

import asyncio
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")
_loops: dict[int, asyncio.AbstractEventLoop] = {}  # by process, since a fork inherits no thread


def in_background(work: Coroutine[Any, Any, T]) -> Future[T]:
    if (process := os.getpid()) not in _loops:
        new = asyncio.new_event_loop()
        if _loops.setdefault(process, new) is new:
            threading.Thread(target=new.run_forever, name="llmreg", daemon=True).start()
        else:  # another thread was quicker
            new.close()
    return asyncio.run_coroutine_threadsafe(work, _loops[process])
