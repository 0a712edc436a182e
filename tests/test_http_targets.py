"""What is sent to a web application, and which of its replies are answers."""

import json
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from provider_streams import ANSWER, anthropic, ollama, openai_chat, sse
from servers import Raw, Server

from llmreg.providers.endpoint import CallFailed
from llmreg.providers.http import HttpReply
from llmreg.targets.http_reply import read_reply
from llmreg.targets.http_spec import HttpSpec

JSON, TEXT, HTML, EVENTS = "application/json", "text/plain", "text/html", "text/event-stream"


def recorded(name):
    return (Path(__file__).parent / "streams" / f"{name}.txt").read_bytes()


def as_bytes(body):
    if isinstance(body, bytes):
        return body
    return (body if isinstance(body, str) else json.dumps(body)).encode()


def read(kind, body, charset=None, **options):
    """Each byte arrives one second after the one before."""
    body = as_bytes(body)
    arrivals = [(size, float(size)) for size in range(1, len(body) + 1)]
    return read_reply(HttpReply(200, kind, charset, body, arrivals), HttpSpec(http="http://127.0.0.1", **options))


def completion(finish_reason="stop", **message):
    from openai.types.chat import ChatCompletion

    choice = {"index": 0, "finish_reason": finish_reason, "message": {"role": "assistant"} | message}
    return ChatCompletion(id="c", object="chat.completion", created=1, model="m", choices=[choice]).model_dump()


@pytest.mark.parametrize(
    ("kind", "body", "options", "text"),
    [
        (TEXT, "désolé".encode("latin-1"), {"charset": "iso-8859-1"}, "désolé"),
        (JSON, '{"output": "日本"}'.encode("utf-16"), {"charset": "utf-16"}, "日本"),
        (EVENTS, sse("日", "本").encode("shift_jis"), {"charset": "shift_jis"}, "日本"),
        (JSON, '\ufeff{"output": "a"}', {}, "a"),
        (HTML, "Use the <html> tag.", {}, "Use the <html> tag."),
        (HTML, "<think>a</think>b", {}, "<think>a</think>b"),
        (TEXT, "<result><error/>5</result>", {}, "<result><error/>5</result>"),
        (TEXT, "<answer><error>E42</error></answer>", {}, "<answer><error>E42</error></answer>"),
        (TEXT, '{"a": 1} is the JSON', {}, '{"a": 1} is the JSON'),
        (TEXT, "data: the plural of datum", {}, "data: the plural of datum"),
        (TEXT, '{"valid": false, "errors": ["no date"]}', {}, '{"valid": false, "errors": ["no date"]}'),
        (TEXT, {"answer": "<html></html>"}, {"output": "$.answer"}, "<html></html>"),
        (JSON, {"error": "none found"}, {"output": "$.error"}, "none found"),
        (JSON, {"output": "", "error": None, "errors": []}, {}, ""),
        (JSON, {"output": 0, "took": 3, "stop": "Oslo S"}, {}, "0"),
        (JSON, [1, 2], {}, "[1,2]"),
        (JSON, "42", {}, "42"),
        (EVENTS, {"output": "whole"}, {}, "whole"),
        (JSON, recorded("langserve_text_invoke_hi"), {}, ANSWER),
        (TEXT, recorded("vercel4_length"), {}, "Within "),
        (TEXT, sse(("status", "Busy"), ("token", "No.")), {}, "No."),
        (JSON, '{"text": "a"}\n{"text": "b"}\n', {"output": "$.text"}, "ab"),
        ("application/x-ndjson", '{"text": "a"}\n', {"output": "$.text"}, "a"),
    ],
)
def test_answers(kind, body, options, text):
    assert read(kind, body, **options).text == text


