"""`llmreg.run` with a mapping in place of a file."""

import copy
from pathlib import Path

import pytest

import llmreg as package

OK = [{"contains": "ok"}]


def suite(cases, **keys):
    return {"targets": {"t": {"recorded": Path("out.jsonl")}}, "suites": {"s": {"cases": cases, "checks": OK} | keys}}


@pytest.fixture(autouse=True)
def in_the_folder(llmreg, monkeypatch):
    monkeypatch.chdir(llmreg.path)
    llmreg.recorded({"a": "no", "b": "ok"}, OK)


def test_a_mapping_has_only_the_baseline_that_it_names(llmreg):
    llmreg("baseline")
    assert package.run()
    llmreg.write("b.csv", "id,input\nb,q\n")
    mapping = suite(({"id": "a", "input": "q"}, "b.csv"))
    untouched = copy.deepcopy(mapping)
    outcome = package.run(mapping, save=True)
    assert (outcome.verdict, outcome.baseline, mapping) == ("fail", None, untouched)
    assert "no baseline or threshold covers" in llmreg.read("reports/suites/(mapping)/current.json")
    llmreg("diff", code=1)
    outcome.save("mine.json")
    assert package.run(mapping, baseline="mine.json")
    assert [result.case for result in package.run(suite({"id": "b", "input": "q"})).results] == ["b"]


def test_an_error_says_where():
    case, endless = {"id": "a", "input": "q"}, {}
    endless["suites"] = endless
    for mapping, flags, message in [
        ({}, {}, "(mapping): 'the suite file' has no"),
        (suite([case], repeets=2), {}, "(mapping).suites.s:repeets: unknown key"),
        (suite([case, case]), {}, "(mapping).suites.s.cases:2: duplicate id"),
        (suite([case | {"checks": [{"contanes": "x"}]}]), {}, "(mapping).suites.s.cases.1.checks"),
        (suite([case | {"input": print}]), {}, "(mapping).suites.s.cases.1.input: a suite cannot hold"),
        (suite([case], repeats=float("nan")), {}, "(mapping).suites.s.repeats: a suite cannot hold nan"),
        (suite([case | {"vars": {1: 2}}]), {}, "(mapping).suites.s.cases.1.vars: a key must be text"),
        (suite("lost.csv"), {}, "(mapping).suites.s:cases: there is no file lost.csv"),
        (endless, {}, "(mapping).suites: nested deeper"),
        (suite([case]), {"against": "main"}, "'against' reads the old suite"),
        (suite([case]), {"baseline_ref": "main"}, "a suite that is a mapping has no baseline"),
    ]:
        with pytest.raises(package.UsageError) as raised:
            package.run(mapping, **flags)
        assert str(raised.value).startswith(message)
