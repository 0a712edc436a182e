"""Where the user's code runs: in threads, and on one event loop that lasts as long as the process."""

from __future__ import annotations

import asyncio
import concurrent.futures.thread
import contextlib
import queue
import threading
from collections.abc import Awaitable, Callable
from typing import Any

_SECONDS_TO_CANCEL = 2  # a task that will not end must not keep the exit handlers from running


class Scheduler:
    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self.loop)
        self._jobs: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._idle: list[None] = []  # one item for each idle thread; a list needs no lock
        self._tasks: set[asyncio.Future[Any]] = set()  # a loop holds its tasks only weakly
        self._stopping = False
        self._shared = _SharedLoop(self.loop)  # type: ignore[abstract]

    def in_thread(self, job: Callable[[], object]) -> None:
        if self._idle:
            self._idle.pop()
        else:
            self._threads.append(threading.Thread(target=self._work, daemon=True))
            self._threads[-1].start()
        self._jobs.put(job)

    def on_loop(self, work: Awaitable[Any]) -> None:
        """The work runs in a copy of the caller's context."""
        self.loop.call_soon_threadsafe(self._begin, work)

    def run(self) -> None:
        """Run the loop in this thread until `stop`."""
        asyncio.set_event_loop(self.loop)
        while not self._stopping:
            # A task's sys.exit() gets this far, and also reaches the call that awaits that task.
            with contextlib.suppress(SystemExit, KeyboardInterrupt):
                self.loop.run_forever()
        for _ in self._threads:
            self._jobs.put(None)
        for thread in self._threads:
            thread.join()
        if left := asyncio.all_tasks(self.loop):
            for task in left:
                task.cancel()
            self.loop.run_until_complete(asyncio.wait(left, timeout=_SECONDS_TO_CANCEL))

    def stop(self) -> None:
        self._stopping = True
        self.loop.call_soon_threadsafe(self.loop.stop)

    def _begin(self, work: Awaitable[Any]) -> None:
        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _work(self) -> None:
        while job := self._jobs.get():
            asyncio.set_event_loop(self._shared)
            job()
            self._idle.append(None)


class _SharedLoop(asyncio.AbstractEventLoop):
    """What a plain function gets as its thread's event loop. The work that it is given runs on the process's one loop.

    An async client belongs to the loop that first used it, so with a loop for each thread `run_sync` would fail.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        for name in vars(asyncio.AbstractEventLoop).keys() - vars(_SharedLoop).keys():
            if not name.startswith("_"):
                setattr(self, name, getattr(loop, name))

    def is_running(self) -> bool:
        return False

    def close(self) -> None:
        return

    async def shutdown_asyncgens(self) -> None:
        """Those of other calls are still in use."""

    async def shutdown_default_executor(self, timeout: float | None = None) -> None:
        """Other calls still need it."""

    def create_task(self, coro: Any, **options: Any) -> Any:
        async def create() -> Any:
            return self._loop.create_task(coro, **options)

        return self.run_until_complete(create())

    def run_until_complete(self, future: Any) -> Any:
        outcome: concurrent.futures.Future[Any] = concurrent.futures.Future()

        async def finish() -> None:
            try:
                outcome.set_result(await future)
            except BaseException as error:
                outcome.set_exception(error)

        asyncio.run_coroutine_threadsafe(finish(), self._loop).result()
        return outcome.result()
