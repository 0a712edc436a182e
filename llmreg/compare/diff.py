"""Sorting cases into the lists of a diff."""

from msgspec import Struct
from msgspec.structs import replace

from llmreg.compare import changes
from llmreg.compare.evidence import STRONGEST_FIRST, Evidence, Flip, failed_already, strongest
from llmreg.compare.field_diff import FieldChange, field_changes
from llmreg.compare.gate import Gate
from llmreg.compare.inner_changes import inner_changes
from llmreg.compare.pairing import Edit, Pair, Tally, old_version_of, outcomes, status_on
from llmreg.compare.parts import check_of
from llmreg.compare.steps import Parting, StepComparer
from llmreg.core.types import CheckResult, Record
from llmreg.results.record import Report, Result, Sample
from llmreg.suite.selection import Key


class Entry(Record):
    suite: str
    case: str
    target: str
    status: str
    evidence: Evidence | None = None
    before: str = ""  # passes out of samples, for display
    after: str = ""
    passes_before: Tally | None = None  # the same two as numbers
    passes_now: Tally | None = None
    counted_check: str = ""  # the check that they are of, if not the whole case
    p: float | None = None
    checks: tuple[str, ...] = ()
    reason: str = ""
    cause: str = ""  # retrieval, generation or both
    shape: tuple[str, ...] = ()
    fields: tuple[FieldChange, ...] = ()  # where both answers are JSON
    distance: float | None = None
    notable: bool = False  # the output moved further than the baseline's own samples differ
    critical: bool = False
    known: bool = False  # it fails in the baseline too
    fails_on_old: bool = False  # and on the old version, run live
    failed_already: bool = False  # a check of it newly fails, but another failed before
    beside_old: bool = False  # "before" is the old version, and not the baseline
    is_new: bool = False  # in a listing: the baseline lacks it
    fixed_checks: tuple[str, ...] = ()  # in a listing: those that newly pass, though the case does not
    edits: tuple[Edit, ...] = ()
    before_sample: int | None = None  # the samples to show, as indexes
    after_sample: int | None = None
    step: Parting | None = None
    first_other_call: str = ""  # where an agent's tool calls parted, in a sentence

    @property
    def key(self) -> Key:
        return self.suite, self.case, self.target

    @property
    def failing_step(self) -> str:
        """Where it parted from the earlier run, if that is known."""
        return self.step.text if self.step else self.first_other_call

    def set_counts(self, before: Tally | None, now: Tally) -> None:
        self.passes_before, self.passes_now = before, now
        self.before, self.after = str(before or ""), str(now)


class Lists(Struct):
    newly_failing: list[Entry] = []
    newly_passing: list[Entry] = []
    output_changed: list[Entry] = []
    expectation_changed: list[Entry] = []
    errored: list[Entry] = []
    added: list[Entry] = []
    removed: list[Entry] = []
    fails_on_old_too: list[Entry] = []  # with --against. `before` has the old version's counts
    failing: list[Entry] = []  # every other case that fails, and those of the last list that are critical or strict


class Earlier:
    """What a run's cases are shown beside: the old version's samples where those tell more, or else the baseline."""

    def __init__(self, gate: Gate) -> None:
        self.baseline_steps = StepComparer(gate.current, gate.baseline) if gate.baseline else None
        self._with_old: dict[Pair, Pair] = {}
        for pair in gate.live:
            old = old_version_of(pair.now) if pair.now.old_samples else None
            if old and (pair.before is None or (pair in gate.flipped and _passes_on_old(pair, gate))):
                self._with_old[pair] = Pair(pair.now, old, pair.deterministic, recorded=False)
        old_results = [each.before for each in self._with_old.values() if each.before]
        self._old_steps = StepComparer(gate.current, Report(gate.current.run, old_results))

    def inner_changes(self, gate: Gate) -> list[changes.Change]:
        """Inside an application: since the old version where that can be run, and else since the baseline."""
        asked = [pair for pair in gate.live if any(sample.steps for sample in pair.now.old_samples)]
        with_old = [Pair(pair.now, old_version_of(pair.now), pair.deterministic, recorded=False) for pair in asked]
        old_report = Report(gate.current.run, [pair.before for pair in with_old if pair.before])
        found = inner_changes(StepComparer(gate.current, old_report), with_old)
        if self.baseline_steps:
            # Where the old version was not asked, a baseline of that very setup speaks for it.
            shown = {(pair.now.suite, pair.now.target) for pair in asked}
            rest = [
                pair
                for pair in gate.pairs
                if (pair.now.suite, pair.now.target) not in shown
                and not (pair.now.old_side and pair.now.old_side.newer_than_baseline)
            ]
            found += inner_changes(self.baseline_steps, rest)
        return found

    def beside(self, pair: Pair) -> Pair:
        return self._with_old.get(pair, pair)

    def steps(self, pair: Pair) -> StepComparer:
        return self._old_steps if pair in self._with_old or not self.baseline_steps else self.baseline_steps


def _passes_on_old(pair: Pair, gate: Gate) -> bool:
    return any(outcomes(pair.now.old_samples, pair.names_today(strongest(gate.flipped[pair]).check)))


