"""A suite's `params` mean the same whether llmreg or litellm writes the request to Anthropic or Gemini."""

import contextlib

import pytest
from format_samples import PDF, PICTURE, TOOL, facts, read_file
from servers import Server, error

from llmreg.core.messages import Message, Text, ToolResult, ToolUse
from llmreg.formats import anthropic, gemini
from llmreg.formats.base import Request, Unsupported
from llmreg.formats.gemini_parts import rest_form

MODELS = [
    *("claude-haiku-4-5", "claude-sonnet-4-6", "claude-sonnet-5", "claude-opus-5-5"),
    *("gemini-2.5-flash", "gemini-3.5-flash", "gemini-3.8-flash"),
]


def structured(properties, **keywords):
    schema = {"type": "object", "properties": properties, "required": list(properties), **keywords}
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "n", "strict": True, "schema": schema}}}


VERDICT = {"reason": {"type": "string"}, "verdict": {"type": "string", "enum": ["pass", "fail"]}}
LIMITED = {
    "score": {"type": "integer", "description": "How good.", "minimum": 1, "maximum": 5},
    "tags": {"type": "array", "items": {"type": "string", "maxLength": 9}, "minItems": 1, "maxItems": 3},
    "kind": {"const": "review"},
}
NATIVE_EVERYWHERE = [
    {},
    {"max_tokens": 50, "stop": "END"},
    {"max_completion_tokens": 50, "stop": ["a", "b"], "temperature": None},
    structured(VERDICT, additionalProperties=False),
    structured(LIMITED),
    {**structured(VERDICT, additionalProperties=False), "reasoning_effort": "high"},
    {"response_format": {"type": "text"}},
    *({"reasoning_effort": effort} for effort in ("minimal", "low", "medium")),
    *({"tool_choice": choice} for choice in ("auto", "none")),
    {"parallel_tool_calls": True},
]
NATIVE_SOMEWHERE = [
    {"temperature": 1},
    {"temperature": 0, "top_p": 0.5, "top_k": 3},
    {"seed": 7},
    {"frequency_penalty": 0.5, "presence_penalty": 0.25},
    {"service_tier": "default"},
    {"response_format": {"type": "json_object"}},
    *({"reasoning_effort": effort} for effort in ("none", "disable", "xhigh", "max")),
    *({"thinking": {"type": kind}} for kind in ("adaptive", "disabled")),
    *({"thinking": {"type": "enabled", "budget_tokens": budget}} for budget in (0, 2000)),
    {"tool_choice": "required"},
    {"tool_choice": {"type": "function", "function": {"name": "refund"}}},
    {"tool_choice": "required", "parallel_tool_calls": False},
    {"safety_settings": [{"category": "HARM_CATEGORY_HARASSMENT", "threshold": "BLOCK_NONE"}]},
]

CONVERSATION = [
    Message.of("system", "Be brief."),
    Message("user", (Text("Refund this."), PICTURE, PDF)),
    Message("assistant", (Text("On it."), ToolUse("refund", {"order_id": 7}, "a"), ToolUse("refund", {}, "b"))),
    Message("tool", (ToolResult("done", "a"),)),
    Message("tool", (ToolResult('{"ok": false}', "b"),)),
]
CONVERSATION_FOR_LITELLM = [
    {"role": "system", "content": "Be brief."},
    {
        "role": "user",
        "content": [
            {"type": "text", "text": "Refund this."},
            {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{read_file(PICTURE)}"}},
            {"type": "file", "file": {"file_data": f"data:application/pdf;base64,{read_file(PDF)}"}},
        ],
    },
    {
        "role": "assistant",
        "content": "On it.",
        "tool_calls": [
            {"id": "a", "type": "function", "function": {"name": "refund", "arguments": '{"order_id": 7}'}},
            {"id": "b", "type": "function", "function": {"name": "refund", "arguments": "{}"}},
        ],
    },
    {"role": "tool", "tool_call_id": "a", "content": "done"},
    {"role": "tool", "tool_call_id": "b", "content": '{"ok": false}'},
]


def anthropic_meaning(body):
    if "output_format" in body:  # the older name, which needs a beta header
        body.setdefault("output_config", {})["format"] = body.pop("output_format")
    for tool in body.get("tools", ()):
        tool.setdefault("type", "custom")
    return body


def gemini_meaning(body):
    body = rest_form(body)
    for group in body.get("tools", ()):
        for tool in group["functionDeclarations"]:
            tool.setdefault("parametersJsonSchema", tool.pop("parameters", None))
    return {key: value for key, value in body.items() if value}


@pytest.mark.filterwarnings("ignore")
def test_native_requests_are_those_that_litellm_sends():
    from llmreg.providers.via_litellm import litellm

    differences, sent_natively = [], []
    with Server(lambda request: error(400)) as server:
        for model in map(facts, MODELS):
            wire, meaning = (gemini, gemini_meaning) if model.provider == "gemini" else (anthropic, anthropic_meaning)
            for params in NATIVE_EVERYWHERE + NATIVE_SOMEWHERE:
                tools = [TOOL] if "tool" in str(params) else []
                messages = CONVERSATION if tools else CONVERSATION[:2]
                try:
                    native = wire.write_request(Request(messages, tools, params), model, read_file)
                except Unsupported:
                    assert params in NATIVE_SOMEWHERE, model.name
                    continue
                sent_natively.append(params)
                with contextlib.suppress(litellm.BadRequestError):
                    litellm.completion(
                        f"{model.provider}/{model.name}",
                        CONVERSATION_FOR_LITELLM[: len(messages)],
                        tools=[{"type": "function", "function": tool} for tool in tools] or None,
                        api_base=server.url,
                        api_key="test",
                        **params,
                    )
                theirs = [meaning(request.body) for request in server.take()]
                if theirs[:1] != [meaning(native)]:
                    differences.append((model.name, params, native, theirs))
    assert differences == []
    assert all(params in sent_natively for params in NATIVE_SOMEWHERE)
