"""Loaded YAML or JSON -> typed options, with errors that name the file and line."""

import json
import math
import types
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec

from llmreg.core.errors import UsageError, unknown
from llmreg.core.text import Written, as_text, excerpt

T = TypeVar("T")

Rate = Annotated[float, msgspec.Meta(ge=0, le=1)]
Amount = Annotated[float, msgspec.Meta(ge=0)]
Positive = Annotated[float, msgspec.Meta(gt=0)]
Count = Annotated[int, msgspec.Meta(ge=0)]
AtLeastOne = Annotated[int, msgspec.Meta(ge=1)]
# Left as it was loaded, with its lines, for a later step to read.
Unparsed = Annotated[Any, "unparsed"]

_YES_NO = dict.fromkeys(("true", "yes", "y", "on", "1"), True) | dict.fromkeys(("false", "no", "n", "off", "0"), False)


class Mapping(dict[str, Any]):
    """A loaded mapping that knows where each of its keys stands."""

    __slots__ = ("file", "lines")
    file: str
    lines: dict[str, int]


class Sequence(list[Any]):
    __slots__ = ("file", "lines")
    file: str
    lines: list[int]


def place(container: Any, key: Any, otherwise: str) -> str:
    """`file:line` of a key or an index."""
    if not isinstance(container, Mapping | Sequence):
        return otherwise
    try:
        return f"{container.file}:{container.lines[key]}"
    except (AttributeError, LookupError):
        return otherwise


def plain(value: Any, numbers: bool = True) -> Any:
    """Ordinary JSON data. Without `numbers`, a `Written` value stays as it is, for its reader to decide."""
    if isinstance(value, dict):
        return {key: plain(item, numbers) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item, numbers) for item in value]
    return json.loads(value.as_json) if numbers and isinstance(value, Written) else value


def convert(value: Any, kind: type[T], where: str, key: str = "value") -> T:
    result: T = _convert(value, kind, where, key)
    return result


@cache
def struct_fields(kind: type[msgspec.Struct]) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.encode_name: field for field in msgspec.structs.fields(kind)}


@cache
def _shape(kind: Any) -> tuple[str, tuple[Any, ...]]:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Unparsed:
        return "unparsed", ()
    if origin in (Union, types.UnionType):
        return "union", arguments
    if origin in (list, dict, Literal):
        return {list: "list", dict: "mapping", Literal: "choice"}[origin], arguments
    if isinstance(kind, type) and issubclass(kind, msgspec.Struct):
        return "struct", ()
    return {str: "text", bool: "boolean", Any: "any", type(None): "null"}.get(kind, "number"), ()


def _convert(value: Any, kind: Any, where: str, key: str) -> Any:
    shape, arguments = _shape(kind)
    if shape == "unparsed":
        return value
    if shape == "any":
        return plain(value)
    if shape == "union":
        if value is None and type(None) in arguments:
            return None
        fitting = {"struct", "mapping"} if isinstance(value, dict) else {"list"} if isinstance(value, list) else set()
        member = next((each for each in arguments if _shape(each)[0] in fitting), arguments[0])
        return _convert(value, member, where, key)
    if shape == "struct":
        return _struct(value, kind, where, key)
    if shape == "mapping":
        if not isinstance(value, dict):
            raise mistyped(key, "a mapping", value, where)
        return {name: _convert(item, arguments[1], place(value, name, where), name) for name, item in value.items()}
    if shape == "list":
        if value is None:
            raise mistyped(key, "a list", value, where)
        items = value if isinstance(value, list) else [value]
        return [_convert(item, arguments[0], place(value, i, where), key) for i, item in enumerate(items)]
    return _scalar(value, kind, where, key)


def _scalar(value: Any, kind: Any, where: str, key: str) -> Any:
    shape, choices = _shape(kind)
    if value is None or isinstance(value, dict | list):
        raise mistyped(key, {"number": "a number", "boolean": "true or false"}.get(shape, "text"), value, where)
    text = as_text(value)
    if shape == "text":
        return text
    if shape == "choice":
        if text not in choices:
            raise unknown(f"'{key}'", text, choices, where)
        return text
    if shape == "boolean":
        if text.lower() not in _YES_NO:
            raise mistyped(key, "true or false", value, where)
        return _YES_NO[text.lower()]
    try:
        number = msgspec.convert("0" + text if text.startswith(".") else text, kind, strict=False)
        if math.isfinite(number):
            return number
    except msgspec.ValidationError:
        pass
    wanted: dict[Any, str] = {Rate: "a number from 0 to 1", Amount: "a number, 0 or more", Positive: "a number above 0"}
    wanted |= {Count: "a whole number, 0 or more", AtLeastOne: "a whole number, 1 or more", int: "a whole number"}
    raise mistyped(key, wanted.get(kind, "a number"), value, where)


def _struct(value: Any, kind: type[msgspec.Struct], where: str, key: str) -> Any:
    if not isinstance(value, dict):
        raise mistyped(key, "a mapping", value, where)
    fields, values = struct_fields(kind), {}
    for name, item in value.items():
        if name not in fields:
            raise unknown("key", name, fields, place(value, name, where))
        values[fields[name].name] = _convert(item, fields[name].type, place(value, name, where), name)
    for name, field in fields.items():
        if field.required and name not in value:
            raise UsageError(f"'{key}' has no '{name}'", f"Add '{name}:'.", where)
    try:
        return kind(**values)
    except UsageError as error:
        raise error.at(where) from None


def mistyped(key: str, wanted: str, value: Any, where: str) -> UsageError:
    containers: dict[type, str] = {dict: "a mapping", list: "a list", type(None): "empty"}
    found = next((name for kind, name in containers.items() if isinstance(value, kind)), None)
    fix = "If it is meant as text, put it in quotes." if wanted == "text" and value is not None else ""
    return UsageError(f"'{key}' must be {wanted}, but is {found or repr(excerpt(as_text(value), 60))}", fix, where)
