"""Excel's older format, xls."""

import io
from typing import Any

import xlrd

from llmreg.suite.workbook.sheet import Merge, Sheet, Unreadable, error_cell
from llmreg.suite.workbook.shown import format_code, shown


def read_sheets(data: bytes) -> list[Sheet]:
    try:
        book = xlrd.open_workbook(file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO())
    except Exception as error:  # xlrd meets a damaged file with whatever exception comes first
        raise ValueError(error) from None
    own_codes = {format_id: each.format_str for format_id, each in book.format_map.items()}
    codes = [format_code(style.format_key, own_codes) for style in book.xf_list]
    return [
        Sheet(
            sheet.name,
            [[_text(cell, codes, bool(book.datemode)) for cell in row] for row in sheet.get_rows()],
            [Merge(top, left, below - 1, beyond - 1) for top, below, left, beyond in sheet.merged_cells],
            hidden=bool(sheet.visibility),
        )
        for sheet in book.sheets()
    ]


def _text(cell: Any, codes: list[str], since_1904: bool) -> str:
    if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
        return shown(float(cell.value), codes[cell.xf_index], since_1904)
    if cell.ctype == xlrd.XL_CELL_BOOLEAN:
        return "TRUE" if cell.value else "FALSE"
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return error_cell(xlrd.error_text_from_code.get(cell.value, "#N/A"))
    if cell.ctype == xlrd.XL_CELL_TEXT and not cell.value:
        cause = "has a formula that gave no text or was never calculated, and xls does not say which"
        return Unreadable(cause, "Open the workbook in a spreadsheet program and save it as xlsx.")
    return str(cell.value).strip()
