"""The `fields` check, the gate on each field, and diffs of JSON answers."""

import json
import random

import pytest

from llmreg.checks.fields import Fields
from llmreg.core.errors import UsageError
from llmreg.suite.load import load_project


def grade(expected, found, **options):
    return Fields(expected_json=expected, **options).grade(json.dumps(found), None)


@pytest.mark.parametrize(
    ("expected", "options", "right", "wrong"),
    [
        (1250, {}, [1250.0, "1,250", "$1,250.00", "1.25k"], [1250.01, "1250 or so", "1,25", True, None, [1250]]),
        (0.3, {"tolerance": 0.1}, [0.4, 0.2], [0.41]),
        (12.5, {"tolerance": {"$.v": 0.01}}, [12.51], [12.52]),
        (12345678901234567891, {}, ["12345678901234567891"], [12345678901234567890]),
        ("$12", {}, [12, "$12.00"], ["€12"]),
        ("-$5", {}, [-5], ["-€5", 5]),
        ("1250.5", {"locale": "de"}, ["1.250,50 €"], ["1,250.50"]),
        ("02134", {}, ["02134"], [2134, "2134"]),
        ("1.10", {"as_text": ["v"]}, ["1.10"], ["1.1", 1.1]),
        (True, {}, [True], [1, "true", False]),
        ("TRUE", {}, [True], [False, 1]),
        (None, {}, [None], ["", "null", 0, False, []]),
        ("", {}, [""], [None]),
        ("O'Neil Café", {}, ["O’Neil\u00a0 Cafe\u0301 "], ["o'neil café"]),
        ("Acme", {"ignore_case": True}, ["ACME"], ["Acme Ltd"]),
        ("2024-01-02", {}, ["2 Jan 2024", "January 2nd, 2024", "the 2nd of January 2024", "2024/1/2", "20240102", "2024-01-02T00:00:00Z", "2. Januar 2024", "2 de enero de 2024", "2024年1月2日", "Tue, 02-Jan-24"],
            ["01/02/2024", "02/01/2024", "2024-02-01", "Jan 2024", "2 January", "2024-01-02 10:00", "24-01-02", "not 2 Jan 2024", "", "9" * 50]),
        ("2024-01-13", {}, ["13/01/2024", "01/13/2024", "13.1.2024"], ["2024-13-01x", "13/01/24"]),
        ("2024-05-05", {}, ["05/05/2024"], ["May 2024"]),
        ("2024-01-02", {"locale": "en-GB"}, ["02/01/2024", "2024-01-02", "02/01/24"], ["01/02/2024"]),
        ("2024-01-02", {"locale": "en-US"}, ["01/02/2024"], ["02/01/2024"]),
        ("01/02/2024", {}, ["01/02/2024"], ["2024-01-02", "2024-02-01"]),
        ("May 2024", {}, ["2024-05"], ["2024-05-01"]),
        ("2024-01-02T10:00:00Z", {}, ["2024-01-02 11:00 +01:00"], ["2024-01-02", "2024-01-02 10:00", "2024-01-02 10:00 CST"]),
        ("2024-01-02T00:00:00", {}, ["2 January 2024"], ["3 January 2024"]),
        ([1, 2], {}, [[1, 2]], [[2, 1], [1], [1, 2, 2], 1]),
        ([1, 1, 2], {"unordered": True}, [[2, 1, 1]], [[1, 2, 2], [1, 2]]),
        ([1.1, 1.0], {"unordered": ["v"], "tolerance": 0.1}, [[1.0, 1.2]], [[1.2, 1.2]]),
        ([], {}, [[]], [[1], [{"a": 1}], None, {}]),
        ({"a": 1}, {"allow_extra": True}, [{"a": 1, "b": 2}], [{"b": 2}]),
        ({"a": 1, "b": 2}, {"ignore": ["v.b", "v.c"]}, [{"a": 1}, {"a": 1, "b": 3, "c": {"d": 1}}], [{"a": 1, "d": 1}]),
    ],
)  # fmt: skip
def test_comparing_values(expected, options, right, wrong):
    passing = [each for each in (*right, *wrong) if grade({"v": expected}, {"v": each}, **options).status == "pass"]
    assert json.dumps(passing) == json.dumps(right)


def test_missing_null_and_invented_are_told_apart():
    expected = {"a": 1, "b": 2, "c": None, "due": "2024-01-02", "items": [{"n": "x", "p": 1}, {"n": "y", "p": 2}]}
    found = {"b": None, "due": "01/02/2024", "items": [{"n": "y", "p": 3}, {"n": "x", "p": 1}], "z": None}
    result = grade(expected, found, unordered=True)
    assert result.reason == (
        "a is missing, expected 1; b is null, expected 2; c is missing, expected null; "
        'due is "01/02/2024", expected "2024-01-02" '
        "(that could be more than one date; 'locale' says whether the day comes first); "
        "items[0].p is 3, expected 2; z is invented: null"
    )
    assert result.value == ("(invented)", "a", "b", "c", "due", "items.p")


def test_any_order_passes_without_order_and_any_edit_fails():
    rng = random.Random(0)
    for _ in range(100):
        items = [{"n": rng.choice("ab"), "q": [rng.randrange(3) for _ in range(3)]} for _ in range(rng.randrange(1, 7))]
        found = [each | {"q": rng.sample(each["q"], 3)} for each in rng.sample(items, len(items))]
        assert grade(items, found, unordered=True).status == "pass"
        rng.choice(found)["n"] = "c"
        assert "n" in grade(items, found, unordered=True).value


