"""OpenAI's Chat Completions, which many other providers speak, and which litellm takes and returns."""

from collections.abc import Iterable
from typing import Any

from llmreg.core.messages import (
    INSTRUCTING_ROLES,
    File,
    Image,
    Message,
    Original,
    Part,
    Reasoning,
    Stop,
    Text,
    ToolResult,
    ToolUse,
)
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
    require_known_keys,
)
from llmreg.formats.openai_chat_stream import event_text as event_text
from llmreg.formats.openai_chat_stream import is_event as is_event
from llmreg.formats.openai_chat_stream import join_stream as join_stream
from llmreg.formats.openai_params import chat_params, is_o_series
from llmreg.formats.openai_parts import (
    CallIds,
    arguments_json,
    custom_tool_use,
    echoed_arguments,
    file_fields,
    has_refusal,
    read_content,
    read_result,
    read_token_usage,
    reported_error,
    url_of,
)
from llmreg.formats.openai_parts import read_tools as read_tools
from llmreg.formats.parts import tool_use
from llmreg.formats.stops import stop_reason
from llmreg.formats.turns import with_reasoning_apart

NAME = "OpenAI Chat Completions"

# Where providers put the reasoning and signatures that they want back.
_STATE_KEYS = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks", "reasoning_items")
_SIGNATURE_KEYS = ("extra_content", "thought_signature", "thought_signatures")
_RESPONSE_ONLY = {
    *("annotations", "audio", "images", "parsed", "executed_tools", "index", "parsed_arguments"),
    *("context", "citations"),  # the sources that Azure and Cohere give
}
_MESSAGE_KEYS = {
    *("content", "tool_calls", "function_call", "provider_specific_fields", "cache_control"),
    *_STATE_KEYS,
    *_SIGNATURE_KEYS,
    *_RESPONSE_ONLY,
}
_ARGUMENT_KEYS = ("arguments", "args", "input")
_CALL_KEYS = {
    *("id", "type", "index", "function", "name", "parsed_arguments", "provider_specific_fields", "cache_control"),
    "caller",
    *_ARGUMENT_KEYS,
    *_SIGNATURE_KEYS,
}


def path(model: ModelFacts) -> str:
    return "/chat/completions"


def write_request(request: Request, model: ModelFacts, read_file: FileReader) -> dict[str, Any]:
    params = chat_params(request.params, model, bool(request.tools))
    messages = write_messages(request.messages, read_file)
    for message in messages:
        if message["role"] in INSTRUCTING_ROLES:
            message["role"] = _instruction_role(message["role"], model)
        elif model.provider == "mistral" and isinstance(message["content"], list):
            message["content"] = [_for_mistral(part) for part in message["content"]]
    body = {"model": model.name, "messages": messages, **params}
    if request.tools:
        body["tools"] = write_tools(request.tools)
    return body


def _instruction_role(role: str, model: ModelFacts) -> str:
    """The role that litellm would send. Few providers know `developer`, and the first o-series had no `system`."""
    if not is_o_series(model):
        return "system"
    return "user" if role == "system" and not model.listed.get("supports_system_messages") else role


def _for_mistral(part: dict[str, Any]) -> dict[str, Any]:
    match part:
        case {"type": "file", "file": {"filename": name, "file_data": url}}:
            return {"type": "document_url", "document_url": url, "document_name": name}
    return part


def write_tools(tools: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{"type": "function", "function": tool} for tool in tools]


def write_messages(messages: Iterable[Message], read_file: FileReader) -> list[dict[str, Any]]:
    written: list[dict[str, Any]] = []
    ids = CallIds()
    for message in messages:
        parts = message.parts
        if message.original and message.original.format == NAME:
            written.append(_echo(message.original.data, message.tool_calls, ids))
        elif len(parts) == 1 and type(parts[0]) is Text and message.role != "tool":
            written.append({"role": message.role, "content": parts[0].text})
        elif message.role == "assistant":
            written += _write_assistant(parts, ids)
        else:
            results = [_write_result(part, ids) for part in parts if isinstance(part, ToolResult)]
            written += results
            content = _write_content(parts, read_file)
            if content or not results:  # a tool's message can hold nothing but its result
                written.append({"role": "user" if message.role == "tool" else message.role, "content": content})
    return written


