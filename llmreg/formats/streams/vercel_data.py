"""The data stream of the Vercel AI SDK up to version 4, in which each line has a code: `0:"text"`."""

from typing import Any

from llmreg.core.text import as_text
from llmreg.formats.base import Unreadable
from llmreg.formats.events import Event
from llmreg.formats.streams.base import Joined, usage_of
from llmreg.formats.streams.vercel_ui import join_chunks

# Data, annotations, pieces of a call's arguments, sources, hidden reasoning and its signature.
_NO_CONTENT = ("2", "8", "c", "h", "i", "j")


def is_stream(events: list[Event]) -> bool:
    return all(map(owns, events)) and any(event.name in ("0", "3", "9", "f") for event in events)


def owns(event: Event) -> bool:
    return len(event.name) == 1 and event.data is not None


def event_text(event: Event) -> str:
    return as_text(event.data) if event.name == "0" else ""


def join(events: list[Event]) -> Joined:
    chunks = [_as_ui_chunk(event) for event in events if event.name not in _NO_CONTENT]
    # The SDK's adapters for other libraries send neither steps nor a finish line.
    joined = join_chunks(chunks, is_closed=all(event.name != "f" for event in events))
    usage = next((event.fields.get("usage") for event in reversed(events) if event.name == "d"), None) or {}
    joined.usage = usage_of(usage.get("promptTokens"), usage.get("completionTokens"))
    return joined


def _as_ui_chunk(event: Event) -> dict[str, Any]:
    data = event.data
    match event.name:
        case "0":
            return {"type": "text-delta", "delta": data}
        case "g":
            return {"type": "reasoning-delta", "delta": data}
        case "3":
            return {"type": "error", "errorText": data}
        case "b":
            return {**data, "type": "tool-input-start"}
        case "9":
            return {**data, "type": "tool-input-available", "input": data.get("args")}
        case "a":
            return {**data, "type": "tool-output-available", "output": data.get("result")}
        case "k":
            return {"type": "file", "mediaType": data["mimeType"], "url": f"data:;base64,{data['data']}"}
        case "f":
            return {"type": "start-step"}
        case "e":
            return {"type": "finish-step"}
        case "d":
            return {**data, "type": "finish"}
    raise Unreadable(f"{event.name}:{event.text}")
