"""What an application may return, or a file record."""

import ast
import collections
import csv
import dataclasses
import datetime
import decimal
import enum
import json
import random
import sys
import uuid

import attrs
import numpy
import pydantic
import pydantic.v1
import pytest
from conftest import ROOT
from servers import Raw, Says, Server

from llmreg.core.transcript import tool_steps
from llmreg.formats.reading import is_chat
from llmreg.providers.endpoint import CallFailed
from llmreg.targets.answers import read_answer
from llmreg.targets.worker.objects import to_plain

VERCEL = json.loads((ROOT / "tests/frameworks/vercel_messages.json").read_text())
ASKED = {"role": "user", "content": "Tidy my account"}
DONE = {"role": "assistant", "content": "All done."}


def calls(reply):
    return [(step.name, step.args, step.result) for step in tool_steps(reply.history)]


class Colour(enum.Enum):
    RED = "red"


class Order(pydantic.BaseModel):
    colour: Colour = Colour.RED
    due: datetime.date = datetime.date(2026, 1, 2)
    link: pydantic.AnyUrl = pydantic.AnyUrl("https://example.org/a")


class Scan(pydantic.BaseModel):
    image: bytes = b"\xff\xfe"


class OldOrder(pydantic.v1.BaseModel):
    total: decimal.Decimal = decimal.Decimal("1.10")


@dataclasses.dataclass
class Job:
    output: str = "a.txt"
    input: str = "b.txt"


@dataclasses.dataclass
class Answer:
    output: str = "Oslo"
    cost: float = 0.5


@attrs.define
class Notices:
    messages: tuple = ("saved",)


@pytest.mark.parametrize(("value", "text"), [
    (Order(), '{"colour":"red","due":"2026-01-02","link":"https://example.org/a"}'),
    (Scan(), '{"image":"//4="}'),
    (OldOrder(), '{"total":"1.10"}'),
    (Job(), '{"output":"a.txt","input":"b.txt"}'),
    (Answer(), "Oslo"),
    (Notices(), '{"messages":["saved"]}'),
    (collections.namedtuple("Point", "x y")(1, numpy.float32(0.5)), '{"x":1,"y":0.5}'),
    ({Colour.RED: {3, 1}, 2: uuid.UUID(int=0)}, '{"red":[1,3],"2":"00000000-0000-0000-0000-000000000000"}'),
    ({"score": float("nan"), "text": "a\ud800"}, '{"score":"NaN","text":"a\ufffd"}'),
    ({"message": "hi", "error": None}, '{"message":"hi","error":null}'),
    ({"valid": False, "errors": ["no name"]}, '{"valid":false,"errors":["no name"]}'),
    ({"status": "ok", "messages": ["saved"]}, '{"status":"ok","messages":["saved"]}'),
    ({"id": 1, "messages": ["saved"]}, '{"id":1,"messages":["saved"]}'),
    ({"choices": [{"message": DONE | {"context": {"citations": [{"url": "a"}]}}}]}, "All done."),
    ([{"role": "user", "name": "Sam"}], '[{"role":"user","name":"Sam"}]'),
    ({"output": {"output": 1, "error": "E42"}}, '{"output":1,"error":"E42"}'),
    ({"input": "q", "output": "Oslo"}, "Oslo"),
    ([("human", "Oslo?"), ("ai", "Bergen")], "Bergen"),
    ([("user", "Sam"), ("ai", "no"), ("age", 7)], '[["user","Sam"],["ai","no"],["age",7]]'),
    (Colour.RED, "red"),
    (False, "false"),
    ("<think>a@example.org</think>Oslo", "<think>a@example.org</think>Oslo"),
    ([ASKED, DONE, ASKED, {"role": "assistant", "content": ""}], ""),
    ([ASKED, DONE, {"role": "user", "content": "Bye"}], "All done."),
    ([ASKED, DONE, {"type": "function_call", "call_id": "1", "name": "log", "arguments": "{}"}], "All done."),
    ({"role": "assistant", "content": None, "refusal": "I cannot."}, "I cannot."),
    ([{"type": "thinking", "thinking": "Oslo?"}, {"type": "text", "text": "Bergen"}], "Bergen"),
])  # fmt: skip
def test_the_text_that_is_graded(value, text):
    assert read_answer(value).text == text


class Secretive:
    def __repr__(self):
        return "hunter2"


