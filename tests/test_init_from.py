"""`init --from` finds the columns, writes only a suite that loads, and tells the expected answers apart."""

import json
import os
from pathlib import Path

import pytest

from llmreg import UsageError
from llmreg.authoring.scaffold import set_up_project
from llmreg.authoring.sheet_suite import SheetSuite
from llmreg.authoring.starter import Starter
from llmreg.authoring.table_columns import Columns
from llmreg.checks.base import Context
from llmreg.core.transcript import Transcript
from llmreg.suite.load import load_project

Q, A = "Capital of Norway?", "Oslo"
DEEPEVAL_HEADER = (
    "input,actual_output,expected_output,retrieval_context,context,name,comments,source_file,tools_called,"
    "expected_tools,token_cost,input_token_count,output_token_count,additional_metadata,custom_column_key_values"
)
DEEPEVAL_ROW = dict.fromkeys(DEEPEVAL_HEADER.split(",")) | {"input": Q, "actual_output": "Bergen", "expected_output": A}


@pytest.fixture
def init(llmreg, monkeypatch):
    """Runs `init` with no key for a judge, and gives the suite that it wrote."""
    monkeypatch.chdir(llmreg.path)
    for name in [name for name in os.environ if name.endswith(("_KEY", "_TOKEN"))]:
        monkeypatch.delenv(name)

    def run(name, content, ask=None):
        llmreg.write(name, content if isinstance(content, str) else json.dumps(content))
        list(set_up_project(Starter(SheetSuite(Columns(Path(name), None, None, ask)), "openai/m", None)))
        return load_project(Path("evals/test_suite.yaml")).suites["main"]

    return run


def passes(loaded, answer):
    case, checks = loaded
    context = Context(case, Transcript(answer, []))
    return all(each.check.grade(answer, context).status == "pass" for each in checks)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("inspect.jsonl", {"id": 1, "input": Q, "target": A, "metadata": {"topic": "x"}, "files": {"a.txt": "x"}}),
        ("inspect.json", [{"input": [{"role": "user", "content": Q}], "target": [A, "Christiania"]}]),
        ("deepeval.json", [DEEPEVAL_ROW]),
        ("deepeval.csv", f"{DEEPEVAL_HEADER}\n{Q},Bergen,{A},a|b,a|b,first,,,,,,,,,\n"),
        ("ragas.jsonl", {"user_input": Q, "retrieved_contexts": ["x"], "reference_contexts": ["y"], "response": "Bergen", "reference": A}),
        ("ragas.csv", f"user_input,reference_contexts,reference,synthesizer_name\n{Q},\"['x', 'y']\",{A},single_hop\n"),
        ("old_ragas.jsonl", {"question": Q, "answer": "Bergen", "contexts": ["x"], "ground_truth": A}),
        ("pydantic.yaml", f"name: set\ncases:\n- name: first\n  inputs: {Q}\n  metadata: {{level: 1}}\n  expected_output: {A}\n  evaluators: [EqualsExpected]\n- {{name: open, inputs: Hello}}\nevaluators: []\n"),
        ("pydantic.json", {"$schema": "s.json", "name": None, "cases": [{"name": "first", "inputs": {"question": Q}, "metadata": None, "expected_output": A, "evaluators": []}]}),
        ("body.csv", f'body,options,expected\n{Q},"{{""register"": ""formal, and longer than the body""}}",{A}\n'),
        ("prompts.csv", f"System prompt,User prompt,Model answer,Correct answer\nBe brief,{Q},Bergen,{A}\n"),
        ("camel.jsonl", {"userQuestion": Q, "expectedAnswer": A}),
    ],
)  # fmt: skip
def test_the_columns_of_other_tools_are_found(init, name, content):
    suite = init(name, content)
    first = suite.cases[0]
    assert suite.prompt.render(first[0])[-1].content == Q
    assert (passes(first, "It is Oslo."), passes(first, "Bergen")) == (True, False)


