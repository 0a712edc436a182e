"""Reading what an application or a recording gives back."""

import json
import math
from collections.abc import Mapping
from typing import Any

import msgspec

from llmreg.core.messages import Message
from llmreg.core.text import as_text, well_formed
from llmreg.core.transcript import Document
from llmreg.formats.reading import read_messages
from llmreg.providers.endpoint import MAX_REPLY_BYTES, CallFailed, Reply
from llmreg.providers.http import parse_json

_CONTENT_KEYS = ("output", "messages", "retrieved")


def read_answer(value: Any) -> Reply:
    """Text, or a mapping with `output` and any of `retrieved`, `messages`, `usage` and `cost`."""
    if isinstance(value, str):
        value = {"output": well_formed(value)}
    elif isinstance(value, Mapping) and any(value.get(key) is not None for key in _CONTENT_KEYS):
        value = _as_json({key: value.get(key) for key in (*_CONTENT_KEYS, "usage", "cost", "truncated")})
    else:
        found = f"a mapping with the keys {list(value)}" if isinstance(value, Mapping) else type(value).__name__
        raise CallFailed(f"the answer must be text or a mapping with 'output', but is {found}", "final")
    messages = None if value.get("messages") is None else read_messages(value["messages"])
    output = value["output"]
    if output is None:
        spoken = (message.content for message in reversed(messages or []) if message.role == "assistant")
        output = next(filter(None, spoken), "")
    text = as_text(output)
    if len(text) > MAX_REPLY_BYTES:
        raise CallFailed(f"the answer is over the limit of {MAX_REPLY_BYTES >> 20} MB", "final")
    usage = value["usage"] if isinstance(value.get("usage"), dict) else {}
    tokens_in, tokens_out = (
        amount(usage.get(openai, usage.get(anthropic)), "usage")
        for openai, anthropic in (("prompt_tokens", "input_tokens"), ("completion_tokens", "output_tokens"))
    )
    return Reply(
        Message.of("assistant", text, "length" if value.get("truncated") is True else "finished"),
        history=messages,
        retrieved=None if value.get("retrieved") is None else read_documents(value["retrieved"]),
        tokens_in=None if tokens_in is None else int(tokens_in),
        tokens_out=None if tokens_out is None else int(tokens_out),
        cost=amount(value.get("cost"), "cost"),
    )


def _as_json(value: Any) -> Any:
    def dump(item: Any) -> Any:
        if hasattr(item, "model_dump"):  # the OpenAI and Anthropic clients' own message objects
            return item.model_dump()
        return dict(item) if isinstance(item, Mapping) else msgspec.to_builtins(item, enc_hook=str)

    try:
        return parse_json(json.dumps(value, default=dump))
    except (TypeError, ValueError, RecursionError) as error:
        raise CallFailed(f"the answer cannot be stored as JSON: {error}", "final") from None


def amount(value: Any, name: str) -> float | None:
    if value is None or value == "":
        return None
    try:
        if math.isfinite(number := float(value)) and number >= 0:
            return number
    except (TypeError, ValueError):
        pass
    raise CallFailed(f"'{name}' must be a number, 0 or more, but is {as_text(value)}", "final")


def read_documents(items: Any) -> list[Document]:
    if not isinstance(items, list) or any(isinstance(item, dict) and "id" not in item for item in items):
        raise CallFailed("'retrieved' must be a list of ids, or of mappings with 'id' and 'text'", "final")
    return [
        Document(as_text(item["id"]), as_text(item.get("text"))) if isinstance(item, dict) else Document(as_text(item))
        for item in items
    ]