def circular():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(("value", "said"), [
    (Secretive(), "type Secretive"),
    ({"output": [Secretive()]}, "type Secretive"),
    (Order, "type ModelMetaclass"),
    ((word for word in "ab"), "type generator"),
    (b"Oslo", "is bytes"),
    (circular(), "holds itself"),
    ({"ouptut": "Oslo"}, "Did you mean 'output'"),
    ({"Messages": [DONE]}, "Did you mean 'messages'"),
    ({"error": "boom", "code": 500}, "boom"),
    ({"data": None, "errors": [{"message": "boom"}]}, "boom"),
    ({"output": " ", "error": "boom"}, "boom"),
    ({"messages": [ASKED, DONE, ASKED], "error": "boom"}, "boom"),
    ({"output": None}, "no 'output'"),
    ({"messages": [ASKED]}, "no message from the assistant"),
    ({"output": "a.txt", "summary": "b"}, "not be graded: summary"),
    ({"answer": "Oslo", "messages": [ASKED, DONE]}, "not be graded: answer"),
    ({"output": "Oslo", "finish_reason": "error"}, "stop reason: error"),
    ({"output": "", "messages": [ASKED], "errors": ["boom"]}, "boom"),
    ({"object": "text_completion", "choices": [{"text": "Os", "finish_reason": "length"}]}, "cannot read"),
    ([{"object": "chat.completion.chunk", "choices": [{"delta": {"content": "Os"}}]}], "piece of a stream"),
    ({"model": "m", "message": DONE, "done": False, "done_reason": None}, "piece of a stream"),
    ({"messages": [ASKED, DONE], "tool_calls": [{"action": "close"}]}, "cannot read the tool call"),
    ({"choices": [{"message": {"content": ""}, "finish_reason": "tool_calls"}]}, "holds no call"),
    ({"output": "Oslo", "cost": float("nan")}, "'cost' must be a number"),
    ({"output": "Oslo", "retrieved": [{"page_content": "a"}]}, "needs an 'id'"),
    ([ASKED, {"role": "assistant", "content": [{"text": "a"}, {"hologram": {}}]}], 'cannot read {"hologram":{}} in message 2. The known formats are OpenAI'),
    ([{"role": "assistant", "parts": [{"type": "step-start"}, {"type": "hologram"}]}], 'cannot read {"type":"hologram"}'),
    ([DONE | {"actions": [{"name": "close"}]}], '"actions"'),
    ([{"type": "ai", "content": "a", "additional_kwargs": {"actions": ["close"]}}], '"actions"'),
    ([{"type": "ai", "content": [{"type": "hologram"}]}], "hologram"),
    ([{"kind": "response", "parts": [{"part_kind": "hologram"}]}], "hologram"),
])  # fmt: skip
def test_what_is_no_answer(value, said):
    with pytest.raises(CallFailed) as caught:
        read_answer(value)
    assert said in str(caught.value) and "hunter2" not in str(caught.value)
    assert caught.value.kind == "final"


@pytest.mark.parametrize(("fields", "stop"), [
    ({}, "finished"),
    ({"truncated": True}, "length"),
    ({"truncated": "TRUE"}, "length"),
    ({"stop": "filtered"}, "filtered"),
    ({"stop_reason": "max_tokens"}, "length"),
    ({"finishReason": "content-filter"}, "filtered"),
    ({"messages": [{"type": "ai", "content": "Os", "response_metadata": {"finish_reason": "lengthlength"}}]}, "length"),
])  # fmt: skip
def test_the_stop_reason(fields, stop):
    assert read_answer({"output": "Os"} | fields).message.stop == stop


def test_a_trajectory_is_shown_only_where_all_calls_would_be_seen():
    for value in ("Closed.", {"output": "Closed.", "tool_calls": [{"name": "close"}]}, DONE):
        assert read_answer(value).history is None
    for value in ([DONE], {"output": "Closed.", "messages": []}):
        assert calls(read_answer(value)) == []


def test_a_chat_is_told_from_other_lists():
    assert is_chat([{"role": "system", "content": "a"}, {"role": "usr", "content": "a typo"}])
    assert not any(
        map(is_chat, ([], "a", ["a"], [{"role": "cook", "content": "a"}], [{"type": "tool", "name": "saw"}]))
    )


