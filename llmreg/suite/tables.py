"""Spreadsheets as people save them: CSV, TSV and xlsx."""

import csv
import datetime
import io
import itertools
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from llmreg.core.errors import UsageError
from llmreg.core.files import MAX_FILE_BYTES, read_bytes, read_text

Line = tuple[int, list[str]]
_HEADER_WITHIN = 20
_SYNONYMS = {"expected_output": "expected", "expected_answer": "expected", "notes": "note", "tag": "tags"}


def column_name(header: str) -> str:
    """`Expected Output` is `expected`, and `Order No.` is the variable `order_no`."""
    name = re.sub(r"\W+", "_", header.casefold()).strip("_")
    return _SYNONYMS.get(name, name)


def read_table(path: Path, expected: Collection[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Rows by column name. The header is the first line that has an `expected` column, which skips any title."""
    lines = _sheet_lines(path, expected) if path.suffix.lower() == ".xlsx" else _text_lines(path, expected)
    if not lines:
        return
    start = _header_index(lines, expected)
    header_line, header = lines[start]
    names = [column_name(cell) for cell in header]
    for name in filter(None, names):
        if names.count(name) > 1:
            raise UsageError(f"two columns are both named '{name}'", "Rename one.", f"{path}:{header_line}")
    unnamed = [index for index, name in enumerate(names) if not name]
    for line, cells in lines[start + 1 :]:
        if cells == header:
            continue
        cells += [""] * (len(names) - len(cells))
        # A leading column with no name is a row number, as pandas writes it.
        nameless = [cells[index] for index in unnamed if index or not cells[0].isdecimal()] + cells[len(names) :]
        if stray := next(filter(None, nameless), ""):
            fix = "Name the column in the header. If the text belongs in the cell before, put that cell in quotes."
            raise UsageError(f"the cell '{stray[:40]}' is under no column name", fix, f"{path}:{line}")
        row = dict(zip(names, cells, strict=False))
        row.pop("", None)
        yield line, row


def _known(cells: list[str], expected: Collection[str]) -> int:
    return sum(column_name(cell) in expected for cell in cells if len(cell) < 100)


def _header_index(lines: list[Line], expected: Collection[str]) -> int:
    top = [cells for _, cells in lines[:_HEADER_WITHIN]]
    widths = [sum(map(bool, cells)) for cells in top]
    first_wide = next((index for index, width in enumerate(widths) if width > 1), 0)
    for index, cells in enumerate(top):
        # Below a line as wide as itself, a line with one familiar word is more likely data.
        looks_like_data = index > first_wide and 1 < widths[first_wide] >= widths[index]
        if _known(cells, expected) > looks_like_data:
            return index
    return first_wide


def _text_lines(path: Path, expected: Collection[str]) -> list[Line]:
    text = read_text(path)
    csv.field_size_limit(MAX_FILE_BYTES)
    if hint := re.match(r"sep=(.)\r?\n", text):
        return _split(path, "\n" + text[hint.end() :], hint[1])

    def fit(delimiter: str) -> tuple[int, bool, int]:
        """The right delimiter gives familiar column names, and no row wider than the header."""
        rows = csv.reader(io.StringIO(text[:50_000], newline=""), delimiter=delimiter, skipinitialspace=True)
        top = list(enumerate(itertools.islice(filter(any, rows), _HEADER_WITHIN))) or [(0, [])]
        header = top[_header_index(top, expected)][1]
        return _known(header, expected), 1 < len(header) >= max(len(cells) for _, cells in top), len(header)

    return _split(path, text, max("\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|", key=fit))


def _split(path: Path, text: str, delimiter: str) -> list[Line]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    lines, line = [], 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                lines.append((line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        fix = 'Put the whole cell in double quotes, and double each quote inside it: "say ""hi""".'
        raise UsageError(f"a quote is not closed properly ({error})", fix, f"{path}:{line}") from None
    return lines


def _sheet_lines(path: Path, expected: Collection[str]) -> list[Line]:
    import zipfile

    import python_calamine as calamine

    data = io.BytesIO(read_bytes(path))
    try:
        if sum(part.file_size for part in zipfile.ZipFile(data).infolist()) > 2 * MAX_FILE_BYTES:
            raise UsageError(f"the workbook unpacks to over the limit of {MAX_FILE_BYTES >> 19} MB", where=str(path))
        data.seek(0)
        workbook, sheets = calamine.CalamineWorkbook.from_filelike(data), {}
        for about in workbook.sheets_metadata:
            if about.visible == calamine.SheetVisibleEnum.Visible:
                rows = _filled_down(workbook.get_sheet_by_name(about.name, load_merged_cells=True))
                numbered = enumerate(([_cell_text(cell) for cell in row] for row in rows), 1)
                if lines := [(line, cells) for line, cells in numbered if any(cells)]:
                    sheets[about.name] = lines
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise UsageError(f"not a readable xlsx workbook: {error}", "Save it again as xlsx.", str(path)) from None
    fitting = [name for name, lines in sheets.items() if _known(lines[_header_index(lines, expected)][1], expected)]
    if len(names := fitting or list(sheets)) > 1:
        fix = "Keep one table in a workbook, or hide the other sheets."
        raise UsageError(f"the sheets {', '.join(names)} could each hold the rows", fix, str(path))
    return sheets[names[0]] if names else []


def _filled_down(sheet: Any) -> list[list[Any]]:
    """A cell that is merged over several rows belongs to each of them. A title merged across does not spread."""
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    for (top, column), (bottom, last_column) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1] if column == last_column else ():
            if column < len(row) and any(cell != "" for cell in row):
                row[column] = rows[top][column]
    return rows


def _cell_text(cell: Any) -> str:
    """What the cell shows, as near as its value tells: 40, not 40.0."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else f"{cell:.15g}"
    if isinstance(cell, datetime.time | datetime.datetime):
        return str(cell).removesuffix(":00")
    return str(cell)
