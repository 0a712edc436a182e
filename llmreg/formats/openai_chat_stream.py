"""The chunks of a streamed chat completion."""

from collections.abc import Iterable
from typing import Any

from llmreg.formats.base import ReportedError, Unreadable
from llmreg.formats.openai_parts import WRONG_SHAPE, read_content, reported_error, text_of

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
        choice.update((key, value) for key, value in piece.items() if value and key.endswith("finish_reason"))
        _merge(choice["message"], piece.get("delta") or {})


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
    index = piece.get("index")
    for entry in reversed(entries):
        if index is not None and entry.get("index") != index:
            continue
        differs = any(piece.get(key) and entry.get(key) and piece[key] != entry[key] for key in ("id", "type"))
        if not differs and not _starts_another_call(entry, piece):
            return entry
        if not piece.get("id"):
            break
    entries.append({})
    return entries[-1]


def _starts_another_call(entry: dict[str, Any], piece: dict[str, Any]) -> bool:
    """With no id, only a name that follows whole arguments shows where the next call begins."""
    name = (piece.get("function") or {}).get("name")
    arguments = (entry.get("function") or {}).get("arguments")
    return bool(name and not piece.get("id") and arguments and str(arguments).rstrip().endswith("}"))


def _content_parts(content: Any) -> list[Any]:
    """Mistral streams its reasoning as parts, and then its answer as text."""
    if isinstance(content, list):
        return content
    return [{"type": "text", "text": content}] if content else []
