"""`run --against` through the real command: what each report says, and what reaches the old side."""

import json
import os
import re
from xml.etree import ElementTree

from bot import OK
from servers import error
from test_old_versions import commit, everything_in

import llmreg as package

CASES = [{"id": name, "input": name} for name in ("broken", "drifted", "steady")]


def with_prompt(llmreg, server, word, **target):
    llmreg.write("system.md", f"Be helpful.\nBe {word}.\n")
    llmreg.suite(server.model(system={"file": "system.md"}, **target), CASES, checks=OK)


def answer(request):
    is_broken = request.said == "broken" and "rude" in request.system
    return "no such luck" if is_broken or request.said == "drifted" else "ok such luck"


def test_every_report_tells_what_broke_from_what_failed_already(llmreg, server):
    server.respond = answer
    with_prompt(llmreg, server, "kind")
    commit(llmreg)
    with_prompt(llmreg, server, "rude")
    os.utime(llmreg.path / "test_suite.yaml", (1, 1))  # which git would note in its index
    repository = everything_in(llmreg.path / ".git")
    out = llmreg("run", "--against", "main", "--html", "--junit", "junit.xml", code=1).out

    assert everything_in(llmreg.path / ".git") == repository
    report, on_old = llmreg.report, sum("kind" in request.system for request in server.requests)
    assert (llmreg.listed("newly_failing"), llmreg.listed("fails_on_old_too")) == (["broken"], ["drifted"])
    assert [(each["what"], each["before"]) for each in report["diff"]["changes"]] == [
        ("system prompt", "Be helpful.\nBe kind.\n")
    ]
    calls = {usage["role"]: usage["calls"] for usage in report["run"]["usage"]}
    assert calls == {"target": len(server.requests) - on_old, "old target": on_old}
    for text in (out, llmreg.read("reports/current.md")):
        for words in ("Newly failing (1)", "Fails on the old version too (1)", "What changed since main", "Be kind"):
            assert words in text.replace("\\", "")
    assert "failed before on" not in out

    cases = {case.get("name"): case for case in ElementTree.parse(llmreg.path / "junit.xml").iter("testcase")}
    assert cases["broken"].find("failure") is not None
    assert cases["drifted"].find("skipped").text.startswith("fails on the old version too")
    page = json.loads(
        re.search(r'type="application/json"[^>]*>(.*?)</script>', llmreg.read("reports/current.html"), re.DOTALL)[1]
    )
    listed = {case["row"]["group"]: case for case in page["cases"]}
    assert listed.keys() == {"newly_failing", "fails_on_old_too", "other"}
    assert listed["newly_failing"]["is_old_version"]

    shown = llmreg("show", "broken").out
    assert "Old version, at main" in shown
    assert "Baseline" not in shown
    server.take()
    for command in ("diff", "check-thresholds"):
        diff = llmreg(command, "--format", "json", code=1).json
        assert diff["headline"] == report["diff"]["headline"]
        assert diff["newly_failing"][0]["before_output"] == "ok such luck"
    assert not server.requests


def test_a_failure_on_the_old_version_too_does_not_enter_the_baseline_without_a_reason(llmreg, server):
    server.respond = lambda request: "ok"
    with_prompt(llmreg, server, "kind")
    llmreg("baseline")
    commit(llmreg)
    recorded, server.respond = llmreg.read("baseline.json"), answer
    llmreg("run", "--against", "main", "--refresh")
    llmreg("baseline", "--from", "current.json", code=None)
    assert llmreg.read("baseline.json") == recorded
    llmreg("baseline", "--from", "current.json", "--reason", "The provider changed.")
    assert "The provider changed." in llmreg.read("baseline.json")


def test_shards_keep_the_ref_and_only_the_merge_asks_the_old_version(llmreg, server):
    server.respond = answer
    with_prompt(llmreg, server, "kind", deterministic=True)
    commit(llmreg)
    with_prompt(llmreg, server, "rude", deterministic=True)
    for number in (1, 2):
        llmreg("run", "--against", "main", "--shard", f"{number}/2")
        llmreg.write(f"shard{number}.json", llmreg.read("reports/current.json").encode())
    assert not any("kind" in request.system for request in server.requests)
    llmreg("merge", "shard1.json", "shard2.json", code=1)
    assert (llmreg.listed("newly_failing"), llmreg.listed("fails_on_old_too")) == (["broken"], ["drifted"])


