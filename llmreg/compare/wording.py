"""Statistics and thresholds in plain words, so that every report says them alike."""

from llmreg.compare.pairing import Tally
from llmreg.compare.thresholds import Rule
from llmreg.core.text import count, dollars, one_in

# What each threshold limits.
_LIMITED = {
    "min_pass_rate": "the pass rate",
    "min_case_pass_rate": "the lowest pass rate of a case",
    "min_score": "the mean score",
    "min_recall": "the recall",
    "min_precision": "the precision",
    "min_macro_f1": "the macro F1",
    "max_error_rate": "the share of errors",
    "max_p95_latency": "the 95th percentile of latency",
    "max_cost": "the cost",
    "max_newly_failing": "the number of newly failing cases",
    "max_drop": "the fall in pass rate",
    "max_score_drop": "the fall in score",
}
_MOST_EXTRA_DIGITS = 4


def by_chance(p: float) -> str:
    """The p-value of a fall."""
    return f"chance alone would do that {one_in(p)}"


def passes_in_words(before: Tally | None, now: Tally, earlier: str = "before") -> str:
    """Such as "passed 5 of 5 times before, 0 of 4 now". A single sample needs no count."""
    if before is None:
        return _passed(now) if now.samples > 1 else ""
    if now.samples > 1:
        return f"{_passed(before)} {earlier}, " + (_share(now) if before.samples > 1 else _passed(now)) + " now"
    return f"{_passed(before)} {earlier}, {'passes' if now.passes else 'fails'} now"


def _share(tally: Tally) -> str:
    return f"{tally.passes:,} of {tally.samples:,}"


def _passed(tally: Tally) -> str:
    if tally.samples == 1:
        return "passed" if tally.passes else "failed"
    return f"passed {tally.passes:,} of {count(tally.samples, 'time')}"


def scope_in_words(scope: str) -> str:
    """What follows a figure's name, such as " of tag refunds". The whole run needs nothing."""
    if scope == "all" or scope.startswith("all on "):
        return scope.removeprefix("all")
    return f" of {scope}"


def rule_figures(rule: Rule) -> tuple[str, str]:
    """Its limit and its actual value, with as many digits as it takes to tell them apart."""
    if rule.actual is None:
        return _figure(rule.rule, rule.limit, 0), "-"
    for extra in range(_MOST_EXTRA_DIGITS + 1):
        limit, actual = (_figure(rule.rule, value, extra) for value in (rule.limit, rule.actual))
        if limit != actual or rule.verdict == "pass":
            return limit, actual
    return _figure(rule.rule, rule.limit, 0), _figure(rule.rule, rule.actual, 0)


def _figure(rule: str, value: float, extra_digits: int) -> str:
    if rule.endswith(("rate", "recall", "precision", "f1")):
        return f"{value:.{1 + extra_digits}%}"
    if rule == "max_drop":
        return f"{value * 100:.{1 + extra_digits}f} points"
    if rule == "max_newly_failing":
        return f"{value:,.0f}"
    if rule == "max_cost":
        return f"${value:.{4 + extra_digits}g}" if extra_digits else dollars(value)
    return f"{value:.{4 + extra_digits}g}" + (" s" if rule == "max_p95_latency" else "")


def rule_in_words(rule: Rule) -> str:
    """Of one that is missed, or could not be measured."""
    limit, actual = rule_figures(rule)
    subject = _LIMITED.get(rule.rule, "the figure") + scope_in_words(rule.scope)
    demand = f"{rule.rule} {'requires at least' if rule.rule.startswith('min_') else 'allows at most'} {limit}"
    detail = f" ({rule.detail})" if rule.detail else ""
    if rule.verdict == "fail" or rule.rule == "max_error_rate":
        return f"{subject} is {actual}, but {demand}{detail}"
    measured = "is not known" if rule.actual is None else f"is not known for certain; it reads {actual}"
    return f"{subject} {measured}, and {demand}{detail}"
