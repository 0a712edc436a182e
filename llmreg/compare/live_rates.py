"""Whether a change lowered a group's pass rate or score, judged against the old version run live.

It goes in looks, each with more samples of every case. Today's samples are first held against the cases' records,
which costs no call to the old version and only decides whether to go on. When that shows a clear fall, the old
version is asked, and a test of the two live sides alone decides.
"""

from collections import Counter
from collections.abc import Callable
from statistics import median
from typing import NamedTuple

from llmreg.compare.drops import Drop, Measure, Wanted, case_score, is_widespread, several_fell
from llmreg.compare.pairing import Pair, status_on
from llmreg.compare.stats import Counts, paired_drop, paired_score_drop, rough_drop
from llmreg.results.record import Sample


class Look(NamedTuple):
    """Ending early saves calls and can never raise a false alarm, so these p-values were chosen by benchmark."""

    samples: int  # of each case, on each side
    go_on_by_record: float  # the test ends unless the p-value against the records is at most this
    go_on_by_old: float  # likewise against the old version, once that has been asked


LOOKS = (
    Look(1, 0.40, 1.0),
    Look(2, 0.18, 0.7),
    Look(3, 0.09, 0.5),
    Look(5, 0.04, 0.3),
    Look(8, 0.018, 0.12),
    Look(12, 0.01, 0.0),
)
# The p-value against the records at which the old version is asked.
_CLEAR_FALL = 0.001
# A suite, a tag, a check or a score is followed up only if its p-value is within this factor of its budget.
_NEAR_MISS_FACTOR = 3
# A case that passed at most this often on its record, and fails today, has nothing to lose, and is left out.
_HOPELESS_RATE = 0.1
# A case that passes less often than this, and than most of its group, says too little to be worth a second sample
# until the old version is asked.
_INFORMATIVE_RATE = 0.55
# A fall that is beyond noise but within `max_drop` is measured with this many samples before it is let pass.
_SAMPLES_TO_MEASURE_A_FALL = 5
_BEST_VALUE = 1.0  # a pass, or a full score

_RateTest = Callable[[Counter[Counts]], float]


class _Sum(NamedTuple):
    """Of passes, or of scores."""

    total: float
    samples: int

    @property
    def mean(self) -> float:
        return self.total / self.samples

    def plus(self, values: list[float | None]) -> "_Sum":
        known = [value for value in values if value is not None]
        return _Sum(self.total + sum(known), self.samples + len(known))


_NOTHING = _Sum(0, 0)


class _Case(NamedTuple):
    pair: Pair
    record: _Sum
    new: list[float | None]  # each sample's value, or None where it has none
    old: list[float | None]
    planned: int
    is_independent: bool  # of the cases that share one request, only the first is
    takes_one_sample: bool

    @property
    def usual_rate(self) -> float:
        return self.record.plus(self.new[:1]).mean

    def first(self, values: list[float | None], samples: int) -> list[float | None]:
        """One answer of a deterministic target stands for any number."""
        if self.pair.deterministic:
            return values[:1] * samples
        return values[: min(samples, self.planned) if self.takes_one_sample else samples]

    def lacks(self, values: list[float | None], samples: int) -> int:
        return (min(samples, 1) if self.takes_one_sample else samples) - len(values)


def _sparing_the_uninformative(cases: list[_Case]) -> list[_Case]:
    rates = {case.pair: case.usual_rate for case in cases if case.record.samples > 1}
    lowest = min(_INFORMATIVE_RATE, median(rates.values())) if rates else 0
    return [case._replace(takes_one_sample=True) if rates.get(case.pair, 1) < lowest else case for case in cases]


