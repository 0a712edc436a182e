"""The cases of the page, each with its samples and its place in the lists."""

from collections.abc import Iterator

from msgspec.structs import replace

from llmreg.compare.changes import novelty, same_answer
from llmreg.compare.diff import Entry
from llmreg.compare.field_diff import FieldChange, field_changes
from llmreg.compare.pairing import is_old_version
from llmreg.compare.verdict import Comparison
from llmreg.core.types import Record
from llmreg.render.definitions import definition_in_words
from llmreg.render.differences import changes_to_show
from llmreg.render.entries import edit_in_words, reason_parts, remark_on
from llmreg.render.html.differences import Marks, Pairing, conversation_places, inner_places, pairings, word_marks
from llmreg.render.html.samples import PageSample, SharedText, SharedTexts, page_sample
from llmreg.results.outline import Outliner
from llmreg.results.record import Acceptance, Report, Result, Sample

Answers = list[tuple[int, Sample]]  # each answer, and how often it was given


class Rewrite(Record):
    """An expectation, a step's text or a part of the setup, before and after."""

    what: str
    remark: str
    before: str = ""
    after: str = ""
    marks: Marks = None

    @classmethod
    def of(cls, what: str, remark: str, before: str, after: str) -> "Rewrite":
        return cls(what, remark, before, after, word_marks(before, after))


class Row(Record):
    """A case's place in the page's lists, and the two samples to set side by side."""

    group: str
    rank: int = 0  # its place in that list
    after: int = 0
    before: int | None = None
    remark: str = ""
    reason: str = ""
    evidence: str | None = None
    checks: tuple[str, ...] = ()
    shape: tuple[str, ...] = ()
    parting: str = ""  # the step at which it parted from the baseline
    parting_changes: list[Rewrite] = []
    edits: list[Rewrite] = []
    fields: tuple[FieldChange, ...] = ()  # where both answers are JSON
    marks: Marks = None
    calls: list[Pairing] = []
    turns: list[Pairing] = []
    steps: list[Pairing] = []


class PageCase(Record):
    result: Result  # without its samples
    samples: list[PageSample]
    row: Row
    expects: dict[str, SharedText] = {}  # each check, in words
    baseline: list[PageSample] = []
    accepted: Acceptance | None = None
    is_old_version: bool = False  # whether `baseline` has the old version's answers
    old_version: list[PageSample] = []  # those, where it has not


def what_was_asked(result: Result) -> Result:
    return replace(
        result, samples=[], old_samples=[], expects={}, fingerprint="", question="", check_files=None, accumulated=None
    )


