import contextlib
import json
from collections.abc import Iterator
from random import Random

import pytest
from anthropic import types
from anthropic.lib.streaming._beta_messages import accumulate_event
from anthropic.types import beta
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from format_samples import (
    FOREIGN_ITEMS,
    HELLO,
    PDF,
    PICTURE,
    TOOL,
    damaged,
    damaged_stream,
    facts,
    random_conversation,
    read_file,
)
from pydantic import TypeAdapter

from llmreg.core.messages import File, Image, Message, Original, Reasoning, Text, ToolResult, ToolUse
from llmreg.formats import anthropic
from llmreg.formats.base import ReportedError, Request, TokenUsage, Unreadable, Unsupported

REQUEST_TYPE = TypeAdapter(MessageCreateParamsNonStreaming)
THINKING = {"type": "thinking", "thinking": "Let me look.", "signature": "c2ln"}
CALL = {"type": "tool_use", "id": "toolu_1", "name": "refund", "input": {"order_id": 7}}
CITATION = {
    "type": "char_location",
    "cited_text": "Paris",
    "document_index": 0,
    "start_char_index": 0,
    "end_char_index": 5,
}


def text(words):
    return {"type": "text", "text": words}


def unrolled(value):
    """pydantic checks an `Iterable` only as it is consumed."""
    if isinstance(value, dict):
        return {key: unrolled(each) for key, each in value.items()}
    return [unrolled(each) for each in value] if isinstance(value, list | Iterator) else value


def write(messages, tools=(), model="claude-sonnet-5", **params):
    body = anthropic.write_request(Request(messages, list(tools), params), facts(model), read_file)
    assert unrolled(REQUEST_TYPE.validate_python(body)) == body  # validation drops the keys that it does not know
    return body


def reply(content, stop="end_turn", **usage):
    usage = {"input_tokens": 10, "output_tokens": 5, **usage}
    fields = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude-served", "usage": usage}
    return beta.BetaMessage.model_validate({**fields, "content": content, "stop_reason": stop}).to_dict()


def stream(*blocks, stop="end_turn"):
    """Each block is how it starts, and then its deltas."""
    events = [{"type": "message_start", "message": reply([], None, output_tokens=1, cache_read_input_tokens=3)}]
    for index, (start, *deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        events.append({"type": "content_block_stop", "index": index})
    events.append({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 9}})
    events.append({"type": "message_stop"})
    adapter = TypeAdapter(beta.BetaRawMessageStreamEvent)
    return [adapter.validate_python(event).model_dump(by_alias=True) for event in events]


def pieces(kind, key, *values):
    return [{"type": f"{kind}_delta", key: value} for value in values]


def busy_stream():
    return stream(
        [
            {**THINKING, "thinking": "", "signature": ""},
            *pieces("thinking", "thinking", "Let me", " look."),
            *pieces("signature", "signature", "c2ln"),
        ],
        [text(""), *pieces("text", "text", "Par", "is"), *pieces("citations", "citation", CITATION)],
        [{**CALL, "input": {}}, *pieces("input_json", "partial_json", "", '{"order', '_id": 7}')],
        [{**CALL, "id": "toolu_2", "input": {}}, *pieces("input_json", "partial_json", "")],
        stop="tool_use",
    )


def test_a_request_has_instructions_apart_results_together_and_no_blank_text():
    calls = ToolUse("refund", {"order_id": 7}, "a"), ToolUse("refund", "{broken", "b", "not JSON")
    body = write(
        [
            Message.of("system", "Be brief."),
            Message.of("developer", "Be kind."),
            Message("user", (Text(""), PICTURE, PDF)),
            Message("assistant", (Reasoning("unsigned"), Text(" \n"), *calls), original=Original("gemini", [{}])),
            Message("tool", (ToolResult("done", "a"), Text("Go on."))),
            Message("tool", (ToolResult("no", "b", is_error=True),)),
            Message("assistant", ()),
            Message.of("user", "Well?"),
        ],
        [TOOL, {"name": "ping"}],
    )
    assert body["system"] == [text("Be brief."), text("Be kind.")]
    assert [[block["type"] for block in turn["content"]] for turn in body["messages"]] == [
        ["image", "document"],
        ["tool_use", "tool_use"],
        ["tool_result", "tool_result", "text", "text"],
    ]
    assert body["messages"][1]["content"][1]["input"] == {}
    assert body["max_tokens"] == anthropic.default_max_tokens(facts("claude-sonnet-5")) == 128_000


