"""OpenAI's Responses API."""

from collections.abc import Iterable
from typing import Any

from llmreg.core.messages import File, Image, Message, Original, Part, Reasoning, Stop, Text, ToolResult, ToolUse
from llmreg.core.text import as_text
from llmreg.formats.base import (
    WRONG_SHAPE,
    Completion,
    FileReader,
    ModelFacts,
    ReportedError,
    Request,
    TokenUsage,
    Unreadable,
)
from llmreg.formats.openai_items import read_message as read_message
from llmreg.formats.openai_items import settled_approvals
from llmreg.formats.openai_params import responses_params
from llmreg.formats.openai_parts import (
    CallIds,
    arguments_json,
    echoed_arguments,
    file_fields,
    is_link,
    is_upload,
    read_token_usage,
    read_tools,
    reported_error,
    url_of,
)
from llmreg.formats.stops import Unfinished, stop_reason
from llmreg.formats.turns import with_reasoning_apart

NAME = "OpenAI Responses"

_RESPONSE_ONLY = ("created_by", "parsed_arguments")


def path(model: ModelFacts) -> str:
    return "/responses"


def write_request(request: Request, model: ModelFacts, read_file: FileReader) -> dict[str, Any]:
    params = responses_params(request.params, model)
    items: list[dict[str, Any]] = []
    ids = CallIds()
    for message in request.messages:
        if message.original and message.original.format == NAME:
            items += _echo(message.original.data, is_stored=params.get("store", True))
        else:
            items += _write_message(message, ids, read_file)
    body = {"model": model.name, "input": items, **params}
    if request.tools:
        body["tools"] = [{"type": "function", "parameters": None, "strict": None, **tool} for tool in request.tools]
    return body


def _write_message(message: Message, ids: CallIds, read_file: FileReader) -> list[dict[str, Any]]:
    role = {"developer": "system", "tool": "user"}.get(message.role, message.role)  # as litellm sends them
    items: list[dict[str, Any]] = []
    for part in message.parts:
        if isinstance(part, ToolUse):
            call = {"call_id": ids.of_call(part), "name": part.name, "arguments": arguments_json(part)}
            items.append({"type": "function_call", **call})
        elif isinstance(part, ToolResult):
            items.append({"type": "function_call_output", "call_id": ids.of_result(part), "output": part.text})
        elif role == "assistant":
            if isinstance(part, Text):
                items.append({"type": "message", "role": role, "content": part.text})
        elif not isinstance(part, Reasoning):
            if not items or items[-1]["type"] != "message":
                items.append({"type": "message", "role": role, "content": []})
            items[-1]["content"].append(_write_part(part, read_file))
    return items


def _write_part(part: Text | Image | File, read_file: FileReader) -> dict[str, Any]:
    if isinstance(part, Text):
        return {"type": "input_text", "text": part.text}
    if isinstance(part, Image):
        source = {"file_id": part.name} if is_upload(part) else {"image_url": url_of(part, read_file)}
        return {"type": "input_image", "detail": "auto", **source}
    return {"type": "input_file", **({"file_url": part.name} if is_link(part) else file_fields(part, read_file))}


def _echo(output: list[dict[str, Any]], is_stored: bool) -> list[dict[str, Any]]:
    # The API looks up a reasoning item that is no more than an id, and refuses the ids of the items that followed it.
    lost = [
        item
        for item in output
        if item["type"] == "reasoning" and not (is_stored or item.get("encrypted_content") or item.get("content"))
    ]
    items = []
    for item in output:
        if item in lost:
            continue
        echo = {key: value for key, value in item.items() if value is not None and key not in _RESPONSE_ONLY}
        if item["type"] == "function_call":
            echo["arguments"] = echoed_arguments(item["arguments"])
        if item["type"] == "reasoning":
            echo.pop("status", None)
        elif lost and item["type"] in ("message", "function_call", "custom_tool_call"):
            echo.pop("id", None)
        items.append(echo)
    while items and items[-1]["type"] == "reasoning":
        items.pop()  # it also refuses reasoning that led to nothing, as when the model ran out of tokens
    return items


