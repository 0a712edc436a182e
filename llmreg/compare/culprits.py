"""Finding the smallest set of edits whose undoing restores a broken case. docs/blame.md measures the method.

The search makes no call. It yields the samples that it wants, and is given their outcomes through `record`.
It narrows the edits down by delta debugging, with a cheap sequential test at each step. Since those tests can err,
a set is named only after it has beaten today's version on samples that played no part in choosing it.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from enum import StrEnum, auto
from typing import NamedTuple, TypeVar

from llmreg.compare.pairing import Tally
from llmreg.compare.stats import fisher

Undone = frozenset[int]  # the edits that a version lacks, by their numbers
TODAY: Undone = frozenset()
# Series 0 is free where the cache holds it, but its answers may be days old, so it only guides the search.
_SERIES_WITH_THE_RUN = 1  # today's side of it starts with the run's outcomes

# The p-value, by Fisher's test, that confirms a set of edits. Starting a search names nothing, so needs less.
_CONFIRMING_LEVEL, _STARTING_LEVEL = 0.005, 0.02
# A set that is confirmed still does not restore a case if it falls short of the old version at this p-value.
_SHORTFALL_LEVEL = 0.01
# A step of the search is decided at these odds. A search that ends in nothing is made again with the next.
_ODDS_BY_ATTEMPT = (15, 200, 3000)
_MOST_SAMPLES_IN_A_STEP = 30
_MOST_SAMPLES_A_SIDE = 40
# A comparison is given up when one side's wrong outcomes outnumber its right ones by this much. A case that is only
# tried on another's culprit is given up sooner, since it then gets a search of its own.
_HOPELESS_LEAD, _HOPELESS_LEAD_ON_A_GUESS = 5, 2
# Edits that only work together, such as a new name and its use, are taken out in pairs, from sets of up to this size.
_LARGEST_SET_FOR_PAIRS = 8
_MOST_SETS_FOR_A_CASE = 3
# Showing that a large set has nothing to spare takes several steps for each edit, so it is given up at this many.
_MOST_VERSIONS_FOR_A_CASE = 200

# For the forecast: the samples that a case with a clear break takes, as benchmarks/blame.py measures them.
_USUAL_SAMPLES_TO_CONFIRM, _USUAL_SAMPLES_TO_HALVE, _USUAL_SAMPLES_TO_FOLLOW = 24, 4, 6
_USUAL_SAMPLES_OF_A_TEST = 3


class Suspect(NamedTuple):
    """A broken case."""

    edits: tuple[int, ...]  # those that can reach it
    deterministic: bool = False
    confirmed_by: Sequence[bool] = ()  # today's outcomes, if the gate confirmed the break with them


class Wanted(NamedTuple):
    """Samples of one version. Those of different series must be separate draws."""

    undone: Undone
    series: int
    samples: dict[int, range]  # for each case, their numbers within the series


class Restored(NamedTuple):
    undone: Undone
    today: Tally
    without: Tally  # with those edits undone
    is_smallest: bool  # false if narrowing it down was given up


class Doubt(StrEnum):
    """Why no culprit is named for a case."""

    NO_EDITS = auto()
    PASSES_TODAY = auto()
    OLD_FAILS = auto()  # with every edit undone
    DOES_NOT_LOAD = auto()
    TOO_NOISY = auto()
    STOPPED = auto()


T = TypeVar("T")
Steps = Generator[Wanted, None, T]


def usual_samples(suspects: Sequence[Suspect]) -> int:
    """What a search takes if one edit clearly broke all the cases."""
    searchable = [suspect for suspect in suspects if suspect.edits]
    if not searchable:
        return 0
    halvings = math.ceil(math.log2(len(searchable[0].edits)))
    samples = _USUAL_SAMPLES_TO_CONFIRM + _USUAL_SAMPLES_TO_HALVE * halvings
    samples += _USUAL_SAMPLES_TO_FOLLOW * (len(searchable) - 1)
    if all(suspect.deterministic for suspect in searchable):
        return math.ceil(samples / _USUAL_SAMPLES_OF_A_TEST)
    return samples


class Search:
    """Cases are numbered by their place in `suspects`. If it is dropped, it keeps what it has confirmed."""

    def __init__(self, suspects: Sequence[Suspect]) -> None:
        self.suspects = suspects
        # A case has several sets if its edits only break it together, so that undoing any one of the sets is enough.
        self.restored: dict[int, list[Restored]] = {}
        self._doubts = {case: Doubt.NO_EDITS for case, suspect in enumerate(suspects) if not suspect.edits}
        # For each case, by version and series.
        self._outcomes: list[dict[Undone, dict[int, list[bool]]]] = [
            defaultdict(lambda: defaultdict(list)) for _ in suspects
        ]
        self._unusable: list[set[Undone]] = [set() for _ in suspects]
        self._passing_version: dict[int, Undone] = {}  # what a restored case is expected to match
        self._last_series = [_SERIES_WITH_THE_RUN] * len(suspects)
        for case, suspect in enumerate(suspects):
            self.record(case, TODAY, _SERIES_WITH_THE_RUN, suspect.confirmed_by)

    def record(self, case: int, undone: Undone, series: int, passed: Iterable[bool]) -> None:
        self._outcomes[case][undone][series].extend(passed)

    def record_unusable(self, case: int, undone: Undone) -> None:
        """This mix of old and new does not load."""
        self._unusable[case].add(undone)

    def doubt(self, case: int) -> Doubt | None:
        return None if case in self.restored else self._doubts.get(case, Doubt.STOPPED)

    def tally(self, case: int, undone: Undone, series: int | None = None) -> Tally:
        """Of one series, or of all."""
        outcomes = self._outcomes[case][undone]
        return Tally.of([*itertools.chain(*outcomes.values())] if series is None else outcomes[series])

    def steps(self) -> Steps[None]:
        """One case is searched, and the others are first tried on what it finds."""
        for case in range(len(self.suspects)):
            if self.doubt(case) is Doubt.STOPPED:
                yield from self._search(case)
                yield from self._share([found.undone for found in self.restored.get(case, ())])

    def _search(self, case: int) -> Steps[None]:
        edits, series = self.suspects[case].edits, 0
        if not self.suspects[case].deterministic:
            # The run's samples made the case a suspect, so they may make a flaky one look broken.
            self._outcomes[case][TODAY].pop(_SERIES_WITH_THE_RUN, None)
            series = self._new_series(case)
        if not (yield from self._compare({case: series}, frozenset(edits), _STARTING_LEVEL, _HOPELESS_LEAD)):
            self._doubts[case] = self._why_no_difference(case)
            return
        self._passing_version[case] = frozenset(edits)
        while found := (yield from self._find(case, edits)):
            self.restored.setdefault(case, []).append(found)
            edits = tuple(edit for edit in edits if edit not in found.undone)
            if not edits or len(self.restored[case]) == _MOST_SETS_FOR_A_CASE:
                return
            if not (yield from self._seems_restored(case, edits, _ODDS_BY_ATTEMPT[1])):
                return
        self._doubts[case] = self._why_no_difference(case)

    def _why_no_difference(self, case: int) -> Doubt:
        old = frozenset(self.suspects[case].edits)
        if {old, TODAY} & self._unusable[case]:
            return Doubt.DOES_NOT_LOAD
        if self.tally(case, TODAY).mostly_passes:
            return Doubt.PASSES_TODAY
        return Doubt.TOO_NOISY if self.tally(case, old).mostly_passes else Doubt.OLD_FAILS

    def _find(self, case: int, edits: Sequence[int]) -> Steps[Restored | None]:
        for odds in _ODDS_BY_ATTEMPT:
            if not (yield from self._seems_restored(case, edits, odds)):
                continue
            smallest = yield from self._shrink(case, edits, odds)
            if (
                len(smallest) > 1
            ):  # a harmless edit stays in the set if one test erred, and confirming would not show it
                smallest = yield from self._shrink(case, smallest, _ODDS_BY_ATTEMPT[-1])
            undone, series = frozenset(smallest), self._new_series(case)
            confirmed = yield from self._compare({case: series}, undone, _CONFIRMING_LEVEL, _HOPELESS_LEAD)
            old = self.tally(case, self._passing_version[case])
            if confirmed and fisher(*old, *self.tally(case, undone)) > _SHORTFALL_LEVEL:
                return self._evidence(case, undone, series)
            if self.tally(case, TODAY).mostly_passes:
                break
        return None

    def _shrink(self, case: int, edits: Sequence[int], odds: float) -> Steps[Sequence[int]]:
        """Undoing `edits` restores the case. Returns some of them that do too, and of which none can be spared."""
        while True:
            for fewer in _smaller_sets(edits):
                if self._has_tried_enough(case):
                    return edits
                if (yield from self._seems_restored(case, fewer, odds)):
                    edits = fewer
                    break
            else:
                return edits

    def _has_tried_enough(self, case: int) -> bool:
        return len(self._outcomes[case].keys() | self._unusable[case]) >= _MOST_VERSIONS_FOR_A_CASE

    def _seems_restored(self, case: int, edits: Sequence[int], odds: float) -> Steps[bool]:
        """Wald's sequential test of whether the case passes as often as on the old version, or as seldom as today."""
        undone = frozenset(edits)
        high, low = (_rate(self.tally(case, side)) for side in (self._passing_version[case], TODAY))
        if high <= low:
            return False
        for_a_pass, for_a_failure = math.log(high / low), math.log((1 - low) / (1 - high))
        while undone not in self._unusable[case]:
            seen = self.tally(case, undone)
            weight = seen.passes * for_a_pass - seen.failures * for_a_failure
            most = 1 if self.suspects[case].deterministic else _MOST_SAMPLES_IN_A_STEP
            if abs(weight) >= math.log(odds) or seen.samples >= most:
                return weight > 0
            soonest = min((math.log(odds) - weight) / for_a_pass, (math.log(odds) + weight) / for_a_failure)
            yield Wanted(undone, 0, {case: self._next(case, undone, 0, min(math.ceil(soonest), most - seen.samples))})
        return False

    def _share(self, culprits: list[Undone]) -> Steps[None]:
        """Try the open cases on one case's culprits. Each case needs its own evidence."""
        cases = [case for case in range(len(self.suspects)) if self.doubt(case) is Doubt.STOPPED]
        for undone in culprits:
            # The run's failures serve as today's side only where the gate has shown that they were not bad luck.
            series = {
                case: _SERIES_WITH_THE_RUN if self.suspects[case].confirmed_by else self._new_series(case)
                for case in cases
                if undone <= set(self.suspects[case].edits)
            }
            for case in (yield from self._compare(series, undone, _CONFIRMING_LEVEL, _HOPELESS_LEAD_ON_A_GUESS)):
                found: Restored | None = self._evidence(case, undone, series[case])
                if len(undone) > 1:  # this case may need only some of them
                    found = yield from self._narrowed(case, undone, series[case])
                if found:
                    self.restored.setdefault(case, []).append(found)

    def _narrowed(self, case: int, undone: Undone, series: int) -> Steps[Restored | None]:
        self._passing_version[case] = undone
        smallest = frozenset((yield from self._shrink(case, sorted(undone), _ODDS_BY_ATTEMPT[1])))
        if smallest != undone:
            series = self._new_series(case)
            if not (yield from self._compare({case: series}, smallest, _CONFIRMING_LEVEL, _HOPELESS_LEAD)):
                return None
        return self._evidence(case, smallest, series)

    def _compare(self, series: dict[int, int], undone: Undone, level: float, hopeless: int) -> Steps[list[int]]:
        """The cases that pass with these edits undone, and clearly more often than today. Each has its own series."""
        better, open_cases = [], dict(series)
        while open_cases:
            wanted: dict[tuple[Undone, int], dict[int, range]] = defaultdict(dict)
            for case, number in list(open_cases.items()):
                without, today = self.tally(case, undone, number), self.tally(case, TODAY, number)
                is_usable = not {undone, TODAY} & self._unusable[case]
                more = _more_to_compare(without, today, self.suspects[case].deterministic, level, hopeless)
                if not is_usable or more is None or not any(more):
                    del open_cases[case]
                    if is_usable and more is not None:
                        better.append(case)
                    continue
                for side, samples in zip((undone, TODAY), more, strict=True):
                    if samples:
                        wanted[side, number][case] = self._next(case, side, number, samples)
            for (side, number), numbers in wanted.items():
                yield Wanted(side, number, numbers)
        return better

    def _next(self, case: int, undone: Undone, series: int, samples: int) -> range:
        drawn = len(self._outcomes[case][undone][series])
        return range(drawn, drawn + samples)

    def _new_series(self, case: int) -> int:
        self._last_series[case] += 1
        return self._last_series[case]

    def _evidence(self, case: int, undone: Undone, series: int) -> Restored:
        is_smallest = len(undone) == 1 or not self._has_tried_enough(case)
        return Restored(undone, self.tally(case, TODAY, series), self.tally(case, undone, series), is_smallest)