@pytest.mark.parametrize(
    ("check", "rules", "message"),
    [
        ({"fields": "{{ input }}"}, {}, "needs a JSON object"),
        ({"fields": ["totl"]}, {}, "unknown column 'totl'"),
        ({"fields": ["total"], "tolerance": {"totl": 1}}, {}, "unknown field 'totl'"),
        ({"fields": ["total"], "ignore": "total"}, {}, "no field to compare"),
        ({"fields": ["total"]}, {"fields": {"totl": {"min_pass_rate": 1}}}, "unknown field 'totl'"),
    ],
)
def test_a_bad_check_or_rule_is_refused(llmreg, check, rules, message):
    llmreg.rows("cases.jsonl", [{"input": "q", "total": 1}])
    llmreg.suite({"model": "openai/a"}, "cases.jsonl", checks=[check], thresholds={"checks": {"fields": rules}})
    with pytest.raises(UsageError, match=rf"test_suite.yaml:\d+: .*{message}"):
        load_project(llmreg.path / "test_suite.yaml")


def test_a_tables_columns(llmreg):
    llmreg.write("cases.csv", 'id,input,total,vendor.name,skus\na,q,"1,250.00",Acme,"[""x""]"\nb,q,null,,[]\nc,q,,,\n')
    answer = {"total": 1250, "vendor": {"name": "Acme"}, "skus": ["x"]}
    llmreg.record({"a": json.dumps(answer), "b": json.dumps(answer | {"skus": []}), "c": "{}"})
    checks = [
        {"name": "listed", "fields": ["total", "vendor.name", "skus"]},
        {"name": "mapped", "fields": {"total": "{{ total }}"}, "allow_extra": True},
    ]
    rules = {name: {"fields": {"total": {"min_pass_rate": 0.5}}} for name in ("listed", "mapped")}
    llmreg.suite({"recorded": "out.jsonl"}, "cases.csv", checks=checks, thresholds={"checks": rules})
    llmreg("run")
    assert llmreg.statuses == {"a": "pass", "b": "fail", "c": "unchecked"}
    assert llmreg.check("b")["reason"] == "total is 1250, expected null"
    rates = llmreg.report["summary"]["metrics"]["listed"]["fields"]
    assert (rates["total"], rates["vendor.name"]) == ({"rate": 0.5, "support": 2}, {"rate": 1, "support": 1})


APP = """
    import json

    def answer(case):
        return json.dumps({{"total": 9 if int(case["input"]) < {} else 5, "vendor": {!r}}})
"""


def test_a_field_regresses_in_cases_that_already_fail(llmreg):
    llmreg.rows("cases.jsonl", [{"id": n, "input": n, "expected": '{"total": 5, "vendor": "Acme"}'} for n in range(12)])
    checks = [{"name": "invoice", "fields": "{{ expected }}"}]
    llmreg.suite({"python": "app.py:answer"}, "cases.jsonl", checks=checks)
    llmreg.write("app.py", APP.format(0, "Wrong"))
    llmreg("baseline")
    llmreg.git("init", "-q")
    llmreg.git("add", "-A")
    llmreg.git("commit", "-qm", "first")
    llmreg.write("app.py", APP.format(1, "Wrong"))
    for flags in ((), ("--against", "HEAD")):
        assert "One more check broke in 1 failing case" in llmreg("run", *flags, code=1).out
        (entry,) = llmreg.report["diff"]["newly_failing"]
        assert (entry["checks"], entry["fields"]) == (["invoice"], [{"field": "total", "before": "5", "after": "9"}])

    # One field is fixed while another breaks, so neither the pass rate nor the mean score falls.
    llmreg.suite({"python": "app.py:answer"}, "cases.jsonl", checks=checks, gate="aggregate")
    llmreg.write("app.py", APP.format(6, "Acme"))
    for flags in ((), ("--against", "HEAD")):
        assert "The rate of the field total (check invoice) fell by 50.0" in llmreg("run", *flags, code=1).out
    rules = {"checks": {"invoice": {"fields": {"total": {"max_drop": 0.6}}}}}
    llmreg.suite({"python": "app.py:answer"}, "cases.jsonl", checks=checks, gate="aggregate", thresholds=rules)
    llmreg("run")


def test_a_field_that_never_varied_is_never_noise(llmreg):
    def answer(note, **more):
        return json.dumps({"note": note, "total": 1250, "tax": None} | more)

    notes = ["The customer was billed for a kettle.", "A kettle, on this invoice", "They bought one kitchen appliance"]
    llmreg.recorded({name: list(map(answer, notes)) for name in "ab"}, ["json"])
    llmreg("baseline")
    changed = answer(notes[1], total=1260).replace(', "tax": null', "")
    llmreg.record({"a": answer("A kettle, on that invoice"), "b": [answer("A kettle, on that invoice"), changed]})
    assert "total: [-1250-]{+1260+}" in llmreg("run").out
    entries = {entry["case"]: entry for entry in llmreg.report["diff"]["output_changed"]}
    assert (entries["a"].get("notable"), entries["b"]["notable"]) == (None, True)
    assert entries["b"]["fields"] == [{"field": "total", "before": "1250", "after": "1260"}, {"field": "tax", "before": "null"}]  # fmt: skip
    assert "(varies in the baseline too)" in llmreg("show", "a").out
