"""Whether a group's pass rate or score fell beyond noise, and whether more samples would tell.

A rate is tested at a few "looks": with one sample of each case, then with more for as long as it seems to be down.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

from llmreg.compare.groups import Group, threshold_for
from llmreg.compare.pairing import Names, Pair, Tally, outcomes, status_on
from llmreg.compare.stats import EPSILON, Counts, paired_drop, paired_score_drop
from llmreg.results.record import Sample
from llmreg.results.summary import mean
from llmreg.suite.spec import Policy

# With evidence.CASE_BUDGET these make up the 5% of false alarms.
OVERALL_BUDGET = 0.015  # for the pass rate of the whole run
GROUP_BUDGET = 0.007  # shared by the rates of suites, tags and checks, and by all scores
# Samples of each case at each look, and the p-value under which the next look is worth its calls.
LOOKS = {1: 0.3, 2: 0.16, 3: 0.1, 5: 0.06, 8: 0.0}
# The share of a group's budget that is spent at each look but the last.
_EARLY_LOOK_SHARE = 0.025
# A suite, tag or check earns another look only when its p-value is within this factor of its level.
_NEAR_MISS_FACTOR = 2
# A fall that is under this share of what `max_drop` tolerates is not worth another look.
_SHARE_OF_TOLERATED = 0.5

Measure = Literal["pass rate", "score"]


class Drop(NamedTuple):
    """A paired comparison of one group. `size` is the mean fall over its cases; a replayed one has not moved."""

    size: float
    p: float
    level: float
    tolerated: float
    look: int = 1

    @property
    def exceeds_tolerance(self) -> bool:
        return self.size > self.tolerated + EPSILON

    @property
    def is_regression(self) -> bool:
        return self.p <= self.level and self.exceeds_tolerance

    @property
    def is_certain(self) -> bool:
        """Whether it is a regression at a look that need not be the last."""
        return self.is_regression and self.p <= self.level * _EARLY_LOOK_SHARE


def case_rate(samples: list[Sample], names: Names) -> float | None:
    """Errors stay in the denominator."""
    statuses = [status for sample in samples if (status := status_on(sample, names)) != "unchecked"]
    return statuses.count("pass") / len(statuses) if statuses else None


def case_score(samples: list[Sample], names: Names, errors_fail: bool = True) -> float | None:
    """A sample that could not be scored counts as 0, so it never raises a mean."""
    scores = (check.score for sample in samples for check in sample.checks if check.name in (names or ()))
    return mean(score or 0 for score in scores if errors_fail or score is not None)


class RateTests:
    """The paired tests of one comparison. Every group and look draws on one budget."""

    def __init__(self, groups: list[Group], policy: Policy, errors_fail: bool) -> None:
        self._policy, self._errors_fail = policy, errors_fail
        self.groups = [group for group in groups if any(pair.before for pair in group.pairs)]
        whole_runs = [group for group in self.groups if group.kind == "run"]  # one for each target
        scored = [group for group in self.groups if group.has_scores or _asks_for_scores(group)]
        self._fresh = {
            pair: fresh
            for group in whole_runs
            for pair in group.pairs
            if pair.before and (fresh := pair.fresh) and not fresh[0].confirming
        }
        # Cases that sent one request share its answer, which counts once. A regraded copy does not count.
        self._draws: dict[Pair, object] = {
            pair: fresh[0].draw or pair for pair, fresh in self._fresh.items() if not pair.regraded
        }
        self._overall_share = 1 / max(1, len(whole_runs))
        self._group_share = 1 / max(1, len(self.groups) - len(whole_runs) + len(scored))
        self.rates = {id(group): self._rate_drop(group) for group in self.groups}
        self.scores = {id(group): self._score_drop(group) for group in scored}

    def regressions(self) -> Iterator[tuple[Group, Measure, Drop]]:
        """Groups that are the same cases under another name, such as a suite's only check, are given once."""
        measures: dict[Measure, dict[int, Drop]] = {"pass rate": self.rates, "score": self.scores}
        seen = set()
        for group in self.groups:
            for measure, drops in measures.items():
                drop = drops.get(id(group))
                if drop and drop.is_regression and (drop.size, drop.p) not in seen:
                    seen.add((drop.size, drop.p))
                    yield group, measure, drop

    def wanted(self) -> dict[Pair, int]:
        """More samples of every case in each group that looks down but is not yet settled."""
        more: dict[Pair, int] = {}
        for group in self.groups:
            drop = self.rates[id(group)]
            if not self._deserves_another_look(group, drop):
                continue
            next_look = next(look for look in LOOKS if look > drop.look)
            for pair in _worth_resampling(group, self._independent_cases(group)):
                missing = next_look - len(self._fresh[pair])
                if missing > 0:
                    more[pair] = max(more.get(pair, 0), missing)
        return more

    def _deserves_another_look(self, group: Group, drop: Drop) -> bool:
        if drop.look == max(LOOKS) or drop.is_certain or drop.size <= drop.tolerated * _SHARE_OF_TOLERATED:
            return False
        if group.kind == "run":
            return drop.p <= LOOKS[drop.look] * self._overall_share
        return drop.p <= drop.level * _NEAR_MISS_FACTOR

    def _level(self, group: Group, measure: Measure) -> float:
        """The level of the last look: the group's budget, less what the earlier looks spend."""
        if group.kind == "run" and measure == "pass rate":
            budget = OVERALL_BUDGET * self._overall_share
        else:
            budget = GROUP_BUDGET * self._group_share
        return budget * (1 - _EARLY_LOOK_SHARE * (len(LOOKS) - 1))

    def _tolerated(self, group: Group, *thresholds: str) -> float:
        """The group's own value of the first of these that it sets, or else the mean of its cases' values."""
        for name in thresholds:
            if (own := getattr(group.rules, name, None)) is not None:
                return float(own)
        if not (self._policy.run or self._policy.suites):
            return 0
        return mean(threshold_for(self._policy, pair.now, group.check, *thresholds) or 0 for pair in group.pairs) or 0

    def _independent_cases(self, group: Group) -> set[Pair]:
        """The cases that go into the group's test: of those that share a draw, only the first."""
        first_with: dict[object, Pair] = {}
        for pair in group.pairs:
            if pair in self._draws:
                first_with.setdefault(self._draws[pair], pair)
        return set(first_with.values())

    def _rate_drop(self, group: Group) -> Drop:
        """Suspects have more samples than the rest, so each case gives only as many as all of them have."""
        independent = self._independent_cases(group)
        fewest = min((len(self._fresh[pair]) for pair in _worth_resampling(group, independent)), default=1)
        look = max(look for look in LOOKS if look <= fewest)
        cases: Counter[Counts] = Counter()
        falls = []
        for pair in group.pairs:
            before, fresh = pair.history(group.check), self._fresh.get(pair)
            if not before.samples:
                continue
            if not fresh or (not before.failures and len(fresh) == 1 and fresh[0].status == "pass"):
                falls.append(0.0)  # it was replayed, or it passes as it always did
                continue
            usable = look if before.samples > 1 and pair in independent else 0
            taken = [sample for index, sample in enumerate(fresh) if index < usable or not sample.confirming]
            now = Tally.of(outcomes(taken, pair.names(group.check), self._errors_fail))
            if now.samples:
                falls.append(before.rate - now.rate)
                if pair in independent:
                    cases[*before, *now] += 1
        level, tolerated = self._level(group, "pass rate"), self._tolerated(group, "max_drop")
        return Drop(mean(falls) or 0, paired_drop(cases), level, tolerated, look)

    def _score_drop(self, group: Group) -> Drop:
        changes: dict[Pair, float] = {}
        for pair in group.pairs:
            earlier = pair.before.planned if pair.before else []
            before = case_score(earlier, pair.names_before(group.check), errors_fail=False)
            planned = [sample for sample in self._fresh.get(pair, ()) if not sample.confirming]
            now = case_score(planned, pair.names(group.check), self._errors_fail) if planned else before
            if before is not None and now is not None:
                changes[pair] = now - before
        independent = self._independent_cases(group)
        p = paired_score_drop([change for pair, change in changes.items() if pair in independent])
        tolerated = self._tolerated(group, "max_score_drop", "max_drop")
        return Drop(-(mean(changes.values()) or 0), p, self._level(group, "score"), tolerated)


def _worth_resampling(group: Group, independent: set[Pair]) -> Iterator[Pair]:
    """Against a baseline of one sample, further samples of a case add too little."""
    for pair in group.pairs:
        if pair.resamplable and pair in independent and pair.history(group.check).samples > 1:
            yield pair


def _asks_for_scores(group: Group) -> bool:
    return getattr(group.rules, "max_score_drop", None) is not None
