"""Conversations and models that the tests of the Anthropic and Gemini formats share."""

import base64
import functools
import hashlib
import importlib.util
import json
from pathlib import Path

from llmreg.core.messages import File, Image, Message, Text, ToolResult, ToolUse
from llmreg.formats.base import ModelFacts

CONTENTS = {"image/png": b"\x89PNG\r\n\x1a\n\xfb\xff\xfe", "application/pdf": b"%PDF-1.7 \xfb\xff"}
PICTURE = Image("", "image/png", hashlib.sha256(CONTENTS["image/png"]).hexdigest())
PDF = File("", "application/pdf", hashlib.sha256(CONTENTS["application/pdf"]).hexdigest())
TOOL = {
    "name": "refund",
    "description": "Refund an order.",
    "parameters": {"type": "object", "properties": {"order_id": {"type": "integer"}}, "required": ["order_id"]},
}
HELLO = [Message.of("user", "Hello")]

# Each holds a call or a meaning that a reader of Anthropic's or Gemini's messages would lose.
FOREIGN_ITEMS = [
    {"role": "assistant", "content": "x", "tool_calls": [{"id": "1", "function": {"name": "f", "arguments": "{}"}}]},
    {"role": "assistant", "content": "", "refusal": "No."},
    {"role": "assistant", "content": "x", "reasoning_content": "hm"},
    {"role": "tool", "content": "x", "tool_call_id": "1"},
    {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "x"}]},
    {"type": "function_call", "name": "f", "arguments": "{}", "call_id": "1"},
    {"role": "assistant", "content": [{"type": "tool-call", "toolCallId": "1", "toolName": "f", "input": {}}]},
    {"role": "user", "parts": [{"type": "text", "text": "x"}]},
    {"role": "assistant", "content": "x", "parts": [{"type": "tool-f", "toolCallId": "1", "input": {}}]},
    {"role": "assistant", "content": [{"toolUse": {"toolUseId": "1", "name": "f", "input": {}}}]},
    {"role": "user", "content": [{"text": "x"}]},
    {"type": "ai", "content": "x", "tool_calls": [{"name": "f", "args": {}, "id": "1"}]},
    {"kind": "request", "parts": [{"part_kind": "user-prompt", "content": "x"}]},
]


def read_file(attachment):
    return base64.b64encode(CONTENTS[attachment.media_type]).decode()


@functools.cache
def _litellm_table():
    folder = Path(importlib.util.find_spec("litellm").origin).parent
    return json.loads((folder / "model_prices_and_context_window_backup.json").read_bytes())


def facts(name):
    provider = "anthropic" if name.startswith("claude") else "gemini"
    return ModelFacts(name, provider, _litellm_table().get(f"{provider}/{name}") or _litellm_table().get(name, {}))


def random_conversation(random, named_results):
    def text():
        return "".join(random.choices('ab é漢😀"\\\n<{', k=random.randrange(8))) + "."

    messages = [Message.of("system", text())] * random.randrange(2)
    for turn in range(random.randint(1, 4)):
        if turn:
            messages.append(Message.of("assistant", text()))
        messages.append(Message("user", (Text(text()), *random.sample([PICTURE, PDF], random.randrange(3)))))
        for step in range(random.randrange(3)):
            arguments = {"order_id": random.choice([None, 7, text(), {"a_b": [None]}])}
            calls = [ToolUse("refund", arguments, f"c{turn}{step}{n}") for n in range(random.randint(1, 3))]
            name = "refund" if named_results else ""
            results = [ToolResult(text(), call.id, name, random.random() < 0.3) for call in calls]
            messages += Message("assistant", (Text(text()), *calls)), Message("tool", tuple(results))
    return messages


def damaged(value, random):
    """A copy with one value, at any depth, replaced by one of another kind."""
    if isinstance(value, dict | list) and value and random.random() < 0.8:
        copy = value.copy()
        key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
        copy[key] = damaged(value[key], random)
        return copy
    return random.choice([None, 3, "x", True, [], {}, [1], {"x": 1}, [[]], 1e999])


def damaged_stream(events, random):
    index = random.randrange(len(events))
    event = damaged(events[index], random)
    return [*events[:index], event if isinstance(event, dict) else {}, *events[index + 1 :]]
