"""Google's generateContent API."""

import base64
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from llmreg.core.jsondata import parse_json
from llmreg.core.messages import File, Image, Message, Original, Part, Reasoning, Stop, Text, ToolResult, ToolUse
from llmreg.core.text import as_text
from llmreg.formats.base import (
    WRONG_SHAPE,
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
from llmreg.formats.gemini_params import has_trait, write_params
from llmreg.formats.gemini_parts import camel_case, grounding_calls, read_parts, rest_form
from llmreg.formats.gemini_stream import CALL_HISTORY, checked_reply, first_candidate, is_blocked
from llmreg.formats.gemini_stream import event_text as event_text
from llmreg.formats.gemini_stream import is_event as is_event
from llmreg.formats.gemini_stream import is_reply as is_reply
from llmreg.formats.gemini_stream import join_stream as join_stream
from llmreg.formats.parts import sendable_arguments
from llmreg.formats.stops import stop_reason
from llmreg.formats.strict import message_of
from llmreg.formats.turns import Block, alternate, split_instructions, with_reasoning_apart

NAME = "Gemini"

# Gemini 3 refuses a call without a signature. Google documents this one for calls that it did not write.
_NO_SIGNATURE = base64.b64encode(b"skip_thought_signature_validator").decode()


def path(model: ModelFacts) -> str:
    return f"/models/{quote(model.name.removeprefix('models/'), safe='')}:generateContent"


def write_request(request: Request, model: ModelFacts, read_file: FileReader) -> dict[str, Any]:
    body = write_params(request, model)
    instructions, conversation = split_instructions(request.messages)
    if instructions:
        if not model.listed.get("supports_system_messages", "gemma" not in model.name):
            raise Unsupported("a system message")
        body["systemInstruction"] = {"parts": [{"text": text} for text in instructions]}
    body["contents"] = [
        {"role": "model" if from_model else "user", "parts": parts}
        for from_model, parts in alternate(conversation, _Writer(model, read_file).write)
    ]
    return body


class _Writer:
    """Writes a conversation's messages in order, since a result repeats the name and id of its call."""

    def __init__(self, model: ModelFacts, read_file: FileReader) -> None:
        self.model = model
        self.read_file = read_file
        self.call_names: dict[str, str] = {}
        self.sent_ids: set[str] = set()

    def write(self, message: Message) -> list[Block]:
        calls = message.tool_calls
        self.call_names.update((call.id, call.name) for call in calls)
        if message.original and message.original.format == NAME:
            parts = [part for part in message.original.data if part != {"text": ""}]
        else:
            # The API refuses empty text, and has no use for reasoning that it has not signed.
            sent = [part for part in message.parts if not isinstance(part, Reasoning) and part != Text("")]
            parts = [self._part(part, message) for part in sent]
            if calls and has_trait(self.model, "gemini_requires_thought_signature"):
                next(part for part in parts if "functionCall" in part)["thoughtSignature"] = _NO_SIGNATURE
        self.sent_ids.update(part["functionCall"]["id"] for part in parts if "id" in part.get("functionCall", ()))
        return parts

    def _part(self, part: Part, message: Message) -> Block:
        match part:
            case Text():
                return {"text": part.text}
            case Image() | File() if part.media_type:
                return {"inlineData": {"mimeType": part.media_type, "data": self.read_file(part)}}
            case ToolUse():
                call = {"name": part.name, "args": sendable_arguments(part)}
                if part.id and has_trait(self.model, "gemini_supports_function_call_id"):
                    call["id"] = part.id
                return {"functionCall": call}
            case ToolResult() if message.role == "tool" and (part.name or part.id in self.call_names):
                result = {"name": part.name or self.call_names[part.id], "response": _write_response(part)}
                if part.id in self.sent_ids:
                    result["id"] = part.id
                return {"functionResponse": result}
        raise Unsupported(f"this {type(part).__name__} in a message")


def _write_response(result: ToolResult) -> dict[str, Any]:
    if result.is_error:
        return {"error": result.text}
    with suppress(ValueError):
        if isinstance(response := parse_json(result.text), dict):
            return response
    return {"content": result.text}


def read_request(body: dict[str, Any]) -> Request:
    """The settings in `generationConfig` stand among the other `params`."""
    try:
        params = {camel_case(key): value for key, value in body.items()}
        contents = params.pop("contents")
        items = contents if isinstance(contents, list) else [contents]
        if instruction := params.pop("systemInstruction", None):
            items = [{**instruction, "role": "system"}, *items]
        tools = [tool for group in rest_form(params.pop("tools", None) or []) for tool in _read_tools(group)]
        params.update(params.pop("generationConfig", None) or {})
    except WRONG_SHAPE:
        raise Unreadable(body) from None
    params.pop("model", None)
    return Request([message for item in items for message in read_message(item)], tools, params)


def _read_tools(group: dict[str, Any]) -> list[dict[str, Any]]:
    server_tools = [{"name": name} for name in group if name != "functionDeclarations"]
    return [
        {
            "name": tool["name"],
            "description": as_text(tool.get("description")),
            "parameters": tool.get("parametersJsonSchema") or tool.get("parameters") or {},
        }
        for tool in [*group.get("functionDeclarations", ()), *server_tools]
    ]


def read_message(item: dict[str, Any]) -> list[Message]:
    if not isinstance(item, dict) or "parts" not in item or item.get("content") or item.get("kind"):
        raise Unreadable(item)
    require_known_keys(item, ("parts",))
    role, parts = item.get("role"), rest_form(item["parts"])
    if role == "model":
        return [_model_turn(parts or [], "finished")]
    if parts and role == "system":
        return [Message("system", tuple(read_parts(parts)))]
    if parts and role in (None, "user", "function", "tool"):
        return [message_of("user", read_parts(parts))]
    raise Unreadable(item)


def _model_turn(raw_parts: list[dict[str, Any]], stop: Stop) -> Message:
    message = Message("assistant", tuple(read_parts(raw_parts)), stop)
    # The bytes of an image that the model drew stay out of the record, unless a call depends on the turn.
    if message.tool_calls or (any("thoughtSignature" in part for part in raw_parts) and not message.attachments):
        message.original = Original(NAME, raw_parts)
    return message


def read_reply(body: Any) -> Completion:
    reply = checked_reply(body)
    candidate, parts = first_candidate(reply)
    if is_blocked(reply):
        stop: Stop = "filtered"
    elif candidate:
        stop = stop_reason(candidate.get("finishReason") or "none", as_text(candidate.get("finishMessage")))
    else:
        raise Unreadable(body)
    message = _model_turn(parts, stop)
    if stop == "finished" and all(isinstance(part, Reasoning) for part in message.parts):
        raise ReportedError("the reply has no content")
    earlier = _calls_run_by_sdk(reply.get(CALL_HISTORY) or [])
    if not any("toolCall" in part for part in parts):
        earlier += grounding_calls(candidate)
    message.parts = (*earlier, *message.parts)
    return Completion(
        with_reasoning_apart(message), _usage(reply.get("usageMetadata")), as_text(reply.get("modelVersion"))
    )


def _calls_run_by_sdk(history: Any) -> list[Part]:
    """The calls and results since the last user message. The SDK's history also repeats the request."""
    if not isinstance(history, list):
        raise Unreadable(history)
    parts: list[Part] = []
    for item in history:
        [message] = read_message(item)
        if message.role == "user":
            parts.clear()
        parts += (part for part in message.parts if isinstance(part, ToolUse | ToolResult))
    return parts


def read_usage(body: Any) -> TokenUsage | None:
    if not isinstance(body, dict):
        return None
    return _usage(rest_form(body.get("usageMetadata") or body.get("usage_metadata")))


def _usage(usage: Any) -> TokenUsage | None:
    try:
        tokens_in = int(usage["promptTokenCount"]) + int(usage.get("toolUsePromptTokenCount", 0))
        tokens_out = int(usage.get("candidatesTokenCount", 0))
        if tokens_in + tokens_out != usage.get("totalTokenCount"):  # or else the thoughts are counted already
            tokens_out += int(usage.get("thoughtsTokenCount", 0))
        cache_read = int(usage.get("cachedContentTokenCount", 0))
        return TokenUsage(tokens_in, tokens_out, cache_read, service_tier=as_text(usage.get("serviceTier")))
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError):
        return None
