"""Splitting a streamed body into events: server-sent events, or one JSON value a line."""

import io
import re
from collections.abc import Iterator
from typing import Any

from llmreg.core.errors import SampleError
from llmreg.core.jsondata import parse_json
from llmreg.core.types import Record
from llmreg.formats.base import ReportedError

DONE = "[DONE]"  # the data with which OpenAI, and those who follow it, close a stream
_FIELDS = (":", "data:", "event:", "id:", "retry:")
_OPENS_WITH_EVENT = re.compile(
    r"""(?: (?: : | id: | retry: | event: ) [^\r\n]*+ | [\s\ufeff] )*+  # all that may come before the first data
    data: (?: \ ?[{\["] | [^\r\n]*+ (?: \r?\n (?: data | id | event ): [^\r\n]*+ )*+ (?: \r?\n\r?\n | \r\r ) )""",
    re.VERBOSE,
)
_CODED_LINE = re.compile(r"([0-9a-z]):(?=[\"\[{])")  # the Vercel AI SDK's data stream, such as 0:"text"


class Event(Record):
    name: str  # the server-sent event's name or the line's code; empty where there is none
    text: str
    data: Any  # the text's JSON value, where that is an object, a list or a string; else None
    end: int  # how many characters of the body had come when this event was complete

    @property
    def fields(self) -> dict[str, Any]:
        return self.data if isinstance(self.data, dict) else {}


def broken_off(where: str) -> ReportedError:
    return ReportedError(f"the stream breaks off {where}")


def is_server_sent(body: str) -> bool:
    """Whether the body opens with an event that holds JSON or ends in a blank line. Prose may start with `data:`."""
    return bool(_OPENS_WITH_EVENT.match(body))


def is_coded_lines(body: str) -> bool:
    """Whether the body opens with a line such as `0:"text"`."""
    line = body.partition("\n")[0]
    return bool(_CODED_LINE.match(line)) and json_value(line[2:]) is not None


def is_json_lines(body: str) -> bool:
    """Whether the body opens with a whole JSON object on one line, and another object starts on the next."""
    line, _, rest = body.lstrip().partition("\n")
    return rest.lstrip().startswith("{") and isinstance(json_value(line), dict)


def server_sent_events(body: str) -> list[Event]:
    """Raises `ReportedError` if the last event is broken off, and `SampleError` for a line that is no field."""
    from sseclient import SSEClient

    position, is_closed = 0, True

    def lines() -> Iterator[bytes]:
        # The library drops an event that has no data, such as a bare `event: error`, so each gets one more, empty line.
        nonlocal position, is_closed
        for line in io.StringIO(body, newline=""):
            field = line.strip("\r\n\ufeff")
            position += len(line)
            if not field.strip():
                is_closed = True
                yield b"data\n\n"
            elif field.startswith(_FIELDS) or field == "data":
                is_closed = is_closed and field.startswith(":")
                yield f"{field}\n".encode()
            elif line.endswith(("\r", "\n")):
                raise SampleError(f"the stream has a line that is no part of a server-sent event: {field}")
            else:
                raise broken_off(f"inside a line: {field}")
        yield b"data\n\n"

    events = []
    for sent in SSEClient(lines()).events():
        name = "" if sent.event == "message" else sent.event.strip()
        text = sent.data.removesuffix("\n")
        event = Event(name, text, json_value(text), position)
        # Many servers leave out the last blank line. That is safe only where the event shows itself to be whole.
        if not is_closed and event.data is None and text != DONE and name not in ("end", "done"):
            raise broken_off(f"inside an event: {text or name}")
        if name or text:
            events.append(event)
    return events


def json_lines(body: str) -> list[Event]:
    """NDJSON, with or without a code before each line. Raises as `server_sent_events` does."""
    events, position = [], 0
    for line in io.StringIO(body, newline="\n"):
        position += len(line)
        code = _CODED_LINE.match(line)
        text = line[code.end() if code else 0 :].strip().removeprefix("\ufeff")
        if not text:
            continue
        data = json_value(text)
        if data is None and text != DONE:
            if line.endswith("\n"):
                raise SampleError(f"the stream has a line that is not JSON: {line}")
            raise broken_off(f"inside a line: {line}")
        events.append(Event(code[1] if code else "", text, data, position))
    return events


def json_value(text: str) -> Any:
    if not text.lstrip().startswith(("{", "[", '"')):
        return None
    try:
        return parse_json(text)
    except ValueError:
        return None
