"""Blocks as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable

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

_CUT = "\n\n*Cut short to fit. `reports/current.json` has everything.*\n"
_ENTITIES = {"<": "&lt;", "&": "&amp;"}


def escape(text: str) -> str:
    """Inline text. A zero-width space keeps GitHub from making mentions, references and links of it."""
    text = " ".join(printable(text).split())
    text = re.sub(
        r"[\\`*\[\]|~$#<&]|(?<![^\W_])_|_(?![^\W_])|^[-+=>]", lambda m: _ENTITIES.get(m[0], f"\\{m[0]}"), text
    )
    text = re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", text)
    return re.sub(r"(?i)(@|#(?=\d)|:(?=//|\w+:)|www(?=\.)|gh(?=-\d))", "\\1\u200b", text)


def _fenced(text: str, language: str) -> str:
    text = printable(text)
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}"


def _block(block: Block) -> str:
    match block:
        case Heading(text, _):
            return f"### {escape(text)}"
        case Line(text, _):
            return "  \n".join(map(escape, text.split("\n")))
        case Quote(text):
            return _fenced(text, "text")
        case WordDiff(parts):
            return _fenced("".join(WORD_SIGNS[mark].format(text) for mark, text in parts), "text")
        case LineDiff(lines):
            return _fenced("\n".join(LINE_SIGNS[mark] + text for mark, text in lines), "diff")
        case Item(title, remark, body):
            return "\n\n".join([f"**{escape(title)}** {escape(remark)}".rstrip(), *map(_block, body)])
        case Table(header, rows) | Columns(header, rows):
            cells = [list(map(escape, header)), ["---"] * len(header), *(list(map(escape, row)) for row in rows)]
            return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def to_markdown(blocks: Iterable[Block], most_bytes: int | None = None) -> str:
    """With a limit, it ends after the last whole block that fits, so no fence is left open."""
    parts, size = list[str](), len(_CUT)
    for block in blocks:
        part = _block(block)
        size += len(part.encode()) + 2
        if most_bytes and size > most_bytes:
            return "\n\n".join(parts) + _CUT
        parts.append(part)
    return "\n\n".join(parts) + "\n"
