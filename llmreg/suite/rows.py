"""Any data file as rows, each with its line."""

import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from llmreg.core.cells import number, without_surrogates
from llmreg.core.convert import mistyped
from llmreg.core.errors import UsageError, unknown
from llmreg.core.files import read_text
from llmreg.suite.yamlfile import MAX_DEPTH, load_yaml

Row = tuple[int, dict[str, Any]]
YAML = (".yaml", ".yml")
TABLES = (".csv", ".tsv", ".xlsx")
SUFFIXES = (*YAML, ".json", ".jsonl", ".ndjson", *TABLES)
_WRAPPERS = ("cases", "tests", "examples", "rows", "data", "items")
_BETWEEN = re.compile(r"[\s,]*")


def read_rows(path: Path, expected: Collection[str], columns: dict[str, str] | None = None) -> list[Row]:
    """`expected` names the columns by which a table's header is known. `columns` maps our names to the file's."""
    suffix, columns = path.suffix.lower(), columns or {}
    rows: Iterator[tuple[int, Any]]
    if suffix in TABLES:
        from llmreg.suite.tables import column_name, read_table

        columns = {ours: column_name(theirs) for ours, theirs in columns.items()}
        rows = read_table(path, {*expected, *columns.values()})
    elif suffix in YAML:
        data = load_yaml(path)
        if isinstance(data, list):
            rows = zip(data.lines, data, strict=True)  # type: ignore[attr-defined]
        elif data:
            rows = iter([(1, data)])
        else:
            rows = iter([])
    elif suffix in SUFFIXES:
        rows = _json_rows(path)
    else:
        raise unknown("kind of data file", suffix, SUFFIXES, str(path))
    result = _unwrapped(list(rows), expected)
    for line, row in result:
        if not isinstance(row, dict):
            raise mistyped("each row", "a mapping", row, f"{path}:{line}")
    for ours, theirs in columns.items():
        if result and not any(theirs in row or ours in row for _, row in result):
            raise unknown("column", theirs, result[0][1], f"{path}:{result[0][0]}")
    if columns:
        for _, row in result:
            mapped = {ours: row[theirs] for ours, theirs in columns.items() if theirs in row}
            for theirs in columns.values():
                row.pop(theirs, None)
            row.update(mapped)
    return result


def _unwrapped(rows: list[tuple[int, Any]], expected: Collection[str]) -> list[tuple[int, Any]]:
    """A file that is one mapping such as `{"cases": [...]}` holds its rows in that list."""
    if len(rows) == 1 and isinstance(whole := rows[0][1], dict) and not whole.keys() & set(expected):
        for listed in (whole[key] for key in _WRAPPERS if isinstance(whole.get(key), list)):
            return list(zip(getattr(listed, "lines", [rows[0][0]] * len(listed)), listed, strict=True))
    return rows


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    row = dict(pairs)
    if len(row) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"duplicate key '{next(key for key in keys if keys.count(key) > 1)}'")
    return row


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    items = value.values() if isinstance(value, dict) else value
    return 1 + max(map(_depth, items), default=0)


def _json_rows(path: Path) -> Iterator[tuple[int, Any]]:
    """One array of values, or one value after another: people save both under either suffix."""
    text = read_text(path).rstrip()
    # pandas writes an empty cell as NaN.
    decoder = json.JSONDecoder(object_pairs_hook=_unique_keys, parse_float=number, parse_constant=lambda _: None)
    position, end, line, counted = len(text) - len(text.lstrip()), len(text), 1, 0
    if text.startswith("[", position):
        if not text.endswith("]"):
            raise UsageError("not valid JSON: the list is not closed", "End the file with ']'.", str(path))
        position, end = position + 1, end - 1
    while (position := _BETWEEN.match(text, position).end()) < end:  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, position), position
        try:
            value, position = decoder.raw_decode(text, position)
            source = text[counted:position]
            if source.count("{") + source.count("[") > MAX_DEPTH and _depth(value) > MAX_DEPTH:
                raise RecursionError
        except RecursionError:
            raise UsageError(f"nested deeper than the limit of {MAX_DEPTH} levels", where=f"{path}:{line}") from None
        except ValueError as error:
            cause, at = getattr(error, "msg", error), getattr(error, "lineno", line)
            fix = "JSON has double quotes, no comments and no comma before a closing brace."
            raise UsageError(
                f"not valid JSON: {cause}", fix, f"{path}:{at if path.suffix == '.json' else line}"
            ) from None
        yield line, without_surrogates(value) if "\\ud" in source or "\\uD" in source else value
