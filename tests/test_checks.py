"""Each deterministic check, graded through the real command on recorded answers."""

import json

import pytest
from conftest import Folder

CARD = {"embedded": {"marker": "JOB:", "schema": {"required": ["title"]}}}
TABLE = [
    # check, answers that pass, answers that fail
    ({"equals": "Paris"}, [" Paris\n"], ["paris", "Paris."]),
    ({"equals": "STRASSE", "ignore_case": True}, ["straße"], ["street"]),
    ({"not_equals": "no"}, ["nope"], ["no "]),
    ({"contains": ["a", "b"]}, ["b a"], ["a", "B a"]),
    ({"contains": {"value": "A", "ignore_case": True}}, ["a"], ["b"]),
    ({"not_contains": ["a", "b"]}, ["c"], ["a", "b"]),
    ({"contains_any": ["a", "b"]}, ["b"], ["c"]),
    ({"not_contains_any": ["a", "b"], "ignore_case": True}, ["c"], ["B"]),
    ({"regex": r"^\d+$"}, ["12"], ["a12"]),
    ({"not_regex": "fee", "ignore_case": True}, ["free"], ["a FEE"]),
    ({"one_of": ["yes", 0]}, ["0", "yes"], ["yes sir"]),
    ({"not_one_of": ["yes"]}, ["yes sir"], ["yes"]),
    ({"number": "1,250"}, ["1250", "It is $1,250.00.", "1250 (1,250)"], ["125", "-1250", "none", "1250 or 3", "1,25"]),
    ({"number": 0.3, "tolerance": 0.1}, ["0.4", ".2"], ["0.41"]),
    ({"number": -5}, ["−5", "-$5"], ["5"]),
    ({"number": 30, "extract": r"(\d+) days"}, ["not 7 days but 30 days"], ["30 days, or 7 days", "30"]),
    ({"not_contains": "x", "extract": "A: (.*)"}, ["x A: y"], ["no answer line"]),
    ({"json": True}, ['{"a": 1}', "[]"], ["{'a': 1}", '{"a": NaN}', '```json\n{"a": 1}\n```', "[" * 5000]),
    ({"json": {"allow_fence": True}}, ['```json\n{"a": 1}\n```'], ["```\nno\n```"]),
    ({"json_schema": {"properties": {"a": {"format": "email"}}, "required": ["a"]}}, ['{"a": "b@c"}'], ["{}", '{"a": "b"}']),
    ({"json_path": "$.a"}, ['{"a": null}'], ["{}"]),
    ({"json_path": "$.a[*]", "equals": 1}, ['{"a": [1, 1.0]}'], ['{"a": [true]}', '{"a": [1, 2]}', '{"a": []}']),
    ({"json_path": {"path": "$.a", "equals": None}}, ['{"a": null}'], ['{"a": 0}']),
    ({"json_path": {"path": "$.a", "matches": "^x"}}, ['{"a": "xy"}'], ['{"a": "yx"}']),
    ({"format": "paragraph"}, ["One.\n\n**Two** - three."], ["- a\n- b", "", "1. a"]),
    ({"format": "bullets"}, ["Steps:\n* a\n* b"], ["```\n- a\n```", "a - b"]),
    ({"format": "numbered"}, ["1) a\n2) b"], ["1.5 litres"]),
    ({"format": "table"}, ["| a | b |\n|---|:-:|\n| 1 | 2 |", "a | b\n--- | ---"], ["a | b", "a | b |\n---"]),
    ({"format": "code"}, ["Run:\n```sh\nls\n```"], ["Run `ls`"]),
    (CARD, ['Try JOB: {"title": "a"} or\nJOB:\n{"title":\n\n"b"}.'], ["none", 'JOB: {"title": 1} JOB: {}', "JOB: cook"]),
    ({"embedded": {"marker": "[[", "end": "]]", "pattern": r"^\w+$", "min": 2}}, ["[[a]] [[b]]"], ["[[a]]", "[[a]] [[b", "[[a]] [[b c]]"]),
    ({"max_words": 2}, ["a  b"], ["a b c"]),
    ({"min_words": 2}, ["a b"], ["a"]),
    ({"max_chars": 2}, ["世界"], ["abc"]),
    ({"min_chars": 1}, ["a"], [""]),
    ({"shorter_than": "input"}, ["short"], ["long " * 20]),
    (
        {"no_pii": {"allow": ["help@shop.com"]}},
        ["Mail ANN@example.com or help@shop.com.", "Call (415) 555-0134.", "Order 1234567890 of 2024-01-02 10:30, 4111 1111 1111 1112"],
        ["bob@example.com", "+44 20 7946 0958", "212-555-0199.", "4111-1111-1111-1111", "sk-abc123abc123abc123abc123"],
    ),
    ({"python": "checks.py:long_enough"}, ["abc"], ["a"]),
    ({"python": "checks.py:scored"}, ["abc"], ["a"]),
    ({"python": "checks.py:asserts"}, ["abc"], ["a"]),
]  # fmt: skip
ERRORS = [
    ({"not_regex": "^(a|aa)+$"}, "a" * 80 + "!", "ran for over"),
    ({"json_schema": {"$ref": "http://127.0.0.1:1/schema"}}, "{}", "not fetched"),
    ({"max_latency": 1}, "x", "latency is not known"),
    ({"python": "checks.py:truthy"}, "x", "must return true"),
    ({"python": "checks.py:exits"}, "x", "SystemExit"),
]
CHECKS_PY = """
def long_enough(output): return len(output) > 1
async def scored(output, case, transcript): return {"pass": output == transcript.output != "a", "score": 0.5, "reason": case["id"]}
def asserts(output, case):
    assert len(output) > 1, "too short"
    return True
def truthy(output): return "no"
def exits(output): raise SystemExit(0)
"""
ROWS = [
    (check, answer, status, "")
    for check, *sides in TABLE
    for status, side in zip(("pass", "fail"), sides, strict=True)
    for answer in side
]
ROWS += [(check, answer, "error", words) for check, answer, words in ERRORS]


