"""OpenDocument spreadsheets, which store the text that each cell shows."""

import io
import zipfile
from xml.etree.ElementTree import Element, iterparse

from llmreg.suite.workbook.sheet import NOT_CALCULATED, Merge, Sheet, Unreadable, error_cell, sums_own_column

_OFFICE, _STYLE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "style", "table", "text")
)
_LIBREOFFICE_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"
_MOST_ROWS, _MOST_COLUMNS = 2**20, 2**14  # a sheet's size; a few bytes of XML can ask for any number of repeats


def read_sheets(data: bytes) -> list[Sheet]:
    sheets = []
    hiding_styles = set()
    table = _Table()
    with zipfile.ZipFile(io.BytesIO(data)).open("content.xml") as content:
        for _, element in iterparse(content):
            if element.tag == f"{_TABLE}table-row":
                table.add_row(element)
                element.clear()
            elif element.tag == f"{_STYLE}style":
                if any(each.get(f"{_TABLE}display") == "false" for each in element):
                    hiding_styles.add(element.attrib[f"{_STYLE}name"])
            elif element.tag == f"{_TABLE}table":
                name, hidden = element.get(f"{_TABLE}name", ""), element.get(f"{_TABLE}style-name") in hiding_styles
                sheets.append(Sheet(name, table.rows, table.merges, hidden, frozenset(table.summing_rows)))
                table = _Table()
    return sheets


class _Table:
    """Empty rows and cells are added only when a filled one follows, since a sheet may end in a million of them."""

    def __init__(self) -> None:
        self.rows: list[list[str]] = []
        self.merges: list[Merge] = []
        self.summing_rows: set[int] = set()
        self._next_row = 0

    def add_row(self, element: Element) -> None:
        row, column = self._next_row, 0
        cells: list[str] = []
        for cell in element:
            repeats = _count(cell, "number-columns-repeated")
            if text := _shown(cell):
                _require_within(column + repeats, _MOST_COLUMNS)
                cells += [""] * (column - len(cells)) + [text] * repeats
                if (height := _count(cell, "number-rows-spanned")) > 1:
                    width = _count(cell, "number-columns-spanned")
                    self.merges.append(Merge(row, column, row + height - 1, column + width - 1))
                if sums_own_column(cell.get(f"{_TABLE}formula", ""), column):
                    self.summing_rows.add(row)
            column += repeats
        self._next_row += _count(element, "number-rows-repeated")
        if cells:
            _require_within(self._next_row, _MOST_ROWS)
            self.rows += [[]] * (row - len(self.rows)) + [cells] * (self._next_row - row)


def _count(element: Element, attribute: str) -> int:
    return int(element.get(_TABLE + attribute, 1))


def _require_within(size: int, most: int) -> None:
    if size > most:
        raise ValueError("it has more rows or columns than a sheet can")


def _shown(cell: Element) -> str:
    paragraphs = cell.findall(f"{_TEXT}p")
    text = "\n".join(map(_text_of, paragraphs)).strip()
    if cell.get(_LIBREOFFICE_TYPE) == "error":
        return error_cell(text)
    if paragraphs:
        return text
    values = (cell.get(f"{_OFFICE}{kind}value") for kind in ("", "string-", "date-", "time-", "boolean-"))
    value = next((each for each in values if each is not None), None)
    if value is None:
        return Unreadable(*NOT_CALCULATED) if cell.get(f"{_TABLE}formula") else ""
    if cell.get(f"{_OFFICE}value-type") in ("float", "string") and not cell.get(f"{_TABLE}style-name"):
        return value.strip()
    return Unreadable("was saved without the text that it shows", NOT_CALCULATED[1]) if value else ""


def _text_of(element: Element) -> str:
    if element.tag == f"{_TEXT}s":
        return " " * min(int(element.get(f"{_TEXT}c", 1)), _MOST_COLUMNS)
    if element.tag == f"{_TEXT}tab":
        return "\t"
    if element.tag == f"{_TEXT}line-break":
        return "\n"
    return (element.text or "") + "".join(_text_of(child) + (child.tail or "") for child in element)
