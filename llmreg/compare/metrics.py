"""A classifier's or an extractor's figures, beside those of the baseline or of the old version."""

from typing import Literal

from llmreg.compare.measured import MeasuredCheck
from llmreg.compare.rates import RateTests
from llmreg.core.types import Record
from llmreg.results.metrics import Graded, Metrics, graded, measure


class Fall(Record):
    measure: Literal["recall", "precision", "field"]
    name: str  # of the class or the field
    p: float


class MetricsRow(Record, kw_only=True):
    check: str
    suite: str
    target: str
    scope: str
    now: Metrics
    before: Metrics | None = None
    beside: Literal["baseline", "old version", ""] = ""
    fell: list[Fall] = []  # beyond noise


def metrics_row(check: MeasuredCheck, tests: RateTests) -> MetricsRow:
    now = list(check.cases.values())
    row = MetricsRow(check=check.name, suite=check.suite, target=check.target, scope=check.scope, now=measure(now))
    # The old version is mostly asked about the cases that fail today, and those alone would give a false picture.
    on_old = [case for case in _on_old_version(check) if case]
    if len(on_old) == len(now):
        row.beside, earlier = "old version", on_old
    else:
        earlier = [case for pair in check.cases if (case := check.in_baseline(pair))]
        row.beside = "baseline" if earlier else ""
    if earlier:
        row.before = measure(earlier, also_known=(case.expectation for case in now))
    candidates = [Fall("field", name, 1) for name in row.now.fields]
    candidates += [Fall(each, label, 1) for label in row.now.classes for each in ("recall", "precision")]
    for fall in candidates:
        if (drop := tests.drop_of(check.scope_of(fall.measure, fall.name))) and drop.is_regression:
            row.fell.append(Fall(fall.measure, fall.name, drop.p))
    return row


def _on_old_version(check: MeasuredCheck) -> list[Graded | None]:
    return [
        graded(pair.now.expects[check.name], check.name, pair.now.old_samples) for pair in check.cases if pair.is_live
    ]
