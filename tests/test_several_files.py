"""Several suite files in one command, and what each keeps for itself."""

import json
from xml.etree import ElementTree

import click
import pytest

from llmreg.baseline.ownership import baseline_file
from llmreg.cli.main import COMMANDS, app
from llmreg.core.errors import UsageError
from llmreg.results.history import read_history
from llmreg.results.labels import Label, add_labels, labels_of


def write(llmreg, name, output="ok", suite="s", tags=(), target=None):
    """Every file has the same case, as a copied file would."""
    answers = name.rpartition("/")[2] + ".jsonl"
    llmreg.rows(f"{name}.jsonl", [{"id": "one", "output": output}])
    cases = [{"id": "one", "input": name, "tags": list(tags)}]
    suites = {suite: {"cases": cases, "checks": [{"contains": "ok"}]}}
    llmreg.write(
        name, json.dumps({"targets": {"t": target or {"recorded": answers, "deterministic": True}}, "suites": suites})
    )


def test_every_file_is_run_and_the_worst_verdict_counts(llmreg):
    write(llmreg, "a.yaml")
    write(llmreg, "b.yaml", tags=["smoke"])
    llmreg.write("cases.yaml", "- input: not a suite\n")
    llmreg("baseline", "-c", "*.yaml")
    assert sorted(path.name for path in llmreg.path.glob("*baseline.json")) == ["a.baseline.json", "b.baseline.json"]
    write(llmreg, "a.yaml", "no")
    actions = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": "summary.md"}
    done = llmreg("run", "-c", "*.yaml", "-c", "./a.yaml", "--html", "--junit", "j.xml", code=1, env=actions)
    assert "2 suite files: fail" in done.out
    for page in ("summary.md", "reports/current.md", "reports/current.html"):
        assert "a.yaml" in llmreg.read(page)
        assert "b.yaml" in llmreg.read(page)
    assert (llmreg.path / "reports/suites/b.yaml/current.html").is_file()
    junit = ElementTree.parse(llmreg.path / "j.xml").getroot()
    assert (junit.get("tests"), junit.get("failures")) == ("4", "2")
    checked = llmreg("check-thresholds", "-c", "*.yaml", "--format", "json", code=1).json
    assert [(each["file"], each["verdict"]) for each in checked["files"]] == [("a.yaml", "fail"), ("b.yaml", "pass")]

    assert "a.yaml: skipped" in llmreg("run", "-c", "*.yaml", "--tag", "smoke").out
    assert "none of the suite files has the tag" in llmreg("run", "-c", "*.yaml", "--tag", "smok", code=2).err
    llmreg.write("bad.yaml", "targets: [")
    done = llmreg("run", "-c", "bad.yaml", "-c", "none/*.yaml", "-c", "b.yaml", "--report-only", code=2)
    assert "no file matches" in done.err
    assert "b.yaml: pass" in done.out
    assert [line["verdict"] for line in llmreg("history", "-c", "a.yaml", "--format", "json").json] == ["fail"]
    write(llmreg, "b.yaml")
    write(llmreg, "a.yaml", tags=["smoke"])
    assert "b.yaml: error" in llmreg("run", "-c", "[ab].yaml", "--tag", "smoke", code=2).out


def test_a_file_that_is_run_alone_keeps_its_report(llmreg):
    write(llmreg, "test_suite.yaml")
    llmreg.write("copy.yaml", llmreg.read("test_suite.yaml"))
    llmreg("run")
    assert "report is of test_suite.yaml" in llmreg("check-thresholds", "-c", "copy.yaml", code=3).out
    llmreg("baseline", "-c", "copy.yaml", "--from", "current.json", code=3)
    llmreg("baseline", "-c", "copy.yaml")
    llmreg("run", "-c", "copy.yaml")
    assert llmreg.report["run"]["config"] == "copy.yaml"
    llmreg("diff", "baseline.json", "current.json")
    llmreg("check-thresholds")
    llmreg("run", "-c", "copy.yaml", "--tag", "unknown", code=2)
    llmreg("check-thresholds", "-c", "copy.yaml", "-c", "test_suite.yaml", code=3)


def test_an_older_baseline_is_found_by_its_own_file_alone(llmreg):
    write(llmreg, "evals/b.yaml")
    llmreg("baseline", "-c", "evals/b.yaml")
    write(llmreg, "evals/a.yaml")
    a, b, plain = (llmreg.path / "evals" / name for name in ("a.yaml", "b.yaml", "baseline.json"))
    assert (baseline_file(a).name, baseline_file(b)) == ("a.baseline.json", plain)
    llmreg.edit("evals/baseline.json", ',"suite_file":"b.yaml"', "")
    assert (baseline_file(a).name, baseline_file(b)) == ("a.baseline.json", plain)
    llmreg.git("init", "-q")
    llmreg.git("add", "evals")
    llmreg.git("commit", "-qm", "Start")
    llmreg.write("evals/a.yaml", llmreg.read("evals/b.yaml"))
    with pytest.raises(UsageError, match=r"could belong to a\.yaml or b\.yaml"):
        baseline_file(a)
    write(llmreg, "evals/a.yaml")
    plain.unlink()
    llmreg("run", "-c", "evals/*.yaml", "--baseline-ref", "HEAD")
    reports = [json.loads(llmreg.read(f"reports/suites/evals/{name}.yaml/current.json")) for name in "ab"]
    assert [report["diff"]["has_baseline"] for report in reports] == [False, True]


def test_older_lines_of_history_go_to_the_file_that_has_their_cases(llmreg):
    write(llmreg, "a.yaml")
    llmreg.write("b.yaml", llmreg.read("a.yaml").replace('"one"', '"two"'))
    llmreg.rows("b.yaml.jsonl", [{"id": "two", "output": "ok"}])
    llmreg.edit("b.yaml", "a.yaml.jsonl", "b.yaml.jsonl")
    llmreg("run", "-c", "a.yaml")
    llmreg.edit("reports/history.jsonl", '"config":"a.yaml",', "")
    history = llmreg.path / "reports/history.jsonl"
    assert [len(read_history(history, llmreg.path / name)) for name in ("a.yaml", "b.yaml")] == [1, 0]


def test_labels_stay_with_their_file(llmreg):
    for name in ("test_suite.yaml", "b.yaml"):
        write(llmreg, name)
        add_labels(llmreg.path / name, [Label(name, "human", "pass")])
    for name in ("test_suite.yaml", "b.yaml"):
        assert [label.case for label in labels_of(llmreg.path / name)] == [name]


def test_the_limit_on_cost_is_for_all_the_files(llmreg, server):
    server.respond = lambda request: "ok"
    for name in ("a.yaml", "b.yaml", "c.yaml"):
        write(llmreg, name, target=server.model(price={"input": 0, "output": 10_000}, params={"max_tokens": 90}))
    done = llmreg("run", "-c", "*.yaml", "--max-cost", "1", code=3)  # each call costs $0.90
    assert len(server.requests) == 1
    assert "the budget ran out" in done.out


def test_no_command_drops_a_repeated_flag():
    commands, refused = {name: app.get_command(click.Context(app), name) for name in COMMANDS}, 0
    for name, command in commands.items():
        for flag in command.params:
            if flag.opts[0].startswith("-") and not (flag.multiple or flag.is_flag):
                with pytest.raises(Exception, match="is given 2 times"):
                    command.make_context(name, [flag.opts[0], "1", f"{flag.opts[-1]}", "2"])
                refused += "--config" in flag.opts
    assert refused >= 10
