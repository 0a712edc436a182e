"""Chat messages and replies in the OpenAI and Anthropic formats."""

import json
from collections.abc import Iterable
from typing import Any

from llmreg.core.text import as_text, to_json, well_formed
from llmreg.core.types import Message, ToolCall
from llmreg.providers.endpoint import CallFailed, Reply, http_failure


def split_reasoning(text: str) -> tuple[str, str]:
    """Part an answer from the thinking before it. Some chat templates swallow the opening tag."""
    if "think" not in text:
        return text, ""
    for opening, closing in (("<think>", "</think>"), ("<thinking>", "</thinking>")):
        before, closed, after = text.partition(closing)
        if before.lstrip().startswith(opening) or (closed and opening not in before):
            return after.lstrip(), before.strip().removeprefix(opening).strip()
    return text, ""


def _text_of(content: Any) -> str:
    if isinstance(content, list) and all(isinstance(part, dict) and "type" in part for part in content):
        return "".join(as_text(part.get("text")) for part in content if "text" in part["type"])
    return as_text(content)


def _openai_call(call: dict[str, Any]) -> ToolCall:
    function = call.get("function", call)
    name, arguments, call_id = as_text(function["name"]), function.get("arguments") or {}, as_text(call.get("id"))
    if isinstance(arguments, str):
        try:
            arguments = json.loads(well_formed(json.dumps(json.loads(arguments), ensure_ascii=False)))
        except (ValueError, RecursionError):
            return ToolCall(name, arguments, call_id, problem="the arguments are not valid JSON")
    return ToolCall(name, arguments, call_id)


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
        calls = tuple(_openai_call(call) for call in message.get("tool_calls") or ())
        if content is None and not calls and finish != "length":
            kind = "final" if finish == "content_filter" else "passing"
            raise CallFailed(f"the reply has no content (finish reason: {finish})", kind)
        text, thought = split_reasoning(_text_of(content))
        reasoning = as_text(message.get("reasoning_content") or message.get("reasoning")).strip() or thought
        blocks = message.get("thinking_blocks")
        return Reply(
            text=text.lstrip() if reasoning else text,
            tool_calls=calls,
            reasoning=reasoning,
            truncated=finish == "length",
            served=as_text(body.get("model")),
            echo={"thinking_blocks": blocks} if blocks and calls else None,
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
        if not message.tool_calls:
            wire.append({"role": message.role, "content": message.content})
            continue
        calls = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": _arguments(call)}}
            for call in message.tool_calls
        ]
        wire.append({"role": message.role, "content": message.content or None, "tool_calls": calls})
        wire += ({"role": "tool", "tool_call_id": call.id, "content": call.result or ""} for call in message.tool_calls)
    return wire


def _arguments(call: ToolCall) -> str:
    # Providers refuse a history that holds the broken JSON which their own model wrote.
    return to_json(call.args) if isinstance(call.args, dict) else "{}"


def from_wire(wire: Any) -> list[Message]:
    """Read OpenAI- or Anthropic-format messages. A result goes to the latest unanswered call with its id."""
    messages: list[Message] = []
    unanswered: list[ToolCall] = []

    def answer(call_id: Any, content: Any) -> None:
        for index, call in enumerate(unanswered):
            if call.id == as_text(call_id):
                unanswered.pop(index).result = _text_of(content)
                return

    try:
        for item in wire:
            role, content = as_text(item["role"]), item.get("content")
            if role in ("tool", "function"):
                answer(item.get("tool_call_id"), content)
                continue
            calls = [_openai_call(call) for call in item.get("tool_calls") or ()]
            if item.get("function_call"):
                calls.append(_openai_call(item["function_call"]))
            blocks = content if isinstance(content, list) else []
            results = [block for block in blocks if block.get("type") == "tool_result"]
            for block in results:
                answer(block["tool_use_id"], block.get("content"))
            calls += (
                ToolCall(as_text(block["name"]), block.get("input", {}), as_text(block.get("id")))
                for block in blocks
                if block.get("type") == "tool_use"
            )
            # Text beside a tool's result is the harness's remark, and starts no new turn.
            if not results:
                text = _text_of(content)
                messages.append(Message(role, split_reasoning(text)[0] if role == "assistant" else text, tuple(calls)))
                unanswered[:0] = calls
    except (AttributeError, LookupError, TypeError):
        raise CallFailed("'messages' is not a list of OpenAI- or Anthropic-format messages", "final") from None
    return messages
