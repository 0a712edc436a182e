"""The statistics behind the gate. SciPy takes 0.7 s to import, so only the tests use it, as a reference."""

import math
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache

# One case: passes and samples in the baseline, then passes and samples now.
Counts = tuple[int, int, int, int]
Z95 = 1.959963984540054  # standard deviations either side of the mean that hold 95% of a normal distribution
EPSILON = 1e-9  # differences below this are rounding, not change
_MOST_EXTRA_WEIGHT = 5  # of a case that always passes, over one that never does
_TILT_BOUND, _MOST_ITERATIONS = 50.0, 200  # of the search for the saddlepoint
_NEAR_THE_MEAN = 1e-3  # in standard deviations; closer than this, the saddlepoint formula divides by almost zero
_TESTS_KEPT = 64  # each round of resampling repeats most of the last one's tests
# For `rough_drop`: the share of passes whose loss its weights are keenest on, and the fractions of a sample that are
# added to a case's counts, since one that has never failed still might.
_TYPICAL_LOSS, _UNSEEN_FAILURES, _UNSEEN_OUTCOMES = 0.07, 0.25, 0.1
_NEARLY_NORMAL = 2000  # degrees of freedom above which a corrected normal curve stands in for Student's t


def normal_cdf(z: float) -> float:
    return math.erfc(-z / math.sqrt(2)) / 2


def wilson(rate: float, size: float) -> tuple[float, float]:
    """A 95% interval for a proportion."""
    spread = Z95**2 / size
    centre, half = rate + spread / 2, math.sqrt(spread * (rate * (1 - rate) + spread / 4))
    return max(0, (centre - half) / (1 + spread)), min(1, (centre + half) / (1 + spread))


@cache
def _shuffled(passes: int, before: int, now: int) -> tuple[tuple[int, float], ...]:
    """If nothing changed, the chance of each number of a case's passes falling among today's samples."""
    ways = math.comb(before + now, passes)
    possible = range(max(0, passes - before), min(now, passes) + 1)
    return tuple((c, math.comb(now, c) * math.comb(before, passes - c) / ways) for c in possible)


@cache
def fisher(passed_before: int, before: int, passed_now: int, now: int) -> float:
    """Fisher's exact test, one-sided: the chance of today's share of passes being this low by luck."""
    chances = _shuffled(passed_before + passed_now, before, now)
    return min(1, math.fsum(chance for c, chance in chances if c <= passed_now))


def sign_test(more: int, fewer: int) -> float:
    """The chance that tosses of a fair coin split at least this far in favour of one given side."""
    tosses = more + fewer
    ways = term = 1  # of splitting with none on the other side, then one, and so on
    for others in range(fewer):
        term = term * (tosses - others) // (others + 1)
        ways += term
    return ways / (1 << tosses)


def case_weight(passes: int, samples: int) -> int:
    """A case that mostly passes has the most to lose, and its failures say the most."""
    return 1 + int(_MOST_EXTRA_WEIGHT * (passes / samples) ** 2)


def paired_drop(cases: Mapping[Counts, int]) -> float:
    """One-sided p-value that the cases pass less often now, shuffling samples only within each case.

    It is the saddlepoint (Lugannani-Rice) form of the exact permutation test, which stays accurate when
    only a handful of cases vary. With one sample a side, it is McNemar's test.
    """
    return _paired_drop(frozenset(cases.items()))


