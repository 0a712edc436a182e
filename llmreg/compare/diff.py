"""Sorting cases into the lists of a diff."""

from msgspec import Struct

from llmreg.compare import changes
from llmreg.compare.evidence import STRONGEST_FIRST, Evidence, strongest
from llmreg.compare.gate import Gate
from llmreg.compare.pairing import Edit, Pair, Tally, outcomes, status_on
from llmreg.compare.steps import Parting, StepComparer
from llmreg.core.types import CheckResult, Record
from llmreg.results.record import Result, Sample
from llmreg.suite.project import Key


class Entry(Record):
    suite: str
    case: str
    target: str
    status: str
    evidence: Evidence | None = None
    before: str = ""  # passes out of samples, for display
    after: str = ""
    p: float | None = None
    checks: tuple[str, ...] = ()
    reason: str = ""
    cause: str = ""  # retrieval, generation or both
    shape: tuple[str, ...] = ()
    distance: float | None = None
    notable: bool = False  # the output moved further than the baseline's own samples differ
    critical: bool = False
    known: bool = False  # it fails in the baseline too
    edits: tuple[Edit, ...] = ()
    before_sample: int | None = None  # the samples to show, as indexes
    after_sample: int | None = None
    step: Parting | None = None

    @property
    def key(self) -> Key:
        return self.suite, self.case, self.target


class Lists(Struct):
    newly_failing: list[Entry] = []
    newly_passing: list[Entry] = []
    output_changed: list[Entry] = []
    expectation_changed: list[Entry] = []
    errored: list[Entry] = []
    added: list[Entry] = []
    removed: list[Entry] = []
    failing: list[Entry] = []  # every other case that fails


def sort_cases(gate: Gate, steps: StepComparer | None) -> Lists:
    lists = Lists(removed=[_entry(result) for result in gate.removed])
    for pair in gate.pairs if gate.baseline else gate.not_all_passing:
        result, flip = pair.now, strongest(gate.flipped[pair]) if pair in gate.flipped else None
        if broken := next((sample for sample in result.planned if sample.has_error), None):
            lists.errored.append(entry := _entry(result))
            entry.checks, entry.reason = _problems(broken, "error")
        if pair.edits:
            lists.expectation_changed.append(entry := _entry(result))
            entry.edits = pair.edits
        if pair.before is None and gate.baseline:
            lists.added.append(_entry(result))
        if flip:
            assert steps
            lists.newly_failing.append(entry := _moved(pair, flip.check, "fail", steps))
            entry.evidence, entry.p, entry.after = flip.evidence, flip.p, str(flip.now)
        elif result.status == "fail" or any(c.strict and c.status == "fail" for s in result.samples for c in s.checks):
            lists.failing.append(entry := _failing(result))
            entry.critical, entry.known = result.critical, pair.before is not None and pair.before.status == "fail"
        if pair.before is None or steps is None:
            continue
        if fixed := fixed_checks(pair):
            lists.newly_passing.append(_moved(pair, fixed[0], "pass", steps))
        elif not flip and (changed := _changed_output(pair, steps)):
            lists.output_changed.append(changed)
    lists.newly_failing.sort(key=lambda entry: STRONGEST_FIRST.index(entry.evidence))
    lists.failing.sort(key=lambda entry: (not entry.critical, entry.known))
    lists.output_changed.sort(key=lambda entry: (not entry.notable, not entry.shape, -(entry.distance or 0)))
    return lists


def _entry(result: Result) -> Entry:
    return Entry(*result.key, result.status)


def _problems(sample: Sample, status: str) -> tuple[tuple[str, ...], str]:
    checks = [check for check in sample.checks if check.status == status]
    return tuple(check.name for check in checks), sample.error or _reasons(checks)


def _reasons(checks: list[CheckResult]) -> str:
    return "\n".join(f"{check.name}: {check.reason}" for check in checks)


def blame(sample: Sample) -> str:
    """Which half of a RAG pipeline a failure is down to, where retrieval is checked at all."""
    if not any(check.stage for check in sample.checks):
        return ""
    stages = {check.stage or "generation" for check in sample.checks if check.status == "fail"}
    return "retrieval and generation" if len(stages) > 1 else next(iter(stages), "")


def _failing(result: Result) -> Entry:
    entry, known = _entry(result), outcomes(result.samples, None, errors_fail=True)
    failing = [index for index, sample in enumerate(result.samples) if sample.status == "fail"]
    strict = (i for i in failing if any(c.strict and c.status == "fail" for c in result.samples[i].checks))
    entry.after_sample = next(strict, failing[0])
    sample = result.samples[entry.after_sample]
    entry.checks, entry.reason = _problems(sample, "fail")
    entry.after, entry.cause = str(Tally.of(known)), blame(sample)
    return entry


def fixed_checks(pair: Pair) -> list[str | None]:
    """What failed in the baseline and passes now: None for the whole case, then each such check."""
    if pair.edits or pair.before is None or pair.before.pass_rate == 1:
        return []
    planned, fixed = [sample for sample in pair.fresh if not sample.confirming], []
    for subject in (None, *pair.shared_checks):
        before, now = pair.history(subject), Tally.of(outcomes(planned, pair.names(subject), errors_fail=True))
        if before.samples and not before.mostly_passes and now.mostly_passes:
            fixed.append(subject)
    return fixed


def _moved(pair: Pair, subject: str | None, status: str, steps: StepComparer) -> Entry:
    assert pair.before
    entry, names = _entry(pair.now), pair.names(subject)
    now = next(sample for sample in pair.fresh if status_on(sample, names) == status)
    opposite = "pass" if status == "fail" else "fail"
    before = [sample for sample in pair.before.planned if status_on(sample, pair.names_before(subject)) == opposite]
    nearest = _describe_change(entry, pair, before, now)
    entry.step = steps.parting(pair, before, now)
    failing, among = (now, names) if status == "fail" else (nearest, pair.names_before(subject))
    checks = [check for check in failing.checks if check.status == "fail" and (among is None or check.name in among)]
    entry.checks, entry.reason = tuple(check.name for check in checks), _reasons(checks)
    seen = outcomes(pair.now.planned, names, errors_fail=True)
    entry.before, entry.after, entry.cause = str(pair.history(subject)), str(Tally.of(seen)), blame(now)
    return entry


def _changed_output(pair: Pair, steps: StepComparer) -> Entry | None:
    assert pair.before
    before = [sample for sample in pair.before.planned if not sample.error]
    for sample in pair.now.planned if before else ():
        if not sample.error and not any(changes.same_answer(each, sample) for each in before):
            _describe_change(entry := _entry(pair.now), pair, before, sample)
            entry.step = steps.parting(pair, before, sample)
            return entry
    return None


def _describe_change(entry: Entry, pair: Pair, before: list[Sample], now: Sample) -> Sample:
    assert pair.before
    nearest, distance, usual = changes.novelty(before, now)
    entry.shape = tuple(changes.shape_changes(before, nearest, now))
    entry.distance, entry.notable = round(distance, 3), bool(entry.shape) or distance > usual or not usual
    entry.before_sample = next(index for index, sample in enumerate(pair.before.samples) if sample is nearest)
    entry.after_sample = next(index for index, sample in enumerate(pair.now.samples) if sample is now)
    return nearest
