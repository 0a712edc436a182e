"""A program that reads the case as JSON on standard input and prints its answer."""

import asyncio
import contextlib
import json
import os
import re
import signal
from functools import partial
from itertools import islice
from pathlib import Path

import msgspec

from llmreg.core.convert import Unparsed, convert
from llmreg.core.errors import UsageError
from llmreg.core.jsondata import parse_json
from llmreg.core.secret_search import KeySearch
from llmreg.core.secrets import redact
from llmreg.core.text import as_text, digest, quoted
from llmreg.core.workspace import Workspace
from llmreg.providers.endpoint import MAX_REPLY_BYTES, CallFailed, Reply
from llmreg.targets.answer_fields import CONTENT_KEYS, is_from_model
from llmreg.targets.answers import read_answer
from llmreg.targets.application import AppRequest
from llmreg.targets.capture.addresses import (
    base_variables,
    placeholder_keys,
    route_by_variable,
    without_proxy_for_loopback,
)
from llmreg.targets.capture.attempt import Attempt
from llmreg.targets.capture.spec import CaptureSpec
from llmreg.targets.capture.target import CapturingApplication, CapturingEndpoint
from llmreg.targets.deadline import Deadline
from llmreg.targets.variables import dotenv_secrets, dotenv_settings, expand, first_unset, random_values

_SECONDS_TO_DRAIN = 2  # for the pipes, which a process that got away may hold open
_TRY_AGAIN = 75  # EX_TEMPFAIL
_ANSWER_OBJECT_OPENING = r"""(?m)^\{\s*["']?(output|messages|retrieved)["']?:"""  # also as Python and Node print one
_MOST_LINES_TRIED = 1000  # each try may read to the end of the text


class CommandSpec(CaptureSpec, kw_only=True):
    command: Unparsed

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.command, list) or not self.command:
            raise UsageError("'command' must be a list of arguments; no shell is used", "Example: [node, bot.js]")
        self.command = convert(self.command, list[str], "", "command")


class CommandTarget(CapturingApplication):
    Spec = CommandSpec
    spec: CommandSpec
    endpoint: "CommandEndpoint"

    def __init__(self, name: str, spec: CommandSpec, workspace: Workspace) -> None:
        super().__init__(name, spec, workspace, CommandEndpoint(name, spec, workspace))
        redact.learn(dotenv_secrets(_script_folders(spec, workspace.folder)))

    def prepare(self) -> None:
        if confinement := self.endpoint.confinement:
            scripts = (self.workspace.folder / word for word in self.endpoint.arguments)
            for script in filter(os.path.isfile, scripts):
                if problem := confinement.fixed_path_in(script):
                    raise UsageError(problem)

    def describe(self) -> dict[str, str]:
        scripts = (word for word in expand(self.spec.command) if not os.path.isabs(word))
        files = {
            f"file {name}": self.workspace.fingerprint(name)
            for name in scripts
            if os.path.isfile(self.workspace.folder / name)
        }
        return super().describe() | {"command": as_text(self.spec.command)} | files

    def notes(self) -> list[str]:
        capture = self.endpoint.capture
        if capture and capture.has_answered and not capture.models:
            return [
                f"No model call of {self.name} was captured. If it made some, it does not take its address from "
                "OPENAI_BASE_URL or the like, and they were neither counted nor limited."
            ]
        return super().notes()


def _script_folders(spec: CommandSpec, folder: Path) -> list[Path]:
    arguments = (folder / word for word in expand(spec.command))
    return [path.parent for path in arguments if os.path.isfile(path)]


