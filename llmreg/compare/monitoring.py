"""The verdict on a period of live traffic, from counts alone, so that any number of traces fits in memory."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec import Struct

from llmreg.compare.findings import Finding, Kind, Verdict, sentence
from llmreg.compare.stats import EPSILON, t_cdf, wilson
from llmreg.compare.thresholds import Rule, RuleVerdict
from llmreg.compare.wording import by_chance, rule_in_words
from llmreg.core.text import count, percent
from llmreg.core.types import Status
from llmreg.results.record import Sample
from llmreg.results.summary import percentile
from llmreg.suite.spec import Rules, Thresholds

FALSE_ALARMS = 0.05  # shared equally among all the tests between two periods
_NEGLIGIBLE = 1e-17  # a term of a sum of chances that no longer changes it
_FEWEST_SCORES = 10  # in each period; with fewer, means are too far from normal for a t-test
_SHARE_OVER_P95 = 0.05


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


class Rate(Struct):
    """An error counts against the rate. The comparison with the earlier period is among graded traces."""

    name: str
    traces: int
    passed: int
    failed: int
    errors: int
    rate: float | None
    interval: tuple[float, float] | None
    score: float | None = None
    before: float | None = None
    p: float | None = None
    regressed: bool = False


class Assessment(Struct):
    verdict: Verdict
    headline: str
    findings: list[Finding]
    overall: Rate
    checks: list[Rate]
    thresholds: list[Rule]


def assess(now: Period, earlier: Period | None, levels: list[Thresholds], stopped: str = "") -> Assessment:
    """`levels` holds the suite's thresholds and the file's. `stopped` is why the judges could not finish."""
    judge = _Judge(now, earlier, levels)
    findings = [*judge.failures()]
    if stopped:
        findings.append(Finding("inconclusive", Kind.STOPPED, stopped.rstrip("."), "--sample grades fewer traces."))
    findings += judge.uncertainties()
    overall = now.overall
    headline = f"Every rule holds: {overall.passed:,} of {count(overall.size, 'trace')} pass."
    if earlier:
        headline += " No rate fell beyond noise."
    return Assessment(
        findings[0].verdict if findings else "pass",
        sentence(findings[0]) if findings else headline,
        findings,
        judge.rates[None],
        [rate for name, rate in judge.rates.items() if name is not None],
        judge.rules,
    )


class _Judge:
    """A scope is a check's name, or None for whole traces."""

    def __init__(self, now: Period, earlier: Period | None, levels: list[Thresholds]) -> None:
        self._now, self._earlier = now, earlier
        self._counts: dict[str | None, Counts] = {None: now.overall}
        self._counts.update(now.checks.items())
        self._limits: dict[str | None, list[Rules]] = defaultdict(list)
        for level in levels:
            self._limits[None].append(level)
            for name, rules in level.checks.items():
                self._limits[name].append(rules)
        # With one check, the rate of whole traces is the same test again.
        tests = len(now.checks) + (len(now.checks) > 1) + sum(each.has_scores for each in now.checks.values())
        self._level = FALSE_ALARMS / max(tests, 1)
        self._fallen: list[str] = []
        self.rates = {scope: self._rate(scope, counts) for scope, counts in self._counts.items()}
        self.rules = [*self._rules(), *_rules_of_tags(levels)]

    def _limit(self, scope: str | None, *names: str) -> float | None:
        """The most specific value of any of these thresholds."""
        values = (getattr(rules, name, None) for rules in (*self._limits[scope], *self._limits[None]) for name in names)
        return next((value for value in values if value is not None), None)

    def _before(self, scope: str | None) -> Counts:
        assert self._earlier
        return self._earlier.overall if scope is None else self._earlier.checks.get(scope, Counts())

    def _rate(self, scope: str | None, now: Counts) -> Rate:
        rate = Rate(scope or "all", now.size, now.passed, now.statuses["fail"], now.statuses["error"], None, None)
        if now.size:
            rate.rate = now.passed / now.size
            rate.interval = wilson(rate.rate, now.size)
        if now.has_scores:
            rate.score = now.scores / now.size
        if self._earlier and now.graded and (before := self._before(scope)).graded:
            rate.before = before.passed / before.size
            rate.p = unpaired_drop(before.passed, before.graded, now.passed, now.graded)
            was, became = before.passed / before.graded, now.passed / now.graded
            if rate.p <= self._level and was - became > (self._limit(scope, "max_drop") or 0) + EPSILON:
                rate.regressed = True
                self._fallen.append(
                    f"{_label(scope)} fell from {percent(was)} to {percent(became)}; {by_chance(rate.p)}"
                )
            elif now.has_scores:
                self._compare_scores(scope, rate, before, now)
        return rate

    def _compare_scores(self, scope: str | None, rate: Rate, before: Counts, now: Counts) -> None:
        was, became, chance = before.scores / before.graded, now.scores / now.graded, _score_drop(before, now)
        if chance <= self._level and was - became > (self._limit(scope, "max_score_drop") or 0) + EPSILON:
            rate.regressed, rate.p = True, chance
            self._fallen.append(
                f"the score of {_label(scope)} fell from {was:.3f} to {became:.3f}; {by_chance(chance)}"
            )

    def _rules(self) -> Iterator[Rule]:
        for scope, listed in list(self._limits.items()):
            for rules in listed:
                for name in rules.__struct_fields__:
                    if isinstance(limit := getattr(rules, name), int | float):
                        label = "all" if scope is None else f"check {scope}"
                        yield Rule(label, name, limit, *self._measure(scope, name, limit))

    def _measure(self, scope: str | None, rule: str, limit: float) -> tuple[float | None, RuleVerdict, str]:
        """A rule fails only if it would fail however the errors had turned out."""
        counts = self._counts.get(scope)
        if counts is None or not counts.size:
            return None, "not evaluated", "no trace was graded by it"
        unknown = counts.statuses["error"]
        match rule:
            case "min_pass_rate":
                return _at_least(limit, counts.passed / counts.size, (counts.passed + unknown) / counts.size)
            case "min_score":
                best = (counts.scores + unknown * max(1, limit)) / counts.size
                return _at_least(limit, counts.scores / counts.size, best)
            case "max_error_rate":
                rate = counts.errors / counts.size
                return rate, "inconclusive" if rate > limit + EPSILON else "pass", ""
            case "max_p95_latency":
                return self._latency(limit)
            case "max_drop" | "max_score_drop":
                return None, "not evaluated", "applied to the rates above" if self._earlier else "no --against"
        return None, "not evaluated", "it is about a suite's cases"

    def _latency(self, limit: float) -> tuple[float | None, RuleVerdict, str]:
        times, size = self._now.latencies, self._now.overall.size
        actual, missing = percentile(times, 1 - _SHARE_OVER_P95), size - len(times)
        if actual is not None and actual > limit + EPSILON:
            return actual, "fail", ""
        if missing and missing + sum(time > limit for time in times) > _SHARE_OVER_P95 * (size - 1):
            return actual, "inconclusive", f"{count(missing, 'trace')} with no latency"
        return actual, "pass", ""

    def failures(self) -> Iterator[Finding]:
        for name, failed in self._now.strict_failures.items():
            yield Finding("fail", Kind.STRICT, f"the strict check {name} failed on {count(failed, 'trace')}")
        for text in self._fallen:
            yield Finding("fail", Kind.REGRESSION, text)
        for rule in self.rules:
            if rule.verdict == "fail":
                yield Finding("fail", Kind.THRESHOLD, rule_in_words(rule))
        for name, counts in self._now.checks.items():
            is_covered = self._earlier or self._limit(name, "min_pass_rate", "min_score") is not None
            if counts.statuses["fail"] and not is_covered and name not in self._now.strict_failures:
                text = f"{name} failed on {count(counts.statuses['fail'], 'trace')}, and no threshold allows that"
                yield Finding("fail", Kind.UNCOVERED, text, "Set min_pass_rate, or compare periods with --against.")

    def uncertainties(self) -> Iterator[Finding]:
        if not self._now.overall.size:
            yield Finding("inconclusive", Kind.UNCHECKED, "there is no trace to grade", "Check the export.")
            return
        if any(each.errors and self._limit(name, "max_error_rate") is None for name, each in self._now.checks.items()):
            text = f"{self._now.overall.errors:,} of {count(self._now.overall.size, 'trace')} had an error"
            yield Finding("inconclusive", Kind.ERRORS, text, "Fix the cause, or set max_error_rate.")
        for rule in self.rules:
            if rule.verdict == "inconclusive":
                yield Finding("inconclusive", Kind.THRESHOLD, rule_in_words(rule))
        for name, counts in self._now.checks.items():
            if not counts.graded:
                yield Finding("inconclusive", Kind.UNCHECKED, f"{name} could grade no trace")
            elif self._earlier:
                yield from self._doubts_about_comparison(name, self._before(name), counts)

    def _doubts_about_comparison(self, name: str, before: Counts, now: Counts) -> Iterator[Finding]:
        if 2 * before.graded <= before.size:
            text = f"{name} could grade only {before.graded:,} of {count(before.size, 'earlier trace')}"
            yield Finding("inconclusive", Kind.ERRORS, text, "Compare with another period.")
        elif now.errors and not self.rates[name].regressed:
            fall = before.passed / before.size - now.passed / now.size
            is_beyond_noise = unpaired_drop(before.passed, before.size, now.passed, now.size) <= self._level
            if is_beyond_noise and fall > (self._limit(name, "max_drop") or 0) + EPSILON:
                yield Finding("inconclusive", Kind.MASKED, f"if the errors were failures, {name} would have fallen")


def _rules_of_tags(levels: list[Thresholds]) -> Iterator[Rule]:
    for tag, rules in (each for level in levels for each in level.tags.items()):
        for name in rules.__struct_fields__:
            if isinstance(limit := getattr(rules, name), int | float):
                yield Rule(f"tag {tag}", name, limit, None, "not evaluated", "traces have no tags")


def _label(scope: str | None) -> str:
    return "the pass rate" if scope is None else f"the check {scope}"


def _at_least(limit: float, worst: float, best: float) -> tuple[float, RuleVerdict, str]:
    if worst >= limit - EPSILON:
        return worst, "pass", ""
    return (worst, "fail", "") if best < limit - EPSILON else (worst, "inconclusive", "errors decide it")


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


def _score_drop(before: Counts, now: Counts) -> float:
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
