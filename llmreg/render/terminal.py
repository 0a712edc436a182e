"""Blocks on a terminal or in a log."""

import re
import sys
from collections.abc import Iterable
from typing import Any, TextIO

import msgspec

from llmreg.core.jsondata import json_pieces
from llmreg.core.secrets import redact
from llmreg.core.text import printable
from llmreg.render.blocks import (
    LINE_SIGNS,
    WORD_SIGNS,
    Block,
    Columns,
    Heading,
    Item,
    Line,
    LineDiff,
    Quote,
    Table,
    WordDiff,
)

_STYLES = {"pass": "green", "fail": "red", "inconclusive": "yellow", "dim": "dim", "": ""}
_STYLES |= {"removed": "red", "added": "green", "same": ""}
_WIDTH_OF_A_LOG, _NARROWEST_COLUMN = 120, 24
Span = tuple[str, str]  # text and its style


def inert(text: str) -> str:
    """Break what a CI log would take for a workflow command."""
    if "::" in text:
        text = re.sub(r"(?m)^([^\S\n]*):(?=:)", r"\1: ", text)
    return text.replace("##[", "## [")


def write(text: str, stream: TextIO | None = None) -> None:
    (stream or sys.stdout).write(inert(printable(redact(text))) + "\n")


def write_json(value: Any) -> None:
    sys.stdout.write(_inert_json(msgspec.json.format(msgspec.json.encode(value), indent=2)) + "\n")


def stream_json(value: dict[str, Any]) -> None:
    """For a value with iterators in it, which may be too long to hold."""
    sys.stdout.writelines(map(_inert_json, json_pieces(value)))
    sys.stdout.write("\n")


def _inert_json(encoded: bytes) -> str:
    """ASCII only, so that no locale, terminal or log can act on it; it parses to the same text."""

    def escaped(match: re.Match[str]) -> str:
        units = match[0].encode("utf-16-be").hex()
        return "".join(f"\\u{units[at : at + 4]}" for at in range(0, len(units), 4))

    return re.sub("[^\x00-\x7e]+", escaped, encoded.decode().replace("##[", "#\\u0023["))


def show(blocks: Iterable[Block]) -> None:
    spans = [span for index, block in enumerate(blocks) for span in _spans(block, "", first=not index)]
    if not sys.stdout.isatty():
        write("".join(text for text, _ in spans).removesuffix("\n"))
        return
    from rich.console import Console
    from rich.text import Text

    Console(soft_wrap=True).print(
        Text.assemble(*((inert(printable(redact(text))), style) for text, style in spans)), end=""
    )


def _spans(block: Block, indent: str, first: bool = False) -> list[Span]:
    def indented(text: str) -> str:
        return text.replace("\n", f"\n{indent}")

    match block:
        case Heading(text, tone):
            return [("" if first else "\n", ""), (f"{text}\n", f"bold {_STYLES[tone]}")]
        case Line(text, tone):
            return [(f"{indent}{indented(text)}\n", _STYLES[tone])]
        case Quote(text):
            return [("".join(f"{indent}| {line}\n" for line in text.split("\n")), "")]
        case WordDiff(parts):
            marked = [
                (WORD_SIGNS[mark].format(text.replace("\n", f"\n{indent}| ")), _STYLES[mark]) for mark, text in parts
            ]
            return [(f"{indent}| ", ""), *marked, ("\n", "")]
        case LineDiff(lines):
            return [(f"{indent}{LINE_SIGNS[mark]}{indented(text)}\n", _STYLES[mark]) for mark, text in lines]
        case Item(title, remark, body):
            head = [(f"  {' '.join(title.split())}", "bold"), (f"  {remark}".rstrip() + "\n", "")]
            return head + [span for part in body for span in _spans(part, "    ")]
        case Table():
            return _table(block)
        case Columns():
            return _columns(block)


def _columns(block: Columns) -> list[Span]:
    import shutil

    from rich import box, table
    from rich.console import Console
    from rich.text import Text

    def cell(text: str) -> Text:
        return Text(printable(redact(text)))  # a key that is wrapped could no longer be found

    drawn = table.Table(box=box.ASCII2, show_lines=True, expand=True)
    for number, name in enumerate(block.header):
        drawn.add_column(cell(name), overflow="fold", ratio=1 if number else None)
    for row in block.rows:
        drawn.add_row(*map(cell, row))
    width = max(shutil.get_terminal_size((_WIDTH_OF_A_LOG, 0)).columns, _NARROWEST_COLUMN * len(block.header))
    return [(segment.text, "") for segment in Console(width=width).render(drawn)]


def _table(table: Table) -> list[Span]:
    def width(cell: str) -> int:
        if cell.isascii():
            return len(cell)
        from rich.cells import cell_len

        return cell_len(cell)

    rows = [[printable(" ".join(cell.split())) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
    spans: list[Span] = []
    for number, row in enumerate(rows):
        cells = [f"  {cell}{' ' * (size - width(cell))}" for cell, size in zip(row, widths, strict=True)]
        while cells and not cells[-1].strip():
            cells.pop()
        for index, cell in enumerate(cells):
            style = _STYLES.get(cell.strip(), "") if number else "dim"
            spans.append((cell.rstrip() if index == len(cells) - 1 else cell, style))
        spans.append(("\n", ""))
    return spans
