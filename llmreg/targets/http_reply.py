"""Reading a web application's reply: text, a JSON document or a stream."""

import re
from http import HTTPStatus
from typing import Any

from llmreg.core.errors import SampleError
from llmreg.core.jsondata import is_cut_off_json
from llmreg.core.messages import Message, Reasoning, Text
from llmreg.core.text import as_text
from llmreg.formats import events as streamed
from llmreg.formats.base import ReportedError
from llmreg.formats.events import Event
from llmreg.formats.reading import is_choice, is_message, is_reply
from llmreg.formats.streams.answer import Selection, read_stream, seen_names
from llmreg.formats.streams.general import value_at
from llmreg.formats.streams.langchain import with_calls_from
from llmreg.formats.streams.names import is_about_tools
from llmreg.formats.streams.providers import PROVIDER_STREAMS
from llmreg.providers.endpoint import CallFailed, Reply, http_failure
from llmreg.providers.http import HttpReply, parse_json
from llmreg.targets.answers import read_answer
from llmreg.targets.http_parts import parts_of, require_no_error, stop_around
from llmreg.targets.http_spec import HttpSpec

_JSON_LINES = re.compile("ndjson|jsonl|json-lines|stream\\+json")
_PROLOGUE = r"\s*(?:<\?xml[^>]*>\s*|<!--.*?-->\s*)*+"
_PAGE = re.compile(_PROLOGUE + r"<(?:!doctype\s+html|html|head|body)[\s>]", re.IGNORECASE | re.DOTALL)
# Flask and Express call any text `text/html`, so that type makes a page only of what opens with HTML's own markup.
_MARKUP = re.compile(
    _PROLOGUE + r"<(?:title|meta|link|script|style|form|main|div|center|h\d|p|pre|a|b|br|span|table|i?frame)[\s/>]",
    re.IGNORECASE | re.DOTALL,
)
# As S3, Azure, API gateways and SOAP write a failure. An element that is empty, false or 0 reports none.
_XML_WRAPPER = r"<[\w:.-]*(?:envelope|response|result)\b[^>]*>\s*(?:<[\w:-]*header\b.*?)?(?:<[\w:-]*body\b[^>]*>\s*)?"
_XML_ERROR = re.compile(
    rf"{_PROLOGUE}(?:{_XML_WRAPPER})?<(?:[\w.-]+:)?(?:\w*errors?(?:response)?|fault|\w*exception|problem(?= xmlns))"
    r"(?:\s[^>]*)?(?<!/)>(?!\s*(?:</|false<|0<))",
    re.IGNORECASE | re.DOTALL,
)


def read_reply(response: HttpReply, spec: HttpSpec) -> Reply:
    """Raises `CallFailed` for a reply that is no answer."""
    try:
        return _read(response, spec)
    except CallFailed:
        raise
    except SampleError as error:
        status = error.status if isinstance(error, ReportedError) else None
        kind = http_failure(status, "", {}).kind if status else "final"
        # The request was accepted, so a status such as 401 is that of the application's own provider.
        raise CallFailed(str(error), kind if kind in ("passing", "throttled") else "final") from None


def _read(response: HttpReply, spec: HttpSpec) -> Reply:
    charset = response.charset or "utf-8"
    try:
        decoded = response.body.decode(charset)
    except (ValueError, LookupError) as error:
        raise SampleError(
            f"the reply cannot be read as {charset}; its Content-Type must name its charset: {error}"
        ) from None
    text = decoded.removeprefix("\ufeff")
    if not text.strip():
        raise SampleError(f"the reply is empty (HTTP {response.status}); the answer must be in its body")
    if _PAGE.match(text) or ("html" in response.content_type and _MARKUP.match(text)):
        raise SampleError(f"the reply is an HTML page, not an answer: {text}")
    if _XML_ERROR.match(text):
        raise SampleError(f"the application reported an error: {text}")

    if (events := _events(text, response.content_type)) is not None:
        reply, first_text_end = _from_stream(events, text, spec)
    elif response.status == HTTPStatus.ACCEPTED:
        raise SampleError(f"the request was accepted for later (HTTP 202), so the reply is no answer: {text}")
    else:
        reply, first_text_end = _from_body(text, response.content_type, spec)
    size = len(decoded[: first_text_end + len(decoded) - len(text)].encode(charset, "replace"))
    reply.first_token = next((at for so_far, at in response.arrivals if so_far >= size), response.arrivals[-1][1])
    return reply


def _from_body(text: str, content_type: str, spec: HttpSpec) -> tuple[Reply, int]:
    """As `_from_stream`. Plain text can be shown as it comes, and a document only once it is whole."""
    document = streamed.json_value(text)
    is_promised = "json" in content_type or content_type == "text/event-stream"
    if is_promised or spec.output or (spec.paths and isinstance(document, dict)) or is_reply(document):
        return _from_document(parse_json(text) if document is None else document, text, spec), len(text)
    if document is None and is_cut_off_json(text):
        raise SampleError(f"the reply is JSON that breaks off before its end: {text}")
    if isinstance(document, dict):
        others = {key: value for key, value in document.items() if key != "errors"}
        require_no_error(document, document.get("output", others), spec)
    return _reply({"output": text}, text, spec), len(text) - len(text.lstrip()) + 1


