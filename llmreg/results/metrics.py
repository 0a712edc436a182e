"""The figures of `classify` and `fields` checks. Every case weighs the same, however many samples it has."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Literal, NamedTuple

from msgspec.structs import replace

from llmreg.checks.part_names import INVENTED, field_names, label_key
from llmreg.core.convert import as_list
from llmreg.core.types import CheckResult, Record
from llmreg.results.definition import read_definition
from llmreg.results.record import Result, Sample

# The columns of a confusion matrix that are no class, and the row for labels that were given on top of the right ones.
UNKNOWN = "(no known label)"
ERROR = "(error)"
MISSED = "(missed)"
NOTHING = "(none)"
_DIGITS = 12  # sums of fifths and thirds are rounded to this, so that a whole number is one


class Expectation(NamedTuple):
    kind: Literal["classify", "fields"]
    names: tuple[str, ...]  # the labels, or the fields
    known: tuple[str, ...] = ()  # the check's `labels`
    is_multi_label: bool = False


class Graded(NamedTuple):
    """One case's samples, as one check saw them."""

    expectation: Expectation
    checks: tuple[CheckResult, ...]


class ClassMetrics(Record):
    precision: float
    recall: float
    f1: float
    support: int  # the cases that expect it


class FieldMetrics(Record):
    rate: float
    support: int  # the cases that expect it


class Metrics(Record, kw_only=True):
    suite: str = ""
    target: str = ""
    cases: int
    accuracy: float  # the share of answers that are wholly right
    macro_f1: float | None = None
    unknown: float | None = None  # how many cases' answers were no known label
    errors: float
    classes: dict[str, ClassMetrics] = {}
    confusion: dict[str, dict[str, float]] = {}  # cases, by the expected label and then the predicted one
    fields: dict[str, FieldMetrics] = {}
    each: "list[Metrics]" = []  # where several suites or targets have the check; the figures above are the worst one's


def expectation_in(definition: str) -> Expectation | None:
    """None for a check of any other kind."""
    return _expectation_in(definition) if definition.startswith(('{"classify":', '{"fields":')) else None


@cache
def _expectation_in(definition: str) -> Expectation:
    kind, options = read_definition(definition)
    main = "value" if kind == "classify" else "expected_json"
    if not (isinstance(options, dict) and main in options):
        options = {main: options}
    value = options[main]
    if kind == "classify":
        return _shared("classify", tuple(as_list(value)), tuple(options.get("labels", ())), isinstance(value, list))
    return _shared("fields", field_names(value, options.get("ignore", ())))


_shared = cache(Expectation)


def graded(definition: str, name: str, samples: Iterable[Sample]) -> Graded | None:
    if not (expectation := expectation_in(definition)):
        return None
    checks = tuple(check for sample in samples for check in sample.checks if check.name == name)
    return Graded(expectation, checks) if checks else None


def spellings(expectations: Iterable[Expectation]) -> dict[str, str]:
    """Each known label, by the form in which labels are compared. Those that a check lists come first."""
    distinct = set(expectations)
    listed = [label for known in sorted({each.known for each in distinct}) for label in known]
    found: dict[str, str] = {}
    for label in (*listed, *sorted({label for each in distinct for label in each.names}, reverse=True)):
        found.setdefault(label_key(label), label)
    return dict(sorted(found.items()))


