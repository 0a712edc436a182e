"""The edit to a template, worked out from the texts that it gave for several cases."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

# Chinese and Japanese have no spaces, so there each character is a word.
_WORD = re.compile(r"[^\W\u3000-\u9fff]+|\s+|.", re.DOTALL)
_MOST_PIECES = 10_000  # past this, texts count as replaced whole, so that aligning them cannot hang
_COMPARED_CASES = 5
_GAP = "\uffff"  # stands for a character that differs from case to case
_GAPS = re.compile(f"{_GAP}(?:[^{_GAP}]{{0,12}}{_GAP})*")  # with the few characters that cases share by chance


class Hunk(NamedTuple):
    start: int  # in the earlier text
    removed: str
    added: str

    @property
    def words(self) -> tuple[str, str]:
        return self.removed.strip(), self.added.strip()


def shared_edit(texts: Sequence[tuple[str, str]], cases: int) -> tuple[str, str] | None:
    """The template before and after, with `[...]` for what is filled in.

    `texts` are before and after for each case in which they differ, out of `cases`. An edit is in most of those.
    """
    least = max(2, cases // 2 + 1)
    if len(texts) < least:
        return None
    hunks = [_hunks(before, after) for before, after in texts]
    counts = Counter(words for each in hunks for words in {hunk.words for hunk in each})
    edits = [[hunk for hunk in each if counts[hunk.words] >= least] for each in hunks]
    best = max(range(len(texts)), key=lambda index: len({hunk.words for hunk in edits[index]}))
    if not any(any(hunk.words) for hunk in edits[best]) and any(any(hunk.words) for hunk in hunks[best]):
        return None  # other words in every case have only the spaces between them in common
    if not edits[best]:
        return None
    text = texts[best][0]
    before = [*text, ""]
    for other, _ in texts[:: max(1, len(texts) // _COMPARED_CASES)]:
        for start, removed, _ in _hunks(text, other):
            before[start : start + len(removed)] = _GAP * len(removed)
    for start, removed, _ in edits[best]:
        before[start : start + len(removed)] = removed
    pieces, at = [], 0
    for start, removed, added in edits[best]:
        pieces.append(("".join(before[at:start]), removed, added))
        at = start + len(removed)
    pieces.append(("".join(before[at:]), "", ""))
    pieces = [(_GAPS.sub("[...]", kept), removed, added) for kept, removed, added in pieces]
    return "".join(kept + removed for kept, removed, _ in pieces), "".join(kept + added for kept, _, added in pieces)


def _hunks(before: str, after: str) -> list[Hunk]:
    """Lines first, since splitting every case's whole text into words would be slow."""
    return [
        Hunk(lines.start + start, removed, added)
        for lines in _differing(before.splitlines(keepends=True), after.splitlines(keepends=True))
        for start, removed, added in _word_hunks(lines.removed, lines.added)
    ]


@lru_cache(256)
def _word_hunks(before: str, after: str) -> list[Hunk]:
    return list(_differing(_WORD.findall(before), _WORD.findall(after)))


def _differing(before: list[str], after: list[str]) -> Iterator[Hunk]:
    from rapidfuzz.distance import Indel

    if max(len(before), len(after)) > _MOST_PIECES:
        yield Hunk(0, "".join(before), "".join(after))
        return
    old_at = new_at = offset = 0
    for block in Indel.editops(before, after).as_matching_blocks():
        kept = "".join(before[block.a : block.a + block.size])
        is_inside = 0 < block.a < len(before) - 1 and 0 < block.b < len(after) - 1
        if kept == " " and is_inside:  # a lone space between two changed words is no common ground
            continue
        removed, added = "".join(before[old_at : block.a]), "".join(after[new_at : block.b])
        if removed or added:
            yield Hunk(offset, removed, added)
        offset += len(removed) + len(kept)
        old_at, new_at = block.a + block.size, block.b + block.size
