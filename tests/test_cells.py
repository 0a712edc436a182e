"""Lists, blanks, ticks and names in data files mean what their authors meant, or are refused."""

import csv
import io
import json
import random

import pytest

from llmreg import UsageError
from llmreg.core.cells import structure_in
from llmreg.core.templates import render
from llmreg.suite.load import load_project
from llmreg.suite.rows import read_rows


def table(llmreg, name, rows):
    buffer = io.StringIO()
    csv.writer(buffer).writerows(rows)
    llmreg.write(name, buffer.getvalue().encode())


def load(llmreg, cases, **keys):
    llmreg.suite({"model": "openai/m"}, cases, **keys)
    return load_project(llmreg.path / "test_suite.yaml").suites["s"].cases


def bound(llmreg, check, cell):
    table(llmreg, "c.csv", [["input", "x"], ["q", cell]])
    ((_, checks),) = load(llmreg, "c.csv", checks=[check])
    return next(iter(json.loads(checks[0].definition).values())) if checks else None


@pytest.mark.parametrize(
    ("kind", "template", "cell", "value"),
    [
        ("not_contains_any", "{{ x }}", '["a", "b c"]', ["a", "b c"]),
        ("not_contains_any", "{{ x }}", "['a', \"it's\"]", ["a", "it's"]),
        ("not_contains_any", "{{ x }}", "['a' 'b']", ["a", "b"]),
        ("not_contains_any", "{{ x }}", "('a', 'b')", ["a", "b"]),
        ("not_contains_any", "{{ x }}", "[“a”, “b”]", ["a", "b"]),
        ("not_contains_any", "{{ x }}", "[a, b]", ["a", "b"]),
        ("not_contains_any", "{{ x }}", "[]", None),
        ("not_contains_any", "{{ x | split(';') }}", "a; b;", ["a", "b"]),
        ("not_contains_any", "{{ x | split(';') }}", "", None),
        ("not_contains_any", ["z", "{{ x }}"], '["a", "b"]', ["z", "a", "b"]),
        ("one_of", "{{ x }}", "[1, 2.50]", ["1", "2.50"]),
        ("contains", "{{ x }}", '["a", "b"]', ["a", "b"]),
        ("contains", "{{ x }}", "Paris, France", ["Paris, France"]),
        ("contains", "{{ x }}", "[1]", ["[1]"]),
        ("contains", "{{ x }}", "(3, 4)", ["(3, 4)"]),
        ("contains", "{{ x }}", '[{"a": 1}]', ['[{"a": 1}]']),
        ("not_contains", "{{ x }}", "[Your name]", ["[Your name]"]),
        ("equals", "{{ x }}", '["a", "b"]', '["a", "b"]'),
        ("not_tool_calls", "{{ x }}", "[{'name': 'pay', 'args': {'now': True}}]", [{"args": {"now": True}, "name": "pay"}]),
        ("not_tool_calls", "{{ x }}", "pay, refund", [{"name": "pay"}, {"name": "refund"}]),
        ("tool_calls", [{"name": "pay", "args": "{{ x }}"}], '{"sum": 1.50}', [{"args": {"sum": 1.5}, "name": "pay"}]),
        ("json_path", {"path": "$.a", "equals": "{{ x }}"}, "", None),
    ],
)  # fmt: skip
def test_a_list_in_a_cell_is_a_list_where_one_is_wanted(llmreg, kind, template, cell, value):
    assert bound(llmreg, {kind: template}, cell) == value


def test_a_broken_list_is_refused(llmreg):
    with pytest.raises(UsageError, match="cannot be read"):
        bound(llmreg, {"not_contains_any": "{{ x }}"}, '["a", "b"')


def test_any_list_of_texts_survives_json_and_python():
    draw = random.Random(7)
    for _ in range(500):
        items = ["".join(draw.choices("ab'\"\\\n,[] é😀“”", k=draw.randint(0, 6))) for _ in range(draw.randint(0, 4))]
        assert structure_in(json.dumps(items)) == structure_in(repr(items)) == items


def test_a_template_loops_over_a_list_in_a_cell():
    template = "{% for each in x %}<{{ each }}>{% endfor %} {{ x | join('+') }} {{ y }}"
    assert render(template, {"x": "['a', 'bc']", "y": "['a']"}) == "<a><bc> a+bc ['a']"


