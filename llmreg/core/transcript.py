"""The one record of a sample. It goes from the target to the checks and the report unchanged."""

from collections.abc import Sequence
from typing import Any

from llmreg.core.messages import Message, Stop, ToolResult, ToolUse
from llmreg.core.text import digest
from llmreg.core.types import Record


class Document(Record):
    id: str
    text: str = ""


class ToolCall(Record):
    name: str
    args: Any
    id: str = ""
    result: str | None = None
    problem: str | None = None  # why the call could not be answered
    fault: str | None = None  # the fault that a mock injected


# Every step has `at`, the number of the transcript's messages up to it, and `parent`, the index of the step that led
# to it. The field `kind` tells the three apart in JSON.


class ToolStep(ToolCall, tag_field="kind", tag="tool"):
    at: int = 0
    parent: int | None = None
    latency: float | None = None


class RetrievalStep(Record, tag_field="kind", tag="retrieval"):
    documents: list[Document]
    query: str = ""
    at: int = 0
    parent: int | None = None
    latency: float | None = None


class ModelStep(Record, tag_field="kind", tag="model"):
    """One call to a model. Nothing is stored twice, so that a record grows no faster than its conversation.

    What was sent is the `preamble`, then what the step `parent` sent and got back (the first `kept` messages of it,
    not counting its preamble), and then `input`.
    """

    model: str
    input: list[Message]
    output: Message
    preamble: str = ""  # a key of `SharedInputs.preambles`
    options: str = ""  # a key of `SharedInputs.options`
    served: str = ""
    tokens_in: int | None = None
    tokens_out: int | None = None
    cost: float | None = None
    replayed: bool = False
    at: int = 0
    parent: int | None = None
    latency: float | None = None
    kept: int | None = None  # None is all of them
    problem: str | None = None  # why the call failed, or could not be read
    embedding: bool = False  # then `input` is an excerpt of the texts, and `output` is empty


Step = ModelStep | ToolStep | RetrievalStep


class CallOptions(Record):
    params: dict[str, Any] = {}
    tools: list[dict[str, Any]] = []


class SharedInputs(Record):
    """What many calls of a run send alike, held once under a hash of its content."""

    preambles: dict[str, tuple[Message, ...]] = {}
    options: dict[str, CallOptions] = {}

    def add_preamble(self, messages: tuple[Message, ...]) -> str:
        return _add(self.preambles, messages) if messages else ""

    def add_options(self, options: CallOptions) -> str:
        return _add(self.options, options) if options.params or options.tools else ""

    def update(self, other: "SharedInputs") -> None:
        self.preambles |= other.preambles
        self.options |= other.options


def _add(table: dict[str, Any], value: Any) -> str:
    key = digest(value, 6)
    table.setdefault(key, value)
    return key


class Transcript(Record):
    """A single answer, a conversation or an agent's run."""

    output: str
    messages: list[Message]
    preamble: tuple[Message, ...] = ()  # the system prompt and any examples: sent, but not under test
    steps: list[Step] = []
    stop: Stop = "finished"
    cap_hit: str = ""  # which cap, where that is the stop reason
    reasoning: str = ""
    tools: list[dict[str, Any]] | None = None
    shows_tool_calls: bool = False  # without it, having no tool steps does not mean that no tool was called
    latency: float | None = None
    first_token: float | None = None
    session: str = ""
    only_retrieved: bool = False  # the target gave documents and no answer, which is not an empty answer

    @property
    def tool_calls(self) -> list[ToolStep]:
        return [step for step in self.steps if isinstance(step, ToolStep)]

    @property
    def retrievals(self) -> list[RetrievalStep]:
        return [step for step in self.steps if isinstance(step, RetrievalStep)]

    @property
    def retrieved(self) -> list[Document] | None:
        """The latest retrieval."""
        for step in reversed(self.steps):
            if isinstance(step, RetrievalStep):
                return step.documents
        return None

    @property
    def truncated(self) -> bool:
        return any(message.stop == "length" for message in self.messages)


def tool_steps(messages: Sequence[Message], after: int = 0) -> list[ToolStep]:
    """Each call in the messages, with its result. `after` is the number of messages that came before these."""
    steps: list[ToolStep] = []
    unanswered: list[ToolStep] = []  # the latest message's calls first, since providers reuse ids
    for at, message in enumerate(messages, after + 1):
        in_this_message = 0
        for part in message.parts:
            if isinstance(part, ToolUse):
                step = ToolStep(part.name, part.args, part.id, problem=part.problem, fault=part.fault, at=at)
                steps.append(step)
                unanswered.insert(in_this_message, step)
                in_this_message += 1
            elif isinstance(part, ToolResult) and (index := _answered_by(part, unanswered)) is not None:
                unanswered.pop(index).result = part.text
                if index < in_this_message:
                    in_this_message -= 1
    return steps


def _answered_by(result: ToolResult, unanswered: list[ToolStep]) -> int | None:
    for index, call in enumerate(unanswered):
        if result.id and call.id:
            if result.id == call.id:
                return index
        elif result.name in ("", call.name):
            return index
    return None
