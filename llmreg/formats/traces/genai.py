"""OpenTelemetry's GenAI conventions: today's message attributes, and the events and indexed attributes before them."""

from typing import Any, NamedTuple

from llmreg.core.text import as_text
from llmreg.formats.base import Unreadable
from llmreg.formats.traces.span import Kind, Span, chat_call, decoded, first_of, indexed

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("chat", "text_completion", "completion", "generate_content"), "model"),
    **dict.fromkeys(("execute_tool", "tool"), "tool"),
    "retrieval": "retrieval",
}
_ROLE_OF_EVENT = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}


class Event(NamedTuple):
    name: str
    attributes: dict[str, Any]
    body: Any


def describe(span: Span, attributes: dict[str, Any], events: list[Event]) -> None:
    """Fill in what the span did."""
    for event in events:  # content may be on an event, under the same names as on a span
        if event.name.startswith(("gen_ai.client.", "gen_ai.content.")):
            attributes = event.attributes | attributes
    operation = first_of(attributes, "gen_ai.operation.name", "llm.request.type", "traceloop.span.kind")
    if operation is None and any(key.startswith(("gen_ai.request.", "gen_ai.prompt")) for key in attributes):
        operation = "chat"
    span.kind = _KINDS.get(operation, "other")
    if span.kind == "tool":
        span.name = first_of(attributes, "gen_ai.tool.name", "traceloop.entity.name") or span.name
        span.call_id = as_text(attributes.get("gen_ai.tool.call.id"))
        span.input = first_of(attributes, "gen_ai.tool.call.arguments", "tool_arguments", "traceloop.entity.input")
        span.output = first_of(attributes, "gen_ai.tool.call.result", "tool_response", "traceloop.entity.output")
    elif span.kind == "retrieval":
        span.input = attributes.get("gen_ai.retrieval.query.text")
        span.output = attributes.get("gen_ai.retrieval.documents")
    elif span.kind == "model":
        _describe_call(span, attributes, events)
    elif operation in ("invoke_agent", "invoke_workflow"):
        span.input = _input(attributes, events)
        span.output = _output(attributes, events) or attributes.get("final_result")  # the latter is pydantic-ai's


def _describe_call(span: Span, attributes: dict[str, Any], events: list[Event]) -> None:
    span.input, span.output = _input(attributes, events), _output(attributes, events)
    span.model = as_text(first_of(attributes, "gen_ai.response.model", "gen_ai.request.model"))
    span.tools = decoded(attributes.get("gen_ai.tool.definitions")) or indexed(attributes, "llm.request.functions")
    span.tokens_in = first_of(attributes, "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens")
    span.tokens_out = first_of(attributes, "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens")
    reasons = decoded(attributes.get("gen_ai.response.finish_reasons"))
    span.finish_reason = reasons[0] if reasons and isinstance(reasons, list) else reasons


def _input(attributes: dict[str, Any], events: list[Event]) -> Any:
    if listed := decoded(attributes.get("gen_ai.input.messages")):
        messages = _messages(listed)
    else:
        messages = [_indexed_message(each) for each in indexed(attributes, "gen_ai.prompt")]
        messages = messages or [_event_message(event) for event in events if event.name in _ROLE_OF_EVENT]
    if not messages:
        return attributes.get("gen_ai.prompt")
    if instructions := decoded(attributes.get("gen_ai.system_instructions")):
        parts = instructions if isinstance(instructions, list) else [{"type": "text", "content": instructions}]
        return _message({"role": "system", "parts": parts}) + messages
    return messages


def _output(attributes: dict[str, Any], events: list[Event]) -> Any:
    if listed := decoded(attributes.get("gen_ai.output.messages")):
        return _messages(listed)
    if choices := indexed(attributes, "gen_ai.completion"):
        return [_indexed_message({"role": "assistant"} | choices[0])]
    for event in events:
        if event.name == "gen_ai.choice":
            choice = _body(event)
            message = {"role": "assistant"} | decoded(choice.get("message") or {})
            return [message | {"finish_reason": choice.get("finish_reason")}]
    return attributes.get("gen_ai.completion")


def _messages(listed: Any) -> list[dict[str, Any]]:
    if not isinstance(listed, list):  # as when a limit on an attribute's length has cut it short
        raise Unreadable(listed)
    return [message for item in listed for message in _message(item)]


def _message(item: dict[str, Any]) -> list[dict[str, Any]]:
    """Results of tools become messages of their own."""
    if "parts" not in item:
        return [item]
    message: dict[str, Any] = {"role": item["role"], "finish_reason": item.get("finish_reason")}
    results = []
    for part in item["parts"]:
        match part:
            case {"type": "text", "content": str(text)}:
                message.setdefault("content", []).append({"type": "text", "text": text})
            case {"type": "reasoning" | "thinking"}:
                message["reasoning_content"] = message.get("reasoning_content", "") + as_text(part.get("content"))
            case {"type": "tool_call" | "server_tool_call", "name": name}:
                arguments = first_of(part, "arguments", "server_tool_call")
                message.setdefault("tool_calls", []).append(chat_call(part.get("id"), name, arguments))
            case {"type": "tool_call_response" | "server_tool_call_response"}:
                result = as_text(first_of(part, "response", "result", "server_tool_call_response"))
                results.append({"role": "tool", "tool_call_id": part.get("id"), "content": result})
            case {"type": "blob" | "uri" | "file"}:
                name = as_text(first_of(part, "uri", "file_id", "mime_type", "modality"))
                message.setdefault("content", []).append({"type": "file", "file": {"file_id": name}})
            case _:
                raise Unreadable(part)
    if results and not message.keys() & {"content", "tool_calls"}:
        return results
    if item["role"] == "assistant" and results:  # the provider ran the tool, between the call and the answer
        calls = {"role": "assistant", "tool_calls": message.pop("tool_calls", None)}
        return [calls, *results, message]
    return [*results, message]


def _indexed_message(fields: dict[str, Any]) -> dict[str, Any]:
    message = {key: fields[key] for key in fields.keys() & {"content", "tool_call_id", "finish_reason", "refusal"}}
    if isinstance(blocks := decoded(message.get("content")), list) and fields.get("role") == "user":
        message["content"] = blocks if all(isinstance(b, dict) and "type" in b for b in blocks) else fields["content"]
    calls = [chat_call(call.get("id"), call["name"], call.get("arguments")) for call in indexed(fields, "tool_calls")]
    if "function_call.name" in fields:
        calls.append(chat_call("", fields["function_call.name"], fields.get("function_call.arguments")))
    return message | {"role": fields.get("role", "user"), "tool_calls": calls}


def _event_message(event: Event) -> dict[str, Any]:
    body = _body(event)
    message = {"role": _ROLE_OF_EVENT[event.name], "content": body.get("content")}
    if message["role"] == "tool":
        return message | {"tool_call_id": body.get("id"), "content": as_text(body.get("content"))}
    return message | {"tool_calls": decoded(body.get("tool_calls"))}


def _body(event: Event) -> dict[str, Any]:
    """A log record has a body. An event on a span has only attributes, one of which may hold it."""
    return dict(decoded(event.body or event.attributes.get("gen_ai.event.content")) or event.attributes)
