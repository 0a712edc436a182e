"""The worker's line to llmreg: one JSON object a line, each way."""

from __future__ import annotations

import itertools
import json
import os
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any

GREETING = b"llmreg worker"  # what comes before this line was printed while the interpreter started


class Channel:
    """Takes standard input and output for itself. From then on, all that is printed goes to standard error."""

    def __init__(self) -> None:
        self._incoming, self._outgoing = os.fdopen(os.dup(0), "rb"), os.dup(1)
        nothing = os.open(os.devnull, os.O_RDONLY)
        os.dup2(nothing, 0)
        os.close(nothing)
        os.dup2(2, 1)
        self._process = os.getpid()
        self._writing = threading.RLock()
        self._numbers = itertools.count()
        self._questions: dict[int, Future[Any]] = {}
        self._write(b"\n" + GREETING + b"\n")

    def send(self, message: dict[str, Any]) -> None:
        if os.getpid() == self._process:  # a fork of the application must not speak for it
            self._write(json.dumps(message).encode() + b"\n")

    def ask(self, call: int | None, topic: str, data: Any = None) -> Future[Any]:
        """Put a question to whatever in llmreg made this call. The import is the call None."""
        number = next(self._numbers)
        answer = self._questions[number] = Future()
        self.send({"type": "question", "id": call, "question": number, "topic": topic, "data": data})
        return answer

    def messages(self) -> Iterator[dict[str, Any]]:
        """All that llmreg sends, other than answers to questions."""
        for line in self._incoming:
            message = json.loads(line)
            if message["type"] != "answer":
                yield message
            elif (answer := self._questions.pop(message["question"])).set_running_or_notify_cancel():
                if "error" in message:
                    answer.set_exception(RuntimeError(message["error"]))
                else:
                    answer.set_result(message["data"])

    def _write(self, data: bytes) -> None:
        with self._writing:
            left = memoryview(data)
            while left:
                left = left[os.write(self._outgoing, left) :]
