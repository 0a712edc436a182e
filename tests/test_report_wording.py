"""What a reviewer reads: sentences, counts that add up, and differences that can be seen."""

import json
import random
import re
from xml.etree import ElementTree

import pytest

from llmreg.compare.findings import Finding, Kind, sentences, weightiest_first
from llmreg.compare.pairing import Tally
from llmreg.compare.thresholds import Rule
from llmreg.compare.verdict import decide
from llmreg.compare.wording import passes_in_words, rule_in_words
from llmreg.core.case import Case
from llmreg.core.text import one_in
from llmreg.core.transcript import Document, ToolCall
from llmreg.core.types import CheckResult, combined
from llmreg.render.definitions import definition_in_words
from llmreg.render.differences import sample_diff, setting_diff
from llmreg.render.markdown import to_markdown
from llmreg.render.report import report_blocks
from llmreg.results.messages import ShownMessage
from llmreg.results.record import Report, Result, Run, Sample
from llmreg.results.summary import summarise
from llmreg.results.variables import kept_variables
from llmreg.suite.spec import Policy

KEY = "sk-proj-" + "Zq8Lw3Xv7Tn2Rb9Yc4Hd6Jf1"


@pytest.mark.parametrize(
    ("said", "words"),
    [
        (one_in(6e-7), "less than 1 time in a million"),
        (one_in(0.0016), "about 1 time in 620"),
        (passes_in_words(Tally(5, 5), Tally(0, 4)), "passed 5 of 5 times before, 0 of 4 now"),
        (passes_in_words(Tally(5, 5), Tally(0, 1)), "passed 5 of 5 times before, fails now"),
        (passes_in_words(Tally(0, 1), Tally(2, 3)), "failed before, passed 2 of 3 times now"),
        (
            rule_in_words(Rule("tag a", "min_pass_rate", 1, 0.5, "fail")),
            "the pass rate of tag a is 50.0%, but min_pass_rate requires at least 100.0%",
        ),
        (
            rule_in_words(Rule("all", "min_pass_rate", 1, 0.9999, "fail")),
            "the pass rate is 99.99%, but min_pass_rate requires at least 100.00%",
        ),
        (
            rule_in_words(Rule("all", "max_cost", 2, None, "inconclusive", "no price")),
            "the cost is not known, and max_cost allows at most $2.00 (no price)",
        ),
    ],
)
def test_statistics_are_in_words(said, words):
    assert said == words


def test_a_definition_is_in_words():
    assert definition_in_words('{"no_pii":{}}').startswith("no_pii: No reply has an email address")
    judge = definition_in_words('{"judge":"Is kind.","judges":["j"],"protocol":1}')
    assert "rubric: Is kind." in judge
    assert "protocol" not in judge


def test_the_weightiest_finding_leads_and_advice_is_given_once():
    new = Finding("fail", Kind.UNCOVERED, "a new case fails", "Record it.")
    broke = Finding("fail", Kind.REGRESSION, "two broke", "Fix it.", (("s", "a", "t"), ("s", "b", "t")))
    fell = Finding("fail", Kind.REGRESSION, "it fell", "Fix it.")
    among, apart = (Finding("fail", Kind.CRITICAL, "critical", cases=(("s", case, "t"),)) for case in "az")
    assert weightiest_first([among, new, broke, fell]) == [broke, among, fell, new]
    assert weightiest_first([apart, new, broke]) == [apart, broke, new]
    assert sentences([broke, fell, new]) == ["Two broke. Fix it.", "It fell.", "A new case fails. Record it."]


def random_report(rng, passing):
    results = []
    for number in rng.sample(range(60), 55):
        expects = {"a": "1", "b": rng.choices("12", (20, 1))[0]}
        samples = []
        for _ in range(rng.choice((1, 3))):
            statuses = rng.choices(("pass", "fail", "error"), (passing, 1, 0.1), k=2)
            checks = [CheckResult(name, status, None, "why") for name, status in zip("ab", statuses, strict=True)]
            samples.append(Sample(rng.choice("xy"), combined(checks), checks))
        results.append(Result("s", f"c{number}", "t", "unchecked", None, samples, expects=expects))
        results[-1].settle()
    return Report(Run(), results)


