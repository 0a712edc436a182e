"""What differs between two samples, or two texts."""

from collections.abc import Iterator, Sequence

from llmreg.compare.changes import document_ids, parting_turn
from llmreg.compare.field_diff import FieldChange, field_changes
from llmreg.compare.steps import Difference, Parting
from llmreg.core.text import count, excerpt, some
from llmreg.core.transcript import ModelStep
from llmreg.render.blocks import Line, Mark, Part, Quote, WordDiff, abridged, line_diff, word_diff
from llmreg.render.calls import calls_diff
from llmreg.results.record import Sample

_MOST_FIELDS, _MOST_DOCUMENTS = 20, 8
# Texts that are longer than this, and keep less than this share, are easier to read apart than interleaved.
_SHORT_TEXT, _LEAST_KEPT = 200, 0.5


def parting_parts(parting: Parting, sample: Sample) -> Iterator[Part]:
    yield Line(parting.text, "inconclusive")
    for change in changes_to_show(parting, sample):
        if change.what in ("arguments", "result") and (fields := field_changes(change.before, change.after)):
            yield from field_parts(fields)
        else:
            yield WordDiff([("same", f"{change.what}: "), *word_diff(change.before, change.after).parts])


def changes_to_show(parting: Parting, sample: Sample) -> list[Difference]:
    """Those that neither the sentence nor the diff of the answers spells out."""
    changes = [change for change in parting.changes if not change.fits_in_sentence]
    step = sample.steps[parting.number - 1] if parting.number and parting.number <= len(sample.steps) else None
    if isinstance(step, ModelStep) and step.output.content == sample.output:
        return [change for change in changes if change.what != "reply"]
    return changes


def sample_diff(before: Sample, now: Sample, baseline: Sequence[Sample]) -> Iterator[Part]:
    yield from _document_parts(document_ids(before), document_ids(now))
    if calls := calls_diff(before, now):
        yield calls
    if parted := parting_turn(before, now):
        turn, role, said_before, said_now = parted
        yield Line(f"the conversations part at turn {turn} ({role})")
        yield from text_diff(said_before, said_now)
    if before.output != now.output and not (parted and parted[3] == now.output):
        if parted or calls:
            yield Line("the final answer:")
        fields = field_changes(before.output, now.output, baseline)
        yield from field_parts(fields) if fields else text_diff(before.output, now.output)


def _document_parts(old: list[str], new: list[str]) -> Iterator[Part]:
    if old == new:
        return
    moves = {"entered": [each for each in new if each not in old], "left": [each for each in old if each not in new]}
    if said := "; ".join(f"{what}: {some(names, _MOST_DOCUMENTS)}" for what, names in moves.items() if names):
        yield Line(f"documents {said}")
    if not said or [each for each in old if each in new] != [each for each in new if each in old]:
        moved = [
            f"{name} from rank {old.index(name) + 1} to {rank}"
            for rank, name in enumerate(new, 1)
            if name in old and old[rank - 1 : rank] != [name]
        ]
        yield Line(f"documents reordered: {some(moved, _MOST_DOCUMENTS)}" if moved else "a repeated document left")


def text_diff(before: str, after: str) -> Iterator[Part]:
    diff = word_diff(before, after)
    if before.split() == after.split():
        yield from (Line("only white space differs", "dim"), diff)
    elif max(len(before), len(after)) > _SHORT_TEXT and diff.kept < _LEAST_KEPT:
        yield from (Line("before:", "dim"), Quote(abridged(before)), Line("now:", "dim"), Quote(abridged(after)))
    else:
        yield diff


def setting_diff(before: str, after: str) -> Iterator[Part]:
    """Of a prompt, parameters or any other part of a setup."""
    if not (before and after) and "\n" not in (before + after).strip():
        yield word_diff(before.strip() or "(not set)", after.strip() or "(not set)")
    elif before.split() == after.split():
        yield from text_diff(before, after)
    elif fields := field_changes(before, after):
        yield from field_parts(fields)
    elif "\n" in before.strip() + after.strip():
        yield line_diff(before.splitlines(), after.splitlines())
    else:
        yield word_diff(before.strip(), after.strip())


def field_parts(changes: Sequence[FieldChange]) -> Iterator[Part]:
    for change in changes[:_MOST_FIELDS]:
        before, after = ("(missing)" if value is None else value for value in (change.before, change.after))
        parts: list[tuple[Mark, str]] = [("same", f"{excerpt(change.field)}: "), *word_diff(before, after).parts]
        yield WordDiff([*parts, ("same", " (varies in the baseline too)")] if change.varies else parts)
    if len(changes) > _MOST_FIELDS:
        yield Line(f"... and {count(len(changes) - _MOST_FIELDS, 'more field')}", "dim")
