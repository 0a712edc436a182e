"""Comparing and querying JSON values."""

import itertools
import json
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import msgspec

from llmreg.core.errors import UsageError
from llmreg.core.text import well_formed

_MOST_OPENINGS = 200  # each costs a pass over the rest of the text
_MOST_MENDED = 500_000  # characters in all, since those passes are slow ones
_ITEMS_IN_A_PIECE = 200


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


def parse_strictly(text: str) -> Any:
    """Raises ValueError wherever a parser in another language would."""
    try:
        return json.loads(text, parse_constant=_refuse)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def parse_strictly_from(text: str, start: int = 0) -> tuple[Any, int]:
    """The value that starts here, and where it ends. Any text may follow it."""
    try:
        return json.JSONDecoder(parse_constant=_refuse).raw_decode(text, start)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def parse_json(data: bytes | str) -> Any:
    """JSON from a model or an application. Models do emit lone surrogates, which strict parsers refuse."""
    try:
        return msgspec.json.decode(data)
    except (ValueError, RecursionError):
        pass
    try:
        return json.loads(well_formed(json.dumps(json.loads(data), ensure_ascii=False)))
    except RecursionError:
        raise ValueError("nested too deeply") from None


def is_cut_off_json(text: str) -> bool:
    """Whether it is the start of an object, or of a list of objects or texts, and faultless as far as it goes."""
    if not re.match(r'\s*[\[{][\s\[{]*"', text):
        return False
    try:
        msgspec.json.decode(text.rstrip())
    except (ValueError, RecursionError) as error:
        return "truncated" in str(error)
    return False


def objects_in(text: str) -> Iterator[dict[str, Any]]:
    """The JSON objects that stand among prose or in code fences. A stray backslash or comma is forgiven."""
    decoder = json.JSONDecoder(strict=False)
    position = 0
    mended = 0
    for _ in range(_MOST_OPENINGS):
        if not (opening := re.compile(r'\{\s*"').search(text, position)):
            return
        rest = text[opening.start() :]
        position = opening.end()
        for reading in _readings(rest) if mended < _MOST_MENDED else [rest]:
            try:
                value, position = decoder.raw_decode(reading)
            except (ValueError, RecursionError):
                mended += len(reading)
                continue
            text = reading
            yield value
            break


def _readings(text: str) -> Iterator[str]:
    """The text as it is, then with more of the slips mended that models make in JSON. None adds a value."""
    yield text
    yield _mended(text)
    yield _mended(re.sub(r'(?<!\\)\\"(?=\s*,\s*"\w+"\s*:|\s*,?\s*\})', r'\\\\"', text))  # a string that ends in \


def _mended(text: str) -> str:
    def mend(token: re.Match[str]) -> str:
        if token[0] == ",":
            return ""
        # Here \frac and \beta are LaTeX, and not control characters.
        return re.sub(r'\\(["\\/nrt]|u[\da-fA-F]{4})?', lambda escape: escape[0] if escape[1] else r"\\", token[0])

    return re.sub(r'(?s)"(?:[^"\\]|\\.)*+"?|,(?=\s*[}\]])', mend, text)


def json_pieces(value: Any) -> Iterator[bytes]:
    """JSON a part at a time, so that a large report is never in memory twice. An iterator stands for a list."""
    if isinstance(value, dict):
        for index, (key, item) in enumerate(value.items()):
            yield (b"," if index else b"{") + msgspec.json.encode(key) + b":"
            yield from json_pieces(item)
        yield b"}" if value else b"{}"
    elif isinstance(value, list | Iterator):
        items = iter(value)
        opening = b"["
        while batch := list(itertools.islice(items, _ITEMS_IN_A_PIECE)):
            yield opening + msgspec.json.encode(batch)[1:-1]
            opening = b","
        yield b"[]" if opening == b"[" else b"]"
    else:
        yield msgspec.json.encode(value)


def map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of a structure, with each value that is no list or mapping changed. Keys stay as they are."""
    if isinstance(value, dict):
        return {key: map_leaves(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_leaves(item, change) for item in value]
    return change(value)


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """The same for its strings alone."""
    return map_leaves(value, lambda leaf: change(leaf) if isinstance(leaf, str) else leaf)


def same(wanted: Any, found: Any, subset: bool = False) -> bool:
    """Equality in which `true` is not `1`. With `subset`, mappings in `found` may have more keys."""
    if isinstance(wanted, dict) and isinstance(found, dict):
        keys_fit = wanted.keys() <= found.keys() if subset else wanted.keys() == found.keys()
        return keys_fit and all(same(value, found[key], subset) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(found, list):
        return len(wanted) == len(found) and all(same(a, b, subset) for a, b in zip(wanted, found, strict=True))
    return bool(wanted == found) and isinstance(wanted, bool) == isinstance(found, bool)


@cache
def compiled_path(path: str) -> Any:
    import jsonpath_rfc9535

    try:
        return jsonpath_rfc9535.compile(path)
    except jsonpath_rfc9535.JSONPathError as error:
        raise UsageError(f"bad JSONPath '{path}': {error}", "A path looks like $.items[0].name.") from None


def query(path: str, value: Any) -> list[Any]:
    return list(compiled_path(path).find(value).values())


def written(value: Any) -> str:
    """A string as it is, and any other parsed value as JSON."""
    return well_formed(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
