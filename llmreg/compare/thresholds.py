"""The suite's own rules, each as rule, limit, actual and verdict."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from llmreg.compare.evidence import Flip
from llmreg.compare.groups import Group
from llmreg.compare.pairing import Pair, status_on
from llmreg.compare.rates import EPSILON, Drop, RateTests, case_rate, case_score
from llmreg.core.text import some
from llmreg.results.summary import full_cost, latency_at, mean
from llmreg.suite.spec import CheckRules

RuleVerdict = Literal["pass", "fail", "inconclusive", "not evaluated"]
_Finding = tuple[float | None, RuleVerdict, str]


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
        for name in CheckRules.__struct_fields__:
            if (limit := getattr(whole.rules, name, None)) is None:
                continue
            for group in [whole] if name == "max_cost" else split[id(whole)]:
                found: _Finding = None, "not evaluated", "outside the selection"
                if group.pairs:
                    found = getattr(_Measure(group, limit, flipped, tests), name)()
                rules.append(Rule(group.label, name, limit, *found))
    return rules


class _Measure:
    """One method for each threshold. A rule fails only if it would fail however the errors had turned out."""

    def __init__(self, group: Group, limit: float, flipped: dict[Pair, list[Flip]], tests: RateTests) -> None:
        self._group, self._limit, self._flipped, self._tests = group, limit, flipped, tests
        self._names = frozenset((group.check,)) if group.check else None
        self._samples = [sample for pair in group.pairs for sample in pair.now.planned]

    def _at_least(self, worst: float | None, best: float | None, detail: str = "") -> _Finding:
        if worst is None or best is None:
            return None, "inconclusive", "no case here was checked"
        if worst >= self._limit - EPSILON:
            return worst, "pass", ""
        return (worst, "fail", detail) if best < self._limit - EPSILON else (worst, "inconclusive", "errors decide it")

    def _at_most(self, actual: float | None, unknown: str = "") -> _Finding:
        if actual is not None and actual > self._limit + EPSILON:
            return actual, "fail", ""
        return (actual, "inconclusive", unknown) if unknown else (actual, "pass", "")

    def _case_rates(self) -> Iterator[tuple[str, float, float]]:
        for pair in self._group.pairs:
            planned = pair.now.planned
            if pair.now.pass_rate is not None and (rate := case_rate(planned, self._names)) is not None:
                errors = sum(status_on(sample, self._names) == "error" for sample in planned)
                yield pair.now.case, rate, rate + errors / len(planned)

    def min_pass_rate(self) -> _Finding:
        rates = list(self._case_rates())
        return self._at_least(mean(worst for _, worst, _ in rates), mean(best for _, _, best in rates))

    def min_case_pass_rate(self) -> _Finding:
        rates = list(self._case_rates())
        under = some([case for case, _, best in rates if best < self._limit - EPSILON], 5)
        return self._at_least(min((r[1] for r in rates), default=None), min((r[2] for r in rates), default=None), under)

    def min_score(self) -> _Finding:
        scores = [[case_score(p.now.planned, self._names, each) for p in self._group.pairs] for each in (True, False)]
        worst = mean(score for score in scores[0] if score is not None)
        best = mean(max(1, self._limit) if score is None else score for score in scores[1])
        return self._at_least(worst, best, f"the mean of {len(scores[0]):,}")

    def max_error_rate(self) -> _Finding:
        errors = sum(status_on(s, self._names) == "error" if self._names else s.has_error for s in self._samples)
        rate = errors / len(self._samples)
        return rate, "inconclusive" if rate > self._limit + EPSILON else "pass", ""

    def max_p95_latency(self) -> _Finding:
        # A call that timed out has no latency, and leaving it out must not bring the figure under the limit.
        missing = sum(sample.latency is None for sample in self._samples)
        slow = sum(sample.latency is None or sample.latency > self._limit for sample in self._samples)
        unknown = f"{missing:,} samples have no latency" if missing and slow > 0.05 * (len(self._samples) - 1) else ""
        return self._at_most(latency_at(self._samples, 0.95), unknown)

    def max_cost(self) -> _Finding:
        if (cost := full_cost(self._samples)) is not None:
            return self._at_most(cost)
        known = sum(full_cost([sample]) or 0 for sample in self._samples)
        return self._at_most(known or None, "some costs are unknown; give the model a 'price', or return 'cost'")

    def max_newly_failing(self) -> _Finding:
        if not any(pair.before for pair in self._group.pairs):
            return None, "not evaluated", "no baseline"
        return self._at_most(sum(map(self._newly_fails, self._group.pairs)))

    def _newly_fails(self, pair: Pair) -> bool:
        if not any(flip.evidence != "flaky" for flip in self._flipped.get(pair, ())):
            return False
        passed, size = pair.history(self._group.check)
        return self._names is None or (passed * 2 > size and (case_rate(pair.now.planned, self._names) or 0) <= 0.5)

    def _drop(self, drop: Drop | None) -> _Finding:
        if drop is None:
            return None, "not evaluated", "no baseline"
        if drop.is_regression or drop.size <= self._limit + EPSILON:
            return drop.size, "fail" if drop.is_regression else "pass", ""
        return drop.size, "pass", f"within noise (p = {drop.p:.2g})"

    def max_drop(self) -> _Finding:
        return self._drop(self._tests.rates.get(id(self._group)))

    def max_score_drop(self) -> _Finding:
        return self._drop(self._tests.scores.get(id(self._group)))
