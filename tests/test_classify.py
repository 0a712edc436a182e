"""The `classify` check, its thresholds, and the gate on each class."""

import json
import runpy

import pytest
from conftest import ROOT

from llmreg.checks.classify import Classify
from llmreg.core.errors import UsageError
from llmreg.suite.load import load_project

KNOWN = {"labels": ["fraud", "not fraud", "Billing"]}
CHECK = {"name": "intent", "classify": "{{ label }}"}


@pytest.mark.parametrize(
    ("options", "right", "wrong"),
    [
        ({"value": "Fraud"}, ["fraud", " FRAUD.\n", '"fraud"', "**Fraud**", '["fraud"]', "ｆｒａｕｄ"], ["", "not fraud", "It is fraud", "fraud, billing", '["fraud", "x"]']),
        ({"value": "fraud"} | KNOWN, ["This is fraud.", "Label: fraud"], ["not fraud", "fraud or billing", "Is it fraud?", "I can't tell if it is fraud", "fraudulent"]),
        ({"value": "not fraud"} | KNOWN, ["It is not fraud."], ["fraud"]),
        ({"value": "A*"}, ["a*"], ["A"]),
        ({"value": "1.0", "path": "$.c"}, ['{"c": 1}', '{"c": "1"}'], ['{"c": true}', '{"c": null}', "{}", "1"]),
        ({"value": '["a", "b"]'}, ["B, a", '["b", "a", "a"]', "a\nb"], ["a", "a, b, c", ""]),
        ({"value": "a; b", "multi_label": True, "path": "$[*].n"}, ['[{"n": "b"}, {"n": "a"}]'], ['[{"n": "a"}]']),
        ({"value": []}, ["[]"], ["", "a"]),
    ],
)  # fmt: skip
def test_reading_labels(options, right, wrong):
    check = Classify(**options)
    assert [text for text in (*right, *wrong) if check.grade(text, None).status == "pass"] == right


def labelled(llmreg, answers, **keys):
    """`answers` are pairs of the expected label and the recorded row."""
    llmreg.record({f"c{n}": answer for n, (_, answer) in enumerate(answers)})
    cases = [{"id": f"c{n}", "input": "q", "vars": {"label": label}} for n, (label, _) in enumerate(answers)]
    llmreg.suite({"recorded": "out.jsonl"}, cases, checks=[CHECK, {"name": "short", "max_words": 9}], **keys)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"intent": {"classes": {"fruad": {"min_recall": 0.5}}}}, "unknown class 'fruad'.*\n.*'fraud'"),
        ({"short": {"min_macro_f1": 0.5}}, "for a 'classify' check, which 'short' is not"),
        ({"intent": {"fields": {"a": {"min_pass_rate": 0.5}}}}, "for a 'fields' check"),
        ({"intent": {"classes": {"fraud": {"min_f1": 0.5}}}}, "unknown key 'min_f1'"),
    ],
)
def test_a_rule_that_could_never_apply_is_refused(llmreg, rules, message):
    labelled(llmreg, [("fraud", "fraud")], thresholds={"checks": rules})
    with pytest.raises(UsageError, match=rf"test_suite.yaml:\d+: .*{message}"):
        load_project(llmreg.path / "test_suite.yaml")


def test_unknown_answers_and_errors_never_help(llmreg):
    answers = [("fraud", "Fraud")] * 2 + [("fraud", '["fraud", "other"]'), ("fraud", "no idea")]
    answers += [("other", "other")] * 3 + [("other", {"error": "timeout"})]
    classes = {"FRAUD": {"min_recall": 0.6, "min_precision": 0.9}, "other": {"min_recall": 0.9, "min_precision": 1}}
    labelled(llmreg, answers, thresholds={"checks": {"intent": {"min_macro_f1": 0.75, "classes": classes}}})
    assert "no known label: 2" in llmreg("run", code=1).out
    metrics = llmreg.report["summary"]["metrics"]["intent"]
    assert (metrics["accuracy"], metrics["unknown"], metrics["errors"]) == (5 / 8, 2, 1)
    assert metrics["confusion"] == {"fraud": {"(no known label)": 2, "fraud": 2}, "other": {"(error)": 1, "other": 3}}
    rules = llmreg.report["diff"]["thresholds"]
    assert [rule["verdict"] for rule in rules] == ["inconclusive", "fail", "inconclusive", "inconclusive", "pass"]
    assert llmreg.check("c0")["value"] == ["fraud"]


def test_a_threshold_speaks_only_for_the_mistakes_that_it_counts(llmreg):
    answers = [("fraud", "fraud"), ("fraud", "other"), ("other", "other"), ("other", "billing"), ("billing", "billing")]
    labelled(llmreg, answers, thresholds={"checks": {"intent": {"classes": {"fraud": {"min_recall": 0.5}}}}})
    assert "1 case failed that no baseline or threshold covers (c3)" in llmreg("run", code=1).out
    labelled(llmreg, answers, thresholds={"checks": {"intent": {"min_macro_f1": 0.6}}})
    llmreg("run")


