"""The verdict on a period of live traffic, from counts alone, so that any number of traces fits in memory."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from llmreg.compare.findings import Finding, Kind, Verdict, sentence
from llmreg.compare.periods import Counts, Period, score_drop, unpaired_drop
from llmreg.compare.stats import EPSILON, wilson
from llmreg.compare.thresholds import SHARE_OVER_P95, Reading, Rule, at_least
from llmreg.compare.wording import by_chance, rule_in_words
from llmreg.core.text import count, percent
from llmreg.results.summary import percentile
from llmreg.suite.spec import Rules, Thresholds

FALSE_ALARMS = 0.05  # shared equally among all the tests between two periods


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
    assessor = _Assessor(now, earlier, levels)
    findings = [*assessor.failures()]
    if stopped:
        findings.append(Finding("inconclusive", Kind.STOPPED, stopped.rstrip("."), "--sample grades fewer traces."))
    findings += assessor.uncertainties()
    overall = now.overall
    headline = f"Every rule holds: {overall.passed:,} of {count(overall.size, 'trace')} pass."
    if earlier:
        headline += " No rate fell beyond noise."
    return Assessment(
        findings[0].verdict if findings else "pass",
        sentence(findings[0]) if findings else headline,
        findings,
        assessor.rates[None],
        [rate for name, rate in assessor.rates.items() if name is not None],
        assessor.rules,
    )


class _Assessor:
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
        was, became, chance = before.scores / before.graded, now.scores / now.graded, score_drop(before, now)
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

    def _measure(self, scope: str | None, rule: str, limit: float) -> Reading:
        """A rule fails only if it would fail however the errors had turned out."""
        counts = self._counts.get(scope)
        if counts is None or not counts.size:
            return None, "not evaluated", "no trace was graded by it"
        unknown = counts.statuses["error"]
        match rule:
            case "min_pass_rate":
                rate = counts.passed / counts.size
                return at_least(limit, rate, rate, (counts.passed + unknown) / counts.size)
            case "min_score":
                best = (counts.scores + unknown * max(1, limit)) / counts.size
                score = counts.scores / counts.size
                return at_least(limit, score, score, best)
            case "max_error_rate":
                rate = counts.errors / counts.size
                return rate, "inconclusive" if rate > limit + EPSILON else "pass", ""
            case "max_p95_latency":
                return self._latency(limit)
            case "max_drop" | "max_score_drop":
                return None, "not evaluated", "applied to the rates above" if self._earlier else "no --against"
        return None, "not evaluated", "it is about a suite's cases"

    def _latency(self, limit: float) -> Reading:
        times, size = self._now.latencies, self._now.overall.size
        actual, missing = percentile(times, 1 - SHARE_OVER_P95), size - len(times)
        if actual is not None and actual > limit + EPSILON:
            return actual, "fail", ""
        if missing and missing + sum(time > limit for time in times) > SHARE_OVER_P95 * (size - 1):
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
                text = (
                    f"{_label(name)} failed on {count(counts.statuses['fail'], 'trace')}, and no threshold allows that"
                )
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
                yield Finding("inconclusive", Kind.UNCHECKED, f"{_label(name)} could grade no trace")
            elif self._earlier:
                yield from self._doubts_about_comparison(name, self._before(name), counts)

    def _doubts_about_comparison(self, name: str, before: Counts, now: Counts) -> Iterator[Finding]:
        if 2 * before.graded <= before.size:
            text = f"{_label(name)} could grade only {before.graded:,} of {count(before.size, 'earlier trace')}"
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
