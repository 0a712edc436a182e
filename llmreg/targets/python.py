"""A plain or async Python function of the case. It runs in a process of its own."""

import contextlib
import os
import sys
from collections.abc import Iterable
from http import HTTPStatus
from typing import TYPE_CHECKING

from llmreg.core.case import Case
from llmreg.core.convert import AtLeastOne
from llmreg.core.errors import SampleError, UsageError
from llmreg.core.hashes import Hashes
from llmreg.core.messages import Message
from llmreg.core.text import digest
from llmreg.core.usercode import ImportNeedsModel, Raised, StateLost, TimedOut
from llmreg.core.workspace import Workspace
from llmreg.providers.endpoint import CallFailed, Reply
from llmreg.providers.failures import FailureKind
from llmreg.targets.answers import read_answer
from llmreg.targets.application import AppRequest
from llmreg.targets.capture.addresses import placeholder_keys, route_inside, without_proxy_for_loopback
from llmreg.targets.capture.attempt import Attempt
from llmreg.targets.capture.spec import CaptureSpec
from llmreg.targets.capture.target import CapturingApplication, CapturingEndpoint
from llmreg.targets.functions import IMPORT_TIMEOUT
from llmreg.targets.mocks import DEFAULT_MAX_STEPS, MockTools, mock_functions, step_cap, with_mock_calls
from llmreg.targets.observed import Observed

if TYPE_CHECKING:
    from llmreg.providers.broker import Broker
    from llmreg.providers.http import HttpClient
    from llmreg.targets.supervisor import Supervisor

# Python's own, those of the openai and anthropic SDKs, and those of httpx, which google-genai lets through.
_PASSING_ERRORS = frozenset(
    {"ConnectionError", "TimeoutError", "NetworkError", "TimeoutException", "RemoteProtocolError"}
)
_SDK_CONNECTION_ERROR = "APIConnectionError"  # APITimeoutError is one too


class PythonSpec(CaptureSpec, kw_only=True):
    python: str
    capture: bool = True
    interpreter: str | None = None
    max_steps: AtLeastOne = DEFAULT_MAX_STEPS


class PythonTarget(CapturingApplication):
    Spec = PythonSpec
    holds_state = True
    runs_mocks_itself = True
    spec: PythonSpec
    endpoint: "PythonEndpoint"

    def __init__(self, name: str, spec: PythonSpec, workspace: Workspace) -> None:
        super().__init__(name, spec, workspace, PythonEndpoint(name, spec, workspace))

    def describe(self) -> dict[str, str]:
        file = self.workspace.function_file(self.spec.python)
        facts = {"function": self.spec.python, f"file {file}": self.workspace.fingerprint(file)}
        return super().describe() | facts | {"interpreter": self.spec.interpreter or ""}

    def assign_mocks(self, cases: Iterable[Case]) -> list[str]:
        self.endpoint.functions += [name for name in super().assign_mocks(cases) if name not in self.endpoint.functions]
        return []

    async def start(self, broker: "Broker") -> None:
        await self.endpoint.open(broker)
        # Otherwise the first call starts it, if there is one.
        if not (self.endpoint.is_old or broker.may_replay(self.endpoint)):
            await self.endpoint.import_application()

    def observed_files(self) -> Hashes:
        return self.endpoint.observed.files

    async def stop(self) -> None:
        await self.endpoint.close()