class CommandEndpoint(CapturingEndpoint):
    setup_fix = "Check the target's 'command'. It runs in the suite file's folder."

    def __init__(self, name: str, spec: CommandSpec, workspace: Workspace) -> None:
        folder = workspace.folder
        dotenv_files = dotenv_settings([folder, *_script_folders(spec, folder)]) if spec.capture else []
        super().__init__(name, spec, partial(route_by_variable, dotenv_files), workspace)
        self.spec = spec
        self._folder = workspace.folder
        self._written: list[str] = expand(spec.command)
        self.arguments = self._written
        if self.confinement:
            program, *rest = self._written
            self.arguments = [self.confinement.program(program), *map(self.confinement.moved, rest)]

    def missing_key(self) -> str | None:
        return first_unset(self.spec.command)

    def secrets(self) -> list[str]:
        search = KeySearch()
        search.arguments(self._written)
        return [*search.found, *random_values(self.spec.command)]

    def key(self, request: AppRequest) -> str:
        return digest([request.key, self._written], 16)

    async def ask(self, request: AppRequest, attempt: Attempt | None) -> Reply:
        environment = dict(os.environ)
        if attempt:
            environment |= base_variables(attempt.address) | without_proxy_for_loopback()
            if request.caller.broker.offline:
                environment |= placeholder_keys()
        if self.confinement:
            environment |= self.confinement.environment
        async with asyncio.timeout(None) as limit:
            seconds_held = attempt.seconds_held if attempt else None
            deadline = Deadline(self.spec.timeout, seconds_held, lambda: limit.reschedule(0))
            try:
                return await self._run(request, environment)
            finally:
                deadline.cancel()

    async def _run(self, request: AppRequest, environment: dict[str, str]) -> Reply:
        pipe = asyncio.subprocess.PIPE
        try:
            child = await asyncio.create_subprocess_exec(
                *self.arguments,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                cwd=self._folder,
                env=environment,
                start_new_session=True,
            )
        except OSError as error:
            raise CallFailed(f"cannot start {self.spec.command[0]}: {error.strerror}", "setup") from None
        assert child.stdin and child.stdout and child.stderr
        reading = [asyncio.create_task(_read(stream)) for stream in (child.stdout, child.stderr)]
        try:
            child.stdin.write(msgspec.json.encode(request.fields) + b"\n")
            child.stdin.close()
            (output, complaints) = await asyncio.gather(*reading)
            status = await child.wait()
        except BaseException:
            await _kill(child, reading)
            raise
        if status:
            last_lines = " ".join(redact(complaints.decode(errors="replace")).splitlines()[-3:])
            raise CallFailed(f"exit code {status}: {last_lines}", "passing" if status == _TRY_AGAIN else "final")
        reply = _read_printed(output)
        reply.session = request.session
        return reply


async def _kill(child: asyncio.subprocess.Process, reading: list[asyncio.Task[bytes]]) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        # The whole group, so that a wrapper script leaves no children behind.
        if hasattr(os, "killpg"):
            os.killpg(child.pid, signal.SIGKILL)
        else:
            child.kill()
    for task in reading:
        task.cancel()
    # Emptying the pipes lets them close now, and not once the event loop is gone.
    await asyncio.gather(*reading, return_exceptions=True)
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(child.communicate(), _SECONDS_TO_DRAIN)


async def _read(stream: asyncio.StreamReader) -> bytes:
    content = bytearray()
    while chunk := await stream.read(2**16):
        content += chunk
        if len(content) > MAX_REPLY_BYTES:
            raise CallFailed(f"the command printed over the limit of {MAX_REPLY_BYTES >> 20} MB", "final")
    return bytes(content)


def _read_printed(content: bytes) -> Reply:
    """JSON is read like a Python target's value. Anything else is the answer itself."""
    try:
        printed = content.decode("utf-8-sig").removesuffix("\n").removesuffix("\r")
    except UnicodeDecodeError as error:
        raise CallFailed(f"the command must print UTF-8, and byte {error.start} is not", "final") from None
    try:
        value = parse_json(printed)
    except ValueError:
        if _holds_answer_object(printed):
            fix = "Print one JSON object and nothing else, and send logs to standard error."
            raise CallFailed(f"the command printed {quoted(printed)}, which is not JSON. {fix}", "final") from None
        return read_answer(printed)
    return read_answer(value if isinstance(value, dict | list) else printed, written=printed)


def _holds_answer_object(printed: str) -> bool:
    """Whether an object that was meant as the whole answer is broken, or stands among other lines."""
    text = "".join(printed.split("```")[::2])  # an answer may quote such an object as code
    if re.search(_ANSWER_OBJECT_OPENING, text):
        return True
    starts = islice(re.finditer(r"(?m)^[\[{]", text), _MOST_LINES_TRIED)
    for start in starts:
        with contextlib.suppress(ValueError, RecursionError):
            value, _ = json.JSONDecoder().raw_decode(text, start.start())
            if is_from_model(value) or (isinstance(value, dict) and value.keys() & CONTENT_KEYS):
                return True
    return False
