"""Splitting streams into events, and joining them into one answer. tests/streams/make_* wrote the recorded ones."""

import json
import random
from itertools import accumulate, pairwise
from pathlib import Path

import pytest
from provider_streams import AGENT, ANSWER, PROVIDERS, sse

from llmreg.core.errors import SampleError
from llmreg.core.messages import ToolResult
from llmreg.formats.base import ReportedError, Unreadable
from llmreg.formats.events import is_server_sent, json_lines, server_sent_events
from llmreg.formats.streams.answer import Selection, read_stream

RECORDED = {path.stem: path.read_bytes().decode() for path in (Path(__file__).parent / "streams").glob("*.txt")}


def events_of(body):
    return json_lines(body) if body[:1] == "{" or body[1:2] == ":" else server_sent_events(body)


def joined(body, **options):
    return read_stream(events_of(body), Selection(**options)).joined


def calls(result):
    return [(call.name, call.args) for message in result.messages or () for call in message.tool_calls]


def texts(*pieces):
    return sse(*({"text": piece} for piece in pieces))


def test_events_keep_their_names_data_and_ends():
    body = '\ufeff: hi\r\n\r\nid: 1\r\nevent: a\r\ndata:  x\u2028\r\ndata:\r\n\r\nevent: bare\n\ndata: {"b": "é"}\r\rdata: [DONE]'
    events = server_sent_events(body)
    assert [(event.name, event.text) for event in events] == [
        ("a", " x\u2028\n"),
        ("bare", ""),
        ("", '{"b": "é"}'),
        ("", "[DONE]"),
    ]
    assert [body[event.end :][:7] for event in events] == ["event: ", "data: {", "data: [", ""]
    lines = json_lines('0:"a"\n\n{"b": "\u2028"}\r\n{"c": 1}')
    assert [(line.name, line.data, line.end) for line in lines] == [
        ("0", "a", 6),
        ("", {"b": "\u2028"}, 19),
        ("", {"c": 1}, 27),
    ]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("data: a\n\n", True),
        (': ping\n\nevent: x\r\ndata: {"a', True),
        ("data: a\r\ndata: b\r\n\r\n", True),
        ("data: the plural of datum", False),
        ("event: Party\ndate: Monday\n\n", False),
        (":) hello", False),
    ],
)
def test_a_stream_is_known_by_its_body(body, expected):
    assert is_server_sent(body) is expected


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_providers_stream(provider):
    make, path = PROVIDERS[provider]
    for output in (None, path):
        result = joined(make(), output=output)
        assert (result.text, result.stop, result.reasoning, calls(result)) == (ANSWER, "finished", "Secret plan.", [])
        assert (result.usage.tokens_in, result.usage.tokens_out) == (3, 5)
    assert joined(make(cut_off=True)).stop == "length"
    assert calls(joined(make(call=True))) == AGENT
    tagged = ["<think>", "Secret</think>", "No."]
    assert joined(make(pieces=tagged)).text == "".join(tagged)
    for pieces in (["ha", "ha"], ["a", "and"], ["4", "5", "45"]):
        assert joined(make(pieces=pieces), output=path).text == "".join(pieces)


@pytest.mark.parametrize("provider", sorted(PROVIDERS.keys() - {"ollama"}))
def test_an_application_adds_to_a_providers_stream(provider):
    make, _ = PROVIDERS[provider]
    agent = joined(make(pieces=["Let me look."], call=True) + make())
    assert (agent.text, calls(agent), agent.usage.tokens_out) == (f"Let me look.\n\n{ANSWER}", AGENT, 10)
    assert joined(sse(("status", "Searching"), {"sources": ["faq"]}) + make()).text == ANSWER
    with pytest.raises(SampleError, match=r"seen: .*retraction.*events: \[NAME\]"):
        joined(make() + sse(("retraction", {"text": "No."})))
    with pytest.raises(ReportedError, match="busy"):
        joined(make() + sse({"error": {"message": "busy"}}))


def test_chunks_that_an_application_wrote_itself_may_end_with_done_alone():
    chunks = [{"choices": [{"delta": {"content": piece}}]} for piece in ("a", "b")]
    assert joined(sse(*chunks, "[DONE]")).text == "ab"
    assert joined(sse(*chunks, {"choices": [{"finish_reason": "content_filter"}]}, "[DONE]")).stop == "filtered"


@pytest.mark.parametrize("name", sorted(name for name in RECORDED if name.endswith("agent") and "model" not in name))
def test_a_frameworks_agent(name):
    result = joined(RECORDED[name])
    assert result.text == (f"Let me look.\n\n{ANSWER}" if name.startswith("vercel") else ANSWER)
    assert (calls(result), result.stop) == (AGENT, "finished")
    results = [part for message in result.messages for part in message.parts if isinstance(part, ToolResult)]
    assert [(part.id, json.loads(part.text)) for part in results] == [("c1", {"days": 30})]


