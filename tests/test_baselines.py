"""What a baseline records, and what it takes a reason to record."""

import subprocess

import pytest
from bot import OK, agreed
from servers import error


def recorded_counts(llmreg):
    entries = llmreg.baseline
    return {(e["case"], e["target"]): [(a["count"], a["status"]) for a in e["answers"]] for e in entries}


@pytest.mark.parametrize(
    "edit",
    [
        lambda cases: cases[0].update(checks=[{"contains": "no"}]),
        lambda cases: cases[0].update(checks=[]),
        lambda cases: cases[0].update(expected="something else"),
        lambda cases: cases.pop(0),
    ],
)
def test_a_changed_expectation_needs_a_reason(llmreg, bot, edit):
    bot.keys["checks"] = [{"min_chars": 1}]
    bot.cases[0] |= {"expected": "ok", "checks": [{"contains": "never"}]}
    bot.change(c0=["no"])
    llmreg("baseline")
    edit(bot.cases)
    bot.save()
    assert "--reason" in llmreg("run", code=3).out
    assert llmreg.listed("expectation_changed") + llmreg.listed("removed") == ["c0"]
    assert llmreg.listed("newly_passing") == []
    before = llmreg.read("baseline.json")
    llmreg("baseline", code=3)
    assert llmreg.read("baseline.json") == before
    llmreg("baseline", "--reason", "the policy changed")
    assert llmreg.read("baseline.json").count("the policy changed") == 1
    llmreg("run")


def test_renaming_reordering_and_retagging_change_no_expectation(llmreg, bot):
    bot.keys["checks"] = [{"contains": "o"}, {"contains": "k"}]
    for case in bot.cases[:2]:
        case["tags"] = ["smoke"]
    bot.save()
    llmreg("baseline")
    bot.keys["checks"] = [{"contains": "ok"}, {"contains": "k", "name": "kay"}, {"contains": "o"}]
    bot.cases[0]["tags"] = []
    bot.cases.reverse()
    bot.save()
    llmreg("run", "--tag", "smoke")
    llmreg("run")
    llmreg("check-thresholds", "--tag", "smoke")


def test_editing_a_python_checks_code_is_a_changed_expectation(llmreg):
    llmreg.write("checks.py", "LIMIT = 3\ndef short(output): return len(output) < LIMIT\n")
    llmreg.recorded({"a": "ok"}, [{"python": "checks.py:short"}])
    llmreg("baseline")
    llmreg.edit("checks.py", "LIMIT = 3", "def other(): pass\nLIMIT = 3  # characters")
    llmreg("run")
    llmreg.edit("checks.py", "LIMIT = 3", "LIMIT = 99")
    llmreg("run", code=3)


def test_accepting_a_regression_needs_a_reason_and_case_accepts_only_some(llmreg, bot):
    llmreg("baseline")
    bot.change(c0=["no"], c1=["no"])
    llmreg("baseline", "--case", "c0", code=1)
    llmreg("baseline", "--case", "c0", "--reason", "no longer offered")
    llmreg("run", code=1)
    assert llmreg.listed("newly_failing") == ["c1"]


def test_errors_and_stale_reports_are_refused(llmreg, bot):
    llmreg("run")
    bot.change(c0=[error(500)])
    assert "stale" in llmreg("baseline", "--from", "current.json", code=3).out
    llmreg("baseline", "--reason", "please", code=3)
    assert not (llmreg.path / "baseline.json").exists()


def test_the_file_is_stable_and_stores_equal_outputs_once(llmreg, bot):
    llmreg("baseline")
    first = llmreg.read("baseline.json")
    bot.cases.reverse()
    bot.save()
    llmreg("baseline", "--all")
    assert llmreg.read("baseline.json") == first
    assert [(a["count"], a["output"]) for a in llmreg.baseline[0]["answers"]] == [(5, "ok")]


@pytest.mark.parametrize("trick", ["break", "remove", "rename target"])
def test_rerecording_on_a_branch_hides_nothing(llmreg, bot, trick):
    llmreg.git("init", "-b", "main")
    llmreg("baseline", "--reason", "an old reason")
    llmreg.git("add", "baseline.json")
    llmreg.git("commit", "-m", "Record")
    if trick == "remove":
        bot.cases.pop(0)
    bot.change(c0=["no"])
    if trick == "rename target":
        llmreg.write("test_suite.yaml", llmreg.read("test_suite.yaml").replace('"t"', '"u"').encode())
    (llmreg.path / "baseline.json").unlink()
    llmreg("baseline")
    llmreg("run")
    code = 3 if trick == "remove" else 1
    llmreg("run", "--baseline-ref", "main", code=code)
    agreed(llmreg, bot, code)
    llmreg("baseline", "--baseline-ref", "main", "--reason", "we dropped that feature")
    llmreg("run", "--baseline-ref", "main")
    assert "does not know" in llmreg("run", "--baseline-ref", "nowhere", code=2).err


