"""Stand-ins for an agent's tools, and the faults that can be injected into them."""

import sys
from collections.abc import Collection, Sequence
from typing import Any, Literal

from msgspec import UNSET

from llmreg.core.errors import SampleError, UsageError
from llmreg.core.jsondata import same
from llmreg.core.messages import Message, ToolResult, ToolUse, inserted_before_answer
from llmreg.core.text import as_text, to_json, well_formed
from llmreg.core.transcript import ToolCall
from llmreg.core.types import Options
from llmreg.core.usercode import Crashed, Functions, Raised, TimedOut

DEFAULT_MAX_STEPS = 25
_FAULTS = {
    "timeout": '{"error": "The tool call timed out."}',
    "error": '{"error": "The tool failed with an internal error (500)."}',
    "empty": "",
    "malformed": '{"status": "\ufffd\ufffd", "data": [{"',
}


def step_cap(max_steps: int) -> str:
    return f"stopped at the step cap (max_steps: {max_steps})"


class Outcome(Options, kw_only=True):
    result: Any = UNSET
    python: str | None = None
    fault: Literal["timeout", "error", "empty", "malformed"] | None = None

    def __post_init__(self) -> None:
        given = (self.result is not UNSET, self.python, self.fault, getattr(self, "sequence", None))
        if sum(map(bool, given)) != 1:
            raise UsageError("a mock needs exactly one of 'result', 'python', 'fault' and 'sequence'")


class Mock(Outcome, kw_only=True):
    """Answers the calls whose arguments include `args`. The last outcome of a `sequence` repeats."""

    args: dict[str, Any] = {}
    sequence: list[Outcome] = []


Mocks = dict[str, list[Mock]]


def mock_functions(mocks: Mocks) -> set[str]:
    return {step.python for each in mocks.values() for mock in each for step in (mock, *mock.sequence) if step.python}


class MockTools:
    """Answers the tool calls of one turn, and records them."""

    def __init__(
        self,
        mocks: Mocks,
        earlier: Sequence[ToolCall],
        known: Collection[str] | None = None,
        max_steps: int = sys.maxsize,
    ) -> None:
        self.calls: list[ToolCall] = []
        self._mocks = mocks
        self._earlier = earlier
        self._known = known
        self._max_steps = max_steps

    async def answer_agent(self, topic: str, data: dict[str, Any]) -> dict[str, Any]:
        """For a Python agent's `tools.call`. A Python mock runs in the agent's process, which then sends its result."""
        if topic == "tool result":
            call = self.calls[data["number"]]
            call.result = _result_text(data["value"])
            return {"result": call.result}
        call = ToolCall(data["name"], data["args"], f"call{len(self._earlier) + len(self.calls):05}")
        if len(self.calls) >= self._max_steps:
            self.calls.append(call)
            return {"cap": True}
        reference = self._resolve(call)
        return {"python": reference, "number": len(self.calls) - 1, "result": call.result or ""}

    async def answer_model(self, call: ToolCall, functions: Functions, timeout: float) -> None:
        if not (reference := self._resolve(call)):
            return
        try:
            outcome = (await functions.call("mock", reference, {"args": call.args}, timeout)).value
        except Raised as error:
            raise SampleError(f"the mock for {call.name} raised {error}") from None
        except TimedOut:
            raise SampleError(f"the mock for {call.name} did not finish within {timeout:g} s") from None
        except Crashed as error:
            raise SampleError(f"the mock for {call.name} did not finish: {error}") from None
        if outcome["misfit"]:
            _refuse(call, f"the arguments do not fit: {outcome['misfit']}")
        else:
            call.result = _result_text(outcome["result"])

    def _resolve(self, call: ToolCall) -> str | None:
        """Fill in the call's result, or name the function that gives it."""
        before = [*self._earlier, *self.calls]
        self.calls.append(call)
        if self._known is not None and call.name not in self._known:
            _refuse(call, "there is no such tool")
        elif not isinstance(call.args, dict):
            _refuse(call, call.problem or "the arguments are not a JSON object")
        elif (mock := self._match(call)) is None:
            _refuse(call, "no mock matches this call")
        else:
            steps = mock.sequence or [mock]
            step = steps[min(sum(self._match(each) is mock for each in before), len(steps) - 1)]
            if step.python:
                return step.python
            call.fault = step.fault
            call.result = _FAULTS[step.fault] if step.fault else _result_text(step.result)
        return None

    def _match(self, call: ToolCall) -> Mock | None:
        return next((mock for mock in self._mocks.get(call.name, ()) if same(mock.args, call.args, subset=True)), None)


def _result_text(value: Any) -> str:
    return "null" if value is None else well_formed(as_text(value))


def _refuse(call: ToolCall, problem: str) -> None:
    call.problem = problem
    call.result = to_json({"error": problem})


def with_mock_calls(messages: list[Message], made: list[ToolCall], latest_turn_only: bool) -> list[Message]:
    """The mocks know what was really called, and which results were faults. The agent's own messages may not."""
    user_turns = [index for index, message in enumerate(messages) if message.role == "user"]
    start = max(user_turns, default=0) if latest_turn_only else 0
    reported = [use for message in messages[start:] for use in message.tool_calls]
    unreported = list(made)
    for needs_same_arguments in (True, False):
        for use in reversed(list(reported)):
            namesakes = [call for call in reversed(unreported) if call.name == use.name]
            source = next((call for call in namesakes if same(call.args, use.args) or not needs_same_arguments), None)
            if source:
                use.args = source.args
                use.fault = source.fault
                use.problem = source.problem
                unreported = [call for call in unreported if call is not source]
                reported = [each for each in reported if each is not use]
    added = []
    for call in unreported:
        added.append(Message("assistant", (ToolUse(call.name, call.args, call.id, call.problem, call.fault),)))
        if call.result is not None:
            added.append(Message("tool", (ToolResult(call.result, call.id, call.name),)))
    return inserted_before_answer(messages, added)
