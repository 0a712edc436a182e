"""Anthropic's stream events, and the errors that it reports after HTTP 200."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from llmreg.core.jsondata import parse_json
from llmreg.core.text import as_text
from llmreg.formats.base import WRONG_SHAPE, ReportedError, Unreadable

_ERROR_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "api_error": 500,
    "timeout_error": 504,
    "overloaded_error": 529,
}
# The SDK's `messages.stream()` follows each delta with one of these, which repeats it.
_SDK_REPEATS = ("text", "thinking", "input_json", "citation", "signature", "compaction")


def reported_error(error: Any) -> ReportedError:
    kind = as_text(error.get("type")) if isinstance(error, dict) else ""
    return ReportedError(as_text(error), _ERROR_STATUSES.get(kind))


def is_event(event: dict[str, Any]) -> bool:
    match event:
        case {"type": "content_block_start" | "content_block_delta" | "content_block_stop", "index": int()}:
            return True
        case {"type": "message_start", "message": dict()} | {"type": "message_delta", "delta": dict()}:
            return True
        case {"type": "message_stop" | "ping"}:
            return True
        case {"type": "error", "error": {"type": str(kind)}}:
            return kind in _ERROR_STATUSES
    return False


def event_text(event: dict[str, Any]) -> str:
    match event:
        case {"type": "content_block_delta", "delta": {"type": "text_delta", "text": str(text)}}:
            return text
        case {"type": "content_block_start", "content_block": {"type": "text", "text": str(text)}}:
            return text
    return ""


def join_stream(events: Iterable[dict[str, Any]]) -> dict[str, Any]:
    reply: dict[str, Any] | None = None
    arguments: dict[int, str] = {}  # the JSON text so far of each tool call, by the index of its block
    stopped = False
    for event in events:
        kind = event.get("type")
        if kind == "error":
            raise reported_error(event.get("error") or event)
        if kind == "ping" or kind in _SDK_REPEATS:
            continue
        try:
            if kind == "message_start" and reply is None:
                message = event["message"]
                reply = {**message, "content": list(message.get("content") or ())}
            elif reply is None or stopped:
                raise Unreadable(event)
            elif kind == "message_stop":
                stopped = True
            else:
                _apply(event, reply, arguments)
        except WRONG_SHAPE:
            raise Unreadable(event) from None
    if reply is None or not stopped:
        raise ReportedError("the stream broke off before its message_stop event")
    for index, text in arguments.items():
        if text:
            # Arguments that were cut off stay text, and are read as a call with a problem.
            reply["content"][index]["input"] = text
            with suppress(ValueError):
                reply["content"][index]["input"] = parse_json(text)
    return reply


def _apply(event: dict[str, Any], reply: dict[str, Any], arguments: dict[int, str]) -> None:
    blocks = reply["content"]
    match event:
        case {"type": "content_block_delta", "index": index, "delta": {"type": "input_json_delta"} as delta}:
            if "input" not in blocks[index]:
                raise Unreadable(event)
            arguments[index] = arguments.get(index, "") + delta["partial_json"]
        case {"type": "content_block_delta", "index": index, "delta": delta}:
            _extend_block(blocks[index], delta)
        case {"type": "content_block_start", "index": index, "content_block": block} if index == len(blocks):
            blocks.append(dict(block))
            if block["type"] == "fallback":
                reply["model"] = block["to"]["model"]
        case {"type": "content_block_stop", "index": index}:
            if event.get("incomplete"):  # the API withdraws the block, and the next one takes its index
                del blocks[index]
                arguments.pop(index, None)
        case {"type": "message_delta", "delta": delta}:
            reply.update(_without_nulls(delta))
            reply["usage"] = {**(reply.get("usage") or {}), **_without_nulls(event.get("usage") or {})}
        case _:
            raise Unreadable(event)


def _extend_block(block: dict[str, Any], delta: dict[str, Any]) -> None:
    match delta["type"]:
        case "text_delta":
            block["text"] += delta["text"]
        case "thinking_delta":
            block["thinking"] += delta["thinking"]
        case "signature_delta":
            block["signature"] = delta["signature"]
        case "citations_delta":
            block["citations"] = [*(block.get("citations") or ()), delta["citation"]]
        case "compaction_delta":
            block.update(delta, type=block["type"])
        case _:
            raise Unreadable(delta)


def _without_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