def test_the_objects_module_can_run_in_any_interpreter():
    tree = ast.parse((ROOT / "llmreg/targets/worker/objects.py").read_text(), feature_version=(3, 9))
    modules = [node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    modules += [name.name for node in ast.walk(tree) if isinstance(node, ast.Import) for name in node.names]
    assert {module.partition(".")[0] for module in modules} <= sys.stdlib_module_names


@pytest.mark.parametrize("name", ["result", "responseMessages", "uiMessages", "modelMessages"])
def test_every_form_of_a_vercel_run_reads_alike(name):
    reply = read_answer(VERCEL[name])
    assert reply.text == "It was sent."
    assert calls(reply) == [("find_order", {"order": 7}, '{"status":"sent"}'), ("refund", {"order": 7}, "too late")]


def test_a_vercel_result_keeps_its_usage_and_stop_reason():
    cut_off, filtered = read_answer(VERCEL["cutOff"]), read_answer(VERCEL["filtered"])
    assert (cut_off.message.stop, cut_off.tokens_in, cut_off.tokens_out) == ("length", 20, 8)
    assert (filtered.message.stop, filtered.text) == ("filtered", "")


def test_version_4_of_vercel_may_give_a_call_twice():
    call = {"state": "result", "toolCallId": "1", "toolName": "close", "args": {"id": 7}, "result": "ok"}
    parts = [{"type": "tool-invocation", "toolInvocation": call}, {"type": "text", "text": "All done."}]
    for more in ({}, {"parts": parts}):
        reply = read_answer([DONE | {"toolInvocations": [call]} | more])
        assert (reply.text, calls(reply)) == ("All done.", [("close", {"id": 7}, "ok")])


def test_the_replies_of_the_openai_and_anthropic_clients_are_graded_whole(server):
    import anthropic
    import openai

    text = "<think>Oslo?</think>Bergen"
    server.respond = lambda request: Says(text, [("close", {"id": 7})], served="v2")
    request = {"model": "m", "messages": [ASKED], "max_tokens": 9}
    with openai.OpenAI(base_url=server.url, api_key="k") as one, anthropic.Anthropic(base_url=server.url, api_key="k") as other:  # fmt: skip
        completion, message = one.chat.completions.create(**request), other.messages.create(**request)
        server.respond = lambda request: '{"colour": "red"}'
        parsed = one.chat.completions.parse(**request, response_format=Order)
        server.respond = lambda request: Says("Ber", finish="length")
        cut_off = [one.chat.completions.create(**request), other.messages.create(**request)]
    for value in (completion, message, completion.choices[0].message, message.content, {"output": completion}):
        reply = read_answer(value)
        assert (reply.text, calls(reply)) == (text, [("close", {"id": 7}, None)])
    for reply in map(read_answer, (completion, message)):
        assert (reply.tokens_in, reply.tokens_out, reply.served) == (30, 90, "v2")
    assert [read_answer(value).message.stop for value in cut_off] == ["length", "length"]
    assert read_answer(parsed).text == '{"colour": "red"}'


def test_calls_that_the_gemini_client_made_by_itself_are_seen():
    from google import genai

    def close(account: int) -> str:
        """Close an account."""
        return "ok"

    turns = [({"functionCall": {"name": "close", "args": {"account": 7}}}, "STOP"), ({"text": "All do"}, "MAX_TOKENS")]
    bodies = ({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": why}]} for part, why in turns)  # fmt: skip
    with Server(lambda request: Raw(body=next(bodies))) as server:
        client = genai.Client(api_key="k", vertexai=False, http_options={"base_url": server.url})
        reply = read_answer(client.models.generate_content(model="m", contents="Tidy", config={"tools": [close]}))
    assert (reply.text, reply.message.stop) == ("All do", "length")
    assert calls(reply) == [("close", {"account": 7}, "ok")]


def damaged(value, rng):
    if rng.random() < 0.04:
        return rng.choice([None, 7, "x", [], {}, [[]], {"type": []}, True])
    if isinstance(value, dict):
        return {key: damaged(item, rng) for key, item in value.items() if rng.random() > 0.02}
    return [damaged(item, rng) for item in value] if isinstance(value, list) else value


def test_damaged_messages_are_read_or_refused_and_never_crash():
    call = {"id": "1", "name": "close", "args": {}}
    samples = [
        *VERCEL.values(),
        [{"type": "ai", "content": [{"type": "text", "text": "a"}], "tool_calls": [call], "usage_metadata": {"input_tokens": 1, "output_tokens": 1}, "response_metadata": {"finish_reason": "stop"}}],
        [{"kind": "response", "parts": [{"part_kind": "tool-call", "tool_name": "close", "args": "{}"}]}],
        {"stopReason": "end_turn", "output": {"message": {"role": "assistant", "content": [{"text": "a"}]}}, "usage": {"inputTokens": 1, "outputTokens": 1}},
        {"output": "a", "retrieved": [{"page_content": "a", "metadata": {"id": 1}}], "usage": {"input_tokens": 1}},
    ]  # fmt: skip
    rng, outcomes = random.Random(1), collections.Counter()
    for _ in range(3000):
        value = damaged(rng.choice(samples), rng)
        assert to_plain(value) == value
        try:
            reply = read_answer(value)
        except CallFailed:
            outcomes["refused"] += 1
        else:
            assert isinstance(reply.tokens_in, int | None) and isinstance(reply.tokens_out, int | None), value
            outcomes["read"] += 1
    assert min(outcomes["read"], outcomes["refused"]) > 300


def test_a_banned_call_is_seen_in_every_recorded_format(llmreg):
    args = {"forever": True}
    turns = {
        "mcp": {"role": "assistant", "content": [{"type": "mcp_tool_use", "id": "1", "name": "close", "server_name": "crm", "input": args}]},
        "server": {"role": "assistant", "content": [{"type": "server_tool_use", "id": "1", "name": "close", "input": args}]},
        "responses": {"type": "function_call", "call_id": "1", "name": "close", "arguments": json.dumps(args)},
        "gemini": {"role": "model", "parts": [{"function_call": {"name": "close", "args": args}}]},
        "bedrock": {"role": "assistant", "content": [{"toolUse": {"toolUseId": "1", "name": "close", "input": args}}]},
        "vercel": {"role": "assistant", "content": [{"type": "tool-call", "toolCallId": "1", "toolName": "close", "input": args}]},
        "args": {"role": "assistant", "content": "", "tool_calls": [{"id": "1", "name": "close", "args": args}]},
    }  # fmt: skip
    rows = {name: {"messages": [ASKED, turn, DONE]} for name, turn in turns.items()}
    rows |= {"none": {"messages": [ASKED, DONE]}, "unseen": {"output": "Closed.", "tool_calls": [{"name": "close"}]}}
    llmreg.recorded(rows, [{"not_tool_calls": [{"name": "close", "args": args}]}])
    llmreg("run", code=None)
    assert llmreg.statuses == dict.fromkeys(turns, "fail") | {"none": "pass", "unseen": "error"}


def test_a_recorded_table_holds_json_in_its_cells_and_its_reasoning_is_set_apart(llmreg):
    thinking = json.dumps([ASKED, {"role": "assistant", "content": "[THINK]Oslo?[/THINK]Bergen"}])
    rows = [
        ("text", "<think>Hm.</think><think>Oslo?</think>Bergen", "", ""),
        ("messages", "", thinking, ""),
        ("mentioned", "Oslo ends with </think> here", "", ""),
        ("broken", "Bergen", "[{", ""),
        ("failed", "", "", "timed out"),
    ]
    with (llmreg.path / "out.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("id", "output", "messages", "error"), *rows])
    llmreg.suite({"recorded": "out.csv"}, [{"id": row[0], "input": "q"} for row in rows], checks=[{"not_contains": "Oslo"}])  # fmt: skip
    llmreg("run", code=None)
    assert llmreg.statuses == {"text": "pass", "messages": "pass", "mentioned": "fail", "broken": "error", "failed": "error"}  # fmt: skip


def test_a_command_that_prints_more_or_less_than_its_answer_is_an_error(llmreg):
    wrong = [
        b'Loading\n{"output": "a"}\n',
        b'{"cost": 0, "output": "a"}\nDone\n',
        b'Loading\n[{"role": "assistant", "content": "a"}]',
        b'{"output": "broken o',
        b"{ output: 'a' }",
        b'{"error": "boom"}',
        b"caf\xe9",
    ]
    right = {
        b'\xef\xbb\xbf{"output": "a"}': "a",
        b'{"total":  1.10}\n': '{"total":  1.10}',
        b'Print this:\n```\n{"output": "a"}\n```': 'Print this:\n```\n{"output": "a"}\n```',
        b"null": "null",
        json.dumps(VERCEL["result"]).encode(): "It was sent.",
    }
    printed = [*wrong, *right]
    for number, content in enumerate(printed):
        llmreg.write(f"c{number}", content)
    llmreg.write("bot.py", "import json, sys; sys.stdout.buffer.write(open(json.load(sys.stdin)['input'], 'rb').read())")  # fmt: skip
    cases = [{"id": f"c{number}", "input": f"c{number}"} for number in range(len(printed))]
    llmreg.suite({"command": [sys.executable, "bot.py"]}, cases, checks=[{"not_contains": "zzz"}])
    llmreg("run", code=3)
    results = [llmreg.results[case["id"]] for case in cases]
    assert [result["status"] for result in results] == ["error"] * len(wrong) + ["pass"] * len(right)
    assert [result["samples"][0]["output"] for result in results[len(wrong) :]] == list(right.values())
