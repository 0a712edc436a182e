"""A chat model, with a tool loop if it has tools."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from llmreg.core.case import Case
from llmreg.core.convert import AtLeastOne, Positive
from llmreg.core.hashes import Hashes, united
from llmreg.core.messages import Message, ToolResult
from llmreg.core.templates import is_template, render
from llmreg.core.text import dollars
from llmreg.core.transcript import CallOptions, ModelStep, ToolStep, Transcript, tool_steps
from llmreg.core.workspace import Workspace
from llmreg.formats.base import Request
from llmreg.providers.endpoint import Reply
from llmreg.providers.model import Model, ModelSpec
from llmreg.targets.base import Target, Turn
from llmreg.targets.mocks import DEFAULT_MAX_STEPS, MockTools, step_cap
from llmreg.targets.tools import describe_tools, tool_definitions


class ModelTargetSpec(ModelSpec, kw_only=True):
    system: str | None = None
    tools: list[dict[str, Any]] = []
    max_steps: AtLeastOne = DEFAULT_MAX_STEPS
    max_sample_cost: Positive = 1.0
    deterministic: bool = False
    allow_cut_off: bool = False
    depends_on: list[str] = []


class ModelTarget(Target):
    Spec = ModelTargetSpec
    needs_prompt = True
    spec: ModelTargetSpec

    def __init__(self, name: str, spec: ModelTargetSpec, workspace: Workspace) -> None:
        super().__init__(name, spec, workspace)
        self.model = self.endpoint = Model(spec)
        self.tools = tool_definitions(spec.tools)
        self._templated = is_template(spec.system)
        self._options = CallOptions(self.model.shown_params, self.tools)
        self._python_mocks: list[str] = []

    def describe(self) -> dict[str, str]:
        caps = f"{self.spec.max_steps} steps, {dollars(self.spec.max_sample_cost)}" if self.tools else ""
        facts = {"system prompt": self.spec.system or "", "tools": describe_tools(self.tools), "caps": caps}
        return self.model.describe() | facts

    def prepare(self) -> None:
        self.model.depends_on = tuple(map(self.workspace.fingerprint, self.spec.depends_on))

    def assign_mocks(self, cases: Iterable[Case]) -> list[str]:
        self._python_mocks = super().assign_mocks(cases)
        return self._python_mocks

    def observed_files(self) -> Hashes | None:
        files = None
        for reference in self._python_mocks:
            files = united(files, self.workspace.functions.files_used(reference, by_import_too=True))
        return files or None

    def validate(self, case: Case) -> None:
        if self._templated:
            self.preamble(case)

    def preamble(self, case: Case) -> tuple[Message, ...]:
        if not (system := self.spec.system):
            return ()
        return (Message.of("system", render(system, case.variables) if self._templated else system),)

    async def respond(self, turn: Turn) -> Transcript:
        before = turn.transcript
        transcript = replace(before, messages=[*before.messages], steps=[*before.steps], shows_tool_calls=True)
        calls_made = 0
        while True:
            request = Request([*transcript.preamble, *transcript.messages], self.tools)
            reply = await turn.caller.call(self.model, request, "target")
            self._add_reply(transcript, reply, turn)
            if not reply.message.tool_calls:
                return transcript
            earlier = transcript.tool_calls
            calls = tool_steps([reply.message], after=len(transcript.messages) - 1)
            for call in calls:
                call.parent = len(transcript.steps) - 1
            transcript.steps += calls
            # A tool that the provider runs has its result already, and a reply that was cut off may hold half a call.
            calls = [call for call in calls if call.result is None]
            if not (self.tools and calls) or transcript.stop != "finished":
                return transcript
            calls_made += len(calls)
            if cap := self._cap_hit(calls_made, turn.caller.meter.replies):
                transcript.stop = "cap"
                transcript.cap_hit = cap
                return transcript
            transcript.messages.append(await self._results(calls, earlier, turn))

    def _add_reply(self, transcript: Transcript, reply: Reply, turn: Turn) -> None:
        message = reply.message
        messages = transcript.messages
        steps = transcript.steps
        parent = next((n for n in reversed(range(len(steps))) if isinstance(steps[n], ModelStep)), None)
        step = ModelStep(
            self.model.name,
            input=messages[0 if parent is None else steps[parent].at :],
            output=replace(message, original=None) if message.original else message,
            preamble=turn.shared_inputs.add_preamble(transcript.preamble),
            options=turn.shared_inputs.add_options(self._options),
            at=len(messages) + 1,
            parent=parent,
        )
        steps.append(reply.measure(step))
        messages.append(message)
        transcript.output = message.content
        transcript.reasoning = message.reasoning
        transcript.stop = message.stop

    async def _results(self, calls: list[ToolStep], earlier: list[ToolStep], turn: Turn) -> Message:
        mocks = MockTools(turn.case.mocks or {}, earlier, {tool["name"] for tool in self.tools})
        for call in calls:
            await mocks.answer_model(call, self.workspace.functions, self.spec.timeout)
            call.result = turn.caller.redact(call.result or "")
        return Message("tool", tuple(ToolResult(call.result or "", call.id, call.name) for call in calls))

    def _cap_hit(self, calls_made: int, replies: list[Reply]) -> str:
        if calls_made > self.spec.max_steps:
            return step_cap(self.spec.max_steps)
        if sum(reply.cost or 0 for reply in replies) >= self.spec.max_sample_cost:
            return f"stopped at the cost cap (max_sample_cost: {dollars(self.spec.max_sample_cost)})"
        return ""
