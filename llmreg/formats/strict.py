"""Small guards for the readers of frameworks' messages."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, TypeVar

from llmreg.core.messages import Message, Part, Role, Stop, Text, ToolResult
from llmreg.core.text import as_text
from llmreg.formats.base import WRONG_SHAPE, Unreadable

T = TypeVar("T")


def strictly(read: Callable[..., T]) -> Callable[..., T]:
    """Makes a missing key, or a value of the wrong type, `Unreadable`. The first argument is the part to show."""

    @wraps(read)
    def guarded(part: Any, *others: Any) -> T:
        try:
            return read(part, *others)
        except WRONG_SHAPE:
            raise Unreadable(part) from None

    return guarded


def string(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError("not text")
    return value


def listed(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise TypeError("not a list")
    return value


def result_parts(content: Iterable[Part], call_id: Any, name: Any = "", is_error: bool = False) -> list[Part]:
    """A tool's result, followed by any images and files that came with its text."""
    parts = list(content)
    text = "".join(part.text for part in parts if isinstance(part, Text))
    others = [part for part in parts if not isinstance(part, Text)]
    return [ToolResult(text, as_text(call_id), as_text(name), is_error), *others]


def message_of(role: Role, parts: Iterable[Part], stop: Stop = "finished") -> Message:
    """Some formats send tools' results as the user's. Such a message starts no new turn."""
    held = tuple(parts)
    if role == "user" and any(isinstance(part, ToolResult) for part in held):
        role = "tool"
    return Message(role, held, stop)