def _write_assistant(parts: Iterable[Part], ids: CallIds) -> list[dict[str, Any]]:
    """One message, or several where the provider ran tools in the course of the turn."""
    written: list[dict[str, Any]] = []
    for part in parts:
        if isinstance(part, ToolResult):
            written.append(_write_result(part, ids))
        elif isinstance(part, ToolUse) or (isinstance(part, Text) and part.text):
            if not written or written[-1]["role"] == "tool":
                written.append({"role": "assistant", "content": None})
            turn = written[-1]
            if isinstance(part, Text):
                turn["content"] = (turn["content"] or "") + part.text
            else:
                function = {"name": part.name, "arguments": arguments_json(part)}
                call = {"id": ids.of_call(part), "type": "function", "function": function}
                turn.setdefault("tool_calls", []).append(call)
    return written or [{"role": "assistant", "content": ""}]


def _write_result(result: ToolResult, ids: CallIds) -> dict[str, Any]:
    return {"role": "tool", "tool_call_id": ids.of_result(result), "content": result.text}


def _write_content(parts: Iterable[Part], read_file: FileReader) -> str | list[dict[str, Any]]:
    content: list[dict[str, Any]] = []
    for part in parts:
        if isinstance(part, Text):
            content.append({"type": "text", "text": part.text})
        elif isinstance(part, Image):
            content.append({"type": "image_url", "image_url": {"url": url_of(part, read_file)}})
        elif isinstance(part, File):
            content.append({"type": "file", "file": file_fields(part, read_file)})
    if len(content) == 1 and "text" in content[0]:
        return str(content[0]["text"])
    return content or ""


def _echo(turn: dict[str, Any], calls: list[ToolUse], ids: CallIds) -> dict[str, Any]:
    echo = {"role": "assistant", "content": None, **_sendable(turn)}
    if written := echo.pop("tool_calls", None):
        # Calls that the provider ran itself come first among the parts, and are not in this list.
        pairs = zip(written, calls[-len(written) :], strict=True)
        echo["tool_calls"] = [_echo_call(call, ids.of_call(read)) for call, read in pairs]
    elif echo["content"] is None:
        echo["content"] = ""
    return echo


def _echo_call(call: dict[str, Any], call_id: str) -> dict[str, Any]:
    echo = {"type": "function", **_sendable(call), "id": call_id}
    if function := echo.get("function"):
        echo["function"] = {**_sendable(function), "arguments": echoed_arguments(function.get("arguments"))}
    return echo


def _sendable(fields: dict[str, Any]) -> dict[str, Any]:
    sendable = {key: value for key, value in fields.items() if value is not None and key not in _RESPONSE_ONLY}
    extras = sendable.pop("provider_specific_fields", {})
    if any(value is not None for value in extras.values()):
        sendable["provider_specific_fields"] = extras
    return sendable


def read_request(body: dict[str, Any]) -> Request:
    if not isinstance(body.get("messages"), list):
        raise Unreadable(body)
    messages = [message for item in body["messages"] for message in read_message(item)]
    params = {key: value for key, value in body.items() if key not in ("model", "messages", "tools", "functions")}
    return Request(messages, read_tools(body.get("tools") or body.get("functions")), params)


def read_message(item: dict[str, Any]) -> list[Message]:
    try:
        if _is_of_another_format(item):
            raise Unreadable(item)
        require_known_keys(item, _MESSAGE_KEYS)
        role = item["role"]
        if role in ("tool", "function"):
            return [_read_tool_message(item)]
        parts = _read_parts(item)
        if role not in ("system", "developer", "user", "assistant") or (not parts and item.get("content") is None):
            raise Unreadable(item)
        return [Message(role, tuple(parts), "refused" if _is_refusal(item) else _read_stop(item))]
    except WRONG_SHAPE:
        raise Unreadable(item) from None


def _is_of_another_format(item: dict[str, Any]) -> bool:
    """Responses and Anthropic have messages much like these, with fields that change what they mean."""
    if item.get("type") not in (None, "message", "text") or item.get("status") in ("incomplete", "in_progress"):
        return True
    return bool(item.get("phase") or item.get("stop_reason"))


def _read_tool_message(item: dict[str, Any]) -> Message:
    require_known_keys(item, ("content", "cache_control"))
    call_id, name, content = item.get("tool_call_id"), item.get("name") or item.get("tool_name"), item["content"]
    if not (call_id or name or isinstance(content, str)):
        raise Unreadable(item)
    is_error = bool(item.get("is_error")) or item.get("status") == "error"
    return Message("tool", tuple(read_result(content, call_id, name, is_error)))


