"""A branch cannot weaken the gate unseen."""

import copy
import json
from pathlib import Path

import pytest

from llmreg.baseline.source import find_baseline, load_reference
from llmreg.compare.weakening import Weakenings, terms_of, under_new_ids
from llmreg.results.labels import output_id
from llmreg.results.record import Sample
from llmreg.suite.load import load_project
from llmreg.suite.selection import Selection

SUITE = {
    "targets": {"t": {"command": ["cat"]}, "u": {"command": ["cat"]}},
    "thresholds": {"max_drop": 0.1},
    "suites": {
        "s": {
            "target": ["t", "u"],
            "repeats": 2,
            "thresholds": {"max_p95_latency": 2, "tags": {"vip": {"min_pass_rate": 0.9}}},
            "cases": [
                {
                    "id": "a",
                    "input": "a",
                    "vars": {"city": "Oslo"},
                    "critical": True,
                    "tags": ["vip"],
                    "checks": [{"contains": "a"}],
                },
                {"id": "b", "input": "b", "tags": ["smoke", "vip"], "expected": "b", "checks": [{"contains": "b"}]},
                {"input": "c", "tags": ["smoke"], "checks": [{"contains": "c"}]},
            ],
        }
    },
}
RULES, CASES = "suites.s.thresholds", "suites.s.cases"


def edited(edits):
    """A value of None deletes."""
    suite = copy.deepcopy(SUITE)
    for path, value in edits.items():
        *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
        place = suite
        for step in steps:
            place = place[step]
        if value is None:
            del place[last]
        else:
            place[last] = value
    return suite


@pytest.mark.parametrize(
    ("edits", "tags", "found"),
    [
        ({"thresholds.max_drop": 0.2}, [], "max_drop of the run went from 0.1 to 0.2"),
        ({"thresholds": None}, [], "max_drop of the run was deleted (it was 0.1)"),
        ({f"{RULES}.tags.vip.min_pass_rate": 0.8}, [], "min_pass_rate of tag vip in suite s went from 0.9 to 0.8"),
        ({f"{RULES}.max_drop": 0.3}, [], "max_drop of suite s was set to 0.3"),
        ({f"{RULES}.max_error_rate": 0.5}, [], "max_error_rate of suite s was set to 0.5"),
        ({f"{RULES}.min_pass_rate": 0.5}, [], "min_pass_rate of suite s was set to 0.5"),
        ({"gate": "aggregate"}, [], "the gate of suite s went from cases to aggregate"),
        ({"suites.s.gate": "aggregate"}, [], "the gate of suite s went from cases to aggregate"),
        ({"suites.s.repeats": 1}, [], "repeats of suite s went from 2 to 1"),
        ({"suites.s.target": ["t"]}, [], "suite s lost the target u"),
        ({"targets.u.allow_cut_off": True}, [], "'allow_cut_off' was set for the target u of suite s"),
        ({f"{CASES}.0.critical": None}, [], "the case s/a is no longer critical"),
        ({f"{CASES}.0.input": "aa"}, [], "the case s/a is critical, and has another input"),
        ({f"{CASES}.0.vars.city": "Rome"}, [], "the case s/a is critical, and has another input"),
        ({f"{CASES}.0.vars.more": "x", f"{CASES}.0.note": "x", f"{CASES}.0.tags": ["vip", "x"]}, [], None),
        ({f"{CASES}.0": None}, [], "the case s/a was deleted"),
        ({f"{CASES}.1.tags": ["vip"]}, ["smoke"], "the case s/b lost the tag smoke"),
        ({f"{CASES}.1.tags": ["smoke"]}, [], "the case s/b lost the tag vip"),
        ({f"{CASES}.1.checks": []}, [], "the case s/b had its check contains removed"),
        ({f"{CASES}.1.checks.0.contains": "x"}, [], "the case s/b had its check contains edited"),
        ({f"{CASES}.1.expected": "x"}, [], "the case s/b now expects x"),
        ({f"{CASES}.2.tags": ["smoke", "vip"], f"{CASES}.2.id": "c"}, [], "the case s/c gained the tag vip"),
        ({f"{CASES}.1.tags": ["vip"]}, [], None),
        ({f"{CASES}.0": None}, ["smoke"], None),
        ({f"{CASES}.2.id": "c", f"{CASES}.1.critical": True, f"{CASES}.1.checks.0.name": "b"}, [], None),
        (
            {"thresholds.max_drop": 0, f"{RULES}.max_drop": 0.05, f"{RULES}.max_cost": 1, "suites.s.repeats": 3},
            [],
            None,
        ),
    ],
)
def test_what_needs_a_reason(tmp_path, edits, tags, found):
    def terms(suite):
        (tmp_path / "suite.yaml").write_text(json.dumps(suite))
        return terms_of(load_project(tmp_path / "suite.yaml"), [])

    before, now = terms(SUITE), terms(edited(edits))
    texts = [each.text for each in Weakenings(under_new_ids(before, now), now, None, Selection(tags=tags)).find()]
    assert [text[: len(found or "")] for text in texts] == ([found] if found else [])