def _smaller_sets(edits: Sequence[int]) -> Iterator[Sequence[int]]:
    """The halves, then each quarter and all but each quarter, and so on down to single edits."""
    size = len(edits)
    while size > 1:
        size = math.ceil(size / 2)
        pieces = [edits[start : start + size] for start in range(0, len(edits), size)]
        rests = ([edit for edit in edits if edit not in piece] for piece in pieces)
        yield from rests
        yield from pieces
    if 2 < len(edits) <= _LARGEST_SET_FOR_PAIRS:
        yield from itertools.combinations(edits, len(edits) - 2)


def _rate(seen: Tally) -> float:
    """Laplace's estimate, which is never 0 or 1."""
    return (seen.passes + 1) / (seen.samples + 2)


def _more_to_compare(
    without: Tally, today: Tally, deterministic: bool, level: float, hopeless: int
) -> tuple[int, int] | None:
    """How many more samples each side needs: none once the difference is shown. None if it will not be."""
    if deterministic:
        if without.failures or today.passes:
            return None
        return (0, int(not today.samples)) if without.samples else (1, 0)
    if without.mostly_passes and not today.mostly_passes and fisher(*without, *today) <= level:
        return 0, 0
    if max(without.failures - without.passes, today.passes - today.failures) >= hopeless:
        return None
    if without.samples >= _MOST_SAMPLES_A_SIDE:
        return None
    # Two at a time, on the side that has fewer. One that cannot go on is found before the other is paid for.
    return (2, 0) if without.samples <= today.samples else (0, 2)
