"""Any data file as rows, each with its line."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from llmreg.core.convert import Sequence, mistyped
from llmreg.core.errors import UsageError, unknown
from llmreg.core.jsondata import compiled_path, parse_json, query
from llmreg.suite.json_rows import read_json_rows
from llmreg.suite.yamlfile import load_yaml

Row = tuple[int, dict[str, Any]]
YAML = (".yaml", ".yml")
TABLES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")
SUFFIXES = (*YAML, ".json", ".jsonl", ".ndjson", *TABLES)
_WRAPPERS = ("cases", "tests", "examples", "rows", "data", "items", "test_cases", "goldens", "samples", "records")
_FOR_EVERY_CASE = ("checks", "critical", "vars", "mocks", "defaults", "defaultTest")


def read_rows(
    path: Path, expected: Collection[str], columns: dict[str, str] | None = None, notes: list[str] | None = None
) -> list[Row]:
    """`expected` names the columns by which a table's header is known. `columns` maps our names to the file's,
    or to JSONPaths.

    `notes` is given for a file of cases, and receives a sentence for each part of it that is left out.
    """
    suffix = path.suffix.lower()
    columns = columns or {}
    rows: Iterator[tuple[int, Any]]
    if suffix in TABLES:
        from llmreg.suite.header import column_name
        from llmreg.suite.tables import read_table

        columns = {ours: theirs if is_path(theirs) else column_name(theirs) for ours, theirs in columns.items()}
        rows = read_table(path, {*expected, *columns.values()}, notes)
    elif suffix in YAML:
        rows = _yaml_rows(path)
    elif suffix in SUFFIXES:
        rows = read_json_rows(path)
    else:
        fix = f"Save it as one of these: {', '.join(SUFFIXES)}."
        raise UsageError(f"a file that ends in '{suffix}' cannot be read as rows", fix, str(path))
    result = list(rows)
    if len(result) == 1 and isinstance(result[0][1], dict) and suffix not in TABLES:
        result = _unwrapped(path, *result[0], {*expected, *columns.values()})
    for line, row in result:
        if not isinstance(row, dict):
            raise mistyped("each row", "a mapping", row, f"{path}:{line}")
    if columns:
        _map_columns(path, result, columns, {*expected, "messages"})
    return result


def _yaml_rows(path: Path) -> Iterator[tuple[int, Any]]:
    data = load_yaml(path)
    if isinstance(data, Sequence):
        yield from zip(data.lines, data, strict=True)
    elif data:
        yield 1, data


def is_path(place: str) -> bool:
    return place.startswith(("$.", "$["))


def values_at(row: dict[str, Any], places: dict[str, str]) -> dict[str, Any]:
    """By our name, what the row has at each key or JSONPath. A path that can match many values gives a list."""
    found = {}
    for name, place in places.items():
        if place in row:
            found[name] = row[place]
        elif is_path(place) and (matches := query(place, row) or query(place, _with_cells_parsed(row))):
            found[name] = matches[0] if len(matches) == 1 and _names_one(place) else matches
    return found


def _names_one(place: str) -> bool:
    """A filter is the usual way to pick one item, such as the user's message."""
    return "[?" in place or bool(compiled_path(place).singular_query())


def _with_cells_parsed(row: dict[str, Any]) -> dict[str, Any]:
    """Tables and many logs hold a structure as JSON text."""
    parsed = dict(row)
    for key, cell in row.items():
        if isinstance(cell, str) and cell.startswith(("{", "[")):
            with suppress(ValueError):
                parsed[key] = parse_json(cell)
    return parsed


def _map_columns(path: Path, rows: list[Row], columns: dict[str, str], meaningful: set[str]) -> None:
    try:
        found = [values_at(row, columns) for _, row in rows]
    except UsageError as error:
        raise error.at(str(path)) from None
    for ours, theirs in columns.items():
        is_there = any(ours in each for each in found) or (not is_path(theirs) and any(ours in row for _, row in rows))
        if rows and not is_there:
            raise unknown("column", theirs, rows[0][1], f"{path}:{rows[0][0]}")
    # The column that a path leads into is used up like any other, unless it has a meaning of its own.
    holders = {re.split(r"[.\[\]'\"]+", theirs)[1] for theirs in columns.values() if is_path(theirs)} - meaningful
    for (_, row), mapped in zip(rows, found, strict=True):
        for source in (*columns.values(), *holders):
            row.pop(source, None)
        row.update(mapped)
        if "expected" in columns:  # other tools leave the key out where a table has a blank cell
            row.setdefault("expected", "")


def _unwrapped(path: Path, line: int, whole: dict[str, Any], expected: set[str]) -> list[tuple[int, Any]]:
    """The rows of a file that is one mapping: a list such as `cases`, a table's columns, or the mapping itself."""
    lists = [key for key in _WRAPPERS if isinstance(whole.get(key), list)]
    # The file may have an id or tags of its own, and a single row may have a variable named `items`.
    if whole.keys() & expected and not ("cases" in lists and "input" not in whole):
        lists = []
    if len(lists) > 1:
        lists = [key for key in lists if any(isinstance(item, dict) for item in whole[key])] or lists[:1]
    if len(lists) > 1:
        raise UsageError(f"both '{lists[0]}' and '{lists[1]}' could hold the rows", "Keep one list.", str(path))
    if lists:
        _require_nothing_beside(path, whole, lists[0], expected)
        listed = whole[lists[0]]
        return list(zip(getattr(listed, "lines", [line] * len(listed)), listed, strict=True))
    columns = list(whole.values())
    if columns and all(isinstance(each, dict) and each and all(map(str.isdecimal, each)) for each in columns):
        indexes = dict.fromkeys(index for each in columns for index in each)  # as pandas writes JSON by default
        return [(line, {name: each.get(index) for name, each in whole.items()}) for index in indexes]
    if len(columns) > 1 and all(isinstance(each, list) and len(each) == len(columns[0]) > 1 for each in columns):
        cause = "the file could be one row whose values are lists, or a list for each column"
        raise UsageError(cause, "Write it as a list of rows, even if there is only one.", str(path))
    return [(line, whole)]


def _require_nothing_beside(path: Path, whole: dict[str, Any], rows_key: str, expected: set[str]) -> None:
    """Only the list is read, so more rows beside it, or settings meant for all of them, would be lost."""
    rows = [row for row in whole[rows_key] if isinstance(row, dict)]
    columns = {key for row in rows for key in row} - {"id", "name"}
    for key, value in whole.items():
        if key == rows_key or not value:
            continue
        if key in _FOR_EVERY_CASE and "checks" in expected:
            fix = "Put it in each case, or put shared checks under the suite's 'checks'."
            raise UsageError(f"'{key}' stands beside '{rows_key}', where it has no effect on the cases", fix, str(path))
        if isinstance(value, list) and isinstance(value[0], dict) and value[0].keys() & columns:
            raise UsageError(f"both '{rows_key}' and '{key}' could hold the rows", "Keep one list.", str(path))