@pytest.mark.parametrize("seed", range(20))
def test_every_count_adds_up(seed):
    rng = random.Random(seed)
    before, now = random_report(rng, 12), random_report(rng, rng.choice((1, 12)))
    diff = decide(now, before, Policy())
    listed = [entry.key for listing in diff.tally for entry in listing.entries]
    assert len(listed) == len(set(listed))
    assert sum(listing.cases for listing in diff.tally) == len(now.results) + len(diff.removed)
    lists = {listing.name: listing.entries for listing in diff.tally}
    assert all(entry.status == "pass" for entry in lists.get("newly_passing", ()))
    assert all(diff.sides(entry)[0].status != "fail" for entry in lists.get("newly_failing", ()))

    text = to_markdown(report_blocks(now, summarise(now), diff))
    earlier, moves, later = re.search(r"Passing cases: (\d+) in the baseline (.*) = (\d+) now", text).groups()
    assert (int(earlier), int(later)) == (summarise(before).passed, summarise(now).passed)
    assert int(earlier) + sum(int(sign + size) for sign, size in re.findall(r"([-+]) (\d+)", moves)) == int(later)
    for size, high, low in re.findall(r"fell by ([\d.]+) points, from ([\d.]+)% to ([\d.]+)%", text):
        assert float(size) == pytest.approx(float(high) - float(low))
        assert f"down {size} points" in text.partition("### Rates")[2]


def agent(*calls, output="done", documents=()):
    made = tuple(ToolCall(name, args, result=result) for name, args, result in calls)
    retrieved = [Document(name) for name in documents]
    return Sample(output, "pass", [], messages=[ShownMessage("assistant", "", made)], retrieved=retrieved)


LOOKUPS = [("get", {"id": number}, "{}") for number in range(9)]


@pytest.mark.parametrize(
    ("before", "now", "shown"),
    [
        (
            agent(*LOOKUPS, ("pay", {"card": {"id": 1}, "note": "n" * 500}, "")),
            agent(*LOOKUPS, ("pay", {"note": "n" * 500, "card": {"id": 2}}, "")),
            "  9 calls as before, the last to get\n  call 10, to pay, has other arguments:\n-   card.id: 1\n+   card.id: 2\n```",
        ),
        (
            agent(("get", {}, '{"state": "sent", "n": 1}')),
            agent(("get", {}, '{"state": "lost", "n": 1}')),
            'got another result:\n-   state: "sent"\n+   state: "lost"\n```',
        ),
        (agent(), agent(("pay", {"a": "x" * 60, "b": "y" * 60}, "")), f'+   a: "{"x" * 60}"\n+   b: '),
        (agent(documents="abc"), agent(documents="bac"), "reordered: b from rank 2 to 1, a from rank 1 to 2"),
        (agent(output="ok"), agent(output="ok\n"), r"ok{+\n+}"),
        (agent(output="a b"), agent(output="a  b"), "a[-·-]{+··+}b"),
        (agent(output="a b"), agent(output="a\xa0b"), r"a[-·-]{+\xa0+}b"),
    ],
)
def test_what_differs_is_marked(before, now, shown):
    assert shown in to_markdown(sample_diff(before, now, [before]))


def test_a_prompts_final_newline_is_visible():
    assert r"two{+\n+}" in to_markdown(setting_diff("one\ntwo", "one\ntwo\n"))


def test_variables_are_cut_in_a_large_suite_and_still_differ():
    cases = [Case("c", {"input": "q", "context": "x" * 5000 + end, "api_key": "hunter2hunter2"}) for end in "ab"]
    assert kept_variables(cases[0], 10) == {"context": "x" * 5000 + "a", "api_key": "[redacted key]"}
    first, second = (kept_variables(case, 100_000)["context"] for case in cases)
    assert first != second
    assert len(first) < 120


