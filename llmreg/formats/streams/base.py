"""What the stream formats have in common."""

from typing import Any, Protocol

from llmreg.core.errors import SampleError
from llmreg.core.messages import Message, Stop
from llmreg.core.text import as_text
from llmreg.core.types import Record
from llmreg.formats.base import ReportedError, TokenUsage
from llmreg.formats.events import Event


class Joined(Record):
    """What a stream says, once its pieces are put together."""

    text: str | None = None  # None where the format alone does not show which part is the answer
    messages: list[Message] | None = None  # None where the stream does not show whether tools were called
    stop: Stop = "finished"
    reasoning: str = ""
    usage: TokenUsage | None = None
    results: list[Any] = []  # whole values, such as a graph's state, in which a path is looked up; the latest is last


class StreamFormat(Protocol):
    def is_stream(self, events: list[Event]) -> bool:
        """Whether the stream is in this format. An application may have added events of its own."""

    def owns(self, event: Event) -> bool:
        """Whether an event of such a stream belongs to the format."""

    def event_text(self, event: Event) -> str:
        """The text for the user that one of the format's events holds."""

    def join(self, events: list[Event]) -> Joined:
        """Given the format's own events. Raises `Unreadable` or `ReportedError`."""


class CannotTell(SampleError):
    """A stream that can be read in more than one way."""


def stream_error(detail: Any, status: int | None = None) -> ReportedError:
    """The detail is left whole, so that a key in it is removed before the text is shortened."""
    return ReportedError(f"the stream reported an error: {as_text(detail)}", status)


def usage_of(tokens_in: Any, tokens_out: Any) -> TokenUsage | None:
    return TokenUsage(tokens_in, tokens_out) if type(tokens_in) is int and type(tokens_out) is int else None


def from_replies(messages: list[Message], usage: TokenUsage | None = None) -> Joined:
    """For streams that are shown as they come: the user has seen the text of every step, so all of it is the answer."""
    replies = [message for message in messages if message.role == "assistant"]
    return Joined(
        text="\n\n".join(reply.content for reply in replies if reply.content),
        messages=messages,
        stop=replies[-1].stop if replies else "finished",
        reasoning="\n\n".join(reply.reasoning for reply in replies if reply.reasoning),
        usage=usage,
    )


def if_tools_were_called(messages: list[Message]) -> list[Message] | None:
    """A lone message with no call may be the last of a run that made many."""
    return messages if any(message.tool_calls for message in messages) else None
