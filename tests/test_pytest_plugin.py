"""`pytest --llmreg`, in a process of its own."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

OK = [{"contains": "ok"}]
PLUGINS = ["-p", "llmreg.api.pytest_plugin", "-p", "xdist.plugin"]
SUITE = "--llmreg=test_suite.yaml"


def run_pytest(llmreg, *args, code):
    command = [sys.executable, "-m", "pytest", *PLUGINS, "--junitxml=junit.xml", "-o", "junit_family=xunit1", *args]
    env = llmreg.env | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, cwd=llmreg.path, env=env, capture_output=True, text=True, timeout=240)
    text = done.stdout + done.stderr
    assert done.returncode == code, text
    assert "Traceback" not in text
    return text


def outcomes(llmreg, file="junit.xml"):
    cases = ElementTree.parse(llmreg.path / file).iter("testcase")
    return {case.get("name"): next((e.tag for e in case if e.tag != "properties"), "passed") for case in cases}


def test_an_item_fails_exactly_when_the_gate_holds_its_case(llmreg):
    answers = {"steady": "ok", "broken": "ok", "known": "no", "edited": "ok"}
    cases = [{"id": name, "input": name, "checks": OK} for name in answers] + [{"id": "bare", "input": "bare"}]
    llmreg.write("app.py", f"def answer(case): return {answers}.get(case['input'], 'ok')")
    cases[1]["tags"] = ["skip", "xfail"]
    llmreg.suite({"python": "app.py:answer", "deterministic": True}, cases)
    llmreg.write(".env", "ONLY_FOR_LLMREG=1")
    llmreg.write("test_z.py", "import os\ndef test_plain(): assert 'ONLY_FOR_LLMREG' not in os.environ")
    llmreg("baseline")
    llmreg.edit("app.py", "'broken': 'ok'", "'broken': 'nope'")
    cases[3]["checks"] = [{"contains": "o"}]
    llmreg.suite({"python": "app.py:answer", "deterministic": True}, cases)

    text = run_pytest(llmreg, SUITE, "--strict-markers", "-W", "error", code=1)
    assert outcomes(llmreg) == {
        "s/steady[t]": "passed",
        "s/broken[t]": "failure",
        "s/known[t]": "skipped",
        "s/edited[t]": "failure",
        "s/bare[t]": "skipped",
        "gate": "failure",
        "test_plain": "passed",
    }
    assert "1 xfailed" in text
    assert "confirmed: contains" in text
    assert "pytest_items.py" not in text
    broken = ElementTree.parse(llmreg.path / "junit.xml").find(".//testcase[@name='s/broken[t]']")
    assert (broken.get("file"), int(broken.get("line")) + 1) == ("test_suite.yaml", llmreg.results["broken"]["line"])

    llmreg("check-thresholds", "--junit", "own.xml", code=1)
    own = {"steady": "passed", "broken": "failure", "known": "skipped", "edited": "error", "bare": "skipped"}
    assert outcomes(llmreg, "own.xml") == own | {"gate": "failure"}
    assert "3 failed" in run_pytest(llmreg, SUITE, "--last-failed", code=1)
    assert "1 failed, 1 passed" in run_pytest(llmreg, SUITE, "-x", code=1)
    text = run_pytest(llmreg, SUITE, "-k", "steady or known", code=0)
    assert "2 passed, 4 deselected, 1 xfailed" in text
    assert llmreg.listed("removed") == []


def test_selection_narrows_the_calls_and_ids_can_be_passed_back(llmreg, server):
    server.respond = lambda request: "ok"
    cases = [{"id": "a::b[1]\n%é", "input": "odd"}, {"id": "b", "input": "tagged", "tags": ["lang: en"]}]
    targets = {"one": server.model(system="one"), "two": server.model(system="two")}
    llmreg.suite(targets, cases, checks=OK, repeats=1)
    llmreg.write(".hidden/other.yaml", llmreg.read("test_suite.yaml").encode())
    both = SUITE, "--llmreg=.hidden/other.yaml", "--llmreg-refresh"

    ids = [line for line in run_pytest(llmreg, *both, "--collect-only", "-q", code=0).splitlines() if "::" in line]
    assert len(ids) == 10
    assert ids[0] == "test_suite.yaml::s/a%3A%3Ab%5B1%5D%0A%25é[one]"
    assert not server.requests
    assert "3 passed" in run_pytest(llmreg, *both, ids[0], ids[3], code=0)
    assert sorted((each.said, each.system) for each in server.take()) == [("odd", "one"), ("tagged", "two")]
    run_pytest(llmreg, SUITE, "--llmreg-refresh", "--strict-markers", "-m", "lang__en", code=0)
    assert [each.said for each in server.take()] == ["tagged", "tagged"]
    assert "No case is selected" in run_pytest(llmreg, *both, "-k", "misspelt", code=1)
    assert not server.requests


@pytest.mark.parametrize("mode", ["load", "each"])
def test_xdist_makes_one_run_and_only_the_gate_carries_a_rate(llmreg, server, mode):
    server.respond = lambda request: "no" if request.said == "0" else "ok"
    cases = [{"id": f"c{number}", "input": str(number)} for number in range(6)]
    llmreg.suite(server.model(), cases, checks=OK, repeats=1, thresholds={"min_pass_rate": 0.9})
    text = run_pytest(llmreg, SUITE, "--llmreg-refresh", "-n2", f"--dist={mode}", "-k", "c0 or c1 or c2", code=1)
    assert sorted(request.said for request in server.requests) == ["0", "1", "2"]
    assert outcomes(llmreg) == {"s/c0[t]": "skipped", "s/c1[t]": "passed", "s/c2[t]": "passed", "gate": "failure"}
    assert "but min_pass_rate requires at least" in text


def test_misuse_is_never_green(llmreg):
    llmreg.recorded({"a": "ok"}, OK)
    assert "git does not know 'main'" in run_pytest(llmreg, SUITE, "--llmreg-against=main", code=1)
    assert outcomes(llmreg) == {"s/a[t]": "skipped", "gate": "failure"}
    assert "takes one value" in run_pytest(llmreg, SUITE, "--llmreg-model=a", "--llmreg-model=b", code=4)
    llmreg.write("test_suite.yaml", "targets: {}\nsuitez: {}\n")
    text = run_pytest(llmreg, SUITE, code=2)
    assert "test_suite.yaml:2: unknown key 'suitez'" in text
    assert "1 error" in text


def test_the_entry_point_loads_nothing_else():
    code = "import sys, pytest; had = set(sys.modules); import llmreg.api.pytest_plugin; print(*set(sys.modules) - had)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert sorted(loaded) == ["llmreg", "llmreg.api", "llmreg.api.pytest_plugin"]


@pytest.mark.parametrize(
    ("thresholds", "held"),
    [
        ({"min_case_pass_rate": 0.9}, {"shaky": "failure", "known": "failure", "new": "failure"}),
        ({"max_newly_failing": 0}, {"new": "failure"}),
        ({"min_pass_rate": 0.9, "max_newly_failing": 1}, {}),
    ],
)
def test_a_threshold_holds_only_the_cases_that_it_is_about(llmreg, thresholds, held):
    outputs = {"fine": "ok", "shaky": ["ok", "ok", "no"], "known": "no", "new": "ok"}
    llmreg.recorded(outputs, OK, thresholds=thresholds)
    llmreg("baseline", code=None)
    llmreg.record(outputs | {"new": "no"})
    llmreg("run", "--junit", "junit.xml", code=1)
    assert {name: tag for name, tag in outcomes(llmreg).items() if tag in ("failure", "error")} == held | {
        "gate": "failure"
    }


def test_a_flaky_failure_is_marked_and_green(llmreg, server):
    server.respond = lambda request: "ok"
    llmreg.suite(server.model(), [{"id": "a", "input": "a"}], checks=OK, repeats=1)
    llmreg("baseline")
    answers = iter(["no"])
    server.respond = lambda request: next(answers, "ok")
    text = run_pytest(llmreg, SUITE, "--llmreg-refresh", "-rx", code=0)
    assert "1 passed, 1 xfailed" in text
    assert "flaky: contains" in text


def test_the_flags_reach_the_run(llmreg, server):
    server.respond = lambda request: "ok" if request.model == "local" else "no"
    llmreg.suite(server.model() | {"deterministic": True}, [{"id": "a", "input": "a"}], checks=OK)
    llmreg("baseline")
    llmreg.git("init", "-b", "main")
    llmreg.git("add", "test_suite.yaml", "baseline.json")
    llmreg.git("commit", "-m", "Record")
    (llmreg.path / "baseline.json").unlink()
    server.take()
    assert "forbids a call" in run_pytest(llmreg, SUITE, "--llmreg-model=openai/new", "--llmreg-offline", code=1)
    assert "budget ran out" in run_pytest(llmreg, SUITE, "--llmreg-model=openai/gpt-4o", "--llmreg-max-cost=0", code=1)
    assert not server.requests
    assert "1 case broke" in run_pytest(
        llmreg, SUITE, "--llmreg-model=openai/new", "--llmreg-baseline-ref=main", code=1
    )