class LiveTest:
    """One measure of one group. `drop` is as far as the samples in the report take it, and `wanted` is what is next."""

    def __init__(
        self,
        pairs: list[Pair],
        check: str | None,
        measure: Measure,
        *,
        budget: float,
        tolerated: float,
        is_overall: bool,
        is_aggregate: bool,
        spread_level: float,
        errors_fail: bool,
    ) -> None:
        self._check, self._measure, self._errors_fail = check, measure, errors_fail
        self._budget, self._tolerated = budget, tolerated
        self._is_overall, self._is_aggregate, self._spread_level = is_overall, is_aggregate, spread_level
        self._size = len(pairs)
        first_with: dict[object, Pair] = {}
        cases = (
            self._case(pair, first_with.setdefault(pair.now.samples[0].draw or pair, pair) is pair)
            for pair in pairs
            if not pair.same_on_both_sides
        )
        self._cases = self._unspared = [case for case in cases if self._can_move(case)]
        if measure == "pass rate":
            self._cases = _sparing_the_uninformative(self._cases)
        self.wanted = Wanted({}, {})
        self.drop = Drop(0, 1, 0, tolerated, can_block=False)
        self._follow()

    def _follow(self) -> None:
        for index, look in enumerate(LOOKS):
            if self._wants_new(look) or not self._records_show_a_fall(look):
                return
            if self.drop.p <= _CLEAR_FALL or not self._is_overall or look is LOOKS[-1]:
                self._ask_old_version(LOOKS[index:])
                return

    def _ask_old_version(self, looks: tuple[Look, ...]) -> None:
        self._cases = self._unspared  # the size of the fall now counts, and that needs every case
        for look in looks:
            wants_new = self._wants_new(look)
            wants_old = self._want(self.wanted.old, {c.pair: c.lacks(c.old, look.samples) for c in self._cases})
            if wants_new or wants_old or not self._old_version_leaves_doubt(look):
                return

    def _wants_new(self, look: Look) -> bool:
        return self._want(self.wanted.new, {case.pair: case.lacks(case.new, look.samples) for case in self._cases})

    def _records_show_a_fall(self, look: Look) -> bool:
        """False too if the old version is wanted first, to fill in the records that are thinner than this look."""
        thin = {case.pair: case.lacks(case.old, look.samples - case.record.samples) for case in self._cases}
        if look is not LOOKS[0] or self._measure == "score":
            needed = thin
        else:  # until the rate looks down, a case that passes today is taken to pass on the old version too
            needed = {case.pair: thin[case.pair] for case in self._cases if 0 in case.new[: case.planned]}
        if self._want(self.wanted.old, needed):
            return False
        self.drop, falls = self._compare([self._deepened_record(case, look) for case in self._cases], look, rough_drop)
        bar = look.go_on_by_record if self._is_overall else self._budget * _NEAR_MISS_FACTOR
        if self.drop.p > bar or not several_fell(falls):  # a single case has a test of its own
            return False
        if self._tolerated and self.drop.is_well_within_tolerance:
            return False
        # Where the old side's answer may be a replay of the new one's, it is free and may take the case out.
        thin |= {case.pair: 1 for case in self._cases if case.pair.old_may_replay_new and not case.old}
        return not self._want(self.wanted.old, thin)

    def _deepened_record(self, case: _Case, look: Look) -> _Sum:
        if not (case.record.samples or case.old):
            return _Sum(_BEST_VALUE, 1)
        return case.record.plus(case.first(case.old, max(0, look.samples - case.record.samples)))

    def _old_version_leaves_doubt(self, look: Look) -> bool:
        old = [_NOTHING.plus(case.first(case.old, look.samples)) for case in self._cases]
        drop, falls = self._compare(old, look, paired_drop)
        self.drop = drop = drop._replace(can_block=not self._is_aggregate or is_widespread(falls, self._spread_level))
        if drop.is_regression or drop.p > look.go_on_by_old:
            return False
        if drop.p <= drop.level:
            return look.samples < _SAMPLES_TO_MEASURE_A_FALL and not drop.is_well_within_tolerance
        return True

    def _compare(self, before: list[_Sum], look: Look, test: _RateTest) -> tuple[Drop, list[float]]:
        """The fall from these sums to today's first samples, and the fall of each independent case."""
        total_fall, tested = 0.0, []
        for case, earlier in zip(self._cases, before, strict=True):
            now = _NOTHING.plus(case.first(case.new, max(look.samples, case.planned)))
            if earlier.samples and now.samples:
                total_fall += earlier.mean - now.mean
                if case.is_independent:
                    tested.append((earlier, now))
        falls = [earlier.mean - now.mean for earlier, now in tested]
        if self._measure == "score":
            p = paired_score_drop([-fall for fall in falls])
        else:
            p = test(Counter((int(old.total), old.samples, int(now.total), now.samples) for old, now in tested))
        level = self._budget / len(LOOKS)
        drop = Drop(total_fall / self._size, p, level, self._tolerated, look.samples, can_block=False)
        return drop, falls + [0.0] * (self._size - len(self._cases))

    @staticmethod
    def _want(side: dict[Pair, int], missing: dict[Pair, int]) -> bool:
        side.update((pair, more) for pair, more in missing.items() if more > 0)
        return bool(side)

    def _case(self, pair: Pair, is_independent: bool) -> _Case:
        # In the worst case, every error of the new version was a failure, and every error of the old one a pass.
        worst, best = (0.0, _BEST_VALUE) if self._errors_fail else (None, None)
        new, old = self._values(pair, pair.now.samples, worst), self._values(pair, pair.now.old_samples, best)
        return _Case(pair, self._record(pair), new, old, len(pair.now.planned), is_independent, pair.deterministic)

    def _record(self, pair: Pair) -> _Sum:
        record = pair.guide(self._check)
        if self._measure == "pass rate":
            return _Sum(*record)
        samples = pair.before.planned if pair.before and record.samples else []
        return _NOTHING.plus([case_score([each], pair.names_before(self._check), False) for each in samples])

    def _values(self, pair: Pair, samples: list[Sample], for_an_error: float | None) -> list[float | None]:
        names = pair.names_today(self._check)
        if self._measure == "score":
            return [
                for_an_error if status_on(sample, names) == "error" else case_score([sample], names, False)
                for sample in samples
            ]
        values = {"pass": 1.0, "fail": 0.0, "error": for_an_error}
        return [values.get(status_on(sample, names)) for sample in samples]

    def _can_move(self, case: _Case) -> bool:
        today = _NOTHING.plus(case.new[: case.planned])
        if not today.samples:
            return False
        is_hopeless = case.record.samples > 1 and case.record.mean <= _HOPELESS_RATE and not today.total
        return self._measure == "score" or not is_hopeless
