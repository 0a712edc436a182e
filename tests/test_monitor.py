"""Monitoring live traffic, making cases of it, and calibrating on it."""

import json
import random
import shlex
import shutil

import pytest
import yaml
from conftest import ROOT
from scipy.stats import fisher_exact
from servers import verdict

from llmreg.compare.monitoring import assess
from llmreg.compare.periods import Period, unpaired_drop
from llmreg.core.types import CheckResult
from llmreg.results.record import Sample
from llmreg.suite.spec import CheckRules, Thresholds

CASES = [{"id": "a", "input": "q", "expected": "x", "vars": {"tone": "warm"}}]
NEVER_IMPORTED = "open('imported', 'w')\ndef answer(case): return 'x'"


def period(passes=0, fails=0, errors=0, strict=False):
    counted = Period(["c"])
    for status, number, score in (("pass", passes, 1), ("fail", fails, 0), ("error", errors, None)):
        sample = Sample("", status, [CheckResult("c", status, score, "", strict=strict)])
        for _ in range(number):
            counted.add(sample)
    return counted


@pytest.mark.parametrize(
    ("now", "earlier", "rules", "expected"),
    [
        ((10, 0, 0), None, {}, "pass"),
        ((0, 0, 0), None, {"min_pass_rate": 0}, "inconclusive"),
        ((9, 1, 0), None, {}, "fail"),
        ((9, 1, 0), None, {"min_pass_rate": 0.9}, "pass"),
        ((9, 1, 0), None, {"checks": {"c": CheckRules(min_pass_rate=0.95)}}, "fail"),
        ((9, 1, 0, True), None, {"min_pass_rate": 0.5}, "fail"),
        ((9, 0, 1), None, {"min_pass_rate": 0.5}, "inconclusive"),
        ((9, 0, 1), None, {"max_error_rate": 0.1}, "pass"),
        ((9, 0, 1), None, {"max_error_rate": 0.1, "min_pass_rate": 0.95}, "inconclusive"),
        ((0, 0, 5), None, {"max_error_rate": 1}, "inconclusive"),
        ((10, 0, 0), None, {"max_p95_latency": 1}, "inconclusive"),
        ((88, 12, 0), (90, 10, 0), {}, "pass"),
        ((70, 30, 0), (90, 10, 0), {}, "fail"),
        ((70, 30, 0), (90, 10, 0), {"max_drop": 0.25}, "pass"),
        ((63, 7, 30), (90, 10, 0), {"max_error_rate": 0.5}, "inconclusive"),
        ((70, 30, 0), (0, 0, 0), {}, "inconclusive"),
        ((70, 30, 0), (1, 0, 99), {}, "inconclusive"),
    ],
)
def test_the_verdict_on_a_period(now, earlier, rules, expected):
    assert assess(period(*now), earlier and period(*earlier), [Thresholds(**rules)]).verdict == expected


def test_the_unpaired_test_is_fishers_and_many_checks_share_one_budget():
    rng = random.Random(0)
    for size in (1, 5, 40, 1000, 200_000):
        for _ in range(8):
            before, now = rng.randint(1, size), rng.randint(1, size)
            a, b = round(before * rng.uniform(0.7, 0.72)), round(now * rng.uniform(0.69, 0.72))
            reference = fisher_exact([[b, now - b], [a, before - a]], alternative="less").pvalue
            assert unpaired_drop(a, before, b, now) == pytest.approx(reference, rel=1e-6, abs=1e-200)

    def drawn():
        counted = Period(list("abcdefgh"))
        for counts in (counted.overall, *counted.checks.values()):
            passes = sum(rng.random() < 0.8 for _ in range(150))
            counts.statuses.update({"pass": passes, "fail": 150 - passes})
        return counted

    assert sum(assess(drawn(), drawn(), []).verdict != "pass" for _ in range(300)) <= 15