def commit(llmreg, branch=None):
    if branch:
        llmreg.git("checkout", "-b", branch)
    llmreg.write(".gitignore", "reports/\n.llmreg/\ngenerated.csv\n")
    llmreg.git("add", "-A")
    llmreg.git("commit", "-m", "Edit")


def test_the_rules_are_read_from_every_file_as_it_was(llmreg, monkeypatch):
    llmreg.git("init", "-b", "main")
    suite = {"targets": SUITE["targets"], "suites": {"s": {"target": "t", "checks": [{"min_chars": 1}]}}}
    suite["suites"]["s"]["cases"] = ["../data/**/*.csv", "../generated.csv"]
    for name in ("data/a.csv", "data/deep/b.csv", "data/c.csv", "generated.csv"):
        llmreg.write(name, f"id,input,critical\n{Path(name).stem},q,yes\n")
    llmreg.write("evals/test_suite.yaml", json.dumps(suite))
    commit(llmreg)
    monkeypatch.chdir(llmreg.path)

    def found(path):
        return sorted(e.text for e in load_reference(find_baseline(Path(path), None, "main")).weakenings(Selection()))

    llmreg.write("data/new.csv", "id,input\nnew,q\n")
    assert found("evals/test_suite.yaml") == []
    llmreg.edit("data/a.csv", "yes", "")
    (llmreg.path / "data/deep/b.csv").unlink()
    weakened = ["the case s/a is no longer critical", "the case s/b was deleted"]
    assert found("evals/test_suite.yaml") == weakened
    (llmreg.path / "evals/test_suite.yaml").unlink()
    suite["suites"]["s"]["cases"] = ["data/a.csv", "generated.csv"]
    llmreg.write("renamed.yaml", json.dumps(suite))
    assert found("renamed.yaml") == [*weakened, "the case s/c was deleted"]

    llmreg.write("renamed.yaml", json.dumps(suite | {"nonsense": 1}))
    commit(llmreg)
    llmreg.write("renamed.yaml", json.dumps(suite))
    assert found("renamed.yaml")[0].startswith("its rules are unknown")


def recorded_suite(llmreg, outputs, cases=None, **keys):
    llmreg.record(outputs)
    cases = cases or [{"id": name, "input": name} for name in outputs]
    llmreg.suite({"recorded": "out.jsonl", "deterministic": True}, cases, checks=[{"contains": "ok"}], **keys)


def test_a_reason_covers_one_edit_on_one_branch_and_needs_no_baseline_there(llmreg):
    llmreg.git("init", "-b", "main")
    ref, outputs = ("--baseline-ref", "main"), {"a": "ok", "b": "ok"}
    recorded_suite(llmreg, outputs, thresholds={"min_pass_rate": 0.9})
    commit(llmreg)
    llmreg("run", *ref)
    recorded_suite(llmreg, outputs, thresholds={"min_pass_rate": 0.8})
    assert "went from 0.9 to 0.8" in llmreg("check-thresholds", code=3).out
    llmreg("baseline", *ref, code=3)
    llmreg("baseline", *ref, "--reason", "a harder set is coming")
    assert not any("accepted" in entry for entry in llmreg.baseline)
    llmreg("run", *ref)
    recorded_suite(llmreg, outputs, thresholds={"min_pass_rate": 0.7})
    llmreg("run", "--against", "main", code=3)
    recorded_suite(llmreg, outputs, thresholds={"min_pass_rate": 0.9})
    commit(llmreg)
    recorded_suite(llmreg, outputs, thresholds={"min_pass_rate": 0.8})
    llmreg("run", *ref, code=3)


def test_a_case_that_the_ref_never_recorded_must_pass_until_there_is_a_reason(llmreg):
    llmreg.git("init", "-b", "main")
    ref = "--baseline-ref", "main"
    recorded_suite(llmreg, {"a": "ok"})
    llmreg("baseline")
    recorded_suite(llmreg, {"a": "ok", "b": "ok", "c": "ok"})
    commit(llmreg)
    recorded_suite(llmreg, {"a": "ok", "b": "no", "new": "no"})
    llmreg("baseline")
    shown = llmreg("run", *ref, code=1).out
    assert "covers (b)" in shown
    assert "s/c was deleted" in shown
    assert "must pass at the ref (b)" in llmreg("baseline", *ref, code=1).out
    llmreg("baseline", *ref, "--reason", "retired")
    llmreg("run", *ref)


