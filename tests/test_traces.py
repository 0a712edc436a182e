"""Reading exports of traces. tests/traces/generate.py recorded them with the real instrumentation libraries."""

import gzip
import json
import random

import pytest
from conftest import ROOT

from llmreg.core import masking
from llmreg.core.errors import UsageError
from llmreg.core.transcript import Document, ModelStep
from llmreg.formats.traces.assembly import assemble
from llmreg.formats.traces.span import Span
from llmreg.suite.log_rows import read_field_flags
from llmreg.suite.rows import read_rows
from llmreg.suite.trace_files import TraceFile

EXPORTS = ROOT / "tests/traces"
FORMATS = ["genai", "genai_events", "indexed", "openinference", "langfuse", "langsmith"]
ORDER = "Where is order A1? I am ann@example.com."


def read(path, *fields, seed=0):
    with TraceFile(path, read_field_flags(list(fields)), seed) as file:
        traces = list(file)
        assert file.size == len(traces)
        assert [file.find(trace.id) for trace in traces] == traces
        return traces


def rows_of(name):
    return [json.loads(line) for line in (EXPORTS / f"{name}.jsonl").read_text().splitlines()]


def read_written(tmp_path, rows, *fields):
    (tmp_path / "t.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return {trace.question: trace for trace in read(tmp_path / "t.jsonl", *fields)}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_record(name):
    traces = {trace.question: trace for trace in read(EXPORTS / f"{name}.jsonl")}
    order, chat = traces[ORDER].transcript, traces["Can I return it?"].transcript
    assert (traces[ORDER].problem, order.output, order.preamble[0].content) == (
        "",
        "Order A1 has shipped.",
        "You are a shop's assistant.",
    )
    assert [(call.name, call.args, json.loads(call.result)["status"]) for call in order.tool_calls] == [
        ("get_order", {"id": "A1"}, "shipped")
    ]
    assert [type(step).__name__ for step in order.steps] == ["ModelStep", "ToolStep", "ModelStep"]
    assert {step.model for step in order.steps if isinstance(step, ModelStep)} <= {"shop", "shop-1"}
    assert order.shows_tool_calls and order.latency > 0
    assert [message.content for message in chat.messages] == [
        "Hello",
        "Hi!",
        "Can I return it?",
        "We guarantee a refund.",
    ]
    has_retriever = name in ("openinference", "langfuse", "langsmith")
    assert chat.retrieved == ([Document("returns", "Returns take 30 days.")] if has_retriever else None)
    assert "the model is down" in traces["Crash"].problem
    assert traces["Ramble"].transcript.stop == ("finished" if name == "langfuse" else "length")  # it records none


@pytest.mark.parametrize("name", FORMATS)
def test_order_repeats_layout_and_compression_change_nothing(name, tmp_path):
    rows, expected = rows_of(name), read(EXPORTS / f"{name}.jsonl")
    rows += rows[:3]
    random.Random(1).shuffle(rows)
    whole = {"meta": {"page": 1}, "data": rows}
    if name not in ("langfuse", "langsmith"):
        whole = {key: [item for row in rows for item in row.get(key, ())] for key in ("resourceLogs", "resourceSpans")}
    layouts = {
        "lines.jsonl.gz": gzip.compress("\r\n".join(map(json.dumps, rows)).encode()),
        "list.json": b"\xef\xbb\xbf" + json.dumps(rows).encode(),
        "one line.json": json.dumps(whole).encode(),
        "indented.json": json.dumps(whole, indent=1).encode(),
    }
    for file, content in layouts.items():
        (tmp_path / file).write_bytes(content)
        assert read(tmp_path / file) == expected, file


def test_what_was_not_recorded_or_cannot_be_read_is_a_problem(tmp_path):
    assert [bool(trace.problem) for trace in read(EXPORTS / "genai_without_content.jsonl")] == [True] * 4
    for name, old, new, words in [
        ("genai", r"\"content\":\"Order A1 has shipped.\",\"type\":\"text\"", r"\"type\":\"hologram\"", "hologram"),
        ("genai", r"has shipped.\",\"type\":\"text\"}],\"finish_reason\":\"stop\"}]", "has", "cannot read"),
        ("genai", "Order A1 has shipped.", "", "no answer"),
        ("indexed", '"name": "openai.chat"', '"name": "openai.chat", "droppedAttributesCount": 3', "dropped"),
        ("langsmith", '"finish_reason": "stop"', '"finish_reason": "error"', "did not finish"),
        (
            "langfuse",
            '"name": "get_order", "level": "DEFAULT"',
            '"name": "get_order", "level": "ERROR"',
            "'get_order' failed",
        ),
    ]:
        text = (EXPORTS / f"{name}.jsonl").read_text()
        assert old in text
        (tmp_path / "t.jsonl").write_text(text.replace(old, new))
        assert any(words in trace.problem for trace in read(tmp_path / "t.jsonl")), words
    (tmp_path / "t.jsonl").write_bytes(b'ut": "cut"}\n{"input": "q", "output": "a"}\n\xff\n5\n{"event": "start"}\n')
    assert {trace.id: bool(trace.problem) for trace in read(tmp_path / "t.jsonl")} == {
        f"row-{n}": n != 2 for n in range(1, 6)
    }
    for file, content in {
        "t.json": json.dumps(rows_of("genai"), indent=1).encode()[:-500],
        "t.gz": gzip.compress(b"{}\n" * 99)[:-9],
    }.items():
        (tmp_path / file).write_bytes(content)
        with pytest.raises(UsageError, match=r"not valid JSON|not a whole gzip"):
            read(tmp_path / file)


def test_the_answer_is_the_applications_and_unseen_calls_are_not_none(tmp_path):
    runs = rows_of("langsmith")
    runs[0]["outputs"] = {"output": "Shipped. Call 415 555 0199."}
    runs[0]["inputs"]["context"] = "The policy."
    trace = read_written(tmp_path, runs)[ORDER]
    edited = trace.transcript
    assert trace.context == "The policy."
    assert (edited.output, len(edited.tool_calls)) == ("Shipped. Call 415 555 0199.", 1)
    structured = json.loads(json.dumps(runs).replace("Order A1 has shipped.", r"{\"answer\": \"yes\", \"sure\": true}"))
    structured[0]["outputs"] = {"answer": "yes", "sure": True}
    assert read_written(tmp_path, structured)[ORDER].transcript.output == '{"answer": "yes", "sure": true}'
    roots = read_written(tmp_path, [run for run in runs if not run["parent_run_id"]])[ORDER].transcript
    assert (roots.output, roots.shows_tool_calls) == (edited.output, False)
    no_models = read_written(tmp_path, [run for run in runs if run["run_type"] != "llm"])[ORDER].transcript
    assert [(call.name, call.args) for call in no_models.tool_calls] == [("get_order", {"id": "A1"})]


def test_any_log_is_read_by_jsonpaths(tmp_path):
    rows = [
        {"rid": 7, "req": {"messages": [{"role": "user", "content": "q1"}]}, "res": '{"text": "a1"}'},
        {"rid": 7, "req": {"messages": [{"role": "user", "content": "q2"}]}, "res": {"text": "a2"}},
        {"rid": "bob@example.com", "req": {"messages": [{"role": "user", "content": "q3"}]}, "output": "not this"},
    ]
    traces = read_written(tmp_path, rows, "$.req.messages[?@.role=='user'].content", "output=$.res.text", "id=rid")
    assert [(traces[q].id, traces[q].transcript.output) for q in ("q1", "q2")] == [("7", "a1"), ("7#2", "a2")]
    assert "no output" in traces["q3"].problem and "bob" not in traces["q3"].id
    with pytest.raises(UsageError, match="unknown field"):
        read(tmp_path / "t.jsonl", "output=$.res.txet")
    columns = {"input": "$.req.messages[-1].content", "expected": "$.res.text", "tags": "$.req.messages[*].role"}
    mapped = [row for _, row in read_rows(tmp_path / "t.jsonl", (), columns)]
    assert mapped[0] == {"rid": 7, "input": "q1", "expected": "a1", "tags": ["user"]} and mapped[2]["expected"] == ""
    with pytest.raises(UsageError, match="unknown column"):
        read_rows(tmp_path / "t.jsonl", (), {"output": "$.nothing"})


def test_a_detail_that_a_quotation_cuts_short_is_masked():
    source = "Write to annabel@example.com or call +1 415 555 0132."
    assert (
        masking.mask_quoting('found "to annabel@exa..." and "...555 0132."', source)
        == 'found "to [email address]..." and "...[phone number]."'
    )
    assert masking.mask_within({"card": 4111111111111111, "n": 3}) == {"card": "[card number]", "n": 3}


def test_a_failure_that_a_retry_made_good_is_no_error():
    def problem(*inner):
        spans = [Span("app", "", "app", 1, 99, input="q", output="an answer")]
        for start, (kind, name, given, error, *parent) in enumerate(inner, 2):
            output = None if error else "an answer"
            spans.append(
                Span(str(start), next(iter(parent), "app"), name, start, start + 1, kind, given, output, error)
            )
        return assemble("t", spans).problem

    down, up = ("model", "big", "q", "429"), ("model", "big", "q", "")
    tool = "tool", "get", {"id": 1}
    assert not problem(down, down, up)
    assert not problem(down, ("model", "fallback", "q", ""))
    assert not problem((*tool, "timeout"), (*tool, ""), up)
    assert not problem(up, ("other", "POST", None, "429", "2"), ("other", "POST", None, "", "2"))
    assert not problem(("other", "chain", "q", "x"), (*tool, "x", "2"), ("other", "chain", "q", ""), up)
    assert "'big' failed" in problem(down)  # the application's apology is no recovery
    assert "'big' failed" in problem(up, down)
    assert "'big' failed" in problem(down, ("model", "big", "another prompt", ""))
    assert "'get' failed" in problem((*tool, "timeout"), ("tool", "get", {"id": 2}, ""), up)


def test_a_row_with_a_list_of_its_own_is_no_page(tmp_path):
    rows = [{"question": "a", "answer": "x", "items": []}, {"prompt": "b", "reply": "x", "data": [{"input": "no"}]}]
    pages = [{"data": [{"input": "c", "output": "x"}], "meta": {}}, {"data": [], "meta": {}}]
    assert read_written(tmp_path, rows + pages).keys() == {"a", "b", "c"}
    assert read_written(tmp_path, [{"q": "a", "r": "x", "rows": [1, 2]}], "input=q", "output=r").keys() == {"a"}
    assert read_written(tmp_path, [{"q": "a", "items": []}])[""].problem


def test_what_a_name_or_a_frame_gives_away_is_masked_and_json_stays_json():
    body = "MIIEowIBAAKCAQEAx1234567890abcdefghijk"
    private = f"-----BEGIN RSA PRIVATE KEY-----\n{body}\n{body}"
    whole = f"{private}\nab==\n-----END RSA PRIVATE KEY-----"
    for given, masked in [
        (f"a {whole} b", "a [key] b"),
        (f"a {private} and so on", "a [key] and so on"),
        (f"found {json.dumps(whole)}", 'found "[key]"'),
        ("Authorization: Bearer a8f5f167f44f4964e6c998dee827110c", "Authorization: Bearer [key]"),
        ("at postgres://u:hunter2secret@db/x", "at postgres://u:[key]@db/x"),
        (r'so "it said \"password=hunter2secret\""', r'so "it said \"password=[key]\""'),
        ({"homePhone": "4155550132", "tel": [4155550133]}, {"homePhone": "[phone number]", "tel": ["[phone number]"]}),
        ({"api_key": "9f8e7d6c5b4a39281706f5e4"}, {"api_key": "[key]"}),
        ('{"phone":4155550134,"n":4111111111111111}', '{"phone": "[phone number]", "n": "[card number]"}'),
    ]:
        assert masking.mask_within(given) == masked
    kept = [
        "Your password: reset it",
        '{"n":1.10}',
        {"order": 4155550132, "phone_checked": 1700000000, "key": "returns"},
    ]
    assert masking.mask_within(kept) == kept
