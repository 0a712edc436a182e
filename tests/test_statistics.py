"""The statistics against SciPy, and the gate's false-alarm bound worked out exactly."""

import random
from collections import Counter

import numpy
import pytest
from scipy import stats

from llmreg.compare import budget, evidence, live_cases
from llmreg.compare.accumulated import HINT_OF_A_FALL, Addition, show_no_fall
from llmreg.compare.pairing import Tally
from llmreg.compare.stats import case_weight, fisher, paired_drop, paired_score_drop, sign_test, t_cdf, wilson


def test_fisher():
    rng = random.Random(1)
    for _ in range(200):
        before, now = rng.randint(1, 20), rng.randint(1, 70)
        b, c = rng.randint(0, before), rng.randint(0, now)
        assert fisher(b, before, c, now) == pytest.approx(
            stats.fisher_exact([[b, before - b], [c, now - c]], "greater").pvalue
        )


@pytest.mark.parametrize(("passes", "size"), [(0, 5), (5, 5), (42, 100), (1, 3000)])
def test_wilson(passes, size):
    interval = stats.binomtest(passes, size).proportion_ci(method="wilson")
    assert wilson(passes / size, size) == pytest.approx(tuple(interval), abs=1e-12)


@pytest.mark.parametrize(("down", "up"), [(209, 152), (8, 0), (9, 1), (5, 5), (3, 7), (0, 4), (30_000, 29_000)])
def test_one_sample_a_side_is_mcnemars_test(down, up):
    p = paired_drop(
        {(1, 1, 0, 1): down, (0, 1, 1, 1): up, (1, 1, 1, 1): 99}
        if down and up
        else {(int(down > 0), 1, int(up > 0), 1): down + up}
    )
    assert p == pytest.approx(stats.binomtest(up, down + up, alternative="less").pvalue, rel=0.02)


def test_the_paired_test_matches_the_exact_permutation_distribution():
    rng = numpy.random.default_rng(2)
    for _ in range(60):
        size, now = rng.integers(15, 60), int(rng.choice([1, 2, 5, 8]))
        chances = rng.beta(0.6, 0.6, size)
        cases = Counter((int(rng.binomial(5, p)), 5, int(rng.binomial(now, p * 0.85)), now) for p in chances)
        distribution, observed = numpy.ones(1), 0
        for b, before, c, _ in cases.elements():
            weight = case_weight(b + c, before + now)
            spread = numpy.zeros(weight * now + 1)
            spread[::weight] = stats.hypergeom.pmf(range(now + 1), before + now, b + c, now)
            distribution, observed = numpy.convolve(distribution, spread), observed + weight * c
        assert paired_drop(cases) == pytest.approx(distribution[: observed + 1].sum(), rel=0.12)


def test_students_t():
    for freedom in (1, 2, 3, 10, 31, 500, 5000):
        for t in (-4.5, -2, 0, 0.3, 3):
            assert t_cdf(t, freedom) == pytest.approx(stats.t.cdf(t, freedom), rel=1e-4)
    differences = numpy.random.default_rng(3).normal(-0.3, 1, 40)
    assert paired_score_drop(list(differences)) == pytest.approx(
        stats.ttest_1samp(differences, 0, alternative="less").pvalue
    )
    assert paired_score_drop([-0.1] * 3) == 1 / 8


def test_the_budgets_add_up_to_five_percent():
    assert pytest.approx(0.05) == sum(share for name, share in vars(budget).items() if name.endswith("_BUDGET"))


@pytest.mark.parametrize("size", [5, 6, 10, 20])
@pytest.mark.parametrize("planned", [1, 5])
@pytest.mark.parametrize("risks", [1, 20, 300, 5000])
def test_a_cases_chance_of_a_false_alarm_is_within_its_share(size, planned, risks):
    """At any true rate, P(confirmed) <= share * P(it counts as a risk), so the sum over a suite is within budget."""
    rate = numpy.linspace(0.01, 0.99, 99)
    level, alarm = evidence.level_among(risks), 0
    for passed in range(size // 2 + 1, size + 1):
        undecided = {c: stats.binom.pmf(c, planned, rate) for c in range(planned // 2 + 1)}
        confirmed, before = 0, Tally(passed, size)
        allowed, depth = evidence.sampling_limit(before, level) or (-1, 0)
        for drawn in range(planned, depth + 1):
            following = Counter()
            for c, chance in undecided.items():
                if evidence.confirms(before, c, drawn, level):
                    confirmed += chance
                elif c <= allowed:
                    following[c] = following[c] + chance * (1 - rate)
                    following[c + 1] = following[c + 1] + chance * rate
            undecided = following
        alarm += stats.binom.pmf(passed, size, rate) * confirmed
    counted = stats.binom.cdf(size - 2, size, rate) - stats.binom.pmf(0, size, rate)
    assert (alarm / counted).max() <= budget.CASE_BUDGET / risks


def test_sign_test():
    for more, fewer in [(15, 3), (5, 0), (1, 1), (900, 800)]:
        assert sign_test(more, fewer) == pytest.approx(stats.binom.cdf(fewer, more + fewer, 0.5))


@pytest.mark.parametrize(("old_rate", "new_rate"), [(0.5, 0.5), (0.95, 0.95), (0.6, 0.4), (1, 0.8)])
def test_the_bet_on_a_case_that_did_not_break_is_won_no_more_often_than_its_level(old_rate, new_rate):
    rng, level = numpy.random.default_rng(1), 0.05
    sides = [(rng.random((1000, live_cases.MOST_PAIRS)) < rate).tolist() for rate in (old_rate, new_rate)]
    assert numpy.mean([live_cases.bet(old, new)[1] >= 1 / level for old, new in zip(*sides, strict=True)]) <= level


def test_samples_that_show_a_fall_deepen_no_record():
    steady = [Addition(("steady", "t"), Tally(5, 5), Tally(10, 10))] * 200
    broken = [
        Addition(("steady", "t"), Tally(5, 5), Tally(2, 10)),
        Addition(("steady", "t"), Tally(1, 5), Tally(9, 10)),
    ]
    sagging = [Addition(("sagging", "t"), Tally(5, 5), Tally(9, 10))] * 20
    assert show_no_fall(steady + broken + sagging, HINT_OF_A_FALL) == [True] * 200 + [False, True] + [False] * 20
