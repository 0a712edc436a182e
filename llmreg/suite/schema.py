"""A JSON Schema of the suite file, generated from the types that validate it."""

from collections.abc import Callable
from typing import Any

import msgspec

from llmreg.checks import KINDS as CHECK_KINDS
from llmreg.core.case import Persona
from llmreg.core.convert import struct_fields
from llmreg.core.typeinfo import Form, Unparsed, type_info
from llmreg.providers.model import ModelSpec
from llmreg.suite.cases import CaseSpec
from llmreg.suite.checklist import EXTRACT_OPTIONS, CommonOptions
from llmreg.suite.spec import FileSpec, TurnSpec
from llmreg.targets import KINDS as TARGET_KINDS
from llmreg.targets.mocks import Mocks
from llmreg.targets.prompt import PromptMessage

Schema = dict[str, Any]
_TEXT: Schema = {"type": ["string", "number", "boolean"]}
_FILE: Schema = {
    "type": "object",
    "properties": {"file": {"type": "string"}},
    "required": ["file"],
    "additionalProperties": False,
}
_TEMPLATE: Schema = {"type": "string", "pattern": r"\{[{%]"}
_CHECK: Schema = {"$ref": "#/definitions/check"}


def suite_schema() -> Schema:
    checks = [_check(name, kind) for name, kind in CHECK_KINDS.items()]
    schema: Schema = _of(FileSpec) | {"patternProperties": {"^x-": {}}}
    schema["definitions"] = {
        "check": _any(*checks, {"enum": [n for n, kind in CHECK_KINDS.items() if not kind.syntax.main]})
    }
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": "llmreg suite file"} | schema


def _any(*options: Schema) -> Schema:
    return {"anyOf": list(options)}


def _one_or_many(item: Schema) -> Schema:
    return _any(item, {"type": "array", "items": item})


def _of(kind: Any) -> Schema:
    form, item_type, options = type_info(kind)
    match form:
        case Form.ANY | Form.UNPARSED:
            return {}
        case Form.UNION:
            return _any(*map(_of, options))
        case Form.LIST:
            return _one_or_many(_of(item_type))
        case Form.MAPPING:
            return {"type": "object", "additionalProperties": _of(item_type)}
        case Form.STRUCT:
            return _struct(kind)
        case Form.TEXT:
            return _TEXT
        case _:
            return msgspec.json.schema(kind)


def _struct(kind: type[msgspec.Struct]) -> Schema:
    fields = struct_fields(kind)
    properties = {name: _field(name, field.type) for name, field in fields.items()}
    required = [name for name, field in fields.items() if field.required]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _field(name: str, kind: Any) -> Schema:
    """Keys that the loader reads in a later step get the types that it reads them with."""
    if name in ("system", "content", "tools", "rubric", "schema"):
        return _any(_of(kind), _FILE)
    if name == "targets":
        targets = [_of(target.Spec) for target in TARGET_KINDS.values()]
        for target in targets:
            target["properties"] |= {"matrix": {"type": "object"}, "prompt": _field("prompt", Unparsed)}
        return {"type": "object", "additionalProperties": _any(*targets, {"type": "object", "required": ["matrix"]})}
    if kind is not Unparsed:
        return _of(kind)
    later: dict[str, Callable[[], Schema]] = {
        "checks": lambda: _one_or_many(_CHECK),
        "cases": lambda: _one_or_many(_any({"type": "string"}, _FILE, _of(CaseSpec))),
        "prompt": lambda: _any(_TEXT, _FILE, _of(list[PromptMessage])),
        "turns": lambda: {"type": "array", "items": _any(_TEXT, _of(TurnSpec))},
        "persona": lambda: _any(_TEXT, _of(Persona)),
        "personas": lambda: _any({"type": "string"}, _FILE, _of(list[Persona])),
        "mocks": lambda: _any(_FILE, _of(Mocks)),
        "command": lambda: {"type": "array", "items": _TEXT},
        **dict.fromkeys(
            ("judges", "simulator", "embeddings"), lambda: _one_or_many(_any({"type": "string"}, _of(ModelSpec)))
        ),
    }
    return later[name]() if name in later else {}


def _check(name: str, kind: Any) -> Schema:
    options = {key: _any(schema, _TEMPLATE) for key, schema in _of(kind)["properties"].items()}
    options = {key: _of(bool) for key in EXTRACT_OPTIONS} | options
    nested = {"type": "object", "properties": options, "additionalProperties": False}
    forms = [options[kind.syntax.main]] if kind.syntax.main else []
    forms += [{"const": True}] if kind.syntax.option_for(True) is None else []
    value = _any(*forms, *([] if kind.syntax.main_is_mapping else [nested])) | {"description": describe(kind)}
    properties = _of(CommonOptions)["properties"] | options | {name: value}
    return {"type": "object", "properties": properties, "required": [name], "additionalProperties": False}


def describe(kind: Any) -> str:
    return str(kind.__doc__).partition("\n")[0]
