"""Finding and rewriting the JSON Schemas in a request."""

from collections.abc import Callable
from typing import Any

from llmreg.formats.base import Unsupported

Schema = dict[str, Any]

_HOLD_NAMED_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")
_HOLD_SCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "allOf", "oneOf", "not")


def response_schema(response_format: Any) -> Schema:
    """The schema in a `response_format` of the type `json_schema`."""
    match response_format:
        case {"type": "json_schema", "json_schema": {"schema": dict(schema)}, **others} if schema and not others:
            return schema
    raise Unsupported("response_format")


def rewrite_schema(schema: Any, rewrite: Callable[[Schema], Schema]) -> Any:
    """Apply `rewrite` to a copy of the schema and of each one in it. Property names and examples are left alone."""
    if isinstance(schema, list):
        return [rewrite_schema(each, rewrite) for each in schema]
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for key, value in schema.items():
        if key in _HOLD_SCHEMAS:
            copy[key] = rewrite_schema(value, rewrite)
        elif key in _HOLD_NAMED_SCHEMAS and isinstance(value, dict):
            copy[key] = {name: rewrite_schema(each, rewrite) for name, each in value.items()}
    return rewrite(copy)
