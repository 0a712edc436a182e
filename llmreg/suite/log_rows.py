"""A row of an application's own log, as a trace."""

from typing import Any

from llmreg.core.errors import SampleError, UsageError, unknown
from llmreg.core.jsondata import compiled_path
from llmreg.core.messages import INSTRUCTING_ROLES, Message
from llmreg.core.text import as_text
from llmreg.core.transcript import Transcript
from llmreg.formats.reading import is_chat, read_messages
from llmreg.formats.traces.assembly import lack_of_answer
from llmreg.formats.traces.payloads import INPUT_KEYS, OUTPUT_KEYS
from llmreg.formats.traces.span import Trace, decoded, first_of
from llmreg.suite.rows import is_path, values_at
from llmreg.targets.answers import amount
from llmreg.targets.recorded import read_row
from llmreg.targets.replies import with_reply

FIELDS = (
    "id",
    "input",
    "output",
    "context",
    "messages",
    "retrieved",
    "tool_calls",
    "finish_reason",
    "latency",
    "error",
)


def read_field_flags(flags: list[str]) -> dict[str, str]:
    """Each is NAME=PLACE, where a place is a key or a JSONPath. A place alone is that of the input."""
    fields = {}
    for flag in flags:
        name, _, place = flag.partition("=") if "=" in flag and not is_path(flag) else ("input", "", flag)
        if name not in FIELDS:
            raise unknown("--field name", name, FIELDS)
        if is_path(place):
            compiled_path(place)
        fields[name] = place
    return fields


class LogReader:
    def __init__(self, fields: dict[str, str]) -> None:
        self._fields, self._missing = fields, dict(fields)
        self.is_mapped = bool(fields)
        self.expected_columns = (*INPUT_KEYS, *OUTPUT_KEYS, *fields.values())
        self._first_keys: list[str] = []

    def is_row(self, value: dict[str, Any]) -> bool:
        """Whether it has anything that is read of a request."""
        return bool(value.keys() & {"id", "messages", *INPUT_KEYS, *OUTPUT_KEYS} or values_at(value, self._fields))

    def mapped(self, row: dict[str, Any]) -> dict[str, Any]:
        """The row with our names for its fields."""
        self._first_keys = self._first_keys or list(row)
        usual = {
            "id": first_of(row, "trace_id", "id", "request_id"),
            "input": next((row[key] for key in INPUT_KEYS if row.get(key)), None),
            "output": first_of(row, *OUTPUT_KEYS),
        }
        found = values_at(row, self._fields)
        for name in found:
            self._missing.pop(name, None)
        return row | usual | dict.fromkeys(self._fields) | found

    def require_fields_found(self, where: str) -> None:
        for place in self._missing.values():
            if not self._first_keys:
                raise UsageError("--field is for a log's own rows, and this is an export of traces", where=where)
            raise unknown("field", place, self._first_keys, where)

    def read(self, name: str, row: dict[str, Any]) -> Trace:
        asked, context = _asked(row), as_text(row.get("context"))
        preamble = tuple(each for each in asked if each.role in INSTRUCTING_ROLES)
        transcript = Transcript("", [each for each in asked if each not in preamble], preamble)
        try:
            if row.get("output") is None and not (row.get("messages") or row.get("error")):
                raise SampleError("the row has no output. Say where it is with --field output=JSONPATH")
            # The answer is read first, so that it can still fail a check if the latency cannot be read.
            transcript = with_reply(transcript, read_row(row | {"latency": None}), whole=True)
            transcript.latency = amount(row.get("latency"), "latency")
        except SampleError as error:
            return Trace(name, transcript, str(error), context)
        return Trace(name, transcript, lack_of_answer(transcript), context)


def _asked(row: dict[str, Any]) -> list[Message]:
    """The conversation up to the user's last message."""
    given = row.get("input") or row.get("messages")
    if not is_chat(chat := decoded(given)):
        return [Message.of("user", as_text(row.get("input")))]
    messages = read_messages(chat)
    return messages[: max((place for place, each in enumerate(messages, 1) if each.role == "user"), default=0)]