@pytest.mark.parametrize(
    ("name", "options", "text"),
    [
        ("langserve_text_stream_hi", {}, ANSWER),
        ("langserve_text_stream_hi", {"output": "$"}, ANSWER),
        ("langserve_text_stream_events_hi", {}, ANSWER),
        ("langserve_text_stream_events_hi", {"output": "$.data.chunk.content"}, ANSWER),
        ("langserve_model_stream_agent", {}, ""),
        ("langserve_model_stream_length", {"output": "$.content"}, ANSWER),
        ("langserve_rag_stream_hi", {}, None),
        ("langserve_rag_stream_hi", {"output": "$.answer"}, ANSWER),
        ("langserve_json_stream_json", {"output": "$.text"}, "Within"),
        ("langserve_json_stream_json", {"output": "$", "snapshots": True}, '{"text":"Within","days":30}'),
        ("langgraph_values_agent", {"output": "$.messages[-1].content"}, ANSWER),
        ("langgraph_values_agent", {"output": "$.messages[0].type"}, "human"),
        ("langgraph_updates_agent", {"output": "$.model.messages[-1].content"}, ANSWER),
        ("langgraph_messages_agent", {"output": "$[0].content"}, ANSWER),
        ("langgraph_messages-tuple_updates_values_agent", {"events": ["messages"]}, ANSWER),
        ("vercel_agent", {"output": "$.delta"}, f"Let me look.\n\n{ANSWER}"),
        ("vercel_agent", {"output": "$.data.text", "events": ["data-status"]}, "Searching"),
    ],
)
def test_a_frameworks_answer(name, options, text):
    assert joined(RECORDED[name], **options).text == text


def test_a_graph_that_stops_at_a_call_has_given_no_answer():
    body = RECORDED["langgraph_updates_agent"].replace('"reasoning","reasoning":', '"text","text":')
    _, call, *_ = events_of(body)
    assert joined(body[: call.end]).text is None
    assert joined(body[: call.end] + sse(("updates", {"__interrupt__": []}))).text == "Secret plan."


def test_a_frameworks_errors_and_stop_reasons():
    for name, body in RECORDED.items():
        if name.endswith("_error"):
            with pytest.raises(ReportedError, match="reported an error"):
                joined(body)
        elif name.endswith("_length") and "invoke" not in name:
            assert joined(body).stop == "length", name
    assert calls(joined(RECORDED["langserve_model_stream_agent"])) == AGENT
    with pytest.raises(Unreadable, match="hologram"):
        joined(RECORDED["vercel_agent"].replace("source-url", "hologram"))


class Refused(str):
    """Part of the error's message."""


OWN_FORMATS = [
    (texts("Hel", "lo"), "Hello"),
    (texts("ha", "ha"), "haha"),
    (texts("1", "1"), "11"),
    (texts("1", "10"), "110"),
    (texts("1", "1", "10"), "1110"),
    (texts("a", "and", " b"), "aand b"),
    (texts("\n", "\n\n", "x"), "\n\n\nx"),
    (texts("Os", "Oslo"), "Oslo"),
    (texts("", "It", "It is ", "It is 4", "It is 4"), "It is 4"),
    (texts("Os", "lo", "Oslo"), "Oslo"),
    (texts("It is", "It is a", "It's a b", "It's a bit"), Refused("snapshots")),
    (texts("Very good", "Very good"), Refused("snapshots")),
    (texts("ha", "haha"), Refused("snapshots")),
    (texts("1", "0", "10"), Refused("snapshots")),
    (texts("Os", "lo", "Oslo [1]"), "Oslo [1]"),
    (texts("4", "45") + sse(("done", {"text": "45"})), "45"),
    (texts("a") + sse("ValueError: boom"), Refused("reported an error")),
    (texts({"a": 1}, {"a": 2}), Refused("several values")),
    (texts(4, 5), "45"),
    (sse(("metadata", {"run_id": 1}), ("data", {"text": "No."}), ("done", {})), "No."),
    (sse(("token", {"text": "45"}), ("done", {"text": "45"})), "45"),
    (
        sse(
            ("token", {"text": "ha"}),
            ("token", {"text": "ha"}),
            ("final", {"text": "haha"}),
            ("done", {"text": "haha"}),
        ),
        "haha",
    ),
    (sse(("partial", {"text": "Os"}), ("partial", {"text": "Oslo"}), ("answer", {"text": "Oslo"})), "Oslo"),
    (sse({"text": "4", "done": False}, {"text": "5", "done": True}), "45"),
    (sse({"text": "45", "done": False}, {"text": "45", "done": True}), "45"),
    (sse({"text": "4", "status": "streaming"}, {"text": "5", "status": "done"}), "45"),
    (sse({"text": "4", "done": False}), Refused("breaks off")),
    (
        sse(
            ("reasoning", {"text": "Hm."}), {"type": "status_update", "text": "Busy"}, {"type": "token", "text": "No."}
        ),
        "No.",
    ),
    (sse({"event": "agentThought", "text": "Hm."}, {"text": "Hm.", "is_thinking": True}, {"text": "No."}), "No."),
    (sse(("plan", {"text": "Hm."}), ("token", {"text": "No."})), Refused("seen: plan, token")),
    (sse({"status": "planning", "text": "Hm."}, {"status": "writing", "text": "No."}), Refused("cannot tell which")),
    (sse(("token", {"text": "Yes"}), ("final", {"text": "No"})), Refused("seen: token, final")),
    (texts("a") + sse({"type": "error", "errorText": "busy"}), Refused("busy")),
    (texts("a") + sse({"status": "failed"}), Refused("reported an error")),
    (texts("a") + sse({"errors": [{"message": "down"}]}), Refused("down")),
    (texts("a") + "event: error\n\n", Refused("reported an error")),
    (texts("a") + 'data: {"text": "b', Refused("breaks off")),
    (texts("a") + 'data: {"text": "b\n\n', Refused("cannot read")),
    (texts("a") + "Internal Server Error\n", Refused("no part of a server-sent event")),
    (texts("a") + 'data: {"text": "b"}\n', "ab"),
    ('{"text": "a"}\n{"text": "b"}', "ab"),
    ('{"text": "a"}\n{"text": "b', Refused("breaks off")),
]
PLAIN_TEXT = [
    (sse(("sources", "Policy: 30 days"), ("token", "No returns."), ("done", "bye")), "No returns."),
    (sse("a", " ", "{}", '"b"', "[1]", "1", "[DONE]"), 'a {}"b"[1]1'),
    (sse('"Hel"', '"lo\\n"'), "Hello\n"),
    (sse({"output": "Hel"}, {"other": 1}, {"output": "lo"}), "Hello"),
    ("data: a\ndata:\n\ndata: b\n\n", "a\nb"),
    (sse("An ", "error", " here"), "An error here"),
    (sse("a", "[ERROR] boom"), Refused("reported an error")),
    (sse("Looking", ("reply", "No.")), Refused("seen: message, reply")),
    ("data: a\n\ndata: b", Refused("breaks off")),
]


