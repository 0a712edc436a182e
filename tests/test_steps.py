"""Naming the step at which a case parted from the baseline, and what changed inside an application."""

import json
import random

import pytest
from servers import Says

from llmreg.baseline.accepting import merged_baseline
from llmreg.baseline.file import encode_baseline
from llmreg.baseline.overlay import overlay
from llmreg.baseline.reading import decode_report
from llmreg.compare.shared_edits import shared_edit
from llmreg.compare.verdict import decide
from llmreg.core.messages import Message
from llmreg.core.transcript import CallOptions, Document, ModelStep, RetrievalStep, SharedInputs, ToolStep
from llmreg.results.record import Report, Result, Run, Sample, Setup
from llmreg.suite.spec import Policy

PROSE = "The customer wants to know where the parcel is at present."
OTHER_PROSE = "This person is asking about the whereabouts of a parcel."
ROUTER = {"system": "Route the question to orders or faq.", "reply": "orders"}
WRITER = {"system": "You answer questions about parcels, politely.", "reply": PROSE}
CRITIC = {"system": "Find fault with this draft.", "reply": "fine"}
FAQ = {"system": "Quote from the list of common questions.", "reply": OTHER_PROSE}
SEARCH = {"name": "search", "description": "Finds orders"}


def report_of(output, **cases):
    """Each case is a list of steps, or a tuple of such lists for several samples. A mapping is a model call."""
    shared = SharedInputs()

    def call(system="", input="q", reply="", model="m", params=None, tools=(), **fields):
        preamble = shared.add_preamble((Message.of("system", system),) if system else ())
        options = shared.add_options(CallOptions(params or {}, list(tools)))
        sent, received = [Message.of("user", input)], Message.of("assistant", reply)
        return ModelStep(model, sent, received, preamble, options, latency=random.random(), **fields)

    def sample(steps):
        return Sample(output, "unchecked", [], steps=tuple(call(**s) if isinstance(s, dict) else s for s in steps))

    results = [
        Result(
            "s", name, "t", "unchecked", None, [*map(sample, each if isinstance(each, tuple) else [each])], input="q"
        )
        for name, each in cases.items()
    ]
    return Report(Run(setups={"s": {"t": Setup({"function": "app.py:answer"})}}, shared_inputs=shared), results)


def encoded(report):
    return b"".join(encode_baseline(report))


def stored(report):
    return decode_report(encoded(report), "baseline.json")


def compared(before, now):
    return decide(report_of("new", **now), stored(report_of("old", **before)), Policy())


def recorded_over(old, new):
    return merged_baseline(new, old, old, decide(new, old, Policy()), None)


SAME_CALLS = "the model calls were the same; the application's own code gave another answer"
AFTER_STEP_1 = "; before that, step 1 gave another reply to the same request"
PARTINGS = {
    "prompt": (
        [ROUTER, WRITER],
        [{"system": "Route the question to faq.", "reply": "faq"}, FAQ],
        'step 1: the system prompt changed; the reply went from "orders" to "faq"',
    ),
    "model": ([ROUTER, WRITER], [ROUTER, WRITER | {"model": "n"}], "step 2: the model went from m to n"),
    "parameters": (
        [ROUTER | {"params": {"seed": 1, "top_p": 1}}],
        [ROUTER | {"params": {"top_p": 1, "seed": 2}}],
        'step 1: the parameters went from {"seed":1} to {"seed":2}',
    ),
    "tools": ([ROUTER], [ROUTER | {"tools": [SEARCH]}], "step 1: the tools changed"),
    "input": ([ROUTER], [ROUTER | {"input": "Q"}], 'step 1: the input went from "q" to "Q"'),
    "history": (
        [ROUTER, WRITER | {"parent": 0}],
        [ROUTER, WRITER | {"parent": 0, "kept": 1}],
        "step 2: the history went from 2 messages to 1 message",
    ),
    "arguments": (
        [ROUTER, ToolStep("get", {"id": 1}, "call_1", "ok")],
        [ROUTER, ToolStep("get", {"id": 2}, "call_2", "ok")],
        'step 2: the arguments of the tool get went from {"id":1} to {"id":2}',
    ),
    "result": (
        [ROUTER, ToolStep("get", {"a": 1, "b": 2}, result="sent")],
        [ROUTER, ToolStep("get", {"b": 2, "a": 1}, result="lost")],
        'step 2: the result of the tool get went from "sent" to "lost"',
    ),
    "documents": (
        [RetrievalStep([Document("a")]), WRITER],
        [RetrievalStep([Document("b")]), WRITER],
        'step 1: the documents went from "a" to "b"',
    ),
    "failed": (
        [ROUTER],
        [ROUTER | {"reply": "", "problem": "HTTP 500"}],
        "step 1: a call to m had a problem: HTTP 500",
    ),
    "added": ([ROUTER, WRITER], [ROUTER, CRITIC, WRITER], "step 2: a call to m was added"),
    "missing": ([ROUTER, CRITIC, WRITER], [ROUTER, WRITER], "step 2: a call to m is missing"),
    "code": ([ROUTER, WRITER], [ROUTER, WRITER], SAME_CALLS),
    "parallel calls": ([ROUTER, CRITIC, WRITER], [CRITIC, ROUTER, WRITER], SAME_CALLS),
    "parallel and edited": (
        [WRITER, CRITIC],
        [CRITIC | {"reply": "Fine."}, WRITER | {"system": "You answer questions about parcels."}],
        "step 2: the system prompt changed" + AFTER_STEP_1,
    ),
    "prose is passed on": (
        [WRITER, CRITIC | {"input": f"Draft: {PROSE}"}, ROUTER],
        [WRITER | {"reply": OTHER_PROSE}, CRITIC | {"input": f"Draft: {OTHER_PROSE}"}, ROUTER | {"model": "n"}],
        "step 3: the model went from m to n" + AFTER_STEP_1,
    ),
    "only prose": (
        [WRITER, CRITIC | {"system": f"Judge: {PROSE}"}],
        [WRITER | {"reply": OTHER_PROSE}, CRITIC | {"system": f"Judge: {OTHER_PROSE}"}],
        f'step 1: the request was the same; the reply went from "{PROSE}" to "{OTHER_PROSE}"',
    ),
    "another branch": (
        [ROUTER, WRITER],
        [ROUTER | {"reply": "faq"}, FAQ],
        'step 1: the request was the same; the reply went from "orders" to "faq"',
    ),
    "nearest sample": (
        ([ROUTER | {"reply": "faq"}, FAQ], [ROUTER, WRITER]),
        [ROUTER, WRITER | {"model": "n"}],
        "step 2: the model went from m to n",
    ),
    "unread call": ([ROUTER | {"problem": "unreadable"}], [ROUTER | {"problem": "unreadable"}], None),
    "no steps before": ([], [ROUTER], None),
    "no steps now": ([ROUTER], [], None),
}


