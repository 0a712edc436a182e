"""The counts of a period of live traffic, and the tests of whether they fell since another period."""

import math
from array import array
from collections import Counter

from llmreg.compare.stats import EPSILON, t_cdf
from llmreg.core.types import Status
from llmreg.results.record import Sample

_NEGLIGIBLE = 1e-17  # a term of a sum of chances that no longer changes it
_FEWEST_SCORES = 10  # in each period; with fewer, means are too far from normal for a t-test


class Counts:
    """How the traces fared on one check, or on all together."""

    def __init__(self) -> None:
        self.statuses: Counter[Status] = Counter()
        self.errors = 0  # also those that stand beside a failure
        self.scores = self.squared_scores = 0.0
        self.has_scores = False  # whether the check gives more than pass or fail

    @property
    def size(self) -> int:
        return self.statuses.total()

    @property
    def passed(self) -> int:
        return self.statuses["pass"]

    @property
    def graded(self) -> int:
        return self.statuses["pass"] + self.statuses["fail"]


class Period:
    def __init__(self, checks: list[str]) -> None:
        self.overall = Counts()
        self.checks = {name: Counts() for name in checks}
        self.latencies = array("d")
        self.strict_failures: Counter[str] = Counter()

    def add(self, sample: Sample) -> None:
        self.overall.statuses[sample.status] += 1
        self.overall.errors += sample.has_error
        if sample.latency is not None:
            self.latencies.append(sample.latency)
        for check in sample.checks:
            counts = self.checks.get(check.name) or self.checks.setdefault(check.name, Counts())
            counts.statuses[check.status] += 1
            counts.errors += check.status == "error"
            if check.score is not None:
                counts.scores += check.score
                counts.squared_scores += check.score**2
                counts.has_scores |= check.score != (check.status == "pass")
            if check.strict and check.status == "fail":
                self.strict_failures[check.name] += 1


def unpaired_drop(passed_before: int, before: int, passed_now: int, now: int) -> float:
    """Fisher's exact test, one-sided. Unlike `stats.fisher` it works in logarithms, and so on millions of traces."""

    def log_ways(size: int, chosen: int) -> float:
        return math.lgamma(size + 1) - math.lgamma(chosen + 1) - math.lgamma(size - chosen + 1)

    passes, total = passed_before + passed_now, 0.0
    for among_now in range(passed_now, max(0, passes - before) - 1, -1):
        ways = log_ways(now, among_now) + log_ways(before, passes - among_now)
        term = math.exp(ways - log_ways(before + now, passes))
        total += term
        if among_now * (before + now) < passes * now and term <= total * _NEGLIGIBLE:
            break
    return min(1.0, total)


def score_drop(before: Counts, now: Counts) -> float:
    """Welch's t-test, one-sided, with the cautious choice of the smaller period's degrees of freedom."""
    smaller = min(before.graded, now.graded)
    if smaller < _FEWEST_SCORES:
        return 1.0
    change = now.scores / now.graded - before.scores / before.graded
    spreads = [max(0, c.squared_scores - c.scores**2 / c.graded) for c in (before, now)]
    apart = sum(spread / (c.graded - 1) / c.graded for spread, c in zip(spreads, (before, now), strict=True))
    # A small period that happens to hold no low score would seem to have no spread, so the pooled one is a floor.
    pooled = sum(spreads) / (before.graded + now.graded - 2) * (1 / before.graded + 1 / now.graded)
    error = math.sqrt(max(apart, pooled))
    return t_cdf(change / error, smaller - 1) if error else float(change > -EPSILON)