def _events(text: str, content_type: str) -> list[Event] | None:
    """The body decides, since streams are often sent under another type, and whole replies under that of a stream."""
    if streamed.is_server_sent(text):
        return streamed.server_sent_events(text)
    if streamed.is_coded_lines(text) or streamed.is_json_lines(text) or _JSON_LINES.search(content_type):
        return streamed.json_lines(text)
    document = streamed.json_value(text)
    if content_type == "text/event-stream" and not isinstance(document, dict | list):
        return streamed.server_sent_events(text)
    if isinstance(document, list):  # Gemini streams as one JSON list, unless it is asked for server-sent events
        chunks = [Event("", as_text(chunk), chunk, len(text)) for chunk in document]
        if any(each.is_stream(chunks[:1]) for each in PROVIDER_STREAMS):
            return chunks
    return None


def _from_stream(events: list[Event], text: str, spec: HttpSpec) -> tuple[Reply, int]:
    """The reply, and how many characters had come with the first piece of its answer."""
    answer = read_stream(events, Selection(spec.output, spec.events, spec.snapshots))
    joined = answer.joined
    parts = _parts_of_events(events, answer.own_events, spec) | {"output": joined.text}
    if joined.text is None and (spec.output or spec.events or not (parts.get("messages") or "retrieved" in parts)):
        raise SampleError(
            f"no answer at {spec.output or '$.output'} in the stream's events (seen: {seen_names(events)}). "
            f"Set 'output' to the JSONPath of the text, or 'events' to the names of the events that hold it: {text}"
        )
    reply = _reply(parts, text, spec)
    if reply.history is None:
        reply.history = joined.messages
    else:
        reply.history = _with_streamed_calls(reply.history, joined.messages, answer.own_events)
    if joined.reasoning:
        reply.message.parts = (Reasoning(joined.reasoning), *reply.message.parts)
    if joined.stop != "finished":
        reply.message.stop = joined.stop
    if joined.usage and reply.tokens_in is None:
        reply.tokens_in, reply.tokens_out = joined.usage.tokens_in, joined.usage.tokens_out
    return reply, answer.first_text_end


def _with_streamed_calls(
    listed: list[Message], streamed_messages: list[Message] | None, own_events: list[Event]
) -> list[Message] | None:
    """The `messages` of an event may leave out the calls that other events showed."""
    called = {call.name for message in listed for call in message.tool_calls}
    if streamed_messages is None:
        has_unread_calls = not called and any(map(is_about_tools, own_events))
        return None if has_unread_calls else listed
    if all(call.name in called for message in streamed_messages for call in message.tool_calls):
        return listed
    return with_calls_from(listed, streamed_messages)


def _parts_of_events(events: list[Event], own_events: list[Event], spec: HttpSpec) -> dict[str, Any]:
    """Every event's messages count. For the other parts, the last event that has one wins."""
    parts: dict[str, Any] = {}
    own = set(map(id, own_events))
    for event in filter(lambda event: event.fields, events):
        found = parts_of(event.fields, spec, by_key=id(event) in own)
        if (earlier := parts.get("messages")) and found.get("messages", earlier)[: len(earlier)] != earlier:
            found["messages"] = earlier + found["messages"]
        parts |= {part: value for part, value in found.items() if value != [] or part not in parts}
    return parts


def _from_document(document: Any, text: str, spec: HttpSpec) -> Reply:
    parts = parts_of(document, spec)
    if spec.output:
        output = value_at(spec.output, document)
    elif isinstance(document, dict) and not is_message(document):
        output = document.get("output")
    else:
        output = document
    require_no_error(document, parts.get("messages") if output is None else output, spec)
    if is_reply(document) and not (spec.output and is_choice(document)):
        reply = _reply(parts | {"output": document}, text, spec)
        if spec.output and output is not None:
            thoughts = (part for part in reply.message.parts if isinstance(part, Reasoning))
            reply.message.parts = (*thoughts, Text(read_answer({"output": output}).text))
        elif spec.output and reply.text and reply.message.stop != "refused":
            raise _nothing_at(spec.output, text)
        return reply
    if output is None and (spec.output or not (parts.get("messages") or "retrieved" in parts)):
        raise _nothing_at(spec.output or "$.output (set 'output' to the JSONPath of the answer)", text)
    reply = _reply(parts | {"output": output}, text, spec)
    if (stop := stop_around(document, spec.output)) != "finished":
        reply.message.stop = stop
    return reply


def _reply(parts: dict[str, Any], text: str, spec: HttpSpec) -> Reply:
    if spec.messages and "messages" not in parts:  # or it would be graded as an answer with no calls
        raise _nothing_at(spec.messages, text)
    session = parts.pop("session", None)
    reply = read_answer(parts)
    reply.session = as_text(session)
    return reply


def _nothing_at(path: str, text: str) -> SampleError:
    return SampleError(f"nothing at {path} in the reply: {text}")
