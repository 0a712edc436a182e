"""The values in a JSON or JSON Lines file of any size, plain or gzipped, one at a time."""

import codecs
import gzip
import itertools
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import Any, NamedTuple

from llmreg.core.errors import UsageError
from llmreg.core.jsondata import parse_json
from llmreg.formats.traces import otlp

_LONGEST_LINE = 4 * 2**20  # a file that opens with a longer one is parsed piece by piece
_WRAPPERS = ("data", "runs", "traces", "rows", "items", "records")  # the keys under which a page lists its values
_PAGING = ("meta", "cursors", "parsed_query", "pagination", "next", "cursor", "next_cursor", "has_more", "total")
_OTLP_PREFIXES = [".".join(f"{name}.item" for name in nesting) for nesting in otlp.NESTING]


class Broken(NamedTuple):
    """A line that is not JSON. The lines round it can still be read."""

    cause: str


class OtlpRecord(NamedTuple):
    """A span or a log record, taken out of a document that is too large to hold."""

    fields: dict[str, Any]


def stream_values(path: Path, is_row: Callable[[dict[str, Any]], bool]) -> Iterator[tuple[int, Any]]:
    """Each with its number, which in JSON Lines is its line. `is_row` tells a log's row from a page of them."""
    try:
        with _opened(path) as file:
            opening = list(itertools.islice(filter(bytes.strip, iter(lambda: file.readline(_LONGEST_LINE), b"")), 2))
        is_list = bool(opening) and opening[0].lstrip().startswith(b"[")
        # Of two lines, since a rotated log may begin in the middle of one.
        has_lines = not is_list and any(line.startswith(b"{") and isinstance(_parsed(line), dict) for line in opening)
        yield from enumerate(_parts(path), 1) if opening and not has_lines else _lines(path, is_row)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UsageError(f"not a whole gzip file: {error}", "Export it again.", str(path)) from None


@contextmanager
def _opened(path: Path) -> Iterator[BufferedIOBase]:
    if path.exists() and not path.is_file():
        raise UsageError("traces are read from one file", "Join several with cat; gzipped ones too.", str(path))
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        if file.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
            file.seek(0)
        yield file


def _parsed(line: bytes) -> Any:
    try:
        return parse_json(line)
    except ValueError as error:
        return Broken(f"the line is not valid JSON in UTF-8: {getattr(error, 'msg', error)}")


def _lines(path: Path, is_row: Callable[[dict[str, Any]], bool]) -> Iterator[tuple[int, Any]]:
    added = 0  # a line that is a page of values moves the numbers of those after it
    with _opened(path) as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            value = _parsed(line)
            page = _page(value)
            if page is not None and is_row(value):  # a request may have `items` or `data` of its own
                page = None
            yield from enumerate([value] if page is None else page, number + added)
            added += len(page) - 1 if page else 0


def _page(value: Any) -> list[Any] | None:
    if not isinstance(value, dict):
        return None
    lists: list[list[Any]] = [value[key] for key in _WRAPPERS if isinstance(value.get(key), list)]
    if any(lists):
        return next(filter(None, lists))
    # With nothing listed, only its other keys show that it is the last page, and not a row that would be lost.
    return [] if lists and value.keys() <= {*_WRAPPERS, *_PAGING} else None


def _parts(path: Path) -> Iterator[Any]:
    import ijson

    try:
        for prefix in _prefixes(path):
            with _opened(path) as file:
                values = ijson.items(file, prefix, multiple_values=True, use_float=True)
                yield from map(OtlpRecord, values) if prefix in _OTLP_PREFIXES else values
    except (ijson.JSONError, UnicodeDecodeError) as error:
        # How much follows the break is unknown, so it cannot be counted as one error.
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        fix = "Export it again, as JSON or JSON Lines in UTF-8."
        raise UsageError(f"not valid JSON: {cause.splitlines()[0]}", fix, str(path)) from None


def _prefixes(path: Path) -> list[str]:
    """Where the values are in the document, as ijson names places."""
    import ijson

    with _opened(path) as file:
        for prefix, event, _ in ijson.parse(file):
            if event == "start_array" and prefix in ("resourceSpans", "resourceLogs"):
                return _OTLP_PREFIXES
            if event == "start_array" and prefix in ("", *_WRAPPERS):
                return [f"{prefix}.item".lstrip(".")]
            if event == "end_map" and not prefix:
                break
    return [""]
