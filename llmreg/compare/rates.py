"""Whether a group's pass rate or score fell beyond noise, and whether more samples would tell.

A rate is tested at a few "looks": with one sample of each case, then with more for as long as it seems to be down.
This module holds cases against the baseline. Those whose old version can be run go to `live_rates`.
"""

from collections import Counter
from collections.abc import Iterator

from llmreg.compare.budget import GROUP_BUDGET, OVERALL_BUDGET
from llmreg.compare.drops import SPREAD_LEVEL, Drop, Measure, Wanted, case_score, is_widespread, several_fell
from llmreg.compare.groups import Group, threshold_for
from llmreg.compare.live_rates import LiveTest
from llmreg.compare.pairing import Pair, Tally, outcomes
from llmreg.compare.stats import Counts, paired_drop, paired_score_drop
from llmreg.results.summary import mean
from llmreg.suite.spec import Policy

# Samples of each case at each look, and the p-value under which the next look is worth its calls.
LOOKS = {1: 0.3, 2: 0.16, 3: 0.1, 5: 0.06, 8: 0.0}
# The share of a group's budget that is spent at each look but the last.
_EARLY_LOOK_SHARE = 0.025
# A suite, tag or check earns another look only when its p-value is within this factor of its level.
_NEAR_MISS_FACTOR = 2
# A class or a field with at most this many cases is cheap to sample again, and is followed as closely as a whole run.
_FEW_CASES = 50
# Among at most this many cases, a t-test at this level needs four or five to break, which chance rarely brings about.
_RARE_CASES, _SPREAD_LEVEL_IF_RARE = 20, 0.02
_TOLERANCES: dict[Measure, tuple[str, ...]] = {"pass rate": ("max_drop",), "score": ("max_score_drop", "max_drop")}


