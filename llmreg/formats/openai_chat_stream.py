"""The chunks of a streamed chat completion."""

from collections.abc import Iterable
from typing import Any

from llmreg.formats.base import WRONG_SHAPE, ReportedError, Unreadable
from llmreg.formats.openai_parts import read_content, reported_error, text_of
from llmreg.formats.parts import tool_use

# Text under these keys comes whole, and some servers repeat it in every chunk. All other text comes in pieces.
_WHOLE = {"role", "id", "type", "format", "channel"}


def is_event(event: dict[str, Any]) -> bool:
    match event:
        case {"object": "chat.completion.chunk"} | {"choices": [{"delta": dict()}, *_]}:
            return True
        case {"choices": []}:  # usage, or Azure's verdict on the prompt
            return event.get("object") != "chat.completion"
    return False


def event_text(event: dict[str, Any]) -> str:
    try:
        for choice in event.get("choices") or ():
            if not choice.get("index"):
                delta = choice.get("delta") or {}
                return text_of(read_content(delta.get("content") or delta.get("refusal") or ""))
    except WRONG_SHAPE:
        raise Unreadable(event) from None
    return ""


def join_stream(events: Iterable[dict[str, Any]]) -> dict[str, Any]:
    reply: dict[str, Any] = {}
    choices: dict[int, dict[str, Any]] = {}
    for event in events:
        try:
            _add_event(reply, choices, event)
        except WRONG_SHAPE:
            raise Unreadable(event) from None
    if not choices or not all(choice.get("finish_reason") for choice in choices.values()):
        raise ReportedError("the stream broke off before it gave a finish reason")
    for choice in choices.values():
        for call in choice["message"].get("tool_calls", ()):
            call.pop("index", None)
    return reply | {"object": "chat.completion", "choices": [choices[index] for index in sorted(choices)]}


def _add_event(reply: dict[str, Any], choices: dict[int, dict[str, Any]], event: dict[str, Any]) -> None:
    groq = event.get("x_groq") or {}
    if error := event.get("error") or groq.get("error"):
        raise reported_error(error)
    if not is_event(event) and not event["choices"][0].keys() & {"finish_reason", "content_filter_results"}:
        raise Unreadable(event)
    reply.update((key, value) for key, value in event.items() if value and key != "obfuscation")
    if groq.get("usage"):
        reply["usage"] = groq["usage"]
    for piece in event.get("choices") or ():
        if piece.get("error") or piece.get("finish_reason") == "error":
            raise reported_error(piece.get("error") or "the model stopped with an error part way through its answer")
        if piece.get("text"):  # the older Completions API
            raise Unreadable(event)
        index = int(piece.get("index") or 0)
        choice = choices.setdefault(index, {"index": index, "message": {"role": "assistant", "content": None}})
        _add_piece(choice, piece)


def _add_piece(choice: dict[str, Any], piece: dict[str, Any]) -> None:
    delta = piece.get("delta") or {}
    _merge(choice["message"], delta)
    has_ended_well = choice.get("finish_reason") in (None, "stop", "tool_calls")
    if not has_ended_well:
        return  # a proxy's closing "stop" must not hide that the answer was cut off
    if delta.get("content") or delta.get("tool_calls"):
        choice["finish_reason"] = None  # whatever follows an end needs an end of its own
    choice.update((key, value) for key, value in piece.items() if value and key.endswith("finish_reason"))


def _merge(whole: dict[str, Any], delta: dict[str, Any]) -> None:
    for key, value in delta.items():
        before = whole.get(key)
        if value is None or (before is not None and value in ("", [])):
            continue
        if key in ("tool_calls", "reasoning_details"):
            for piece in value:
                _merge(_entry_for(whole.setdefault(key, []), piece), piece)
        elif isinstance(value, dict):
            _merge(whole.setdefault(key, {}), value)
        elif key == "content" and before is not None and list in (type(before), type(value)):
            whole[key] = _content_parts(before) + _content_parts(value)
        elif before is None or key in _WHOLE or not isinstance(value, str | list):
            whole[key] = value
        elif key != "name" or value != before:
            whole[key] = before + value


def _entry_for(entries: list[dict[str, Any]], piece: dict[str, Any]) -> dict[str, Any]:
    """The entry that a piece continues, or a new one. Some servers number every call 0, or not at all."""
    candidates = [entry for entry in entries if piece.get("index") in (None, entry.get("index"))]
    if piece.get("id"):
        candidates = [entry for entry in candidates if entry.get("id") == piece["id"]] or candidates
    if candidates and _continues(candidates[-1], piece):
        return candidates[-1]
    entries.append({})
    return entries[-1]


def _continues(entry: dict[str, Any], piece: dict[str, Any]) -> bool:
    kind = piece.get("type")
    if kind == "reasoning.encrypted" or (kind and kind != entry.get("type", kind)):
        return False
    if not (piece.get("function") or piece.get("custom") or {}).get("name"):
        return True
    if piece.get("id") and entry.get("id"):
        return bool(piece["id"] == entry["id"])
    # With no id, only a name that follows whole arguments shows where the next call begins.
    arguments = (entry.get("function") or {}).get("arguments")
    return not arguments or tool_use("", arguments).problem is not None


def _content_parts(content: Any) -> list[Any]:
    """Mistral streams its reasoning as parts, and then its answer as text."""
    if isinstance(content, list):
        return content
    return [{"type": "text", "text": content}] if content else []
