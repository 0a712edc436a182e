"""A plain or async Python function of the case."""

import inspect
from typing import TYPE_CHECKING, Any

from llmreg.core.convert import AtLeastOne
from llmreg.core.messages import Message
from llmreg.core.text import digest
from llmreg.core.workspace import Workspace
from llmreg.providers.endpoint import CallFailed, Reply
from llmreg.providers.failures import FailureKind
from llmreg.targets.answers import read_answer
from llmreg.targets.application import AppEndpoint, Application, ApplicationSpec, AppRequest
from llmreg.targets.mocks import DEFAULT_MAX_STEPS, MockTools, StepCapHit, mock_functions, step_cap, with_mock_calls

if TYPE_CHECKING:
    from llmreg.providers.http import HttpClient


class PythonSpec(ApplicationSpec, kw_only=True):
    python: str
    max_steps: AtLeastOne = DEFAULT_MAX_STEPS


class PythonTarget(Application):
    Spec = PythonSpec
    holds_state = True
    spec: PythonSpec
    endpoint: "PythonEndpoint"

    def __init__(self, name: str, spec: PythonSpec, workspace: Workspace) -> None:
        super().__init__(name, spec, workspace, PythonEndpoint(name, spec, workspace))

    def describe(self) -> dict[str, str]:
        file = self.spec.python.rpartition(":")[0]
        return super().describe() | {"function": self.spec.python, f"file {file}": self.workspace.fingerprint(file)}

    def prepare(self) -> None:
        self.endpoint.load()


class PythonEndpoint(AppEndpoint):
    def __init__(self, name: str, spec: PythonSpec, workspace: Workspace) -> None:
        super().__init__(name, spec)
        self._spec, self._workspace = spec, workspace

    def load(self) -> None:
        self._function = self._workspace.function(self._spec.python)
        self._takes_tools = "tools" in inspect.signature(self._function).parameters

    def key(self, request: AppRequest) -> str:
        if not request.case.mocks:
            return request.key
        sources = sorted(map(self._workspace.function_source, mock_functions(request.case.mocks)))
        return digest([request.key, sources, self._spec.max_steps], 16)

    async def send(self, request: AppRequest, http: "HttpClient") -> Reply:
        from llmreg.core import usercode

        max_steps = self._spec.max_steps
        tools = MockTools(request.case.mocks or {}, self._workspace, request.transcript.tool_calls, None, max_steps)
        try:
            value, seconds = await usercode.call(
                self._function, request.fields, **{"tools": tools} if self._takes_tools else {}
            )
        except usercode.UserCodeFailed as error:
            if not BaseExceptionGroup("", [error.original]).subgroup(StepCapHit):  # a task group wraps it
                raise CallFailed(str(error), _kind(error.original)) from None
            reply = Reply(Message.of("assistant", "", "cap"), cap_hit=step_cap(max_steps))
        else:
            reply = read_answer(value)
            reply.latency = round(seconds, 6)
        if self._takes_tools:
            reply.history = with_mock_calls(reply.history or [], tools.calls, request.case.is_conversation)
        reply.session = request.session
        return reply


def _kind(error: Any) -> FailureKind:
    """Only failures that may pass are retried: a bug in the function would cost a call each time."""
    status = getattr(error, "status_code", None)
    if status == 429:
        return "throttled"
    passing = isinstance(error, ConnectionError | TimeoutError) or (isinstance(status, int) and status >= 500)
    return "passing" if passing else "final"
