"""A chat model, with a tool loop if it has tools."""

from typing import Any

import msgspec

from llmreg.core.convert import AtLeastOne, Positive
from llmreg.core.errors import UsageError
from llmreg.core.jsondata import require_schema
from llmreg.core.templates import is_template, render
from llmreg.core.text import dollars
from llmreg.core.types import Case, Message
from llmreg.core.workspace import Workspace
from llmreg.providers.endpoint import Reply
from llmreg.providers.model import Model, ModelSpec
from llmreg.providers.wire import to_wire
from llmreg.targets.base import Chat, Target
from llmreg.targets.mocks import DEFAULT_MAX_STEPS, MockTools, step_cap


class ModelTargetSpec(ModelSpec, kw_only=True):
    system: str | None = None
    tools: list[dict[str, Any]] = []
    max_steps: AtLeastOne = DEFAULT_MAX_STEPS
    max_sample_cost: Positive = 1.0
    deterministic: bool = False
    depends_on: list[str] = []


def tool_definitions(tools: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """`{name, description, parameters}` for each tool, from the bare, OpenAI or Anthropic form."""
    definitions = []
    for tool in tools:
        definition = dict(tool["function"] if isinstance(tool.get("function"), dict) else tool)
        definition.pop("type", None)
        if not isinstance(definition.get("name"), str):
            raise UsageError("a tool has no 'name'", "Give each tool a name, a description and parameters.")
        definition.setdefault("parameters", definition.pop("input_schema", {"type": "object", "properties": {}}))
        require_schema(definition["parameters"])
        definitions.append(definition)
    return definitions


def describe_tools(tools: list[dict[str, Any]]) -> str:
    return msgspec.json.format(msgspec.json.encode(tools), indent=1).decode() if tools else ""


class ModelTarget(Target):
    Spec = ModelTargetSpec
    needs_prompt = True
    spec: ModelTargetSpec

    def __init__(self, name: str, spec: ModelTargetSpec, workspace: Workspace) -> None:
        super().__init__(name, spec, workspace)
        self.model = self.endpoint = Model(spec)
        self.tools = tool_definitions(spec.tools)
        self._offer = {"tools": [{"type": "function", "function": tool} for tool in self.tools]} if self.tools else {}
        self._templated = is_template(spec.system)

    def describe(self) -> dict[str, str]:
        caps = f"{self.spec.max_steps} steps, {dollars(self.spec.max_sample_cost)}" if self.tools else ""
        facts = {"system prompt": self.spec.system or "", "tools": describe_tools(self.tools), "caps": caps}
        return self.model.describe() | facts

    def validate(self, case: Case) -> None:
        if self._templated:
            self.preamble(case)

    def preamble(self, case: Case) -> tuple[Message, ...]:
        if not (system := self.spec.system):
            return ()
        return (Message("system", render(system, case.variables) if self._templated else system),)

    async def respond(self, chat: Chat) -> None:
        transcript = chat.transcript
        transcript.tools = self.tools or None
        wire, steps = to_wire((*transcript.preamble, *transcript.messages)), 0
        while True:
            reply = await chat.broker.call(self.model, {"messages": wire} | self._offer, chat.meter, "target")
            chat.note(reply)
            message = Message("assistant", reply.text, tuple(msgspec.structs.replace(c) for c in reply.tool_calls))
            earlier = transcript.tool_calls if reply.tool_calls else []
            transcript.messages.append(message)
            if not reply.tool_calls or not self.tools:
                return
            steps += len(reply.tool_calls)
            if cap := self._cap_hit(steps, chat.meter.replies):
                transcript.cap_hit = cap
                return
            mocks = MockTools(chat.case.mocks or {}, self.workspace, earlier, {tool["name"] for tool in self.tools})
            for call in message.tool_calls:
                await mocks.answer(call)
                call.result = chat.broker.redact(call.result or "")
            assistant, *results = to_wire([message])
            wire = [*wire, assistant | (reply.echo or {}), *results]

    def _cap_hit(self, steps: int, replies: list[Reply]) -> str:
        if steps > self.spec.max_steps:
            return step_cap(self.spec.max_steps)
        if sum(reply.cost or 0 for reply in replies) >= self.spec.max_sample_cost:
            return f"stopped at the cost cap (max_sample_cost: {dollars(self.spec.max_sample_cost)})"
        return ""
