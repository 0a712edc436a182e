"""Which of the samples that earlier runs left may deepen a baseline's record."""

from collections import Counter, defaultdict
from typing import NamedTuple

from llmreg.compare.pairing import Tally
from llmreg.compare.stats import fisher, paired_drop

# A record stops growing at this many samples. More would add little, and would let a slow fall dilute it for ever.
DEEPEST_RECORD = 30
# Samples that pass less often than the baseline's, at these p-values, may be the start of a fall, and are left out.
_SUITE_FALL_LEVEL, _CASE_FALL_LEVEL = 0.1, 0.03


class Addition(NamedTuple):
    scope: tuple[str, str]  # the suite and the target
    baseline: Tally
    added: Tally


def keep_the_bar(additions: list[Addition]) -> list[bool]:
    """For each case, whether its added samples show no fall, in the case itself or in its suite as a whole."""
    scopes: dict[tuple[str, str], Counter[tuple[int, int, int, int]]] = defaultdict(Counter)
    for scope, baseline, added in additions:
        scopes[scope][*baseline, *added] += 1
    steady = {scope for scope, cases in scopes.items() if paired_drop(cases) > _SUITE_FALL_LEVEL}
    return [scope in steady and fisher(*baseline, *added) > _CASE_FALL_LEVEL for scope, baseline, added in additions]
