"""A request without the ids that providers make up anew for every call, and that must not defeat the cache."""

from typing import Any

from msgspec.structs import replace

from llmreg.core.messages import Message, Original, Part, ToolResult, ToolUse
from llmreg.formats.base import Request

_ID_FIELDS = ("id", "call_id", "tool_call_id", "tool_use_id", "tool_id")


def without_ids(request: Request) -> Request:
    numbers: dict[str, int] = {}

    def renumbered(part: Part) -> Part:
        """A number in its place still says which call a result answers."""
        if isinstance(part, ToolUse | ToolResult):
            return replace(part, id=str(numbers.setdefault(part.id, len(numbers))))
        return part

    messages = []
    for message in request.messages:
        original = message.original and Original(message.original.format, _without_id_fields(message.original.data))
        messages.append(Message(message.role, tuple(map(renumbered, message.parts)), original=original))
    return Request(messages, request.tools, request.params)


def _without_id_fields(data: Any) -> Any:
    """This also drops a tool's argument called `id`, which is in the key as a part of its message."""
    if isinstance(data, dict):
        return {name: _without_id_fields(value) for name, value in data.items() if name not in _ID_FIELDS}
    if isinstance(data, list):
        return [_without_id_fields(item) for item in data]
    return data
