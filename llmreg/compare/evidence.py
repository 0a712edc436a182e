"""Telling a broken case from a flaky one. docs/gate.md gives the reasoning behind the constants."""

import math
from functools import cache
from typing import Literal, NamedTuple

from llmreg.checks.grading import CAP_CHECK
from llmreg.compare.pairing import Names, Pair, outcomes, status_on
from llmreg.compare.stats import fisher

Evidence = Literal["confirmed", "flaky", "unconfirmed"]

CASE_BUDGET = 0.028  # of the 5% of false alarms; rates and scores have the rest
BEST_OF = 5
# Fisher's test spends only part of its level. The tests work out exactly that this much can be given back.
_HEADROOM = 1.1
_FEWEST_RISKS, _FEWEST_FAILURES = 5, 3
_TRUSTED_DEPTH = 5
_USUAL_DEPTH, _GREATEST_DEPTH = 64, 120
_MOST_ERRORS = 3


class Flip(NamedTuple):
    """A case, or one of its checks, that passed in the baseline and fails now."""

    check: str | None
    evidence: Evidence
    before: tuple[int, int]
    now: tuple[int, int]
    p: float
    wanted: int = 0  # further samples that are worth drawing


def _subjects(pair: Pair) -> list[str | None]:
    """The whole case, and each check that has a record of its own. A failing check always fails the case."""
    whole = pair.history(None)
    if whole[0] == whole[1]:
        return [None]
    capped = any(check.name == CAP_CHECK for sample in pair.now.planned for check in sample.checks[-1:])
    return [None, *(check for check in pair.shared_checks + [CAP_CHECK] * capped if pair.history(check) != whole)]


def case_level(pairs: list[Pair]) -> float:
    """The p-value at which one case counts as broken.

    Only a case that fails often can raise a false alarm, by a lucky baseline. Such cases mostly show
    themselves in the baseline, so the budget is split by their number, not by the size of the suite.
    """
    risks = 1
    for pair in pairs:
        for subject in _subjects(pair):
            passes, size = pair.history(subject)
            risks += 0 < passes < size - 1 if size >= _TRUSTED_DEPTH else size > 0
    return level_among(risks)


def level_among(risks: int) -> float:
    return _HEADROOM * CASE_BUDGET / max(risks, _FEWEST_RISKS)


def confirms(passed: int, size: int, passes: int, drawn: int, level: float) -> bool:
    """Whether `passes` in `drawn` today, against `passed` in `size` in the baseline, shows a break.

    A baseline with failures of its own is held to a stricter level, so that all baselines together stay within it.
    """
    return drawn - passes >= _FEWEST_FAILURES and fisher(passed, size, passes, drawn) <= level / (
        1 + 15 * (size - passed) ** 2
    )


def flips(pair: Pair, level: float, errors_fail: bool = False) -> list[Flip]:
    if pair.before is None or all(sample.status == "pass" for sample in pair.now.planned):
        return []
    fresh, found = pair.fresh, []
    planned = [sample for sample in fresh if not sample.confirming]
    for subject in _subjects(pair):
        names, (passed, size) = pair.names(subject), pair.history(subject)
        first = outcomes(planned, names, errors_fail)
        if passed * 2 <= size or not first or sum(first) * 2 > len(first):
            continue
        seen = outcomes(fresh, names, errors_fail)
        if pair.deterministic and passed == size:
            evidence, wanted = "confirmed", 0
        else:
            evidence, wanted = weigh(passed, size, seen, len(first), level)
        if not pair.resamplable or sum(sample.has_error for sample in fresh if sample.confirming) >= _MOST_ERRORS:
            wanted = 0
        p = fisher(passed, size, sum(seen), len(seen))
        found.append(Flip(subject, evidence, (passed, size), (sum(seen), len(seen)), p, wanted))  # type: ignore[arg-type]
    return found


def weigh(passed: int, size: int, seen: list[bool], planned: int, level: float) -> tuple[Evidence, int]:
    """Judge today's outcomes against a baseline of `passed` in `size`, and say how many more would help."""
    passes = 0
    for drawn, outcome in enumerate(seen, 1):
        passes += outcome
        if drawn >= planned and confirms(passed, size, passes, drawn, level):
            return "confirmed", 0
    if passed < size and passed < 4:
        return "flaky", 0  # by the baseline's own record
    depth, allowed = reach(passed, size, level)
    if size < 2 or allowed < 0:
        return "flaky" if passes and size > 1 else "unconfirmed", 0
    # Stop once today's passes are too many for a case that could still be confirmed.
    rate, drawn = 0.9 * allowed / depth, len(seen)
    if drawn >= depth or passes > min(allowed, rate * drawn + math.sqrt(drawn * rate * (1 - rate)) + 0.6):
        return "flaky", 0
    soonest = next(n for n in range(drawn + 1, depth + 1) if confirms(passed, size, passes, n, level))
    return "unconfirmed", min(soonest - drawn, max(1, drawn // 2))


@cache
def reach(passed: int, size: int, level: float) -> tuple[int, int]:
    """How deep sampling may go, and the most passes at that depth that still confirm (-1: it cannot be done)."""
    depths = range(_USUAL_DEPTH, _GREATEST_DEPTH + 1)
    depth = next((n for n in depths if confirms(passed, size, 2, n, level)), _GREATEST_DEPTH)
    return depth, sum(confirms(passed, size, passes, depth, level) for passes in range(depth)) - 1


def must_pass(pair: Pair, names: Names, best_of_five: bool, errors_fail: bool = False) -> tuple[bool, int]:
    """Whether a case that has to pass fails, and how many more samples would settle that."""
    failing = ("fail", "error") if errors_fail else ("fail",)
    planned = [status for sample in pair.now.planned if (status := status_on(sample, names)) != "unchecked"]
    if not planned or sum(status in failing for status in planned) * 2 < len(planned):
        return False, 0
    if not (best_of_five and pair.resamplable) or len(planned) >= BEST_OF:
        return True, 0
    five = [status_on(sample, names) for sample in pair.now.samples[:BEST_OF]]
    failures, majority = sum(status in failing for status in five), BEST_OF // 2 + 1
    short_of_majority = majority - max(failures, len(five) - failures)
    return len(five) - failures < majority, max(0, short_of_majority)
