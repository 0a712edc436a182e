"""GitHub Actions: the summary, annotations, and the action's own shell steps on a scratch repository."""

import json
import shutil
import subprocess
import sys

import pytest
import yaml
from conftest import ROOT, Folder

OK = [{"contains": "ok"}]
# Stands in for the GitHub CLI, and keeps the pull request's comments in a file.
FAKE_GH = """
import json, os, pathlib, sys
store = pathlib.Path(os.environ["RUNNER_TEMP"]).parent / "comments.json"
comments, words = json.loads(store.read_text()) if store.exists() else [], sys.argv
if "--method" not in words:
    print("\\n".join(str(n) for n, body in enumerate(comments) if body.startswith(os.environ["MARKER"])))
else:
    body = pathlib.Path(words[-1].removeprefix("body=@")).read_text()
    at = int(words[-3].rpartition("/")[2]) if "PATCH" in words else len(comments)
    comments[at : at + 1] = [body]
    store.write_text(json.dumps(comments))
"""


def actions_env(folder):
    folder.mkdir(exist_ok=True)
    return {"GITHUB_ACTIONS": "true", "RUNNER_TEMP": str(folder), "GITHUB_STEP_SUMMARY": str(folder / "summary.md")}


def test_five_thousand_regressions_are_published_once_and_fit(llmreg):
    ids = ["a,b:%\n::warning::x", *(f"c{n}" for n in range(4999))]
    llmreg.rows("cases.jsonl", [{"id": name} for name in ids])
    llmreg.record(dict.fromkeys(ids, "ok " * 100))
    llmreg.suite({"recorded": "out.jsonl"}, "cases.jsonl", checks=OK)
    llmreg("baseline")
    llmreg.record(dict.fromkeys(ids, "世界 no\n::warning::x ##[error] " * 40))
    env = actions_env(llmreg.path / "tmp")
    printed = "".join(llmreg(command, code=1, env=env).text for command in ("run", "diff", "check-thresholds"))
    commands = [line for line in printed.splitlines() if line.lstrip().startswith("::")]
    assert [line[:30] for line in commands] == ["::error file=cases.jsonl,line="] * 10
    assert "line=1,title=llmreg%3A a%2Cb%3A%25%0A%3A%3Awarning%3A%3Ax::" in commands[0]
    assert "##[" not in printed
    summary, comment = llmreg.read("tmp/summary.md"), llmreg.read("reports/current.md")
    assert summary.count("### llmreg: fail") == 1
    assert len(summary.encode()) < 2**20
    assert len(comment) < 65_000
    assert "Newly failing (5,000)" in comment


def test_the_action_at_the_root_is_the_one_that_init_writes():
    assert (ROOT / "action.yml").read_text() == (ROOT / "llmreg/templates/action.yml").read_text()