class PythonEndpoint(CapturingEndpoint):
    supervisor: "Supervisor"

    def __init__(self, name: str, spec: PythonSpec, workspace: Workspace) -> None:
        super().__init__(name, spec, route_inside, workspace)
        self.functions = [spec.python]  # and its mocks, which share its process
        self._spec, self._workspace = spec, workspace
        self._is_open = False
        self.observed = Observed(workspace.folder, spec.python.rpartition(":")[0])

    async def open(self, broker: "Broker") -> None:
        from llmreg.targets.process import Launch
        from llmreg.targets.supervisor import Supervisor

        environment = dict(self.confinement.environment) if self.confinement else {}
        if self.capture:
            await self.capture.open(broker)
            environment |= without_proxy_for_loopback() | (placeholder_keys() if broker.offline else {})
        launch = Launch(
            name=self.name,
            folder=self._workspace.folder,
            functions=self.functions,
            log=self._workspace.functions.log,
            timeout=max(self._spec.timeout, IMPORT_TIMEOUT),
            interpreter=self._interpreter(),
            environment=environment,
            working_folder=self.confinement.working_folder if self.confinement else None,
            capture=self.capture.addresses_for_import if self.capture else None,
            observed=self.observed,
        )
        self.supervisor = Supervisor(launch)
        self._is_open = True

    async def import_application(self) -> None:
        try:
            await self.supervisor.start()
        finally:
            if self.capture and (failure := self.capture.import_failure()):
                raise ImportNeedsModel(f"'{self.name}' calls a model as it is imported, and that failed: {failure}")

    async def close(self) -> None:
        if self._is_open:
            self._is_open = False
            await self.supervisor.stop()
            await super().close()

    def key(self, request: AppRequest) -> str:
        if not request.case.mocks:
            return request.key
        sources = sorted(map(self._workspace.function_source, mock_functions(request.case.mocks)))
        return digest([request.key, sources, self._spec.max_steps], 16)

    def files_behind_reply(self) -> Hashes:
        return self.observed.snapshot()

    def is_current(self, reply: Reply) -> bool:
        return reply.observed is not None and self.observed.adopt(reply.observed)

    async def send(self, request: AppRequest, http: "HttpClient") -> Reply:
        """One attempt. It takes more than one try if the process is lost while other calls share it."""
        from llmreg.targets.supervisor import Retake

        while True:
            with contextlib.suppress(Retake):
                return await super().send(request, http)

    async def ask(self, request: AppRequest, attempt: Attempt | None) -> Reply:
        try:
            return await self._try(request, attempt)
        except (CallFailed, StateLost):
            raise
        except UsageError as error:
            raise CallFailed(str(error), "setup") from None
        except TimedOut:
            # The earlier turns of a conversation went with the process, so a later one cannot be tried again.
            kind: FailureKind = "timeout" if request.opens_session else "final"
            raise CallFailed(f"no answer within {self._spec.timeout:g} s", kind) from None
        except Raised as error:
            raise CallFailed(str(error), _kind(error)) from None
        except SampleError as error:
            raise CallFailed(str(error), "final") from None

    async def _try(self, request: AppRequest, attempt: Attempt | None) -> Reply:
        from llmreg.targets.supervisor import Call

        case = request.case
        spec = self._spec
        if case.attachments:
            self.observed.ignore(request.fields["files"])
        tools = MockTools(case.mocks or {}, request.transcript.tool_calls, max_steps=spec.max_steps)
        address = attempt.address if attempt else None
        call = Call(
            message={"kind": "target", "function": spec.python, "case": request.fields, "capture": address},
            timeout=spec.timeout,
            seconds_held=attempt.seconds_held if attempt else None,
            answerer=tools.answer_agent,
            identity=(id(case), sum(message.role == "user" for message in request.transcript.messages)),
            opens=request.session if request.opens_session and case.is_conversation else "",
            continues="" if request.opens_session else request.session,
        )
        try:
            returned = await self.supervisor.call(call)
        except Raised as error:
            if "StepCapHit" not in error.cause_classes:
                raise
            reply = Reply(Message.of("assistant", "", "cap"), cap_hit=step_cap(spec.max_steps))
        else:
            reply = read_answer(returned.value, is_object=returned.is_object)
            reply.latency = round(returned.seconds, 6)
            if attempt:
                attempt.left_caller_running = returned.left_caller_running
        if "tools" in self.supervisor.parameters[spec.python]:
            reply.history = with_mock_calls(reply.history or [], tools.calls, case.is_conversation)
        reply.session = request.session
        return reply

    def _interpreter(self) -> str:
        """A link is not followed: a virtual environment's Python is one, and is known by where it stands."""
        name = self._spec.interpreter
        if name is None:
            return sys.executable
        if not os.path.dirname(name):  # to be found on PATH
            return name
        path = (self._workspace.folder / os.path.expanduser(name)).absolute()
        checkout = self._workspace.checkout
        if checkout and path.is_relative_to(checkout.root):  # git lacks it
            return str(checkout.top / path.relative_to(checkout.root))
        return str(path)


def _kind(error: Raised) -> FailureKind:
    """Only failures that may pass are retried: a bug in the function would cost a call each time."""
    if error.status == HTTPStatus.TOO_MANY_REQUESTS:
        return "throttled"
    is_passing = _PASSING_ERRORS.intersection(error.classes) or _SDK_CONNECTION_ERROR in error.cause_classes
    return "passing" if is_passing or (error.status or 0) >= HTTPStatus.INTERNAL_SERVER_ERROR else "final"