def test_a_variable_that_a_python_check_reads_is_part_of_the_expectation(llmreg):
    llmreg.write("checks.py", "def right(output, case): return output == case['answer']")
    llmreg.record({"a": "7"})
    for variables, command, code in [("7 x", "baseline", 0), ("7 y", "run", 0), ("8 y", "run", 3)]:
        case = {"id": "a", "input": "q", "vars": dict(zip(("answer", "topic"), variables.split(), strict=True))}
        llmreg.suite({"recorded": "out.jsonl"}, [case], checks=[{"python": "checks.py:right"}])
        llmreg(command, code=code)
    assert llmreg.listed("expectation_changed") == ["a"]


def test_loosening_strict_is_a_changed_expectation(llmreg):
    llmreg.recorded({"a": "fine"}, ["no_pii"])
    llmreg("baseline")
    llmreg.recorded({"a": "fine"}, [{"no_pii": True, "strict": False}])
    llmreg("run", code=3)


def test_recording_one_target_leaves_the_others_alone(llmreg, server):
    server.respond = lambda request: "ok" if request.model == "a" else "no"
    llmreg.suite({name: server.model(f"openai/{name}") for name in "ab"}, [{"id": "c", "input": "q"}], checks=OK)
    llmreg("baseline", "--target", "a")
    llmreg("baseline", "--target", "b")
    assert recorded_counts(llmreg) == {("c", "a"): [(5, "pass")], ("c", "b"): [(5, "fail")]}


def test_too_many_newly_failing_cases_need_a_reason(llmreg):
    llmreg.recorded({"a": "ok", "b": "ok"}, OK, thresholds={"max_newly_failing": 0})
    llmreg("baseline")
    llmreg.record({"a": "no", "b": "ok"})
    assert "but max_newly_failing allows at most" in llmreg("baseline", code=1).out
    llmreg("baseline", "--reason", "accepted")


def test_tolerated_errors_do_not_replace_a_cases_record(llmreg, bot):
    bot.keys["thresholds"] = {"max_error_rate": 0.1}
    bot.change()
    llmreg("baseline")
    bot.change(c0=[error(500)])
    assert "earlier record of them stays: c0" in llmreg("baseline").out
    assert recorded_counts(llmreg)["c0", "t"] == [(5, "pass")]


def test_one_unlucky_sample_does_not_replace_a_cases_record(llmreg, bot):
    llmreg("baseline")
    bot.change(c0=["no"] + ["ok"] * 99)
    llmreg("run")
    llmreg("baseline", "--from", "current.json")
    assert recorded_counts(llmreg)["c0", "t"] == [(5, "pass")]


def test_recording_one_case_does_not_hide_what_changed_for_the_rest(llmreg, bot):
    llmreg("baseline")
    bot.change(c1=["no"])
    llmreg("baseline", "--case", "c0")
    shown = llmreg("run", code=1).out
    assert "+ Version 2." in shown
    assert "points at the provider" not in shown
    bot.version = 0
    bot.change(c0=["no"])
    assert "system prompt  for c0, recorded apart" in llmreg("run", "--refresh", code=1).out
    bot.version = 9
    bot.change()
    llmreg("baseline")
    assert not any("setup" in entry for entry in llmreg.baseline)


def commit_baseline(llmreg):
    llmreg.git("init", "-b", "main")
    llmreg("baseline")
    llmreg.git("add", "*baseline.json")
    llmreg.git("commit", "-m", "Record")


@pytest.mark.parametrize("trick", ["move the suite", "rename the suite", "run from a hook"])
def test_the_committed_baseline_is_found(llmreg, bot, trick):
    (llmreg.path / "evals").mkdir()
    (llmreg.path / "test_suite.yaml").rename(llmreg.path / "evals/test_suite.yaml")
    commit_baseline(llmreg)
    (llmreg.path / "evals/baseline.json").unlink()
    bot.change(c0=["no"])
    if trick != "move the suite":
        (llmreg.path / "test_suite.yaml").replace(llmreg.path / "evals/test_suite.yaml")
    if renamed := trick == "rename the suite":
        llmreg.edit("evals/test_suite.yaml", '"s":', '"z":')
    llmreg("baseline")
    hook = {"GIT_DIR": str(llmreg.path / ".git")} if trick == "run from a hook" else {}
    llmreg("run", "--baseline-ref", "main", "--suite", "z" if renamed else "s", env=hook, code=3 if renamed else 1)


def test_a_branch_may_raise_the_bar_with_no_reason(llmreg, bot):
    bot.change(c0=["no"])
    commit_baseline(llmreg)
    bot.cases[1]["checks"] = [{"contains": "not yet"}]
    bot.change()
    llmreg("baseline")
    llmreg("run", "--baseline-ref", "main")
    bot.change(c0=["no"])
    llmreg("run", "--baseline-ref", "main", code=1)
    assert llmreg.listed("newly_failing") == ["c0"]


