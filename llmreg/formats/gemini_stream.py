"""Gemini's streams, in which each event has the form of a whole reply."""

from collections.abc import Iterable
from typing import Any

from llmreg.core.text import as_text
from llmreg.formats.base import ReportedError, Unreadable
from llmreg.formats.gemini_parts import rest_form

CALL_HISTORY = "automaticFunctionCallingHistory"  # where the SDK keeps the calls of functions that it ran itself


def is_reply(body: dict[str, Any]) -> bool:
    # `candidates` alone could be a key of any application's answer.
    match body.get("candidates"):
        case [{"content": {"parts": list()} | {"role": "model"}}, *_]:
            return True
        case [{"finishReason": str()} | {"finish_reason": str()}, *_]:
            return True
    keys = ("promptFeedback", "prompt_feedback", "usageMetadata")
    if any(isinstance(body.get(key), dict) for key in keys):
        return True
    return "candidates" in body and isinstance(body.get("usage_metadata"), dict)  # LangChain has that key too


def is_event(event: dict[str, Any]) -> bool:
    match event:
        case {"error": {"code": int(), "status": str()}}:
            return True
    return is_reply(event)


def checked_reply(body: Any) -> dict[str, Any]:
    """A reply or an event in its REST form. Raises the error that it reports, if any."""
    if not isinstance(body, dict):
        raise Unreadable(body)
    if error := body.get("error"):
        code = error.get("code") if isinstance(error, dict) else None
        raise ReportedError(as_text(error), code if isinstance(code, int) else None)
    reply: dict[str, Any] = rest_form(body)
    return reply


def first_candidate(reply: dict[str, Any]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The candidate with the index 0, and its parts. Both are empty where the reply has none."""
    try:
        candidate: dict[str, Any] = next((each for each in reply.get("candidates", ()) if not each.get("index")), {})
        return candidate, [{**part} for part in candidate.get("content", {}).get("parts", ())]
    except (AttributeError, TypeError):
        raise Unreadable(reply) from None


def is_blocked(reply: dict[str, Any]) -> bool:
    feedback = reply.get("promptFeedback")
    return isinstance(feedback, dict) and bool(feedback.get("blockReason"))


def event_text(event: dict[str, Any]) -> str:
    _, parts = first_candidate(rest_form(event))
    return "".join(as_text(part.get("text")) for part in parts if not part.get("thought"))


def join_stream(events: Iterable[dict[str, Any]]) -> dict[str, Any]:
    reply: dict[str, Any] = {}
    candidate: dict[str, Any] = {}
    parts: list[dict[str, Any]] = []
    for event in events:
        chunk = checked_reply(event)
        if not is_reply(event) and not chunk.keys() & {"candidates", "modelVersion", "responseId"}:
            raise Unreadable(event)
        if chunk.get(CALL_HISTORY) and chunk[CALL_HISTORY] != reply.get(CALL_HISTORY):
            parts = [part for part in parts if "functionCall" not in part]  # the history now holds them
        news, new_parts = first_candidate(chunk)
        for part in new_parts:
            if part != {"text": ""}:
                candidate.pop("finishReason", None)  # what follows an ending needs an ending of its own
                _append(parts, part)
        reply.update(chunk)
        candidate.update({key: value for key, value in news.items() if value})
    if candidate.get("finishReason"):
        return {**reply, "candidates": [{**candidate, "content": {"role": "model", "parts": parts}}]}
    if is_blocked(reply):
        return reply
    raise ReportedError("the stream broke off before it gave a finish reason")


def _append(parts: list[dict[str, Any]], part: dict[str, Any]) -> None:
    if parts and _is_plain_text(parts[-1]) and _is_plain_text(part) and parts[-1].get("thought") == part.get("thought"):
        parts[-1]["text"] += part["text"]
    else:
        parts.append(part)


def _is_plain_text(part: dict[str, Any]) -> bool:
    """A part with a signature must go back as it came, so it is never merged."""
    return isinstance(part.get("text"), str) and part.keys() <= {"text", "thought"}