def test_one_uses_cache_is_not_restored_for_another():
    steps = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]
    restore, save = (step["with"] for step in steps if "actions/cache/" in step.get("uses", ""))
    prefix = restore["restore-keys"].replace("${{ inputs.name }}", "llmreg")
    saved = {name: save["key"].replace("${{ inputs.name }}", name) for name in ("llmreg", "llmreg-x", "llmreg-3.11")}
    assert [name for name, key in saved.items() if key.startswith(prefix)] == ["llmreg"]


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_actionlint(llmreg):
    llmreg.git("init")
    llmreg("init")
    llmreg.write(".github/workflows/ci.yml", (ROOT / ".github/workflows/ci.yml").read_text())
    blocks = [part.partition("```")[0] for part in (ROOT / "docs/ci.md").read_text().split("```yaml\n")[1:]]
    for number, block in enumerate(block for block in blocks if "\njobs:" in block):
        llmreg.write(f".github/workflows/documented{number}.yml", block)
    # actionlint reads a composite action's inputs but not its steps, so they go in a workflow too.
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    trigger = {"workflow_call": {"inputs": {name: {"type": "string"} for name in action["inputs"]}}}
    job = {"runs-on": "ubuntu-latest", "steps": action["runs"]["steps"]}
    llmreg.write(".github/workflows/steps.yml", yaml.safe_dump({"on": trigger, "jobs": {"steps": job}}))
    done = subprocess.run(["actionlint"], cwd=llmreg.path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


def run_action(clone, fork=False, actor="someone", queue_base="", inputs=None, variables=None):
    """Run each shell step as the runner would, and return the last one's exit code."""
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    values = {f"inputs.{name}": about["default"] for name, about in action["inputs"].items()}
    values |= {f"inputs.{name}": value for name, value in (inputs or {}).items()}
    values["github.event.pull_request.number"] = "7"
    values["github.event.pull_request && github.actor"] = actor
    values["github.event.merge_group.base_sha"] = queue_base
    temp = clone.path.parent / "runner"
    shutil.rmtree(temp, ignore_errors=True)
    env = (
        clone.env
        | actions_env(temp)
        | {"GITHUB_BASE_REF": "" if queue_base else "main"}
        | {"GITHUB_REPOSITORY": "o/r", "GITHUB_ACTION_PATH": str(temp)}
        | (variables or {})
    )
    (temp / "gh").write_text(f"#!{sys.executable}\n{FAKE_GH}")
    (temp / "gh").chmod(0o755)
    env["PATH"] = f"{temp}:{env['PATH']}"
    for step in action["runs"]["steps"]:
        if "run" in step and not ((fork or queue_base) and "if" in step):
            own = {name: values.get(text.strip("${} "), text) for name, text in step.get("env", {}).items()}
            command = ["bash", "-eo", "pipefail", "-c", step["run"]]
            done = subprocess.run(
                command, cwd=clone.path, env=env | own | {"FORK": str(fork).lower()}, capture_output=True, check=False
            )
            assert done.returncode == 0 or step["name"] == "Gate", done
    return done.returncode


def test_the_actions_steps_on_a_scratch_repository(tmp_path, server):
    origin, clone = Folder(tmp_path / "origin"), Folder(tmp_path / "clone")
    origin.suite(server.model(), [{"input": "q"}], prompt="ok {{ input }}", checks=OK)
    origin.git("init", "-b", "main")
    origin.git("add", ".")
    origin.git("commit", "-m", "Add a suite")
    origin.git("clone", ".", str(clone.path))
    assert run_action(clone) == 0  # no baseline yet

    origin("baseline")
    origin.git("add", "baseline.json")
    origin.git("commit", "-m", "Record")
    clone.git("update-ref", "-d", "refs/remotes/origin/main")  # a runner's checkout has only the branch
    assert run_action(clone, fork=True) == 0
    clone.edit("test_suite.yaml", "ok {{", "no {{")
    server.take()
    assert run_action(clone, fork=True) == 3
    assert run_action(clone, actor="dependabot[bot]") == 3
    assert not server.requests
    clone("baseline")
    origin.git("commit", "--allow-empty", "-m", "Go ahead in the merge queue")
    assert run_action(clone, queue_base=origin.git("rev-parse", "HEAD").strip()) == 1
    assert run_action(clone) == 1
    (comment,) = json.loads((tmp_path / "comments.json").read_text())
    assert "1 case broke" in comment
    assert (clone.path / "reports/junit.xml").exists()


def test_the_action_asks_the_commit_that_a_pull_request_was_merged_into(tmp_path):
    origin, clone = Folder(tmp_path / "origin"), Folder(tmp_path / "clone")
    origin.suite({"command": ["cat", "answer.txt"], "deterministic": True}, [{"input": "q"}], checks=OK)
    origin.write("answer.txt", "no")
    origin.git("init", "-b", "main")
    origin.git("add", ".")
    origin.git("commit", "-m", "Add a case that fails")
    base = origin.git("rev-parse", "HEAD").strip()
    origin.git("checkout", "-b", "branch")
    origin.git("commit", "--allow-empty", "-m", "Do no harm")
    origin.git("checkout", "-b", "merged", "main")
    origin.git("merge", "--no-ff", "branch", "-m", "Merge")
    origin.git("clone", "--depth=1", origin.path.as_uri(), str(clone.path))
    origin.git("checkout", "main")
    origin.write("answer.txt", "ok")
    origin.git("commit", "-am", "Fix it meanwhile")

    merge = {"GITHUB_REF": "refs/pull/7/merge", "GITHUB_SHA": clone.git("rev-parse", "HEAD").strip()}
    assert run_action(clone, variables=merge) == 0
    assert clone.report["run"]["against"]["commit"] == base
    for run in ({"inputs": {"against": "false"}, "variables": merge}, {"variables": {"GITHUB_BASE_REF": ""}}):
        assert run_action(clone, **run) == 1
        assert "against" not in clone.report["run"]
