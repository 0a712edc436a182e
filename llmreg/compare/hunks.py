"""Splitting the change to a text into hunks, any of which can be undone. A hunk is one line, or one sentence of it."""

import itertools
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

_LINE = r"[^\n]*\n"
_SENTENCE = r".*?(?:[.!?;] +|[\u3002\uff01\uff1f] *| \Z)"
# A removed and an added piece are taken for one edited piece if they are this alike, from 0 to 1.
_ALIKE = 0.6
# Where as many pieces came as went, each was most likely edited where it stood.
_BONUS_FOR_SAME_PLACE = 0.2
# Pairing by likeness compares every piece with every other, so in longer runs they are paired in order.
_MOST_COMPARISONS = 2500
# A text that changed in more lines than this is split into runs of lines.
_MOST_HUNKS = 200

Pair = tuple[str, str]  # before and after; alike for what did not change


class Hunk(NamedTuple):
    line: int  # in the new text, from 1. For a deletion, the line that now stands in its place
    position: int  # it tells apart equal hunks at one line
    before: str
    after: str


class _Pieces(NamedTuple):
    pieces: "list[str | Hunk | _Pieces]"
    padding: str  # added to both sides, so that the last piece ends as the others do

    def join(self, is_undone: Callable[[Hunk], bool]) -> str:
        texts = []
        for piece in self.pieces:
            if isinstance(piece, Hunk):
                texts.append(piece.before if is_undone(piece) else piece.after)
            else:
                texts.append(piece if isinstance(piece, str) else piece.join(is_undone))
        return "".join(texts).removesuffix(self.padding)


class TextChange:
    def __init__(self, before: str, after: str) -> None:
        self.hunks: list[Hunk] = []
        pairs = list(_pairs(*(re.findall(_LINE, text + "\n") for text in (before, after))))
        is_large = sum(old != new for old, new in pairs) > _MOST_HUNKS
        pieces: list[str | Hunk | _Pieces] = []
        line = 1
        for old, new in _in_runs(pairs) if is_large else pairs:
            if old and new and old != new and not is_large:
                sentences = _pairs(*(re.findall(_SENTENCE, text[:-1] + " ") for text in (old, new)))
                pieces += [_Pieces([self._piece(line, *pair) for pair in sentences], " "), "\n"]
            else:
                pieces.append(self._piece(line, old, new))
            line += new.count("\n")
        self._pieces = _Pieces(pieces, "\n")

    def text(self, is_undone: Callable[[Hunk], bool]) -> str:
        """The new text, with some hunks as they were."""
        return self._pieces.join(is_undone)

    def _piece(self, line: int, before: str, after: str) -> str | Hunk:
        if before == after:
            return after
        self.hunks.append(Hunk(line, len(self.hunks), before, after))
        return self.hunks[-1]


def _pairs(before: list[str], after: list[str]) -> Iterator[Pair]:
    from rapidfuzz.distance import Indel

    old_at = new_at = 0
    for block in Indel.editops(before, after).as_matching_blocks():  # the last is empty, and at the end of both
        yield from _by_likeness(before[old_at : block.a], after[new_at : block.b])
        old_at, new_at = block.a + block.size, block.b + block.size
        yield from zip(before[block.a : old_at], after[block.b : new_at], strict=True)


def _by_likeness(removed: list[str], added: list[str]) -> Iterator[Pair]:
    from rapidfuzz.distance import Indel

    if 1 < len(removed) * len(added) <= _MOST_COMPARISONS:
        places = itertools.product(range(len(removed)), range(len(added)))
        bonus = _BONUS_FOR_SAME_PLACE if len(removed) == len(added) else 0
        likeness, old, new = max(
            (Indel.normalized_similarity(removed[a], added[b]) + (bonus if a == b else 0), a, b) for a, b in places
        )
        if likeness >= _ALIKE:
            yield from _by_likeness(removed[:old], added[:new])
            yield removed[old], added[new]
            yield from _by_likeness(removed[old + 1 :], added[new + 1 :])
            return
    yield from itertools.zip_longest(removed, added, fillvalue="")


def _in_runs(pairs: list[Pair]) -> Iterator[Pair]:
    size = sum(old != new for old, new in pairs) // _MOST_HUNKS + 1
    for _, group in itertools.groupby(pairs, key=lambda pair: pair[0] == pair[1]):
        while run := list(itertools.islice(group, size)):
            yield "".join(old for old, _ in run), "".join(new for _, new in run)
