"""A plain or async Python function of the case."""

import inspect
from typing import TYPE_CHECKING, Any

from llmreg.core.convert import AtLeastOne
from llmreg.core.jsondata import same
from llmreg.core.text import digest
from llmreg.core.types import Message
from llmreg.providers.endpoint import CallFailed, Reply
from llmreg.targets.answers import read_answer
from llmreg.targets.application import Application, ApplicationSpec
from llmreg.targets.base import Chat
from llmreg.targets.mocks import DEFAULT_MAX_STEPS, MockTools, StepCapHit, mock_functions, step_cap

if TYPE_CHECKING:
    from llmreg.providers.http import HttpClient


class PythonSpec(ApplicationSpec, kw_only=True):
    python: str
    max_steps: AtLeastOne = DEFAULT_MAX_STEPS


class PythonTarget(Application):
    Spec = PythonSpec
    in_process = True
    spec: PythonSpec

    def describe(self) -> dict[str, str]:
        file = self.spec.python.rpartition(":")[0]
        return super().describe() | {"function": self.spec.python, f"file {file}": self.workspace.fingerprint(file)}

    def prepare(self) -> None:
        self._function = self.workspace.function(self.spec.python)
        self._takes_tools = "tools" in inspect.signature(self._function).parameters

    def key(self, request: Chat) -> str:
        if not request.case.mocks:
            return super().key(request)
        sources = sorted(map(self.workspace.function_source, mock_functions(request.case.mocks)))
        return digest([super().key(request), sources, self.spec.max_steps], 16)

    async def ask(self, chat: Chat, http: "HttpClient") -> Reply:
        from llmreg.core import usercode

        fields = self.fields(chat)
        tools = MockTools(chat.case.mocks or {}, self.workspace, chat.transcript.tool_calls, None, self.spec.max_steps)
        try:
            value, seconds = await usercode.call(
                self._function, fields, **{"tools": tools} if self._takes_tools else {}
            )
        except usercode.UserCodeFailed as error:
            if not BaseExceptionGroup("", [error.original]).subgroup(StepCapHit):  # a task group wraps it
                raise CallFailed(str(error), _kind(error.original)) from None
            reply = Reply(echo={"cap_hit": step_cap(self.spec.max_steps)})
        else:
            reply = read_answer(value)
            reply.latency = round(seconds, 6)
        if tools.calls:
            reply.messages = _with_mock_calls(reply.messages or [], tools, bool(chat.case.turns or chat.case.persona))
        return reply


def _kind(error: Any) -> str:
    """Only failures that may pass are retried: a bug in the function would cost a call each time."""
    status = getattr(error, "status_code", None)
    if status == 429:
        return "throttled"
    passing = isinstance(error, ConnectionError | TimeoutError) or (isinstance(status, int) and status >= 500)
    return "passing" if passing else "final"


def _with_mock_calls(messages: list[Message], tools: MockTools, converses: bool) -> list[Message]:
    """The mocks know what was really called, and which results were faults. The agent's messages may not."""
    turns = [index for index, message in enumerate(messages) if message.role == "user" and converses]
    reported = [call for message in messages[max(turns, default=0) :] for call in message.tool_calls]
    made = list(tools.calls)
    for same_arguments in (True, False):
        for call in reversed(list(reported)):
            fitting = (
                m for m in reversed(made) if m.name == call.name and (same(m.args, call.args) or not same_arguments)
            )
            if source := next(fitting, None):
                call.args, call.fault, call.problem = source.args, source.fault, source.problem
                made = [each for each in made if each is not source]
                reported = [each for each in reported if each is not call]
    answered = bool(messages) and messages[-1].role == "assistant" and not messages[-1].tool_calls
    at = len(messages) - answered
    return [*messages[:at], *(Message("assistant", "", (call,)) for call in made), *messages[at:]]