def _read_parts(turn: dict[str, Any]) -> list[Part]:
    parts: list[Part] = []
    if reasoning := _read_reasoning(turn):
        parts.append(Reasoning(reasoning))
    for ran in turn.get("executed_tools") or ():  # Groq's built-in tools
        call = tool_use(ran.get("name") or ran["type"], ran["arguments"])
        parts += (call, ToolResult(as_text(ran.get("output")), name=call.name))
    calls = [_read_call(call) for call in turn.get("tool_calls") or ()]
    if turn.get("function_call"):
        calls.append(_read_call(turn["function_call"]))
    content = turn.get("content")
    if reasoning and isinstance(content, str):
        content = content.lstrip()  # a server that takes out the think tags leaves the line breaks after them
    if content is not None and (content != "" or not calls):
        parts += read_content(content)
    if spoken := _refusal_text(turn) or (not content and (turn.get("audio") or {}).get("transcript")):
        parts += read_content(spoken)
    return parts + read_content(turn.get("images") or []) + calls


def _read_reasoning(turn: dict[str, Any]) -> str:
    """Providers that give the reasoning in several fields give the same text in each."""
    if text := turn.get("reasoning_content") or turn.get("reasoning") or turn.get("thinking"):
        return str(text.strip())
    blocks = turn.get("reasoning_details") or turn.get("thinking_blocks") or ()
    texts = (block.get("text") or block.get("summary") or block.get("thinking") for block in blocks)
    return "\n\n".join(filter(None, texts)).strip()


def _read_call(call: dict[str, Any]) -> ToolUse:
    if custom := call.get("custom"):
        return custom_tool_use(custom["name"], custom["input"], call.get("id"))
    fields = call | (call.get("function") or {})
    require_known_keys(fields, _CALL_KEYS)
    name, given = fields["name"], [fields[key] for key in _ARGUMENT_KEYS if fields.get(key)]
    may_be_elsewhere = not given and any(value for key, value in fields.items() if key not in _CALL_KEYS)
    if len(given) > 1 or may_be_elsewhere or not name or not isinstance(name, str):
        raise Unreadable(call)
    return tool_use(name, given[0] if given else {}, call.get("id"))


def _refusal_text(turn: dict[str, Any]) -> Any:
    return turn.get("refusal") or (turn.get("provider_specific_fields") or {}).get("refusal")


def _is_refusal(turn: dict[str, Any]) -> bool:
    return bool(_refusal_text(turn)) or has_refusal(turn.get("content"))


def is_reply(body: dict[str, Any]) -> bool:
    match body:
        case {"object": "chat.completion"} | {"choices": [{"message": dict()}, *_]}:
            return True
    return False


def read_reply(body: Any) -> Completion:
    try:
        if error := body.get("error") or body["choices"][0].get("error"):
            raise reported_error(error)
        choice = body["choices"][0]
        turn, stop = choice["message"], _read_stop(choice)
        require_known_keys(turn, _MESSAGE_KEYS)
        parts = _read_parts(turn)
        has_answer = turn.get("content") == "" or any(not isinstance(part, Reasoning) for part in parts)
        if stop == "finished" and not has_answer:
            raise ReportedError(f"the reply has no content (finish reason: {choice.get('finish_reason')})")
        if choice.get("finish_reason") == "tool_calls" and not any(map(_says_or_calls, parts)):
            raise ReportedError("the model stopped to call a tool, but the reply holds no call")
        if stop == "finished" and _is_refusal(turn):
            stop = "refused"
        original = Original(NAME, turn) if _needs_echo(turn) else None
        message = with_reasoning_apart(Message("assistant", tuple(parts), stop, original))
        return Completion(message, read_usage(body), as_text(body.get("model")))
    except WRONG_SHAPE:
        raise Unreadable(body) from None


def _says_or_calls(part: Part) -> bool:
    return isinstance(part, ToolUse) or (isinstance(part, Text) and bool(part.text.strip()))


def _read_stop(choice: dict[str, Any]) -> Stop:
    stop = stop_reason(choice.get("finish_reason"))  # small servers leave it out
    if stop != "finished":
        return stop
    # litellm gives "stop" for a reason that it does not know, and for some failures.
    native = (choice.get("provider_specific_fields") or {}).get("native_finish_reason")
    return stop_reason(native or choice.get("native_finish_reason"))


def _needs_echo(turn: dict[str, Any]) -> bool:
    calls = turn.get("tool_calls") or ()
    if turn.get("function_call") or not all(map(_is_current_form, calls)):
        return False  # another form of call, which is written back in the current one
    extras = turn.get("provider_specific_fields") or {}
    if calls or any(map(turn.get, _STATE_KEYS + _SIGNATURE_KEYS)) or any(map(extras.get, _SIGNATURE_KEYS)):
        return True
    content = turn.get("content")
    return isinstance(content, list) and any(part["type"] == "thinking" for part in content)


def _is_current_form(call: dict[str, Any]) -> bool:
    return bool(call.get("custom")) or "arguments" in (call.get("function") or ())


def read_usage(body: Any) -> TokenUsage | None:
    return read_token_usage(body, "prompt_tokens", "completion_tokens")
