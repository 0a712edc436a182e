"""Chat messages and replies in the OpenAI and Anthropic formats."""

from collections.abc import Iterable
from typing import Any

from llmreg.core.messages import Message, Original, Reasoning, Stop, Text, ToolResult
from llmreg.core.text import as_text, to_json
from llmreg.formats.parts import sendable_arguments, tool_use
from llmreg.formats.reasoning import split_reasoning
from llmreg.providers.endpoint import CallFailed, Reply, http_failure


def parse_completion(body: Any) -> Reply:
    """Read a chat completion, whichever route it came by."""
    try:
        if error := body.get("error"):
            code = error.get("code") if isinstance(error, dict) else None
            raise http_failure(code if isinstance(code, int) and code >= 400 else 500, as_text(error), {})
        choice = body["choices"][0]
        message, finish = choice["message"], choice.get("finish_reason")
        if "error" in (finish, (choice.get("provider_specific_fields") or {}).get("native_finish_reason")):
            raise CallFailed("the model stopped with an error part way through its answer")
        extras = message.get("provider_specific_fields") or {}
        content = message.get("content") or message.get("refusal") or extras.get("refusal") or message.get("content")
        calls = tuple(
            tool_use(call["function"]["name"], call["function"].get("arguments"), call.get("id"))
            for call in message.get("tool_calls") or ()
        )
        if content is None and not calls and finish != "length":
            kind = "final" if finish == "content_filter" else "passing"
            raise CallFailed(f"the reply has no content (finish reason: {finish})", kind)
        text, thought = split_reasoning(as_text(content))
        reasoning = as_text(message.get("reasoning_content") or message.get("reasoning")).strip() or thought
        blocks = message.get("thinking_blocks")
        stops: dict[str, Stop] = {"length": "length", "content_filter": "filtered"}
        parts: Any = (
            *([Reasoning(reasoning)] if reasoning else []),
            Text(text.lstrip() if reasoning else text),
            *calls,
        )
        original = Original("litellm", {"thinking_blocks": blocks}) if blocks and calls else None
        return Reply(
            Message("assistant", parts, stops.get(finish, "finished"), original), served=as_text(body.get("model"))
        )
    except (AttributeError, LookupError, TypeError, ValueError):
        raise CallFailed(f"the reply is not a chat completion: {as_text(body)}") from None


def read_usage(body: Any) -> tuple[int, ...] | None:
    """Tokens in and out, and how many of those in were read from and written to the provider's own cache."""
    try:
        usage = body["usage"]
        details = usage.get("prompt_tokens_details")
        details = details if isinstance(details, dict) else {}
        counts = (usage.get("prompt_tokens"), usage.get("completion_tokens"))
        reused = (details.get("cached_tokens"), details.get("cache_creation_tokens"))
        # litellm turns no usage into zeros.
        return tuple(int(each or 0) for each in (*counts, *reused)) if any(counts) else None
    except (AttributeError, LookupError, TypeError, ValueError):
        return None


def to_wire(messages: Iterable[Message]) -> list[dict[str, Any]]:
    wire: list[dict[str, Any]] = []
    for message in messages:
        if message.role == "tool":
            results = (part for part in message.parts if isinstance(part, ToolResult))
            wire += ({"role": "tool", "tool_call_id": part.id, "content": part.text} for part in results)
        elif message.tool_calls:
            calls = [
                {
                    "id": c.id,
                    "type": "function",
                    "function": {"name": c.name, "arguments": to_json(sendable_arguments(c))},
                }
                for c in message.tool_calls
            ]
            echo = message.original.data if message.original and message.original.format == "litellm" else {}
            wire.append({"role": message.role, "content": message.content or None, "tool_calls": calls} | echo)
        else:
            wire.append({"role": message.role, "content": message.content})
    return wire
