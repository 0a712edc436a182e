"""Whether a change broke a case, judged against the old version run live. docs/gate.md describes the method.

Two questions are kept apart. Where to look is decided by the odds of a break, which use all that is known, the
baseline included. Whether the case broke is decided by a bet on pairs of one old and one new sample, which uses
nothing else. A wrong baseline can therefore waste calls, but it cannot raise a false alarm.
"""

import math
from functools import cache

from llmreg.compare.evidence import MOST_ERRORS, Evidence, Flip
from llmreg.compare.pairing import Pair, Tally, outcomes
from llmreg.compare.parts import parts_of
from llmreg.compare.stats import fisher

# The bet. Each pair multiplies the stake by 1 + _BET * (old passed - new passed - _TOLERATED_FALL). Unless the case's
# pass rate fell by more than _TOLERATED_FALL, the stake is not expected to grow. By Ville's inequality, the chance
# that it ever reaches 1 / level is then at most the level, whenever the pairs are looked at.
_BET = 0.7
_TOLERATED_FALL = 0.2
_GROWTH_ON_A_BREAK = 1 + _BET * (1 - _TOLERATED_FALL)  # from a pair in which only the old side passes
MOST_PAIRS = 80

# A suspect is cleared when the odds of a break are under this. Clearing saves calls, and can raise no false alarm.
_CLEARING_ODDS = 0.9
# Up to these odds only the new side is asked, which clears most suspects at half the price.
_ODDS_TO_ASK_OLD = 25
# One sample that fails says too little of the old version to excuse a failure.
_FEWEST_SAMPLES_TO_EXCUSE = 2

# The odds are worked out over these pass rates, from 0.5% to 99.5% in even steps of their log-odds.
_RATES = [1 / (1 + math.exp(-0.75 * step)) for step in range(-7, 8)]
# What is expected of a case before any sample: most nearly always pass, and some nearly always fail. It is the
# Beta(0.5, 0.25) distribution, with its tails given to the first and the last rate.
_PRIOR = [0.033, 0.015, 0.022, 0.031, 0.043, 0.058, 0.074, 0.085, 0.089, 0.085, 0.076, 0.065, 0.055, 0.046, 0.224]
# A break takes a case at least this much lower, and to a rate of at most a half.
_SMALLEST_BREAK, _HIGHEST_BROKEN_RATE = 0.4, 0.5
# The chance that a case's record no longer holds for the old version, as when the provider has drifted.
_CHANCE_OF_OUTDATED_RECORD = 0.03
_LOWEST_LOG = -200  # of a chance, so that the product of a few is still a float above zero


def suspects_in(pair: Pair, errors_fail: bool) -> list[str | None]:
    """What mostly failed in the planned samples: None for the whole case, and then each such check."""
    if pair.same_on_both_sides:
        return []
    planned = pair.now.planned
    names = dict.fromkeys(check.name for sample in planned for check in sample.checks)
    subjects: list[str | None] = [None, *names] if len(names) > 1 else [None]
    subjects += [part for name in names for part in parts_of(pair.now, name)]
    tallies = {each: Tally.of(outcomes(planned, pair.names_today(each), errors_fail)) for each in subjects}
    return [each for each, tally in tallies.items() if tally.samples and not tally.mostly_passes]


def live_flips(pair: Pair, level: float, errors_fail: bool) -> list[Flip]:
    """The suspects in one case, without those that fail on the old version too."""
    weighed = (_weigh(pair, check, level, errors_fail) for check in suspects_in(pair, errors_fail))
    return [flip for flip in weighed if flip.evidence != "flaky" or flip.before.mostly_passes]


