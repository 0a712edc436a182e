"""The lists of cases in a report."""

from collections.abc import Iterator
from itertools import groupby

from llmreg.compare.diff import Entry
from llmreg.compare.listings import Listing
from llmreg.compare.verdict import Comparison
from llmreg.core.text import count, excerpt, some
from llmreg.render.blocks import Block, Heading, Line, Table, and_more
from llmreg.render.entries import entry_item, removed_item, title_of

_FEW = 5  # cases of a list that decides nothing
_SHOWN_AT_LENGTH = ("newly_failing", "failing_more", "expectation_changed")


def balance(comparison: Comparison) -> str:
    """How the lists add up to the change in passing cases. Nothing if no list moved it."""
    tally = comparison.tally
    nets = {each.title.lower(): each.pass_now - each.passed_before for each in tally}
    moves = [f"{'+' if net > 0 else '-'} {abs(net):,} {title}" for title, net in nets.items() if net]
    if not (moves and comparison.has_baseline) or any(now.old_side for _, now in comparison.results.values()):
        return ""  # the old version is asked about a few cases only, so its total is not known
    before, now = sum(each.passed_before for each in tally), sum(each.pass_now for each in tally)
    return f"Passing cases: {before:,} in the baseline {' '.join(moves)} = {now:,} now."


def list_blocks(comparison: Comparison, with_target: bool, most: int | None) -> Iterator[Block]:
    """`most` limits the entries of each list."""
    for listing in comparison.tally:
        if listing.entries:
            yield Heading(f"{listing.title} ({listing.cases:,})")
            yield from _entry_blocks(listing, comparison, with_target, most)
            yield from _listed_elsewhere(listing, comparison)


def _entry_blocks(listing: Listing, comparison: Comparison, with_target: bool, most: int | None) -> Iterator[Block]:
    entries, is_green = listing.entries, comparison.verdict == "pass"
    is_old_news = is_green and all((entry.known or entry.fails_on_old) and not entry.notable for entry in entries)
    if listing.name == "added" or (most and is_old_news and listing.name in ("failing", "fails_on_old_too")):
        names = some([title_of(entry, with_target) for entry in entries], (most and 2 * _FEW) or len(entries))
        yield Line(f"As before: {names}" if is_old_news else names)
        return
    shown, why = entries[: _limit(listing, comparison, most)], ""
    if listing.name == "output_changed" and most:
        shown = [entry for entry in shown if entry.notable]
        if ordinary := sum(not entry.notable for entry in entries):
            why = f" ({ordinary:,} differ no more than the baseline's own samples do)"
    for entry in shown:
        if listing.name == "removed":
            yield removed_item(entry, comparison.removed_results[entry.key], with_target)
        else:
            yield entry_item(entry, comparison, with_target, brief=bool(most) and is_green and _is_harmless(entry))
    yield from and_more(len(entries) - len(shown), why)


def _is_harmless(entry: Entry) -> bool:
    """Then a green run need not show how its answer changed."""
    return entry.evidence == "flaky" or (entry.status == "pass" and entry.passes_before is not None)


def _limit(listing: Listing, comparison: Comparison, most: int | None) -> int | None:
    if most is None:
        return None
    decides = any(finding.kind.depends_on_failing_cases for finding in comparison.findings)
    at_length = listing.name in _SHOWN_AT_LENGTH or (listing.name == "failing" and decides)
    return most if at_length and comparison.verdict != "pass" else max(_FEW, most // 4)


def _listed_elsewhere(listing: Listing, comparison: Comparison) -> Iterator[Block]:
    """A finding counts all of these, in whichever list they stand."""
    whole = {"errored": comparison.errored, "expectation_changed": comparison.expectation_changed}
    if (elsewhere := len(whole.get(listing.name, ())) - listing.cases) > 0:
        yield Line(f"The same is true of {count(elsewhere, 'case')} in the lists above.", "dim")


def disagreement_blocks(comparison: Comparison, most: int | None) -> Iterator[Block]:
    for suite, group in groupby(comparison.disagreements, key=lambda each: each.suite):
        cases = list(group)
        shown = cases[: most and max(2 * _FEW, most // 2)]
        targets = list(dict.fromkeys(target for each in cases for target in each.statuses))
        rows = [[excerpt(each.case, 60), *(each.statuses.get(name, "-") for name in targets)] for each in shown]
        yield Heading(f"Where the targets of {suite} disagree ({len(cases):,})")
        yield Table(["case", *targets], rows)
        yield from and_more(len(cases) - len(shown))
    if comparison.disagreements:
        yield Line("To read their answers side by side: llmreg show CASE", "dim")
