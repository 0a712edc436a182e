"""Whether a group's pass rate or score fell beyond noise, and whether more samples would tell."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from llmreg.compare.groups import Group, setting
from llmreg.compare.pairing import Names, Pair, outcomes, status_on
from llmreg.compare.stats import Counts, paired_drop, paired_score_drop
from llmreg.results.record import Sample
from llmreg.results.summary import mean
from llmreg.suite.spec import Policy

# With evidence.CASE_BUDGET these make up the 5% of false alarms.
OVERALL_BUDGET, GROUP_BUDGET = 0.015, 0.007
# Samples of each case at each look, and the p-value under which the next look is worth its calls.
LOOKS = {1: 0.3, 2: 0.16, 3: 0.1, 5: 0.06, 8: 0.0}
_EARLY_SHARE = 0.025  # of a group's budget, spent at each look but the last
EPSILON = 1e-9


class Drop(NamedTuple):
    """A paired comparison of one group. `size` is the mean fall over its cases; a replayed one has not moved."""

    size: float
    p: float
    level: float
    tolerated: float
    depth: int = 1

    @property
    def is_regression(self) -> bool:
        return self.p <= self.level and self.size > self.tolerated + EPSILON

    @property
    def is_certain(self) -> bool:
        """Whether it is a regression at a look that need not be the last."""
        return self.is_regression and self.p <= self.level * _EARLY_SHARE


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
        self._fresh = {
            pair: fresh
            for group in self.groups
            if group.kind == "run"
            for pair in group.pairs
            if pair.before and (fresh := pair.fresh) and not fresh[0].confirming
        }
        # Cases that sent one request share its answer, which counts once. A regraded copy does not count.
        self._draws: dict[Pair, object] = {
            pair: fresh[0].draw or pair for pair, fresh in self._fresh.items() if not pair.regraded
        }
        self._scored = [group for group in self.groups if group.has_scores or _asks_for_scores(group)]
        overall = sum(group.kind == "run" for group in self.groups)
        self._overall_share = 1 / max(1, overall)
        self._group_share = 1 / max(1, len(self.groups) - overall + len(self._scored))
        self.rates = {id(group): self._rate_drop(group) for group in self.groups}
        self.scores = {id(group): self._score_drop(group) for group in self._scored}

    def regressions(self) -> Iterator[tuple[Group, str, Drop]]:
        """Groups that are the same cases under another name, such as a suite's only check, are given once."""
        seen = set()
        for group in self.groups:
            for what, drops in (("pass rate", self.rates), ("score", self.scores)):
                if (drop := drops.get(id(group))) and drop.is_regression and (drop.size, drop.p) not in seen:
                    seen.add((drop.size, drop.p))
                    yield group, what, drop

    def wanted(self) -> dict[Pair, int]:
        """More samples of every case in each group that looks down but is not yet settled."""
        more: dict[Pair, int] = {}
        for group in self.groups:
            drop = self.rates[id(group)]
            # A part of the suite earns more samples only once it is all but a regression.
            worth = LOOKS[drop.depth] * self._overall_share if group.kind == "run" else drop.level * 2
            if drop.depth < max(LOOKS) and drop.p <= worth and drop.size > drop.tolerated / 2 and not drop.is_certain:
                look = next(look for look in LOOKS if look > drop.depth)
                for pair, fresh in self._deepenable(group, self._witnesses(group)):
                    if len(fresh) < look:
                        more[pair] = max(more.get(pair, 0), look - len(fresh))
        return more

    def _level(self, group: Group, score: bool = False) -> float:
        overall = group.kind == "run" and not score
        budget = OVERALL_BUDGET * self._overall_share if overall else GROUP_BUDGET * self._group_share
        return budget * (1 - _EARLY_SHARE * (len(LOOKS) - 1))

    def _tolerated(self, group: Group, *names: str) -> float:
        for name in names:
            if (own := getattr(group.rules, name, None)) is not None:
                return float(own)
        if not (self._policy.run or self._policy.suites):
            return 0
        return mean(setting(self._policy, pair.now, group.check, *names) or 0 for pair in group.pairs) or 0

    def _witnesses(self, group: Group) -> set[Pair]:
        """The cases that go into the group's test: the first of those with each draw."""
        draws = self._draws
        return set({draws[pair]: pair for pair in reversed(group.pairs) if pair in draws}.values())

    def _deepenable(self, group: Group, witnesses: set[Pair]) -> Iterator[tuple[Pair, list[Sample]]]:
        for pair in group.pairs:
            if pair.resamplable and pair in witnesses and pair.history(group.check)[1] > 1:
                yield pair, self._fresh[pair]

    def _rate_drop(self, group: Group) -> Drop:
        """Suspects have more samples than the rest, so each case gives only as many as all of them have."""
        witnesses = self._witnesses(group)
        fewest = min((len(fresh) for _, fresh in self._deepenable(group, witnesses)), default=1)
        depth = max(look for look in LOOKS if look <= fewest)
        cases: Counter[Counts] = Counter()
        falls = []
        for pair in group.pairs:
            passed, size = pair.history(group.check)
            fresh = self._fresh.get(pair)
            if size and (not fresh or (passed == size and len(fresh) == 1 and fresh[0].status == "pass")):
                falls.append(0.0)
            elif size and fresh:
                reach = depth if size > 1 and pair in witnesses else 0
                taken = [sample for index, sample in enumerate(fresh) if index < reach or not sample.confirming]
                if seen := outcomes(taken, pair.names(group.check), self._errors_fail):
                    falls.append(passed / size - sum(seen) / len(seen))
                    if pair in witnesses:
                        cases[passed, size, sum(seen), len(seen)] += 1
        return Drop(mean(falls) or 0, paired_drop(cases), self._level(group), self._tolerated(group, "max_drop"), depth)

    def _score_drop(self, group: Group) -> Drop:
        changes: dict[Pair, float] = {}
        for pair in group.pairs:
            earlier = pair.before.planned if pair.before else []
            before = case_score(earlier, pair.names_before(group.check), errors_fail=False)
            planned = [sample for sample in self._fresh.get(pair, ()) if not sample.confirming]
            now = case_score(planned, pair.names(group.check), self._errors_fail) if planned else before
            if before is not None and now is not None:
                changes[pair] = now - before
        witnesses = self._witnesses(group)
        p = paired_score_drop([change for pair, change in changes.items() if pair in witnesses])
        tolerated = self._tolerated(group, "max_score_drop", "max_drop")
        return Drop(-(mean(changes.values()) or 0), p, self._level(group, score=True), tolerated)


def _asks_for_scores(group: Group) -> bool:
    return getattr(group.rules, "max_score_drop", None) is not None
