"""A report as one HTML file. This module gathers the data; the files in `page/` draw it, only as far as it is shown."""

import base64
import hashlib
import html
from collections.abc import Iterable, Iterator
from importlib.resources import files
from itertools import chain, zip_longest
from string import Template
from typing import Any

from msgspec.structs import replace

from llmreg.compare.changes import Change, novelty, same_answer, steps, turns
from llmreg.compare.diff import Entry
from llmreg.compare.field_diff import FieldChange, field_changes
from llmreg.compare.findings import sentence
from llmreg.compare.pairing import Edit, is_old_version
from llmreg.compare.scorecard import scorecards
from llmreg.compare.verdict import Comparison
from llmreg.core.jsondata import json_pieces
from llmreg.core.text import as_text, printable
from llmreg.core.types import Record
from llmreg.render.blocks import Block, Line, Mark, Table, align, align_words
from llmreg.render.entries import change_item, changes_to_show, remark_on
from llmreg.render.metrics import metrics_blocks
from llmreg.render.report import fallbacks, rule_blocks
from llmreg.render.scorecard import scorecard_blocks
from llmreg.results.history import HistoryLine, comparable
from llmreg.results.labels import output_id
from llmreg.results.messages import ShownMessage
from llmreg.results.questions import questions
from llmreg.results.record import Acceptance, Report, Result, Sample
from llmreg.results.summary import Summary

