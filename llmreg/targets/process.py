"""One worker process, as llmreg sees it. The other side is in `worker/`."""

import asyncio
import contextlib
import itertools
import json
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from msgspec import Struct

from llmreg.core.errors import UsageError, unknown
from llmreg.core.printed import Printed, PrintLog
from llmreg.core.secrets import variable_secrets
from llmreg.core.text import to_json, well_formed
from llmreg.core.usercode import Answerer
from llmreg.targets.deadline import Deadline
from llmreg.targets.observed import Observed
from llmreg.targets.worker.channel import GREETING

_SCRIPT = Path(__file__).absolute().with_name("worker") / "main.py"
_SECONDS_TO_EXIT = 10  # for the application's own handlers, at a normal end
_SECONDS_TO_DRAIN = 1  # for the pipes, which a process that got away may hold open
_KILLED_BY_SIGNAL = 128
_lifelines: set[int] = set()


def _drop_lifelines() -> None:
    """A fork of the program that uses llmreg must not keep that program's workers alive."""
    while _lifelines:
        os.close(_lifelines.pop())


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_drop_lifelines)


class Launch(Struct, kw_only=True):
    """How to start a worker."""

    name: str
    folder: Path  # the suite file's
    functions: list[str]  # each as `file.py:name`; the first decides the import path
    log: PrintLog
    timeout: float  # for the import
    interpreter: str = sys.executable
    working_folder: Path | None = None  # else llmreg's own
    environment: dict[str, str] = {}  # added to llmreg's own
    capture: Callable[[], dict[str, str]] | None = None  # gives a new process its addresses for model calls
    observed: Observed | None = None  # learns of the files that are used
    answerer: Answerer | None = None  # for questions that belong to no call in flight, such as those of the import


class Pending:
    """A call in flight. Its outcome is the worker's message, or one of the type `timeout` or `ended`."""

    __slots__ = ("answerer", "had_company", "outcome")

    def __init__(self, outcome: "asyncio.Future[dict[str, Any]]", answerer: Answerer | None) -> None:
        self.outcome = outcome
        self.answerer = answerer
        self.had_company = False


