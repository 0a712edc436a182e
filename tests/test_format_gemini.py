import contextlib
import json
from random import Random

import pytest
from format_samples import (
    CONTENTS,
    FOREIGN_ITEMS,
    HELLO,
    PICTURE,
    TOOL,
    damaged,
    damaged_stream,
    facts,
    random_conversation,
    read_file,
)
from google.genai import types

from llmreg.core.messages import File, Message, Reasoning, Text, ToolResult, ToolUse
from llmreg.formats import gemini
from llmreg.formats.base import ReportedError, Request, TokenUsage, Unreadable, Unsupported

CALL = {"function_call": {"name": "refund", "args": {"order_id": 7, "note": None}}, "thought_signature": b"\xfb\xff"}
USAGE = {"prompt_token_count": 10, "candidates_token_count": 5, "total_token_count": 15}
SPELLINGS = {
    "rest": lambda model: model.model_dump(mode="json", by_alias=True, exclude_none=True),
    "sdk": lambda model: model.model_dump(),
    "sdk-json": lambda model: json.loads(model.model_dump_json()),
}
rest = SPELLINGS["rest"]


@pytest.fixture(params=SPELLINGS)
def dump(request):
    return SPELLINGS[request.param]


def write(messages, tools=(), model="gemini-3.5-flash", **params):
    body = gemini.write_request(Request(messages, list(tools), params), facts(model), read_file)
    config = {key: value for key, value in body.items() if key not in ("contents", "generationConfig")}
    # The SDK's models refuse unknown keys.
    types.GenerateContentConfig.model_validate({**config, **body.get("generationConfig", {})})
    for content in body["contents"]:
        types.Content.model_validate_json(json.dumps(content))
    return body


def reply(parts, finish="STOP", usage=USAGE, candidate=None, **fields):
    first = types.Candidate(content={"role": "model", "parts": parts}, finish_reason=finish, **candidate or {})
    return types.GenerateContentResponse(candidates=[first], usage_metadata=usage, model_version="served", **fields)


def busy_stream():
    return [
        reply([{"text": "Let me", "thought": True}], None, {"prompt_token_count": 10}),
        reply([{"text": " look.", "thought": True}, {"text": "Par"}], None, None),
        reply([{"text": "is"}, CALL], None, None),
        reply([{"text": ""}]),
    ]


def test_a_bare_prompt_is_a_bare_request():
    assert write(HELLO) == {"contents": [{"role": "user", "parts": [{"text": "Hello"}]}]}
    assert gemini.path(facts("gemini-3.5-flash")) == "/models/gemini-3.5-flash:generateContent"


def test_parameters_fit_the_sdk_and_a_tools_schema_survives():
    schema = {
        "type": "object",
        "properties": {"const": {"$ref": "#/$defs/line"}, "id": {"type": ["integer", "null"], "minimum": 1}},
        "$defs": {"line": {"oneOf": [{"type": "string"}, {"type": "object", "additionalProperties": True}]}},
        "additionalProperties": False,
    }
    safety = [{"category": "HARM_CATEGORY_HARASSMENT", "threshold": "BLOCK_NONE"}]
    params = {"temperature": 0, "top_k": 3, "seed": 1, "stop": "END", "max_tokens": 9, "reasoning_effort": "low"}
    body = write(HELLO, [{**TOOL, "parameters": schema}], tool_choice="required", safety_settings=safety, **params)
    assert body["tools"][0]["functionDeclarations"][0]["parametersJsonSchema"] == schema


@pytest.mark.parametrize(
    ("model", "request_"),
    [
        ("gemini-3.5-flash", Request(HELLO, params={"n": 2})),
        ("gemini-3.5-flash", Request(HELLO, params={"presence_penalty": 1})),
        ("gemini-3.5-flash", Request(HELLO, [TOOL], {"parallel_tool_calls": False})),
        ("gemini-3.5-flash", Request(HELLO, params={"reasoning_effort": "low", "thinking": {"type": "enabled"}})),
        ("gemini-3.8-flash", Request(HELLO, params={"temperature": 0})),
        ("gemma-3-27b-it", Request([Message.of("system", "Be brief."), *HELLO])),
    ],
)
def test_what_cannot_be_sent_with_the_same_meaning_is_left_to_litellm(model, request_):
    with pytest.raises(Unsupported):
        gemini.write_request(request_, facts(model), read_file)


