"""A run's headline figures, all from planned samples."""

import math
from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from llmreg.core.types import total
from llmreg.results.metrics import Metrics, metrics_of
from llmreg.results.record import Report, Result, Sample


class Summary(Struct):
    cases: int
    passed: int
    failed: int
    errored: int
    unchecked: int
    skipped_checks: int
    flaky: int
    pass_rate: float | None
    pass_at_k: list[float]
    pass_hat_k: list[float]
    scores: dict[str, float]
    metrics: dict[str, Metrics]
    samples: int
    confirming_samples: int
    truncated: int
    filtered: int
    replayed: int
    oldest_replay: float | None
    cost: float | None
    other_costs: dict[str, float | None]
    spent: float | None
    median_latency: float | None
    p95_latency: float | None


def mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return math.fsum(listed) / len(listed) if listed else None


def latency_at(samples: Iterable[Sample], share: float) -> float | None:
    return percentile((sample.latency for sample in samples if sample.latency is not None), share)


def percentile(values: Iterable[float], share: float) -> float | None:
    """Interpolated between the two nearest values."""
    ordered = sorted(values)
    if not ordered:
        return None
    position = (len(ordered) - 1) * share
    below, above = ordered[math.floor(position)], ordered[math.ceil(position)]
    return below + position % 1 * (above - below)


def full_cost(samples: Iterable[Sample]) -> float | None:
    """With judges and simulated users, and with replays at their original price."""
    return total(cost for sample in samples for cost in (sample.cost, *(sample.other_costs or {}).values()))


def _pass_k(results: list[Result]) -> tuple[list[float], list[float]]:
    """The chances that any, and that all, of k samples of a case pass."""
    counts: Counter[tuple[int, int]] = Counter()  # cases, by their passes and their samples
    for result in results:
        if result.pass_rate is not None:
            size = sum(sample.status != "unchecked" for sample in result.planned)
            counts[round(result.pass_rate * size), size] += 1

    def all_among(k: int, passing: bool) -> float:
        chances = (
            cases * math.comb(passes if passing else size - passes, k) / math.comb(size, k)
            for (passes, size), cases in counts.items()
        )
        return math.fsum(chances) / counts.total()

    ks = range(1, min((size for _, size in counts), default=0) + 1)
    return [1 - all_among(k, passing=False) for k in ks], [all_among(k, passing=True) for k in ks]


def summarise(report: Report) -> Summary:
    results = report.results
    samples = [sample for result in results for sample in result.planned]
    statuses = Counter(result.status for result in results)
    replays = [sample.replayed_from for sample in samples if sample.replayed_from]
    scores: dict[str, list[float]] = {}
    others: dict[str, float | None] = {}
    for sample in samples:
        for check in sample.checks:
            scores.setdefault(check.name, []).append(check.score or 0)
        for role, cost in (sample.other_costs or {}).items():
            others[role] = total((others.get(role, 0), cost))
    at_k, hat_k = _pass_k(results)
    return Summary(
        cases=len(results),
        passed=statuses["pass"],
        failed=statuses["fail"],
        errored=statuses["error"],
        unchecked=statuses["unchecked"],
        skipped_checks=sum(len(result.skipped_checks) for result in results),
        flaky=sum(result.flaky for result in results),
        pass_rate=mean(result.pass_rate for result in results if result.pass_rate is not None),
        pass_at_k=at_k,
        pass_hat_k=hat_k,
        scores={name: mean(values) or 0 for name, values in scores.items()},
        metrics=metrics_of(results),
        samples=len(samples),
        confirming_samples=sum(len(result.samples) for result in results) - len(samples),
        truncated=sum(sample.truncated for sample in samples),
        filtered=sum(sample.stop == "filtered" for sample in samples),
        replayed=len(replays),
        oldest_replay=min(replays, default=None),
        cost=total(sample.cost for sample in samples),
        other_costs=others,
        spent=total(usage.spent for usage in report.run.usage),
        median_latency=latency_at(samples, 0.5),
        p95_latency=latency_at(samples, 0.95),
    )
