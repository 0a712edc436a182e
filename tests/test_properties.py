"""Seeded properties of the diff and the verdict, over random runs."""

import copy
import random

import msgspec
import pytest

from llmreg.baseline.file import encode_baseline
from llmreg.baseline.reading import load_report
from llmreg.compare.verdict import decide
from llmreg.core.types import CheckResult, combined
from llmreg.results.record import Report, Result, Run, Sample, Setup
from llmreg.suite.spec import CheckRules, Policy, Rules, Thresholds
from llmreg.workflows.outcome import Outcome

SEEDS = range(150)
LISTS = ("newly_failing", "newly_passing", "output_changed", "expectation_changed", "added", "removed")


def random_run(rng, size, repeats, errors=0.0, confirming=0):
    results = []
    for number in range(size):
        chance, samples = rng.choice([1, 1, 1, 1, 0.9, 0.5, 0.05]), []
        for index in range(repeats + rng.choice([0, confirming])):
            statuses = ["error" if rng.random() < errors else "pass" if rng.random() < chance else "fail" for _ in "xy"]
            checks = [
                CheckResult(n, s, None if s == "error" else float(s == "pass"), "")
                for n, s in zip("xy", statuses, strict=True)
            ]
            output = rng.choice(["a", "b\x00", "世界"])
            samples.append(
                Sample(output, combined(checks), checks, index >= repeats, draw=f"{rng.random()}", stored=True)
            )
        results.append(Result("s", str(number), "t", "pass", None, samples, tags=("odd",) * (number % 2)))
        results[-1].expects = {"x": "x", "y": "y"}
        results[-1].settle()
    return Report(Run(setups={"s": {"t": Setup({}, recorded=not confirming)}}), results)


def random_policy(rng):
    options = {"min_pass_rate": 0.6, "max_drop": 0.3, "max_newly_failing": 2, "min_case_pass_rate": 0.1}
    some = lambda: {name: value for name, value in options.items() if rng.random() < 0.25}  # noqa: E731
    return Policy(
        run=Thresholds(**some(), max_error_rate=1, tags={"odd": Rules(**some())}, checks={"x": CheckRules(**some())})
    )


def cases(comparison, name):
    return sorted(entry.case for entry in getattr(comparison, name))


def test_reports_and_baselines_survive_a_round_trip(tmp_path):
    for seed in range(30):
        rng = random.Random(seed)
        before, after = random_run(rng, 8, 5, errors=0.1), random_run(rng, 8, 2, errors=0.1, confirming=9)
        comparison = decide(after, before, Policy())
        Outcome(after, before, comparison).save(tmp_path / "r.json")
        assert load_report(tmp_path / "r.json") == after
        (tmp_path / "b.json").write_bytes(b"".join(encode_baseline(before)))
        reloaded = load_report(tmp_path / "b.json")
        assert list(encode_baseline(reloaded)) == list(encode_baseline(before))
        assert decide(after, reloaded, Policy()).findings == comparison.findings


@pytest.mark.parametrize("draws", [True, False])
def test_a_run_diffed_with_itself_is_empty(draws):
    for seed in SEEDS:
        run = random_run(rng := random.Random(seed), 8, rng.randint(1, 5))
        for sample in (sample for result in run.results for sample in result.samples if not draws):
            sample.draw = ""
        comparison = decide(run, copy.deepcopy(run), Policy())
        assert (comparison.verdict, [name for name in LISTS if cases(comparison, name)]) == ("pass", [])


def test_swapping_the_runs_swaps_newly_failing_and_newly_passing():
    for seed in SEEDS:
        rng = random.Random(seed)
        first, second = (random_run(rng, 8, rng.randint(1, 5)) for _ in "ab")
        forth, back = decide(second, first, Policy()), decide(first, second, Policy())
        assert cases(forth, "newly_failing") == cases(back, "newly_passing")
        assert cases(forth, "newly_passing") == cases(back, "newly_failing")


def test_case_order_changes_nothing():
    for seed in SEEDS:
        rng = random.Random(seed)
        before, after, policy = random_run(rng, 12, 5), random_run(rng, 12, 1, 0.05, 9), random_policy(rng)
        first = msgspec.json.encode(decide(after, before, policy).as_data())
        rng.shuffle(before.results)
        rng.shuffle(after.results)
        assert msgspec.json.encode(decide(after, before, policy).as_data()) == first


def test_an_error_never_turns_a_red_gate_green():
    reds = 0
    for seed in range(1500):
        rng = random.Random(seed)
        before = rng.choice([None, random_run(rng, 4, rng.choice([1, 5]))])
        after, policy = random_run(rng, 4, rng.randint(1, 3), confirming=rng.choice([0, 12])), random_policy(rng)
        if decide(after, before, policy).verdict == "pass":
            continue
        reds += 1
        share = rng.choice([0.2, 1])
        for result in after.results:
            for sample in result.samples:
                sample.checks = [
                    CheckResult(c.name, "error", None, "", strict=c.strict)
                    if c.status == "fail" and rng.random() < share
                    else c
                    for c in sample.checks
                ]
                sample.status = combined(sample.checks)
            result.settle()
        assert decide(after, before, policy).verdict != "pass", seed
    assert reds > 500
