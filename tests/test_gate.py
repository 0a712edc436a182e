"""The confirming gate and the baseline, against a model whose behaviour each test sets."""

import json

import pytest
from bot import OK, agreed
from servers import Says, error


def test_a_broken_case_is_confirmed_by_resampling_it_alone(llmreg, bot):
    assert "100 calls" in llmreg("baseline").err
    bot.change(c3=["no"])
    shown = llmreg("run", code=1).out
    assert bot.calls() == 19 + bot.calls("c3")
    assert f"passed 5 of 5 times before, 0 of {bot.calls('c3')} now; confirmed" in shown
    assert "- Version 1.\n    + Version 2." in shown
    assert llmreg.report["summary"]["pass_rate"] == 0.95
    agreed(llmreg, bot, 1)
    bot.server.take()
    llmreg("run", code=1)  # running again is no second chance
    assert bot.calls() == 0


def test_a_flaky_case_is_explained_and_its_rate_stays_as_planned(llmreg, bot):
    bot.keys["thresholds"] = {"max_newly_failing": 0}
    bot.change()
    llmreg("baseline")
    bot.change(c3=["no"] + ["ok"] * 99)
    llmreg("run")
    assert bot.flip()["evidence"] == "flaky"
    assert llmreg.results["c3"]["pass_rate"] == 0
    agreed(llmreg, bot, 0)


def test_fixes_do_not_hide_breaks(llmreg, bot):
    bot.change(c0=["no"], c1=["no"])
    llmreg("baseline")
    bot.change(c2=["no"], c3=["no"])
    shown = llmreg("run", code=1).out
    assert (llmreg.listed("newly_failing"), llmreg.listed("newly_passing")) == (["c2", "c3"], ["c0", "c1"])
    assert "llmreg baseline --case c0 --case c1" in shown


def test_a_failing_case_can_still_regress_on_another_check(llmreg, bot):
    bot.keys["checks"] = [*OK, {"name": "short", "max_words": 1}]
    bot.change(c0=["no"])
    llmreg("baseline")
    bot.change(c0=["no no"])
    llmreg("run", code=1)
    assert (bot.flip()["checks"], bot.flip()["evidence"]) == (["short"], "confirmed")


def test_a_sag_that_no_case_shows_is_caught_by_widening(llmreg, bot):
    llmreg("baseline")
    bot.change(**{f"c{n}": (["no"] + ["ok"] * 3 if n < 2 else ["ok", "ok", "no", "ok"]) for n in range(20)})
    assert "The pass rate fell by" in llmreg("run", code=1).out
    assert {entry["evidence"] for entry in llmreg.report["diff"]["newly_failing"]} == {"flaky"}
    agreed(llmreg, bot, 1)


def test_when_everything_breaks_nothing_more_is_spent(llmreg, bot):
    llmreg("baseline")
    bot.change(**{f"c{n}": ["no"] for n in range(20)})
    out = llmreg("run", code=1).out
    assert bot.calls() == 20
    assert "The run fails whether or not" in out
    assert "too few samples" not in out and "Run llmreg run" not in out


def test_a_copy_is_not_evidence(llmreg, bot):
    bot.model = {"concurrency": 1}
    bot.change(c0=["no", "ok", "ok", "ok", "ok"])
    llmreg("baseline")
    assert "Nothing re-measured" in llmreg("run").out
    assert (bot.calls(), llmreg.statuses["c0"], llmreg.listed("newly_failing")) == (100, "fail", [])

    bot.server.respond = lambda request: Says("no" if request.said == "c1" else "ok")
    assert "points at the provider" in llmreg("run", "--refresh", code=1).out
    assert bot.flip()["after"].startswith("0/")


def test_a_new_served_version_is_named(llmreg, bot):
    llmreg("baseline")
    bot.server.respond = lambda request: Says("ok", served="local-0601")
    llmreg("run", "--refresh")
    assert llmreg.report["diff"]["changes"] == [
        {"what": "served model version", "before": "local", "after": "local-0601", "scope": ""}
    ]


def test_a_budget_that_runs_out_while_confirming_is_inconclusive(llmreg, bot):
    bot.model = {"price": {"input": 0, "output": 1000}, "params": {"max_tokens": 90}}
    bot.keys["thresholds"] = {"max_drop": 0.5}
    bot.change()
    llmreg("baseline", "--max-cost", 10)
    bot.change(c0=["no"])
    assert "budget ran out" in llmreg("run", "--max-cost", 2, code=3).out
    assert (bot.calls(), bot.flip()["evidence"]) == (22, "unconfirmed")
    agreed(llmreg, bot, 3)


def test_thresholds_never_excuse_a_confirmed_case(llmreg, bot):
    bot.keys["thresholds"] = {"min_pass_rate": 0.1, "max_drop": 0.9, "max_newly_failing": 9}
    bot.change()
    llmreg("baseline")
    bot.change(c0=["no"])
    llmreg("run", code=1)