def test_parameters_fit_the_sdk():
    schema = {"type": "object", "properties": {"minimum": {"type": "integer", "minimum": 1}}}
    response_format = {"type": "json_schema", "json_schema": {"name": "n", "strict": True, "schema": schema}}
    params = {"stop": "END", "tool_choice": "required", "parallel_tool_calls": False, "service_tier": "default"}
    body = write(HELLO, [TOOL], reasoning_effort="low", response_format=response_format, **params)
    assert body["output_config"]["format"]["schema"] == {
        "type": "object",
        "properties": {"minimum": {"type": "integer", "description": "Note: minimum value: 1."}},
        "additionalProperties": False,
    }
    assert schema["properties"]["minimum"]["minimum"] == 1


@pytest.mark.parametrize(
    "request_",
    [
        Request(HELLO, params={"seed": 1}),
        Request(HELLO, params={"temperature": 0}),
        Request(HELLO, params={"speed": "fast"}),
        Request(HELLO, params={"response_format": {"type": "json_object"}}),
        Request(HELLO, params={"thinking": {"type": "enabled", "budget_tokens": 2000}}),
        Request(HELLO, [{"name": "orders.refund"}]),
        Request([Message.of("user", " ")]),
        Request([Message.of("system", "Alone")]),
        Request([*HELLO, Message.of("system", "Late"), *HELLO]),
        Request([Message("user", (File("a.csv", "text/csv"),))]),
    ],
)
def test_what_cannot_be_sent_with_the_same_meaning_is_left_to_litellm(request_):
    with pytest.raises(Unsupported):
        anthropic.write_request(request_, facts("claude-sonnet-5"), read_file)


def test_a_turn_with_reasoning_goes_back_as_it_came():
    content = [THINKING, {"type": "redacted_thinking", "data": "abc"}, text("One moment."), CALL]
    message = anthropic.read_reply(reply(content, "tool_use")).message
    assert (message.content, message.reasoning) == ("One moment.", "Let me look.")
    body = write([*HELLO, message, Message("tool", (ToolResult("done", "toolu_1"),))], [TOOL])
    assert body["messages"][1] == {"role": "assistant", "content": content}


def test_a_recorded_turn_goes_back_without_what_the_api_refuses():
    parsed = types.ParsedTextBlock(type="text", text="One moment.").model_dump()
    turn = anthropic.read_message({"role": "assistant", "content": [THINKING, text("\n\n"), parsed]})
    assert write([*HELLO, *turn, *HELLO])["messages"][1]["content"] == [
        THINKING,
        {**text("One moment."), "citations": None},
    ]


def test_a_reply_gives_its_text_usage_and_version():
    usage = {"cache_read_input_tokens": 100, "cache_creation_input_tokens": 20, "service_tier": "priority"}
    body = types.Message.model_validate(reply([{**text("Paris"), "citations": [CITATION]}, text(".")], **usage))
    completion = anthropic.read_reply(body.model_dump())
    assert anthropic.is_reply(body.model_dump())
    assert completion.message == Message("assistant", (Text("Paris"), Text(".")))
    assert (completion.usage, completion.served) == (TokenUsage(130, 5, 100, 20, "priority"), "claude-served")
    assert anthropic.read_reply(reply([])).message == Message("assistant", ())
    tagged = anthropic.read_reply(reply([text("<thinking>Lyon?</thinking>Paris")])).message
    assert (tagged.content, tagged.reasoning) == ("Paris", "Lyon?")


def test_only_a_finished_answer_looks_finished():
    stops = {}
    for reason in (*beta.BetaStopReason.__args__, "new_reason", None):
        body = {**reply([text("Par"), CALL]), "stop_reason": reason}
        assert anthropic.read_usage(body) == TokenUsage(10, 5)
        with contextlib.suppress(ReportedError):
            stops[reason] = anthropic.read_reply(body).message.stop
    assert stops == {
        **dict.fromkeys(["end_turn", "stop_sequence", "tool_use"], "finished"),
        **dict.fromkeys(["max_tokens", "model_context_window_exceeded"], "length"),
        "refusal": "filtered",
    }