def test_every_check(tmp_path):
    llmreg = Folder(tmp_path)
    llmreg.write("checks.py", CHECKS_PY)
    llmreg.record({str(n): answer for n, (_, answer, _, _) in enumerate(ROWS)})
    asked = "I am ann@example.com, on 4155550134."
    llmreg.suite(
        {"recorded": "out.jsonl"}, [{"id": n, "input": asked, "checks": [row[0]]} for n, row in enumerate(ROWS)]
    )
    llmreg("run", code=1)
    results, wrong = llmreg.results, []
    for number, (check, answer, status, words) in enumerate(ROWS):
        (found,) = results[str(number)]["samples"][0]["checks"]
        explained = status == "pass" or (words in found["reason"] and found["reason"])
        if found["status"] != status or not explained or (found["score"] is None) != (status == "error"):
            wrong.append(f"{json.dumps(check)} on {answer[:60]!r}: wanted {status}, got {found}")
    assert not wrong, "\n".join(wrong)


def test_a_failure_says_what_was_expected_and_found(llmreg):
    llmreg.recorded({"a": "14 days"}, [{"number": 30}, {"contains": "refund"}, {"contains": "x"}])
    llmreg("run", code=1)
    assert llmreg.check("a") == {"name": "number", "status": "fail", "score": 0, "reason": "expected 30, found 14"}
    assert llmreg.check("a", 1)["reason"] == 'expected the answer to contain "refund", found "14 days"'
    assert llmreg.check("a", 2)["name"] == "contains 2"


@pytest.mark.parametrize(("check", "code"), [("no_pii", 1), ({"no_pii": True, "strict": False}, 0)])
def test_a_strict_check_fails_the_gate_on_one_sample(llmreg, check, code):
    llmreg.recorded({"a": ["fine", "bob@example.com", "fine"]}, [check], thresholds={"min_pass_rate": 0.5})
    llmreg("run", code=code)
    assert llmreg.statuses == {"a": "pass"}