@lru_cache(_TESTS_KEPT)
def _paired_drop(cases: frozenset[tuple[Counts, int]]) -> float:
    strata: dict[tuple[int, int, int], int] = {}
    observed = step = 0
    for (passed_before, before, passed_now, now), number in cases:
        if before and now and 0 < (passes := passed_before + passed_now) < before + now:
            strata[passes, before, now] = strata.get((passes, before, now), 0) + number
            weight = case_weight(passes, before + now)
            observed += number * weight * (passed_now - max(0, passes - before))
            step = math.gcd(step, weight)
    # Each case's weighted passes, counted up from the fewest possible, in units of the common step.
    terms = [
        (number, [(case_weight(key[0], key[1] + key[2]) // step * i, p) for i, (_, p) in enumerate(_shuffled(*key))])
        for key, number in sorted(strata.items())
    ]
    if not terms or observed // step == sum(number * values[-1][0] for number, values in terms):
        return 1.0
    if not observed:
        return math.prod(values[0][1] ** number for number, values in terms)
    return _lower_tail(terms, observed // step + 0.5)


def rough_drop(cases: Mapping[Counts, int]) -> float:
    """Like `paired_drop`, by the normal curve and with finer weights. It is keener, but its p-value is only a guide."""
    shortfall = variance = 0.0
    for (passed_before, before, passed_now, now), number in cases.items():
        passes, samples = passed_before + passed_now, before + now
        # When every case loses the same share of its passes, a case's log-odds move in proportion to this.
        weight = 1 / (_TYPICAL_LOSS + (samples - passes + _UNSEEN_FAILURES) / (samples + 1))
        rate = (passes + _UNSEEN_OUTCOMES) / (samples + 2 * _UNSEEN_OUTCOMES)
        shortfall += number * weight * (now * passes / samples - passed_now)
        variance += number * weight**2 * rate * (1 - rate) * before * now / (samples - 1)
    return normal_cdf(-shortfall / math.sqrt(variance)) if variance else 1.0


def _lower_tail(terms: list[tuple[int, list[tuple[int, float]]]], bound: float) -> float:
    """Newton's method, kept within a bracket, finds the tilt that moves the mean of the sum to `bound`."""

    def cumulants(tilt: float) -> tuple[float, float, float]:
        log_moment = mean = variance = 0.0
        for number, values in terms:
            top = values[-1][0] * tilt if tilt > 0 else 0
            tilted = [(value, chance * math.exp(value * tilt - top)) for value, chance in values]
            mass = sum(chance for _, chance in tilted)
            centre = sum(value * chance for value, chance in tilted) / mass
            log_moment += number * (math.log(mass) + top)
            mean += number * centre
            variance += number * sum((value - centre) ** 2 * chance for value, chance in tilted) / mass
        return log_moment, mean, variance

    tilt, low, high = 0.0, -_TILT_BOUND, _TILT_BOUND
    for _ in range(_MOST_ITERATIONS):
        log_moment, mean, variance = cumulants(tilt)
        if abs(mean - bound) < EPSILON * (1 + bound):
            break
        low, high = (tilt, high) if mean < bound else (low, tilt)
        tilt += max(-1, min(1, (bound - mean) / max(variance, 1e-12)))
        tilt = tilt if low < tilt < high else (low + high) / 2
    root = math.copysign(math.sqrt(max(0, 2 * (tilt * bound - log_moment))), tilt)
    if abs(root) < _NEAR_THE_MEAN:
        return 0.5
    scaled = 2 * math.sinh(tilt / 2) * math.sqrt(variance)
    correction = math.exp(-root * root / 2) / math.sqrt(2 * math.pi) * (1 / root - 1 / scaled)
    return min(1.0, max(0.0, normal_cdf(root) + correction))


def t_cdf(t: float, freedom: int) -> float:
    """Student's t, by the finite series for whole degrees of freedom."""
    if freedom > _NEARLY_NORMAL:
        return normal_cdf(t * (1 - 1 / (4 * freedom)) / math.sqrt(1 + t * t / (2 * freedom)))
    angle = math.atan(t / math.sqrt(freedom))
    odd, squared, series = freedom % 2, math.cos(angle) ** 2, 0.0
    term = math.cos(angle) if odd else 1.0
    for k in range(odd, freedom - 1, 2):
        series += term
        term *= squared * (k + 1) / (k + 2)
    area = (angle + math.sin(angle) * series) * 2 / math.pi if odd else math.sin(angle) * series
    return min(1.0, max(0.0, (1 + area) / 2))


def mean_and_error(values: Sequence[float]) -> tuple[float, float]:
    """The mean of two or more values, and its standard error."""
    mean = math.fsum(values) / len(values)
    return mean, math.sqrt(math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1) / len(values))


def paired_score_drop(differences: Sequence[float]) -> float:
    """One-sided paired t-test. It never claims more than the signs of the changed cases could show."""
    changed = sum(abs(difference) > EPSILON for difference in differences)
    if len(differences) < 2 or not changed:
        return 1.0
    mean, error = mean_and_error(differences)
    return max(t_cdf(mean / error, len(differences) - 1) if error else float(mean > 0), 0.5**changed)


def kappa(pairs: Sequence[tuple[str, str]]) -> float | None:
    """Cohen's kappa, or None where both sides only ever give one and the same label."""
    firsts, seconds = [first for first, _ in pairs], [second for _, second in pairs]
    chance = sum(firsts.count(label) * seconds.count(label) for label in set(firsts)) / len(pairs) ** 2
    agreement = sum(first == second for first, second in pairs) / len(pairs)
    return None if chance == 1 else (agreement - chance) / (1 - chance)
