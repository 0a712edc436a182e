"""Opening a workbook of any format."""

import io
import zipfile
import zlib
from importlib import import_module
from pathlib import Path
from xml.etree.ElementTree import ParseError

from llmreg.core.errors import UsageError
from llmreg.core.files import MAX_FILE_BYTES, read_bytes
from llmreg.suite.workbook.sheet import Sheet

_MODULES = {".xlsx": "xlsx", ".xlsm": "xlsx", ".xls": "xls", ".ods": "ods"}
_MAX_UNPACKED_BYTES = 2 * MAX_FILE_BYTES


def read_workbook(path: Path) -> list[Sheet]:
    data = read_bytes(path)
    suffix = path.suffix.lower()
    try:
        if suffix != ".xls" and _unpacked_size(data) > _MAX_UNPACKED_BYTES:
            cause = f"the workbook unpacks to over the limit of {_MAX_UNPACKED_BYTES >> 20} MB"
            raise UsageError(cause, where=str(path))
        sheets: list[Sheet] = import_module(f"llmreg.suite.workbook.{_MODULES[suffix]}").read_sheets(data)
    except (ValueError, LookupError, OverflowError, RuntimeError, ParseError, zipfile.BadZipFile, zlib.error) as error:
        fix = "Save it again as xlsx, without a password."
        raise UsageError(f"not a readable {suffix[1:]} workbook: {error}", fix, str(path)) from None
    for sheet in sheets:
        _fill_down(sheet)
    return sheets


def _unpacked_size(data: bytes) -> int:
    return sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())


def _fill_down(sheet: Sheet) -> None:
    """A cell that is merged over several rows belongs to each of them. A title merged across does not spread."""
    rows = sheet.rows
    for top, column, bottom, right in sheet.merges:
        if column == right and top < len(rows) and column < len(rows[top]):
            for row in filter(any, rows[top + 1 : bottom + 1]):
                row += [""] * (column + 1 - len(row))
                row[column] = rows[top][column]
