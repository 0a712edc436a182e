"""Suites and data files as people write and save them."""

import datetime

import openpyxl
import pytest

from llmreg import UsageError
from llmreg.suite.load import load_project

HEAD = "targets:\n  bot: {model: openai/m}\nsuites:\n  s:\n    target: bot\n"
CLEAN = [
    {"input": "Line one\nline two, with a comma", "expected": "40", "note": "é 世界"},
    {"input": "0", "expected": "FALSE", "note": ""},
]
CSV = 'input,expected,note\n"Line one\nline two, with a comma",40,é 世界\n0,FALSE,\n'


def load(llmreg, text):
    return load_project(llmreg.write("test_suite.yaml", text.encode())).suites["s"].cases


def fields_from(llmreg, name, more=""):
    return [case.fields for case, _ in load(llmreg, f"{HEAD}    cases: {name}\n{more}")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.csv", CSV),
        ("c.csv", "\ufeff" + CSV),
        ("c.csv", 'input;expected;note\r\n"Line one\nline two, with a comma";40;é 世界\r\n0;FALSE;\r\n'),
        ("c.csv", 'sep=;\ninput;expected;note\n"Line one\nline two, with a comma";40;é 世界\n0;FALSE\n'),
        ("c.csv", CSV.replace("input,expected,note", " Input , Expected Output ,NOTES,,")),
        ("c.csv", "Support cases, March,,\n,,\n" + CSV.replace("\n0,", "\n\n,,\n0,") + ",,\n"),
        ("c.csv", ',input,expected,note\n0,"Line one\nline two, with a comma",40,é 世界\n1,0,FALSE,\n'),
        ("c.TSV", 'input\texpected\tnote\n"Line one\nline two, with a comma"\t40\té 世界\n0\tFALSE\t\n'),
        ("c.jsonl", '\ufeff{"input": "Line one\\nline two, with a comma", "expected": 40, "note": "é 世界"}\n\n'
                    '{"input": 0, "expected": "FALSE", "note": null}'),
        ("c.json", '[{"input": "Line one\\nline two, with a comma", "expected": 40, "note": "é 世界"},\n'
                   '\t{"input": 0, "expected": "FALSE", "note": ""}]'),
        ("c.yaml", "- input: |-\n    Line one\n    line two, with a comma\n  expected: 40\n  note: é 世界\n"
                   "- {input: 0, expected: FALSE, note: }\n"),
    ],
)  # fmt: skip
def test_every_way_of_saving_gives_the_same_cases(llmreg, name, text):
    llmreg.write(name, text.encode())
    assert fields_from(llmreg, name) == CLEAN


def test_xlsx(llmreg):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("cases")
    rows = [["Support cases"], [], ["Input ", "Expected Output", "Note"], [CLEAN[0]["input"], 40.0, "é 世界"], []]
    for row in [*rows, [0, False], [datetime.date(2024, 1, 2), 0.1 + 0.2, datetime.time(12, 30)]]:
        sheet.append(row)
    sheet.append(["a", "shared"])
    sheet.append(["b"])
    sheet.merge_cells("B8:B9")
    book.save(llmreg.path / "c.xlsx")
    assert fields_from(llmreg, "c.xlsx") == [
        *CLEAN,
        {"input": "2024-01-02", "expected": "0.3", "note": "12:30:00"},
        *({"input": text, "expected": "shared", "note": ""} for text in "ab"),
    ]


def test_folders_globs_and_mapped_columns(llmreg):
    llmreg.write("cases/b.yaml", "input: b")
    llmreg.write("cases/a.json", '{"input": "a"}')
    llmreg.write("cases/README.md", "not a case")
    llmreg.write("more/x.csv", "User Question,Order No.\nc,007\n")
    found = fields_from(llmreg, "[cases/, 'more/*.csv', {input: d}]", "    columns: {input: User Question}\n")
    assert found == [{"input": "a"}, {"input": "b"}, {"input": "c", "order_no": "007"}, {"input": "d"}]


def test_yaml_scalars_keep_their_written_form(llmreg, server):
    written = ["0", "no", "007", "1.10", "12:30", "2024-01-02", "1e3", "True", "1_000", "2024-13-45", "="]
    cases = "".join(f"      - input: {text}\n        checks:\n          - equals: {text}\n" for text in written)
    target = f"{{model: openai/m, api_base: '{server.url}', params: {{temperature: 0.20, user: '1.10'}}}}"
    llmreg.write("test_suite.yaml", HEAD.replace("{model: openai/m}", target) + "    cases:\n" + cases)
    llmreg("run")
    assert sorted(request.said for request in server.requests) == sorted(written)
    assert (server.requests[0].body["temperature"], server.requests[0].body["user"]) == (0.2, "1.10")