def test_a_signed_turn_goes_back_as_it_came_and_its_results_in_one_turn():
    body = rest(reply([{"text": "Hm.", "thought": True}, CALL, {"function_call": {"name": "ping"}}]))
    results = [ToolResult('{"ok": true}', "made-up", "refund"), ToolResult("down", name="ping", is_error=True)]
    messages = [*HELLO, gemini.read_reply(body).message, *(Message("tool", (result,)) for result in results)]
    _, turn, answers = write(messages, [TOOL])["contents"]
    assert turn == body["candidates"][0]["content"]
    assert answers["parts"] == [
        {"functionResponse": {"name": "refund", "response": {"ok": True}}},
        {"functionResponse": {"name": "ping", "response": {"error": "down"}}},
    ]


def test_a_reply_gives_its_parts_usage_and_version(dump):
    counts = {"thoughts_token_count": 30, "cached_content_token_count": 4, "tool_use_prompt_token_count": 2}
    usage = {**USAGE, **counts, "total_token_count": 47, "service_tier": "priority"}
    body = dump(reply([{"text": "Hm.", "thought": True}, {"text": "Paris"}, CALL], usage=usage))
    completion = gemini.read_reply(body)
    assert gemini.is_reply(body)
    call = ToolUse("refund", {"order_id": 7, "note": None})
    assert completion.message.parts == (Reasoning("Hm."), Text("Paris"), call)
    assert completion.usage == gemini.read_usage(body) == TokenUsage(12, 35, 4, 0, "priority")
    assert completion.served == "served"
    assert gemini.read_reply(dump(reply([{"text": "Paris"}]))).message == Message.of("assistant", "Paris")


def test_only_a_finished_answer_looks_finished(dump):
    stops = {}
    for reason in (*types.FinishReason, None):
        with contextlib.suppress(ReportedError):
            stops[reason] = gemini.read_reply(dump(reply([{"text": "Par"}], reason))).message.stop
    assert (stops.pop("STOP"), stops.pop("MAX_TOKENS"), set(stops.values())) == ("finished", "length", {"filtered"})
    assert stops.keys() >= {"SAFETY", "RECITATION", "PROHIBITED_CONTENT", "BLOCKLIST", "SPII"}
    assert not stops.keys() & {"MALFORMED_FUNCTION_CALL", "OTHER", None}
    blocked = dump(types.GenerateContentResponse(prompt_feedback={"block_reason": "OTHER"}))
    for body in (blocked, gemini.join_stream([blocked])):
        assert gemini.read_reply(body).message == Message("assistant", (), "filtered")
    with pytest.raises(Unreadable):
        gemini.read_reply(dump(types.GenerateContentResponse(usage_metadata=USAGE)))


def test_server_tools_and_files_are_read(dump):
    parts = [
        {"executable_code": {"code": "1/0", "language": "PYTHON"}},
        {"code_execution_result": {"outcome": "OUTCOME_FAILED", "output": "ZeroDivisionError"}},
        {"tool_call": {"id": "s", "tool_type": "GOOGLE_SEARCH_WEB", "args": {"queries": ["q"]}}},
        {"tool_response": {"id": "s", "tool_type": "GOOGLE_SEARCH_WEB"}},
        types.Part.from_bytes(data=CONTENTS["image/png"], mime_type="image/png"),
        types.Part.from_uri(file_uri="gs://bucket/a.pdf", mime_type="application/pdf"),
    ]
    [message] = gemini.read_message(dump(types.Content(role="model", parts=parts)))
    assert message.parts == (
        ToolUse("code_execution", {"code": "1/0", "language": "PYTHON"}),
        ToolResult("ZeroDivisionError", "", "code_execution", True),
        ToolUse("google_search", {"queries": ["q"]}, "s"),
        ToolResult("", "s", "google_search"),
        PICTURE,
        File("gs://bucket/a.pdf", "application/pdf"),
    )


