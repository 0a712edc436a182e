"""What the tests of a rate or a score have in common, whichever version they compare with."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from llmreg.compare.pairing import Names, Pair, status_on
from llmreg.compare.stats import EPSILON, mean_and_error, t_cdf
from llmreg.results.record import Sample
from llmreg.results.summary import mean

Measure = Literal["pass rate", "score"]

# A fall that is under this share of what `max_drop` tolerates is not worth another look.
_SHARE_OF_TOLERATED = 0.5
# Under `gate: aggregate`, a fall must also stand out from the differences between cases, by a t-test at this level.
# One or two broken cases among steady ones do not, however often they are sampled.
SPREAD_LEVEL = 0.05


class Drop(NamedTuple):
    """A paired comparison of one group. `size` is the mean fall over its cases; a replayed one has not moved."""

    size: float
    p: float
    level: float
    tolerated: float
    look: int = 1
    can_block: bool = True  # not before the old version is asked, nor for single cases under `gate: aggregate`

    @property
    def exceeds_tolerance(self) -> bool:
        return self.size > self.tolerated + EPSILON

    @property
    def is_well_within_tolerance(self) -> bool:
        return self.size <= self.tolerated * _SHARE_OF_TOLERATED

    @property
    def is_regression(self) -> bool:
        return self.can_block and self.p <= self.level and self.exceeds_tolerance


class Wanted(NamedTuple):
    """How many further samples of each case are worth drawing, on each side."""

    new: dict[Pair, int]
    old: dict[Pair, int]

    def __bool__(self) -> bool:
        return bool(self.new or self.old)

    def include(self, other: "Wanted") -> None:
        """A sample serves every test that wants one, so the larger number stands."""
        for own, added in zip(self, other, strict=True):
            for pair, more in added.items():
                own[pair] = max(own.get(pair, 0), more)


def several_fell(falls: Sequence[float]) -> bool:
    return sum(fall > EPSILON for fall in falls) > 1


def is_widespread(falls: Sequence[float], level: float) -> bool:
    """Whether the cases' falls are more than a few single cases."""
    if not several_fell(falls):
        return False
    fall, error = mean_and_error(falls)
    return not error or t_cdf(-fall / error, len(falls) - 1) <= level


def case_rate(samples: list[Sample], names: Names) -> float | None:
    """Errors stay in the denominator."""
    statuses = [status for sample in samples if (status := status_on(sample, names)) != "unchecked"]
    return statuses.count("pass") / len(statuses) if statuses else None


def case_score(samples: list[Sample], names: Names, errors_fail: bool = True) -> float | None:
    """A sample that could not be scored counts as 0, so it never raises a mean."""
    scores = (check.score for sample in samples for check in sample.checks if check.name in (names or ()))
    return mean(score or 0 for score in scores if errors_fail or score is not None)