class CaseWriter:
    def __init__(self, report: Report, baseline: Report | None, comparison: Comparison, shared: SharedTexts) -> None:
        self._comparison, self._shared = comparison, shared
        self._definitions: dict[str, SharedText] = {}
        self._outliner = Outliner(report)
        self._baseline_outliner = Outliner(baseline or report)

    def cases(self) -> Iterator[PageCase]:
        """Each is made only as it is written. The removed ones come last."""
        listed = {
            entry.key: (listing.name, rank, entry)
            for listing in self._comparison.tally
            for rank, entry in enumerate(listing.entries)
        }
        for key, (before, now) in self._comparison.results.items():
            yield self._case(before, now, *(listed.get(key) or ("other", 0, Entry(*key, now.status))))
        for result in self._comparison.removed_results.values():
            case = PageCase(what_was_asked(result), [], Row("removed", remark=f"was {result.status}"))
            case.baseline = self._shown(_distinct_answers(result.samples), result, self._baseline_outliner)
            yield case

    def _case(self, before: Result | None, now: Result, group: str, rank: int, entry: Entry) -> PageCase:
        samples = [page_sample(sample, now, self._outliner, self._shared) for sample in now.samples]
        row = _row(group, rank, entry, now)
        case = PageCase(what_was_asked(now), samples, row)
        case.expects = {name: self._in_words(stored) for name, stored in now.expects.items()}
        if before and (answers := _distinct_answers(before.samples)):
            case.accepted, case.is_old_version = before.accepted, is_old_version(before, now)
            case.baseline = self._shown(answers, before, self._earlier_outliner(case))
            row.before = _counterpart(answers, now.samples[row.after], entry.before_sample)
            self._mark_differences(case, (before, answers[row.before][1]), (now, now.samples[row.after]))
        if now.old_samples and not case.is_old_version:
            case.old_version = self._shown(_distinct_answers(now.old_samples), now, self._outliner)
        return case

    def _in_words(self, definition: str) -> SharedText:
        if definition not in self._definitions:
            self._definitions[definition] = self._shared.share(definition_in_words(definition))
        return self._definitions[definition]

    def _earlier_outliner(self, case: PageCase) -> Outliner:
        return self._outliner if case.is_old_version else self._baseline_outliner

    def _shown(self, answers: Answers, result: Result, outliner: Outliner) -> list[PageSample]:
        return [replace(page_sample(each, result, outliner, self._shared), copies=copies) for copies, each in answers]

    def _mark_differences(self, case: PageCase, before: tuple[Result, Sample], now: tuple[Result, Sample]) -> None:
        row = case.row
        old, new = case.baseline[row.before or 0], case.samples[row.after]
        if old.error or new.error:
            return
        row.marks = word_marks(old.output, new.output)
        row.fields = field_changes(old.output, new.output, before[0].planned)
        if old.conversation or new.conversation:
            sides = old.conversation, new.conversation
            row.calls = pairings(conversation_places(*sides, of_tools=True), *sides, self._shared)
            row.turns = pairings(conversation_places(*sides, of_tools=False), *sides, self._shared)
        if old.steps and new.steps:
            earlier, later = self._earlier_outliner(case), self._outliner
            places = inner_places(earlier.outline(*before), later.outline(*now), earlier, later)
            row.steps = pairings(places, old.steps, new.steps, self._shared)


def _row(group: str, rank: int, entry: Entry, now: Result) -> Row:
    row = Row(group, rank, evidence=entry.evidence, checks=entry.checks, shape=entry.shape)
    row.remark, row.reason = remark_on(entry), "\n".join(line.text for line in reason_parts(entry))
    if entry.after_sample is not None:
        row.after = entry.after_sample
    elif group == "errored":
        row.after = next(index for index, sample in enumerate(now.samples) if sample.has_error)
    for edit in entry.edits:
        row.edits.append(Rewrite.of(edit.what, "removed" if edit.after is None else "edited", *edit_in_words(edit)))
    if entry.step:
        row.parting = entry.step.text
        for change in changes_to_show(entry.step, now.samples[row.after]):
            row.parting_changes.append(
                Rewrite.of(change.what, f"step {entry.step.number}", change.before, change.after)
            )
    return row


def _distinct_answers(samples: list[Sample]) -> Answers:
    """Samples that a baseline file keeps as one answer follow each other."""
    answers: Answers = []
    for sample in samples:
        last = answers[-1][1] if answers else None
        is_counted_with_last = last and sample.stand_in and sample.variation is last.variation
        if is_counted_with_last or (last and last.checks == sample.checks and same_answer(last, sample)):
            answers[-1] = (answers[-1][0] + 1, answers[-1][1])
        else:
            answers.append((1, sample))
    return answers


def _counterpart(answers: Answers, now: Sample, chosen: int | None) -> int:
    """Which of the baseline's answers to show: that of the sample which the diff chose, or else the nearest."""
    if len(answers) == 1:
        return 0
    samples = [sample for _, sample in answers]
    if chosen is not None:
        for index, (copies, _) in enumerate(answers):
            if (chosen := chosen - copies) < 0:
                return index
    nearest = next((sample for sample in samples if same_answer(sample, now)), None) or novelty(samples, now)[0]
    return samples.index(nearest)
