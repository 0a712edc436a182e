"""How a command ended for each of several suite files."""

import html
from collections.abc import Sequence
from typing import Literal, NamedTuple
from urllib.parse import quote

from llmreg.core.text import count, excerpt, printable
from llmreg.render.blocks import Block, Heading, Line, Tone

Status = Literal["bug", "error", "fail", "inconclusive", "pass", "done", "skipped"]
# The worst comes first.
EXIT_CODES: dict[Status, int] = {"bug": 4, "error": 2, "fail": 1, "inconclusive": 3, "pass": 0, "done": 0, "skipped": 0}
_TONES: dict[Status, Tone] = {"pass": "pass", "done": "", "inconclusive": "inconclusive", "skipped": "dim"}
_LONGEST_REMARK = 400  # characters


class Ending(NamedTuple):
    file: str
    status: Status
    remark: str


def worst_of(endings: Sequence[Ending]) -> Status:
    return min((ending.status for ending in endings), key=list(EXIT_CODES).index)


def overview_blocks(endings: Sequence[Ending]) -> list[Block]:
    lines = [
        Line(f"{each.file}: {each.status}. {excerpt(each.remark, _LONGEST_REMARK)}", _TONES.get(each.status, "fail"))
        for each in endings
    ]
    worst = worst_of(endings)
    return [Heading(f"{count(len(endings), 'suite file')}: {worst}", _TONES.get(worst, "fail")), *lines]


def overview_page(endings: Sequence[Ending], pages: dict[str, str]) -> str:
    """`pages` has the relative address of each file's own page."""
    items = []
    for each in endings:
        name = html.escape(printable(each.file))
        if each.file in pages:
            name = f'<a href="{quote(pages[each.file])}">{name}</a>'
        items.append(f"<li>{name}: <b>{each.status}</b>. {html.escape(printable(each.remark))}</li>")
    title = f"llmreg: {worst_of(endings)}"
    head = f'<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>{title}</title>'
    return "\n".join([head, f"<h1>{title}</h1><ul>", *items, "</ul></html>\n"])
