"""Tables as people save them: CSV, TSV and workbooks."""

import csv
import io
import itertools
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from llmreg.core.errors import UsageError
from llmreg.core.files import MAX_FILE_BYTES, read_text
from llmreg.core.shape import unfenced
from llmreg.suite.header import HEADER_WITHIN, Line, column_name, header_index, known_names
from llmreg.suite.sheets import Table, choose_case_sheets, choose_one
from llmreg.suite.workbook.sheet import RegionalDate, Unreadable, column_letters, error_cell

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_DELIMITER_WITHIN = 50_000  # characters from the top that are tried with each delimiter
_LONGEST_TOTAL_LABEL = 3  # words
# What a failed formula leaves in a CSV file, in English, German, French and Spanish.
_ERROR_TEXTS = frozenset(
    "#N/A #REF! #VALUE! #DIV/0! #NAME? #NUM! #NULL! #SPILL! #CALC! #ERROR! "  # noqa: SIM905
    "#NV #BEZUG! #WERT! #VALEUR! #NOM? #N/D #¡REF! #¡VALOR!".split()
)
_TOTAL = re.compile(
    r"(?:(?:grand |sub-?)?totals?|totale|totaal|summe|gesamt|gesamtergebnis|合計|合计|总计|итого)"
    r"(?: (?:cases|rows|tests|questions))?:?(?: \d+(?: \w+)?)?",
    re.IGNORECASE,
)
_UNIT = re.compile(r"\([^\d\"',]{1,20}\)|\W{1,3}")
_WORD_UNIT = re.compile(r"[^\d\s]{1,8}")
_FIGURE = re.compile(r"[\W\d]*|[\W\d]+ (?:cases|rows|tests|questions)")


class SheetRow(dict[str, Any]):
    """A row of a workbook, whose number alone does not say where it is."""

    __slots__ = ("sheet",)
    sheet: str


