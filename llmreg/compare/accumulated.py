"""Which of the samples that earlier runs left may deepen a baseline's record."""

from collections import Counter, defaultdict
from typing import NamedTuple

from llmreg.compare.pairing import Tally
from llmreg.compare.stats import fisher, paired_drop

# A record stops growing at this many samples. More would add little, and would let a slow fall dilute it for ever.
DEEPEST_RECORD = 30
# Added samples are left out if they pass less often than the baseline's at these p-values. The first is for the
# samples that go into the baseline, where even a hint of a fall would lower the bar for good. The second is for those
# that go into a report: they never lower a bar there, but a record that says "fails" would stop the gate from looking.
HINT_OF_A_FALL, CLEAR_FALL = 0.1, 0.005


class Addition(NamedTuple):
    scope: tuple[str, str]  # the suite and the target
    baseline: Tally
    added: Tally


def show_no_fall(additions: list[Addition], level: float) -> list[bool]:
    """For each case, whether its added samples show no fall, in the case itself or in its suite as a whole."""
    scopes: dict[tuple[str, str], Counter[tuple[int, int, int, int]]] = defaultdict(Counter)
    for scope, baseline, added in additions:
        scopes[scope][*baseline, *added] += 1
    steady = {scope for scope, cases in scopes.items() if paired_drop(cases) > level}
    return [scope in steady and fisher(*baseline, *added) > level for scope, baseline, added in additions]
