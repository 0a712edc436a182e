"""A sample's steps as plain text, without the ids, timings and costs that differ in every run."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import msgspec

from llmreg.core.messages import CUT_OFF, Attachment, Message, Text, ToolResult, ToolUse
from llmreg.core.transcript import CallOptions, Document, ModelStep, RetrievalStep, SharedInputs, Step, ToolStep
from llmreg.results.record import Report, Result, Sample

Kind = Literal["model", "embedding", "tool", "retrieval"]
_sorted_json = msgspec.json.Encoder(order="sorted", enc_hook=str).encode


class Outline(NamedTuple):
    """What a baseline keeps of a step, and what a diff compares."""

    kind: Kind
    name: str  # of the model or the tool
    preamble: str = ""  # a key of `SharedInputs.preambles`
    options: str = ""  # a key of `SharedInputs.options`
    history: int = 0  # how many messages of earlier steps were sent again
    input: str = ""
    output: str = ""
    problem: str = ""

    @property
    def setup(self) -> tuple[str, str, str]:
        return self.name, self.preamble, self.options

    def as_step(self) -> Step:
        """A step that has this outline."""
        problem = self.problem or None
        if self.kind == "tool":
            return ToolStep(self.name, self.input, result=self.output, problem=problem)
        if self.kind == "retrieval":
            return RetrievalStep([Document(name) for name in self.output.split("\n")], self.input)
        sent, reply = [Message.of("user", self.input)], Message.of("assistant", self.output)
        step = ModelStep(self.name, sent, reply, self.preamble, self.options, kept=self.history, problem=problem)
        step.embedding = self.kind == "embedding"
        return step


class Outliner:
    """Outlines the samples of one report, and looks up the prompts and options that they refer to."""

    def __init__(self, report: Report) -> None:
        self.report = report
        self._shared = report.run.shared_inputs or SharedInputs()
        self._prompts = {"": ""}

    def is_model_target(self, result: Result) -> bool:
        """Then its setup says all that it sends. An application's says nothing of that."""
        facts = self.report.setup(result).facts
        return "model" in facts and facts.keys().isdisjoint(("function", "command"))

    def outline(self, result: Result, sample: Sample) -> tuple[Outline, ...]:
        """Nothing where the steps would only repeat the setup and the messages."""
        if all(isinstance(step, ModelStep) for step in sample.steps) and self.is_model_target(result):
            return ()
        return self.full_outline(sample)

    def full_outline(self, sample: Sample) -> tuple[Outline, ...]:
        """Nothing where the model calls are not known in full."""
        calls = [step for step in sample.steps if isinstance(step, ModelStep)]
        if not calls or not all(self._knows(call.preamble, call.options) for call in calls):
            return ()
        return tuple(outline_steps(sample.steps))

    def _knows(self, preamble: str, options: str) -> bool:
        shared = self._shared
        return (not preamble or preamble in shared.preambles) and (not options or options in shared.options)

    def prompt(self, key: str) -> str:
        if key not in self._prompts:
            self._prompts[key] = messages_text(self._shared.preambles[key], "system")
        return self._prompts[key]

    def options(self, key: str) -> CallOptions:
        return self._shared.options[key] if key else CallOptions()


def sorted_json(value: Any) -> str:
    return _sorted_json(value).decode()


def _arguments(args: Any) -> str:
    return args if isinstance(args, str) else sorted_json(args)


def outline_steps(steps: Sequence[Step]) -> Iterator[Outline]:
    tools = [step for step in steps if isinstance(step, ToolStep)]
    lengths: dict[int | None, int] = {}  # how many messages each step sent and got back
    for index, step in enumerate(steps):
        lengths[index] = inherited = lengths.get(step.parent, 0)
        if isinstance(step, ToolStep):
            result = step.result or ""
            problem = step.problem or ""
            yield Outline("tool", step.name, input=_arguments(step.args), output=result, problem=problem)
        elif isinstance(step, RetrievalStep):
            yield Outline("retrieval", "", input=step.query, output="\n".join(each.id for each in step.documents))
        else:
            history = inherited if step.kept is None else step.kept
            lengths[index] = history + len(step.input) + 1
            sent, reply = messages_text(step.input, "user", tools), messages_text([step.output], "assistant", tools)
            if step.output.stop in CUT_OFF:
                reply += f" [{CUT_OFF[step.output.stop]}]"
            kind: Kind = "embedding" if step.embedding else "model"
            yield Outline(kind, step.model, step.preamble, step.options, history, sent, reply, step.problem or "")


def messages_text(messages: Sequence[Message], usual_role: str, tools: Sequence[ToolStep] = ()) -> str:
    """Arguments and results that are among `tools` are left out, since they are steps of their own."""
    if len(messages) == 1 and messages[0].role == usual_role:
        return "\n".join(_lines(messages[0], tools))
    texts = ((message.role, "\n".join(_lines(message, tools))) for message in messages)
    return "\n".join(f"{role}: {text}" for role, text in texts if text)


def _lines(message: Message, tools: Sequence[ToolStep]) -> Iterator[str]:
    for part in message.parts:
        if isinstance(part, Text):
            if part.text:
                yield part.text
        elif isinstance(part, ToolUse):
            is_step = any((tool.name, tool.args) == (part.name, part.args) for tool in tools)
            yield f"[calls {part.name}]" if is_step else f"[calls {part.name}({_arguments(part.args)})]"
        elif isinstance(part, ToolResult):
            if all(tool.result != part.text for tool in tools):
                yield part.text
        elif isinstance(part, Attachment):
            yield f"[attached {part.sha256[:12] or part.name}]"