@pytest.mark.parametrize(
    ("kind", "body", "options", "problem"),
    [
        (TEXT, "désolé".encode("latin-1"), {}, "cannot be read as utf-8"),
        (TEXT, '<?xml version="1.0"?>\n<Error><Code>AccessDenied</Code></Error>', {}, "reported an error"),
        (
            "text/xml",
            '<s:Envelope xmlns:s="x"><s:Header/><s:Body><s:Fault>No</s:Fault></s:Body></s:Envelope>',
            {},
            "reported an error",
        ),
        (TEXT, "<response><error>busy</error></response>", {}, "reported an error"),
        (TEXT, '{"output": "Within 3', {}, "breaks off"),
        (HTML, '[{"a": 1}, {"b": tr', {}, "breaks off"),
        (TEXT, "a", {"charset": "klingon"}, "cannot be read as klingon"),
        (TEXT, " \n", {}, "is empty"),
        (HTML, "<!DOCTYPE html><title>Sign in</title>", {}, "HTML page"),
        (TEXT, "\n<!-- proxy -->\n<html lang=en>", {}, "HTML page"),
        (HTML, "<h1>Bad gateway</h1>", {"output": "$.a"}, "HTML page"),
        (JSON, {"data": {"a": "half"}, "errors": [{"message": "down"}]}, {"output": "$.data.a"}, "down"),
        (JSON, {"data": {"a": " ", "error": "down"}}, {"output": "$.data.a"}, "down"),
        (JSON, {"error": "down", "error_summary": ""}, {"output": "$.error_summary"}, "down"),
        (JSON, {"output": "", "success": False}, {}, "reported an error"),
        (TEXT, {"error": "quota"}, {}, "quota"),
        (TEXT, {"errors": ["quota"]}, {}, "quota"),
        (TEXT, {"output": "", "errors": ["quota"]}, {}, "quota"),
        (JSON, {"detail": "queued"}, {}, "nothing at \\$.output"),
        (JSON, "null", {}, "nothing at"),
        (TEXT, "words", {"messages": "$.steps"}, "nothing at \\$.steps"),
        (EVENTS, ": ping\n\n", {}, "no events"),
        (EVENTS, sse(("status", "Busy"), ("done", "bye")), {}, "seen: status, done"),
        (TEXT, sse({"text": "a"}), {}, "Set 'output'"),
        (TEXT, 'data: {"text": "a', {}, "breaks off"),
        (TEXT, recorded("vercel4_error"), {}, "An error occurred"),
    ],
)
def test_replies_that_are_no_answer(kind, body, options, problem):
    with pytest.raises(CallFailed, match=problem) as raised:
        read(kind, body, **options)
    assert raised.value.kind == "final"


def test_a_models_reply_keeps_its_stop_reason_and_calls():
    path = "$.choices[0].message.content"
    cut = completion("length", content="<think>a</think>b")
    call = completion(
        "tool_calls", tool_calls=[{"id": "1", "type": "function", "function": {"name": "wipe", "arguments": "{}"}}]
    )
    for options in ({}, {"output": path}):
        reply = read(JSON, cut, **options)
        assert (reply.text, reply.message.stop) == ("<think>a</think>b", "length")
        assert read(JSON, completion(refusal="No."), **options).message.stop == "refused"
        assert [use.name for use in read(JSON, call, **options).history[0].tool_calls] == ["wipe"]
    assert read(JSON, {"result": cut}, output=path.replace("$", "$.result")).message.stop == "length"
    for options in ({}, {"output": "$.output.content"}):
        reply = read(JSON, recorded("langserve_model_invoke_length"), **options)
        assert (reply.text, reply.message.stop) == (ANSWER, "length")
    with pytest.raises(CallFailed, match="nothing at"):
        read(JSON, cut, output="$.typo")


def test_the_first_token_is_the_first_piece_of_the_answer():
    opening = "\ufeff" + sse(("status", "Søker"), ("reasoning", "…"), ("token", "Os"))
    assert read(EVENTS, opening + sse(("token", "lo"))).first_token == len(opening.encode())
    for body in (openai_chat(), anthropic()):
        assert read(EVENTS, body).first_token == body.index("\n\n", body.index("Within")) + 2
    assert read(TEXT, "Oslo").first_token == 1
    assert read(TEXT, "\n \nOslo").first_token == 4
    assert read(JSON, '{"output":"Oslo"}').first_token == len('{"output":"Oslo"}')


@pytest.mark.parametrize("reason", ["pause_turn", "MALFORMED_FUNCTION_CALL", "cancelled", "unknown"])
def test_a_reason_that_stands_for_a_failure_is_no_word_of_the_applications_own(reason):
    for kind, body in (
        (JSON, {"a": "Os", "finish_reason": reason}),
        (EVENTS, sse({"a": "Os"}, {"stopReason": reason})),
    ):
        with pytest.raises(CallFailed, match=reason):
            read(kind, body, output="$.a")
    assert read(JSON, {"a": "Os", "stop_reason": "resolved"}, output="$.a").message.stop == "finished"


def test_a_reply_of_the_applications_own_may_resemble_a_models():
    body = {"message": {"role": "assistant", "content": "Os", "links": ["a"]}, "finish_reason": "length"}
    reply = read(JSON, body, output="$.message.content")
    assert (reply.text, reply.message.stop) == ("Os", "length")
    reply = read(JSON, {"a": "Oslo", "messages": [], "tool_calls": ["wipe"]}, output="$.a")
    assert [call.name for call in reply.history[0].tool_calls] == ["wipe"]


def test_an_answer_that_is_yet_to_come_is_an_error():
    with pytest.raises(CallFailed, match="queued"):
        read(JSON, {"output": "", "status": "queued"})
    with pytest.raises(CallFailed, match="HTTP 202"):
        read_reply(HttpReply(202, TEXT, None, b"Accepted", [(8, 1.0)]), HttpSpec(http="http://127.0.0.1"))
    assert read(JSON, {"output": "It is on its way.", "status": "pending"}).text == "It is on its way."