def test_a_good_target_does_not_hide_a_bad_one(llmreg):
    llmreg.rows("good.jsonl", [{"id": label, "output": label} for label in "ab"])
    llmreg.rows("bad.jsonl", [{"id": label, "output": "a"} for label in "ab"])
    targets = {name: {"recorded": f"{name}.jsonl"} for name in ("good", "bad")}
    top = {"thresholds": {"checks": {"intent": {"classes": {"b": {"min_recall": 0.5}}}}}}
    llmreg.suite(
        targets, [{"id": label, "input": "q", "vars": {"label": label}} for label in "ab"], top, checks=[CHECK]
    )
    assert "recall of check intent on bad, class b is" in llmreg("run", code=1).out
    metrics = llmreg.report["summary"]["metrics"]["intent"]
    assert (metrics["target"], metrics["accuracy"], [each["accuracy"] for each in metrics["each"]]) == ("bad", 0.5, [0.5, 1])  # fmt: skip


APP = """
    LOST, FIXED = {}, {}

    def answer(case):
        label, number = case["input"].split()
        if label == "fraud":
            return "billing" if int(number) < LOST else label
        return "other" if label == "billing" and FIXED <= int(number) < 6 else label
"""


def test_a_rare_class_blocks_though_accuracy_holds(llmreg):
    sizes = {"fraud": 10, "billing": 30, "other": 10}
    llmreg.rows("cases.jsonl", [{"input": f"{label} {n}", "label": label} for label in sizes for n in range(sizes[label])])  # fmt: skip
    rules = {"checks": {"intent": {"classes": {"fraud": {"min_recall": 0.3}}}}}
    llmreg.suite({"python": "app.py:answer"}, "cases.jsonl", checks=[CHECK], gate="aggregate", thresholds=rules)
    llmreg.write("app.py", APP.format(1, 0))
    llmreg("baseline")
    llmreg.git("init", "-q")
    llmreg.git("add", "-A")
    llmreg.git("commit", "-qm", "first")
    llmreg.write("app.py", APP.format(6, 5))
    said = " ".join(llmreg("run", code=1).out.split())
    assert "The recall of fraud (check intent) fell by 50.0 points" in said
    assert "90.0% -> 40.0%" in said
    row = llmreg.report["diff"]["metrics"][0]
    assert row["now"]["accuracy"] == row["before"]["accuracy"] == 0.86
    assert [row[side]["confusion"]["fraud"]["billing"] for side in ("before", "now")] == [1, 6]
    assert "Classes (check intent)" in llmreg.read("reports/current.md").replace("\\", "")
    assert "--reason" in llmreg("baseline", code=None).text

    llmreg.edit("test_suite.yaml", "0.3", "0.2")
    said = " ".join(llmreg("run", "--against", "HEAD", "--baseline-ref", "HEAD", code=1).out.split())
    assert "The recall of fraud (check intent) fell" in said
    assert "min_recall of fraud in check intent in suite s went from 0.3 to 0.2" in said


def test_a_precision_falls_by_a_little_of_every_other_class(llmreg):
    right = [(f"k{label}", f"k{label}") for label in range(12) for _ in range(3)] + [("fraud", "fraud")] * 3
    fixed = [(f"k{label}", f"k{label}") for label in range(12)]
    labelled(llmreg, right + [(label, "unsure") for label, _ in fixed], gate="aggregate")
    llmreg("baseline")
    taken = [(label, "fraud" if n % 3 == 0 else answer) for n, (label, answer) in enumerate(right)]
    labelled(llmreg, taken + fixed, gate="aggregate")
    said = " ".join(llmreg("run", code=1).out.split())
    assert "precision of fraud (check intent) fell, as 12 more cases are wrongly taken for it" in said
    assert [(each["measure"], each["name"]) for each in llmreg.report["diff"]["metrics"][0]["fell"]] == [("precision", "fraud")]  # fmt: skip


def test_simulated_runs_are_blocked_only_when_the_rare_class_falls():
    measure = runpy.run_path(str(ROOT / "benchmarks/classes.py"))["measure"]
    assert sum(blocked for blocked, _, _ in measure("aggregate/stored/steady/hidden", range(6))) == 6
    assert sum(blocked for blocked, _, _ in measure("aggregate/stored/steady/none", range(12))) <= 1


def test_init_chooses_these_checks(llmreg):
    llmreg.rows("labels.jsonl", [{"input": f"q{n}", "expected": ("Fraud", "Other")[n % 2]} for n in range(20)])
    llmreg("init", "--from", "labels.jsonl", "--model", "openai/a")
    checks = next(iter(load_project(llmreg.path / "evals/test_suite.yaml").suites.values())).cases[0][1]
    assert [json.loads(check.definition) for check in checks] == [{"classify": {"value": "Fraud", "labels": ["Fraud", "Other"]}}]  # fmt: skip
