"""Targets side by side: speed, cost and quality against a reference."""

import math
from collections import Counter, defaultdict
from typing import Literal

from msgspec import Struct

from llmreg.checks.grading import CAP_CHECK
from llmreg.compare.drops import case_rate
from llmreg.compare.stats import mean_and_error, paired_score_drop, t_cdf
from llmreg.core.text import count, dollars, percent
from llmreg.core.types import total
from llmreg.results.record import Report, Result, Run
from llmreg.results.summary import latency_at, mean
from llmreg.suite.spec import Scoring

_LEVEL = 0.05  # the chance that a scorecard reports a difference where there is none
_SAME_COST = 0.005  # costs that differ by less than this share are taken to be equal
_MUCH_SLOWER, _LATENCY_NOISE = 1.5, 0.1  # a factor, and seconds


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
    errors: int = 0  # the cases with a sample that is an error
    critical_failures: int = 0
    retires: str = ""  # the date, if it is near or past


class Scorecard(Struct):
    suite: str
    reference: str
    margin: float
    rows: list[Row]
    recommended: str | None
    conclusion: str


def model_of(target: str, models: list[str]) -> str:
    """In a run that compares models, each target's name ends with its model's."""
    return max((model for model in models if target.endswith(f"/{model}")), key=len, default=target)


def scorecards(report: Report) -> list[Scorecard]:
    """One for each suite that ran on several targets. Where models are compared, one for each of a suite's targets."""
    run = report.run
    tables: dict[tuple[str, str], dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for result in report.results:
        name = model_of(result.target, run.models)
        tables[result.suite, result.target.removesuffix(name).removesuffix("/")][name].append(result)
    uses = Counter(suite for suite, _ in tables)
    return [
        _card(f"{suite} on {target}" if uses[suite] > 1 else suite, rivals, run.scoring.get(suite, Scoring()), run)
        for (suite, target), rivals in tables.items()
        if len(rivals) > 1
    ]


def _card(suite: str, targets: dict[str, list[Result]], scoring: Scoring, run: Run) -> Scorecard:
    reference = scoring.reference if scoring.reference in targets else next(iter(targets))
    assert reference
    measured = {name: _measure(name, results, scoring.weights) for name, results in targets.items()}
    base, base_values = measured[reference]
    level = _LEVEL / (len(targets) - 1)  # every other target gets a look, so each gets a share
    for row, values in measured.values():
        row.retires = run.retirements.get(row.target, "")
        row.critical_failures = sum(each.critical and each.status == "fail" for each in targets[row.target])
        row.errors = sum(any(sample.has_error for sample in each.planned) for each in targets[row.target])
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
    conclude = _choose_model if run.models else _conclude
    return Scorecard(suite, reference, scoring.margin, rows, *conclude(rows, base, scoring.margin))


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
    if whole:
        for name in checks:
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
    """The cheapest target that will do, and the best one where that is another."""
    cheapest, sentence = _cheapest(rows, base, margin)
    better = [row for row in rows if row.difference == "better" and not base.errors]
    if not better:
        return cheapest, sentence
    at_no_more = [
        row
        for row in better
        if row.cost is not None and base.cost is not None and row.cost <= base.cost * (1 + _SAME_COST)
    ]
    best = max(at_no_more or better, key=lambda row: (row.quality, -(row.cost or 0)))
    finding = f"{best.target} is better than {base.target} {_figures(best, base)}, {_price(best, base)}"
    if cheapest not in (None, base.target):
        return cheapest, sentence if cheapest == best.target else f"{sentence} {finding}."
    if at_no_more:
        return best.target, f"Take {best.target}: it{finding.removeprefix(best.target)}."
    return None, f"{finding}: take it if the gain is worth the price."


def _figures(row: Row, base: Row) -> str:
    return f"(quality {percent(row.quality)} against {percent(base.quality)})"


def _price(row: Row, base: Row) -> str:
    if row.cost is None or base.cost is None:
        return "at an unknown cost"
    if math.isclose(row.cost, base.cost, rel_tol=_SAME_COST):
        return "at the same cost"
    if not base.cost:
        return f"and costs {dollars(row.cost)} against nothing"
    return f"and costs {percent(abs(1 - row.cost / base.cost))} {'less' if row.cost < base.cost else 'more'}"


def _choose_model(rows: list[Row], base: Row, margin: float) -> tuple[str | None, str]:
    """Which model to take and why. Quality decides first, then a retirement, the cost and the latency."""
    others = [row for row in rows if row is not base]
    notices = "".join(f" The retirement date of {row.target} is {row.retires}." for row in rows if row.retires)
    if erring := [f"{row.target} had errors in {count(row.errors, 'case')}" for row in rows if row.errors]:
        return None, f"No choice can be made, since {' and '.join(erring)}.{notices}"
    if base.quality is None:
        return None, f"No choice can be made, since no case has a check.{notices}"
    sound = [row for row in others if not row.critical_failures]
    fit = [row for row in sound if row.no_worse or row.difference == "better"]
    unsure = [row for row in sound if row not in fit and row.difference != "worse"]
    taken: Row | None
    if fit:
        rival = max(fit, key=_merit)
        taken = rival if _merit(rival) >= _merit(base) or _is_as_cheap(rival, base) or base.critical_failures else base
        opening = f"{'Take' if taken is rival else 'Keep'} {taken.target}"
    else:
        rival = max(unsure or others, key=lambda row: row.quality or 0)
        taken = None if unsure or base.retires else base
        opening = f"Keep {base.target}" + " for now" * (taken is None)
    reasons = [_standing(row, base, margin) for row in (rival, *(row for row in others if row is not rival))]
    return taken.target if taken else None, f"{opening}: {'. '.join(reasons)}.{notices}"


def _merit(row: Row) -> tuple[bool, float, float, float]:
    gain = (row.quality or 0) if row.difference == "better" else 0
    cost = math.inf if row.cost is None else row.cost
    return not row.retires, gain, -cost, -(row.median_latency or 0)


def _is_as_cheap(row: Row, base: Row) -> bool:
    """Then nothing speaks against the move that was asked about, unless the model is much slower."""
    is_dearer = row.cost is not None and base.cost is not None and row.cost > base.cost * (1 + _SAME_COST)
    is_slower = (row.median_latency or 0) > (base.median_latency or 0) * _MUCH_SLOWER + _LATENCY_NOISE
    return not (is_dearer or is_slower or (row.retires and not base.retires))


def _standing(row: Row, base: Row, margin: float) -> str:
    points = f"{margin * 100:g} points"
    if row.difference == "better":
        quality = f"{row.target} is better than {base.target}"
    elif row.no_worse:
        quality = f"{row.target} is no worse than {base.target}, within the margin of {points}"
    elif row.difference == "worse":
        quality = f"{row.target} is worse than {base.target}"
    else:
        quality = (
            f"there are too few cases ({row.cases:,}) to know whether {row.target} is within {points} of {base.target}"
        )
    text = f"{quality} {_figures(row, base)}, {_price(row, base)}"
    if row.critical_failures:
        text += f", but fails {count(row.critical_failures, 'critical case')}"
    if row.median_latency is None or base.median_latency is None:
        return text
    return f"{text}, with a median latency of {row.median_latency:.2f} s against {base.median_latency:.2f} s"


def _cheapest(rows: list[Row], base: Row, margin: float) -> tuple[str | None, str]:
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
