"""Reading what an application or a recording gives back."""

import contextlib
import math
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from llmreg.core.errors import SampleError
from llmreg.core.messages import Message, Reasoning, Stop, Text, ToolUse
from llmreg.core.text import as_text, excerpt
from llmreg.formats.reading import (
    Exchange,
    is_chat,
    is_content,
    is_message,
    is_reply,
    read_conversation,
    read_messages,
    read_reply,
    refuse_unknown_reply,
)
from llmreg.formats.stops import stop_reason
from llmreg.providers.endpoint import MAX_REPLY_BYTES, CallFailed, Reply
from llmreg.targets.answer_fields import CALL_LIST_KEYS, STOP_KEYS, answer_fields, reported_error
from llmreg.targets.documents import read_documents
from llmreg.targets.worker.objects import NotData, to_plain

_TOKENS_IN = ("prompt_tokens", "input_tokens", "inputTokens", "promptTokens")
_TOKENS_OUT = ("completion_tokens", "output_tokens", "outputTokens", "completionTokens")


def read_answer(value: Any, written: str | None = None, is_object: bool | None = None) -> Reply:
    """Anything that docs/answers.md lists. `written` is the text that the value was parsed from, if there is one.

    With `is_object`, the value has been through `to_plain` already, and that says whether it was other than a mapping.
    """
    try:
        data = value
        if is_object is None:
            data = to_plain(value)
            is_object = not isinstance(value, Mapping)
        if data is None:
            raise SampleError("the answer is None (NoneType). Return text, or a mapping with 'output'.")
        refuse_unknown_reply(data)
        fields = answer_fields(data, is_object)
        return _read_fields(fields or {"output": written or as_text(data)})
    except (NotData, SampleError) as error:
        raise CallFailed(str(error), "final") from None


def _read_fields(fields: dict[str, Any]) -> Reply:
    output = fields.get("output")
    error = fields.get("error") or fields.get("errors")
    if error and not any(fields.get(key) for key in ("output", "messages")):
        raise reported_error(error)
    shown = None if fields.get("messages") is None else read_conversation(fields["messages"])
    if given := _exchange_in(output):
        answer = _last_reply(given.messages)
        history = _joined(shown, given)
    else:
        answer = _answer_of(fields, shown.messages if shown else [])
        history = shown.messages if shown else None
    if error and not answer.content.strip():
        raise reported_error(error)
    if history is not None and not any(message.tool_calls for message in history):
        history = _with_listed_calls(history, fields)
    if len(answer.content) > MAX_REPLY_BYTES:
        raise SampleError(f"the answer is over the limit of {MAX_REPLY_BYTES >> 20} MB")
    if (stop := _stated_stop(fields)) != "finished":
        answer.stop = stop
    reply = Reply(answer, history=history, cost=amount(fields.get("cost"), "cost"))
    if given:
        reply.unanswered = _unanswered(given.messages)
    elif shown and output is None:
        reply.unanswered = _unanswered(shown.messages)
    reply.first_token = amount(fields.get("first_token"), "first_token")
    if fields.get("retrieved") is not None:
        reply.retrieved = read_documents(fields["retrieved"])
        reply.only_retrieved = output is None and not any(each.role == "assistant" for each in history or ())
    _add_usage(reply, fields.get("usage"), given or shown)
    return reply


def _exchange_in(output: Any) -> Exchange | None:
    if is_reply(output):
        return read_reply(output)
    if is_chat(output):
        return read_conversation(output)
    if is_message(output):
        return replace(read_conversation([output]), is_whole_run=False)
    if is_content(output):
        return replace(read_conversation([{"type": "ai", "content": output}]), is_whole_run=False)
    refuse_unknown_reply(output)
    return None


def _unanswered(messages: list[Message]) -> str | None:
    spoken = [message for message in messages if message.role in ("user", "assistant")]
    return spoken[-1].content if len(spoken) > 1 and spoken[-1].role == "user" else None


def _with_listed_calls(history: list[Message], fields: dict[str, Any]) -> list[Message]:
    """Some applications keep their calls in a list of their own, beside messages that hold only text."""
    listed = next((fields[key] for key in CALL_LIST_KEYS if fields.get(key) and isinstance(fields[key], list)), None)
    if listed is None:
        return history
    calls = Message("assistant", tuple(call for entry in listed for call in _listed_call(entry)))
    before_reply = len(history) - 1 if _ends_with_reply(history) else len(history)
    return [*history[:before_reply], calls, *history[before_reply:]]