@pytest.mark.parametrize(("before", "now", "text"), PARTINGS.values(), ids=PARTINGS)
def test_the_step_is_named(before, now, text):
    [entry] = compared({"a": before}, {"a": now}).output_changed
    assert (entry.step and entry.step.text) == text


def test_a_case_that_stops_calling_the_model():
    diff = compared({"a": [ROUTER], "b": [ROUTER]}, {"a": [], "b": [ROUTER]})
    assert [entry.step.text for entry in diff.output_changed] == ["step 1: a call to m is missing", SAME_CALLS]
    assert diff.notes == []


def changes_of(before, now, size=12):
    diff = compared(*({f"c{n}": steps(n) for n in range(size)} for steps in (before, now)))
    return [(change.what, change.before, change.after) for change in diff.changes]


def document(n):
    return " ".join(random.Random(n).choices([f"w{n}x{i}" for i in range(30)], k=20))


def test_inner_changes_are_listed_once():
    edited = {"system": "Route it.", "model": "n", "params": {"seed": 1}, "tools": [SEARCH]}
    assert changes_of(lambda n: [WRITER, ROUTER], lambda n: [WRITER, ROUTER | edited]) == [
        ("model of step 2", "m", "n"),
        ("system prompt of step 2", ROUTER["system"], "Route it."),
        ("parameters of step 2", "{}", '{"seed":1}'),
        ("tools of step 2", "", '{"description": "Finds orders", "name": "search"}'),
    ]


@pytest.mark.parametrize(("field", "what"), [("system", "system prompt"), ("input", "input")])
@pytest.mark.parametrize(
    "template", ["Answer from this text: {} Be {}.", "{}\nAnswer from that text. Be {}.", "Answer from this text:{}{}"]
)
def test_the_edit_to_a_template_is_told_from_its_data(field, what, template):
    def steps(tone, documents):
        return lambda n: [ROUTER, {field: template.format(documents(n), tone)}]

    def one_differs(n):
        return document(n or 99)

    before = steps(" brief", document)
    edit = (f"{what} of step 2", template.format("[...]", " brief"), template.format("[...]", " kind"))
    assert changes_of(before, steps(" kind", one_differs)) == [edit]
    assert changes_of(before, steps(" brief", one_differs)) == []
    assert changes_of(before, steps(" brief", lambda n: document(n + 100))) == []


def test_a_branch_is_no_edit_but_an_edit_to_a_rare_branch_is():
    def before(n):
        return [ROUTER, WRITER] if n else [ROUTER | {"reply": "faq"}, FAQ]

    assert changes_of(before, lambda n: before(0)) == []
    assert changes_of(lambda n: before(1), lambda n: before(0)) == []
    edited = changes_of(before, lambda n: before(n) if n else [before(0)[0], FAQ | {"system": "Quote."}])
    assert edited == [("system prompt of step 2", FAQ["system"], "Quote.")]


def test_prompts_that_start_alike_are_told_apart():
    route, answer = "You are a helpful assistant. Route it{}.", "You are a helpful assistant. Answer{} from {}"

    def steps(edit):
        return lambda n: [{"system": route.format(edit)}, {"system": answer.format(edit, document(n))}]

    assert changes_of(steps(""), steps(" now")) == [
        ("system prompt of step 1", route.format(""), route.format(" now")),
        ("system prompt of step 2", answer.format("", "[...]"), answer.format(" now", "[...]")),
    ]


