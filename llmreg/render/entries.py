"""One case of a diff, as a block."""

from collections.abc import Iterator, Sequence

from llmreg.compare.changes import Change, document_ids, parting_turn, steps
from llmreg.compare.diff import Entry
from llmreg.compare.field_diff import FieldChange, field_changes
from llmreg.compare.steps import Difference, Parting
from llmreg.compare.verdict import Comparison
from llmreg.compare.wording import passes_in_words
from llmreg.core.text import count, excerpt, some
from llmreg.core.transcript import ModelStep
from llmreg.render.blocks import Item, Line, LineDiff, Mark, Quote, WordDiff, line_diff, word_diff
from llmreg.results.record import Sample

Part = Line | Quote | WordDiff | LineDiff
_MOST_FIELDS = 20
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


def entry_item(entry: Entry, comparison: Comparison, with_target: bool) -> Item:
    before, now = comparison.sides(entry)
    body: list[Part] = [Line(f"input: {excerpt(now.input, 160)}", "dim")] if now.input else []
    prefix = "failed before on " if entry.before and not (entry.evidence or entry.fails_on_old) else ""
    body += [Line(prefix + excerpt(line, 500)) for line in entry.reason.split("\n")[:10] if line]
    if entry.step:
        body += _parting_parts(entry.step, now.samples[entry.after_sample or 0])
    if entry.shape:
        body.append(Line("; ".join(entry.shape), "inconclusive"))
    for edit in entry.edits:
        body.append(Line(f"{edit.what} was {'removed' if edit.after is None else 'edited'}"))
        body.append(line_diff(edit.before.split("\n"), edit.after.split("\n") if edit.after else []))
    if entry.after_sample is not None:
        sample = now.samples[entry.after_sample]
        if before and entry.before_sample is not None:
            body += sample_diff(before.samples[entry.before_sample], sample, before.planned)
        elif sample.cut_off:
            body.append(Line(f"the answer was {sample.cut_off}", "inconclusive"))
    return Item(title_of(entry, with_target), remark_on(entry), body)


def _parting_parts(parting: Parting, sample: Sample) -> Iterator[Part]:
    yield Line(parting.text, "inconclusive")
    for change in changes_to_show(parting, sample):
        yield WordDiff([("same", f"{change.what}: "), *word_diff(change.before, change.after).parts])


def changes_to_show(parting: Parting, sample: Sample) -> list[Difference]:
    """Those that neither the sentence nor the diff of the answers spells out."""
    changes = [change for change in parting.changes if not change.fits_in_sentence]
    step = sample.steps[parting.number - 1] if parting.number and parting.number <= len(sample.steps) else None
    if isinstance(step, ModelStep) and step.output.content == sample.output:
        return [change for change in changes if change.what != "reply"]
    return changes


def sample_diff(before: Sample, now: Sample, baseline: Sequence[Sample]) -> Iterator[Part]:
    old, new = document_ids(before), document_ids(now)
    if old != new:
        moves = {
            "entered": [each for each in new if each not in old],
            "left": [each for each in old if each not in new],
        }
        said = "; ".join(f"{what}: {some(names, 8)}" for what, names in moves.items() if names)
        yield Line(f"documents {said or 'reordered'}")
    if steps(before) != steps(now):
        yield line_diff(steps(before), steps(now))
    if parted := parting_turn(before, now):
        yield Line(f"the conversations part at turn {parted[0]} ({parted[1]})")
        yield word_diff(parted[2], parted[3])
    if before.output != now.output and not (parted and parted[3] == now.output):
        fields = field_changes(before.output, now.output, baseline)
        yield from _field_parts(fields) if fields else [word_diff(before.output, now.output)]


def _field_parts(changes: Sequence[FieldChange]) -> Iterator[Part]:
    for change in changes[:_MOST_FIELDS]:
        before, after = ("(missing)" if value is None else value for value in (change.before, change.after))
        parts: list[tuple[Mark, str]] = [("same", f"{excerpt(change.field)}: "), *word_diff(before, after).parts]
        yield WordDiff([*parts, ("same", " (varies in the baseline too)")] if change.varies else parts)
    if len(changes) > _MOST_FIELDS:
        yield Line(f"... and {count(len(changes) - _MOST_FIELDS, 'more field')}", "dim")


def change_item(change: Change) -> Item:
    if change.what.startswith("file ") or change.what == "request details":
        state = "changed" if change.before else "added"
        if not change.after:
            state = "no longer used"
        return Item(change.what, f"{state} {change.scope and f'({change.scope})'}", [])
    if "\n" in (change.before + change.after).strip():
        return Item(change.what, change.scope, [line_diff(change.before.splitlines(), change.after.splitlines())])
    return Item(change.what, change.scope, [word_diff(change.before.strip(), change.after.strip())])
