"""One case of a diff, as a block."""

from collections.abc import Iterator

from llmreg.compare.changes import Change
from llmreg.compare.diff import Entry
from llmreg.compare.pairing import Edit
from llmreg.compare.verdict import Comparison
from llmreg.compare.wording import passes_in_words
from llmreg.core.case import EXPECTATION_FIELDS
from llmreg.core.text import excerpt, some
from llmreg.render.blocks import Item, Line, LineDiff, Mark, Part, Quote, abridged, line_diff, visible_edges
from llmreg.render.definitions import definition_in_words
from llmreg.render.differences import parting_parts, sample_diff, setting_diff, text_diff
from llmreg.results.record import Result

_LONGEST_INPUT, _LONGEST_VARIABLE, _LONGEST_REASON = 160, 60, 500  # characters
_MOST_REASONS, _MOST_VARIABLES = 10, 6
_DIFF_MARKS: dict[str, Mark] = {"-": "removed", "+": "added"}
_EVIDENCE = {"confirmed": "confirmed", "unconfirmed": "unconfirmed, so it may be chance", "flaky": "flaky, not broken"}


def title_of(entry: Entry, with_target: bool) -> str:
    return excerpt(f"{entry.suite}/{entry.case}", 150) + (f" on {entry.target}" if with_target else "")


def remark_on(entry: Entry) -> str:
    """How the case stands, and how sure that is."""
    remarks = ["critical"] if entry.critical else []
    if entry.is_new:
        remarks.append("a new case")
    if entry.passes_now:
        earlier = "on the old version" if entry.beside_old or entry.fails_on_old else "before"
        counts = passes_in_words(entry.passes_before, entry.passes_now, earlier)
        is_of_one_check = entry.counted_check and (entry.failed_already or entry.status != "pass")
        remarks.append(f"the check {entry.counted_check} {counts}" if is_of_one_check else counts)
    if entry.evidence:
        remarks.append(_EVIDENCE[entry.evidence])
    elif entry.known and not entry.fails_on_old:
        remarks.append("fails in the baseline too")
    if entry.fixed_checks:
        remarks.append(f"now passes {some(list(entry.fixed_checks))}")
    if entry.cause:
        remarks.append(f"down to {entry.cause}")
    return "; ".join(filter(None, remarks))


def entry_item(entry: Entry, comparison: Comparison, with_target: bool, brief: bool = False) -> Item:
    """A `brief` one leaves out how the answer changed."""
    before, now = comparison.sides(entry)
    body = [*_asked(now), *reason_parts(entry)]
    if not brief:
        body += change_parts(entry, before, now)
    return Item(title_of(entry, with_target), remark_on(entry), body)


def _asked(result: Result) -> Iterator[Part]:
    if result.input:
        yield Line(f"input: {excerpt(result.input, _LONGEST_INPUT)}", "dim")
    given = {name: text for name, text in result.all_variables.items() if name not in EXPECTATION_FIELDS}
    if variables := [f"{name}: {excerpt(text, _LONGEST_VARIABLE)}" for name, text in given.items()]:
        yield Line(f"with {some(variables, _MOST_VARIABLES)}", "dim")


def reason_parts(entry: Entry) -> Iterator[Line]:
    is_fixed = entry.passes_before and not (entry.evidence or entry.fails_on_old)
    for line in filter(None, entry.reason.split("\n")[:_MOST_REASONS]):
        is_fixed = is_fixed and not line.startswith("error: ")  # today's errors follow the earlier reasons
        cut = line if len(line) <= _LONGEST_REASON else f"{line[:_LONGEST_REASON]}..."
        yield Line(f"failed before on {cut}" if is_fixed else cut)


def change_parts(entry: Entry, before: Result | None, now: Result) -> Iterator[Part]:
    if entry.step:
        yield from parting_parts(entry.step, now.samples[entry.after_sample or 0])
    if entry.shape:
        yield Line("; ".join(entry.shape), "inconclusive")
    for edit in entry.edits:
        yield from _edit_parts(edit)
    if entry.after_sample is not None:
        sample = now.samples[entry.after_sample]
        if before and entry.before_sample is not None:
            yield from sample_diff(before.samples[entry.before_sample], sample, before.planned)
        elif sample.cut_off:
            yield Line(f"the answer was {sample.cut_off}", "inconclusive")


def edit_in_words(edit: Edit) -> tuple[str, str]:
    """The expectation before and after."""
    before, after = edit.before, edit.after or ""
    return (before, after) if edit.what == "expected" else (definition_in_words(before), definition_in_words(after))


def _edit_parts(edit: Edit) -> Iterator[Part]:
    yield Line(f"{edit.what} was {'removed' if edit.after is None else 'edited'}")
    before, after = edit_in_words(edit)
    if before.split() == after.split():
        yield from text_diff(edit.before, edit.after or "")
    else:
        yield line_diff(before.split("\n"), after.split("\n") if after else [])


def old_answer(result: Result) -> str:
    return answer.output if (answer := result.usual_answer) else ""


def removed_item(entry: Entry, result: Result, with_target: bool) -> Item:
    body = list(_asked(result))
    if answer := old_answer(result):
        body += [Line("its answer was:", "dim"), Quote(abridged(answer))]
    was = {"pass": "it passed", "fail": "it failed", "error": "it ended in an error", "unchecked": "it had no check"}
    return Item(title_of(entry, with_target), was[result.status], body)


def change_items(changes: list[Change]) -> Iterator[Item]:
    """A prompt that is read from a file changes with that file. Such an edit is shown once."""
    files: dict[tuple[tuple[Mark, str], ...], str] = {}
    for change in changes:
        item = change_item(change)
        diffs = (part for part in item.body if isinstance(part, LineDiff))
        edit = tuple(line for diff in diffs for line in diff.lines if line[0] in _DIFF_MARKS.values())
        if change.is_hashed:
            files.setdefault(edit, change.what)
        elif edit and edit in files:
            item = Item(change.what, change.scope, [Line(f"the same edit as in the {files[edit]}")])
        yield item


def change_item(change: Change) -> Item:
    if not change.is_hashed:
        return Item(change.what, change.scope, list(setting_diff(change.before, change.after)))
    state = "changed" if change.before else "added"
    if not change.after:
        state = "no longer used"
    body = [LineDiff(list(map(_diff_line, change.diff.split("\n"))))] if change.diff else []
    return Item(change.what, f"{state} {change.scope and f'({change.scope})'}", body)


def _diff_line(line: str) -> tuple[Mark, str]:
    if mark := _DIFF_MARKS.get(line[:1]):
        return mark, visible_edges(line[1:]) or "(an empty line)"
    return "same", line.removeprefix(" ")