def test_server_and_mcp_tools_are_calls_and_results():
    page = {"type": "web_search_result", "title": "T", "url": "https://example.com", "encrypted_content": "secret"}
    failure = {"type": "web_fetch_tool_result_error", "error_code": "unavailable"}
    content = [
        {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "q"}},
        {"type": "web_search_tool_result", "tool_use_id": "s1", "content": [page]},
        {"type": "web_fetch_tool_result", "tool_use_id": "s2", "content": failure},
        {"type": "mcp_tool_use", "id": "m1", "name": "delete", "server_name": "files", "input": {}},
        {"type": "mcp_tool_result", "tool_use_id": "m1", "is_error": True, "content": [text("denied")]},
    ]
    [message] = anthropic.read_message(beta.BetaMessage.model_validate(reply(content)).model_dump())
    search, found, failed, delete, denied = message.parts
    assert (message.role, message.content) == ("assistant", "")
    assert (search, delete) == (ToolUse("web_search", {"query": "q"}, "s1"), ToolUse("delete", {}, "m1"))
    assert json.loads(found.text) == [{"type": "web_search_result", "title": "T", "url": "https://example.com"}]
    assert (found.is_error, failed.is_error) == (False, True)
    assert denied == ToolResult("denied", "m1", is_error=True)


def test_text_and_images_beside_a_result_start_no_turn():
    image = {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": [text("one"), image, text("two")]}
    assert anthropic.read_message({"role": "user", "content": [result, text("Go on.")]}) == [
        Message("tool", (ToolResult("one\ntwo", "a"), Image("https://example.com/a.png"), Text("Go on.")))
    ]


@pytest.mark.parametrize("item", [*FOREIGN_ITEMS, {"role": "assistant", "content": [{"type": "new_tool_use"}]}])
def test_other_formats_and_unknown_blocks_are_unreadable(item):
    assert not anthropic.is_reply(item)
    with pytest.raises(Unreadable):
        anthropic.read_message(item)


@pytest.mark.parametrize("withdrawn", [False, True])
def test_a_stream_joins_as_the_sdk_joins_it(withdrawn):
    events = busy_stream()
    events[-3]["incomplete"] = withdrawn
    snapshot, buffers = None, {}
    for event in json.loads(json.dumps(events)):
        snapshot = accumulate_event(event=event, current_snapshot=snapshot, json_bufs=buffers, request_headers={})
    joined = anthropic.join_stream([{"type": "ping"}, *events])
    assert joined["content"] == [block.to_dict() for block in snapshot.content]
    assert anthropic.read_reply(joined) == anthropic.read_reply(snapshot.to_dict())
    assert anthropic.join_stream(events) == joined
    assert all(map(anthropic.is_event, events))
    assert "".join(map(anthropic.event_text, events)) == "Paris"


def test_a_stream_that_fails_or_breaks_off_is_an_error():
    events = busy_stream()
    for length in range(len(events)):
        with pytest.raises(ReportedError):
            anthropic.join_stream(events[:length])
    error = types.ErrorResponse(type="error", error={"type": "overloaded_error", "message": "Busy"}).to_dict()
    with pytest.raises(ReportedError, match="Busy") as raised:
        anthropic.join_stream([*events[:-1], error, events[-1]])
    assert raised.value.status == 529
    with pytest.raises(Unreadable):
        anthropic.join_stream(events + events)


def test_arguments_that_were_cut_off_are_not_completed():
    events = stream([{**CALL, "input": {}}, *pieces("input_json", "partial_json", '{"order_id": 7')], stop="max_tokens")
    message = anthropic.read_reply(anthropic.join_stream(events)).message
    assert (message.stop, message.tool_calls[0].problem) == ("length", "the arguments are not valid JSON")


def test_any_conversation_is_read_back_as_it_was_written():
    random = Random(1)
    for _ in range(100):
        messages = random_conversation(random, named_results=False)
        body = write(messages, [TOOL], max_tokens=9)
        read = anthropic.read_request(body)
        assert [(each.role, each.parts) for each in read.messages] == [(each.role, each.parts) for each in messages]
        assert (read.tools, read.params) == ([TOOL], {"max_tokens": 9})
        assert write(read.messages, read.tools, **read.params) == body


def test_damaged_input_raises_only_the_formats_errors():
    random = Random(2)
    events, request = busy_stream(), write(random_conversation(Random(5), False), [TOOL])
    whole = anthropic.join_stream(events)
    for _ in range(1500):
        body = damaged(whole, random)
        assert isinstance(anthropic.read_usage(body), TokenUsage | None)
        for read, value in (
            (anthropic.read_reply, body),
            (anthropic.read_message, body),
            (anthropic.read_request, {**request, "messages": damaged(request["messages"], random)}),
            (anthropic.join_stream, damaged_stream(events, random)),
        ):
            with contextlib.suppress(Unreadable, ReportedError):
                read(value)
