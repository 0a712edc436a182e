"""The thresholds of classes and fields. Each holds for every suite and target by itself."""

from collections.abc import Iterator

from llmreg.checks.part_names import field_name, label_key
from llmreg.compare.measured import MeasuredCheck, rules_for
from llmreg.compare.rates import RateTests
from llmreg.compare.thresholds import Reading, Rule, at_least, drop_reading
from llmreg.core.types import CheckResult
from llmreg.results.metrics import Expectation, field_metrics, graded, wrong_fields
from llmreg.results.record import Result
from llmreg.suite.spec import CheckRules, Policy

_OUTSIDE: Reading = None, "not evaluated", "outside the selection"


def metric_rules(checks: list[MeasuredCheck], policy: Policy, tests: RateTests) -> Iterator[Rule]:
    for suite, thresholds in (("", policy.run), *policy.suites.items()):
        if thresholds:
            for name, rules in thresholds.checks.items():
                covered = [check for check in checks if check.name == name and suite in ("", check.suite)]
                for (part, rule), limit in rules.metric_limits().items():
                    about = part and f", {'field' if part in rules.fields else 'class'} {part}"
                    for check in covered:
                        yield Rule(check.scope + about, rule, limit, *_reading(check, part, rule, limit, tests))
                    if not covered:
                        yield Rule(f"{suite}: check {name}{about}".removeprefix(": "), rule, limit, *_OUTSIDE)


def _reading(check: MeasuredCheck, part: str, rule: str, limit: float, tests: RateTests) -> Reading:
    if check.kind == "fields":
        return _of_field(check, field_name(part), rule, limit, tests)
    counts = check.counts
    if rule == "min_macro_f1":
        return at_least(limit, counts.macro_f1(), counts.lowest_macro_f1(), counts.macro_f1("right"))
    if not (label := check.labels.get(label_key(part))) or not counts.support[label]:
        return _OUTSIDE
    actual, worst, best = counts.of(label), counts.of(label, "wrong"), counts.of(label, "right")
    if rule == "min_recall":
        return at_least(limit, actual.recall, worst.recall, best.recall)
    figure, verdict, detail = at_least(limit, actual.precision, worst.precision, best.precision)
    if counts.unknown and not detail:
        detail = f"without the answers that are no known label, in {counts.unknown:,.4g} of the cases"
    return figure, verdict, detail


def _of_field(check: MeasuredCheck, field: str, rule: str, limit: float, tests: RateTests) -> Reading:
    if field not in check.expecting:
        return _OUTSIDE
    if rule == "max_drop":
        if not any(pair.before or pair.is_live for pair in check.expecting[field]):
            return drop_reading(None, limit)
        drop = tests.drop_of(check.scope_of("field", field))
        return drop_reading(drop, limit) if drop else (0, "pass", "")  # no answer has it wrong
    cases = [check.cases[pair] for pair in check.expecting[field]]
    actual = field_metrics(cases)[field].rate
    return at_least(limit, actual, actual, field_metrics(cases, errors_pass=True)[field].rate)


def speaks_for(policy: Policy, result: Result, check: str) -> bool:
    """Whether every mistake of this check, in this case, counts towards some threshold of a class or a field."""
    if not (levels := [rules for rules in rules_for(policy, result.suite, check) if rules.metric_limits()]):
        return False
    case = graded(result.expects.get(check, ""), check, result.planned)
    return case is not None and all(_counts(levels, case.expectation, each) for each in case.checks)


def _counts(levels: list[CheckRules], expectation: Expectation, result: CheckResult) -> bool:
    def having(rule: str) -> list[str]:
        return [part for rules in levels for part, name in rules.metric_limits() if name == rule]

    if result.status == "pass" or having("min_macro_f1"):
        return True
    if expectation.kind == "fields":
        return set(wrong_fields(expectation, result)) <= set(map(field_name, having("min_pass_rate")))
    expected, predicted = (set(map(label_key, labels)) for labels in (expectation.names, result.value or ()))
    lowers_a_recall = (expected - predicted or expected) & set(map(label_key, having("min_recall")))
    return bool(lowers_a_recall or (predicted - expected) & set(map(label_key, having("min_precision"))))
