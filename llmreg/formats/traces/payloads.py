"""Finding the messages, arguments and documents in what a span recorded. `formats.reading` reads the messages."""

from typing import Any

from llmreg.core.errors import SampleError
from llmreg.core.messages import Message, ToolUse
from llmreg.core.text import as_text, to_json
from llmreg.core.transcript import Document
from llmreg.formats.base import Unreadable
from llmreg.formats.langchain import fields_of
from llmreg.formats.parts import tool_use
from llmreg.formats.reading import is_chat, is_message, is_reply, read_messages, read_reply, refuse_unknown_reply
from llmreg.formats.stops import stop_reason
from llmreg.formats.traces.span import Span, decoded, first_of
from llmreg.formats.turns import with_reasoning_apart

INPUT_KEYS = ("input", "question", "query", "prompt", "message")
OUTPUT_KEYS = ("output", "answer", "response", "reply", "completion")
NOT_RECORDED = "its content was not recorded. Switch on the capture of messages in the instrumentation"
_LABELS = {"role", "finish_reason", "name"}  # what a message still has when its content is withheld


def _read(items: list[Any]) -> list[Message]:
    if any(map(_is_withheld, items)):
        raise SampleError(NOT_RECORDED)
    return read_messages(items)


def _is_withheld(item: Any) -> bool:
    has_no_text = isinstance(item, dict) and "role" in item and item.get("content") is None
    return has_no_text and not any(item[key] for key in item.keys() - _LABELS)


def sent_to_model(span: Span) -> list[Message]:
    value, instructions = decoded(span.input), []
    if isinstance(value, dict):
        if system := first_of(value, "system", "instructions"):
            instructions = [{"role": "system", "content": system}]
        value = first_of(value, "messages", "input", "contents", "prompt", "prompts") or value
    if isinstance(value, list) and len(value) == 1 and not is_chat(value) and not isinstance(value[0], dict):
        value = value[0]  # LangChain records a batch of one
    if not value:
        raise SampleError(NOT_RECORDED)
    if isinstance(value, str):
        value = [{"role": "user", "content": value}]
    if not isinstance(value, list):
        raise Unreadable(value)
    return _read([*instructions, *value])


def said_by_model(span: Span) -> list[Message]:
    value, reason = decoded(span.output), span.finish_reason
    match value:
        case None | []:
            raise SampleError(NOT_RECORDED)
        case {"generations": [[generation, *_], *_]} | {"generations": [generation, *_]}:  # LangChain's
            reason = reason or (generation.get("generation_info") or {}).get("finish_reason")
            messages = _read([generation.get("message") or {"role": "assistant", "content": generation["text"]}])
        case _:
            messages = _messages_in(value) or [Message.of("assistant", as_text(span.output))]
    if messages[-1].stop == "finished":
        messages[-1].stop = stop_reason(reason)
    return [with_reasoning_apart(each) if each.role == "assistant" else each for each in messages]


def _messages_in(value: Any) -> list[Message]:
    """None, if the value is text or data."""
    if is_reply(value):
        return read_reply(value).messages
    listed = value if isinstance(value, list) else [value]
    if is_chat(listed) or any(isinstance(item, dict) and item.get("role") == "assistant" for item in listed):
        return _read(listed)
    refuse_unknown_reply(value)
    return []


def asked_of_application(span: Span) -> list[Message] | str:
    """The chat or the text among the arguments of the application's own function. Empty if there is neither."""
    value = _arguments(span)
    candidates = [value]
    if isinstance(value, dict):
        candidates = [first_of(value, *INPUT_KEYS), *(each for key, each in value.items() if key != "context")]
    elif isinstance(value, list):
        candidates += value
    if chat := next((each for each in candidates if is_chat(each)), None):
        return _read(chat)
    return next((each for each in candidates if isinstance(each, str)), "")


def context_of(span: Span) -> str:
    arguments = _arguments(span)
    return as_text(arguments.get("context") or None) if isinstance(arguments, dict) else ""


def said_by_application(span: Span, replies: list[Message]) -> list[Message]:
    """Messages that end with its answer. Data in which no answer stands out is itself the answer."""
    written = span.output
    value = decoded(written)
    for reply in reversed(replies):  # a model's structured answer is not taken apart, nor its text left in quotes
        if reply.content and (value == decoded(reply.content) or written == to_json(reply.content)):
            return [Message.of("assistant", reply.content)]
    if isinstance(value, dict) and not (is_reply(value) or is_message(value)):
        inner = first_of(value, *OUTPUT_KEYS, "messages")
        if inner is not None:
            written = value = inner
    return _messages_in(value) or [Message.of("assistant", as_text(written))]


def _arguments(span: Span) -> Any:
    match decoded(span.input):
        case {"args": [], "kwargs": named}:  # as decorators record a function's call
            return named
        case {"args": list(positional), "kwargs": dict(named)}:
            return {str(place): each for place, each in enumerate(positional)} | named
        case value:
            return value


def call_of_tool(span: Span) -> ToolUse:
    if span.input is None:
        return ToolUse(span.name, "", span.call_id, "the arguments were not recorded")
    return tool_use(span.name, _arguments(span), span.call_id)


def result_of_tool(span: Span) -> str | None:
    value = decoded(span.output)
    if isinstance(value, dict) and "tool_call_id" in (message := fields_of(value)):  # LangChain's ToolMessage
        return as_text(message.get("content"))
    return None if span.output is None else as_text(span.output)


def query_of(span: Span) -> str:
    asked = asked_of_application(span)
    return asked if isinstance(asked, str) else ""


def documents_of(span: Span) -> list[Document] | None:
    """None where they were not recorded. One that has no id is known by its place."""
    value = decoded(span.output)
    if isinstance(value, dict):
        value = first_of(value, "documents", "context", "results")
    if isinstance(value, str):
        value = [value]
    if not isinstance(value, list):
        return None
    documents = []
    for place, item in enumerate(value, 1):
        fields = fields_of(item) if isinstance(item, dict) else {"text": item}
        metadata = decoded(fields.get("metadata"))
        named = metadata if isinstance(metadata, dict) else {}
        name = named.get("id") or fields.get("id") or named.get("source") or place
        documents.append(Document(as_text(name), as_text(first_of(fields, "page_content", "text", "content"))))
    return documents


def tools_offered(span: Span) -> list[dict[str, Any]] | None:
    """Each as `{name, description, parameters}`. None unless every one was recorded with its schema."""
    request = decoded(span.input)
    offered = span.tools or (request.get("tools") if isinstance(request, dict) else None)
    tools = []
    if isinstance(offered, list):
        for tool in offered:
            fields = tool.get("function") or tool if isinstance(tool, dict) else {}
            schema = decoded(first_of(fields, "parameters", "input_schema"))
            if not (fields.get("name") and isinstance(schema, dict)):
                return None
            tools.append(
                {"name": fields["name"], "description": as_text(fields.get("description")), "parameters": schema}
            )
    return tools or None
