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
from llmreg.formats.stops import REASON_KEYS, Unfinished, stop_reason

KNOWN_FORMATS = (
    "OpenAI Chat Completions and Responses, Anthropic, Gemini, Bedrock Converse, the Vercel AI SDK, LangChain "
    "and pydantic-ai"
)
_PROVIDERS = ("openai_chat", "anthropic", "openai_responses", "gemini", "bedrock")
_PLAIN_ROLES = ("system", "developer", "user", "assistant")
_ROLES = (*_PLAIN_ROLES, "model", "tool", "function", "human", "ai")
_BODY_KEYS = {"content", "parts", "tool_calls", "function_call", "refusal", "toolInvocations"}
_HOSTED_CALLS = ("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call")
_TEXT_BLOCK_KEYS = {"type", "text", "citations", "annotations", "id", "index", "extras", "phase", "parsed_output"}
# A whole reply has one of these, so other mappings are turned away before any format is imported.
_REPLY_KEYS = {"choices", "object", "stop_reason", "stopReason", "candidates", "promptFeedback", "prompt_feedback"}
_PIECE_OF_A_STREAM = "the answer is a piece of a stream, or a list of them. Return the whole text or the final reply."


class Exchange(Record):
    """The messages that a reply or a run holds, and what they took."""

    messages: list[Message]
    usage: TokenUsage | None = None
    served: str = ""
    is_whole_run: bool = True  # a model's one reply may be the last of many


@cache
def _format(name: str) -> Any:
    return import_module(f"llmreg.formats.{name}")


def is_chat(value: Any) -> bool:
    """One message is enough: a mistake in another is then an error, and does not turn the chat into data."""
    if not isinstance(value, list):
        return False
    return any(is_message(item) or is_reply(item) for item in value) or _is_chat_of_pairs(value)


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
    return _is_responses_item(item) or _framework_of(item) is not None


def _is_responses_item(item: dict[str, Any]) -> bool:
    kind = as_text(item.get("type"))
    if kind == "reasoning":
        return "id" in item and isinstance(item.get("summary"), list)
    if kind.startswith("mcp_"):
        return "server_label" in item
    return kind in _HOSTED_CALLS or ("call_id" in item and kind.endswith(("_call", "_call_output")))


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
    unfinished: Unfinished | None = None
    settled = _settled_approvals(items)
    for number, item in enumerate(items, 1):
        if item in settled:
            continue
        try:
            read, failure = _read_even_if_unfinished(item)
        except Unreadable as error:
            raise _explained(error, f"message {number}") from None
        if any(message.role == "assistant" for message in read):
            unfinished = failure  # a paused turn may be resumed, and a failed one tried again
        messages += read
    if unfinished:
        raise unfinished
    return messages


def _settled_approvals(items: list[Any]) -> list[Any]:
    has_any = any(isinstance(item, dict) and "approval_request_id" in item for item in items)
    return list(_format("openai_items").settled_approvals(items)) if has_any else []


def _read_even_if_unfinished(item: Any) -> tuple[list[Message], Unfinished | None]:
    if _is_plain(item):
        return [Message(item["role"], (Text(item["content"]),))], None
    try:
        return _read_item(item), None
    except Unfinished as error:
        return _read_item(_as_finished(item)), error


def _as_finished(fields: Any) -> Any:
    """A message whose stop reason is overwritten, wherever its format keeps that."""
    if not isinstance(fields, dict):
        return fields
    inner = {key: _as_finished(fields[key]) for key in fields.keys() & {"kwargs", "data", "response_metadata"}}
    return fields | inner | {key: "stop" for key in REASON_KEYS if fields.get(key)}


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
    if is_reply(item) and not is_message(item):
        return read_reply(item).messages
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
    if messages and isinstance(items[-1], dict) and items[-1].get("type") == "reasoning":
        messages[-1].stop = "length"  # Responses ends so when the model runs out of tokens before it answers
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


def is_choice(value: Any) -> bool:
    """Whether this is only a message with its stop reason, which an application's own reply may resemble."""
    return _format_of_reply(value) == "choice"


def _format_of_reply(value: Any) -> str | None:
    if not isinstance(value, dict):
        return None
    if value.keys() & {"steps", "finishReason"} and _format("vercel").is_result(value):
        return "vercel"
    providers = _PROVIDERS if value.keys() & _REPLY_KEYS else ()
    if name := next((name for name in providers if _format(name).is_reply(value)), None):
        return name
    return "choice" if _message_of_choice(value) else None


def _message_of_choice(value: dict[str, Any]) -> dict[str, Any] | None:
    """A message with its stop reason beside it: OpenAI's choice, Gemini's candidate, or Ollama's or Cohere's reply."""
    if not value.keys() & REASON_KEYS:
        return None
    if isinstance(value.get("response"), str) and value.keys() >= {"model", "done"}:  # Ollama's `generate`
        return {"role": "assistant", "content": value["response"]}
    held = (value.get("message"), value.get("content"))
    return next((each for each in held if isinstance(each, dict) and each.get("role") in ("assistant", "model")), None)


def _read_choice(choice: dict[str, Any]) -> Exchange:
    if choice.get("done") is False:
        raise SampleError(_PIECE_OF_A_STREAM)
    stop = stop_reason(next((choice[key] for key in REASON_KEYS if choice.get(key)), None))
    messages = read_messages([_message_of_choice(choice)])
    if stop != "finished":
        messages[-1].stop = stop
    return Exchange(messages, is_whole_run=False)


def refuse_unknown_reply(value: Any) -> None:
    """What a model's API sent, in a form that no format reads, is no structured answer."""
    for item in value if isinstance(value, list) else [value]:
        match item:
            case {"object": "chat.completion.chunk"} | {"type": "content_block_delta" | "response.output_text.delta"}:
                raise SampleError(_PIECE_OF_A_STREAM)
            case {"object": "text_completion"} | {"generations": list(), "llm_output": _}:
                raise _explained(Unreadable(item), "the reply")


def read_reply(body: dict[str, Any]) -> Exchange:
    """A provider's whole reply or a `generateText` result, as an application handed it on."""
    try:
        name = _format_of_reply(body)
        if name is None:
            raise Unreadable(body)
        if name == "choice":
            return _read_choice(body)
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
    return Exchange([*read_messages(earlier), message], completion.usage, completion.served, bool(earlier))


def _items_of_reply(name: str, body: dict[str, Any]) -> Any:
    match name:
        case "openai_chat":
            return [{"role": "assistant"} | body["choices"][0]["message"]]
        case "openai_responses":
            settled = _settled_approvals(body["output"])
            return [item for item in body["output"] if item not in settled]
        case "gemini":
            return [body["candidates"][0]["content"] | {"role": "model"}]
        case "bedrock":
            return [body["output"]["message"]]
    return [body]
