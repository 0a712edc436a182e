"""Reading messages in whichever format they come."""

from typing import Any

from llmreg.core.errors import SampleError
from llmreg.core.messages import Message, Part, Text, ToolResult
from llmreg.core.text import as_text
from llmreg.formats.parts import tool_use


def is_chat(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) and "role" in item for item in value)


def text_of(content: Any) -> str:
    if isinstance(content, list) and all(isinstance(part, dict) and "type" in part for part in content):
        return "".join(as_text(part.get("text")) for part in content if "text" in part["type"])
    return as_text(content)


def read_messages(items: Any) -> list[Message]:
    messages = []
    try:
        for item in items:
            role, content = item["role"], item.get("content")
            if role in ("tool", "function"):
                messages.append(Message("tool", (ToolResult(text_of(content), as_text(item.get("tool_call_id"))),)))
                continue
            parts: list[Part] = [Text(text_of(content))]
            for call in [*(item.get("tool_calls") or ()), *filter(None, [item.get("function_call")])]:
                function = call.get("function", call)
                parts.append(tool_use(function["name"], function.get("arguments"), call.get("id")))
            for block in content if isinstance(content, list) else []:
                if block.get("type") == "tool_result":
                    role = "tool"
                    parts.append(ToolResult(text_of(block.get("content")), block["tool_use_id"]))
                elif block.get("type") == "tool_use":
                    parts.append(tool_use(block["name"], block.get("input"), block.get("id")))
            messages.append(Message(role, tuple(parts)))
    except (AttributeError, LookupError, TypeError):
        raise SampleError("'messages' is not a list of OpenAI- or Anthropic-format messages") from None
    return messages
