"""Matching the items of a list with those of its earlier self, in order."""

from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from typing import TypeVar

from llmreg.render.blocks import align

T = TypeVar("T")
Places = tuple[int | None, int | None]  # indexes among the earlier items and the later


def matched_in_order(
    before: Sequence[T], now: Sequence[T], likenesses: Sequence[Callable[[T], str]]
) -> Iterator[Places]:
    """Items match if they are equal by one of the `likenesses`, the surest of which comes first."""

    def matched(old: list[int], new: list[int], level: int) -> Iterator[Places]:
        if level == len(likenesses) or not (old and new):
            yield from zip_longest(old, ())
            yield from zip_longest((), new)
            return
        likeness = likenesses[level]
        old_left, new_left = iter(old), iter(new)
        removed: list[int] = []
        added: list[int] = []
        for mark, run in align([likeness(before[at]) for at in old], [likeness(now[at]) for at in new]):
            if mark == "removed":
                removed += (next(old_left) for _ in run)
            elif mark == "added":
                added += (next(new_left) for _ in run)
            else:
                yield from matched(removed, added, level + 1)
                yield from ((next(old_left), next(new_left)) for _ in run)
                removed, added = [], []
        yield from matched(removed, added, level + 1)

    return matched(list(range(len(before))), list(range(len(now))), 0)
