"""An expected object that is put together from a table's columns."""

from typing import Any

from llmreg.core.cells import is_blank, structure_in
from llmreg.core.errors import UsageError, unknown
from llmreg.core.templates import is_template, lone_variable, render_value
from llmreg.suite.header import column_name


def names_columns(written: Any) -> bool:
    """Whether it is a list of the columns' names, and not the expected value itself."""
    is_names = isinstance(written, list) and all(isinstance(name, str) for name in written)
    return is_names and bool(written) and not is_template(written)


def object_from_columns(written: Any, row: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The object, and the names of the fields whose cells are blank. Nothing is expected of those."""
    blank: list[str] = []
    if isinstance(written, dict):
        return _filled(written, row, "", blank), blank
    expected: dict[str, Any] = {}
    for name in written:
        column = name if name in row else column_name(name)
        if column not in row:
            raise unknown("column", name, row)
        if any(other.startswith(name + ".") for other in written):
            raise UsageError(f"'fields' lists both '{name}' and a field inside it", "Keep one of them.")
        if is_blank(row[column]):
            blank.append(name)
            continue
        *outer, key = name.split(".")
        inner = expected
        for each in outer:
            inner = inner.setdefault(each, {})
        inner[key] = _cell_value(row[column])
    outermost = {name.split(".")[0] for name in blank} - expected.keys()
    return expected, sorted({*blank, *outermost})


def _filled(written: dict[str, Any], row: dict[str, Any], prefix: str, blank: list[str]) -> dict[str, Any]:
    expected = {}
    for key, template in written.items():
        if isinstance(template, dict) and template:
            value = _filled(template, row, f"{prefix}{key}.", blank)
            is_left_out = not value
        else:
            value = render_value(template, row)
            is_cell = isinstance(template, str) and bool(lone_variable(template))
            is_left_out = is_cell and is_blank(value)
            value = _cell_value(value) if is_cell else value
        if is_left_out:
            blank.append(prefix + key)
        else:
            expected[key] = value
    return expected


def _cell_value(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    if cell.strip() == "null":
        return None
    structure = structure_in(cell)
    return cell if structure is None else structure