class Process(asyncio.SubprocessProtocol):
    def __init__(self, launch: Launch) -> None:
        self.parameters: dict[str, list[str]] = {}  # of each function
        self.sessions: set[str] = set()  # the conversations that began here
        self.is_spoilt = False  # a call that was given up may still be running
        self.ended_unprompted = False  # by itself, with no call in flight
        self._launch = launch
        self._loop = asyncio.get_running_loop()
        self.ended: asyncio.Future[str] = self._loop.create_future()  # how, in words
        self._ready: asyncio.Future[dict[str, Any]] = self._loop.create_future()
        self._printed = Printed(launch.name, launch.log)
        self._pending: dict[int, Pending] = {}
        self._numbers = itertools.count()
        self._answering: set[asyncio.Task[None]] = set()
        self._received = bytearray()
        self._unsent = list[str]()
        self._was_greeted = False
        self._lifeline: int | None = None
        self._transport: asyncio.SubprocessTransport | None = None

    @property
    def is_usable(self) -> bool:
        return not (self.is_spoilt or self.ended.done())

    async def start(self) -> None:
        """Raises `UsageError` if the functions cannot be imported."""
        launch = self._launch
        where = str(launch.folder / launch.functions[0].rpartition(":")[0])
        # A program that calls llmreg, such as pytest, may have put the application's folders on its own path.
        import_path = list(map(str, sys.path)) if launch.interpreter == sys.executable else None
        try:
            await self._spawn()
            self._send(
                {"type": "start", "id": None, "folder": os.path.abspath(launch.folder)}
                | {"functions": launch.functions, "capture": launch.capture and launch.capture()}
                | {"observe": launch.observed is not None, "import_path": import_path}
            )
            ready = await asyncio.wait_for(self._ready, launch.timeout)
        except BaseException as error:
            await self.kill()
            if isinstance(error, TimeoutError):
                cause = f"importing it did not finish within {launch.timeout:g} s"
                raise UsageError(cause, "If it needs longer, raise 'timeout'.", where) from None
            if isinstance(error, OSError):
                raise UsageError(
                    f"cannot start {launch.interpreter}: {error.strerror}", "Check 'interpreter'."
                ) from None
            raise
        if ready["type"] == "ended":
            fix = "" if self._was_greeted else "The interpreter must be Python 3.9 or later."
            raise UsageError(f"while it was being imported, {ready['how']}", fix, where)
        if "failure" in ready:
            await self.stop()
            raise self._load_error(ready["failure"])
        self.parameters = ready["parameters"]

    async def call(
        self,
        message: dict[str, Any],
        timeout: float,
        answerer: Answerer | None,
        seconds_held: Callable[[], float] | None,
    ) -> Pending:
        """Returns once the call has an outcome."""
        number = next(self._numbers)
        pending = Pending(self._loop.create_future(), answerer)
        self._send(message | {"type": "call", "id": number})
        if self._pending:
            # All but the oldest call in flight know already.
            pending.had_company = next(iter(self._pending.values())).had_company = True
        self._pending[number] = pending
        timer = Deadline(timeout, seconds_held, lambda: _settle(pending.outcome, {"type": "timeout"}))
        is_finished = False
        try:
            is_finished = (await pending.outcome)["type"] != "timeout"
        finally:
            timer.cancel()
            del self._pending[number]
            self.is_spoilt = self.is_spoilt or not is_finished
            if self.is_spoilt and not self._pending:  # the others were left to finish first
                self._cut_lifeline()
        return pending

    async def stop(self) -> None:
        """Let the application end as a program does, so that its files are flushed."""
        try:
            if self.is_usable and not self._pending:
                self.is_spoilt = True
                self._input.close()
                await asyncio.wait([self.ended], timeout=_SECONDS_TO_EXIT)
        finally:
            await self.kill()

    async def kill(self) -> None:
        self.is_spoilt = True
        self._cut_lifeline()
        if self._transport:
            await asyncio.wait([self.ended])

    async def _spawn(self) -> None:
        command = [self._launch.interpreter, "-u", str(_SCRIPT)]
        options: dict[str, Any] = {"env": os.environ | self._launch.environment, "cwd": self._launch.working_folder}
        with contextlib.ExitStack() as cleanup:
            if sys.platform != "win32":
                theirs, self._lifeline = os.pipe()
                cleanup.callback(os.close, theirs)
                _lifelines.add(self._lifeline)
                command.append(str(theirs))
                options |= {"pass_fds": [theirs], "start_new_session": True}
            self._transport, _ = await self._loop.subprocess_exec(lambda: self, *command, **options)
        self._input = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))

    def _cut_lifeline(self) -> None:
        if self._lifeline in _lifelines:
            _lifelines.remove(self._lifeline)
            os.close(self._lifeline)
        elif sys.platform == "win32" and self._transport:
            self._transport.close()
        self._lifeline = None

    def _load_error(self, failure: dict[str, Any]) -> UsageError:
        path = self._launch.folder / failure["file"]
        if "functions" in failure:
            return unknown("function", failure["name"], failure["functions"], str(path))
        return UsageError(well_formed(self._launch.log.redact(failure["cause"])), where=f"{path}:{failure['line']}")

    def _send(self, message: dict[str, Any]) -> None:
        """Messages that are ready together are written together."""
        line = to_json(message) + "\n"
        if not self._unsent:
            self._loop.call_soon(self._flush)
        self._unsent.append(line)

    def _flush(self) -> None:
        lines = self._unsent
        self._unsent = []
        if not self._input.is_closing():
            self._input.write("".join(lines).encode())

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd != 1:
            self._printed.add(data)
            return
        self._received += data
        if b"\n" not in data:
            return
        *lines, self._received = self._received.split(b"\n")
        for line in lines:
            if self._was_greeted:
                self._receive(json.loads(line.decode()))
            elif line == GREETING:
                self._was_greeted = True
            elif line:
                self._printed.add(bytes(line) + b"\n")

    def _receive(self, message: dict[str, Any]) -> None:
        if environment := message.get("environment"):
            self._launch.log.redact.learn(variable_secrets(environment.items()))
        kind = message["type"]
        pending = self._pending.get(message.get("id", -1))
        if kind == "result" and pending:
            _settle(pending.outcome, message)
        elif kind == "used" and self._launch.observed:
            self._launch.observed.note(message["how"], message["path"], in_call=self._ready.done())
        elif kind == "started" and self._launch.observed and self._ready.done():
            self._launch.observed.note_program(message["command"])
        elif kind == "ready":
            _settle(self._ready, message)
        elif kind == "question":
            task = self._loop.create_task(self._answer(message, pending.answerer if pending else self._launch.answerer))
            self._answering.add(task)
            task.add_done_callback(self._answering.discard)

    async def _answer(self, question: dict[str, Any], answerer: Answerer | None) -> None:
        answer = {"type": "answer", "question": question["question"]}
        try:
            if answerer is None:
                raise LookupError("the call that this belongs to is over")
            self._send(answer | {"data": await answerer(question["topic"], question["data"])})
        except Exception as error:
            self._send(answer | {"error": str(error)})

    def process_exited(self) -> None:
        self._loop.call_later(_SECONDS_TO_DRAIN, self.connection_lost, None)

    def connection_lost(self, exc: Exception | None) -> None:
        if self.ended.done() or not self._transport:
            return
        how = f"its process ended {_describe_exit(self._transport.get_returncode() or 0)}"
        if tail := self._printed.close():
            how += f", after printing: {tail}"
        self.ended_unprompted = not (self.is_spoilt or self._pending)
        self._cut_lifeline()
        self._transport.close()
        self.ended.set_result(how)
        for waiting in (self._ready, *(pending.outcome for pending in self._pending.values())):
            _settle(waiting, {"type": "ended", "how": how})
        for task in self._answering:
            task.cancel()


def _settle(future: "asyncio.Future[dict[str, Any]]", outcome: dict[str, Any]) -> None:
    if not future.done():
        future.set_result(outcome)


def _describe_exit(code: int) -> str:
    try:
        return f"on {signal.Signals(-code if code < 0 else code - _KILLED_BY_SIGNAL).name}"
    except ValueError:
        return f"with exit code {code}"