def test_parameters_of_single_cases_are_no_edit():
    assert changes_of(*(lambda n, run=run: [ROUTER | {"params": {"user": f"{run}{n}"}}] for run in "ab")) == []


def test_any_edit_to_a_template_is_found():
    rng = random.Random(1)
    for _ in range(100):
        old = [f"word{n}" for n in range(12)]
        new = old.copy()
        at = rng.randrange(12)
        new[at : at + rng.randrange(3)] = ["fresh"] * rng.randrange(1, 3)
        templates = [rng.choice(["{0}\n{{}}", "{{}}\n{0}", "{0}: {{}}."])] * 2
        templates = [each.format(" ".join(words)) for each, words in zip(templates, (old, new), strict=True)]
        texts = [tuple(each.format(document(n)) for each in templates) for n in range(4)]
        assert shared_edit(texts, 4) == tuple(each.format("[...]") for each in templates)


def test_the_baseline_is_stable_and_holds_each_prompt_once():
    long = {"system": "Summarise.", "input": document(1) * 3, "params": {"seed": 1}}

    def run(*order):
        return report_of("x", a=[*order, ToolStep("get", {}, str(random.random()), "ok")], b=[*order])

    data = encoded(run(ROUTER, long))
    assert [data.count(text.encode()) for text in (ROUTER["system"], long["input"], "seed", "latency")] == [1, 1, 1, 0]
    old = decode_report(data, "baseline.json")
    assert encoded(old) == data == encoded(recorded_over(old, run(long, ROUTER)))
    assert [each.text for each in stored(recorded_over(old, run(WRITER))).run.layout.templates] == [WRITER["system"]]


@pytest.mark.parametrize("purpose", ["prompt", "options", "input"])
def test_steps_whose_text_was_lost_in_a_merge_are_not_compared(purpose):
    steps = [ROUTER | {"input": document(1) * 3, "params": {"seed": 1, "temperature": 0.5}}]
    file = json.loads(encoded(report_of("old", a=steps)))
    file["entries"] = [entry for entry in file["entries"] if f'"purpose": "{purpose}"' not in json.dumps(entry)]
    diff = decide(report_of("new", a=steps), decode_report(json.dumps(file).encode(), "b"), Policy())
    assert (diff.output_changed[0].step, diff.changes) == (None, [])


def test_a_case_from_a_branch_brings_its_prompts():
    baseline = overlay(stored(report_of("old", a=[ROUTER])), stored(report_of("old", a=[ROUTER], b=[WRITER])))
    diff = decide(report_of("new", a=[ROUTER], b=[WRITER]), baseline, Policy())
    assert [entry.step.text for entry in diff.output_changed] == [SAME_CALLS] * 2


def test_the_steps_of_a_model_target_in_every_format(llmreg, server):
    def respond(request):
        if request.body["messages"][-1]["role"] == "tool":
            return f"It is {request.said}"
        return Says("", calls=[("get", {"id": "1"})]) if request.said == "where" else "It is sent"

    server.respond = respond
    target = server.model(system="Be brief.", tools=[{"name": "get"}], deterministic=True)
    cases = [{"id": "tool", "input": "where", "mocks": {"get": {"result": "sent"}}}, {"id": "bare", "input": "hello"}]
    llmreg.suite(target, cases, checks=[{"contains": "sent"}])
    llmreg("baseline")
    bare, tool = (case["answers"][0] for case in llmreg.baseline)
    assert ("steps" in bare, len(tool["steps"])) == (False, 3)

    llmreg.edit("test_suite.yaml", '"result": "sent"', '"result": "<b>*lost*"')
    text = 'step 2: the result of the tool get went from "sent" to "<b>*lost*"'
    assert text in llmreg("run", "--html", code=1).out
    assert llmreg.report["diff"]["newly_failing"][0]["step"] == {
        "number": 2,
        "text": text,
        "changes": [{"what": "result", "before": "sent", "after": "<b>*lost*"}],
    }
    assert r'to "&lt;b>\*lost\*"' in llmreg.read("reports/current.md")
    assert '"parting":' + json.dumps(text).replace("<", r"\u003c") in llmreg.read("reports/current.html")
    shown = llmreg("show", "tool").out
    assert "step 1: model openai/local, 30 tokens in and 90 out, cost unknown, replayed\n" in shown
    assert "system prompt: Be brief.\n      input: where\n      reply: [calls get]\n" in shown
    assert "system prompt: as in step 1" in shown

    server.respond = lambda request: "No idea"
    llmreg.edit("test_suite.yaml", "Be brief.", "Be lazy.")
    out = llmreg("run", code=1).out
    assert 'step 1: the system prompt changed; the reply went from "[calls get]" to "No idea"' in out
    assert "system prompt: Be [-brief.-]{+lazy.+}" in out
    assert [change["what"] for change in llmreg.report["diff"]["changes"]] == ["system prompt"]