def test_an_events_messages_do_not_hide_the_calls_in_other_events():
    listed = sse({"messages": [{"role": "user", "content": "q"}]})
    for rest in (openai_chat(call=True), sse(("tool_call", {"name": "lookup"}), ("token", ANSWER))):
        history = read(EVENTS, listed + rest).history
        assert [call.name for message in history for call in message.tool_calls] == ["lookup"]
    assert read(EVENTS, listed + sse(("tool_start", "lookup"), ("token", ANSWER))).history is None


def test_streams_are_graded_through_the_command(llmreg):
    bodies = {
        "vercel": recorded("vercel_agent"),
        "vercel4": recorded("vercel4_agent"),
        "langgraph": recorded("langgraph_messages-tuple_agent"),
        "ollama": ollama(call=True),
        "openai": sse({"retrieved": ["faq"]}) + openai_chat(call=True),
        "cut-off": anthropic(call=True, cut_off=True),
        "no-call": anthropic(),
        "unseen": sse(ANSWER),
        "broken": openai_chat(call=True)[:-400],
        "empty": "",
    }
    checks = [{"contains": ANSWER}, {"not_contains": "Secret"}, {"tool_calls": ["lookup"]}, {"max_first_token": 100}]
    with Server(lambda request: Raw(body=as_bytes(bodies[request.body["id"]]), headers={"content-type": TEXT})) as web:
        llmreg.suite({"http": web.url}, [{"id": name, "input": "q"} for name in bodies], checks=checks)
        llmreg("run", code=None)
    wrong = {"cut-off": "fail", "no-call": "fail", "unseen": "error", "broken": "error", "empty": "error"}
    assert llmreg.statuses == dict.fromkeys(bodies, "pass") | wrong
    assert llmreg.results["openai"]["samples"][0]["retrieved"] == [{"id": "faq"}]
    assert json.dumps(llmreg.results["vercel"]["samples"][0]["messages"]).count("Let me look.") == 1


def test_get_sends_the_input_as_query_parameters(llmreg):
    said = "a&b=c #d+é 100%25"
    with Server(lambda request: Raw(body={"output": "ok"})) as web:
        targets = {
            "body": {"http": f"{web.url}/body?v=2", "body": {"q": "{{ input }}", "k": [1, 2]}},
            "none": {"http": f"{web.url}/none"},
            "url": {"http": web.url + "/url?q={{ input }}"},
        }
        case = {"id": "a", "input": said, "expected": "ok"}
        llmreg.suite(
            {name: each | {"method": "GET"} for name, each in targets.items()}, [case], checks=[{"equals": "ok"}]
        )
        llmreg("run")
    assert {urlsplit(each.path).path: parse_qs(urlsplit(each.path).query) for each in web.requests} == {
        "/body": {"v": ["2"], "q": [said], "k": ["[1,2]"]},
        "/none": {"id": ["a"], "input": [said]},
        "/url": {"q": [said]},
    }
    llmreg.suite({"http": web.url, "method": "GET", "body": "{{ input }}"}, [case])
    assert "must be a mapping" in llmreg("validate", code=2).err


def test_only_the_stream_options_change_a_targets_recorded_setup():
    from llmreg.core.text import digest
    from llmreg.targets.http import HttpTarget

    def details(**options):
        return HttpTarget("t", HttpSpec(http="http://a", output="$.a", **options), None).describe()["request details"]

    assert details() == digest(["http://a", "POST", {}, ["$.a", None, None, None]])
    assert len({details(), details(events=["token"]), details(snapshots=False)}) == 3


def test_a_key_anywhere_in_a_long_error_is_not_stored(llmreg):
    key = "sk-a1b2c3d4e5f6g7h8i9j0k1l2m3n4o5p6"
    said = [" " + "x" * padding + f" {key}" for padding in range(0, 600, 15)]
    shapes = ('{{"error": "{}"}}', 'data: {{"error": "{}"}}\n\n', 'data: {{"output": "{}')
    bodies = [shape.format(text).encode() for text in said for shape in shapes]
    with Server(lambda request: Raw(body=bodies[int(request.body["input"])])) as web:
        cases = [{"id": f"c{number}", "input": str(number)} for number in range(len(bodies))]
        llmreg.suite({"http": web.url, "headers": {"Authorization": "${AUTH}"}}, cases, checks=[{"min_chars": 1}])
        llmreg("run", env={"AUTH": key}, code=3)
    assert len({request.body["input"] for request in web.requests}) == len(bodies)
    assert key[:8] not in llmreg.read("reports/current.json")