def calling(*calls):
    uses = [
        {"id": str(at), "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
        for at, (name, args) in enumerate(calls)
    ]
    results = [{"role": "tool", "tool_call_id": use["id"], "content": "ok"} for use in uses]
    return {"messages": [{"role": "assistant", "tool_calls": uses}, *results, {"role": "assistant", "content": "Done"}]}


def test_an_agents_failures_name_the_call_everywhere(llmreg):
    get, pay = ("get", {}), ("pay", {"to": "a b", "sum": 1})
    wanted = {"few": ["get"] * 5, "late": ["get", "pay"], "other": [{"name": "pay", "args": pay[1]}], "gone": ["get"]}
    cases = [{"id": name, "input": f"ask {name}", "checks": [{"tool_calls": each}]} for name, each in wanted.items()]
    good = dict.fromkeys(wanted, calling(*[get] * 5, pay))
    llmreg.record(good)
    llmreg.write("same.jsonl", llmreg.read("out.jsonl"))
    targets = {"v1": {"recorded": "out.jsonl", "deterministic": True}, "v2": {"recorded": "same.jsonl"}}
    llmreg.suite(targets, cases)
    llmreg("baseline")
    other = calling(*[get] * 5, ("pay", {"to": "a  b", "sum": 1}))
    llmreg.record({"few": calling(*[get] * 4), "late": calling(pay, get), "other": other})
    llmreg.suite(targets, cases[:3])
    done = llmreg("run", "--junit", "junit.xml", code=1, env={"GITHUB_ACTIONS": "true"})
    for reason in (
        "expected 5 calls to get, found only 4",
        "expected a call to pay after call 2, to get, but the last such call was call 1",
        'found one with to: "a  b" in place of "a b"',
    ):
        assert reason in done.out
    assert "s/gone on v1  it passed\n    input: ask gone\n    its answer was:\n    | Done" in done.out
    assert re.search(r"disagree \(3\)\n.*\n  few +fail +pass", done.out)
    step = "tool call 5 is missing: get({})"
    assert step in done.err
    assert step in ElementTree.parse(llmreg.path / "junit.xml").find(".//testcase[@name='few']/failure").text

    (llmreg.path / "out.jsonl").rename(llmreg.path / "moved.jsonl")
    shown = llmreg("show", "few").out
    assert re.search(r"\| result +\| fail +\| pass", shown)
    assert shown.index("no longer called: get()") < shown.index("Sent")


def test_a_changed_file_shows_its_diff_but_no_secret(llmreg):
    llmreg.write("app.py", "def answer(input):\n    return open('conf/tone.txt').read()[:2]\n")
    files = {"conf/tone.txt": f"ok\nkey = {KEY}\n", "conf/.env.prod": "A=swordfish\n", "credentials.json": '"marlin"\n'}
    for name, text in files.items():
        llmreg.write(name, text)
    target = {"python": "app.py:answer", "depends_on": list(files), "deterministic": True}
    cases = [
        {"id": lang, "input": "Hi", "vars": {"lang": lang}, "context": "Shop hours.", "avoid": "Slang"} for lang in "ab"
    ]
    llmreg.suite(target, cases, checks=[{"contains": "ok"}])
    llmreg("baseline")
    for words in (["init"], ["add", "."], ["commit", "-m", "First"]):
        llmreg.git(*words)
    assert len(llmreg("run").out.splitlines()) <= 10

    for name, text in files.items():
        llmreg.write(name, text.replace("ok", "no").replace("i", "y"))
    shown = llmreg("run", "--html", code=1).out
    assert "@@ conf/tone.txt, line 1\n    - ok\n    + no\n" in shown
    assert "with lang: b, context: Shop hours." in shown
    assert llmreg.results["a"]["avoid"] == "Slang"
    for text in (shown, *(llmreg.read(f"reports/current.{kind}") for kind in ("json", "md", "html"))):
        assert not [secret for secret in (KEY, "swordf", "marl") if secret in text]


def test_calls_that_gave_no_answer_are_counted(llmreg):
    llmreg.write("app.py", "def answer(input):\n    return {'messages': [{'role': 'nobody', 'content': 3}]}\n")
    llmreg.suite(
        {"python": "app.py:answer", "retries": 0}, [{"input": "a"}, {"input": "b"}], checks=[{"contains": "a"}]
    )
    assert "Target t: 2 calls that gave no usable answer, cost unknown." in llmreg("run", code=3).out