def test_a_number_stays_a_number_however_it_is_written(llmreg, server):
    call = (
        '{"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "pay", "arguments": {"sum": 10.50}}}]}'
    )
    llmreg.write("out.jsonl", f'{{"id": "a", "output": {{"sum": 10.50}}, "messages": [{call}]}}')
    llmreg.write("cases.jsonl", '{"id": "a", "input": "q", "rate": 1e-05, "args": {"sum": 10.50}}')
    llmreg.write(
        "checks.py", "def typed(output, case): return (case['rate'], case['args']) == (0.00001, {'sum': 10.5})"
    )
    checks = [
        {"tool_calls": [{"name": "pay", "args": "{{ args }}"}]},
        {"json_path": "$.sum", "equals": 10.5},
        {"python": "checks.py:typed"},
    ]
    llmreg.suite({"recorded": "out.jsonl"}, "cases.jsonl", checks=checks)
    llmreg("run")
    prompt = "{{ id }} {{ rate }} {{ args }} {{ args.sum }}"
    llmreg.suite(server.model(params={"temperature": 0.5}), "cases.jsonl", prompt=prompt, checks=[{"min_chars": 1}])
    llmreg.edit("test_suite.yaml", " 0.5", " .5")
    llmreg("run")
    (request,) = server.requests
    assert (request.said, request.body["temperature"]) == ('a 1e-05 {"sum":10.50} 10.50', 0.5)


@pytest.mark.parametrize("name", ["cases.json", "cases.yaml"])
def test_rows_may_be_wrapped_in_a_mapping(llmreg, server, name):
    llmreg.write(name, '{"version": 1, "cases": [{"id": "a", "input": "x"}, {"id": "b", "input": "y"}]}')
    llmreg.suite(server.model(), name, checks=[{"equals": "{{ input }}"}])
    llmreg("run")
    assert llmreg.statuses == {"a": "pass", "b": "pass"}


def test_a_template_renders_once_and_a_list_stays_one_value(llmreg, server):
    case = {"id": "a", "input": "{{ secret }} {% x %}", "vars": {"secret": "no", "words": ["x", "{{ y }}"]}}
    checks = [{"contains": "{{ input }}"}, {"contains": "{{ words }}"}]
    prompt = [
        {"role": "system", "content": "Words: {{ words }}"},
        {"role": "user", "content": "{{ input }} {{ words[1] }}"},
    ]
    llmreg.suite(server.model(), [case], prompt=prompt, checks=checks)
    llmreg("run")
    (request,) = server.requests
    assert (request.system, request.said) == ('Words: ["x","{{ y }}"]', "{{ secret }} {% x %} {{ y }}")


def test_a_blank_cell_adds_no_check_and_a_cell_may_hold_checks(llmreg):
    llmreg.write("c.csv", 'input,expected,checks,tags,critical\na,0,,"x, y",yes\nb,,"[{max_words: 3}, json]",,\n')
    (first, own), (second, others) = load(llmreg, HEAD + "    cases: c.csv\n    checks: [{equals: '{{ expected }}'}]\n")
    assert ([check.name for check in own], first.tags, first.critical) == (["equals"], ("x", "y"), True)
    assert ([check.name for check in others], second.tags, second.critical) == (["max_words", "json"], (), False)


def test_a_case_without_an_id_is_known_by_its_input_alone(llmreg):
    def identity(case, more=""):
        return load(llmreg, f"{HEAD}{more}    cases: [{case}]\n")[0][0].id

    plain = identity("{input: a, vars: {x: 1, y: 2}}")
    edited = "{vars: {y: 2, x: 1}, input: a, expected: b, note: c, tags: [d], checks: [json]}"
    assert identity(edited, "    prompt: 'Say {{ input }}'\n") == plain
    assert identity("{input: a, vars: {x: 1, y: 3}}") != plain


