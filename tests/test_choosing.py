"""Comparing models, and running only some of the cases."""

import json
import random
from datetime import date, timedelta
from types import SimpleNamespace

import pytest
from test_capture import APP

from llmreg.compare.scorecard import scorecards
from llmreg.core.types import CheckResult
from llmreg.providers.catalogue import entry, retirement_date, table_file
from llmreg.render.scorecard import scorecard_blocks
from llmreg.results.record import Report, Result, Run, Sample
from llmreg.suite.sampling import sample_of


def card(old, new, cases=80, run=None):
    """Each side is how many cases pass, and the cost of each."""
    results = []
    for target, (passing, cost) in zip(("t/v1", "t/v2") if run else ("v1", "v2"), (old, new), strict=True):
        for number in range(cases):
            status = "pass" if number < passing else "fail"
            sample = Sample("x", status, [CheckResult("c", status, float(status == "pass"), "")], cost=cost)
            results.append(Result("s", f"c{number}", target, status, float(status == "pass"), [sample]))
            results[-1].expects = {"c": "c"}
    return scorecards(Report(run or Run(), results))[0]


@pytest.mark.parametrize(
    ("old", "new", "cases", "retiring", "taken", "words"),
    [
        ((40, 1), (80, 2), 80, "", "v2", "Take v2: v2 is better than v1 (quality 100.0% against 50.0%), and costs 100"),
        ((80, 2), (40, 1), 80, "", "v1", "Keep v1: v2 is worse"),
        ((80, 2), (80, 1), 80, "", "v2", "no worse than v1, within the margin of 5 points"),
        ((80, 1), (80, 2), 80, "", "v1", "Keep v1: v2 is no worse"),
        ((80, 1), (80, 2), 80, "v1", "v2", "The retirement date of v1 is 2027-02-01."),
        ((80, 2), (80, 1), 80, "v2", "v1", "The retirement date of v2"),
        ((80, None), (80, None), 80, "", "v2", "at an unknown cost"),
        ((5, 2), (5, 1), 5, "", None, "too few cases (5)"),
    ],
)
def test_which_model_to_take(old, new, cases, retiring, taken, words):
    found = card(old, new, cases, Run(models=["v1", "v2"], retirements={retiring: "2027-02-01"}))
    assert found.recommended == taken
    assert words in found.conclusion


def test_a_better_target_is_named_whatever_it_costs():
    assert card((40, 1), (80, 1)).conclusion.startswith("Take v2: it is better than v1")
    dearer = card((40, 1), (80, 1.5))
    assert "costs 50.0% more" in dearer.conclusion
    assert "none: 50.0% more" in list(scorecard_blocks(dearer))[1].rows[1]


def test_a_comparison_of_models_is_no_gate_for_the_baseline(llmreg, server):
    server.respond = lambda request: "no" if request.model == "weak" else "ok"
    llmreg.suite(server.model("openai/weak"), [{"input": f"q{n}"} for n in range(12)], checks=[{"contains": "ok"}])
    llmreg("run", "--model", "openai/strong", "--model", "openai/weak", code=1)
    assert "Take openai/strong" in llmreg("run", "--model", "openai/weak", "--model", "openai/strong").out
    for command in (["check-thresholds"], ["diff", "current.json"], ["baseline", "--from", "current.json"]):
        assert "compares models" in llmreg(*command, code=3).text
    assert not (llmreg.path / "reports/history.jsonl").exists()


def test_models_are_compared_inside_an_application_and_its_own_model_is_said_to_retire(llmreg, server):
    listed = json.loads(table_file().read_bytes())
    retired = next(
        n
        for n, facts in listed.items()
        if n.startswith("gpt-") and "deprecation_date" in facts and "/" not in n and retirement_date(n, date.today())
    )
    day = date.fromisoformat(entry(retired)["deprecation_date"])
    assert [retirement_date(retired, day - timedelta(days)) for days in (90, 91)] == [day, None]
    llmreg.env["OPENAI_BASE_URL"] = f"{server.url}/v1"
    server.respond = lambda request: "no" if request.model == "weak" else "ok"
    llmreg.write("app.py", APP.replace("gpt-5.4-mini", retired))
    llmreg.suite({"python": "app.py:answer"}, [{"input": f"q{n}"} for n in range(8)], checks=[{"contains": "ok"}])
    assert "Keep openai/strong" in llmreg("run", "--model", "openai/strong", "--model", "openai/weak", code=1).out
    assert "changed nothing" in llmreg("run", "--model", "openai/strong", "--model", "anthropic/x", code=2).err
    for command in ("run", "validate"):
        assert f"retired on {day}" in llmreg(command).out


def test_a_sample_is_never_green_and_removes_nothing(llmreg):
    llmreg.recorded(dict.fromkeys(["a1", "a2", "a[1]", "b", "c"], "ok"), [{"contains": "ok"}])
    llmreg("baseline")
    assert "sample of 2 of the 5 cases" in llmreg("run", "--sample", 2, "--seed", 1, code=3).out
    assert (len(llmreg.results), llmreg.listed("removed")) == (2, [])
    for command in (["check-thresholds"], ["diff"], ["baseline", "--from", "current.json", "--reason", "so"]):
        llmreg(*command, code=3)
    llmreg("run", "--sample", 5)
    assert [json.loads(line)["cases"] for line in llmreg.read("reports/history.jsonl").splitlines()] == [5]
    llmreg("run", "--case", "a[1]", "--case", "s/[bc]")
    assert (list(llmreg.results), llmreg.listed("removed")) == (["a[1]", "b", "c"], [])
    llmreg("check-thresholds", "--case", "a[1]")
    assert {row["case"] for row in llmreg("history", "--case", "a?", "--format", "json").json} == {"a1", "a2"}
    assert "unknown case 's*'" in llmreg("run", "--case", "a*", "--case", "s*", code=2).err


@pytest.mark.parametrize("seed", range(10))
def test_a_sample_is_stable_and_has_every_tag(seed):
    chance = random.Random(seed)
    tags = [("rare",), (), *(tuple(chance.sample("abc", chance.randint(1, 2))) for _ in range(60))]
    jobs = [
        SimpleNamespace(key=("s", f"c{n}", target), case=SimpleNamespace(tags=each))
        for n, each in enumerate(tags)
        for target in "xy"
    ]
    small = sample_of(jobs, 5, seed)
    assert len(small) == 10
    assert {tag for job in small for tag in job.case.tags} == {"rare", *"abc"}
    chance.shuffle(jobs)
    assert {job.key for job in small} < {job.key for job in sample_of(jobs, 9, seed)}
