"""run, diff and check-thresholds on recorded answers."""

import json
import shutil
from xml.etree import ElementTree

import pytest
from conftest import ROOT

OK = [{"contains": "ok"}]
LISTS = ("newly_failing", "newly_passing", "output_changed", "expectation_changed", "errored", "added", "removed")


def keep(llmreg, name):
    llmreg("run", code=None)
    shutil.copy(llmreg.path / "reports/current.json", llmreg.path / name)


def test_the_example_works_from_a_fresh_clone_and_catches_a_change_of_chunking(llmreg):
    shutil.copytree(ROOT / "evals", llmreg.path / "evals")
    commands = (["run", "--suite", "all"], ["diff", "baseline.json", "current.json"], ["check-thresholds"])
    for command in commands:
        llmreg(*command)
    committed = llmreg.read("evals/baseline.json")
    llmreg("baseline", "--all")
    assert llmreg.read("evals/baseline.json") == committed

    llmreg.write("evals/chunk_size.txt", "1\n")
    assert "stale" in llmreg("check-thresholds", code=3).out
    for command in commands:
        llmreg(*command, code=1)
        llmreg(*command, "--report-only")
    shown = llmreg("diff", code=1).out
    assert "file chunk_size.txt  changed" in shown
    assert "down to retrieval" in shown
    assert "documents entered: " in shown


def test_the_report_has_the_documented_fields(llmreg):
    llmreg.recorded({"a": ["ok", "ok", "no"], "b": ["ok", "no"]}, OK)
    llmreg("run", code=1)
    report = llmreg.report
    assert report["format"] == 2
    assert [(r["suite"], r["case"], r["target"], r["status"], r["pass_rate"]) for r in report["results"]] == [
        ("s", "a", "t", "pass", 2 / 3),
        ("s", "b", "t", "fail", 0.5),
    ]
    assert report["summary"]["pass_hat_k"] == pytest.approx([7 / 12, 1 / 6])
    assert report["summary"]["pass_at_k"] == pytest.approx([7 / 12, 1])
    assert llmreg.read("reports/current.md").startswith("### llmreg: fail")


def test_diff_sorts_cases_and_calls_out_changes_of_shape(llmreg):
    before = {
        "broke": "it is ok now",
        "fixed": "no",
        "same": "ok",
        "bullets": "ok then",
        "json": '{"ok": 1}',
        "long": "ok",
    }
    llmreg.recorded(before | {"gone": "ok", "erred": "ok"}, OK)
    keep(llmreg, "a.json")
    after = {"broke": "it is bad now", "fixed": "ok", "bullets": "- ok\n- then", "json": "ok: 1", "long": "ok " * 20}
    llmreg.recorded(before | after | {"new": "ok", "erred": {"cost": "free", "output": "ok"}}, OK)
    keep(llmreg, "b.json")
    found = llmreg("diff", "a.json", "b.json", "--format", "json", code=3).json
    assert {name: sorted(entry["case"] for entry in found[name]) for name in LISTS} == {
        "newly_failing": ["broke"],
        "newly_passing": ["fixed"],
        "output_changed": ["bullets", "json", "long"],
        "expectation_changed": [],
        "errored": ["erred"],
        "added": ["new"],
        "removed": ["gone"],
    }
    for form in ("text", "markdown"):
        text = llmreg("diff", "a.json", "b.json", "--format", form, code=3).out
        assert text.index("Newly failing") < text.index("Newly passing") < text.index("Output changed")
        for words in ("it is [-ok-]{+bad+} now", "prose became bullets", "JSON stopped parsing", "length doubled"):
            assert words in text


def test_a_word_diff_of_two_huge_answers_finishes(llmreg):
    for name, step in (("a.json", 7), ("b.json", 11)):
        llmreg.recorded({"a": "ok " + " ".join(str(n * step % 9973) for n in range(220_000))}, OK)
        keep(llmreg, name)
    assert len(llmreg("diff", "a.json", "b.json").out) < 10_000