@pytest.mark.parametrize(
    ("body", "expected", "output"), [(*row, "$.text") for row in OWN_FORMATS] + [(*row, None) for row in PLAIN_TEXT]
)
def test_an_applications_own_format(body, expected, output):
    if isinstance(expected, Refused):
        with pytest.raises(SampleError, match=expected):
            joined(body, output=output)
    else:
        assert joined(body, output=output).text == expected


def test_options_settle_what_cannot_be_told():
    body = sse(("plan", {"text": "Hm."}), {"type": "say", "text": "No"}, {"text": "."}, ("final", {"text": "Yes."}))
    assert [
        joined(body, output="$.text", events=names).text for names in (["say", "message"], ["final"], ["typo"])
    ] == ["No.", "Yes.", None]
    assert [joined(texts("4", "45"), output="$.text", snapshots=each).text for each in (True, False)] == ["45", "445"]
    assert joined(texts("Os", "Oslo"), output="$.text", snapshots=False).text == "OsOslo"
    with pytest.raises(ReportedError):
        joined(body + sse(("error", "late")), output="$.text", events=["final"])


def test_tool_events_are_messages_only_if_all_can_be_read():
    call = ("tool_call", {"name": "lookup", "args": {"order": "A1"}})
    result = joined(sse(call, ("tool_error", {"name": "lookup", "error": "down"}), ("token", "No.")))
    assert (result.text, calls(result), result.messages[1].parts) == (
        "No.",
        AGENT,
        (ToolResult("down", "", "lookup", True),),
    )
    assert joined(sse(call, ("tool_call", "wipe"), ("token", "No."))).messages is None


def test_a_stream_that_is_cut_anywhere_gives_the_whole_answer_or_none():
    chance = random.Random(11)
    bodies = {name: make() for name, (make, _) in PROVIDERS.items()}
    bodies |= {name: body for name, body in RECORDED.items() if name.endswith(("agent", "hi")) and "invoke" not in name}
    for name, body in sorted(bodies.items()):
        whole = joined(body)
        ends = [event.end for event in events_of(body)]
        for cut in [*chance.sample(range(1, len(body)), 40), *ends]:
            try:
                part = joined(body[:cut])
            except SampleError:
                continue
            assert part.text is None or (part.text, calls(part)) == (whole.text, calls(whole)), (name, cut)


def test_prose_is_joined_whether_it_comes_as_pieces_or_as_snapshots():
    chance = random.Random(12)
    for _ in range(500):
        text = " ".join(chance.choices(["the", "then", "ha", "1", "10", "é", "\n", "日本"], k=chance.randint(4, 12)))
        text = f"So {text}."
        cuts = [0, *sorted(chance.sample(range(1, len(text)), chance.randint(2, 6))), len(text)]
        pieces = [text[start:end] for start, end in pairwise(cuts)]
        closing = chance.choice(["", sse(("done", {"text": text}))])
        assert joined(texts(*pieces) + closing, output="$.text").text == text
        assert joined(texts(*accumulate(pieces)) + closing, output="$.text").text == text
