"""The gate against the old version, accumulated evidence, and `gate: aggregate`, through the real command."""

import itertools
import json
from collections import Counter, defaultdict

from bot import OK, agreed
from servers import error


def commit(llmreg):
    for command in (["init"], ["add", "test_suite.yaml", "*.json"], ["commit", "-m", "Start"]):
        if command[0] == "add" and not (llmreg.path / "baseline.json").exists():
            command.pop()
        llmreg.git(*command)


def edit_prompt(bot, old, new):
    """Each version answers from scripts of its own. Returns the calls by version and case."""
    then, calls = f"Version {bot.version}.", Counter()
    bot.change()
    answers = defaultdict(lambda: itertools.repeat("ok"))
    for side, scripts in (("old", old), ("new", new)):
        answers.update({(side, case): itertools.cycle(script) for case, script in scripts.items()})

    def respond(request):
        asked = "old" if then in request.system else "new", request.said
        calls[asked] += 1
        return next(answers[asked])

    bot.server.respond = respond
    return calls


def test_drift_is_told_from_a_break_though_the_cache_holds_the_baselines_answers(llmreg, bot):
    llmreg("baseline")
    commit(llmreg)
    calls = edit_prompt(bot, old={"c0": ["no"]}, new={"c0": ["no"], "c1": ["no"]})
    llmreg("run", "--against", "HEAD", code=1)
    assert (llmreg.listed("fails_on_old_too"), bot.flip()["case"]) == (["c0"], "c1")
    assert {case for side, case in calls if side == "old"} == {"c0", "c1"}
    agreed(llmreg, bot, 1)
    spent = calls.total()
    llmreg("run", "--against", "HEAD", code=1)  # running again is free, and no second chance
    assert calls.total() == spent
    assert "1 failing on the old version too" in llmreg("run", "--against", "HEAD", "--case", "c0").out
    llmreg("run", "--case", "c0", code=1)


def test_with_no_baseline_only_what_the_change_broke_or_is_critical_blocks(llmreg, bot):
    bot.change(c0=["no"])
    commit(llmreg)
    llmreg("run", "--against", "HEAD", "--no-cache")
    assert (bot.calls(), llmreg.listed("fails_on_old_too")) == (20, ["c0"])  # nothing changed, so nothing is paid twice

    bot.cases[0]["critical"] = True
    edit_prompt(bot, old={"c0": ["no"]}, new={"c0": ["no"], "c1": ["no"]})
    llmreg("run", "--against", "HEAD", code=1)
    assert [finding["kind"] for finding in llmreg.report["diff"]["findings"]] == ["critical", "regression"]
    assert (llmreg.listed("fails_on_old_too"), bot.flip()["evidence"]) == (["c0"], "confirmed")


def test_the_old_versions_errors_excuse_nothing(llmreg, bot):
    bot.keys["thresholds"] = {"max_error_rate": 1, "max_drop": 1}
    bot.change()
    commit(llmreg)
    edit_prompt(bot, old={"c0": [error(500)], "c1": ["no"]}, new={"c0": ["no"], "c1": ["no"]})
    assert "excuse nothing" in llmreg("run", "--against", "HEAD", code=3).out
    assert llmreg.listed("fails_on_old_too") == ["c1"]


def test_a_sag_is_convicted_by_the_old_version_alone(llmreg, bot):
    llmreg("baseline")
    commit(llmreg)
    sag = {f"c{n}": (["ok"] * 3 + ["no"])[n % 4 :] + ["ok"] * (n % 4) for n in range(20)}
    edit_prompt(bot, old=sag, new=sag)
    llmreg("run", "--against", "HEAD")
    bot.version = 1
    bot.cases = [{**case, "note": "again"} for case in bot.cases]
    edit_prompt(bot, old={}, new=sag)
    assert "The pass rate fell by" in llmreg("run", "--against", "HEAD", "--refresh", code=1).out
    agreed(llmreg, bot, 1)


def test_a_case_that_was_flaky_in_the_baseline_cannot_fail_for_ever(llmreg, bot):
    bot.change(c0=["ok", "no", "ok", "no", "ok"])
    llmreg("baseline")
    bot.change(c0=["no"])
    llmreg("run", code=1)
    assert (bot.flip()["before"], bot.flip()["evidence"]) == ("3/5", "confirmed")


def test_evidence_accumulates_once_for_each_draw_and_is_folded_in_with_no_call(llmreg, bot):
    llmreg("baseline")
    for flags in (["--refresh", "--repeats", 4], ["--repeats", 4], ["--no-cache"]):  # only the first adds any
        llmreg("run", *flags)
    bot.change(c0=["no"])  # another setup: it uses the evidence and adds none
    llmreg("run", code=1)
    assert bot.flip()["before"] == "9/9"
    agreed(llmreg, bot, 1)
    bot.version -= 2
    bot.change()
    assert "Added 80 samples" in llmreg("baseline").out
    assert "Added" not in llmreg("baseline").out
    assert bot.calls() == 0
    (llmreg.path / ".llmreg/cache/evidence.json").write_text("[1")
    bot.change(c1=["no"])
    assert "cannot be used" in llmreg("run", code=1).err
    assert bot.flip()["before"] == "9/9"


def test_an_errored_sample_is_taken_once_more(llmreg):
    code = "import itertools\nn = itertools.count()\ndef answer(case):\n    assert case['id'] == 'a' and next(n)\n    return 'ok'"
    llmreg.write("app.py", code)
    llmreg.suite({"python": "app.py:answer"}, [{"id": name, "input": name} for name in "ab"], checks=OK)
    llmreg("run", code=3)
    assert llmreg.statuses == {"a": "pass", "b": "error"}
    assert "llmreg took 2 samples once more after an error." in llmreg.report["diff"]["notes"]


def test_under_an_aggregate_gate_single_cases_do_not_block_but_rates_do(llmreg, bot):
    bot.change(**{f"c{n}": ["no"] for n in range(10)})
    llmreg("baseline")
    bot.change(c10=["no"], c11=["no"])
    assert "fixed clearly more than it broke: 10 cases against 2" in llmreg("run", code=1).out

    suite = json.loads(llmreg.read("test_suite.yaml"))
    llmreg.write("test_suite.yaml", json.dumps(suite | {"gate": "aggregate"}))
    assert "2 cases broke, which gate: aggregate allows" in llmreg("check-thresholds").out

    bot.keys["gate"] = "aggregate"
    for broken, code in ((1, 0), (6, 1)):
        bot.change(**{f"c{n}": ["no"] for n in range(10 + broken)})
        llmreg("run", code=code)
        assert len(llmreg.listed("newly_failing")) == broken
    assert llmreg.report["diff"]["headline"].startswith("The pass rate fell by 30.0 points")
