"""What `llmreg blame` says."""

from collections.abc import Iterator

from llmreg.core.text import count, dollars, excerpt, some
from llmreg.render.blocks import Block, Heading, Item, Line, Table, line_diff
from llmreg.results.blame import Blame, Counts, Culprit, Unexplained

_MOST_LISTED = 20


def blame_blocks(blame: Blame) -> Iterator[Block]:
    entries: list[Counts | Unexplained] = [*blame.unexplained]
    entries += (each for culprit in blame.culprits for each in culprit.counts)
    with_target = len({(each.suite, each.target) for each in entries}) > 1

    def title(entry: Counts | Unexplained) -> str:
        name = excerpt(entry.case, 60)
        return f"{entry.suite}/{name} on {entry.target}" if with_target else name

    for number, culprit in enumerate(blame.culprits, 1):
        yield from culprit_blocks(number, culprit)
        rows = [
            [title(each), "{} of {}".format(*each.today), "{} of {}".format(*each.undone)]
            for each in culprit.counts[:_MOST_LISTED]
        ]
        yield Table(["case", "passes today", "passes when undone"], rows)
        yield from _rest(len(culprit.counts))
    if blame.unexplained:
        yield Heading(f"No culprit for {count(len(blame.unexplained), 'case')}", "inconclusive")
        yield from (Item(title(each), "", [Line(each.text)]) for each in blame.unexplained[:_MOST_LISTED])
        yield from _rest(len(blame.unexplained))
    if blame.not_undone:
        yield Heading("Changed, but could not be undone")
        yield from (Line(f"  {text}") for text in blame.not_undone)
    if not entries:
        yield Line("No case is broken, so there is nothing to blame.")
        return
    yield Heading("Searched")
    since = blame.against or "the baseline"
    usage = f"{count(blame.calls, 'call')} and {count(blame.cache_hits, 'cache hit')}"
    yield Line(f"{count(blame.parts, 'edit')} since {since}, with {usage}. Cost: {dollars(blame.spent)}.")
    if blame.stopped:
        yield Line(f"The search stopped early: {blame.stopped}", "inconclusive")


def culprit_blocks(number: int, culprit: Culprit) -> Iterator[Block]:
    what = "this edit" if len(culprit.parts) == 1 else f"all of these {len(culprit.parts):,} edits"
    yield Heading(f"Culprit {number}: undoing {what} restores {count(len(culprit.counts), 'case')}", "fail")
    for part in culprit.parts[:_MOST_LISTED]:
        before, after = (text.removesuffix("\n").split("\n") if text else [] for text in (part.before, part.after))
        yield Item(part.place, part.what, [line_diff(before, after)])
    yield from _rest(len(culprit.parts))
    if culprit.only_with:
        others = some([str(index + 1) for index in culprit.only_with])
        yield Line(f"  It does harm only together with culprit {others}, so undoing either is enough.")
    if not culprit.smallest:
        yield Line("  These edits were too many to narrow down, so some of them may be harmless.")


def _rest(listed: int) -> Iterator[Block]:
    if listed > _MOST_LISTED:
        yield Line(f"  ... and {listed - _MOST_LISTED:,} more; --format json lists every one.", "dim")