def sort_cases(gate: Gate, earlier: Earlier) -> Lists:
    lists = Lists(removed=[_entry(result) for result in gate.removed])
    for pair in gate.pairs if gate.has_reference else gate.not_all_passing:
        result, shown, steps = pair.now, earlier.beside(pair), earlier.steps(pair)
        if broken := next((sample for sample in result.planned if sample.has_error), None):
            lists.errored.append(entry := _entry(result))
            entry.checks, entry.reason = _problems(broken, "error")
        if pair.edits:
            lists.expectation_changed.append(entry := _entry(result))
            entry.edits = pair.edits
        if pair.before is None and gate.baseline:
            lists.added.append(_entry(result))
        flip = strongest(gate.flipped[pair]) if pair in gate.flipped else None
        if flip and _can_be_shown(flip, shown):
            lists.newly_failing.append(entry := _moved(shown, flip.check, "fail", steps))
            entry.evidence, entry.p = flip.evidence, flip.p
            entry.set_counts(flip.before, flip.now)
            entry.failed_already, entry.critical = failed_already(pair, gate.flipped[pair]), result.critical
            entry.beside_old = shown is not pair
        else:
            _list_failure(pair, lists)
        if shown.before is None:
            continue
        if fixed := fixed_checks(shown):
            lists.newly_passing.append(_moved(shown, fixed[0], "pass", steps))
        elif not flip and shown is pair and (changed := _changed_output(pair, steps)):
            lists.output_changed.append(changed)
    lists.newly_failing.sort(key=lambda entry: (STRONGEST_FIRST.index(entry.evidence), not entry.critical))
    lists.failing.sort(key=lambda entry: (not entry.critical, entry.known))
    lists.output_changed.sort(key=lambda entry: (not entry.notable, not entry.shape, -(entry.distance or 0)))
    return lists


def _can_be_shown(flip: Flip, pair: Pair) -> bool:
    """Whether it is known to have passed before. With --against, a suspect that is unsettled may never have."""
    passed_before = flip.evidence == "confirmed" or flip.before.mostly_passes
    return passed_before and pair.history(flip.check).passes > 0


def _list_failure(pair: Pair, lists: Lists) -> None:
    result = pair.now
    fails_strict = any(c.strict and c.status == "fail" for sample in result.samples for c in sample.checks)
    if not (result.status == "fail" or fails_strict):
        return
    entry = _failing(result)
    entry.critical, entry.known = result.critical, pair.before is not None and pair.before.status == "fail"
    on_old = Tally.of(outcomes(result.old_samples, None))
    fails_on_old = pair.is_live and (pair.same_on_both_sides or (on_old.samples > 0 and not on_old.mostly_passes))
    entry.fails_on_old = fails_on_old
    if fails_on_old:
        lists.fails_on_old_too.append(with_old := replace(entry))
        assert entry.passes_now
        with_old.set_counts(on_old if on_old.samples else entry.passes_now, entry.passes_now)
    if not fails_on_old or result.critical or fails_strict:
        lists.failing.append(entry)


def _entry(result: Result) -> Entry:
    return Entry(*result.key, result.status)


def _problems(sample: Sample, status: str) -> tuple[tuple[str, ...], str]:
    checks = [check for check in sample.checks if check.status == status]
    return tuple(check.name for check in checks), sample.error or _reasons(checks)


def _reasons(checks: list[CheckResult]) -> str:
    return "\n".join(f"{check.name}: {check.reason}" for check in checks)


def _failing_stage(sample: Sample) -> str:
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
    entry.set_counts(None, Tally.of(known))
    entry.cause = _failing_stage(sample)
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
    found = [sample for sample in (*pair.fresh, *pair.now.samples) if status_on(sample, names) == status]
    now = found[0] if found else pair.now.samples[0]  # what failed may be a check that is newer than the baseline
    opposite = "pass" if status == "fail" else "fail"
    before = [sample for sample in pair.before.planned if status_on(sample, pair.names_before(subject)) == opposite]
    nearest = _describe_change(entry, pair, before, now)
    entry.step = steps.parting(pair, before, now)
    entry.first_other_call = changes.first_other_call(nearest, now)
    failing, among = (now, names) if status == "fail" else (nearest, pair.names_before(subject))
    named = None if among is None else set(map(check_of, among))
    checks = [check for check in failing.checks if check.status == "fail" and (named is None or check.name in named)]
    entry.checks, entry.reason = tuple(check.name for check in checks), _reasons(checks)
    seen = outcomes(pair.now.planned, names, errors_fail=True)
    entry.set_counts(pair.history(subject), Tally.of(seen))
    entry.counted_check, entry.cause = check_of(subject) or "", _failing_stage(now)
    return entry


def _changed_output(pair: Pair, steps: StepComparer) -> Entry | None:
    assert pair.before
    before = [sample for sample in pair.before.planned if not sample.error]
    shown: tuple[Entry, Sample] | None = None
    if before:
        for sample in pair.now.planned:
            if not sample.error and not any(changes.same_answer(each, sample) for each in before):
                _describe_change(entry := _entry(pair.now), pair, before, sample)
                if shown is None or entry.notable:
                    shown = entry, sample
                if entry.notable or not entry.fields:  # else a later sample may change a field that never varied
                    break
    if shown:
        shown[0].step = steps.parting(pair, before, shown[1])
    return shown[0] if shown else None


def _describe_change(entry: Entry, pair: Pair, before: list[Sample], now: Sample) -> Sample:
    assert pair.before
    nearest, distance, usual = changes.novelty(before, now)
    entry.shape = tuple(changes.shape_changes(before, nearest, now))
    entry.distance, entry.notable = round(distance, 3), bool(entry.shape) or distance > usual or not usual
    if not nearest.stand_in:
        entry.fields = field_changes(nearest.output, now.output, pair.before.planned)
        entry.notable |= any(not change.varies for change in entry.fields)
    entry.before_sample = next(index for index, sample in enumerate(pair.before.samples) if sample is nearest)
    entry.after_sample = next(index for index, sample in enumerate(pair.now.samples) if sample is now)
    return nearest