def _weigh(pair: Pair, check: str | None, level: float, errors_fail: bool) -> Flip:
    names, result = pair.names_today(check), pair.now
    # The planned samples made the case a suspect, so they stay out of the bet.
    further = outcomes(result.samples[len(result.planned) :], names, errors_fail)
    on_old = outcomes(result.old_samples, names)  # an error there is no outcome, so it excuses nothing
    record, old = pair.guide(check), Tally.of(on_old)
    now = Tally.of(outcomes(result.samples, names, errors_fail))

    def flip(evidence: Evidence, more_new: int = 0, more_old: int = 0) -> Flip:
        errors = sum(sample.has_error for sample in result.samples if sample.confirming)
        if max(errors, len(result.old_samples) - old.samples) >= MOST_ERRORS:
            more_new = more_old = 0
        before = old if old.samples else record
        return Flip(check, evidence, before, now, fisher(*before, *now), more_new, more_old)

    if pair.deterministic:
        if old.samples:
            return flip("confirmed" if old.mostly_passes else "flaky")
        return flip("flaky") if record.samples and not record.passes else flip("unconfirmed", more_old=1)

    stake, highest_stake = bet(on_old, further)
    if highest_stake >= 1 / level:
        return flip("confirmed")
    if pair.old_may_replay_new and not result.old_samples:
        return flip("unconfirmed", more_old=1)  # it is free, and may show that the change does not reach this case

    odds, known_of_old = odds_of_a_break(record, old, now), record.samples + old.samples
    if odds < _CLEARING_ODDS:
        if known_of_old < _FEWEST_SAMPLES_TO_EXCUSE and not now.mostly_passes:
            return flip("unconfirmed", more_old=1)
        return flip("flaky")
    if known_of_old < now.samples:
        return flip("unconfirmed", more_old=now.samples - known_of_old)

    pairs = min(old.samples, len(further))
    if odds < _ODDS_TO_ASK_OLD:
        return flip("flaky") if len(further) >= MOST_PAIRS else flip("unconfirmed", more_new=1)
    if pairs >= MOST_PAIRS:
        return flip("unconfirmed")
    soonest = math.ceil(math.log(1 / (level * stake), _GROWTH_ON_A_BREAK))
    # A round adds at most half as many again, so that a case can clear itself before much is spent on it.
    goal = min(pairs + min(soonest, max(1, pairs // 2)), MOST_PAIRS)
    return flip("unconfirmed", max(0, goal - len(further)), max(0, goal - old.samples))


def bet(old: list[bool], new: list[bool]) -> tuple[float, float]:
    """What a stake of 1 has become after these pairs, and the most that it has been."""
    stake = highest = 1.0
    for old_passed, new_passed in zip(old, new, strict=False):
        stake *= 1 + _BET * (old_passed - new_passed - _TOLERATED_FALL)
        highest = max(highest, stake)
    return stake, highest


@cache
def odds_of_a_break(record: Tally, old: Tally, now: Tally) -> float:
    """How much likelier today's outcomes are if the case broke than if it is as it was."""
    from_record = _normalised([prior * chance for prior, chance in zip(_PRIOR, _chances(record), strict=True)])
    chances_now = dict(zip(_RATES, _chances(now), strict=True))
    if_broken = if_unchanged = 0.0
    for rate, recorded, prior, fits_old in zip(_RATES, from_record, _PRIOR, _chances(old), strict=True):
        belief = ((1 - _CHANCE_OF_OUTDATED_RECORD) * recorded + _CHANCE_OF_OUTDATED_RECORD * prior) * fits_old
        if_unchanged += belief * chances_now[rate]
        if broken := [each for each in _RATES if each <= min(rate - _SMALLEST_BREAK, _HIGHEST_BROKEN_RATE)]:
            if_broken += belief * sum(chances_now[each] for each in broken) / len(broken)
    return if_broken / if_unchanged


@cache
def _chances(seen: Tally) -> list[float]:
    """How well each of the rates explains these outcomes. Logarithms keep a long record from rounding to zero."""
    logs = [seen.passes * math.log(rate) + seen.failures * math.log1p(-rate) for rate in _RATES]
    return [math.exp(max(each - max(logs), _LOWEST_LOG)) for each in logs]


def _normalised(weights: list[float]) -> list[float]:
    total = sum(weights)
    return [weight / total for weight in weights]
