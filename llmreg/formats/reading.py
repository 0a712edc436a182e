"""Reading messages and replies in whichever format they come. Each format is imported when it is first tried."""

import contextlib
from functools import cache
from importlib import import_module
from typing import Any

from llmreg.core.errors import SampleError
from llmreg.core.messages import Message, Text
from llmreg.core.text import as_text, excerpt
from llmreg.core.types import Record
from llmreg.formats.base import Completion, TokenUsage, Unreadable

KNOWN_FORMATS = (
    "OpenAI Chat Completions and Responses, Anthropic, Gemini, Bedrock Converse, the Vercel AI SDK, LangChain "
    "and pydantic-ai"
)
_PROVIDERS = ("openai_chat", "anthropic", "openai_responses", "gemini", "bedrock")
_PLAIN_ROLES = ("system", "developer", "user", "assistant")
_ROLES = (*_PLAIN_ROLES, "model", "tool", "function", "human", "ai")
_BODY_KEYS = {"content", "parts", "tool_calls", "function_call", "refusal", "toolInvocations"}
_TEXT_BLOCK_KEYS = {"type", "text", "citations", "annotations", "id", "index", "extras", "phase", "parsed_output"}
# A whole reply has one of these, so other mappings are turned away before any format is imported.
_REPLY_KEYS = {"choices", "object", "stop_reason", "stopReason", "candidates", "promptFeedback", "prompt_feedback"}


class Exchange(Record):
    """The messages that a reply or a run holds, and what they took."""

    messages: list[Message]
    usage: TokenUsage | None = None
    served: str = ""


@cache
def _format(name: str) -> Any:
    return import_module(f"llmreg.formats.{name}")


def is_chat(value: Any) -> bool:
    """One message is enough: a mistake in another is then an error, and does not turn the chat into data."""
    return isinstance(value, list) and (any(is_message(item) for item in value) or _is_chat_of_pairs(value))


def _is_chat_of_pairs(items: list[Any]) -> bool:
    """A table's rows are pairs too, so each must open with a role, and the assistant must speak."""
    are_pairs = all(isinstance(item, list) and len(item) == 2 and item[0] in _ROLES for item in items)
    return are_pairs and any(role in ("ai", "assistant") for role, _ in items)


def is_message(item: Any) -> bool:
    """Whether this is meant as a message. It may still be unreadable."""
    if not isinstance(item, dict):
        return False
    if item.get("role") in _ROLES and item.keys() & _BODY_KEYS:
        return True
    if "call_id" in item and as_text(item.get("type")).endswith(("_call", "_call_output")):  # an item of Responses
        return True
    return _framework_of(item) is not None


def is_langchain(items: Any) -> bool:
    return isinstance(items, list) and any(_framework_of(item) == "langchain" for item in items)


def _framework_of(item: Any) -> str | None:
    if not isinstance(item, dict):
        return None
    if "kind" in item and _format("pydantic_ai").is_message(item):
        return "pydantic_ai"
    if ("type" in item or item.get("role") in ("human", "ai")) and _format("langchain").is_message(item):
        return "langchain"
    return None


def read_messages(items: Any) -> list[Message]:
    """A conversation, whose items may each be in any format."""
    if not isinstance(items, list):
        raise SampleError(f"'messages' must be a list of messages, but is {excerpt(as_text(items))}")
    messages: list[Message] = []
    for number, item in enumerate(items, 1):
        if _is_plain(item):
            messages.append(Message(item["role"], (Text(item["content"]),)))
            continue
        try:
            messages += _read_item(item)
        except Unreadable as error:
            raise _explained(error, f"message {number}") from None
    return messages


def _is_plain(item: Any) -> bool:
    return (
        isinstance(item, dict)
        and len(item) == 2
        and item.get("role") in _PLAIN_ROLES
        and isinstance(item.get("content"), str)
    )


def _explained(error: Unreadable, where: str) -> SampleError:
    return SampleError(f"{error} in {where}. The known formats are {KNOWN_FORMATS}.")


def _read_item(item: Any) -> list[Message]:
    if isinstance(item, list):
        return list(_format("langchain").read_pair(item))
    if not isinstance(item, dict):
        raise Unreadable(item)
    framework = _framework_of(item)
    failures = []
    for name in (framework,) if framework else (*_PROVIDERS, "vercel"):
        try:
            return list(_format(name).read_message(item))
        except Unreadable as error:
            failures.append(error)
    # The format that got furthest is most likely the one that was meant.
    written = as_text(item)
    raise max(failures, key=lambda error: written.find(as_text(error.part).strip("{}")))


def read_conversation(items: Any) -> Exchange:
    messages = read_messages(items)
    return Exchange(messages, _format("langchain").turn_usage(items) if is_langchain(items) else None)


def is_content(value: Any) -> bool:
    """Whether this is a reply's list of blocks, without the message round it."""
    if not isinstance(value, list) or not all(isinstance(block, dict) and "type" in block for block in value):
        return False
    return any(
        (block["type"] == "text" and "text" in block and block.keys() <= _TEXT_BLOCK_KEYS)
        or (block["type"] == "tool_use" and "input" in block)
        or (block["type"] == "thinking" and "thinking" in block)
        for block in value
    )


def is_reply(value: Any) -> bool:
    return _format_of_reply(value) is not None


def _format_of_reply(value: Any) -> str | None:
    if not isinstance(value, dict):
        return None
    if value.keys() & {"steps", "finishReason"} and _format("vercel").is_result(value):
        return "vercel"
    if value.keys() & _REPLY_KEYS:
        return next((name for name in _PROVIDERS if _format(name).is_reply(value)), None)
    return None


def read_reply(body: dict[str, Any]) -> Exchange:
    """A provider's whole reply or a `generateText` result, as an application handed it on."""
    try:
        name = _format_of_reply(body)
        if name is None:
            raise Unreadable(body)
        if name == "vercel":
            return Exchange(*_format(name).read_result(body))
        completion: Completion = _format(name).read_reply(body)
    except Unreadable as error:
        raise _explained(error, "the reply") from None
    message = completion.message
    # A format sets think tags apart, but what an application hands on is graded whole.
    with contextlib.suppress(Unreadable, LookupError, TypeError):  # a reply that was filtered may hold no message
        read = [each for item in _items_of_reply(name, body) for each in _format(name).read_message(item)]
        message = Message("assistant", tuple(part for each in read for part in each.parts), message.stop)
    # Google's client runs Python functions by itself, and lists those calls beside the last reply.
    earlier = body.get("automatic_function_calling_history") or body.get("automaticFunctionCallingHistory") or []
    return Exchange([*read_messages(earlier), message], completion.usage, completion.served)


def _items_of_reply(name: str, body: dict[str, Any]) -> Any:
    match name:
        case "openai_chat":
            return [{"role": "assistant"} | body["choices"][0]["message"]]
        case "openai_responses":
            return body["output"]
        case "gemini":
            return [body["candidates"][0]["content"] | {"role": "model"}]
        case "bedrock":
            return [body["output"]["message"]]
    return [body]