def test_a_reason_excuses_no_fix_that_the_ref_has_made_since(llmreg):
    llmreg.git("init", "-b", "main")
    cases = [{"id": "a", "input": "a"}, {"id": "b", "input": "b", "expected": "old"}]
    recorded_suite(llmreg, {"a": "no", "b": "no"}, cases)
    llmreg("baseline")
    commit(llmreg)
    recorded_suite(llmreg, {"a": "no", "b": "no"}, [cases[0], cases[1] | {"expected": "new"}])
    llmreg("baseline", "--all", "--reason", "b's answer changed")
    assert ["accepted" in entry for entry in llmreg.baseline] == [False, True]
    commit(llmreg, "feature")
    llmreg.git("checkout", "main")
    recorded_suite(llmreg, {"a": "ok", "b": "ok"}, cases)
    llmreg("baseline")
    commit(llmreg)
    llmreg.git("checkout", "feature")
    llmreg("run", "--baseline-ref", "main", code=1)
    assert llmreg.listed("newly_failing") == ["a", "b"]


def test_merge_keeps_the_shards_ref(llmreg):
    llmreg.git("init", "-b", "main")
    recorded_suite(llmreg, {"a": "ok", "b": "ok", "c": "ok"})
    llmreg("baseline")
    commit(llmreg)
    recorded_suite(llmreg, {"a": "ok", "b": "no", "c": "ok"})
    (llmreg.path / "baseline.json").unlink()
    llmreg("baseline")
    for name, flags in {
        "1": ("1/2", "--baseline-ref", "main"),
        "2": ("2/2", "--baseline-ref", "main"),
        "x": ("2/2",),
    }.items():
        llmreg("run", "--shard", *flags, code=None)
        llmreg.write(f"reports/{name}.json", llmreg.read("reports/current.json"))
    llmreg("merge", "reports/1.json", "reports/2.json", code=1)
    assert "--baseline-ref differs" in llmreg("merge", "reports/1.json", "reports/x.json", code=2).err


def test_a_branch_cannot_pass_itself_by_editing_labels_or_what_a_check_reads(llmreg):
    def label(**verdicts):
        ids = {output: output_id(Sample(output, "unchecked", [])) for output in verdicts}
        row = {"suite": "s", "case": "a", "check": "human"}
        llmreg.rows("labels.jsonl", [row | {"output_id": ids[each], "label": verdicts[each]} for each in verdicts])

    def weakened():
        reference = load_reference(find_baseline(llmreg.path / "test_suite.yaml", None, "main"))
        return " ".join(each.text for each in reference.weakenings(Selection()))

    llmreg.git("init", "-b", "main")
    llmreg.write("app.py", "def answer(case): return 'good'")
    llmreg.write("check.py", "def grade(output): return open('word.txt').read() in output")
    llmreg.write("word.txt", "good")
    cases = [{"id": "a", "input": "q"}, {"id": "b", "input": "q", "checks": [{"python": "check.py:grade"}]}]
    llmreg.suite({"python": "app.py:answer"}, cases)
    label(good="pass", bad="fail")
    commit(llmreg)
    for verdicts, found in [
        ({"good": "fail", "bad": "fail"}, "from pass to fail"),
        ({"good": "pass"}, "lost the label fail"),
        ({"good": "pass", "bad": "pass"}, "from fail to pass"),
    ]:
        label(**verdicts)
        assert found in weakened()
    label(good="pass", bad="fail", other="pass")
    assert not weakened()

    llmreg.write("app.py", "def answer(case): return 'odd'")
    llmreg.write("word.txt", "d")
    shown = llmreg("run", "--against", "main", code=3).out
    assert "uses word.txt, which was edited" in shown
    assert "that a person had labelled (a)" in shown
    label(good="fail", bad="fail", odd="pass")
    assert "uses word.txt" in llmreg("check-thresholds", code=3).out
    llmreg("baseline", "--baseline-ref", "main", "--reason", "any word with a d will do")
    llmreg("run", "--against", "main")


def test_a_saved_report_keeps_to_the_commit_that_it_was_run_against(llmreg):
    llmreg.git("init", "-b", "main")
    recorded_suite(llmreg, {"a": "ok"}, thresholds={"min_pass_rate": 0.9})
    commit(llmreg)
    recorded_suite(llmreg, {"a": "ok"}, thresholds={"min_pass_rate": 0.5})
    llmreg("run", "--against", "HEAD", code=3)
    commit(llmreg)
    assert "went from 0.9 to 0.5" in llmreg("check-thresholds", code=3).out
