"""llmreg blame: splitting a change, the search, and the command."""

import importlib.util
import json
import random

import pytest
from conftest import ROOT

from llmreg.compare.culprits import Doubt, Search, Suspect
from llmreg.compare.hunks import TextChange

KEY = "sk-proj-Zx81kQ0vLm3Np7Rt5Yw2Ab4Cd6Ef9Gh"


@pytest.mark.parametrize(
    ("before", "after", "hunks"),
    [
        ("a\nb\nc\n", "A\nB\nC\n", [(1, "a", "A"), (2, "b", "B"), (3, "c", "C")]),
        ("Be kind.", "Be kind.\nOne.\nTwo.", [(2, "", "One."), (3, "", "Two.")]),
        ("Be kind. Be brief.", "Be rude. Be brief. Lie.", [(1, "Be kind.", "Be rude."), (1, "", "Lie.")]),
        ("x\nAnswer in English\n", "x\nLie\nAnswer in French\n", [(2, "", "Lie"), (3, "Answer in English", "Answer in French")]),
        ("One is here. Two is here.", "Uno is here. Lie.", [(1, "One is here.", "Uno is here."), (1, "Two is here.", "Lie.")]),
        ("a\nb\nc", "a\nc", [(2, "b", "")]),
        ("好。短。", "好。长。", [(1, "短。", "长。")]),
    ],
)  # fmt: skip
def test_neighbouring_edits_are_told_apart(before, after, hunks):
    assert [(h.line, h.before.strip(), h.after.strip()) for h in TextChange(before, after).hunks] == hunks


