"""pydantic-ai's requests and responses, as objects' fields or as `all_messages_json()` writes them."""

from itertools import groupby
from typing import Any

from llmreg.core.messages import Message, Part, Reasoning, Role, Text, ToolResult
from llmreg.core.text import as_text
from llmreg.formats.base import ReportedError, Unreadable, require_known_keys
from llmreg.formats.parts import attachment, tool_use
from llmreg.formats.stops import stop_reason
from llmreg.formats.strict import listed, strictly, string

NAME = "pydantic-ai"

_METADATA = ("metadata", "provider_details", "vendor_details", "vendor_metadata")
_MESSAGE_KEYS = (*_METADATA, "parts", "usage", "workspace_ref", "failed_attempts", "history_digest")
_PART_KEYS = (*_METADATA, "content", "args", "citations", "retry", "answered_by")
_OUTPUT_TOOL = "final_result"  # with several output types, each tool's name is this, `_` and the type's name


def is_message(item: dict[str, Any]) -> bool:
    return item.get("kind") in ("request", "response") and isinstance(item.get("parts"), list)


@strictly
def read_message(item: dict[str, Any]) -> list[Message]:
    if not is_message(item):
        raise Unreadable(item)
    require_known_keys(item, _MESSAGE_KEYS)
    return _read_request(item) if item["kind"] == "request" else _read_response(item)


def _read_request(item: dict[str, Any]) -> list[Message]:
    pieces = [piece for part in item["parts"] for piece in _read_request_part(part)]
    roles = {role for role, _ in pieces}
    if "tool" in roles:  # a prompt beside a result is content that the tool added, and starts no new turn
        pieces = [("tool" if role == "user" else role, part) for role, part in pieces]
    elif item.get("instructions") and "user" in roles:  # every request of a run repeats them
        pieces.insert(0, ("system", Text(string(item["instructions"]))))
    by_role = groupby(pieces, key=lambda piece: piece[0])
    return [Message(role, tuple(part for _, part in group)) for role, group in by_role]


@strictly
def _read_request_part(part: dict[str, Any]) -> list[tuple[Role, Part]]:
    if part["part_kind"] == "instruction-baseline":  # hashes of the instructions
        return []
    if _is_of_output_tool(part):  # the framework's receipt for the structured answer, or its complaint
        return [("tool", Text(as_text(part["content"])))]
    if part["part_kind"] == "capability":  # context that the framework adds for the model
        return [("system", Text(as_text(part["content"])))]
    require_known_keys(part, _PART_KEYS)
    match part["part_kind"]:
        case "system-prompt":
            return [("system", Text(string(part["content"])))]
        case "user-prompt":
            content = [part["content"]] if isinstance(part["content"], str) else listed(part["content"])
            return [("user", each) for piece in content for each in _read_content(piece)]
        case "tool-return" | "retry-prompt" | "retry-feedback":
            return [("tool", _read_result(part))]
    raise Unreadable(part)


def _read_result(part: dict[str, Any]) -> ToolResult:
    failed = part["part_kind"].startswith("retry") or part.get("outcome", "success") != "success"
    return ToolResult(
        as_text(part["content"]), as_text(part.get("tool_call_id")), as_text(part.get("tool_name")), failed
    )


@strictly
def _read_content(content: Any) -> list[Part]:
    if isinstance(content, str):
        return [Text(content)]
    media_type = content.get("media_type") or content.get("_media_type") or ""
    match content["kind"]:
        case "text-content" | "structured-content":
            return [Text(string(content["content"]))]
        case "binary":
            return [attachment(media_type, "", string(content["data"]))]
        case "image-url":
            return [attachment(media_type or "image", "", string(content["url"]))]
        case "audio-url" | "video-url" | "document-url":
            return [attachment(media_type, "", string(content["url"]))]
        case "uploaded-file":
            return [attachment(media_type, string(content["file_id"]))]
        case "cache-point":
            return []
    raise Unreadable(content)


def _read_response(item: dict[str, Any]) -> list[Message]:
    """A call of the output tool is how a structured answer arrives, so it becomes a reply of its own."""
    if item.get("state") in ("incomplete", "interrupted"):
        raise ReportedError(f"the model's response is {item['state']}")
    answers = [part for part in item["parts"] if _is_answer(part)]
    parts = tuple(each for part in item["parts"] if not _is_answer(part) for each in _read_response_part(part))
    messages = [Message("assistant", parts)] if parts or not answers else []
    for answer in reversed(answers):  # of several, the first is the run's output
        messages.append(Message.of("assistant", as_text(tool_use(_OUTPUT_TOOL, answer["args"]).args)))
    messages[-1].stop = stop_reason(item.get("finish_reason"))
    return messages


def _is_answer(part: dict[str, Any]) -> bool:
    return part.get("part_kind") == "tool-call" and _is_of_output_tool(part)


def _is_of_output_tool(part: dict[str, Any]) -> bool:
    name = as_text(part.get("tool_name"))
    return name == _OUTPUT_TOOL or name.startswith(f"{_OUTPUT_TOOL}_")


@strictly
def _read_response_part(part: dict[str, Any]) -> list[Part]:
    require_known_keys(part, _PART_KEYS)
    match part["part_kind"]:
        case "text":
            return [Text(string(part["content"]))]
        case "thinking" | "compaction":
            return [Reasoning(as_text(part["content"]))]
        case "tool-call" | "builtin-tool-call":
            return [tool_use(string(part["tool_name"]), part["args"], part.get("tool_call_id"))]
        case "builtin-tool-return":
            return [_read_result(part)]
        case "file":
            return _read_content(part["content"])
    raise Unreadable(part)
