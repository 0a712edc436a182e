"""Anthropic's Messages API."""

from typing import Any

from llmreg.core.messages import File, Image, Message, Original, Part, Reasoning, Text, ToolResult, ToolUse
from llmreg.core.text import as_text
from llmreg.formats.anthropic_blocks import read_block as read_block
from llmreg.formats.anthropic_blocks import read_content
from llmreg.formats.anthropic_params import IDENTIFIER, write_params
from llmreg.formats.anthropic_params import default_max_tokens as default_max_tokens
from llmreg.formats.anthropic_stream import event_text as event_text
from llmreg.formats.anthropic_stream import is_event as is_event
from llmreg.formats.anthropic_stream import join_stream as join_stream
from llmreg.formats.anthropic_stream import reported_error
from llmreg.formats.base import (
    Completion,
    FileReader,
    ModelFacts,
    ReportedError,
    Request,
    TokenUsage,
    Unreadable,
    Unsupported,
    require_known_keys,
)
from llmreg.formats.parts import sendable_arguments
from llmreg.formats.stops import stop_reason
from llmreg.formats.strict import message_of
from llmreg.formats.turns import Block, alternate, split_instructions, with_reasoning_apart

NAME = "Anthropic Messages"

_MESSAGE_KEYS = {
    *("content", "usage", "container", "stop_details", "diagnostics"),
    *("context_management", "incomplete_content", "input_transformations"),
}
# Other formats say with these what a message means or how it ended.
_FOREIGN_KEYS = ("refusal", "reasoning", "reasoning_content", "thinking", "phase", "finish_reason", "tool_call_id")
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def path(model: ModelFacts) -> str:
    return "/v1/messages"


def write_request(request: Request, model: ModelFacts, read_file: FileReader) -> dict[str, Any]:
    body = {"model": model.name, **write_params(request, model)}
    instructions, conversation = split_instructions(request.messages)
    if not request.tools and any(message.tool_calls for message in conversation):
        raise Unsupported("tool calls in a request without tools")
    if instructions:
        body["system"] = [{"type": "text", "text": text} for text in instructions]
    body["messages"] = []
    for from_model, blocks in alternate(conversation, lambda message: _write_message(message, read_file)):
        if not from_model:
            blocks.sort(key=lambda block: block["type"] != "tool_result")  # the API wants results first
        body["messages"].append({"role": "assistant" if from_model else "user", "content": blocks})
    return body


def _write_message(message: Message, read_file: FileReader) -> list[Block]:
    if message.original and message.original.format == NAME:
        blocks = [block for block in message.original.data if block["type"] != "text" or block["text"].strip()]
        # The SDK adds `parsed_output` to its dumps, and the API refuses it.
        return [{key: value for key, value in block.items() if key != "parsed_output"} for block in blocks]
    return [_write_part(part, message, read_file) for part in message.parts if _is_sent(part)]


def _is_sent(part: Part) -> bool:
    """The API refuses blank text, and reasoning that it has not signed."""
    return bool(part.text.strip()) if isinstance(part, Text) else not isinstance(part, Reasoning)


def _write_part(part: Part, message: Message, read_file: FileReader) -> Block:
    match part:
        case Text():
            return {"type": "text", "text": part.text}
        case ToolUse() if IDENTIFIER.fullmatch(part.id) and IDENTIFIER.fullmatch(part.name):
            return {"type": "tool_use", "id": part.id, "name": part.name, "input": sendable_arguments(part)}
        case ToolResult() if message.role == "tool" and IDENTIFIER.fullmatch(part.id):
            block: Block = {"type": "tool_result", "tool_use_id": part.id, "content": part.text}
            return {**block, "is_error": True} if part.is_error else block
        case Image() if part.media_type in _IMAGE_TYPES:
            return {"type": "image", "source": _write_source(part, read_file)}
        case File(media_type="application/pdf"):
            return {"type": "document", "source": _write_source(part, read_file)}
    raise Unsupported(f"this {type(part).__name__} in a message")


def _write_source(part: Image | File, read_file: FileReader) -> Block:
    return {"type": "base64", "media_type": part.media_type, "data": read_file(part)}


def read_request(body: dict[str, Any]) -> Request:
    items, tools = body.get("messages"), body.get("tools") or []
    if not isinstance(items, list) or not isinstance(tools, list):
        raise Unreadable(body)
    if body.get("system"):
        items = [{"role": "system", "content": body["system"]}, *items]
    return Request(
        [message for item in items for message in read_message(item)],
        [_read_tool(tool) for tool in tools],
        {name: value for name, value in body.items() if name not in ("model", "system", "messages", "tools")},
    )


def _read_tool(tool: Any) -> dict[str, Any]:
    if not isinstance(tool, dict) or "function" in tool:
        raise Unreadable(tool)
    return {
        "name": as_text(tool.get("name") or tool.get("type")),  # a set of server tools has only a type
        "description": as_text(tool.get("description")),
        "parameters": tool.get("input_schema") or {},
    }


def read_message(item: dict[str, Any]) -> list[Message]:
    if not isinstance(item, dict) or item.get("type") not in (None, "message"):
        raise Unreadable(item)
    if any(item.get(key) for key in _FOREIGN_KEYS) or item.get("status") in ("incomplete", "in_progress"):
        raise Unreadable(item)
    require_known_keys(item, _MESSAGE_KEYS)
    match item:
        case {"role": "assistant", "content": content}:
            return [_model_turn(content, item.get("stop_reason") or "end_turn")]
        case {"role": "user", "content": content}:
            return [message_of("user", read_content(content))]
        case {"role": "system", "content": content}:
            return [Message("system", tuple(read_content(content)))]
    raise Unreadable(item)


def _model_turn(content: Any, reason: Any) -> Message:
    parts = read_content(content)
    stop = stop_reason(reason or "none")
    has_state = any(isinstance(part, ToolUse | Reasoning) for part in parts)
    return Message("assistant", tuple(parts), stop, Original(NAME, content) if has_state else None)


def is_reply(body: dict[str, Any]) -> bool:
    return body.get("type") == "message" and "stop_reason" in body and isinstance(body.get("content"), list)


def read_reply(body: Any) -> Completion:
    if isinstance(body, dict) and body.get("error"):
        raise reported_error(body["error"])
    if not isinstance(body, dict) or not isinstance(body.get("content"), list):
        raise Unreadable(body)
    message = _model_turn(body["content"], body.get("stop_reason"))
    if body["stop_reason"] == "tool_use" and not message.tool_calls:
        raise ReportedError("the model stopped to call a tool, but the reply holds no call")
    return Completion(with_reasoning_apart(message), read_usage(body), as_text(body.get("model")))


def read_usage(body: Any) -> TokenUsage | None:
    try:
        usage = body["usage"]
        read = int(usage.get("cache_read_input_tokens") or 0)
        written = int(usage.get("cache_creation_input_tokens") or 0)
        tokens_in = int(usage["input_tokens"]) + read + written
        return TokenUsage(tokens_in, int(usage["output_tokens"]), read, written, as_text(usage.get("service_tier")))
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError):
        return None