@pytest.mark.parametrize(
    ("script", "code"), [([error(500)], 3), (["no", *[error(500)] * 50], 3), ([error(500), *["ok"] * 99], 0)]
)
def test_tolerated_errors_cannot_hide_a_broken_case(llmreg, bot, script, code):
    bot.keys["thresholds"] = {"max_error_rate": 0.5, "max_drop": 0.5}
    bot.change()
    llmreg("baseline")
    bot.change(c0=script)
    llmreg("run", code=code)
    agreed(llmreg, bot, code)


@pytest.mark.parametrize(("script", "code", "calls"), [(["no"], 1, 3), (["no", "ok", "ok", "ok"], 0, 4)])
def test_a_new_case_must_pass_best_of_five(llmreg, bot, script, code, calls):
    llmreg("baseline")
    bot.cases.append({"id": "new", "input": "new"})
    bot.change(new=script)
    llmreg("run", code=code)
    assert (llmreg.listed("added"), bot.calls("new")) == (["new"], calls)


def test_a_new_check_must_pass_and_needs_no_reason(llmreg, bot):
    llmreg("baseline")
    bot.cases[0]["checks"] = [{"contains": "more"}]
    bot.save()
    llmreg("run", code=1)
    llmreg("baseline")
    llmreg("run")


def test_a_critical_case_fails_whatever_the_baseline_says(llmreg, bot):
    bot.cases[0]["critical"] = True
    bot.change(c0=["no"])
    assert "will not be green" in llmreg("baseline").out
    assert "critical" in llmreg("run", code=1).out


def test_a_one_sample_baseline_cannot_settle_a_flip_and_spends_nothing(llmreg, bot):
    llmreg("run")
    llmreg("baseline", "--from", "current.json")
    assert bot.calls() == 20
    bot.change(c0=["no"])
    assert "last good version" in llmreg("run", code=3).out
    assert bot.calls() == 20
    for limits, code in [
        ({"max_drop": 0.1}, 0),
        ({"max_drop": 0.01}, 3),
        ({"max_newly_failing": 1}, 0),
        ({"max_newly_failing": 0}, 1),
    ]:
        bot.keys["thresholds"] = limits
        bot.save()
        llmreg("check-thresholds", code=code)


def test_any_flip_fails_a_deterministic_target(llmreg, bot):
    bot.model = {"deterministic": True}
    bot.change()
    llmreg("baseline", "--repeats", 1)
    bot.change(c0=["no"])
    llmreg("run", code=1)
    assert bot.calls() == 20


def test_a_drop_on_one_check_is_not_hidden_by_a_gain_on_another(llmreg):
    checks = [{"name": "safe", "contains": "safe"}, {"name": "helpful", "contains": "helpful"}]
    llmreg.recorded({str(n): "safe" for n in range(30)}, checks, thresholds={"max_drop": 0.05})
    llmreg("baseline")
    llmreg.record({str(n): "helpful" if n < 12 else "safe helpful" for n in range(30)})
    assert "pass rate of check safe fell by 40.0 points" in llmreg("run", code=1).out


def test_scores_are_compared_as_paired_distributions(llmreg):
    llmreg.write("checks.py", "def score(output): return {'pass': True, 'score': float(output)}")
    checks = [{"name": "q", "python": "checks.py:score"}]
    llmreg.recorded({str(n): str(0.5 + n / 100) for n in range(30)}, checks)
    llmreg("baseline")
    lower = {str(n): str(0.45 + n / 100 + n % 3 / 100) for n in range(30)}
    llmreg.record(lower)
    assert "score of check q fell by 0.040" in llmreg("run", code=1).out
    llmreg.recorded(lower, checks, thresholds={"checks": {"q": {"max_score_drop": 0.05}}})
    llmreg("check-thresholds")


def test_changed_output_is_ranked_against_the_baselines_own_variation(llmreg, bot):
    variants = [
        f"ok, your parcel arrives {day}" for day in ("on Monday", "tomorrow", "by Friday noon", "soon", "today")
    ]
    bot.change(c0=variants, c1=variants)
    llmreg("baseline")
    bot.change(c0=["ok, your parcel arrives on Sunday"], c1=["ok. We lost it, so buy another"])
    shown = llmreg("run").out
    assert [(e["case"], e.get("notable", False)) for e in llmreg.report["diff"]["output_changed"]] == [
        ("c1", True),
        ("c0", False),
    ]
    assert "Sunday" not in shown
    assert "Sunday" in llmreg("diff", "--all").out