@pytest.mark.parametrize("edited", ["input,owner\na,Sam\nb,\n", "id,input\nfirst,a\nsecond,b\n"])
def test_a_row_keeps_its_record_when_it_gains_a_column(llmreg, server, edited):
    llmreg.write("cases.csv", "input\na\nb\n")
    llmreg.suite(server.model(), "cases.csv", checks=[{"equals": "{{ input }}"}])
    llmreg("baseline")
    llmreg.write("cases.csv", edited)
    llmreg("run")
    server.respond = lambda request: request.said.replace("a", "x")
    llmreg("run", "--refresh", code=1)
    assert (llmreg.report["diff"]["newly_failing"][0]["before"], llmreg.listed("removed")) == ("5/5", [])


@pytest.mark.parametrize("line", ["BANNED.append('x')", "BANNED[:] = ['x']"])
def test_data_that_a_python_check_builds_up_is_part_of_the_expectation(llmreg, line):
    llmreg.write("checks.py", f"BANNED = []\n{line}\ndef clean(output): return output not in BANNED\n")
    llmreg.recorded({"a": "ok"}, [{"python": "checks.py:clean"}])
    llmreg("baseline")
    llmreg.edit("checks.py", "'x'", "'y'")
    llmreg("run", code=3)


@pytest.mark.parametrize("edit", ["give an id", "rename the target"])
def test_recording_a_harmless_edit_on_a_branch_keeps_the_committed_record(llmreg, bot, edit):
    del bot.cases[0]["id"]
    bot.change()
    commit_baseline(llmreg)
    bot.cases.append({"id": "new", "input": "new"})
    if edit == "give an id":
        bot.cases[0]["id"] = "c0"
    for script, code in [("ok", 0), ("no", 1)]:
        bot.change(c0=[script])
        if edit == "rename the target":
            llmreg.edit("test_suite.yaml", '"t"', '"u"')
        (llmreg.path / "baseline.json").unlink()
        llmreg("baseline")
        llmreg("run", "--baseline-ref", "main", code=code)


def test_only_what_is_new_or_changed_is_recorded(llmreg, bot):
    def sampled(*flags):
        bot.server.take()
        shown = llmreg("baseline", "--no-cache", *flags).out
        return sorted({request.said for request in bot.server.requests}), shown

    del bot.cases[6:]
    bot.save()
    llmreg("baseline")
    first = llmreg.read("baseline.json")
    asked, shown = sampled()
    assert (asked, llmreg.read("baseline.json")) == ([], first)
    assert "Skipped 6 cases" in shown
    bot.cases[0] |= {"tags": ["smoke"], "note": "no call for this"}
    bot.cases[1]["input"] = "edited"
    bot.cases[2]["checks"] = [{"min_chars": 1}]
    bot.cases[3]["vars"] = {"plan": "gold"}
    bot.cases.append({"id": "new", "input": "new"})
    bot.save()
    assert sampled()[0] == ["c2", "c3", "edited", "new"]
    assert llmreg.baseline[0]["tags"] == ["smoke"]
    assert sampled("--case", "c4")[0] == ["c4"]
    assert len(sampled("--all")[0]) == 7
    bot.cases.pop()
    bot.save()
    assert sampled("--reason", "not needed")[0] == []
    bot.server.respond = lambda request: "no" if request.said == "c5" else "ok"
    assert len(sampled("--reason", "the provider drifted")[0]) == 6
    assert [entry["case"] for entry in llmreg.baseline if "accepted" in entry] == ["c5"]


def test_a_conflict_is_resolved_by_case_and_hides_no_regression(llmreg):
    def record(output, branch):
        llmreg.git("checkout", "-B", branch, *(["main"] if branch != "main" else []))
        llmreg.record({"a": output, "b": "xy"})
        llmreg("baseline")
        llmreg.git("add", "baseline.json")
        llmreg.git("commit", "-m", branch)

    llmreg.git("init", "-b", "main")
    cases = [{"id": name, "input": name} for name in "ab"]
    llmreg.suite({"recorded": "out.jsonl", "deterministic": True}, cases, checks=[{"contains": "x"}, {"regex": "y"}])
    for output, branch in (("", "main"), ("x", "one"), ("y", "two")):
        record(output + "!", branch)
    with pytest.raises(subprocess.CalledProcessError):
        llmreg.git("-c", "merge.conflictStyle=zdiff3", "merge", "one")
    conflicted = llmreg.read("baseline.json")
    assert "llmreg baseline resolves it" in llmreg("run", code=2).err
    assert "cannot be settled" in llmreg("baseline", "--case", "b", code=2).err
    for output in "xy":  # each keeps one branch's fix and loses the other's
        llmreg.record({"a": output, "b": "xy"})
        llmreg("baseline", code=1)
    assert llmreg.read("baseline.json") == conflicted
    llmreg.record({"a": "xy", "b": "xy"})
    assert "conflict is resolved" in llmreg("baseline").out
    assert recorded_counts(llmreg) == {("a", "t"): [(1, "pass")], ("b", "t"): [(1, "pass")]}
