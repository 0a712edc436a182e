"""Streams whose format is the application's own."""

import re
from collections.abc import Callable
from typing import Any

from llmreg.core.jsondata import query
from llmreg.core.messages import Message, Stop, ToolResult
from llmreg.core.text import as_text
from llmreg.formats.base import Unreadable
from llmreg.formats.events import DONE, Event, broken_off
from llmreg.formats.parts import tool_use
from llmreg.formats.stops import REASON_KEYS, is_known, stop_reason
from llmreg.formats.streams import names
from llmreg.formats.streams.base import stream_error
from llmreg.formats.streams.pieces import Piece

_SERVER_ERROR = 500
_SPEAKS_OF_FAILURE = re.compile("error|exception|failed", re.IGNORECASE)
_RESULT_WORDS = {"result", "output", "response", "return", "end", "error"}


def error_in(document: dict[str, Any], output: str | None) -> Any:
    """What a JSON reply or event says went wrong, unless that is the very key at which the answer is."""
    match document.get("errors"):
        case [{"message": _}, *_] if not re.match(r"\$\W*errors\b", output or ""):  # GraphQL
            return document["errors"]
    if document.get("error") and not re.match(r"\$\W*error\b", output or ""):
        return document["error"]
    return "the stop reason 'error'" if "error" in _stop_reasons(document) else None


def require_no_failure(events: list[Event], output: str | None) -> None:
    for event in events:
        if event.name == "error":  # it stands for the status that could no longer be sent
            raise stream_error(event.text or event.name, _SERVER_ERROR)
        if names.is_about_tools(event):
            continue
        if names.is_error(event) or error_in(event.fields, output):
            raise stream_error(event.text or event.name)
        if event.data is None and not names.is_aside(event):
            # Where the answer comes in JSON, plain words are the server's own.
            if event.text.startswith("[ERROR]") or (output and _SPEAKS_OF_FAILURE.search(event.text)):
                raise stream_error(event.text)
            if event.text.startswith('{"') and (output or any(other.fields for other in events)):
                raise Unreadable(event.text)
    flagged = [index for index, event in enumerate(events) if event.fields.get("done") is False]
    if flagged and not any(names.is_closing(event) or event.text == DONE for event in events[flagged[-1] :]):
        raise broken_off('before an event with "done": true')


def _stop_reasons(document: dict[str, Any]) -> list[str]:
    return [as_text(document[key]) for key in REASON_KEYS if document.get(key)]


def stop_of(documents: list[dict[str, Any]]) -> Stop:
    """The latest stop reason that an application passed on from its model."""
    reasons = [reason for document in documents for reason in _stop_reasons(document)]
    known = [reason for reason in reasons if is_known(reason)]  # it may have words of its own under such a key
    return stop_reason(known[-1]) if known else "finished"


def value_at(path: str, document: Any) -> Any:
    """Several values at a path are the pieces of one text."""
    found = query(path, document)
    return found[0] if len(found) == 1 else "".join(map(as_text, found)) or None


def value_reader(events: list[Event], output: str | None) -> Callable[[Event], Any]:
    """How to get the answer's value from one of these events. It gives None for an event that has none."""
    if output:
        return lambda event: None if event.data is None else value_at(output, event.data)
    # Among plain texts, a token may happen to be JSON, such as "quoted", [1] or {}.
    texts = [event for event in events if event.text and not event.fields and event.text != DONE]
    is_encoded = all(event.data is not None for event in texts) and any(isinstance(event.data, str) for event in texts)

    def read(event: Event) -> Any:
        if event.fields:
            return event.fields.get("output")
        if is_encoded:
            return event.data if isinstance(event.data, str) else None
        return event.text or None

    return read


def piece_of(event: Event, value: Any) -> Piece:
    kind = "/".join(names.names_of(event))
    is_closing = names.is_closing(event)
    if (status := names.status_of(event)) and not is_closing:
        kind += f" ({status})"
    return Piece(as_text(value), kind, is_closing, event.end)


def tool_messages(events: list[Event]) -> list[Message] | None:
    """The calls and results in events such as `tool_call`. None unless there are some, and all could be read."""
    messages = []
    calls: dict[str, str] = {}  # the name for each id
    for event in filter(names.is_about_tools, events):
        fields = event.fields
        for key in ("data", "tool_call", "tool", "function"):
            if isinstance(fields.get(key), dict):
                fields = fields | fields[key]
        name = _first_of(fields, "name", "tool", "tool_name", "toolName")
        call_id = as_text(_first_of(fields, "tool_call_id", "toolCallId", "call_id", "id"))
        result = _first_of(fields, "result", "output", "content", "error")
        words = names.words_of(event)
        if words & _RESULT_WORDS and (call_id in calls or name in calls.values()):
            answered = ToolResult(as_text(result), call_id if call_id in calls else "", as_text(name), "error" in words)
            messages.append(Message("tool", (answered,)))
        elif not isinstance(name, str) or words & {"delta", "chunk", *_RESULT_WORDS} or (call_id and call_id in calls):
            return None
        else:
            calls[call_id] = name
            arguments = _first_of(fields, "args", "arguments", "input", "tool_input", "parameters")
            messages.append(Message("assistant", (tool_use(name, arguments, call_id),)))
    return messages or None


def _first_of(fields: dict[str, Any], *keys: str) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)
