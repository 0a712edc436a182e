"""The UI message stream of the Vercel AI SDK, from version 5. It is joined as a browser joins it."""

from typing import Any

from llmreg.core.messages import Stop
from llmreg.core.text import as_text
from llmreg.formats import vercel
from llmreg.formats.base import Unreadable
from llmreg.formats.events import DONE, Event, broken_off
from llmreg.formats.stops import stop_reason
from llmreg.formats.streams.base import Joined, from_replies, stream_error

_TOOL_STATES = {
    "tool-input-start": "input-streaming",
    "tool-input-available": "input-available",
    "tool-input-error": "output-error",
    "tool-output-available": "output-available",
    "tool-output-error": "output-error",
    "tool-output-denied": "output-denied",
}
_NO_CONTENT = ("start", "finish", "finish-step", "message-metadata", "tool-input-delta", "tool-approval-request")
_NOT_THE_ANSWER = ("data-", "source-")


def is_stream(events: list[Event]) -> bool:
    return any(map(_is_distinctive, events))


def _is_distinctive(event: Event) -> bool:
    kind = _type(event)
    if kind in ("text-delta", "reasoning-delta"):
        return "delta" in event.fields and "id" in event.fields
    return kind in ("text-start", "start-step") or (kind in _TOOL_STATES and "toolCallId" in event.fields)


def _type(event: Event) -> str:
    return as_text(event.fields.get("type"))


def owns(event: Event) -> bool:
    return "type" in event.fields or event.text == DONE


def event_text(event: Event) -> str:
    return as_text(event.fields.get("delta")) if _type(event) == "text-delta" else ""


def join(events: list[Event]) -> Joined:
    return join_chunks([event.fields for event in events if event.fields], is_closed=events[-1].text == DONE)


def join_chunks(chunks: list[dict[str, Any]], is_closed: bool) -> Joined:
    """`is_closed` says that the stream is known to be whole, even without a `finish` chunk."""
    stop: Stop = "finished"
    for chunk in chunks:
        if chunk["type"] in ("error", "abort") or chunk.get("finishReason") == "error":
            raise stream_error(chunk.get("errorText") or chunk)
        if chunk["type"] == "finish":
            stop = stop_reason(chunk.get("finishReason"))
    progress = [chunk["type"] for chunk in chunks if chunk["type"] in ("start-step", "text-delta", "finish")]
    if not is_closed and progress[-1:] != ["finish"]:
        raise broken_off("before its 'finish' event")
    messages = vercel.read_message({"role": "assistant", "parts": _parts(chunks)})
    next(message for message in reversed(messages) if message.role == "assistant").stop = stop
    return from_replies(messages)


def _parts(chunks: list[dict[str, Any]]) -> list[dict[str, Any]]:
    parts: list[dict[str, Any]] = []
    open_parts: dict[tuple[str, Any], dict[str, Any]] = {}

    def part_for(key: tuple[str, Any], new: dict[str, Any]) -> dict[str, Any]:
        if key not in open_parts:
            open_parts[key] = new
            parts.append(new)
        return open_parts[key]

    for chunk in chunks:
        kind = chunk["type"]
        family, _, phase = kind.partition("-")
        if family in ("text", "reasoning") and phase in ("start", "delta", "end"):
            key = (family, chunk.get("id"))
            part = part_for(key, {"type": family, "text": ""})
            if phase == "delta":
                part["text"] += chunk["delta"]
            elif phase == "end":
                del open_parts[key]
        elif kind in _TOOL_STATES:
            key = ("tool", chunk["toolCallId"])
            if phase.startswith("input") and open_parts.get(key, {}).get("state") != "input-streaming":
                open_parts.pop(key, None)  # some models give every call the same id
            part = part_for(key, {"type": "dynamic-tool", "toolCallId": as_text(chunk["toolCallId"]), "toolName": ""})
            part |= {name: chunk[name] for name in ("toolName", "input", "output", "errorText") if name in chunk}
            part["state"] = _TOOL_STATES[kind]
        elif kind == "start-step":
            parts.append({"type": "step-start"})
            open_parts = {key: part for key, part in open_parts.items() if key[0] == "tool"}
        elif kind == "file":
            parts.append({"type": "file", "mediaType": chunk["mediaType"], "url": chunk["url"]})
        elif kind not in _NO_CONTENT and not kind.startswith(_NOT_THE_ANSWER):
            raise Unreadable(chunk)
    return parts
