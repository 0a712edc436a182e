"""Telling llmreg which files the user's code imports, reads, lists and writes. llmreg decides which of them count."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ExtensionFileLoader, SourceFileLoader
from typing import Any

from .channel import Channel
from .loading import is_library

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_APPEND | os.O_TRUNC
# Each audit event, what it does to a path, and which of its arguments are paths.
_EVENTS = {
    "open": ("read", 1),
    "os.listdir": ("listed", 1),
    "os.scandir": ("listed", 1),
    "sqlite3.connect": ("connected", 1),
    "os.rename": ("written", 2),
    "os.remove": ("written", 1),
    "os.mkdir": ("written", 1),
}
_STARTS_OF_PROGRAMS = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.fork")
_LONGEST_COMMAND = 2000
# These list every folder on the import path.
_BYSTANDERS = (
    "importlib._bootstrap",
    "_frozen_importlib",
    "importlib.metadata",
    "importlib_metadata",
    "pkg_resources",
    __package__,
)


class Observer:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._seen: set[tuple[str, str]] = set()
        sys.addaudithook(self._audit)
        # A module that comes from its .pyc, or is compiled code, is not opened by its own name.
        self._watch(SourceFileLoader, "get_code")
        self._watch(ExtensionFileLoader, "create_module")

    def begin_calls(self) -> None:
        """What the import used is told again if a call uses it too."""
        self._seen.clear()

    def _watch(self, kind: type, method: str) -> None:
        original = getattr(kind, method)

        def watched(loader: Any, *arguments: Any) -> Any:
            self._note("imported", loader.path)
            return original(loader, *arguments)

        setattr(kind, method, watched)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _STARTS_OF_PROGRAMS:  # what follows the command is its environment, with its keys
            self._channel.send({"type": "started", "command": ascii(arguments[:2])[:_LONGEST_COMMAND]})
        if event not in _EVENTS:
            return
        try:
            how, paths = _EVENTS[event]
            if event == "open" and arguments[2] & _WRITING:
                how = "written"
            if how == "listed" and sys._getframe(1).f_globals.get("__name__", "").startswith(_BYSTANDERS):
                return
            for path in arguments[:paths]:
                if not isinstance(path, int):
                    self._note(how, os.fsdecode("." if path is None else path))
        except Exception:  # whatever a hook raises would be raised in the application
            return

    def _note(self, how: str, path: str) -> None:
        if how == "connected" and path.startswith("file:"):
            path = path[len("file:") :].partition("?")[0]
        path = os.path.abspath(path)
        if (how, path) not in self._seen and not is_library(path) and "__pycache__" not in path:
            self._seen.add((how, path))
            self._channel.send({"type": "used", "how": how, "path": path})
