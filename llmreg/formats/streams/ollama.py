"""The lines of Ollama's /api/chat and /api/generate."""

from typing import Any

from llmreg.core.messages import Message, Part, Reasoning, Text
from llmreg.formats.events import Event, broken_off
from llmreg.formats.parts import tool_use
from llmreg.formats.stops import stop_reason
from llmreg.formats.streams.base import Joined, from_replies, usage_of


def is_stream(events: list[Event]) -> bool:
    return any(map(owns, events))


def owns(event: Event) -> bool:
    line = event.fields
    has_piece = isinstance(line.get("message"), dict) or isinstance(line.get("response"), str)
    return "model" in line and isinstance(line.get("done"), bool) and (has_piece or line["done"])


def event_text(event: Event) -> str:
    return str(_message(event).get("content") or event.fields.get("response") or "")


def _message(event: Event) -> dict[str, Any]:
    return event.fields.get("message") or {}


def join(events: list[Event]) -> Joined:
    last = events[-1].fields
    if not last["done"]:
        raise broken_off('before a line with "done": true')
    thinking = "".join(_message(event).get("thinking") or event.fields.get("thinking") or "" for event in events)
    parts: list[Part] = [Reasoning(thinking)] if thinking else []
    parts.append(Text("".join(map(event_text, events))))
    for event in events:
        for call in _message(event).get("tool_calls") or ():
            parts.append(tool_use(call["function"]["name"], call["function"].get("arguments"), call.get("id")))
    message = Message("assistant", tuple(parts), stop_reason(last.get("done_reason")))
    return from_replies([message], usage_of(last.get("prompt_eval_count"), last.get("eval_count")))