def _listed_call(entry: Any) -> list[ToolUse]:
    match entry:
        case str(name):
            return [ToolUse(name, None, problem="the arguments are not shown")]
        case [{"tool": str(name), "tool_input": arguments}, _]:  # a LangChain agent's step
            return [ToolUse(name, arguments)]
    with contextlib.suppress(SampleError):
        return read_messages([{"role": "assistant", "tool_calls": [entry]}])[0].tool_calls
    raise SampleError(
        f"cannot read the tool call {excerpt(as_text(entry), 300)}, which 'messages' does not hold. "
        "Write each call as {name, args}, or put the list under 'metadata'"
    )


def _joined(shown: Exchange | None, given: Exchange) -> list[Message] | None:
    """The conversation under `messages`, with any calls that only the reply under `output` holds."""
    calls = [call for message in given.messages for call in message.tool_calls]
    if shown is None:
        # One reply with no call may be the last of a run that made many.
        return given.messages if calls or given.is_whole_run else None
    known = [call for message in shown.messages for call in message.tool_calls]
    return shown.messages if all(call in known for call in calls) else [*shown.messages, *given.messages]


def _answer_of(fields: dict[str, Any], messages: list[Message]) -> Message:
    output = fields.get("output")
    replied = any(message.role == "assistant" for message in messages)
    if output is None and (replied or fields.get("retrieved") is None):
        if fields.get("error") and not _ends_with_reply(messages):
            raise reported_error(fields["error"])
        return _last_reply(messages)
    if not _ends_with_reply(messages):
        return Message.of("assistant", as_text(output))
    last = _last_reply(messages)
    thoughts = [part for part in last.parts if isinstance(part, Reasoning)]
    return Message("assistant", (*thoughts, Text(as_text(output))), last.stop)


def _ends_with_reply(messages: list[Message]) -> bool:
    speakers = [message.role for message in messages if message.role in ("user", "assistant")]
    return speakers[-1:] == ["assistant"]


def _last_reply(messages: list[Message]) -> Message:
    """The model's last turn, without its calls. Some formats give a turn's text and its calls as separate items."""
    replies = [index for index, message in enumerate(messages) if message.role == "assistant"]
    if not replies:
        raise SampleError("the answer has no 'output', and no message from the assistant. Put its text under 'output'")
    index = last = replies[-1]
    while not messages[index].content and messages[index].tool_calls and index - 1 in replies:
        index -= 1
    thoughts = [part for part in messages[index].parts if isinstance(part, Reasoning)]
    stop = messages[index].stop if messages[last].stop == "finished" else messages[last].stop
    return Message("assistant", (*thoughts, Text(messages[index].content), *messages[index].attachments), stop)


def _stated_stop(fields: dict[str, Any]) -> Stop:
    truncated = as_text(fields.get("truncated")).lower()  # a table's cell is text
    if truncated in ("true", "1", "yes"):
        return "length"
    if truncated not in ("false", "0", "no", ""):
        raise SampleError(f"'truncated' must be true or false, but is {excerpt(truncated)}")
    stops = (stop_reason(fields[key]) for key in STOP_KEYS if isinstance(fields.get(key), str))
    return next((stop for stop in stops if stop != "finished"), "finished")


def _add_usage(reply: Reply, stated: Any, exchange: Exchange | None) -> None:
    """The application's own figures come first, since it may have made more calls than it shows."""
    if isinstance(stated, dict):
        reply.tokens_in, reply.tokens_out = _tokens(stated, _TOKENS_IN), _tokens(stated, _TOKENS_OUT)
    elif exchange and exchange.usage:
        reply.tokens_in, reply.tokens_out = exchange.usage.tokens_in, exchange.usage.tokens_out
        if reply.cost is None:
            reply.cost = exchange.usage.cost
    if exchange:
        reply.served = exchange.served


def _tokens(usage: dict[str, Any], names: tuple[str, ...]) -> int | None:
    number = amount(next((usage[name] for name in names if name in usage), None), "usage")
    return None if number is None else int(number)


def amount(value: Any, name: str) -> float | None:
    if value is None or value == "":
        return None
    try:
        if math.isfinite(number := float(value)) and number >= 0:
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise CallFailed(f"'{name}' must be a number, 0 or more, but is {as_text(value)}", "final")
