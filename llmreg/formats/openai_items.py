"""Reading the items that make up the input and output of OpenAI's Responses API."""

from typing import Any

from llmreg.core.messages import Message, Part, Reasoning, Stop, Text, ToolResult, ToolUse
from llmreg.core.text import as_text
from llmreg.formats.base import WRONG_SHAPE, Unreadable, require_known_keys
from llmreg.formats.openai_parts import custom_tool_use, has_refusal, read_content, read_result
from llmreg.formats.parts import tool_use

# Built-in tools whose result is in the same item as the call, and the key that it is under.
_HOSTED_CALLS = {
    "web_search_call": "results",
    "file_search_call": "results",
    "code_interpreter_call": "outputs",
    "image_generation_call": "result",
}
# Built-in tools whose result is an item of its own.
_CALLS = {
    *("computer_call", "local_shell_call", "shell_call", "apply_patch_call", "tool_search_call", "clock_call"),
    *("video_metadata_call", "video_read_call", "program"),
}
_RESULTS = {
    **{f"{call}_output": "output" for call in _CALLS if call.endswith("_call") and call != "tool_search_call"},
    "function_call_output": "output",
    "custom_tool_call_output": "output",
    "tool_search_output": "tools",
    "program_output": "result",
}
# These set up the model, and hold nothing that anyone said or did.
_SETTINGS = {
    *("mcp_list_tools", "additional_tools", "configuration_update", "reasoning_deadline", "current_time_reminder"),
    *("compaction", "compaction_trigger"),
}
# What a call or a result says of itself. `provider_data` is added by the Agents SDK.
_BOOKKEEPING = {
    *("type", "id", "call_id", "status", "caller", "created_by", "execution", "provider_data", "error", "fingerprint"),
    *("container_id", "environment", "pending_safety_checks", "acknowledged_safety_checks", "svg_usage"),
}
# A message with one of these is of Chat Completions or Anthropic, and cannot be read whole here.
_FOREIGN_KEYS = (
    *("tool_calls", "function_call", "refusal", "reasoning", "reasoning_content", "thinking"),
    *("finish_reason", "stop_reason"),
)


def read_message(item: dict[str, Any]) -> list[Message]:
    try:
        kind = item.get("type") or "message"
        if kind == "message":
            return [_read_text_message(item)]
        if kind in _SETTINGS:
            return []
        if kind in _RESULTS or kind == "mcp_approval_response":
            return [Message("tool", tuple(_read_output(kind, item)))]
        return [Message("assistant", tuple(_read_action(kind, item)))]
    except WRONG_SHAPE:
        raise Unreadable(item) from None


def settled_approvals(items: list[Any]) -> list[Any]:
    """The requests and approvals of MCP calls that were then made. The call's own item stands for all three."""
    mappings = [item for item in items if isinstance(item, dict)]
    made = [item.get("approval_request_id") for item in mappings if item.get("type") == "mcp_call"]
    id_keys = {"mcp_approval_request": "id", "mcp_approval_response": "approval_request_id"}
    return [
        item
        for item in mappings
        if (key := id_keys.get(as_text(item.get("type")))) and item.get(key) and item[key] in made
    ]


def _read_text_message(item: dict[str, Any]) -> Message:
    require_known_keys(item, ("content", "provider_data"))
    role, phase = item["role"], item.get("phase")
    if role not in ("system", "developer", "user", "assistant") or any(map(item.get, _FOREIGN_KEYS)):
        raise Unreadable(item)
    parts = read_content(item["content"])
    stop: Stop = "finished"
    if item.get("status") in ("incomplete", "in_progress"):
        stop = "length"
    elif has_refusal(item["content"]):
        stop = "refused"
    if phase == "commentary" and stop != "refused":
        parts = [Reasoning(part.text) if isinstance(part, Text) else part for part in parts]
    elif phase not in (None, "commentary", "final_answer"):
        raise Unreadable(item)
    return Message(role, tuple(parts), stop)


def _read_output(kind: str, item: dict[str, Any]) -> list[Part]:
    if kind == "mcp_approval_response":
        text = item.get("reason") or ("approved" if item["approve"] else "denied")
        return [ToolResult(as_text(text), as_text(item["approval_request_id"]), is_error=not item["approve"])]
    key = _RESULTS[kind]
    require_known_keys(item, {key, *_BOOKKEEPING})
    output = item[key] if kind == "function_call_output" else item.get(key)
    if kind == "computer_call_output":
        output = [output]
    call_id = item.get("id") if kind == "local_shell_call_output" and "call_id" not in item else item.get("call_id")
    return read_result(output, call_id, item.get("name"), _has_failed(item))


def _read_action(kind: str, item: dict[str, Any]) -> list[Part]:
    if kind == "reasoning":
        require_known_keys(item, {"summary", "content", *_BOOKKEEPING})
        pieces = [*(item["summary"] or ()), *(item.get("content") or ())]
        return [Reasoning("\n\n".join(piece["text"] for piece in pieces))]
    if kind == "custom_tool_call":
        require_known_keys(item, _BOOKKEEPING)
        return [custom_tool_use(item["name"], item["input"], item["call_id"])]
    if kind in ("function_call", "mcp_call", "mcp_approval_request"):
        require_known_keys(item, {"arguments", "parsed_arguments", *_BOOKKEEPING})
        call = tool_use(item["name"], item["arguments"], item.get("call_id") or item.get("id"))
        if kind != "mcp_call":
            return [call]
        return [call, *read_result(item.get("error") or item.get("output"), call.id, call.name, _has_failed(item))]
    if kind in _CALLS:
        return [_built_in_call(kind, item, as_text(item.get("call_id")))]
    call = _built_in_call(kind, item, as_text(item["id"]))
    output = item.get(_HOSTED_CALLS[kind])
    if kind == "image_generation_call" and output:
        url = f"data:image/{item.get('output_format') or 'png'};base64,{output}"
        output = [{"type": "input_image", "image_url": url}]
    return [call, *read_result(item.get("error") or output, call.id, call.name, _has_failed(item))]


def _built_in_call(kind: str, item: dict[str, Any], call_id: str) -> ToolUse:
    """It is named as the tool is in a request, such as `web_search`. Its arguments are the item's own fields."""
    args: dict[str, Any] = {}
    for key, value in item.items():
        if key in ("action", "operation", "arguments") and isinstance(value, dict):
            args.update(value)
        elif key not in _BOOKKEEPING and key != _HOSTED_CALLS.get(kind):
            args[key] = value
    given = {key: value for key, value in args.items() if value is not None}
    return ToolUse(kind.removesuffix("_call"), given, call_id)


def _has_failed(item: dict[str, Any]) -> bool:
    return bool(item.get("error")) or item.get("status") == "failed"
