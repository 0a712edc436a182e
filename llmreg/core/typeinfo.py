"""What a type annotation means in a suite file. The converter and the editor schema both work from this."""

import types
from enum import Enum, auto
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

import msgspec

# Left as it was loaded, with its lines, for a later step to read.
Unparsed = Annotated[Any, "unparsed"]


class Form(Enum):
    UNPARSED = auto()
    ANY = auto()
    UNION = auto()
    STRUCT = auto()
    MAPPING = auto()
    LIST = auto()  # a single value can stand for a list of one
    CHOICE = auto()
    TEXT = auto()  # any scalar can be text
    BOOLEAN = auto()
    NUMBER = auto()
    NULL = auto()


class TypeInfo(NamedTuple):
    form: Form
    item: Any = None  # the type of a list's items, or of a mapping's values
    options: tuple[Any, ...] = ()  # a union's types, or a choice's words


_SIMPLE_FORMS: dict[Any, Form] = {str: Form.TEXT, bool: Form.BOOLEAN, Any: Form.ANY, type(None): Form.NULL}


@cache
def type_info(kind: Any) -> TypeInfo:
    origin = get_origin(kind)
    arguments = get_args(kind)
    if kind is Unparsed:
        return TypeInfo(Form.UNPARSED)
    if origin in (Union, types.UnionType):
        return TypeInfo(Form.UNION, options=arguments)
    if origin is Literal:
        return TypeInfo(Form.CHOICE, options=arguments)
    if origin is list:
        return TypeInfo(Form.LIST, item=arguments[0])
    if origin is dict:
        return TypeInfo(Form.MAPPING, item=arguments[1])
    if isinstance(kind, type) and issubclass(kind, msgspec.Struct):
        return TypeInfo(Form.STRUCT)
    return TypeInfo(_SIMPLE_FORMS.get(kind, Form.NUMBER))
