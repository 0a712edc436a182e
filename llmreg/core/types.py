"""What flows between the packages: a case goes in, a transcript comes out, checks grade it."""

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct

Status = Literal["pass", "fail", "error", "unchecked"]

# Case fields that say what a good answer is. They are no part of what the target is asked.
EXPECTATION_FIELDS = frozenset({"expected", "note", "avoid", "relevant"})


class Record(Struct, omit_defaults=True, gc=False):
    """Base of the values that llmreg stores."""


class Options(Struct, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    """Base of the mappings that users write. The fields are the valid keys."""


class Persona(Options, kw_only=True):
    """Who a simulated user is and what they want."""

    description: str
    name: str = ""
    goal: str = ""
    max_turns: int | None = None


class Case(Record):
    id: str
    fields: dict[str, Any]
    tags: tuple[str, ...] = ()
    critical: bool = False
    file: str = ""
    line: int = 0
    turns: tuple[str, ...] = ()
    persona: Persona | None = None
    mocks: dict[str, Any] | None = None

    @property
    def where(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def variables(self) -> dict[str, Any]:
        """What a template or the user's code may name."""
        return self.fields | {"id": self.id}

    @property
    def inputs(self) -> dict[str, Any]:
        return {name: value for name, value in self.fields.items() if name not in EXPECTATION_FIELDS}


class ToolCall(Record):
    name: str
    args: Any
    id: str = ""
    result: str | None = None
    problem: str | None = None
    fault: str | None = None


class Message(Record):
    """One turn. A tool's result is kept on its call, since providers reuse call ids."""

    role: str
    content: str
    tool_calls: tuple[ToolCall, ...] = ()


class Document(Record):
    id: str
    text: str = ""


class Transcript(Record):
    """A single answer, a conversation or an agent's run."""

    output: str
    messages: list[Message]
    preamble: tuple[Message, ...] = ()  # the system prompt and any examples: sent, but not under test
    retrievals: tuple[tuple[int, list[Document]], ...] = ()  # every retrieval, with the number of messages before it
    tools: list[dict[str, Any]] | None = None
    reasoning: str = ""
    truncated: bool = False
    cap_hit: str = ""
    latency: float | None = None

    @property
    def retrieved(self) -> list[Document] | None:
        """The latest retrieval."""
        return self.retrievals[-1][1] if self.retrievals else None

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [call for message in self.messages for call in message.tool_calls]


class Vote(Struct, frozen=True, gc=False, omit_defaults=True):
    judge: str
    status: Status
    reason: str
    about: str = ""  # which fact or claim, for a check that asks about several


class CheckResult(Struct, frozen=True, gc=False, omit_defaults=True):
    name: str
    status: Status
    score: float | None
    reason: str
    votes: tuple[Vote, ...] = ()
    strict: bool = False
    stage: str = ""  # "retrieval" for the checks that grade the retriever


def combined(checks: Iterable[CheckResult]) -> Status:
    """A sample's status. A known failure stays a failure beside an error."""
    status: Status = "unchecked"
    for check in checks:
        if check.status == "fail":
            return "fail"
        if status != "error":
            status = check.status
    return status


def total(costs: Iterable[float | None]) -> float | None:
    """A sum that is unknown if any of its parts is."""
    result = 0.0
    for cost in costs:
        if cost is None:
            return None
        result += cost
    return result