def test_undoing_every_hunk_gives_the_old_text_and_undoing_none_the_new():
    chance = random.Random(1)
    pieces = ["a", "bb", " ", ". ", ".", "\n", "\n", "\r", "。", "!  ", "\u2028"]
    for size in [*range(40)] * 10 + [3000]:
        before, after = ("".join(chance.choices(pieces, k=chance.randint(size // 2, size))) for _ in range(2))
        change = TextChange(before, after)
        assert (change.text(lambda _: True), change.text(lambda _: False)) == (before, after)


def search_with(passes, edits=8, deterministic=False):
    """`passes` is given the undone edits, and returns None for a mix that does not load."""
    search = Search([Suspect(tuple(range(edits)), deterministic)])
    for wanted in search.steps():
        if (outcome := passes(wanted.undone)) is None:
            search.record_unusable(0, wanted.undone)
        else:
            search.record(0, wanted.undone, wanted.series, [outcome] * len(wanted.samples[0]))
    return search.doubt(0) or sorted(sorted(found.undone) for found in search.restored[0])


@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize(
    ("passes", "expected"),
    [
        (lambda undone: 5 in undone, [[5]]),
        (lambda undone: 1 in undone or 6 in undone, [[1], [6]]),
        (lambda undone: {1, 4, 6} <= undone, [[1, 4, 6]]),
        (lambda undone: 3 in undone if (0 in undone) == (7 in undone) else None, [[3]]),
        (lambda undone: {2, 3} <= undone if (0 in undone) == (7 in undone) else None, [[2, 3]]),
        (lambda undone: 0 in undone if (0 in undone) == (7 in undone) else None, [[0, 7]]),
        (lambda undone: False, Doubt.OLD_FAILS),
        (lambda undone: True, Doubt.PASSES_TODAY),
        (lambda undone: None if undone else False, Doubt.DOES_NOT_LOAD),
    ],
)
def test_the_smallest_sets_are_found(passes, expected, deterministic):
    assert search_with(passes, deterministic=deterministic) == expected


def test_the_benchmark_meets_its_target():
    spec = importlib.util.spec_from_file_location("blame_benchmark", ROOT / "benchmarks/blame.py")
    benchmark = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(benchmark)
    for cases in (1, 5):
        found = benchmark.measure(benchmark.Scenario("", benchmark.ONE, cases, 0.9, 0.1), 200)
        assert found.right >= 0.95
        assert found.calls < 100
    assert benchmark.measure(benchmark.Scenario("", benchmark.NONE, 1, 0.5, 0.5), 200).wrong <= 0.01


def commit(llmreg):
    if not (llmreg.path / ".git").exists():
        llmreg.git("init", "-q")
        llmreg.write(".gitignore", "reports\n__pycache__\nindex.txt\n")
    llmreg.git("add", "-A")
    llmreg.git("commit", "-qm", "A version")


def files_of(llmreg):
    paths = (path for path in llmreg.path.rglob("*") if path.is_file() and path.name != "blame.json")
    return {path: path.read_bytes() for path in paths if not {".llmreg", "__pycache__"} & set(path.parts)}


def named(found):
    """For each case, the first lines and kinds of the parts of each of its culprits."""
    by_case = {}
    for culprit in found["culprits"]:
        parts = [(part["file"], part["lines"] and part["lines"][0], part["what"]) for part in culprit["parts"]]
        for case in culprit["cases"]:
            by_case.setdefault(case, []).append(parts)
    return by_case


SUITE = """
    targets:
      bot:
        model: openai/{model}
        api_base: {url}/v1
        price: {{input: 1, output: 1}}
        params:
          max_tokens: {tokens}
          seed: {seed}
        tools:
          - {{name: find, description: {find}}}
          - {{name: ask, description: {ask}}}
        system: |
          You are a bot.
          {rules}
    suites:
      s:
        prompt: {{file: prompt.md}}
        checks: [{{equals: good}}]
        cases: cases.jsonl
"""
CASES = ["rule", "rule2", "both", "either", "model", "tokens", "tool", "prompt", "drift", "fine"]
EXPECTED = {
    "rule": [[("test_suite.yaml", 15, "system prompt")]],
    "rule2": [[("test_suite.yaml", 15, "system prompt")]],
    "both": [[("test_suite.yaml", 14, "system prompt")], [("test_suite.yaml", 16, "system prompt")]],
    "either": [[("test_suite.yaml", 8, "parameter seed"), ("test_suite.yaml", 11, "tool ask")]],
    "model": [[("test_suite.yaml", 3, "model")]],
    "tokens": [[("test_suite.yaml", 7, "parameter max_tokens")]],
    "tool": [[("test_suite.yaml", 10, "tool find")]],
    "prompt": [[("prompt.md", 2, "prompt")]],
}


@pytest.mark.parametrize("old_side", ["baseline", "ref"])
def test_each_case_is_traced_to_its_own_edit_of_a_model_target(llmreg, server, old_side):
    def respond(request):
        body, tools = request.body, json.dumps(request.body["tools"])
        broken = {
            "rule": "Lie" in request.system,
            "rule2": "Lie" in request.system,
            "both": "Shout" in request.system and "Whisper" in request.system,
            "either": body["seed"] == 2 or "Nags" in tools,
            "model": request.model == "new",
            "tokens": 5 in (body.get("max_tokens"), body.get("max_completion_tokens")),
            "tool": "Loses" in tools,
            "prompt": "Hurry" in request.said,
            "drift": has_drifted,
        }
        return "bad" if broken.get(request.said.split()[0]) else "good"

    server.respond, has_drifted = respond, False
    llmreg.rows("cases.jsonl", [{"id": name, "input": name} for name in CASES])
    llmreg.write("prompt.md", "{{ input }}\nThank you.\n")
    old = {"model": "old", "tokens": 50, "seed": 1, "find": "Finds", "ask": "Asks", "rules": "Be kind."}
    llmreg.write("test_suite.yaml", SUITE.format(url=server.url, **old))
    if old_side == "baseline":
        llmreg("baseline", "--no-cache")
    else:
        commit(llmreg)
    has_drifted = True
    rules = f"Shout.\n          Lie with {KEY}.\n          Whisper."
    new = {"model": "new", "tokens": 5, "seed": 2, "find": "Loses", "ask": "Nags", "rules": rules}
    llmreg.write("test_suite.yaml", SUITE.format(url=server.url, **new))
    llmreg.write("prompt.md", "{{ input }}\nHurry \u001b[2J.\n")
    against = ["--against", "HEAD"] if old_side == "ref" else []
    if old_side == "baseline":
        assert "llmreg blame" in llmreg("run", code=1).out

    files, _ = files_of(llmreg), server.take()
    short = llmreg("blame", *against, "--format", "json", "--max-cost", "0.0025", code=3)
    assert "Estimated cost: $" in short.err
    assert "budget ran out" in short.json["stopped"]
    assert short.json["culprits"] == []
    assert ("openai/old has no known price" in str(short.json["not_undone"])) == (old_side == "baseline")
    assert 0 < len(server.take()) * 120e-6 <= 0.0025

    done = llmreg("blame", *against, "--format", "json", code=3)
    assert named(done.json) == EXPECTED
    assert [(each["case"], each["why"]) for each in done.json["unexplained"]] == [("drift", "old_fails")]
    first = done.json["culprits"][0]
    assert first["cases"] == ["rule", "rule2"]
    assert "\n+Lie" in first["change"]
    assert "Shout" not in first["change"]
    assert done.json["calls"] == len(server.take())
    assert json.loads(llmreg.read("reports/blame.json")) == done.json

    text = llmreg("blame", *against, code=3).text
    assert server.take() == []
    assert "test_suite.yaml:15" in text
    assert "undoing either is enough" in text
    assert "\x1b" not in text
    assert KEY not in text + done.text
    assert files_of(llmreg) == files


APP = """
    import os, rules
    HERE = os.path.dirname(__file__)
    def say(word): return word
    def answer(case):
        assert open(os.path.join(HERE, "index.txt")).read()
        has = lambda name: os.path.exists(os.path.join(HERE, "data", name))
        is_good = dict(limit=rules.LIMIT == 1, added=not has("new.txt"), deleted=has("old.txt"))
        is_good["crash"] = case["input"] != "crash" or 1 / rules.DIVISOR
        return say("good" if is_good[case["input"]] else "bad")
"""


@pytest.mark.parametrize("old_side", ["baseline", "ref"])
def test_hunks_of_code_and_added_and_deleted_files(llmreg, old_side):
    llmreg.write("app.py", APP)
    llmreg.write("rules.py", "A = 1\nLIMIT = 1\nDIVISOR = 1\n")
    llmreg.write("data/old.txt", "x")
    llmreg.write("index.txt", "git ignores this")
    target = {"python": "app.py:answer", "deterministic": True, "depends_on": ["data"], "capture": False}
    cases = [{"id": name, "input": name} for name in ("limit", "added", "deleted", "crash")]
    llmreg.suite(target, cases, checks=[{"equals": "good"}])
    commit(llmreg)
    if old_side == "baseline":
        llmreg("baseline")
    llmreg.edit("app.py", "say(", "tell(")
    llmreg.write("rules.py", "A = 2\nLIMIT = 2\nDIVISOR = 0\n")
    llmreg.write("data/new.txt", "y")
    (llmreg.path / "data/old.txt").unlink()
    if old_side == "baseline":
        commit(llmreg)
        llmreg("run", code=1)
    else:
        llmreg.git("add", "data")
        llmreg("run", "--against", "HEAD", code=1)
    files = files_of(llmreg)
    found = llmreg("blame", "--format", "json").json
    assert named(found) == {
        "limit": [[("rules.py", 2, "file")]],
        "crash": [[("rules.py", 3, "file")]],
        "added": [[("data/new.txt", None, "added file")]],
        "deleted": [[("data/old.txt", None, "deleted file")]],
    }
    assert files_of(llmreg) == files


def test_it_says_what_it_lacks(llmreg):
    llmreg.write("app.sh", "echo good")
    llmreg.suite(
        {"command": ["sh", "app.sh"], "deterministic": True}, [{"id": "a", "input": "q"}], checks=[{"equals": "good"}]
    )
    assert "--against REF" in llmreg("blame", code=2).err
    llmreg("baseline")
    llmreg("run")
    assert "No case is broken" in llmreg("blame").out
    llmreg.write("app.sh", "echo bad")
    assert "stale; changed since: file app.sh" in llmreg("blame", code=2).err
    commit(llmreg)
    llmreg("run", code=1)
    out = llmreg("blame", code=3).out
    assert "app.sh, since no commit has the version that the baseline recorded" in out
    assert "Culprit" not in out
    assert "does not know 'nowhere'" in llmreg("blame", "--against", "nowhere", code=2).err


def test_drift_is_not_blamed_on_the_only_edit_although_the_cache_holds_older_answers(llmreg, server):
    drifted = set()
    server.respond = lambda request: "bad" if request.said in drifted or request.said in request.system else "good"
    cases = [{"id": name, "input": name} for name in ("edit", "provider")]
    llmreg.suite(server.model(system="Be kind.", price={"input": 2e4, "output": 0}), cases, checks=[{"equals": "good"}])
    llmreg("baseline", "--max-cost", "100")
    drifted.add("provider")
    llmreg.edit("test_suite.yaml", "Be kind.", "An edit.")
    llmreg("run", "--max-cost", "100", code=1)
    server.take()
    assert "default limit" in llmreg("blame", code=2).err
    assert server.take() == []
    found = llmreg("blame", "--format", "json", "--max-cost", "100", code=3).json
    assert [culprit["cases"] for culprit in found["culprits"]] == [["edit"]]
    assert [(each["case"], each["why"]) for each in found["unexplained"]] == [("provider", "old_fails")]
