"""The OpenInference conventions for OpenTelemetry spans, which Phoenix and Arize use."""

from typing import Any

from llmreg.core.text import as_text
from llmreg.formats.base import Unreadable
from llmreg.formats.reading import is_reply
from llmreg.formats.traces.span import Kind, Span, chat_call, decoded, first_of, indexed

_KINDS: dict[str, Kind] = {"LLM": "model", "TOOL": "tool", "RETRIEVER": "retrieval"}
_HIDDEN = "__REDACTED__"  # what stands for content under settings such as OPENINFERENCE_HIDE_OUTPUTS


def describe(span: Span, attributes: dict[str, Any]) -> None:
    """Fill in what the span did."""
    kind = attributes["openinference.span.kind"]
    if kind not in (*_KINDS, "CHAIN", "AGENT"):  # what a guardrail or an evaluator gives is no answer
        return
    hidden = [key for key, value in attributes.items() if value == _HIDDEN]
    attributes = {key: value for key, value in attributes.items() if key not in hidden}
    span.kind = _KINDS.get(kind, "other")
    span.input, span.output = attributes.get("input.value"), attributes.get("output.value")
    if span.kind == "tool":
        span.name = attributes.get("tool.name") or span.name
        span.call_id = as_text(first_of(attributes, "tool.id", "tool_call.id"))
    elif span.kind == "retrieval":
        span.output = [
            {
                "id": each.get("document.id"),
                "text": each.get("document.content"),
                "metadata": each.get("document.metadata"),
            }
            for each in indexed(attributes, "retrieval.documents")
        ] or span.output
    elif span.kind == "model":
        _describe_call(span, attributes)
        if any(key.startswith("llm.output_messages.") for key in hidden):
            span.output = None


def _describe_call(span: Span, attributes: dict[str, Any]) -> None:
    span.input = [_message(each) for each in indexed(attributes, "llm.input_messages")] or span.input
    if not is_reply(decoded(span.output)):  # a provider's whole reply also has refusals and its stop reason
        span.output = [_message(each) for each in indexed(attributes, "llm.output_messages")] or span.output
    span.model, span.finish_reason = as_text(attributes.get("llm.model_name")), attributes.get("llm.finish_reason")
    span.tools = [decoded(each.get("tool.json_schema")) for each in indexed(attributes, "llm.tools")]
    span.tokens_in = attributes.get("llm.token_count.prompt")
    span.tokens_out = attributes.get("llm.token_count.completion")


def _message(fields: dict[str, Any]) -> dict[str, Any]:
    role = "assistant" if fields.get("message.role") == "model" else fields.get("message.role")
    blocks = [_block(each) for each in indexed(fields, "message.contents")]
    content = fields.get("message.content") or list(filter(None, blocks)) or fields.get("message.content")
    if "message.tool_call_id" in fields:
        return {"role": "tool", "tool_call_id": fields["message.tool_call_id"], "content": content or ""}
    calls = [
        chat_call(call.get("tool_call.id"), call["tool_call.function.name"], call.get("tool_call.function.arguments"))
        for call in indexed(fields, "message.tool_calls")
    ]
    if name := fields.get("message.function_call_name"):
        calls.append(chat_call("", name, fields.get("message.function_call_arguments_json")))
    return {"role": role, "content": content, "tool_calls": calls, "name": fields.get("message.name")}


def _block(fields: dict[str, Any]) -> dict[str, Any] | None:
    match fields.get("message_content.type", "text"):
        case "text":
            return {"type": "text", "text": fields.get("message_content.text", "")}
        case "image":
            return {"type": "image_url", "image_url": {"url": fields.get("message_content.image.image.url", "")}}
        case "reasoning" | "tool_use":  # the first is never graded, and the second repeats `message.tool_calls`
            return None
    raise Unreadable(fields)
