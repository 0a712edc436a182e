"""The suite's own rules, each as rule, limit, actual and verdict."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from llmreg.compare.drops import Drop, case_rate, case_score
from llmreg.compare.evidence import Flip
from llmreg.compare.groups import Group
from llmreg.compare.pairing import Pair, status_on
from llmreg.compare.parts import Part, check_of
from llmreg.compare.rates import RateTests
from llmreg.compare.stats import EPSILON
from llmreg.core.text import count, some
from llmreg.results.record import Sample
from llmreg.results.summary import full_cost, latency_at, mean
from llmreg.suite.spec import ScoreRules

RuleVerdict = Literal["pass", "fail", "inconclusive", "not evaluated"]
Reading = tuple[float | None, RuleVerdict, str]  # the actual value, the verdict and a detail
SHARE_OVER_P95 = 0.05


class Rule(Struct):
    scope: str
    rule: str
    limit: float
    actual: float | None
    verdict: RuleVerdict
    detail: str = ""


def evaluate(
    groups: list[Group], flipped: dict[Pair, list[Flip]], tests: RateTests, split: dict[int, list[Group]]
) -> list[Rule]:
    rules = []
    for whole in groups:
        for name in ScoreRules.__struct_fields__:
            if (limit := getattr(whole.rules, name, None)) is None:
                continue
            for group in [whole] if name == "max_cost" else split[id(whole)]:
                found: Reading = None, "not evaluated", "outside the selection"
                if group.pairs:
                    found = getattr(_Measure(group, limit, flipped, tests), name)()
                rules.append(Rule(group.label, name, limit, *found))
    return rules


def cases_against(rule: Rule, groups: list[Group], flipped: dict[Pair, list[Flip]], tests: RateTests) -> list[Pair]:
    """The cases that a rule which does not hold is about. One about a mean or a sum is about none."""
    scopes = (
        group for group in groups if group.label == rule.scope and getattr(group.rules, rule.rule, None) == rule.limit
    )
    return [pair for group in scopes for pair in _Measure(group, rule.limit, flipped, tests).offenders(rule.rule)]


class _Measure:
    """One method for each threshold. A rule fails only if it would fail however the errors had turned out."""

    def __init__(self, group: Group, limit: float, flipped: dict[Pair, list[Flip]], tests: RateTests) -> None:
        self._group, self._limit, self._flipped, self._tests = group, limit, flipped, tests
        self._names = frozenset((group.check,)) if group.check else None
        self._samples = [sample for pair in group.pairs for sample in pair.now.planned]

    def offenders(self, rule: str) -> list[Pair]:
        if rule == "min_case_pass_rate":
            return [pair for pair, worst, _ in self._case_rates() if worst < self._limit - EPSILON]
        if rule == "max_error_rate":
            return [pair for pair in self._group.pairs if any(map(self._is_error, pair.now.planned))]
        return list(filter(self._newly_fails, self._group.pairs)) if rule == "max_newly_failing" else []

    def _is_error(self, sample: Sample) -> bool:
        return status_on(sample, self._names) == "error" if self._names else sample.has_error

    def _at_least(self, worst: float | None, best: float | None, detail: str = "") -> Reading:
        if worst is None or best is None:
            return None, "inconclusive", "no case here was checked"
        return at_least(self._limit, worst, worst, best, detail)

    def _at_most(self, actual: float | None, unknown: str = "") -> Reading:
        if actual is not None and actual > self._limit + EPSILON:
            return actual, "fail", ""
        return (actual, "inconclusive", unknown) if unknown else (actual, "pass", "")

    def _case_rates(self) -> Iterator[tuple[Pair, float, float]]:
        for pair in self._group.pairs:
            planned = pair.now.planned
            if pair.now.pass_rate is not None and (rate := case_rate(planned, self._names)) is not None:
                errors = sum(status_on(sample, self._names) == "error" for sample in planned)
                yield pair, rate, rate + errors / len(planned)

    def min_pass_rate(self) -> Reading:
        rates = list(self._case_rates())
        return self._at_least(mean(worst for _, worst, _ in rates), mean(best for _, _, best in rates))

    def min_case_pass_rate(self) -> Reading:
        rates = list(self._case_rates())
        under = some([pair.now.case for pair, _, best in rates if best < self._limit - EPSILON], 5)
        return self._at_least(min((r[1] for r in rates), default=None), min((r[2] for r in rates), default=None), under)

    def min_score(self) -> Reading:
        cases = [pair.now.planned for pair in self._group.pairs]
        errors_as_zero = [case_score(samples, self._names, errors_fail=True) for samples in cases]
        without_errors = [case_score(samples, self._names, errors_fail=False) for samples in cases]
        worst = mean(score for score in errors_as_zero if score is not None)
        best = mean(max(1, self._limit) if score is None else score for score in without_errors)
        return self._at_least(worst, best, f"over {count(len(cases), 'case')}")

    def max_error_rate(self) -> Reading:
        errors = sum(map(self._is_error, self._samples))
        rate = errors / len(self._samples)
        return rate, "inconclusive" if rate > self._limit + EPSILON else "pass", ""

    def max_p95_latency(self) -> Reading:
        # A call that timed out has no latency, and leaving it out must not bring the figure under the limit.
        missing = sum(sample.latency is None for sample in self._samples)
        slow = sum(sample.latency is None or sample.latency > self._limit for sample in self._samples)
        could_be_over = missing and slow > SHARE_OVER_P95 * (len(self._samples) - 1)
        unknown = f"{missing:,} samples have no latency" if could_be_over else ""
        return self._at_most(latency_at(self._samples, 0.95), unknown)

    def max_cost(self) -> Reading:
        if (cost := full_cost(self._samples)) is not None:
            return self._at_most(cost)
        known = sum(full_cost([sample]) or 0 for sample in self._samples)
        return self._at_most(known or None, "some costs are unknown; give the model a 'price', or return 'cost'")

    def max_newly_failing(self) -> Reading:
        if not any(pair.before or pair.is_live for pair in self._group.pairs):
            return None, "not evaluated", "no baseline"
        return self._at_most(sum(map(self._newly_fails, self._group.pairs)))

    def _newly_fails(self, pair: Pair) -> bool:
        if not any(flip.evidence != "flaky" for flip in self._flipped.get(pair, ())):
            return False
        if self._names is None:
            return True
        flips = [flip for flip in self._flipped[pair] if flip.evidence != "flaky"]
        if any(isinstance(flip.check, Part) and check_of(flip.check) == self._group.check for flip in flips):
            return True
        if pair.is_live:
            return len(pair.now.expects) == 1 or any(flip.check == self._group.check for flip in flips)
        mostly_passes_now = (case_rate(pair.now.planned, self._names) or 0) > 0.5
        return pair.history(self._group.check).mostly_passes and not mostly_passes_now

    def max_drop(self) -> Reading:
        return drop_reading(self._tests.rates.get(id(self._group)), self._limit)

    def max_score_drop(self) -> Reading:
        return drop_reading(self._tests.scores.get(id(self._group)), self._limit)


def at_least(limit: float, actual: float, worst: float, best: float, detail: str = "") -> Reading:
    """`worst` and `best` are what the figure could have been if the errors had been answers."""
    if worst >= limit - EPSILON:
        return actual, "pass", ""
    return (actual, "fail", detail) if best < limit - EPSILON else (actual, "inconclusive", "errors decide it")


def drop_reading(drop: Drop | None, limit: float) -> Reading:
    if drop is None:
        return None, "not evaluated", "no baseline"
    if drop.is_regression:
        return drop.size, "fail", "with the further samples counted" if drop.look > 1 else ""
    return drop.size, "pass", "" if drop.size <= limit + EPSILON else "over the limit, but within noise"
