"""Telling a broken case from a flaky one. docs/gate.md describes the method and measures it.

A suspect is a case, or one check of it, that mostly passed in the baseline and fails now. It is sampled again until
Fisher's exact test confirms the break, or until it has passed too often for that to happen.
"""

import math
from functools import cache
from typing import Literal, NamedTuple

from llmreg.checks.grading import CAP_CHECK
from llmreg.compare.budget import CASE_BUDGET
from llmreg.compare.pairing import Names, Pair, Tally, outcomes, status_on
from llmreg.compare.parts import parts_of
from llmreg.compare.stats import fisher

Evidence = Literal["confirmed", "flaky", "unconfirmed"]
STRONGEST_FIRST: tuple[Evidence, ...] = ("confirmed", "unconfirmed", "flaky")

# A baseline takes this many samples of a case, and this many decide a case that has to pass.
BEST_OF = 5

# Counts are whole numbers, so Fisher's test raises fewer false alarms than its level allows, and the level can be a
# tenth higher. tests/test_statistics.py works out the exact chance, and holds it within the budget.
_LEVEL_ALLOWANCE = 1.1
# The budget is split at least this many ways, because a flaky case can look steady in a lucky baseline.
_FEWEST_RISKY_CASES = 5
# With fewer baseline samples than this, nothing shows that a case is steady.
_SAMPLES_TO_SHOW_STEADY = 5
# A baseline with f failures is tested at the level divided by 1 + this * f squared. A flawless baseline so gets nearly
# the whole level, and all the baselines that one case could have had stay within its share together.
_BASELINE_FAILURE_PENALTY = 15

# One or two failures never confirm a break, however deep the baseline is.
_FEWEST_FAILURES = 3
# A suspect may be sampled this often. The limit is raised towards the second figure as far as is needed to confirm a
# broken case that passes now and then.
_USUAL_SAMPLE_LIMIT = 64
_GREATEST_SAMPLE_LIMIT = 120
_STRAY_PASSES = 2
# A suspect is given up early when it passes more often than a case at this fraction of the highest confirmable rate
# would, by one standard deviation plus the slack. Giving up saves calls, and can never raise a false alarm.
_GIVE_UP_RATE_FRACTION = 0.9
_GIVE_UP_SLACK = 0.6
# Resampling a case ends after this many of its further samples were errors.
MOST_ERRORS = 3


class Flip(NamedTuple):
    """A case, or one of its checks, that passed in the baseline and fails now."""

    check: str | None
    evidence: Evidence
    before: Tally
    now: Tally
    p: float
    wanted: int = 0  # further samples that are worth drawing
    wanted_old: int = 0  # likewise of the old version, with --against


def strongest(found: list[Flip]) -> Flip:
    return min(found, key=lambda flip: (STRONGEST_FIRST.index(flip.evidence), flip.p))


def failed_already(pair: Pair, found: list[Flip]) -> bool:
    """Whether only a check flipped, in a case that failed as a whole before."""
    if pair.is_live and pair.now.old_samples:
        on_old = Tally.of(outcomes(pair.now.old_samples, None))
        return strongest(found).check is not None and on_old.failures >= max(1, on_old.passes)
    return not pair.is_live and pair.before is not None and pair.before.status == "fail"


def flips(pair: Pair, level: float, errors_fail: bool = False) -> list[Flip]:
    """The suspects in one case, each with its evidence."""
    if pair.before is None or all(sample.status == "pass" for sample in pair.now.planned):
        return []
    fresh = pair.fresh
    planned = [sample for sample in fresh if not sample.confirming]
    errors = sum(sample.has_error for sample in fresh if sample.confirming)
    can_draw_more = pair.resamplable and errors < MOST_ERRORS
    found = []
    for check in _tested_checks(pair):
        names, before = pair.names(check), _bar(pair, check)
        at_first = Tally.of(outcomes(planned, names, errors_fail))
        if not before.mostly_passes or not at_first.samples or at_first.mostly_passes:
            continue
        seen = outcomes(fresh, names, errors_fail)
        evidence: Evidence
        if pair.deterministic and not before.failures:
            evidence, wanted = "confirmed", 0
        else:
            evidence, wanted = weigh(before, seen, at_first.samples, level)
        now = Tally.of(seen)
        found.append(Flip(check, evidence, before, now, fisher(*before, *now), wanted if can_draw_more else 0))
    return found


def _bar(pair: Pair, check: str | None) -> Tally:
    """Accumulated samples count only where they do not lower the case's rate, or a slow fall would excuse itself."""
    history, record = pair.history(check), pair.record(check)
    return record if history.samples and record.rate >= history.rate else history