class ClassCounts:
    """What a classifier predicted, in cases. `labels` are the known ones, as `spellings` gives them."""

    def __init__(self, cases: Sequence[Graded], labels: dict[str, str]) -> None:
        self.labels = labels
        self.is_multi_label = any(case.expectation.is_multi_label for case in cases)
        self.support: Counter[str] = Counter()
        self.hits: dict[str, float] = defaultdict(float)
        self.false_hits: dict[str, float] = defaultdict(float)
        self.errors_among: dict[str, float] = defaultdict(float)  # the cases that expect each class
        self.confusion: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        self.unknown = self.errors = 0.0
        for (expectation, checks), copies in Counter(cases).items():
            expected = {labels[label_key(label)] for label in expectation.names}
            self.support.update(dict.fromkeys(expected, copies))
            for check in checks:
                self._count(expected, self._predicted(expected, check), copies / len(checks))

    def _predicted(self, expected: set[str], check: CheckResult) -> set[str]:
        if check.status != "fail":
            return expected if check.status == "pass" else {ERROR}
        # Where each case has one class, naming several must not count for any of them.
        if check.value is None or not (self.is_multi_label or len(check.value) == 1):
            return {UNKNOWN}
        return {self.labels.get(label_key(label), UNKNOWN) for label in check.value}

    def _count(self, expected: set[str], predicted: set[str], weight: float) -> None:
        self.unknown += weight * (UNKNOWN in predicted)
        self.errors += weight * (ERROR in predicted)
        missed, wrong = expected - predicted, predicted - expected
        for label in expected & predicted:
            self.hits[label] += weight
            self.confusion[label][label] += weight
        for label in wrong:
            self.false_hits[label] += weight
        if ERROR in predicted:
            for label in expected:
                self.errors_among[label] += weight
        # With several labels, each that was missed is shared among those that were given in its place.
        for row in missed:
            columns = wrong or {MISSED}
            for column in columns:
                self.confusion[row][column] += weight / len(columns)
        if not missed:
            for column in wrong:
                self.confusion[NOTHING][column] += weight

    def of(self, label: str, errors_as: Literal["misses", "right", "wrong"] = "misses") -> ClassMetrics:
        """As `right` or `wrong`, errors give the best and the worst that the class's figures could have been."""
        hits = self.hits[label]
        false_hits = self.false_hits[label]
        support = self.support[label]
        if errors_as == "right":
            hits += self.errors_among[label]
        elif errors_as == "wrong":
            false_hits += self.errors - self.errors_among[label]
        f1 = _share(2 * hits, hits + false_hits + support)
        return ClassMetrics(_share(hits, hits + false_hits), _share(hits, support), f1, support)

    def macro_f1(self, errors_as: Literal["misses", "right"] = "misses") -> float:
        return _share(math.fsum(self.of(label, errors_as).f1 for label in self.support), len(self.support))

    def lowest_macro_f1(self) -> float:
        """The least that it could be if every error had been a wrong label."""
        # One more false hit lowers an F1 by at most that F1 over the sum of the class's predictions and its support.
        sizes = {label: self.hits[label] + self.false_hits[label] + size for label, size in self.support.items()}
        steepest = max((self.of(label).f1 / size for label, size in sizes.items()), default=0)
        return self.macro_f1() - _share(steepest * self.errors, len(self.support))


def _share(part: float, whole: float) -> float:
    return round(part / whole, _DIGITS) if whole else 0.0


def wrong_fields(expectation: Expectation, check: CheckResult) -> tuple[str, ...]:
    """An error, or an answer that is no JSON, has every field wrong."""
    if check.status == "pass":
        return ()
    return expectation.names if check.value is None else check.value


def field_metrics(cases: Sequence[Graded], errors_pass: bool = False) -> dict[str, FieldMetrics]:
    support = Counter(name for case in cases for name in case.expectation.names)
    support[INVENTED] = len(cases)
    faults: dict[str, float] = defaultdict(float)
    for expectation, checks in cases:
        for check in checks:
            if errors_pass and check.status == "error":
                continue
            for name in wrong_fields(expectation, check):
                faults[name] += 1 / len(checks)
    return {name: FieldMetrics(_share(size - faults[name], size), size) for name, size in support.items()}


def measure(cases: Sequence[Graded], also_known: Iterable[Expectation] = ()) -> Metrics:
    """The cases are of one check, in one suite and on one target."""

    def having(status: str) -> float:
        return math.fsum(sum(each.status == status for each in case.checks) / len(case.checks) for case in cases)

    metrics = Metrics(cases=len(cases), accuracy=_share(having("pass"), len(cases)), errors=_share(having("error"), 1))
    if cases[0].expectation.kind == "fields":
        metrics.fields = field_metrics(cases)
        return metrics
    counts = ClassCounts(cases, spellings((*(case.expectation for case in cases), *also_known)))
    metrics.macro_f1 = counts.macro_f1()
    metrics.unknown = _share(counts.unknown, 1)
    seen = (label for label in counts.labels.values() if counts.support[label] or counts.false_hits[label])
    metrics.classes = {label: counts.of(label) for label in seen}
    metrics.confusion = {
        row: {column: _share(size, 1) for column, size in sorted(columns.items())}
        for row, columns in sorted(counts.confusion.items())
    }
    return metrics


def measured_checks(result: Result) -> Iterator[tuple[str, Graded]]:
    for name, definition in result.expects.items():
        if case := graded(definition, name, result.planned):
            yield name, case


def metrics_of(results: Iterable[Result]) -> dict[str, Metrics]:
    """By the check's name. Suites and targets are never pooled, so that a good one cannot hide a bad one."""
    cases: dict[tuple[str, str, str, str], list[Graded]] = defaultdict(list)
    for result in results:
        for name, case in measured_checks(result):
            cases[name, result.suite, result.target, case.expectation.kind].append(case)
    parts: dict[str, list[Metrics]] = defaultdict(list)
    for (name, suite, target, _), members in sorted(cases.items()):
        parts[name].append(replace(measure(members), suite=suite, target=target))
    return {name: replace(min(each, key=_headline), each=each if len(each) > 1 else []) for name, each in parts.items()}


def _headline(metrics: Metrics) -> float:
    return metrics.accuracy if metrics.macro_f1 is None else metrics.macro_f1
