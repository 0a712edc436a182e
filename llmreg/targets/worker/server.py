"""The worker's life: import the user's functions, then call them until llmreg has no more."""

from __future__ import annotations

import contextvars
import functools
import inspect
import os
import queue
import sys
import threading
import time
from collections.abc import Awaitable
from typing import Any

from . import hooks, lineage
from .calls import KINDS, Call, describe_error, parameters
from .channel import Channel
from .loading import Loader, LoadFailed
from .observing import Observer
from .scheduling import Scheduler


def serve(import_path: list[str]) -> None:
    Server(Channel()).run(import_path)


class Server:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._scheduler = Scheduler()
        self._starts: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        self._context = contextvars.copy_context()  # each call gets a copy of it, as the import left it
        self._environment = dict(os.environ)
        self._undecoded_environment: dict[Any, Any] = {}
        self._async_functions: set[str] = set()

    def run(self, import_path: list[str]) -> None:
        """The import and the event loop share the main thread, as they do in most applications."""
        threading.Thread(target=self._listen, daemon=True).start()
        if start := self._starts.get():
            self._loader = Loader(start["folder"])
            self._observer = Observer(self._channel) if start["observe"] else None
            sys.path[:] = start["import_path"] or import_path
            if start["capture"]:
                hooks.install(start["capture"], self._scheduler.loop, lambda: self._send({"type": "calling"}))
            self._context.run(self._load, start["functions"])
            self._scheduler.run()

    def _listen(self) -> None:
        for message in self._channel.messages():
            if message["type"] == "start":
                self._starts.put(message)
                continue
            job = functools.partial(self._context.copy().run, self._call, message)
            if message["function"] in self._async_functions:
                self._scheduler.loop.call_soon_threadsafe(job)
            else:
                self._scheduler.in_thread(job)
        self._starts.put(None)
        self._scheduler.stop()

    def _load(self, references: list[str]) -> None:
        try:
            functions = {reference: self._loader.function(reference) for reference in references}
        except LoadFailed as failure:
            self._send({"type": "ready", "failure": failure.details})
            return
        hooks.end_import()
        if self._observer:
            self._observer.begin_calls()
        self._async_functions = {name for name, each in functions.items() if inspect.iscoroutinefunction(each)}
        self._send({"type": "ready", "parameters": {name: parameters(each) for name, each in functions.items()}})

    def _call(self, message: dict[str, Any]) -> None:
        hooks.sample_address.set(message.get("capture"))
        lineage.begin_sample()
        try:
            call = KINDS[message["kind"]](message, self._loader, self._channel)
            function = call.bound()
            started = time.perf_counter()
            value = function()
            seconds = time.perf_counter() - started
            if inspect.isawaitable(value):
                self._scheduler.on_loop(self._finish(call, value, seconds))
            else:
                self._returned(call, value, seconds)
        except BaseException as error:
            self._raised(message, error)

    async def _finish(self, call: Call, work: Awaitable[Any], seconds: float) -> None:
        try:
            started = time.perf_counter()
            value = await work
            self._returned(call, value, seconds + time.perf_counter() - started)
        except BaseException as error:
            self._raised(call.message, error)

    def _returned(self, call: Call, value: Any, seconds: float) -> None:
        facts = {"seconds": seconds, "left_caller_running": lineage.leaves_caller_running()}
        self._send({"type": "result", "id": call.message["id"], **facts, **call.read(value)})

    def _raised(self, message: dict[str, Any], error: BaseException) -> None:
        self._send({"type": "result", "id": message["id"], "error": describe_error(error)})

    def _send(self, message: dict[str, Any]) -> None:
        """With the variables that the application has set, since llmreg must know its keys in order to remove them."""
        undecoded = dict(getattr(os.environ, "_data", os.environ))  # far quicker to compare, and every call pays
        if undecoded == self._undecoded_environment:
            self._channel.send(message)
            return
        added = {name: value for name, value in os.environ.copy().items() if self._environment.get(name) != value}
        self._channel.send({**message, "environment": added})
        self._environment.update(added)  # only now, so that no other thread's result arrives before its keys
        self._undecoded_environment = undecoded
