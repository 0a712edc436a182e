"""How well judges agree with people."""

from bisect import bisect_right
from collections import defaultdict
from typing import NamedTuple

from msgspec import Struct

from llmreg.compare.findings import Finding, Verdict
from llmreg.compare.stats import EPSILON, fisher, kappa, wilson
from llmreg.core.types import CheckResult, Status
from llmreg.results.labels import HUMAN, Label, output_id, spelt_as_in
from llmreg.results.record import Report, Result, Sample
from llmreg.results.summary import mean

_FEWEST_LABELS = 20  # with fewer, kappa is too uncertain to pass a jury on
_BIAS_LEVEL = 0.05  # the chance of reporting that a fair judge favours long answers


class Disagreement(Struct):
    case: str
    human: str
    verdict: Status
    reason: str


class Agreement(Struct):
    """An unreadable verdict counts as a disagreement: it never leaves the denominator."""

    labels: int
    agreement: float
    interval: tuple[float, float]
    kappa: float | None
    false_pass_rate: float | None  # of what people failed
    false_fail_rate: float | None  # of what people passed
    errors: int
    length_bias: float | None  # how much more than people it passes long answers, less the same for short ones
    favours_long: bool
    disagreements: list[Disagreement]


class CheckCalibration(Struct):
    name: str
    jury: Agreement
    judges: dict[str, Agreement]


class Calibration(Struct):
    checks: list[CheckCalibration]
    unmatched_labels: int  # given for outputs or checks that this report does not have


class _Rating(NamedTuple):
    case: str
    length: int
    human: str
    verdict: Status
    reason: str


def labelled_checks(report: Report, labels: list[Label]) -> tuple[list[tuple[Label, Sample, CheckResult]], int]:
    """Each judged check that has a label, with the last one given, and the number of labels that fit none."""
    by_case: dict[str, list[Result]] = defaultdict(list)
    for result in report.results:
        by_case[result.case].append(result)
    matched: dict[tuple[int, str], tuple[Label, Sample, CheckResult]] = {}
    unmatched = 0
    for label in spelt_as_in(report.results, labels):
        found = _graded(label, by_case[label.case])
        unmatched += not found and label.check != HUMAN
        matched |= {(id(sample), check.name): (label, sample, check) for sample, check in found}
    return list(matched.values()), unmatched


def calibrate(report: Report, labels: list[Label]) -> Calibration:
    matched, unmatched = labelled_checks(report, labels)
    juries: dict[str, list[_Rating]] = defaultdict(list)
    jurors: dict[str, dict[str, list[_Rating]]] = defaultdict(lambda: defaultdict(list))
    for label, sample, check in matched:
        rating = _Rating(label.case, len(sample.output), label.label, check.status, check.reason)
        juries[check.name].append(rating)
        for judge in dict.fromkeys(vote.judge for vote in check.votes):
            # Over several facts or claims, a juror's verdict is its worst.
            vote = min(
                (v for v in check.votes if v.judge == judge), key=lambda v: ("fail", "error", "pass").index(v.status)
            )
            jurors[check.name][judge].append(rating._replace(verdict=vote.status, reason=vote.reason))
    checks = [
        CheckCalibration(name, _agreement(ratings), {judge: _agreement(each) for judge, each in jurors[name].items()})
        for name, ratings in juries.items()
    ]
    return Calibration(checks, unmatched)


def hold_to_kappa(
    calibration: Calibration, report: Report, least: float, report_faults: list[Finding]
) -> tuple[Verdict, list[str]]:
    """Whether every jury in the report is shown to reach a kappa of `least`, and the reasons if not."""
    if report_faults:
        return "inconclusive", [f"Inconclusive: {fault.text}." for fault in report_faults]
    juries = {check.name: check.jury for check in calibration.checks}
    too_low = [
        f"Kappa of {name} is {jury.kappa:.4f}, under {least:g}."
        for name, jury in juries.items()
        if jury.kappa is not None and jury.kappa < least - EPSILON
    ]
    if too_low:
        return "fail", too_low
    samples = (sample for result in report.results for sample in result.samples)
    judged = {check.name for sample in samples for check in sample.checks if check.votes}
    measured = {name for name, jury in juries.items() if jury.kappa is not None and jury.labels >= _FEWEST_LABELS}
    unknown = [
        f"Kappa of {name} is not known: it needs {_FEWEST_LABELS} labels of these outputs, passes and fails."
        for name in sorted(judged - measured)
    ]
    return ("inconclusive" if unknown else "pass"), unknown


def _graded(label: Label, results: list[Result]) -> list[tuple[Sample, CheckResult]]:
    """The judged sample that a label is about. Without an output id, the case must have only one output."""
    samples = [
        sample
        for result in results
        if label.suite in ("", result.suite) and label.target in ("", result.target)
        for sample in result.planned
        if not sample.error and label.output_id in ("", output_id(sample))
    ]
    if len({output_id(sample) for sample in samples}) != 1:
        return []
    return [(samples[0], check) for check in samples[0].checks if check.votes and label.check in ("", check.name)]


def _agreement(ratings: list[_Rating]) -> Agreement:
    agreed = mean(rating.human == rating.verdict for rating in ratings) or 0
    lengths = sorted(rating.length for rating in ratings)
    middle = min(lengths, key=lambda length: abs(2 * bisect_right(lengths, length) - len(lengths)))
    halves = [[rating for rating in ratings if (rating.length > middle) == long] for long in (True, False)]
    long, short = (mean((r.verdict == "pass") - (r.human == "pass") for r in half) for half in halves)
    # Of the answers that people failed, are the long ones let through more often? And the converse.
    rows = [[[r.verdict == "pass" for r in half if r.human == human] for half in halves] for human in ("pass", "fail")]
    chance = 2 * min(fisher(sum(longer), len(longer), sum(shorter), len(shorter)) for longer, shorter in rows)
    bias = None if long is None or short is None else long - short
    return Agreement(
        labels=len(ratings),
        agreement=agreed,
        interval=wilson(agreed, len(ratings)),
        kappa=kappa([(rating.human, rating.verdict) for rating in ratings]),
        false_pass_rate=mean(rating.verdict == "pass" for rating in ratings if rating.human == "fail"),
        false_fail_rate=mean(rating.verdict == "fail" for rating in ratings if rating.human == "pass"),
        errors=sum(rating.verdict == "error" for rating in ratings),
        length_bias=bias,
        favours_long=chance <= _BIAS_LEVEL and (bias or 0) > 0,
        disagreements=[Disagreement(r.case, r.human, r.verdict, r.reason) for r in ratings if r.human != r.verdict],
    )