def test_targets_pair_by_name_unless_each_side_has_one(llmreg):
    llmreg.record({"a": "ok"})
    for name, targets in (("one", ["x"]), ("other", ["y"]), ("both", ["x", "y"])):
        llmreg.suite({t: {"recorded": "out.jsonl"} for t in targets}, [{"id": "a"}], checks=OK)
        keep(llmreg, f"{name}.json")
    assert llmreg("diff", "one.json", "other.json", "--format", "json").json["added"] == []
    assert [e["target"] for e in llmreg("diff", "one.json", "both.json", "--format", "json").json["added"]] == ["y"]


def test_a_bare_report_name_in_two_places_is_an_error(llmreg):
    shutil.copytree(ROOT / "evals", llmreg.path / "evals")
    llmreg("run")
    shutil.copy(llmreg.path / "reports/current.json", llmreg.path / "reports/baseline.json")
    assert "could be" in llmreg("diff", "baseline.json", "current.json", code=2).err


def test_selection(llmreg):
    llmreg.record({"a": "ok", "b": "no"})
    listed = [{"id": "a", "tags": ["smoke"]}, {"id": "b", "tags": ["slow"]}]
    llmreg.suite({"recorded": "out.jsonl"}, listed, checks=OK, thresholds={"tags": {"slow": {"min_pass_rate": 1}}})
    assert "Did you mean 'smoke'?" in llmreg("run", "--tag", "smok", code=2).err
    assert "no case matches" in llmreg("run", "--tag", "smoke", "--case", "b", code=2).err
    llmreg("run", "--tag", "smoke")
    assert "not evaluated" in llmreg("check-thresholds", "--tag", "smoke").out
    assert "does not cover" in llmreg("check-thresholds", code=3).out
    llmreg("run", code=1)
    llmreg("check-thresholds", "--case", "a")


def test_nothing_checked_is_not_a_pass(llmreg):
    llmreg.recorded({"a": "x"}, [])
    assert "No case was checked" in llmreg("run", code=3).out
    assert llmreg.statuses == {"a": "unchecked"}


TEN = {str(n): {"output": "ok" if n < 7 else "no", "latency": n, "cost": 0.1} for n in range(10)}


def test_every_threshold_is_shown_and_editing_them_needs_no_rerun(llmreg):
    llmreg.recorded(TEN, [{"name": "c", "contains": "ok"}])
    llmreg("run", code=1)
    for limits, code, actual in [
        ({"min_pass_rate": 0.7}, 0, 0.7),
        ({"min_pass_rate": 0.71}, 1, 0.7),
        ({"min_case_pass_rate": 0.1}, 1, 0),
        ({"min_pass_rate": 0, "max_p95_latency": 8.55}, 0, 8.55),
        ({"min_pass_rate": 0, "max_p95_latency": 8.5}, 1, 8.55),
        ({"min_pass_rate": 0, "max_cost": 1}, 0, 1),
        ({"min_pass_rate": 0, "max_cost": 0.99}, 1, 1),
        ({"checks": {"c": {"min_pass_rate": 0.5, "min_score": 0.8}}}, 1, 0.7),
        ({"checks": {"c": {"min_pass_rate": 0.5}}}, 0, 0.7),
        ({"max_error_rate": 0.5}, 1, 0),  # no pass-rate threshold covers the failures
    ]:
        llmreg.recorded(TEN, [{"name": "c", "contains": "ok"}], thresholds=limits)
        rules = llmreg("check-thresholds", "--format", "json", code=code).json["thresholds"]
        assert rules[-1]["actual"] == pytest.approx(actual)
    assert "max_error_rate  50.0%  0.0%    pass" in llmreg("check-thresholds", code=1).out


def test_one_dead_case_trips_min_case_pass_rate_by_name(llmreg):
    outputs = {f"c{n}": ["ok"] * 10 for n in range(49)} | {"dead": ["no"] * 10}
    llmreg.recorded(outputs, OK, thresholds={"min_pass_rate": 0.95, "min_case_pass_rate": 0.5})
    llmreg("run", code=1)
    assert "dead" in llmreg.report["diff"]["headline"]


def test_a_good_target_does_not_hide_a_bad_one(llmreg):
    llmreg.rows("good.jsonl", [{"id": "a", "output": "ok"}])
    llmreg.rows("bad.jsonl", [{"id": "a", "output": "no"}])
    targets = {name: {"recorded": f"{name}.jsonl"} for name in ("good", "bad")}
    llmreg.suite(targets, [{"id": "a"}], checks=OK, thresholds={"min_pass_rate": 0.5})
    assert "suite s on bad" in llmreg("run", code=1).out