def test_suites_that_share_a_request_each_get_their_rate_test(llmreg, server):
    cases = [{"id": f"c{n}", "input": f"c{n}"} for n in range(30)]
    suites = {name: {"cases": cases, "checks": [{"python": f"score.py:{name}"}]} for name in ("first", "second")}
    llmreg.write(
        "score.py",
        "def first(output): return True\ndef second(output): return {'pass': True, 'score': 1 / len(output)}",
    )
    for system, code in (("short", 0), ("much longer", 1)):
        server.respond = lambda request: request.system + request.said
        llmreg.write("test_suite.yaml", json.dumps({"targets": {"t": server.model(system=system)}, "suites": suites}))
        shown = llmreg("run" if code else "baseline", code=code).out
    assert "score of second: check python fell" in shown


def test_a_replayed_case_counts_as_unmoved_in_the_size_of_a_drop(llmreg):
    outputs = {f"c{n}": "ok" for n in range(100)}
    llmreg.recorded(outputs, OK, thresholds={"max_drop": 0.2})
    llmreg("baseline")
    llmreg.record(outputs | {f"c{n}": "no" for n in range(10)})
    llmreg("run")
    (rule,) = llmreg.report["diff"]["thresholds"]
    assert rule["actual"] == pytest.approx(0.1)


def test_no_threshold_speaks_for_a_flip_that_resampling_would_settle(llmreg, bot):
    bot.keys["thresholds"] = {"min_pass_rate": 0.9}
    bot.change()
    llmreg("baseline")
    bot.change(**{f"c{n}": ["no"] for n in range(12)})
    llmreg("run", code=1)
    assert bot.calls() == 20
    bot.keys["thresholds"] = {"max_drop": 0.9}
    bot.save()
    llmreg("check-thresholds", code=3)
    assert " broke (" in llmreg("run", code=1).out


def test_a_failing_case_can_still_regress_by_hitting_a_cap(llmreg):
    llmreg.write("agent.py", "def answer(case, tools):\n    for _ in range(1): tools.call('get')\n    return 'no'")
    llmreg.suite({"python": "agent.py:answer", "max_steps": 3}, [{"id": "a", "input": "q"}], checks=OK)
    llmreg("baseline")
    llmreg.edit("agent.py", "range(1)", "range(99)")
    llmreg("run", code=1)
    (entry,) = llmreg.report["diff"]["newly_failing"]
    assert (entry["checks"], entry["evidence"]) == (["caps"], "confirmed")


def test_noise(llmreg, bot):
    bot.keys["thresholds"] = {"max_drop": 0.01}
    bot.model = {"concurrency": 1}
    bot.change(c0=["ok", "no"], c1=["ok", "no"])
    (found,) = llmreg("noise", "--runs", 4, "--format", "json").json
    assert found["rates"] == [1, 0.9, 1, 0.9]
    assert found["deviation"] == pytest.approx((2 / 3) ** 0.5 / 20)
    assert ([case["case"] for case in found["flaky"]], found["max_drop"]) == (["c0", "c1"], 0.09)
    assert "inside the noise" in llmreg("noise", "--runs", 4).out
    assert bot.calls() == 160


def test_history_shows_when_a_case_began_to_fail(llmreg):
    llmreg.git("init")
    commits = []
    for output in ("ok", "no", "no"):
        llmreg.recorded({"a": output, "b": "ok"}, OK)
        llmreg.git("commit", "--allow-empty", "-m", output)
        commits.append(llmreg.git("rev-parse", "HEAD")[:8])
        llmreg("run", code=None)
        with (llmreg.path / "reports/history.jsonl").open("a") as file:
            file.write('{"format": 1, "cut sh')
    assert "█▁▁" in llmreg("history").out
    assert f"at commit {commits[1]}. It last passed" in llmreg("history", "--case", "a").out


def test_history_marks_uncommitted_edits_and_keeps_partial_runs_off_the_trend(llmreg):
    llmreg.recorded({"a": "ok", "b": "ok"}, OK)
    for command in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        llmreg.git(*command)
    llmreg("run")
    llmreg.record({"a": "no", "b": "ok"})
    llmreg("run", code=1)
    llmreg("run", "--case", "b")
    commit = llmreg.git("rev-parse", "HEAD").strip()
    assert llmreg.report["run"]["commit"] == commit
    assert f"at commit {commit[:8]} + edits. It last passed" in llmreg("history", "--case", "a").out
    assert ["pass", "rate", "█▁", "100.0%", "50.0%"] in [line.split() for line in llmreg("history").out.splitlines()]


def test_the_failure_that_blocks_is_listed_before_the_known_ones(llmreg, bot):
    bot.change(c0=["no"], c9=["no"])
    llmreg("baseline")
    bot.cases[9]["critical"] = True
    bot.save()
    shown = llmreg("run", code=1).out
    assert shown.index("s/c9  critical; passed 0 of 3 times") < shown.index("s/c0  fails in the baseline too")