def test_lists_in_a_recorded_table_and_in_a_cases_own_columns(llmreg):
    forms = ['["d1", "d2"]', "['d1', 'd2']", "d1, d2", "[{'id': 'd1', 'text': None}, {'id': 'd2'}]"]
    table(llmreg, "out.csv", [["id", "output", "retrieved"], *([n, "ok", form] for n, form in enumerate(forms))])
    table(llmreg, "c.csv", [["id", "input", "relevant"], *([n, "q", forms[n % 3]] for n in range(len(forms)))])
    llmreg.suite({"recorded": "out.csv"}, "c.csv", checks=[{"recall": 1}, {"precision": 1}])
    llmreg("run")
    assert list(llmreg.statuses.values()) == ["pass"] * len(forms)
    chat = "[{'role': 'user', 'content': 'Hi'}]"
    table(llmreg, "c.csv", [["input", "turns", "tags"], [chat, "", "['a', 'b']"], ["", repr(['it\'s\n"x"']), "a;b"]])
    (first, _), (second, _) = load(llmreg, "c.csv")
    assert (first.chat[0].content, second.turns, first.tags, second.tags) == ("Hi", ('it\'s\n"x"',), *[("a", "b")] * 2)


def test_a_blank_is_counted_and_leaves_a_case_unchecked(llmreg):
    llmreg.record({"full": "Paris", "blank": "Paris", "own": "Paris", "bad": ""})
    rows = [["full", "Paris", "", ""], ["blank", "", "", ""], ["own", "", "contains: Paris", ""], ["bad", "", "", ""]]

    def run(code):
        table(llmreg, "c.csv", [["id", "expected", "checks", "critical"], *rows])
        return llmreg("run", "--html", "--junit", "junit.xml", code=code).out

    llmreg.suite({"recorded": "out.jsonl"}, "c.csv", checks=[{"min_chars": 1}, {"contains": "{{ expected }}"}])
    assert "3 checks skipped for a blank value: contains in blank" in run(1)
    assert llmreg.statuses == {"full": "pass", "blank": "unchecked", "own": "pass", "bad": "fail"}
    assert llmreg.report["summary"]["skipped_checks"] == 3
    rows.pop()
    run(0)
    llmreg("baseline")
    rows[1][3] = "x"
    assert "Nothing checks the answer of 1 critical case (blank)" in run(3)
    llmreg("check-thresholds", code=3)
    rows[1][3] = ""
    llmreg.record({"full": "Paris", "blank": "", "own": "Paris"})
    assert "Newly failing" in run(None)


def test_critical_takes_the_usual_ticks(llmreg):
    ticked = ["x", "X", "✓", "✔️", "✅", "☑", "[x]", "TRUE", "Yes", "1", "1.0", "WAHR", "VRAI", "sí", "是"]
    unticked = ["", "-", "☐", "FALSE", "no", "0", "FALSCH"]
    table(llmreg, "c.csv", [["input", "critical"], *enumerate(ticked + unticked)])
    assert [case.critical for case, _ in load(llmreg, "c.csv")] == [True] * len(ticked) + [False] * len(unticked)
    table(llmreg, "c.csv", [["input", "critical"], ["q", "✗"]])
    with pytest.raises(UsageError, match="true or false"):
        load(llmreg, "c.csv")


@pytest.mark.parametrize(
    ("name", "key"),
    [("check", "checks"), ("chekcs", "checks"), ("check_2", "checks"), ("Checks", "checks"), ("critcal", "critical"),
     ("is_critical", "critical"), ("expectd", "expected"), ("Expected", "expected"), ("turn", "turns"), ("ID", "id")],
)  # fmt: skip
def test_a_near_miss_of_a_key_is_refused_unless_it_is_declared(llmreg, name, key):
    llmreg.rows("c.jsonl", [{"input": "q", name: "x"}])
    with pytest.raises(UsageError, match=f"c.jsonl:1: '{name}' would be a variable, and would not act as '{key}'"):
        load(llmreg, "c.jsonl")
    assert load(llmreg, "c.jsonl", columns={name: name})[0][0].fields[name] == "x"


def test_infinity_is_not_a_blank(llmreg):
    llmreg.rows("c.jsonl", [{"input": "1/0", "expected": float("inf"), "note": float("nan")}])
    assert load(llmreg, "c.jsonl")[0][0].fields == {"input": "1/0", "expected": "Infinity", "note": ""}


def test_ordinary_names_are_variables(llmreg):
    row = dict.fromkeys(("input", "content", "person", "checked", "name", "tax", "unexpected", "relevance"), "x")
    llmreg.rows("c.jsonl", [row])
    assert load(llmreg, "c.jsonl")[0][0].fields == row