@pytest.mark.parametrize(
    ("limits", "code"),
    [
        ({"min_pass_rate": 0.5}, 3),
        ({"min_pass_rate": 0.6, "max_error_rate": 0.1}, 0),
        ({"min_pass_rate": 0.7, "max_error_rate": 0.1}, 3),
        ({"min_pass_rate": 0.8, "max_error_rate": 0.1}, 1),
    ],
)
def test_an_error_stays_in_the_denominator(llmreg, limits, code):
    llmreg.recorded(TEN, OK, thresholds=limits)
    llmreg.record({case: row for case, row in TEN.items() if case != "0"})
    llmreg("run", code=code)
    assert llmreg.report["summary"]["pass_rate"] == pytest.approx(0.6)


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("test_suite.yaml", '"ok"', '"o"'),
        ("test_suite.yaml", '"q"', '"other"'),
        ("test_suite.yaml", '"repeats": 1', '"repeats": 2'),
        ("prompt.md", "Say", "Tell"),
        ("app.py", "'ok'", "'ok '"),
        ("index.txt", "1", "2"),
    ],
)
def test_a_stale_report_is_not_a_pass(llmreg, file, old, new):
    llmreg.write("app.py", "def answer(case): return 'ok'")
    llmreg.write("prompt.md", "Say {{ input }}")
    llmreg.write("index.txt", "1")
    target = {"python": "app.py:answer", "depends_on": ["index.txt"]}
    llmreg.suite(target, [{"id": "a", "input": "q"}], checks=OK, prompt={"file": "prompt.md"}, repeats=1)
    llmreg("run")
    llmreg("check-thresholds")
    llmreg.edit(file, old, new)
    assert "stale" in llmreg("check-thresholds", code=3).out


HOSTILE = "\x00\x1b[31m \ud800 \u202e </b> [/INST] | ``` @octocat #1 :smile: 世界 🙂\n::error::x\n  ::add-mask::y\r::z ##[group]"


def test_hostile_text_stays_text_in_every_format(llmreg):
    llmreg.recorded({"a": "ok"}, OK, thresholds={"max_newly_failing": 0})
    llmreg("baseline")
    llmreg.record({"a": HOSTILE})
    env = {"LANG": "C", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    commands = (["run", "--junit", "j.xml"], ["diff"], ["diff", "--format", "markdown"], ["diff", "--format", "json"])
    printed = [llmreg(*command, code=1, env=env).out for command in commands] + [llmreg("show", "a").out]
    for text in printed:
        assert not {"\x00", "\x1b", "\u202e", "\r"} & set(text)
        assert "##[" not in text
        assert not any(line.lstrip().startswith("::") for line in text.splitlines())
    stored = HOSTILE.replace("\ud800", "\ufffd")
    assert (
        json.loads(printed[3])["newly_failing"][0]["after_output"]
        == llmreg.results["a"]["samples"][0]["output"]
        == stored
    )
    assert "世界 🙂" in ElementTree.parse(llmreg.path / "j.xml").find(".//failure").text
    outside_fences = "".join(llmreg.read("reports/current.md").split("\n````")[::2])
    assert "世界" in outside_fences
    assert not any(raw in outside_fences for raw in ("@octocat", "</b>", " ``` ", " [/INST]"))


def test_a_damaged_or_newer_report_gets_a_clear_message(llmreg):
    llmreg.recorded({"a": "ok"}, OK)
    llmreg("run")
    whole = llmreg.read("reports/current.json")
    llmreg.write("reports/current.json", whole[: len(whole) // 2])
    assert "not a whole llmreg report" in llmreg("check-thresholds", code=2).err
    llmreg.write("reports/current.json", whole.replace('"format":2', '"format":3'))
    assert "Upgrade llmreg" in llmreg("check-thresholds", code=2).err


def test_version_and_usage_errors(llmreg):
    assert llmreg("--version").out.startswith("llmreg 0.")
    assert "llmreg init" in llmreg("run", code=2).err
    llmreg("run", "--repeats", 0, code=2)
    assert not list(llmreg.path.iterdir())