def read_table(
    path: Path, expected: Collection[str], notes: list[str] | None = None
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Rows by column name. With `notes` they are cases: every sheet is read, and whatever is left out is noted."""
    if path.suffix.lower() not in WORKBOOKS:
        tables = [Table(_text_lines(path, expected))]
    elif notes is None:
        tables = choose_one(path, _sheets(path), expected)
    else:
        tables = choose_case_sheets(path, _sheets(path), expected, notes)
    for table in tables:
        if table.lines:
            yield from _rows(path, table, expected, notes)


def _rows(
    path: Path, table: Table, expected: Collection[str], notes: list[str] | None
) -> Iterator[tuple[int, dict[str, Any]]]:
    start = header_index(table.lines, expected)
    header_line, header = table.lines[start]
    _require_readable(path, table, header_line, header)
    names = [column_name(cell) for cell in header]
    for name in filter(None, names):
        if names.count(name) > 1:
            raise UsageError(f"two columns are both named '{name}'", "Rename one.", f"{path}:{header_line}")
    unnamed = [index for index, name in enumerate(names) if not name]
    body = table.lines[start + 1 :]
    if notes is not None:
        if len(body) > 1 and _is_units(names, body[0][1]):
            notes.append(f"Row {body.pop(0)[0]}{_of_sheet(table)} of {path} holds units, so it is not a case.")
        body = _without_totals(path, table, _without_headings(path, table, names, body, notes), notes)
        if table.sheet:
            notes += _regional_dates(path, names, body)
    for line, cells in body:
        if cells == header:
            continue
        if "#" in cells or not _ERROR_TEXTS.isdisjoint(cells):
            _require_readable(path, table, line, _with_errors_marked(table, names, cells))
        cells += [""] * (len(names) - len(cells))
        # A leading column with no name is a row number, as pandas writes it.
        nameless = [cells[index] for index in unnamed if index or not cells[0].isdecimal()] + cells[len(names) :]
        if stray := next(filter(None, nameless), ""):
            fix = "Name the column in the header. If the text belongs in the cell before, put that cell in quotes."
            raise UsageError(
                f"the cell '{stray[:40]}'{_of_sheet(table)} is under no column name", fix, f"{path}:{line}"
            )
        if table.sheet:
            row: dict[str, Any] = SheetRow(zip(names, map(str, cells), strict=False))
            row.sheet = table.sheet  # type: ignore[attr-defined]
        else:
            row = dict(zip(names, cells, strict=False))
        row.pop("", None)
        yield line, row


def _of_sheet(table: Table) -> str:
    return f" of the sheet '{table.sheet}'" if table.sheet else ""


def _with_errors_marked(table: Table, names: list[str], cells: list[str]) -> list[str]:
    """A workbook knows an error from text that looks like one. In a text file, only a model's output may be either."""
    if table.sheet:
        return cells
    named = zip(names, cells, strict=False)
    return [error_cell(cell) if cell in _ERROR_TEXTS and name != "output" else cell for name, cell in named]


def _require_readable(path: Path, table: Table, line: int, cells: list[str]) -> None:
    for index, cell in enumerate(cells):
        if isinstance(cell, Unreadable):
            address = f"{column_letters(index)}{line}" if table.sheet else f"in column {column_letters(index)}"
            raise UsageError(f"the cell {address}{_of_sheet(table)} {cell.cause}", cell.fix, f"{path}:{line}")


def _is_units(names: list[str], cells: list[str]) -> bool:
    """Whether a row under the header is a second line of it: no input, and only remarks such as $ or (short)."""
    filled = {name: cell for name, cell in zip(names, cells, strict=False) if cell}
    if "input" not in names or "input" in filled:
        return False
    lacks_id = "id" in names and "id" not in filled  # which makes a bare word such as kg a unit too
    return all(_UNIT.fullmatch(cell) or (lacks_id and _WORD_UNIT.fullmatch(cell)) for cell in filled.values())


def _without_headings(path: Path, table: Table, names: list[str], body: list[Line], notes: list[str]) -> list[Line]:
    """One cell that is merged across every column is the heading of a section."""
    if not table.merged_widths:
        return body
    width = max((index for index, name in enumerate(names, 1) if name), default=1)
    headings = {line for line, cells in body if table.merged_widths.get(line, 0) >= width > 1 and not any(cells[1:])}
    notes += [f"Row {line}{_of_sheet(table)} of {path} is a heading, so it is not a case." for line in sorted(headings)]
    return [each for each in body if each[0] not in headings]


def _without_totals(path: Path, table: Table, body: list[Line], notes: list[str]) -> list[Line]:
    """Totals stand at the foot of a table. Higher up, only a subtotal or a formula tells them from a case."""
    foot = len(body)
    while foot > 1 and _is_total(table, *body[foot - 1]):
        foot -= 1
    totals = {line for line, _ in body[foot:]}
    for line, cells in body[:foot]:
        if (line in table.summing_lines or cells[0].startswith("Subtotal")) and _is_total(table, line, cells):
            totals.add(line)
    notes += [f"Row {line}{_of_sheet(table)} of {path} holds totals, so it is not a case." for line in sorted(totals)]
    return [each for each in body if each[0] not in totals] if totals else body


def _is_total(table: Table, line: int, cells: list[str]) -> bool:
    """Whether a row is a label and figures, where the label or a formula says that they are totals."""
    words = [cell for cell in cells if not _FIGURE.fullmatch(cell)]
    if len(words) > 1:
        return False
    if line in table.summing_lines:
        return all(len(label.split()) <= _LONGEST_TOTAL_LABEL for label in words)
    label = next(filter(None, cells))
    return bool(_TOTAL.fullmatch(label))


def _regional_dates(path: Path, names: list[str], body: list[Line]) -> Iterator[str]:
    examples = {index: cell for _, cells in body for index, cell in enumerate(cells) if type(cell) is RegionalDate}
    for index, name in enumerate(names):
        if index in examples:
            yield (
                f"The dates under '{name}' in {path} look different on each computer, so they are read like "
                f"{examples[index]}. Give them a format of their own to have them read as shown."
            )


def _sheets(path: Path) -> list[Table]:
    from llmreg.suite.workbook.reading import read_workbook

    tables = []
    for sheet in read_workbook(path):
        if lines := [(line, cells) for line, cells in enumerate(sheet.rows, 1) if any(cells)]:
            summing = frozenset(row + 1 for row in sheet.summing_rows)
            widths = {merge.top + 1: merge.right + 1 for merge in sheet.merges if merge.left == 0 < merge.right}
            tables.append(Table(lines, sheet.name, sheet.hidden, summing, widths))
    return tables


def _text_lines(path: Path, expected: Collection[str]) -> list[Line]:
    text = read_text(path)
    if text.startswith("```"):  # pasted from a chat, fence and all
        text = "\n" + unfenced(text)
    csv.field_size_limit(MAX_FILE_BYTES)
    if hint := re.match(r"sep=(.)\r?\n", text):
        return _split(path, "\n" + text[hint.end() :], hint[1])

    def fit(delimiter: str) -> tuple[int, bool, int]:
        """The right delimiter gives familiar column names, and no row wider than the header."""
        rows = csv.reader(io.StringIO(text[:_DELIMITER_WITHIN], newline=""), delimiter=delimiter, skipinitialspace=True)
        top = list(enumerate(itertools.islice(filter(any, rows), HEADER_WITHIN))) or [(0, [])]
        header = top[header_index(top, expected)][1]
        return len(known_names(header, expected)), 1 < len(header) >= max(len(cells) for _, cells in top), len(header)

    return _split(path, text, max(",;\t|" if path.suffix.lower() == ".csv" else "\t,;|", key=fit))


def _split(path: Path, text: str, delimiter: str) -> list[Line]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    lines = []
    line = 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                lines.append((line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        fix = 'Put the whole cell in double quotes, and double each quote inside it: "say ""hi""".'
        raise UsageError(f"a quote is not closed properly ({error})", fix, f"{path}:{line}") from None
    return lines
