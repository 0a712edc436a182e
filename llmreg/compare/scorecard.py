"""Targets side by side: speed, cost and quality against a reference."""

import math
from collections import defaultdict
from typing import Literal

from msgspec import Struct

from llmreg.checks.grading import CAP_CHECK
from llmreg.compare.drops import case_rate
from llmreg.compare.stats import mean_and_error, paired_score_drop, t_cdf
from llmreg.core.text import percent
from llmreg.core.types import total
from llmreg.results.record import Report, Result
from llmreg.results.summary import latency_at, mean
from llmreg.suite.spec import Scoring

_LEVEL = 0.05  # the chance that a scorecard reports a difference where there is none


class Row(Struct):
    target: str
    cases: int
    median_latency: float | None
    p95_latency: float | None
    checks: dict[str, float]
    quality: float | None
    cost: float | None  # of one sample of every case, without judges
    cost_reduction: float | None = None
    quality_retained: float | None = None
    difference: Literal["reference", "better", "worse", "within noise"] = "reference"
    checks_beyond_noise: list[str] = []
    no_worse: bool = True


class Scorecard(Struct):
    suite: str
    reference: str
    margin: float
    rows: list[Row]
    recommended: str | None
    conclusion: str


def scorecards(report: Report) -> list[Scorecard]:
    """One for each suite that ran on several targets."""
    suites: dict[str, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for result in report.results:
        suites[result.suite][result.target].append(result)
    return [
        _card(name, targets, report.run.scoring.get(name, Scoring()))
        for name, targets in suites.items()
        if len(targets) > 1
    ]


def _card(suite: str, targets: dict[str, list[Result]], scoring: Scoring) -> Scorecard:
    reference = scoring.reference if scoring.reference in targets else next(iter(targets))
    assert reference
    measured = {name: _measure(name, results, scoring.weights) for name, results in targets.items()}
    base, base_values = measured[reference]
    level = _LEVEL / (len(targets) - 1)  # every other target gets a look, so each gets a share
    for row, values in measured.values():
        if row.cost is not None and base.cost:
            row.cost_reduction = 1 - row.cost / base.cost
        if row.quality is not None and base.quality:
            row.quality_retained = row.quality / base.quality
        if row is not base:
            gaps = {
                name: [
                    rate - base_values[name][case] for case, rate in rates.items() if case in base_values.get(name, {})
                ]
                for name, rates in values.items()
            }
            overall = gaps.pop(None, [])
            row.difference = _difference(overall, level)
            row.checks_beyond_noise = [
                name for name, each in gaps.items() if name and _two_sided(each) <= level / len(gaps)
            ]
            row.no_worse = _shown_no_worse(overall, scoring.margin, level)
    rows = [row for row, _ in measured.values()]
    return Scorecard(suite, reference, scoring.margin, rows, *_conclude(rows, base, scoring.margin))


def _measure(
    target: str, results: list[Result], weights: dict[str, float]
) -> tuple[Row, dict[str | None, dict[str, float]]]:
    """The row, and each case's rate on each check. The key None holds its share of the weighted quality."""
    values: dict[str | None, dict[str, float]] = defaultdict(dict)
    for result in results:
        for name in result.expects:
            # An agent that was stopped at a cap gave no answer, whatever the checks made of what it had said.
            values[name][result.case] = case_rate(result.planned, frozenset((name, CAP_CHECK))) or 0
    checks = {name: mean(rates.values()) or 0 for name, rates in values.items() if name}
    whole, cases = sum(weights.get(name, 1) for name in checks), {case for rates in values.values() for case in rates}
    for name in checks if whole else ():
        # Scaled so that the mean over cases is the weighted mean of the checks' rates.
        scale = weights.get(name, 1) / whole * len(cases) / len(values[name])
        for case, rate in values[name].items():
            values[None][case] = values[None].get(case, 0) + rate * scale
    samples = [sample for result in results for sample in result.planned]
    answered = (costs for result in results if (costs := [s.cost for s in result.planned if not s.error]))
    per_case = [None if (spent := total(costs)) is None else spent / len(costs) for costs in answered]
    cost = None if not per_case or (known := total(per_case)) is None else known * len(results) / len(per_case)
    quality = mean(values[None].values())
    return Row(target, len(results), latency_at(samples, 0.5), latency_at(samples, 0.95), checks, quality, cost), values


def _difference(gaps: list[float], level: float) -> Literal["better", "worse", "within noise"]:
    if _two_sided(gaps) > level:
        return "within noise"
    return "better" if sum(gaps) > 0 else "worse"


def _two_sided(gaps: list[float]) -> float:
    return 2 * min(paired_score_drop(gaps), paired_score_drop([-gap for gap in gaps]))


def _shown_no_worse(gaps: list[float], margin: float, level: float) -> bool:
    """A one-sided paired test against the margin.

    One imagined case lost and one won are added, so that a few cases that happen to agree cannot pass for proof.
    """
    if not gaps:
        return False
    gap, error = mean_and_error([*gaps, -1, 1])
    return t_cdf(-(min(gap, math.fsum(gaps) / len(gaps)) + margin) / error, len(gaps) + 1) <= level


def _conclude(rows: list[Row], base: Row, margin: float) -> tuple[str | None, str]:
    within = f"within {margin * 100:g} points of {base.target}"
    if base.cost is None or all(row.cost is None for row in rows if row is not base):
        shown = ", ".join(row.target for row in rows if row.no_worse and row is not base)
        finding = (
            f"Shown to be {within}: {shown}."
            if shown
            else f"No target is shown to be {within}; there may be too few cases to know."
        )
        return None, f"Costs are unknown, so none can be named cheapest. {finding}"
    cheaper = sorted(
        (row for row in rows if row.cost is not None and row.cost < base.cost), key=lambda row: row.cost or 0
    )
    if best := next((row for row in cheaper if row.no_worse), None):
        return (
            best.target,
            f"{best.target} is the cheapest target shown to be {within}; it costs {percent(best.cost_reduction)} less.",
        )
    if unsure := [row.target for row in cheaper if row.difference != "worse"]:
        return None, f"There are too few cases to know whether {', '.join(unsure)} is {within}."
    if unpriced := [row.target for row in rows if row.cost is None and row.difference != "worse"]:
        return None, f"The cost of {', '.join(unpriced)} is unknown, so none can be named cheapest."
    return base.target, f"Keep {base.target}: " + (
        "every cheaper target is worse, beyond noise." if cheaper else "no target is cheaper."
    )