def test_monitor_grades_masks_and_prints_a_command_that_makes_the_case(llmreg):
    shutil.copy(ROOT / "tests/traces/openinference.jsonl", llmreg.path / "it's $HOME.jsonl")
    llmreg.write("app.py", NEVER_IMPORTED)
    llmreg.write(
        "checks.py",
        "def short(output, case): return len(output) < 99\ndef right(output, case): return output == case.get('expected', output)",
    )
    checks = [
        {"contains": "{{ expected }}"},
        {"contains": "e"},
        {"not_contains": "guarantee"},
        {"not_tool_calls": ["get_order"]},
    ]
    checks += [
        {"name": "tone", "not_contains": "{{ tone }}"},
        {"python": "checks.py:short"},
        {"python": "checks.py:right"},
        {"any_of": [{"expr": "expected in output"}]},
        {"all_of": [{"none_of": [{"max_cost": 0}]}]},
    ]
    llmreg.suite({"python": "app.py:answer"}, CASES, checks=checks)
    found = llmreg("monitor", "it's $HOME.jsonl", "--format", "json", code=1).json
    assert list(found["left_out"]) == ["contains", "tone", "python 2", "any_of", "all_of"]
    rates = {each["name"]: (each["passed"], each["failed"], each["errors"]) for each in found["checks"]}
    assert rates == {
        "contains 2": (3, 0, 1),
        "not_contains": (1, 2, 1),
        "not_tool_calls": (1, 2, 1),
        "python": (3, 0, 1),
    }
    assert [path.name for path in (llmreg.path / "reports").iterdir()] == ["monitor.json"]
    assert not (llmreg.path / "imported").exists()
    report = llmreg.read("reports/monitor.json")
    assert "[email address]" in report and "ann@" not in report and "555 0132" not in report

    llmreg.suite({"python": "app.py:answer"}, [{"input": "q"}], checks=checks[2:4])
    commands = {next(iter(each["checks"].values()))[:25]: each for each in found["failing"]}
    order = commands["expected no call to get_o"]
    assert "get_order" in llmreg("show", order["id"], "monitor.json").out
    llmreg(*shlex.split(order["command"])[1:])
    llmreg("add", "--from", "it's $HOME.jsonl")
    incident, *sampled = yaml.safe_load(llmreg.read("test_suite.yaml"))["suites"]["s"]["cases"][1:]
    assert (incident["input"], incident["critical"]) == ("Where is order A1? I am [email address].", True)
    assert incident["mocks"] == {
        "get_order": [{"args": {"id": "A1"}, "result": '{"status": "shipped", "phone": "[phone number]"}'}]
    }
    (chat,) = [case for case in sampled if "turns" in case]
    assert (chat["turns"], chat["context"]) == (
        ["Hello", "Can I return it?"],
        [{"id": "returns", "text": "Returns take 30 days."}],
    )
    assert len(sampled) == 3 and not any(case.get("critical") for case in sampled)


def test_nothing_to_grade_is_never_green_and_periods_are_compared(llmreg):
    for name, bad in (("old.jsonl", 10), ("new.jsonl", 60)):
        llmreg.rows(name, [{"id": n, "input": "q", "output": "sorry" if n < bad else "ok"} for n in range(200)])
    llmreg.write("empty.jsonl", "")
    llmreg.write("app.py", NEVER_IMPORTED)
    llmreg.suite({"python": "app.py:answer"}, CASES, checks=[{"equals": "{{ expected }}"}])
    assert "equals: it needs an expected answer" in llmreg("monitor", "new.jsonl", code=2).err
    llmreg.suite(
        {"python": "app.py:answer"}, CASES, checks=[{"not_contains": "sorry"}], thresholds={"min_pass_rate": 0.5}
    )
    assert "no trace" in llmreg("monitor", "empty.jsonl", code=3).out
    assert "fell from 95.0% to 70.0%" in llmreg("monitor", "new.jsonl", "--against", "old.jsonl", code=1).out
    drawn = [
        llmreg("monitor", "new.jsonl", "--sample", 50, "--seed", seed, "--format", "json").json for seed in (1, 1, 2)
    ]
    assert drawn[0] == drawn[1] != drawn[2] and (drawn[0]["overall"]["traces"], drawn[0]["traces"]) == (50, 200)
    llmreg("check-thresholds", "monitor.json", code=3)
    assert "--against" in llmreg("diff", "monitor.json", "monitor.json", code=2).err
    assert "report of traces" in llmreg("run", "--baseline", "reports/monitor.json", code=2).err


def test_an_incident_passes_once_the_check_that_caught_it_does(llmreg):
    llmreg.rows("log.jsonl", [{"id": "t", "input": "refund", "output": "sorry", "latency": "1,5"}])
    llmreg.write("app.py", "def answer(case): return 'x'")
    llmreg.suite({"python": "app.py:answer"}, CASES, checks=[{"equals": "{{ expected }}"}, {"not_contains": "sorry"}])
    (failure,) = llmreg("monitor", "log.jsonl", "--format", "json", code=1).json["failing"]
    command = shlex.split(failure["command"])[1:]
    assert "unknown check" in llmreg(*command, "--caught-by", "equals", code=2).err
    llmreg(*command)
    assert "2 of 2 cases pass" in llmreg("run").out