def test_an_old_model_that_is_gone_leaves_the_baseline_to_judge(llmreg, server):
    server.respond = lambda request: "ok"
    with_prompt(llmreg, server, "kind", deterministic=True)
    llmreg("baseline")
    commit(llmreg)
    server.respond = lambda request: answer(request) if request.model == "newer" else error(404, "retired")
    out = llmreg("run", "--against", "main", "--model", "openai/newer", "--junit", "junit.xml", code=1).out
    assert llmreg.listed("newly_failing") == ["drifted"]
    assert "retired" in llmreg.report["run"]["against"]["cannot_run"]["s"]["t"]
    assert "It is held to the stored baseline" in " ".join(out.split())
    assert "cannot be run at main" in llmreg.read("junit.xml")


def test_an_old_address_gets_no_key_that_it_would_not_get_today(llmreg, server, monkeypatch):
    server.respond = answer
    with_prompt(llmreg, server, "kind", deterministic=True)
    commit(llmreg)
    with_prompt(llmreg, server, "rude", deterministic=True, api_key_env="OPENAI_API_KEY")
    monkeypatch.chdir(llmreg.path)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-only-for-the-new-side-0123456789")
    assert package.run(against="HEAD").verdict == "fail"
    has_key = {("rude" in each.system, "only-for-the-new" in str(each.headers)) for each in server.requests}
    assert has_key == {(True, True), (False, False)}


def test_a_module_that_is_not_committed_yet_does_not_hide_the_old_version(llmreg):
    llmreg.write("app.py", "def answer(case): return 'ok'")
    llmreg.suite({"python": "app.py:answer", "deterministic": True, "cache": True}, CASES[:1], checks=OK)
    commit(llmreg)
    llmreg.write("app.py", "from helper import answer")
    llmreg.write("helper.py", "def answer(case): return 'no'")
    for _ in ("asked", "replayed"):
        llmreg("run", "--against", "HEAD", code=1)
        assert llmreg.listed("newly_failing") == ["broken"]
    assert [usage["calls"] for usage in llmreg.report["run"]["usage"]] == [0, 0]


def test_a_wrong_ref_is_refused_before_any_call(llmreg, server):
    with_prompt(llmreg, server, "kind")
    assert "in no repository" in llmreg("run", "--against", "main", code=2).err
    llmreg.git("init", "-b", "main")
    assert "has no commit yet" in llmreg("run", "--against", "HEAD", code=2).err
    commit(llmreg)
    assert "git does not know 'mian'" in llmreg("run", "--against", "mian", code=2).err
    assert "is empty" in llmreg("run", "--against", "", code=2).err
    assert not server.requests


def test_a_reason_accepts_a_break_once_and_a_bare_recording_never(llmreg):
    llmreg.suite({"command": ["cat", "answer.txt"], "deterministic": True}, CASES[:1], checks=OK)
    llmreg.write("answer.txt", "ok")
    commit(llmreg)
    llmreg.write("answer.txt", "no")
    llmreg("baseline")
    llmreg("run", "--against", "main", code=1)
    llmreg("baseline", "--baseline-ref", "main", "--reason", "It is meant to refuse.")
    llmreg("run", "--against", "main")

    llmreg.write("answer.txt", "ok")
    commit(llmreg)
    llmreg.write("answer.txt", "no")
    llmreg("run", "--against", "main", code=1)


def test_a_dry_run_prices_the_old_version_and_another_ref_sets_it_aside(llmreg, server):
    price = {"input": 1000, "output": 1000}
    server.respond = lambda request: "no" if "rude" in request.system else "ok"
    with_prompt(llmreg, server, "kind", price=price)
    commit(llmreg)
    with_prompt(llmreg, server, "rude", price=price)
    shown = llmreg("run", "--against", "HEAD", "--dry-run").out
    once, most = map(
        float,
        re.search(r"(?s)each takes 3 samples: 3 calls.*?\$([\d.]+\d).*600 samples.*?\$([\d.]+\d)", shown).groups(),
    )
    assert abs(most / once - 200) < 2
    assert not server.requests
    commit(llmreg)
    llmreg("run", "--against", "HEAD")
    llmreg("check-thresholds", "--baseline-ref", "main")
    llmreg("check-thresholds", "--baseline-ref", "HEAD~", code=1)