def _tested_checks(pair: Pair) -> list[str | None]:
    """None for the whole case, and each check whose record differs from it. A failing check always fails the case."""
    whole = pair.history(None)
    if not whole.failures:
        return [None]
    checks = pair.shared_checks
    if any(sample.checks and sample.checks[-1].name == CAP_CHECK for sample in pair.now.planned):
        checks = [*checks, CAP_CHECK]
    tested = [None, *(check for check in checks if pair.history(check) != whole)]
    for check in checks:
        if (own := pair.history(check)).failures:
            tested += [part for part in parts_of(pair.now, check) if pair.history(part) != own]
    return tested


def weigh(before: Tally, seen: list[bool], planned: int, level: float) -> tuple[Evidence, int]:
    """Judge today's outcomes, in the order drawn, against the baseline, and say how many more would help."""
    passes = 0
    for drawn, passed in enumerate(seen, 1):
        passes += passed
        if drawn >= planned and confirms(before, passes, drawn, level):
            return "confirmed", 0
    now = Tally(passes, len(seen))

    if before.samples < 2:
        return "unconfirmed", 0
    limit = sampling_limit(before, level)
    if limit is None:
        if now.passes:
            return "flaky", 0
        # No count can confirm it. One that was flaky in the baseline is cleared by a pass, and by nothing else.
        left = max(0, _GREATEST_SAMPLE_LIMIT - now.samples) if before.failures else 0
        return "unconfirmed", min(_next_round(now), left)
    if now.samples >= limit.samples or _passes_too_often(now, limit):
        return "flaky", 0

    possible_sizes = range(now.samples + 1, limit.samples + 1)
    soonest = next(size for size in possible_sizes if confirms(before, now.passes, size, level))
    return "unconfirmed", min(soonest - now.samples, _next_round(now))


def _next_round(now: Tally) -> int:
    """A round adds at most half as many again, so that a flaky case can clear itself before much is spent on it."""
    return max(1, now.samples // 2)


def confirms(before: Tally, passes: int, drawn: int, level: float) -> bool:
    """Whether `passes` in `drawn` samples today shows a break."""
    if drawn - passes < _FEWEST_FAILURES:
        return False
    return fisher(*before, passes, drawn) <= level / (1 + _BASELINE_FAILURE_PENALTY * before.failures**2)


@cache
def sampling_limit(before: Tally, level: float) -> Tally | None:
    """The most samples to draw, with the most passes among them that still confirm. None if nothing could confirm."""
    sizes = range(_USUAL_SAMPLE_LIMIT, _GREATEST_SAMPLE_LIMIT + 1)
    size = next((size for size in sizes if confirms(before, _STRAY_PASSES, size, level)), _GREATEST_SAMPLE_LIMIT)
    confirming = [passes for passes in range(size) if confirms(before, passes, size, level)]
    return Tally(max(confirming), size) if confirming else None


def _passes_too_often(now: Tally, limit: Tally) -> bool:
    rate = _GIVE_UP_RATE_FRACTION * limit.passes / limit.samples
    expected = rate * now.samples
    deviation = math.sqrt(expected * (1 - rate))
    return now.passes > min(limit.passes, expected + deviation + _GIVE_UP_SLACK)


def case_level(pairs: list[Pair]) -> float:
    """The p-value at which one case counts as broken.

    Only a case that fails often can raise a false alarm, by a lucky baseline. Such cases mostly show
    themselves in the baseline, so the budget is split by their number, not by the size of the suite.
    """
    risky = sum(_is_risky(pair.history(check)) for pair in pairs for check in _tested_checks(pair))
    return level_among(risky + 1)  # the suspect itself may be one that did not show


def _is_risky(before: Tally) -> bool:
    """Whether the baseline shows a flaky case, or is too small to show that it is not one."""
    if before.samples < _SAMPLES_TO_SHOW_STEADY:
        return before.samples > 0
    return before.passes > 0 and before.failures > 1


def level_among(risky_cases: int) -> float:
    return _LEVEL_ALLOWANCE * CASE_BUDGET / max(risky_cases, _FEWEST_RISKY_CASES)


def must_pass(pair: Pair, names: Names, best_of_five: bool, errors_fail: bool = False) -> tuple[bool, int]:
    """Whether a case that has to pass fails, and how many more samples would settle that."""
    failing = ("fail", "error") if errors_fail else ("fail",)
    planned = [status for sample in pair.now.planned if (status := status_on(sample, names)) != "unchecked"]
    if not planned or Tally.of([status not in failing for status in planned]).mostly_passes:
        return False, 0
    if not (best_of_five and pair.resamplable) or len(planned) >= BEST_OF:
        return True, 0
    so_far = Tally.of([status_on(sample, names) not in failing for sample in pair.now.samples[:BEST_OF]])
    majority = BEST_OF // 2 + 1
    return so_far.passes < majority, max(0, majority - max(so_far.passes, so_far.failures))