def test_judged_traces_are_reviewed_and_exported_in_the_judges_own_prompt(llmreg, server):
    rows = [{"id": f"t{n}", "input": f"q{n}", "output": f"answer {n % 15}", "context": "policy"} for n in range(20)]
    llmreg.rows("log.jsonl", [*rows, {"id": "leak", "input": "q", "output": "Ask eve@example.com"}])
    shutil.copy(ROOT / "tests/traces/langsmith.jsonl", llmreg.path / "runs.jsonl")
    llmreg.write(
        "log.jsonl",
        (
            llmreg.read("log.jsonl")
            + llmreg.read("runs.jsonl").replace("ann@example.com", "Ann").replace("+1 415 555 0132", "")
        ).encode(),
    )
    server.respond = lambda request: verdict("eve@" not in request.said, "It names eve@example.com.")
    judge = server.model("openai/j", price={"input": 1000, "output": 1000})
    llmreg.write("app.py", NEVER_IMPORTED)
    llmreg.suite(
        {"python": "app.py:answer"},
        CASES,
        checks=[{"name": "kind", "judge": "It is kind."}, "not_worse"],
        judges=[judge],
    )
    stopped = llmreg("monitor", "log.jsonl", "--max-cost", 0, "--format", "json", code=3).json
    assert stopped["findings"][0]["kind"] == "stopped" and not server.requests
    done = llmreg("monitor", "log.jsonl", "--max-cost", 100, code=1)
    assert "eve@" not in done.text and "It names [email address]." in done.out
    written = [path for path in llmreg.path.rglob("*") if path.is_file() and path.name != "log.jsonl"]
    assert any("cache" in str(path) for path in written) and not any(b"eve@" in path.read_bytes() for path in written)
    sent = [request.body["messages"] for request in server.take()]

    llmreg("review", "--export", "sheet.csv")
    llmreg.write("sheet.csv", llmreg.read("sheet.csv").replace("t3,kind,,", "t3,kind,fail,").encode())
    llmreg("review", "--import", "sheet.csv")
    assert llmreg("calibrate", "--format", "json").json["checks"][0]["jury"]["agreement"] == 0
    llmreg("calibrate", "--export-training", "train.jsonl")
    train, held = (
        [json.loads(line)["messages"] for line in llmreg.read(name).splitlines()]
        for name in ("train.jsonl", "train.held-out.jsonl")
    )
    assert not server.requests and len(train) + len(held) == len(sent) == 24
    assert [chat[:2] in sent for chat in train + held].count(False) == 1  # the one that is masked
    answers = [{chat[1]["content"].split("\n")[-2] for chat in part} for part in (train, held)]
    assert answers[1] and not answers[0] & answers[1]
    failing = [chat[1]["content"] for chat in train + held if json.loads(chat[2]["content"])["verdict"] == "fail"]
    assert len(failing) == 2 and any("user: q3\n" in text for text in failing)
    assert llmreg("calibrate", "--labels", "train.held-out-labels.jsonl", "--format", "json").json["checks"][0]["jury"][
        "labels"
    ] == len(held)
    llmreg.edit("test_suite.yaml", "It is kind.", "It is short.")
    assert "out of date" in llmreg("calibrate", "--export-training", "again.jsonl", code=2).err


def test_a_runs_verdicts_are_exported_fact_by_fact(llmreg, server):
    server.respond = lambda request: verdict("\nsky\n" in request.said)
    llmreg.recorded(
        {f"c{n}": f"a{n}" for n in range(5)}, [{"facts": {"must": ["sky", "sea"]}}], judges=[server.model("openai/j")]
    )
    llmreg("run", code=1)
    llmreg("calibrate", "--export-training", "t.jsonl")
    chats = [
        json.loads(line)["messages"] for line in (llmreg.read("t.jsonl") + llmreg.read("t.held-out.jsonl")).splitlines()
    ]
    assert sorted(json.dumps(chat[:2]) for chat in chats) == sorted(
        json.dumps(each.body["messages"]) for each in server.requests
    )
    assert all(("\nsky\n" in chat[1]["content"]) == ('"pass"' in chat[2]["content"]) for chat in chats)
