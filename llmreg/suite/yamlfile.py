"""YAML with line numbers, and without PyYAML's guesses: `no`, `007`, `12:30` and dates stay as written."""

import re
from pathlib import Path
from typing import Any

import yaml

from llmreg.core.cells import number
from llmreg.core.convert import Mapping, Sequence
from llmreg.core.errors import UsageError
from llmreg.core.files import read_text
from llmreg.core.text import Written

MAX_YAML_BYTES = 64 * 2**20
MAX_DEPTH = 100
LOADER: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
MAX_ALIASED_BYTES = 64 * 2**20
_NODE_BYTES = 16  # what each value counts towards the limit on aliases, besides its text
_CONSTANTS: dict[str, Any] = dict.fromkeys(("", "~", "null", "Null", "NULL")) | {"true": True, "false": False}
_CONSTANTS |= {word: Written(word) for word in ("True", "TRUE", "False", "FALSE")}
_NUMBER = re.compile(r"-?((0|[1-9]\d{0,30})(\.\d+)?|\.\d+)([eE][-+]?\d{1,2})?", re.ASCII)
_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
_QUOTE_IT = "Check the indentation, and put text that has ': ', '{{' or a backslash in single quotes."


def _unquoted(text: str) -> Any:
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    return number(text) if _NUMBER.fullmatch(text) else text


def load_yaml(path: Path) -> Any:
    return parse_yaml(read_text(path, MAX_YAML_BYTES), str(path))


def parse_yaml(text: str, file: str, first_line: int = 1) -> Any:
    try:
        return _Builder(text, file, first_line).document()
    except yaml.MarkedYAMLError as error:
        line = first_line + (error.problem_mark.line if error.problem_mark else 0)
        if "nesting depth" in str(error.problem):  # libyaml reads ahead, and can meet its own limit first
            raise UsageError(_TOO_DEEP, where=f"{file}:{line}") from None
        raise UsageError(f"not valid YAML: {error.problem}", _QUOTE_IT, f"{file}:{line}") from None
    except yaml.reader.ReaderError as error:
        line = first_line + text.encode()[: error.position].count(b"\n")
        raise UsageError("not valid YAML: a control character", "Remove it.", f"{file}:{line}") from None


class _Builder:
    def __init__(self, text: str, file: str, first_line: int) -> None:
        self._next: Any = LOADER(text).get_event
        self._file, self._first_line = file, first_line
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._size = self._aliased = self._deepest = 0

    def document(self) -> Any:
        self._next()
        value = None
        while not isinstance(event := self._next(), yaml.StreamEndEvent):
            found = self._node(self._next(), 0)
            self._next()
            if value is not None and found is not None:
                raise self._error(event, "the file holds more than one YAML document", "Remove the '---' line.")
            value = found if value is None else value
        return value

    def _error(self, event: Any, cause: str, fix: str = "") -> UsageError:
        return UsageError(cause, fix, f"{self._file}:{event.start_mark.line + self._first_line}")

    def _node(self, event: Any, depth: int) -> Any:
        kind = type(event)
        size_before = self._size
        deepest_before = self._deepest
        if kind is yaml.AliasEvent:
            return self._alias(event, depth)
        if event.tag and event.tag != "tag:yaml.org,2002:str":
            raise self._error(event, f"YAML tags such as {event.tag} are not supported", "If it is text, quote it.")
        self._size += _NODE_BYTES
        self._reach(event, depth, restart=bool(event.anchor))
        if kind is yaml.ScalarEvent:
            value = event.value
            self._size += len(value)
            if event.implicit[0]:
                value = _unquoted(value)
        else:
            value = self._sequence(depth + 1) if kind is yaml.SequenceStartEvent else self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - size_before, self._deepest - depth
            self._deepest = max(self._deepest, deepest_before)
        return value

    def _reach(self, event: Any, depth: int, restart: bool = False) -> None:
        if depth > MAX_DEPTH:
            raise self._error(event, _TOO_DEEP)
        if restart or depth > self._deepest:
            self._deepest = depth

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise self._error(
                event,
                f"the alias *{event.anchor} has no finished anchor above it",
                f"In YAML, *{event.anchor} repeats an earlier value marked &{event.anchor}. If it is text, quote it.",
            )
        value, size, height = self._anchors[event.anchor]
        self._reach(event, depth + height)
        self._size += size
        self._aliased += size
        if self._aliased > MAX_ALIASED_BYTES:
            raise self._error(event, f"aliases expand to over the limit of {MAX_ALIASED_BYTES >> 20} MB")
        return value

    def _sequence(self, depth: int) -> Sequence:
        items = Sequence()
        items.file, items.lines = self._file, []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            items.lines.append(event.start_mark.line + self._first_line)
            items.append(self._node(event, depth))
        return items

    def _mapping(self, depth: int) -> Mapping:
        items = Mapping()
        items.file, items.lines = self._file, {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            if not hasattr(event, "value"):
                raise self._error(event, "a key must be text", "Put a value that starts with '{{' in quotes.")
            if (key := event.value) in items:
                raise self._error(event, f"duplicate key '{key}'", f"It is also on line {items.lines[key]}; keep one.")
            items.lines[key] = event.start_mark.line + self._first_line
            items[key] = self._node(self._next(), depth)
        if "<<" in items:
            merged = items.pop("<<")
            for source in merged if isinstance(merged, list) else [merged]:
                if not isinstance(source, Mapping):
                    raise self._error(event, "'<<' can only merge mappings")
                for key in source:
                    items.setdefault(key, source[key])
                    items.lines.setdefault(key, source.lines[key])
        return items
