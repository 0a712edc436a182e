"""Groups, expressions and the checks of wording; and prompts as an axis of a matrix."""

from llmreg import Guard

CUT = {"output": "Dear Ann", "stop": "length"}
ROWS = [
    ("\n**Dear** Ann", {"starts_with": "Dear"}, "pass"),
    ("I can’t", {"not_starts_with": ["Sure", "I can't"]}, "fail"),
    (CUT, {"not_starts_with": "Sure"}, "fail"),
    (CUT, {"starts_with": "Dear"}, "pass"),
    ("So {a: 1} [1]", {"contains_json": True}, "fail"),
    ('So {"a": NaN}', {"contains_json": True}, "fail"),
    ('{"b": 1} {"a": 1}', {"contains_json": {"required": ["a"]}}, "pass"),
    ("{" * 300, {"none_of": [{"contains_json": True}]}, "error"),
    ("it’s ", {"edit_distance": "it's", "max": 0}, "pass"),
    ("a b c d", {"rouge": "a b d c", "n": 2, "threshold": 0.34}, "fail"),
    ("", {"bleu": "a b"}, "fail"),
    ("x", {"max_cost": 1}, "error"),
    ({"output": "x", "cost": 2}, {"max_cost": 1}, "fail"),
    ('{"n": 3}', {"expr": "json.n > 2 and output | length < limit"}, "pass"),
    ('{"n": 3, "m": 400}', {"expr": "output | length < limit"}, "fail"),
    ('{"n": "1"}', {"expr": "json.n > 2"}, "fail"),
    ('{"n": "1"}', {"expr": "2 < json.n"}, "fail"),
    ('{"n": 1}', {"expr": "json.m != 2"}, "fail"),
    ('{"n": 1}', {"expr": "json.m | length == 0"}, "fail"),
    ('{"n": 1}', {"expr": "2 > json.m|count"}, "fail"),
    ('{"n": 1}', {"expr": "json.m | join == ''"}, "fail"),
    ('{"m": [0]}', {"expr": "json.m | select | length == 0 and '|length' | length == 7"}, "pass"),
    ("1", {"expr": "output > limit"}, "fail"),
    ("11", {"expr": "limit < json < 12"}, "pass"),
    ("a > 1", {"expr": "output == 'a > 1'"}, "pass"),
    ("I can’t", {"expr": '"can\'t" not in output'}, "fail"),
    ("x", {"expr": "json is not none"}, "fail"),
    ("x", {"expr": "output"}, "error"),
    ("x", {"expr": "output != limti"}, "error"),
    (CUT, {"expr": "'x' not in output"}, "fail"),
    ("b", {"any_of": [{"equals": "a"}, {"equals": "b"}]}, "pass"),
    ("c", {"any_of": [{"equals": "a"}, {"equals": "{{ blank }}"}]}, "fail"),
    ("n=3", {"any_of": [{"equals": "3"}], "extract": r"\d"}, "pass"),
    ("b", {"any_of": [{"todo": "later"}, {"equals": "b"}]}, "error"),
    (CUT, {"any_of": [{"not_contains": "x"}]}, "fail"),
    (CUT, {"none_of": [{"contains": "x"}]}, "fail"),
    ("b", {"none_of": [{"todo": "later"}]}, "error"),
    ("b", {"none_of": [{"todo": "later"}, {"equals": "b"}]}, "fail"),
    ("b", {"all_of": [{"todo": "later"}, {"equals": "a"}]}, "fail"),
    ("b", {"all_of": [{"todo": "later"}, {"equals": "b"}]}, "error"),
    (
        "b",
        {"all_of": [{"equals": "{{ blank }}"}, "json", {"equals": "b"}], "weights": [9, 1, 1], "threshold": 0.6},
        "fail",
    ),
]


def test_each_check_on_its_table(llmreg):
    llmreg.record({str(n): output for n, (output, _, _) in enumerate(ROWS)})
    cases = [{"id": str(n), "vars": {"limit": 10, "blank": ""}, "checks": [row[1]]} for n, row in enumerate(ROWS)]
    llmreg.suite({"recorded": "out.jsonl"}, cases)
    llmreg("run", code=1)
    assert [(*row[:2], llmreg.statuses[str(n)]) for n, row in enumerate(ROWS)] == ROWS


def test_a_blank_expectation_proves_nothing_in_a_group_or_an_expression(llmreg):
    llmreg.record({"blank": "yes", "filled": "yes", "wrong": "no"})
    cases = [{"id": name, "vars": {"want": "yes" * (name != "blank")}} for name in ("blank", "filled", "wrong")]
    contains, expr = {"contains": "{{ want }}"}, {"expr": "want in output"}
    for check in (expr, {"any_of": [expr]}, {"all_of": [contains, {"max_words": 5}]}):
        llmreg.suite({"recorded": "out.jsonl"}, cases, checks=[check])
        llmreg("run", code=1)
        assert llmreg.statuses == {"blank": "unchecked", "filled": "pass", "wrong": "fail"}


def test_a_guard_reads_the_cost_of_an_answer(llmreg):
    llmreg.recorded({"a": "x"}, [{"max_cost": 1}])
    guard = Guard.from_suite(llmreg.path / "test_suite.yaml", "s")
    answers = {"output": "x", "cost": 1}, {"output": "x", "cost": 2}, "x"
    assert [guard.check(answer).status for answer in answers] == ["pass", "fail", "error"]


def test_a_group_or_an_expression_that_tests_nothing_is_refused(llmreg):
    for check, message in (({"any_of": []}, "has no checks"), ({"expr": "1 < 2"}, "would test nothing")):
        llmreg.recorded({"a": "x"}, [check])
        assert message in llmreg("validate", code=2).err


def test_an_edit_to_one_prompt_of_a_matrix_is_caught_against_a_ref(llmreg, server):
    prompts = {"plain": "{{ input }}", "kind": [{"role": "user", "content": "Please: {{ input }}"}]}
    target = server.model(matrix={"prompt": prompts}, deterministic=True)
    llmreg.suite(target, [{"id": "a", "input": "hi"}], prompt="unused {{ absent }}", checks={"contains": "hi"})
    for words in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        llmreg.git(*words)
    llmreg.edit("test_suite.yaml", "Please: {{ input }}", "Please")
    llmreg("run", "--against", "HEAD", code=1)
    assert {request.said for request in server.requests} == {"hi", "Please", "Please: hi"}
    assert {r["target"]: r["status"] for r in llmreg.report["results"]} == {"t/plain": "pass", "t/kind": "fail"}