_STYLES = ("theme.css", "layout.css", "cases.css")
_SCRIPTS = (
    "dom.js",
    "storage.js",
    "text.js",
    "transcript.js",
    "case.js",
    "list.js",
    "charts.js",
    "figures.js",
    "labels.js",
    "app.js",
)
_POLICY = (
    "default-src 'none'; script-src {script}; style-src {style}; img-src data:; base-uri 'none'; form-action 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_MOST_RUNS = 200

# For the earlier text and the later: how many characters to leave, to mark, to leave, and so on. None marks nothing.
Marks = tuple[list[int], list[int]] | None


class Rewrite(Record):
    """An expectation or a part of the setup, before and after."""

    what: str
    remark: str
    before: str = ""
    after: str = ""
    marks: Marks = None


class Row(Record):
    """A case in one of the page's lists, with the two samples to set side by side."""

    case: int
    after: int = 0
    before: int | None = None
    remark: str = ""
    reason: str = ""
    evidence: str | None = None
    checks: tuple[str, ...] = ()
    shape: tuple[str, ...] = ()
    step: str = ""  # where it parted from the baseline
    edits: list[Rewrite] = []
    fields: tuple[FieldChange, ...] = ()  # where both answers are JSON
    marks: Marks = None
    turn_marks: list[Marks] = []
    step_marks: Marks = None  # counts tool calls, not characters


class PageCase(Record):
    result: Result
    baseline: list[tuple[int, Sample]] = []  # each answer, and how often it was given
    accepted: Acceptance | None = None
    is_old_version: bool = False  # whether `baseline` has the old version's answers
    old_version: list[tuple[int, Sample]] = []  # those, where it has not


def to_html(report: Report, summary: Summary, comparison: Comparison, history: list[HistoryLine]) -> Iterator[bytes]:
    style = "\n".join(map(_read, _STYLES))
    script = "\n".join(['"use strict";', *map(_read, _SCRIPTS)])
    page = Template(_read("page.html")).substitute(
        policy=_POLICY.format(script=_source_hash(script), style=_source_hash(style)),
        verdict=comparison.verdict,
        headline=html.escape(printable(comparison.headline)),
        style=style,
        script=script,
        data="\0",
    )
    before_data, after_data = page.encode().split(b"\0")
    yield before_data
    for piece in json_pieces(_page_data(report, summary, comparison, history)):
        # JSON has "<" only within strings. Without it, no text can close the element or open a comment.
        yield piece.replace(b"<", rb"\u003c")
    yield after_data


def _read(name: str) -> str:
    return (files("llmreg.render") / "page" / name).read_text(encoding="utf-8")


def _source_hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _page_data(report: Report, summary: Summary, comparison: Comparison, history: list[HistoryLine]) -> dict[str, Any]:
    cases, groups = _cases_and_groups(comparison)
    return {
        "findings": [sentence(finding) for finding in comparison.findings[1:]],  # the first is the headline
        "notes": [*fallbacks(report, comparison), *comparison.notes],
        "has_baseline": comparison.has_baseline or bool(report.run.against and report.run.against.setups),
        "changes": [_setup_change(change) for change in comparison.changes],
        "rates": comparison.rates,
        "metrics": [{"row": row, "printed": _printed(metrics_blocks(row, None))} for row in comparison.metrics],
        "thresholds": _printed(rule_blocks(comparison.thresholds)),
        "scorecards": [{"card": card, "printed": _printed(scorecard_blocks(card))} for card in scorecards(report)],
        "history": comparable(history)[-_MOST_RUNS:],
        "summary": summary,
        "run": replace(report.run, left_out={}, shared_inputs=None),
        "cases": cases,
        "groups": groups,
        "questions": _questions(report, comparison),
    }


def _questions(report: Report, comparison: Comparison) -> Iterator[dict[str, Any]]:
    numbers = {key: number for number, key in enumerate(comparison.results)}
    for question in questions(report):
        yield {
            "case": numbers[question.result.key],
            "sample": question.result.samples.index(question.sample),
            "check": question.check,
            "output_id": output_id(question.sample),
            "criterion": question.criterion,
        }


def _printed(blocks: Iterable[Block]) -> list[dict[str, Any]]:
    """The tables and lines that the terminal shows, so that both word them alike."""
    return [block._asdict() for block in blocks if isinstance(block, Table | Line)]


def _cases_and_groups(comparison: Comparison) -> tuple[Iterator[PageCase], dict[str, Iterator[Row]]]:
    """Each is made only as it is written."""
    lists = {
        "newly_failing": comparison.newly_failing,
        "fails_on_old_too": comparison.fails_on_old_too,
        "newly_passing": comparison.newly_passing,
        "output_changed": comparison.output_changed,
        "expectation_changed": comparison.expectation_changed,
        "errored": comparison.errored,
        "failing": comparison.failing,
        "added": comparison.added,
    }
    listed = {(entry.suite, entry.case, entry.target) for entries in lists.values() for entry in entries}
    lists["other"] = [Entry(*key, now.status) for key, (_, now) in comparison.results.items() if key not in listed]
    numbers = {key: number for number, key in enumerate(comparison.results)}

    def rows(name: str) -> Iterator[Row]:
        for entry in lists[name]:
            case = _page_case(*comparison.sides(entry))
            yield _row(entry, numbers[entry.suite, entry.case, entry.target], case, of_error=name == "errored")

    removed = comparison.removed
    groups = {name: rows(name) for name in lists}
    groups["removed"] = (Row(number, remark=f"was {e.status}") for number, e in enumerate(removed, len(numbers)))
    present = (_with_arguments_as_text(_page_case(*sides)) for sides in comparison.results.values())
    gone = (PageCase(Result(entry.suite, entry.case, entry.target, "unchecked", None, [])) for entry in removed)
    return chain(present, gone), groups


def _page_case(before: Result | None, now: Result) -> PageCase:
    old_version = _distinct_answers(now.old_samples)
    if before is None:
        return PageCase(now, old_version=old_version)
    if is_old_version(before, now):
        return PageCase(now, old_version, is_old_version=True)
    return PageCase(now, _distinct_answers(before.samples), before.accepted, old_version=old_version)


def _distinct_answers(samples: list[Sample]) -> list[tuple[int, Sample]]:
    """Samples that a baseline file keeps as one answer follow each other."""
    answers: list[tuple[int, Sample]] = []
    for sample in samples:
        last = answers[-1][1] if answers else None
        is_counted_with_last = last and sample.stand_in and sample.variation is last.variation
        if is_counted_with_last or (last and last.checks == sample.checks and same_answer(last, sample)):
            answers[-1] = (answers[-1][0] + 1, answers[-1][1])
        else:
            answers.append((1, sample))
    return answers


def _with_arguments_as_text(case: PageCase) -> PageCase:
    """JavaScript would round a long id among a tool call's arguments, if it read them as JSON."""

    def message_of(message: ShownMessage) -> ShownMessage:
        return replace(message, tool_calls=tuple(replace(call, args=as_text(call.args)) for call in message.tool_calls))

    def sample_of(sample: Sample) -> Sample:
        return replace(sample, messages=sample.messages and [*map(message_of, sample.messages)], steps=())

    def answers_of(answers: list[tuple[int, Sample]]) -> list[tuple[int, Sample]]:
        return [(copies, sample_of(sample)) for copies, sample in answers]

    result = replace(case.result, samples=[*map(sample_of, case.result.samples)], old_samples=[])
    return replace(case, result=result, baseline=answers_of(case.baseline), old_version=answers_of(case.old_version))


def _row(entry: Entry, number: int, case: PageCase, of_error: bool) -> Row:
    row = Row(number, reason=entry.reason, evidence=entry.evidence, checks=entry.checks, shape=entry.shape)
    if not (samples := case.result.samples):
        return row
    if entry.after_sample is not None:
        row.after = entry.after_sample
    elif of_error:
        row.after = next(index for index, sample in enumerate(samples) if sample.has_error)
    now = samples[row.after]
    row.remark = remark_on(entry)
    row.edits = [_edited_expectation(edit) for edit in entry.edits]
    if entry.step:
        row.step = entry.step.text
        for change in changes_to_show(entry.step, now):
            marks = _word_marks(change.before, change.after)
            row.edits.append(Rewrite(change.what, f"step {entry.step.number}", change.before, change.after, marks))
    if case.baseline:
        row.before = _counterpart(case.baseline, now, entry.before_sample)
        before = case.baseline[row.before][1]
        if not (before.error or now.error):
            _mark_differences(row, before, now)
            row.fields = field_changes(before.output, now.output, [sample for _, sample in case.baseline])
    return row


def _counterpart(answers: list[tuple[int, Sample]], now: Sample, chosen: int | None) -> int:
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


def _mark_differences(row: Row, before: Sample, now: Sample) -> None:
    row.marks = _word_marks(before.output, now.output)
    if before.messages or now.messages:
        paired = zip_longest(turns(before), turns(now), fillvalue=("", ""))
        row.turn_marks = [_word_marks(old, new) for (_, old), (_, new) in paired]
        row.step_marks = _marks((mark, len(calls)) for mark, calls in align(steps(before), steps(now)))


def _word_marks(before: str, after: str) -> Marks:
    if before == after:
        return None
    return _marks((mark, len("".join(words))) for mark, words in align_words(before, after))


def _marks(runs: Iterable[tuple[Mark, int]]) -> Marks:
    old, new = [0, 0], [0, 0]
    for mark, size in runs:
        if mark == "same":
            old += (size, 0)
            new += (size, 0)
        else:
            (old if mark == "removed" else new)[-1] += size
    return old, new


def _edited_expectation(edit: Edit) -> Rewrite:
    after = edit.after or ""
    remark = "removed" if edit.after is None else "edited"
    return Rewrite(edit.what, remark, edit.before, after, _word_marks(edit.before, after))


def _setup_change(change: Change) -> Rewrite:
    item = change_item(change)
    if not item.body:  # only a digest is on record
        return Rewrite(item.title, item.remark)
    return Rewrite(item.title, item.remark, change.before, change.after, _word_marks(change.before, change.after))
