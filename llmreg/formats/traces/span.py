"""What the formats of traces have in common."""

from datetime import UTC, datetime
from typing import Any, Literal

from llmreg.core.jsondata import parse_json
from llmreg.core.transcript import Transcript
from llmreg.core.types import Record

Kind = Literal["model", "tool", "retrieval", "other"]


class Span(Record):
    """One operation. `input` and `output` are as its tool recorded them, and None where it did not."""

    id: str
    parent: str
    name: str
    start: float | None  # in seconds, like `end` and `first_token`
    end: float | None
    kind: Kind = "other"
    input: Any = None
    output: Any = None
    error: str = ""
    call_id: str = ""  # of the model's call that a tool answered
    address: str = ""  # of an HTTP request
    model: str = ""
    tools: Any = None
    finish_reason: Any = None
    tokens_in: int | None = None
    tokens_out: int | None = None
    first_token: float | None = None

    @property
    def latency(self) -> float | None:
        return None if self.start is None or self.end is None else round(self.end - self.start, 6)


class Trace(Record):
    """One request to the application. With a `problem`, it cannot pass, though what it holds can still fail."""

    id: str
    transcript: Transcript | None = None
    problem: str = ""
    context: str = ""  # a row's `context`, or the application's argument of that name

    @property
    def question(self) -> str:
        messages = self.transcript.messages if self.transcript else []
        return next((each.content for each in reversed(messages) if each.role == "user"), "")

    @property
    def has_reply(self) -> bool:
        return bool(self.transcript and self.transcript.messages and self.transcript.messages[-1].role != "user")


def ancestors(span: Span, spans: dict[str, Span]) -> list[Span]:
    """The outermost first."""
    found: dict[str, Span] = {}
    while span.parent in spans and span.parent not in found:
        span = spans[span.parent]
        found[span.id] = span
    return list(reversed(found.values()))


def decoded(value: Any) -> Any:
    """Tools record a structure either as it is or as JSON text."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        try:
            return parse_json(value)
        except ValueError:
            return value
    return value


def seconds(timestamp: Any) -> float | None:
    if not timestamp:
        return None
    moment = datetime.fromisoformat(timestamp)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def first_of(fields: dict[str, Any], *names: str) -> Any:
    for name in names:
        if (value := fields.get(name)) is not None:
            return value
    return None


def indexed(attributes: dict[str, Any], prefix: str) -> list[dict[str, Any]]:
    """The items of a list that was flattened into attributes such as `PREFIX.0.role`."""
    items: dict[int, dict[str, Any]] = {}
    start = f"{prefix}."
    for key, value in attributes.items():
        if key.startswith(start):
            index, _, rest = key[len(start) :].partition(".")
            if index.isdecimal():
                items.setdefault(int(index), {})[rest] = value
    return [items[index] for index in sorted(items)]


def chat_call(call_id: Any, name: Any, arguments: Any) -> dict[str, Any]:
    """A tool call as Chat Completions writes it, which is the form in which `formats.reading` is given messages."""
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