def test_choices_are_sent_with_their_letters(init):
    suite = init("c.jsonl", {"input": Q, "choices": ["Bergen", A], "target": "B"})
    assert suite.prompt.render(suite.cases[0][0])[-1].content == f"{Q}\n\nA) Bergen\nB) Oslo"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("english,norwegian\nHello,Hei\n", "--input-column: english, norwegian"),
        ("question_en,question_de,answer\nq,f,a\n", "--input-column: question_en, question_de"),
        ("question,capital\nNorway?,Oslo\n", "--expected-column: capital, none"),
        ("text,category\nq,billing\n", "--expected-column: category, none"),
        ("question,answer\nq,a\nq,b\n", "c.csv:3: nothing was written: this case has the same input"),
        ("question,answer,check\nq,a,json\n", "nothing was written: 'check' would be a variable"),
        ("question,answer\nq,a\n,b\n", "nothing was written"),
    ],
)
def test_it_stops_and_writes_nothing_where_it_is_unsure(init, llmreg, content, words):
    with pytest.raises(UsageError, match=words):
        init("c.csv", content)
    assert os.listdir(llmreg.path) == ["c.csv"]


def test_it_asks_or_is_told(init, llmreg):
    answers = iter(["english", "norwegian"])
    ((case, _),) = init("c.csv", "english,norwegian\nHello,Hei\n", lambda question, choices: next(answers)).cases
    assert case.fields == {"input": "Hello", "expected": "Hei"}
    (llmreg.path / "evals/test_suite.yaml").unlink()
    said = llmreg("init", "--from", "c.csv", "--input-column", "Norwegian", "--expected-column", "English").out
    assert "'norwegian' is sent to the model, and its answer is held to 'english'" in said


ANSWERS = [
    ("No", ["No.", "no, sorry", "**No** — it is worn."], ["Yes, no problem.", "No problem!", "Not sure", "Now"]),
    ("A", ["A", "A) cork", "The answer is (A)."], ["B, as it is a light metal.", "A light metal, so B.", "A, B or C", "(A) or (B)"]),
    ("8", ["8", "It is 8.0."], ["-8", "18", "8.5", "7 or 8"]),
    ("02134", ["Use 02134."], ["2134"]),
    ("Paris", ["In paris!"], ["Parisian", "It is not Paris.", "Paris is not it; Lyon is."]),
    ('{"a": 1.50}', ['{"a":1.5}'], ['{"a": 2}', "a 1.50"]),
    ("You have 30 days to return them.", ["Returns are open for 30 days."], ["Go away.", "You have 60 days to return them.", "You do not have 30 days to return them."]),
    ("The capital of France is Paris.", ["Paris."], ["The capital of France is Lyon."]),
    ("No, worn shoes cannot be returned.", ["We can't take returns of worn shoes."], ["Yes, worn shoes can be returned."]),
    ("退货期限是三十天，请保留收据。", ["请保留收据，退货期限是三十天。"], ["今天天气很好。"]),
]  # fmt: skip


def test_the_checks_tell_the_expected_answers_apart(init):
    rows = [{"id": n, "input": "What is the capital of France?", "expected": row[0]} for n, row in enumerate(ANSWERS)]
    for loaded, (expected, right, wrong) in zip(init("c.json", rows).cases, ANSWERS, strict=True):
        # A long answer may rightly give a short one, as "No, worn shoes..." gives "No".
        others = [row[0] for row in ANSWERS if expected not in row[0] and row[0] not in expected]
        assert [each for each in (expected, *right, *wrong, *others) if passes(loaded, each)] == [expected, *right]


def test_an_answer_that_names_two_classes_gives_neither(init):
    loaded = init("c.csv", "text,label\na,billing\nb,shipping\nc,billing\n").cases[0]
    assert [passes(loaded, each) for each in ("Billing", "billing or shipping", "shipping")] == [True, False, False]
