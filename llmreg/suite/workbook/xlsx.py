"""Excel's xlsx and xlsm. calamine reads the values; number formats and formulas, which it omits, come from the XML."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

import python_calamine as calamine

from llmreg.suite.workbook.sheet import NOT_CALCULATED, Merge, Sheet, Unreadable, error_cell, sums_own_column
from llmreg.suite.workbook.shown import GENERAL, format_code, general, shown

_FORMULA_TAG = re.compile(rb"<(?:\w+:)?f[ />]")
_STYLE_ATTRIBUTE = re.compile(rb""" s=["'](\d+)""")


def read_sheets(data: bytes) -> list[Sheet]:
    try:
        return list(_Workbook(data).sheets())
    except calamine.CalamineError as error:
        raise ValueError(error) from None


class _Workbook:
    def __init__(self, data: bytes) -> None:
        self._values = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        self._archive = zipfile.ZipFile(io.BytesIO(data))
        book_part = next(part for kind, part in self._related("").values() if kind == "officeDocument")
        book = ElementTree.fromstring(self._archive.read(book_part))
        related = self._related(book_part)
        self._parts = {
            sheet.attrib["name"]: related[next(value for key, value in sheet.items() if key.endswith("}id"))][1]
            for sheet in book.iterfind("{*}sheets/{*}sheet")
        }
        self._since_1904 = any(each.get("date1904") in ("1", "true") for each in book.iterfind("{*}workbookPr"))
        # XlsxWriter stores 0 for every formula, and leaves it to Excel to calculate them on opening.
        self._awaits_calculation = any(
            each.get("fullCalcOnLoad") in ("1", "true") for each in book.iterfind("{*}calcPr")
        )
        styles = [part for kind, part in related.values() if kind == "styles"]
        self._codes = self._codes_by_style(styles[0]) if styles else {}

    def _related(self, part: str) -> dict[str, tuple[str, str]]:
        """The kind and path of each part that this one refers to, by id."""
        folder, name = posixpath.split(part)
        listing = ElementTree.fromstring(self._archive.read(posixpath.join(folder, "_rels", f"{name}.rels")))
        return {
            each.attrib["Id"]: (
                each.attrib["Type"].rpartition("/")[2],
                posixpath.normpath(posixpath.join(folder, each.attrib["Target"])).lstrip("/"),
            )
            for each in listing
        }

    def _codes_by_style(self, part: str) -> dict[str, str]:
        """The number format of each style that has one."""
        styles = ElementTree.fromstring(self._archive.read(part))
        own = {int(f.attrib["numFmtId"]): f.get("formatCode", "") for f in styles.iterfind("{*}numFmts/{*}numFmt")}
        ids = enumerate(int(style.get("numFmtId", 0)) for style in styles.iterfind("{*}cellXfs/{*}xf"))
        codes = {str(index): format_code(format_id, own) for index, format_id in ids if format_id}
        return {style: code for style, code in codes.items() if code != GENERAL}

    def sheets(self) -> Iterator[Sheet]:
        for about in self._values.sheets_metadata:
            if about.typ != calamine.SheetTypeEnum.WorkSheet:
                continue
            values = self._values.get_sheet_by_name(about.name, load_merged_cells=True)
            rows = [list(map(_text, row)) for row in values.to_python(skip_empty_area=False, preserve_errors=True)]
            xml = self._archive.read(self._parts[about.name])
            summing_rows = self._apply_formats(xml, rows) if self._has_formats_or_formulas(xml) else frozenset()
            merges = [Merge(*first, *last) for first, last in values.merged_cell_ranges]
            yield Sheet(about.name, rows, merges, about.visible != calamine.SheetVisibleEnum.Visible, summing_rows)

    def _has_formats_or_formulas(self, xml: bytes) -> bool:
        """Most sheets of cases have neither, and are spared a second reading."""
        styles = {b"0", *_STYLE_ATTRIBUTE.findall(xml)} if self._codes else set()
        return any(style.decode() in self._codes for style in styles) or bool(_FORMULA_TAG.search(xml))

    def _apply_formats(self, xml: bytes, rows: list[list[str]]) -> frozenset[int]:
        """Rewrite the cells that show something other than their value. Returns the rows that add up a column."""
        summing_rows = set()
        for row, column, cell, namespace in _cells(xml):
            stored, formula = cell.findtext(f"{namespace}v"), cell.findtext(f"{namespace}f")
            if formula and sums_own_column(formula, column):
                summing_rows.add(row)
            code = self._codes.get(cell.get("s", "0"))
            if formula is not None and self._is_not_calculated(cell, stored):
                _put(rows, row, column, Unreadable(*NOT_CALCULATED))
            elif code and stored and cell.get("t", "n") == "n":
                _put(rows, row, column, shown(float(stored), code, self._since_1904))
        return frozenset(summing_rows)

    def _is_not_calculated(self, cell: ElementTree.Element, stored: str | None) -> bool:
        if stored:
            return stored == "0" and self._awaits_calculation
        gave_empty_text = cell.get("t") == "str" and stored is not None
        return not gave_empty_text and cell.get("t") != "inlineStr"


def _cells(xml: bytes) -> Iterator[tuple[int, int, ElementTree.Element, str]]:
    """Each cell with its row and column from 0, and its XML namespace. Without an address, it follows the last."""
    row = -1
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        if element.tag.endswith("}row"):
            row, column, namespace = int(element.get("r", row + 2)) - 1, -1, element.tag.removesuffix("row")
            for cell in element:
                address = cell.get("r")
                column = _column_index(address) if address else column + 1
                yield row, column, cell, namespace
            element.clear()


def _column_index(address: str) -> int:
    index = 0
    for letter in address.rstrip("0123456789"):
        index = index * 26 + ord(letter) - ord("A") + 1
    return index - 1


def _put(rows: list[list[str]], row: int, column: int, text: str) -> None:
    """calamine ends a sheet at its last value, which a formula with no result may lie beyond."""
    rows += [[] for _ in range(row + 1 - len(rows))]
    rows[row] += [""] * (column + 1 - len(rows[row]))
    rows[row][column] = text


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return general(value)
    return error_cell(value.value) if isinstance(value, calamine.CellError) else str(value)
