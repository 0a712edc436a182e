"""Reading Anthropic's content blocks."""

import base64
from typing import Any

from llmreg.core.messages import File, Image, Part, Reasoning, Text, ToolResult
from llmreg.core.text import as_text
from llmreg.formats.base import Unreadable, require_known_keys
from llmreg.formats.parts import attachment, tool_use

_BLOCK_KEYS = {
    *("cache_control", "citations", "parsed_output", "input", "caller", "content", "source"),
    *("transformations", "tool_changes", "tools", "from", "from_", "to", "trigger"),
}
_SERVER_TOOLS = (
    *("web_search", "web_fetch", "advisor", "tool_search"),
    *("code_execution", "bash_code_execution", "text_editor_code_execution"),
)
_SERVER_RESULTS = tuple(f"{tool}_tool_result" for tool in _SERVER_TOOLS)


def read_content(content: Any) -> list[Part]:
    """The content of a message: text, or a list of blocks."""
    if isinstance(content, str):
        return [Text(content)]
    if not isinstance(content, list):
        raise Unreadable(content)
    return [part for block in content for part in read_block(block)]


def read_block(block: Any) -> list[Part]:
    """A tool's result is followed by the images and files that it holds. Raises `Unreadable`."""
    if not isinstance(block, dict):
        raise Unreadable(block)
    require_known_keys(block, _BLOCK_KEYS)
    match block:
        case {"type": "text", "text": str(text)}:
            return [Text(text)]
        case {"type": "thinking", "thinking": str(text)}:
            return [Reasoning(text)]
        case {"type": "redacted_thinking"} | {"type": "thinking", "signature": str()}:
            return [Reasoning("")]
        case {"type": "compaction"}:  # the model's summary of the conversation so far, written for itself
            return [Reasoning(as_text(block.get("content")))]
        case {"type": "tool_use" | "server_tool_use" | "mcp_tool_use", "name": str(name), "input": arguments}:
            # LangChain leaves the arguments of a streamed call in `partial_json`.
            return [tool_use(name, arguments or block.get("partial_json"), block.get("id"))]
        case {"type": "tool_result" | "mcp_tool_result", "tool_use_id": str(call_id)}:
            return _result(call_id, block.get("content") or [], bool(block.get("is_error")))
        case {"type": kind, "tool_use_id": str(call_id), "content": content} if kind in _SERVER_RESULTS:
            failed = isinstance(content, dict) and as_text(content.get("type")).endswith("_error")
            return [ToolResult(as_text(_legible(content)), call_id, is_error=failed)]
        case {"type": "image", "source": source}:
            found = _source(source)
            return [Image(found.name, found.media_type, found.sha256)]
        case {"type": "document", "source": source}:
            found = _source(source)
            return [File(found.name or as_text(block.get("title")), found.media_type, found.sha256)]
        case {"type": "container_upload", "file_id": str(file_id)}:
            return [File(file_id)]
        case {"type": "search_result", "content": content}:
            return read_content(content)
        case {"type": "fallback", "to": _} | {"type": "mcp_tool_listing"}:
            return []  # these say which model and tools were at hand, and hold nothing said or done
    raise Unreadable(block)


def _result(call_id: str, content: Any, is_error: bool) -> list[Part]:
    texts: list[str] = []
    attachments: list[Part] = []
    for block in content if isinstance(content, list) else [{"type": "text", "text": as_text(content)}]:
        if isinstance(block, dict) and block.get("type") in ("tool_reference", "browser_state"):
            texts.append(as_text(_legible(block)))
            continue
        for part in read_block(block):
            if isinstance(part, Text):
                texts.append(part.text)
            elif isinstance(part, Image | File):
                attachments.append(part)
            else:
                raise Unreadable(block)
    return [ToolResult("\n".join(texts), call_id, is_error=is_error), *attachments]


def _source(source: Any) -> Image | File:
    match source:
        case {"type": "base64", "media_type": str(media_type), "data": str(data)}:
            return attachment(media_type, data=data)
        case {"type": "url", "url": str(url)}:
            return attachment(data=url)
        case {"type": "file", "file_id": str(file_id)}:
            return File(file_id)
        case {"type": "text", "data": content} | {"type": "content", "content": content}:
            encoded = base64.b64encode(as_text(content).encode(errors="replace")).decode()
            return attachment("text/plain", data=encoded)
    raise Unreadable(source)


def _legible(value: Any) -> Any:
    """A server tool's result without its encrypted and binary fields."""
    if isinstance(value, list):
        return [_legible(each) for each in value]
    if not isinstance(value, dict):
        return value
    binary_key = "data" if value.get("type") == "base64" else None
    return {
        key: _legible(each)
        for key, each in value.items()
        if each is not None and key != binary_key and not key.startswith("encrypted_")
    }
