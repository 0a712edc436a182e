"""The confirming gate and the baseline, against a model whose behaviour each test sets."""

import itertools
import json
from collections import defaultdict

import pytest
from servers import Says, error

OK = [{"name": "good", "contains": "ok"}]


class Bot:
    """Answers each case from a script that repeats, and "ok" otherwise."""

    def __init__(self, llmreg, server):
        self.llmreg, self.server = llmreg, server
        self.cases = [{"id": f"c{n}", "input": f"c{n}"} for n in range(20)]
        self.keys, self.model, self.version = {"checks": OK}, {}, 0
        self.change()

    def change(self, **scripts):
        """Edit the prompt, so that nothing replays, and answer in a new way."""
        answers = defaultdict(lambda: itertools.repeat("ok"), {k: itertools.cycle(v) for k, v in scripts.items()})
        self.server.respond = lambda request: next(answers[request.said])
        self.version += 1
        self.save()
        self.server.take()

    def save(self):
        model = self.server.model(system=f"Be helpful.\nVersion {self.version}.", retries=0, **self.model)
        self.llmreg.suite(model, self.cases, **self.keys)

    def calls(self, case=None):
        return sum(case in (None, request.said) for request in self.server.requests)

    def flip(self):
        (entry,) = self.llmreg.report["diff"]["newly_failing"]
        return entry


@pytest.fixture
def bot(llmreg, server):
    return Bot(llmreg, server)


def agreed(llmreg, bot, code):
    """`diff` and `check-thresholds` reach the run's verdict from the report alone."""
    calls = bot.calls()
    for command in ("diff", "check-thresholds"):
        assert llmreg(command, "--format", "json", code=code).json["headline"] == llmreg.report["diff"]["headline"]
    assert bot.calls() == calls


def test_a_broken_case_is_confirmed_by_resampling_it_alone(llmreg, bot):
    assert "100 calls" in llmreg("baseline").err
    bot.change(c3=["no"])
    shown = llmreg("run", code=1).out
    assert bot.calls() == 19 + bot.calls("c3")
    assert f"5/5 -> 0/{bot.calls('c3')}, confirmed" in shown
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
    llmreg("run", code=1)
    assert bot.calls() == 20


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


class TestTheRecord:
    @pytest.mark.parametrize(
        "edit",
        [
            lambda cases: cases[0].update(checks=[{"contains": "no"}]),
            lambda cases: cases[0].update(checks=[]),
            lambda cases: cases[0].update(expected="something else"),
            lambda cases: cases.pop(0),
        ],
    )
    def test_a_changed_expectation_needs_a_reason(self, llmreg, bot, edit):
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

    def test_renaming_reordering_and_retagging_change_no_expectation(self, llmreg, bot):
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

    def test_editing_a_python_checks_code_is_a_changed_expectation(self, llmreg):
        llmreg.write("checks.py", "LIMIT = 3\ndef short(output): return len(output) < LIMIT\n")
        llmreg.recorded({"a": "ok"}, [{"python": "checks.py:short"}])
        llmreg("baseline")
        llmreg.edit("checks.py", "LIMIT = 3", "def other(): pass\nLIMIT = 3  # characters")
        llmreg("run")
        llmreg.edit("checks.py", "LIMIT = 3", "LIMIT = 99")
        llmreg("run", code=3)

    def test_accepting_a_regression_needs_a_reason_and_case_accepts_only_some(self, llmreg, bot):
        llmreg("baseline")
        bot.change(c0=["no"], c1=["no"])
        llmreg("baseline", "--case", "c0", code=1)
        llmreg("baseline", "--case", "c0", "--reason", "no longer offered")
        llmreg("run", code=1)
        assert llmreg.listed("newly_failing") == ["c1"]

    def test_errors_and_stale_reports_are_refused(self, llmreg, bot):
        llmreg("run")
        bot.change(c0=[error(500)])
        assert "stale" in llmreg("baseline", "--from", "current.json", code=3).out
        llmreg("baseline", "--reason", "please", code=3)
        assert not (llmreg.path / "baseline.json").exists()

    def test_the_file_is_stable_and_stores_equal_outputs_once(self, llmreg, bot):
        llmreg("baseline")
        first = llmreg.read("baseline.json")
        bot.cases.reverse()
        bot.save()
        llmreg("baseline")
        assert llmreg.read("baseline.json") == first
        assert [(a["count"], a["output"]) for a in json.loads(first)["cases"][0]["answers"]] == [(5, "ok")]

    @pytest.mark.parametrize("trick", ["break", "remove", "rename target"])
    def test_rerecording_on_a_branch_hides_nothing(self, llmreg, bot, trick):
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
