"""How far an unchanged suite moves on its own."""

import math

from msgspec import Struct

from llmreg.compare.evidence import BEST_OF
from llmreg.compare.rates import LOOKS
from llmreg.compare.stats import Z95
from llmreg.results.record import Result
from llmreg.results.summary import mean

_Z_ALARM, _Z_POWER = 2.1, 0.84  # one-sided, for the overall rate's share of false alarms and for 80% power


class FlakyCase(Struct):
    suite: str
    case: str
    target: str
    passes: int
    samples: int


class Noise(Struct):
    scope: str
    cases: int
    rates: list[float]  # of each run
    deviation: float  # of one run's rate
    detectable_drop: float
    max_drop: float
    configured_max_drop: float | None
    flaky: list[FlakyCase]

    @property
    def configured_inside_noise(self) -> bool:
        return self.configured_max_drop is not None and self.configured_max_drop < self.max_drop


def measure_noise(scope: str, results: list[Result], configured: float | None) -> Noise | None:
    """Sample k of every case makes up run k. The spread comes from each case's own variance, which needs few runs."""
    checked = [result for result in results if result.expects and len(result.planned) > 1]
    if not checked:
        return None
    runs = min(len(result.planned) for result in checked)
    table = [[sample.status == "pass" for sample in result.planned[:runs]] for result in checked]
    variance = math.fsum(sum(row) * (runs - sum(row)) / (runs * (runs - 1)) for row in table) / len(table) ** 2
    detectable = (_Z_ALARM + _Z_POWER) * math.sqrt(variance * (1 / BEST_OF + 1 / max(LOOKS)))
    flaky = [FlakyCase(*r.key, sum(row), runs) for r, row in zip(checked, table, strict=True) if 0 < sum(row) < runs]
    return Noise(
        scope,
        len(table),
        [mean(row[run] for row in table) or 0 for run in range(runs)],
        math.sqrt(variance),
        max(detectable, 1 / len(table)),
        math.ceil(100 * Z95 * math.sqrt(variance * (1 + 1 / BEST_OF))) / 100,
        configured,
        sorted(flaky, key=lambda each: abs(each.passes * 2 - runs)),
    )
