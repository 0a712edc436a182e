"""A sheet of any workbook format."""

import re
from typing import NamedTuple

_SUMMING = re.compile(r"\b(?:SUM|SUBTOTAL|COUNTA?|COUNTIF|AVERAGE)\((?:\d+[,;])?\W*([A-Z]+)\$?\d+:\W*\1\$?\d+")
NOT_CALCULATED = "has a formula that was never calculated", "Open the workbook in a spreadsheet program and save it."


class Unreadable(str):
    """A cell whose text is not known. That matters only if it is in a row that is used."""

    cause: str
    fix: str

    def __new__(cls, cause: str, fix: str) -> "Unreadable":
        cell = super().__new__(cls, "#")
        cell.cause, cell.fix = cause, fix
        return cell


class RegionalDate(str):
    """A date that each computer shows in its own way, written as ISO 8601."""


class Merge(NamedTuple):
    """The first and last row and column of merged cells, counted from 0."""

    top: int
    left: int
    bottom: int
    right: int


class Sheet(NamedTuple):
    name: str
    rows: list[list[str]]
    merges: list[Merge]
    hidden: bool
    summing_rows: frozenset[int] = frozenset()  # those with a formula that adds up its own column


def error_cell(shown: str) -> Unreadable:
    return Unreadable(f"holds the error {shown}", "Mend its formula, or type the value in.")


def column_letters(index: int) -> str:
    before, last = divmod(index, 26)
    return (column_letters(before - 1) if before else "") + chr(ord("A") + last)


def sums_own_column(formula: str, column: int) -> bool:
    match = _SUMMING.search(formula)
    return match is not None and match[1] == column_letters(column)
