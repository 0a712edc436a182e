"""Which sheets of a workbook hold the rows."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from llmreg.core.errors import UsageError
from llmreg.suite.header import HEADER_WITHIN, Line, column_name, header_index, known_names

# A column with one of these words in its name marks a sheet of cases, whatever its other columns are called.
_CASE_WORDS = frozenset(("input", "inputs", "question", "questions", "prompt", "query", "expected", "answer", "turns"))
_LONGEST_NAME = 3  # words; a longer cell is a sentence, and no column's name


class Table(NamedTuple):
    """A text file or a sheet, without its blank lines."""

    lines: list[Line]
    sheet: str = ""
    hidden: bool = False
    summing_lines: frozenset[int] = frozenset()
    merged_widths: Mapping[int, int] = {}  # for each line that opens with a cell merged across, where that ends


class _Outline:
    """What a sheet's header shows. Of two sheets, the one with the greater `fit` more likely holds the rows."""

    def __init__(self, table: Table, expected: Collection[str]) -> None:
        self.table = table
        start = header_index(table.lines, expected)
        header = table.lines[start][1]
        self.known = known_names(header, expected) - {"note"}
        # A sheet that explains the columns has their names down its side.
        down_the_side = known_names([next(filter(None, cells)) for _, cells in table.lines[:HEADER_WITHIN]], expected)
        if len(self.known) < 2 <= len(down_the_side - {"note"}):
            self.known = set()
            header = []
        self.has_rows = start + 1 < len(table.lines)
        names = (column_name(cell).split("_") for cell in header)
        self.has_case_words = any(len(words) <= _LONGEST_NAME and _CASE_WORDS.intersection(words) for words in names)
        self.width = sum(map(bool, header))

    @property
    def fit(self) -> tuple[bool, bool, int, bool, bool]:
        return self.has_rows, "input" in self.known, len(self.known), self.has_case_words, self.width > 1


def choose_one(path: Path, tables: list[Table], expected: Collection[str]) -> list[Table]:
    """The visible sheet that has the most known columns."""
    outlines = [_Outline(table, expected) for table in tables if not table.hidden]
    best = max((outline.fit for outline in outlines), default=None)
    chosen = [outline.table for outline in outlines if outline.fit == best]
    if len(chosen) > 1:
        cause = f"the sheets {', '.join(table.sheet for table in chosen)} could each hold the rows"
        raise UsageError(cause, "Keep one table in a workbook, or hide the other sheets.", str(path))
    return chosen


def choose_case_sheets(path: Path, tables: list[Table], expected: Collection[str], notes: list[str]) -> list[Table]:
    """Every visible sheet of cases. Each other sheet gets a note, or an error if it seems to hold cases too."""
    outlines = [_Outline(table, expected) for table in tables]
    best = max((each for each in outlines if not each.table.hidden), key=lambda each: each.fit, default=None)
    chosen = []
    for outline in outlines:
        table = outline.table
        if best is None or table.hidden:
            notes.append(f"The sheet '{table.sheet}' of {path} is hidden, so it was not read.")
        elif outline is best or "input" in outline.known or (outline.known and outline.known == best.known):
            chosen.append(table)
        elif outline.has_rows and (outline.has_case_words or outline.fit == best.fit):
            cause = f"the sheet '{table.sheet}' seems to hold cases, but not in the columns of '{best.table.sheet}'"
            raise UsageError(cause, "Give it the same column names, or hide it to leave it out.", str(path))
        else:
            notes.append(f"The sheet '{table.sheet}' of {path} has no columns of cases, so it was not read.")
    return chosen
