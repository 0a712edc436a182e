"""Loaded YAML or JSON -> typed options, with errors that name the file and line."""

import json
import math
from collections.abc import Container
from functools import cache
from typing import Annotated, Any, TypeVar

import msgspec

from llmreg.core.cells import NO, YES, structure_in, tick_word
from llmreg.core.errors import UsageError, unknown
from llmreg.core.text import Written, as_text, excerpt
from llmreg.core.typeinfo import Form, type_info
from llmreg.core.typeinfo import Unparsed as Unparsed

T = TypeVar("T")

Rate = Annotated[float, msgspec.Meta(ge=0, le=1)]
Amount = Annotated[float, msgspec.Meta(ge=0)]
Positive = Annotated[float, msgspec.Meta(gt=0)]
Count = Annotated[int, msgspec.Meta(ge=0)]
AtLeastOne = Annotated[int, msgspec.Meta(ge=1)]
_NUMBER_WORDS: dict[Any, str] = {
    Rate: "a number from 0 to 1",
    Amount: "a number, 0 or more",
    Positive: "a number above 0",
    Count: "a whole number, 0 or more",
    AtLeastOne: "a whole number, 1 or more",
    int: "a whole number",
}
_SCALAR_WORDS = {Form.NUMBER: "a number", Form.BOOLEAN: "true or false"}
_YES_NO = dict.fromkeys((*YES, "on"), True) | dict.fromkeys((*NO, "off"), False)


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


def changed(written: dict[str, Any], changes: dict[str, Any], without: Container[str] = ()) -> Mapping:
    """An edited copy that still knows its lines."""
    copy = Mapping({key: value for key, value in (written | changes).items() if key not in without})
    copy.file, copy.lines = getattr(written, "file", ""), getattr(written, "lines", {})
    return copy


def names_file(value: Any) -> bool:
    """Whether it is `{file: PATH}`, which stands for that file's content."""
    return isinstance(value, dict) and value.keys() == {"file"}


def as_list(value: Any) -> list[Any]:
    """A single value stands for a list of one, and a blank for none."""
    if isinstance(value, list):
        return value
    return [value] if value else []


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
    """By the key that each has in a suite file."""
    return {field.encode_name: field for field in msgspec.structs.fields(kind)}


def _convert(value: Any, kind: Any, where: str, key: str) -> Any:
    form, item_type, options = type_info(kind)
    if form is Form.UNPARSED:
        return value
    if form is Form.ANY:
        return plain(value)
    if form is Form.UNION:
        if value is None and type(None) in options:
            return None
        return _convert(value, _member_for(value, options), where, key)
    if form is Form.STRUCT:
        return _struct(value, kind, where, key)
    if form is Form.MAPPING:
        if isinstance(value, str) and isinstance(in_cell := structure_in(value), dict):
            value = in_cell
        if not isinstance(value, dict):
            raise mistyped(key, "a mapping", value, where)
        return {name: _convert(item, item_type, place(value, name, where), name) for name, item in value.items()}
    if form is Form.LIST:
        if value is None:
            raise mistyped(key, "a list", value, where)
        items = value if isinstance(value, list) else [value]
        return [_convert(item, item_type, place(value, i, where), key) for i, item in enumerate(items)]
    return _scalar(value, kind, where, key)


def _member_for(value: Any, members: tuple[Any, ...]) -> Any:
    """A mapping or a list goes to the union's first member of that form, and all else to its first member."""
    fitting: tuple[Form, ...]
    if isinstance(value, dict):
        fitting = Form.STRUCT, Form.MAPPING
    elif isinstance(value, list):
        fitting = (Form.LIST,)
    else:
        return members[0]
    return next((member for member in members if type_info(member).form in fitting), members[0])


def _scalar(value: Any, kind: Any, where: str, key: str) -> Any:
    form, _, choices = type_info(kind)
    if value is None or isinstance(value, dict | list):
        raise mistyped(key, _SCALAR_WORDS.get(form, "text"), value, where)
    text = as_text(value)
    if form is Form.TEXT:
        return text
    if form is Form.CHOICE:
        if text not in choices:
            raise unknown(f"'{key}'", text, choices, where)
        return text
    if form is Form.BOOLEAN:
        if tick_word(text) not in _YES_NO:
            raise mistyped(key, "true or false", value, where)
        return _YES_NO[tick_word(text)]
    try:
        number = msgspec.convert("0" + text if text.startswith(".") else text, kind, strict=False)
        if math.isfinite(number):
            return number
    except msgspec.ValidationError:
        pass
    raise mistyped(key, _NUMBER_WORDS.get(kind, "a number"), value, where)


def _struct(value: Any, kind: type[msgspec.Struct], where: str, key: str) -> Any:
    if not isinstance(value, dict):
        raise mistyped(key, "a mapping", value, where)
    fields = struct_fields(kind)
    values = {}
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
