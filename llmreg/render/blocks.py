"""A page as plain blocks, which the terminal and Markdown each draw in their own way. No string here is markup."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

Tone = Literal["", "pass", "fail", "inconclusive", "dim"]
Mark = Literal["same", "removed", "added"]
_LOOKALIKES = "[\xa0\xad\u2000-\u200b\u202f\u2060\ufeff]"
_MOST_WORDS, _CONTEXT_WORDS, _LONGEST_RUN = 5000, 12, 600


class Heading(NamedTuple):
    text: str
    tone: Tone = ""


class Line(NamedTuple):
    text: str
    tone: Tone = ""


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]


class Columns(NamedTuple):
    """A table whose cells are long, and are wrapped to stand side by side."""

    header: list[str]
    rows: list[list[str]]


class Quote(NamedTuple):
    text: str


class WordDiff(NamedTuple):
    parts: list[tuple[Mark, str]]
    kept: float = 1  # the share of the two texts that they have in common


class LineDiff(NamedTuple):
    lines: list[tuple[Mark, str]]


Part = Line | Quote | WordDiff | LineDiff


class Item(NamedTuple):
    title: str
    remark: str
    body: Sequence[Part]


Block = Heading | Table | Columns | Item | Part
LINE_SIGNS = {"same": "  ", "removed": "- ", "added": "+ "}
WORD_SIGNS = {"same": "{}", "removed": "[-{}-]", "added": "{{+{}+}}"}


def and_more(hidden: int, remark: str = "") -> Iterator[Line]:
    if hidden > 0:
        yield Line(f"... and {hidden:,} more{remark}; --all shows every one.", "dim")


def abridged(text: str) -> str:
    """A long text's start and end."""
    return text if len(text) <= _LONGEST_RUN else f"{text[: _LONGEST_RUN // 2]} ... {text[-_LONGEST_RUN // 2 :]}"


def visible(text: str) -> str:
    """A space as a dot, and other white space as its escape."""
    return "".join("\u00b7" if character == " " else ascii(character)[1:-1] for character in text)


def visible_edges(text: str) -> str:
    """With the white space at its end, and any that looks like a space or like nothing, spelled out."""
    body = text.rstrip()
    return _without_lookalikes(body) + visible(text[len(body) :])


def _without_lookalikes(text: str) -> str:
    return re.sub(_LOOKALIKES, lambda match: visible(match[0]), text)


def align(before: list[str], after: list[str]) -> list[tuple[Mark, list[str]]]:
    """Runs of items that stayed, left or came. Past a size, the middle counts as replaced whole, so it cannot hang."""
    from rapidfuzz.distance import Indel, Postfix, Prefix

    start = Prefix.similarity(before, after)
    end = Postfix.similarity(before[start:], after[start:])
    old, new = before[start : len(before) - end], after[start : len(after) - end]
    runs: list[tuple[Mark, list[str]]] = [("same", before[:start])]
    old_at = new_at = 0
    for block in Indel.editops(old[:_MOST_WORDS], new[:_MOST_WORDS]).as_matching_blocks():
        kept = old[block.a : block.a + block.size]
        if "".join(kept).strip():  # a lone space between two changed words is no common ground
            runs += [("removed", old[old_at : block.a]), ("added", new[new_at : block.b]), ("same", kept)]
            old_at, new_at = block.a + block.size, block.b + block.size
    runs += [("removed", old[old_at:]), ("added", new[new_at:]), ("same", before[len(before) - end :])]
    return [run for run in runs if run[1]]


def align_words(before: str, after: str) -> list[tuple[Mark, list[str]]]:
    """Chinese and Japanese have no spaces, so there each character is a word."""
    return align(*(re.findall(r"\s+|[\u3000-\u9fff]|[^\s\u3000-\u9fff]+", text) for text in (before, after)))


def word_diff(before: str, after: str) -> WordDiff:
    """Long unchanged stretches are cut down to their ends, and a very long diff to its start."""
    runs = align_words(before, after)
    kept = sum(len(word) for mark, words in runs if mark == "same" for word in words)
    share = 2 * kept / (len(before) + len(after) or 1)
    parts: list[tuple[Mark, str]] = []
    shown, keep = 0, 2 * _CONTEXT_WORDS
    for mark, words in runs:
        if mark == "same" and len(words) > 3 * keep:
            words = [*words[:keep], " ... ", *words[-keep:]]
        text = abridged("".join(words))
        if mark != "same":
            text = visible(text) if text.isspace() else _without_lookalikes(text)
        parts.append((mark, text))
        if (shown := shown + len(text)) > 3 * _LONGEST_RUN:
            return WordDiff([*parts, ("same", " ...")], share)
    return WordDiff(parts, share)


def line_diff(before: list[str], after: list[str], most: int = 40) -> LineDiff:
    lines: list[tuple[Mark, str]] = []
    for mark, run in align(before, after):
        if mark != "same":
            run = list(map(visible_edges, run))
        elif len(run) > 6:
            run = [*run[:2], f"... {len(run) - 4:,} lines as before", *run[-2:]]
        lines += [(mark, line if len(line) <= _LONGEST_RUN else line[:_LONGEST_RUN] + " ...") for line in run]
    return LineDiff(lines if len(lines) <= most else [*lines[:most], ("same", "...")])
