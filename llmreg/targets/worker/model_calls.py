"""Telling a request to a model from an application's other traffic."""

from __future__ import annotations

from typing import Any

# How each API's path ends, and the keys of which its body has all.
_APIS = (
    ("/chat/completions", ("messages",), "openai_chat"),
    ("/responses", ("model", "input"), "openai_responses"),
    ("/responses", ("prompt", "input"), "openai_responses"),
    ("/v1/messages", ("model", "messages"), "anthropic"),
    (":generateContent", ("contents",), "gemini"),
    (":streamGenerateContent", ("contents",), "gemini"),
    ("/embeddings", ("model", "input"), "embeddings"),
    (":embedContent", ("content",), "embeddings"),
    (":batchEmbedContents", ("requests",), "embeddings"),
)
_ENDINGS = tuple(ending for ending, _, _ in _APIS)


def may_be_model_call(method: str, path: str) -> bool:
    """A quick look, before the body is read."""
    return method.upper() == "POST" and path.endswith(_ENDINGS)


def api_of(path: str, body: Any) -> str | None:
    """The name of a module of `llmreg.formats`, or "embeddings". None for anything else."""
    if not isinstance(body, dict) or body.get("background"):  # the answer to that is fetched later, by its id
        return None
    return next((api for ending, keys, api in _APIS if path.endswith(ending) and all(k in body for k in keys)), None)
