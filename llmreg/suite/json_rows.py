"""A JSON or JSON Lines file of cases or answers as values, each with its line."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from llmreg.core.cells import json_constant, number, without_surrogates
from llmreg.core.errors import UsageError
from llmreg.core.files import read_text
from llmreg.suite.yamlfile import MAX_DEPTH

_BETWEEN = re.compile(r"[\s,]*")


def read_json_rows(path: Path) -> Iterator[tuple[int, Any]]:
    """One array of values, or one value after another: people save both under either suffix."""
    text = read_text(path).rstrip()
    decoder = json.JSONDecoder(object_pairs_hook=_unique_keys, parse_float=number, parse_constant=json_constant)
    position, end = len(text) - len(text.lstrip()), len(text)
    line, start = 1, 0  # those of the latest value
    if text.startswith("[", position):
        if not text.endswith("]"):
            raise UsageError("not valid JSON: the list is not closed", "End the file with ']'.", str(path))
        position, end = position + 1, end - 1
    while (position := _BETWEEN.match(text, position).end()) < end:  # type: ignore[union-attr]
        line += text.count("\n", start, position)
        start = position
        try:
            value, position = decoder.raw_decode(text, position)
            source = text[start:position]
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