def test_calls_that_show_only_beside_the_answer_are_seen(dump):
    result = types.Part.from_function_response(name="refund", response={"result": "done"})
    older = types.ModelContent([types.Part.from_function_call(name="older", args={})])
    history = [older, types.UserContent("Refund 7"), {"role": "model", "parts": [CALL]}, types.UserContent([result])]
    grounded = {"grounding_metadata": {"web_search_queries": ["q"]}}
    body = reply([{"text": "Done."}], candidate=grounded, automatic_function_calling_history=history)
    message = gemini.read_reply(dump(body)).message
    assert [call.name for call in message.tool_calls] == ["refund", "google_search"]
    assert (message.parts[1], message.content) == (ToolResult("done", name="refund"), "Done.")


def test_text_beside_a_result_starts_no_turn(dump):
    result = types.Part.from_function_response(name="refund", response={"order_id": 7, "ok": True})
    [message] = gemini.read_message(dump(types.UserContent([result, "Go on."])))
    assert (message.role, json.loads(message.parts[0].text)) == ("tool", {"order_id": 7, "ok": True})


@pytest.mark.parametrize(
    "item",
    [
        *FOREIGN_ITEMS,
        {"role": "model", "parts": [{"newCall": {"name": "f"}}]},
        {"role": "model", "parts": [{"text": "x", "functionCall": {"name": "f"}}]},
        {"candidates": [{"name": "Ada", "content": "CV"}]},
        {"type": "ai", "content": "x", "usage_metadata": {"input_tokens": 1}},
    ],
)
def test_other_formats_and_unknown_parts_are_unreadable(item):
    assert not gemini.is_reply(item)
    with pytest.raises(Unreadable):
        gemini.read_message(item)


def test_a_stream_joins_to_the_unstreamed_reply(dump):
    events = [dump(event) for event in busy_stream()]
    whole = reply([{"text": "Let me look.", "thought": True}, {"text": "Paris"}, CALL])
    assert gemini.read_reply(gemini.join_stream(events)) == gemini.read_reply(dump(whole))
    assert all(map(gemini.is_event, events))
    assert "".join(map(gemini.event_text, events)) == "".join(event.text or "" for event in busy_stream()) == "Paris"


def test_a_stream_that_fails_or_breaks_off_is_an_error():
    events = [rest(event) for event in busy_stream()]
    for broken in (*(events[:length] for length in range(len(events))), events + events[:2]):
        with pytest.raises(ReportedError):
            gemini.join_stream(broken)
    with pytest.raises(ReportedError, match="Busy") as raised:
        gemini.join_stream([*events, {"error": {"code": 503, "message": "Busy", "status": "UNAVAILABLE"}}])
    assert raised.value.status == 503


def test_any_conversation_is_read_back_as_it_was_written():
    random = Random(1)
    for _ in range(100):
        messages = random_conversation(random, named_results=True)
        body = write(messages, [TOOL], seed=9)
        read = gemini.read_request(body)
        assert [(each.role, each.parts) for each in read.messages] == [(each.role, each.parts) for each in messages]
        assert (read.tools, read.params) == ([TOOL], {"seed": 9})
        assert write(read.messages, read.tools, **read.params) == body


def test_damaged_input_raises_only_the_formats_errors():
    random = Random(2)
    events, request = [rest(event) for event in busy_stream()], write(random_conversation(Random(5), True), [TOOL])
    whole = gemini.join_stream(events)
    for _ in range(1500):
        body = damaged(whole, random)
        assert isinstance(gemini.read_usage(body), TokenUsage | None)
        for read, value in (
            (gemini.read_reply, body),
            (gemini.read_request, damaged(request, random)),
            (gemini.join_stream, damaged_stream(events, random)),
        ):
            with contextlib.suppress(Unreadable, ReportedError):
                read(value)
