"""CSV that a spreadsheet opens as text, never as formulas."""

import csv
import io
from collections.abc import Iterable
from typing import Any

from llmreg.core.text import printable

_LONGEST_CELL = 32_000


def _cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = printable(value[:_LONGEST_CELL])
    # The apostrophe also keeps an id such as 007 or 1-2 from becoming a number or a date.
    numeric = len(text) < 30 and text[:1].isdigit() and not any(map(str.isalpha, text.lower().replace("e", "")))
    return f"'{text}" if numeric or text.lstrip().startswith(("=", "+", "-", "@", "'", "＝")) else text


def to_csv(rows: Iterable[Iterable[Any]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows([_cell(value) for value in row] for row in rows)
    return buffer.getvalue()