class RateTests:
    """The paired tests of one comparison. Every group and look draws on one budget, of which it may spend `share`."""

    def __init__(self, groups: list[Group], policy: Policy, errors_fail: bool, share: float = 1) -> None:
        self._policy, self._errors_fail = policy, errors_fail
        self.groups = [group for group in groups if any(pair.before or pair.is_live for pair in group.pairs)]
        whole_runs = [group for group in self.groups if group.kind == "run"]  # one for each target
        scored = [group for group in self.groups if group.has_scores or _asks_for_scores(group)]
        self._fresh = {
            pair: fresh
            for group in whole_runs
            for pair in group.pairs
            if pair.before and not pair.is_live and (fresh := pair.fresh) and not fresh[0].confirming
        }
        # Cases that sent one request share its answer, which counts once. A regraded copy does not count.
        self._draws: dict[Pair, object] = {
            pair: fresh[0].draw or pair for pair, fresh in self._fresh.items() if not pair.regraded
        }
        self._overall_share = share / max(1, len(whole_runs))
        self._share = share
        self._parts = {group.label: group for group in self.groups if group.kind == "part"}
        self._group_share = share / max(1, len(self.groups) - len(whole_runs) - len(self._parts) + len(scored))
        self.wanted = Wanted({}, {})  # more samples of every case in each group that looks down but is not settled
        self.awaiting_old: list[tuple[Group, Measure]] = []
        self._open: set[Drop] = set()  # the regressions that another look might yet clear
        self.rates: dict[int, Drop] = {}
        for group in self.groups:
            twin = next((run for run in whole_runs if _is_the_only_check(group, run)), None)
            self.rates[id(group)] = self.rates[id(twin)] if twin else self._test(group, "pass rate")
        self.scores = {id(group): self._test(group, "score") for group in scored}

    def drop_of(self, label: str) -> Drop | None:
        """That of a class or a field, if it was tested."""
        return self.rates[id(self._parts[label])] if label in self._parts else None

    def regressions(self, settled_only: bool = False) -> Iterator[tuple[Group, Measure, Drop]]:
        """Groups that are the same cases under another name, such as a suite's only check, are given once."""
        measures: dict[Measure, dict[int, Drop]] = {"pass rate": self.rates, "score": self.scores}
        seen = set()
        for group in self.groups:
            for measure, drops in measures.items():
                drop = drops.get(id(group))
                if drop and drop.is_regression and (group.kind == "part" or (drop.size, drop.p) not in seen):
                    seen.add((drop.size, drop.p))
                    if not (settled_only and drop in self._open):
                        yield group, measure, drop

    def _test(self, group: Group, measure: Measure) -> Drop:
        """Where only some cases have a live old version, each part has its own test, and the worse one stands."""
        live = [pair for pair in group.pairs if pair.is_live]
        stored = group._replace(pairs=[pair for pair in group.pairs if not pair.is_live]) if live else group
        drops = [self._live_drop(group, live, measure)] if live else []
        if any(pair.before for pair in stored.pairs):
            drops.append(self._rate_drop(stored) if measure == "pass rate" else self._score_drop(stored))
        return min(drops, key=lambda drop: (not drop.is_regression, drop.p))

    def _live_drop(self, group: Group, pairs: list[Pair], measure: Measure) -> Drop:
        test = LiveTest(
            pairs,
            group.check,
            measure,
            budget=self._budget(group, measure),
            tolerated=self._tolerated(group, measure),
            is_overall=(group.kind == "run" and measure == "pass rate") or _is_small_part(group),
            is_aggregate=self._is_aggregate(group),
            spread_level=_spread_level(group),
            errors_fail=self._errors_fail,
        )
        self.wanted.include(test.wanted)
        if test.wanted.old:
            self.awaiting_old.append((group, measure))
        return test.drop

    def _is_aggregate(self, group: Group) -> bool:
        """Whether it holds a case that may not block alone. A suite whose cases may has a test of its own too."""
        return any(self._policy.gate_of(suite) == "aggregate" for suite in {pair.now.suite for pair in group.pairs})

    def _budget(self, group: Group, measure: Measure) -> float:
        if group.kind == "run" and measure == "pass rate":
            return OVERALL_BUDGET * self._overall_share
        return group.budget * self._share if group.kind == "part" else GROUP_BUDGET * self._group_share

    def _level(self, group: Group, measure: Measure) -> float:
        """The level of the last look: the group's budget, less what the earlier looks spend."""
        return self._budget(group, measure) * (1 - _EARLY_LOOK_SHARE * (len(LOOKS) - 1))

    def _tolerated(self, group: Group, measure: Measure) -> float:
        """The group's own threshold, or else the mean of its cases' thresholds."""
        thresholds = _TOLERANCES[measure]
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
        level, tolerated = self._level(group, "pass rate"), self._tolerated(group, "pass rate")
        is_aggregate = self._is_aggregate(group)
        can_block = not is_aggregate or is_widespread(falls, _spread_level(group))
        drop = Drop(mean(falls) or 0, paired_drop(cases), level, tolerated, look, can_block)
        if drop.is_regression and drop.p <= level * _EARLY_LOOK_SHARE:
            return drop
        self._open.add(drop)
        if self._deserves_another_look(group, drop) and (not is_aggregate or several_fell(falls)):
            next_look = next(each for each in LOOKS if each > look)
            missing = {pair: next_look - len(self._fresh[pair]) for pair in _worth_resampling(group, independent)}
            self.wanted.include(Wanted({pair: more for pair, more in missing.items() if more > 0}, {}))
        return drop

    def _deserves_another_look(self, group: Group, drop: Drop) -> bool:
        if drop.look == max(LOOKS) or drop.is_well_within_tolerance:
            return False
        if group.kind == "run":
            return drop.p <= LOOKS[drop.look] * self._overall_share
        if group.kind == "part" and drop.p <= LOOKS[drop.look] * min(1, _FEW_CASES / len(group.pairs)) ** 2:
            return True
        return drop.p <= drop.level * _NEAR_MISS_FACTOR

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
        tolerated = self._tolerated(group, "score")
        return Drop(-(mean(changes.values()) or 0), p, self._level(group, "score"), tolerated)


def _worth_resampling(group: Group, independent: set[Pair]) -> Iterator[Pair]:
    """Against a baseline of one sample, further samples of a case add too little."""
    for pair in group.pairs:
        if pair.resamplable and pair in independent and pair.history(group.check).samples > 1:
            yield pair


def _is_the_only_check(group: Group, run: Group) -> bool:
    """Then its test would be the run's over again, at a stricter level."""
    if group.kind != "check" or group.rules or group.pairs != run.pairs or not all(p.is_live for p in run.pairs):
        return False
    samples = (sample for pair in run.pairs for sample in (*pair.now.samples, *pair.now.old_samples))
    return all(len(sample.checks) == 1 for sample in samples)


def _spread_level(group: Group) -> float:
    """A change that only moves mistakes to other cases would pass the usual level in one of many classes by chance."""
    if group.kind != "part":
        return SPREAD_LEVEL
    return max(group.budget, _SPREAD_LEVEL_IF_RARE) if len(group.pairs) <= _RARE_CASES else group.budget


def _is_small_part(group: Group) -> bool:
    return group.kind == "part" and len(group.pairs) <= _FEW_CASES


def _asks_for_scores(group: Group) -> bool:
    return getattr(group.rules, "max_score_drop", None) is not None