def read_request(body: dict[str, Any]) -> Request:
    given = body.get("input") or []
    if not isinstance(given, str | list) or not body.keys() & {"input", "prompt"}:
        raise Unreadable(body)
    messages = [Message.of("system", as_text(body["instructions"]))] if body.get("instructions") else []
    if isinstance(given, str):
        messages.append(Message.of("user", given))
    else:
        settled = settled_approvals(given)
        messages += (message for item in given if item not in settled for message in read_message(item))
    params = {key: value for key, value in body.items() if key not in ("model", "instructions", "input", "tools")}
    return Request(messages, read_tools(body.get("tools")), params)


def is_reply(body: dict[str, Any]) -> bool:
    return body.get("object") == "response"


def read_reply(body: Any) -> Completion:
    try:
        if error := body.get("error"):
            raise reported_error(error)
        stop, output = _read_stop(body), body["output"]
        if not isinstance(output, list):
            raise Unreadable(body)
        parts: list[Part] = []
        settled = settled_approvals(output)
        for item in output:
            for message in () if item in settled else read_message(item):
                parts += message.parts
                if stop == "finished":
                    stop = message.stop
        if stop == "finished" and all(isinstance(part, Reasoning) for part in parts):
            raise ReportedError("the reply has no content")
        needs_echo = any(item["type"] != "message" or item.get("phase") for item in output)
        original = Original(NAME, output) if needs_echo else None
        shown = [part for part in parts if not isinstance(part, Reasoning) or part.text]
        message = with_reasoning_apart(Message("assistant", tuple(shown), stop, original))
        return Completion(message, read_usage(body), as_text(body.get("model")))
    except WRONG_SHAPE:
        raise Unreadable(body) from None


def _read_stop(body: dict[str, Any]) -> Stop:
    status, reason = body.get("status"), (body.get("incomplete_details") or {}).get("reason")
    if reason and (stop := stop_reason(reason)) != "finished":
        return stop
    if reason or status not in (None, "completed"):
        raise Unfinished(as_text(reason or status))
    return "finished"


def read_usage(body: Any) -> TokenUsage | None:
    return read_token_usage(body, "input_tokens", "output_tokens")


def is_event(event: dict[str, Any]) -> bool:
    kind = as_text(event.get("type"))
    return kind.startswith("response.") or (kind in ("error", "keepalive") and "sequence_number" in event)


def event_text(event: dict[str, Any]) -> str:
    """A piece does not say whether it is commentary. Only `join_stream` can tell."""
    if event.get("type") in ("response.output_text.delta", "response.refusal.delta"):
        return as_text(event.get("delta"))
    return ""


def join_stream(events: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """The closing event holds the whole reply, except on servers that give each item once only."""
    replies: list[dict[str, Any]] = []
    items: list[Any] = []
    is_closed = False
    for event in events:
        match event:
            case {"type": "response.completed" | "response.incomplete" as kind, "response": dict(response)}:
                status = response.get("status") or kind.removeprefix("response.")
                replies.append(response | {"status": status, "output": response.get("output") or items})
                items, is_closed = [], True
            case {"type": "response.failed", "response": dict(response)}:
                raise reported_error(response.get("error") or "the response failed")
            case {"type": "error" | "response.error" | "response.failed"} | {"error": dict() | str()}:
                raise reported_error(event.get("error") or event)
            case _ if not isinstance(event, dict) or not is_event(event):
                raise Unreadable(event)
            case {"type": "response.output_item.done", "item": item}:
                items.append(item)
                is_closed = False
            case _ if event["type"] != "keepalive":
                is_closed = False
    if not is_closed:
        raise ReportedError("the stream broke off before its closing event")
    if not all(isinstance(reply["output"], list) for reply in replies):
        raise Unreadable(replies)
    if len(replies) == 1:
        return replies[0]
    # An agent passes on one response after another. Each may hold calls, and no one usage is the whole.
    return replies[-1] | {"output": [item for reply in replies for item in reply["output"]], "usage": None}