@pytest.mark.parametrize("name", ["checks", "check", "critical", "tags", "turns"])
def test_a_key_under_vars_is_refused(llmreg, name):
    with pytest.raises(UsageError, match=f"'{name}' is under 'vars'"):
        load(llmreg, [{"input": "q", "vars": {name: ["x"]}}])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.csv", "Notes:,\nid,input\na,q\nb,r\n"),
        ("c.csv", "id,input\na,q\nb,r\nTotal,2\n"),
        ("c.csv", "```csv\nid,input\na,q\nb,r\n```\n"),
        ("c.csv", "id,input\n(short),\na,q\nb,r\n"),
        ("c.txt", "id\tinput\na\tq\nb\tr\n"),
        ("c.json", '{"id": {"0": "a", "1": "b"}, "input": {"0": "q", "1": "r"}}'),
        ("c.json", '{"id": "set", "cases": [{"id": "a", "input": "q"}, {"id": "b", "input": "r"}]}'),
    ],
)
def test_layouts_that_hold_two_cases(llmreg, name, text):
    llmreg.write(name, text)
    assert [(case.id, case.fields) for case, _ in load(llmreg, name)] == [("a", {"input": "q"}), ("b", {"input": "r"})]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("c.csv", b"input,expected\nq,#N/A\n", "c.csv:2: the cell in column B holds the error #N/A"),
        ("c.csv", "input\nq\n".encode("utf-16-le"), "Save it again as UTF-8"),
        ("c.txt", "input\nq\n".encode("utf-16"), "Save it again as UTF-8"),
        ("c.json", b'{"input": ["q", "r"], "expected": ["a", "b"]}', "a list for each column"),
        ("c.json", b'{"cases": [{"input": "q"}], "tests": [{"input": "r"}]}', "both 'cases' and 'tests'"),
    ],
)
def test_files_that_would_be_misread_are_refused(llmreg, name, content, words):
    llmreg.write(name, content)
    with pytest.raises(UsageError, match=words):
        load(llmreg, name)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"A=1\n" + "KEY=hush\r\n".encode("utf-16-le"), ".env:2: the file is not UTF-8"),
        (b"A=1\n\nset KEY=hush\n", ".env:3: the line sets no variable"),
        (b"KEY:hush\n", ".env:1: the line sets no variable"),
    ],
)
def test_an_env_file_that_would_set_nothing_is_refused(llmreg, content, words):
    llmreg.write(".env", content)
    message = llmreg("checks", code=2).err
    assert words in message
    assert "hush" not in message


def test_labels_match_whatever_their_letter_case(llmreg):
    llmreg.recorded({"one": "x", "Two": "y", "two": "z"}, [])
    llmreg("run", code=3)
    llmreg.write("l.csv", "Case,Check,Label,Suite\nONE,Human,FAIL,S\nTwo,HUMAN,✓,s\n")
    assert "Added 2 labels" in llmreg("review", "--import", "l.csv").out
    llmreg("run", code=1)
    assert llmreg.statuses == {"one": "fail", "Two": "pass", "two": "unchecked"}


def test_add_edits_any_suite_file_that_loads(llmreg):
    head = "# café 世界 😀\ntargets: {t: {model: openai/m}}\nsuites:\n  s:\n"
    for cases in ("    cases:\n      - {id: a, input: é or 😀?}\n", "    cases: [{id: a, input: é or 😀?}]\n"):
        llmreg.write("test_suite.yaml", f"{head}{cases}    checks: [json]\n")
        llmreg("add", "--id", "b", "--input", "Is it free?")
        found = load_project(llmreg.path / "test_suite.yaml").suites["s"].cases
        assert [case.fields["input"] for case, _ in found] == ["é or 😀?", "Is it free?"]


@pytest.mark.parametrize(
    ("beside", "problem"),
    [
        ({"checks": [{"contains": "x"}]}, "'checks' stands beside 'cases'"),
        ({"critical": True}, "'critical' stands beside 'cases'"),
        ({"more": [{"input": "r"}]}, "both 'cases' and 'more'"),
    ],
)
def test_nothing_beside_a_files_list_of_cases_is_dropped(llmreg, beside, problem):
    llmreg.write("c.json", json.dumps({"cases": [{"input": "q"}]} | beside))
    with pytest.raises(UsageError, match=problem):
        read_rows(llmreg.path / "c.json", ["input", "checks"])