BOMB = "x-a0: &a0 [aaaaaaaaaa]\n" + "".join(f"x-a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(9))
ONE = "    cases: [{input: a}]\n"


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (HEAD + "    cases:\n      - input: a\n        expcted: b\n", 8, "Did you mean 'expected'?"),
        (HEAD + ONE + "    checks: [calls_tool: a]\n", 7, "Did you mean 'tool_calls'? 'llmreg checks' lists"),
        (HEAD + ONE + "    checks:\n      - json\n      - contians: a\n", 9, "Did you mean 'contains'?"),
        (HEAD + ONE + "    checks:\n      - contains: a\n        ignorecase: true\n", 9, "Did you mean 'ignore_case'?"),
        (HEAD + ONE + "    checks:\n      - contains: a\n        regex: b\n", 8, "both 'contains' and 'regex'"),
        (HEAD + ONE + "    checks: [{contains: ''}]\n", 7, "would test nothing"),
        (HEAD + ONE + "    checks: [{contains: }]\n", 7, "'contains' must be given a value"),
        (HEAD + ONE + "    checks: [{json: false}]\n", 7, "checks nothing"),
        (HEAD + ONE + "    checks: [{regex: '('}]\n", 7, "bad regex"),
        (HEAD + ONE + "    checks: [{number: many}]\n", 7, "not a number"),
        (HEAD + ONE + "    checks: [{shorter_than: inptu}]\n", 7, "Did you mean 'input'?"),
        (HEAD + ONE + "    checks: [{json_schema: {type: thing}}]\n", 7, "not a valid JSON Schema"),
        (HEAD + ONE + "    checks: [{judge: Kind.}]\n", 7, "needs a judge"),
        (HEAD + ONE + "    checks:\n      - contains: {{ input }}\n", 8, "in quotes"),
        (HEAD + ONE + '    checks:\n      - regex: "\\d"\n', 8, "single quotes"),
        (HEAD + ONE + "    thresholds: {min_pass_rate: 90}\n", 7, "a number from 0 to 1"),
        (HEAD + ONE + "    thresholds:\n      tags:\n        smoke: {min_pass_rate: 1}\n", 9, "unknown tag 'smoke'"),
        (HEAD + ONE + "    min_pass_rate: 1\n", 7, "unknown key 'min_pass_rate'"),
        (HEAD + ONE + "    target: bot\n", 7, "duplicate key 'target'"),
        (HEAD + "    cases:\n      - {id: a, input: a}\n      - {id: a, input: b}\n", 8, "duplicate id 'a'"),
        (
            HEAD + "    prompt: 'Hi {{ nmae }}'\n    cases:\n      - {id: c1, vars: {name: x}}\n",
            8,
            "'nmae' (case 'c1')",
        ),
        (HEAD + "    cases: []\n", 6, "no cases"),
        (HEAD + "    cases: nowhere.csv\n", 6, "there is no file"),
        (HEAD.replace("target: bot", "target: bto") + ONE, 5, "Did you mean 'bot'?"),
        (HEAD.replace("model:", "modle:") + ONE, 2, "Did you mean 'model'?"),
        (HEAD.replace("m}", "m, params: {mock_response: a}}") + ONE, 2, "cannot be set"),
        (HEAD.replace("m}", "m, api_key_env: sk-abc}") + ONE, 2, "not the key"),
        (HEAD + "    cases: " + "[" * 200 + "]" * 200, 6, "nested deeper"),
        (HEAD + "    cases: &a [*a]\n", 6, "alias"),
        (BOMB + HEAD + ONE, 8, "aliases expand"),
        (
            HEAD
            + ONE
            + "    prompt: '{% for a in range(9999) %}{% for b in range(9999) %}x{% endfor %}{% endfor %}'\n",
            6,
            "steps",
        ),
    ],
)
def test_a_bad_suite_gets_its_line_and_cause(llmreg, text, line, words):
    with pytest.raises(UsageError) as caught:
        load(llmreg, text)
    assert f"test_suite.yaml:{line}: " in str(caught.value)
    assert words in str(caught.value)


@pytest.mark.parametrize(
    ("name", "content", "where", "words"),
    [
        ("c.csv", b"input,expected\na,b\nc, with a comma,d\n", "c.csv:3", "under no column name"),
        ("c.csv", b'input,expected\n"a\nb",c\n"open,d\ne,f\n', "c.csv:4", "quote"),
        ("c.csv", b"input,Input\na,b\n", "c.csv:1", "both named"),
        ("c.csv", b"input\nok\ncaf\xe9\n", "c.csv:3", "not UTF-8"),
        ("c.csv", b"question,answer\na,b\n", "c.csv:2", "columns: {input: NAME}"),
        ("c.csv", b"input\na\na\n", "c.csv:3", "same input"),
        ("c.csv", b"input,tags\na,smoke\nb,Smoke\n", "c.csv:3", "also spelt 'smoke'"),
        ("c.jsonl", b'{"input": "a"}\n{"input": "b",}\n', "c.jsonl:2", "not valid JSON"),
        ("c.jsonl", b'{"input": "a", "input": "b"}\n', "c.jsonl:1", "duplicate key"),
        ("c.json", b'[\n{"input": "a"},\n"b"]', "c.json:3", "must be a mapping"),
        ("c.xlsx", b"not a zip", "c.xlsx", "not a readable xlsx"),
    ],
)
def test_a_bad_data_file_exits_2_before_any_call(llmreg, server, name, content, where, words):
    llmreg.write(name, content)
    llmreg.suite(server.model(), name)
    message = llmreg("run", code=2).err
    assert f"{where}: " in message
    assert words in message
    assert not server.requests


def test_an_oversized_file_is_refused_unread(llmreg):
    with (llmreg.path / "c.csv").open("wb") as file:
        file.truncate(300 * 2**20)
    llmreg.suite({"model": "openai/m"}, "c.csv")
    assert "over the limit of 256 MB" in llmreg("validate", code=2).err
