"""Validating JSON against a schema, formats included."""

import difflib
import json
import math
import re
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cache
from typing import Any
from urllib.parse import quote

from llmreg.core.errors import SampleError, UsageError
from llmreg.core.text import excerpt, to_json

# OpenAPI's and pydantic's names for what any text, or a number's own type, satisfies.
_FREE_FORMATS = ("binary", "password", "path", "enum", "float", "double")
_MAILBOX = r"""(?:[\w!#$%&'*+/=?^`{|}~-]+(?:\.[\w!#$%&'*+/=?^`{|}~-]+)*|"[^"\n]*")"""
_DOMAIN = r"(?:[^\W_][\w-]*(?<!-)(?:\.[^\W_][\w-]*(?<!-))*|\[[\w:.]+\])"
_BASE64 = r"(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?"
# These constrain only through the schemas that they hold.
_CONTAINERS = ("properties", "patternProperties", "additionalProperties", "items", "prefixItems", "allOf", "anyOf")
# Keywords that jsonschema reads along with another, or that older drafts and OpenAPI have.
_OTHER_KEYWORDS = (
    "minContains",
    "maxContains",
    "additionalItems",
    "dependencies",
    "propertyOrdering",
    "exclusiveMinimum",
    "exclusiveMaximum",
)
_TYPO_LIKENESS = 0.85  # a key that is less like every keyword is taken for the author's own


def require_schema(schema: Any) -> None:
    _validator(to_json(schema))


def require_answer_schema(schema: dict[str, Any]) -> None:
    """A check's schema must also reject something, and say nothing that would be passed over."""
    _require_enforceable(to_json(unwrapped(schema)))


def unwrapped(schema: dict[str, Any]) -> Any:
    """The schema inside OpenAI's `response_format`, or inside its `{name, schema}`."""
    for key in ("response_format", "json_schema", "schema"):
        if isinstance(schema.get(key), dict) and schema.get("type", "json_schema") == "json_schema":
            schema = schema[key]
    return schema


def answer_violation(schema: dict[str, Any], value: Any) -> str | None:
    """Whoever lists an answer's properties means an object, though JSON Schema would let any other value by."""
    schema = unwrapped(schema)
    if "type" not in schema and schema.keys() & {"properties", "required"}:
        schema = schema | {"type": "object"}
    return schema_violation(schema, value)


def schema_violation(schema: Any, value: Any) -> str | None:
    import jsonschema
    import referencing.exceptions

    try:
        error = jsonschema.exceptions.best_match(_validator(to_json(schema)).iter_errors(value))
    except (referencing.exceptions.Unresolvable, RecursionError) as problem:
        raise SampleError(f"the schema cannot be applied (remote references are not fetched): {problem}") from None
    return f"at {error.json_path}, {excerpt(error.message, 200)}" if error else None


@cache
def _validator(schema_json: str) -> Any:
    import jsonschema
    import referencing

    schema = json.loads(schema_json)
    kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    try:
        kind.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise UsageError(f"not a valid JSON Schema: at {error.json_path}, {excerpt(error.message)}") from None
    check_type = kind.VALIDATORS["type"]

    def nullable_type(validator: Any, types: Any, value: Any, part: dict[str, Any]) -> Iterator[Exception]:
        if value is not None or part.get("nullable") is not True:  # as OpenAPI and Gemini allow a null
            yield from check_type(validator, types, value, part)

    keywords = {"multipleOf": _multiple_of, "pattern": _pattern, "type": nullable_type}
    kind = jsonschema.validators.extend(kind, keywords)  # type: ignore[no-untyped-call]
    # An empty registry, so that a `$ref` fetches nothing.
    return kind(schema, registry=referencing.Registry(), format_checker=_format_checker())


def _multiple_of(validator: Any, step: float, value: Any, schema: Any) -> Iterator[Exception]:
    """In decimals. jsonschema divides floats, by which 19.99 is not a multiple of 0.01."""
    import jsonschema

    if validator.is_type(value, "number") and (abs(value) == math.inf or Fraction(str(value)) % Fraction(str(step))):
        yield jsonschema.ValidationError(f"{value!r} is not a multiple of {step!r}")


def _pattern(validator: Any, source: str, value: Any, schema: Any) -> Iterator[Exception]:
    """In a schema, a closing $ is the very end. In Python it lets a newline by."""
    import jsonschema

    if isinstance(value, str) and not re.search(re.sub(r"(?<!\\)\$\Z", r"\\Z", source), value):
        yield jsonschema.ValidationError(f"{value!r} does not match {source!r}")


@cache
def _format_checker() -> Any:
    import jsonschema

    standard = jsonschema.Draft202012Validator.FORMAT_CHECKER

    class StrictChecker(jsonschema.FormatChecker):
        def check(self, instance: object, format: str) -> None:
            if format not in self.checkers:
                raise SampleError(f"the schema has the format '{format}', which llmreg cannot check")
            # Several of the validators end their regex with $, which lets a newline by.
            if isinstance(instance, str) and instance.endswith("\n") and format not in (*_FREE_FORMATS, "regex"):
                raise jsonschema.exceptions.FormatError(f"{instance!r} is not a {format!r}")
            super().check(instance, format)

    def as_uri(name: str) -> Callable[[str], bool]:
        # jsonschema's own validator of IRIs takes most of a second to import. An IRI is a URI once it is escaped.
        return lambda text: standard.conforms(re.sub(r"[^\x00-\x9f]+", lambda run: quote(run[0]), text), name)

    def is_email(text: str) -> bool:  # jsonschema looks only for an @
        return bool(re.fullmatch(f"{_MAILBOX}@{_DOMAIN}", text))

    of_text: dict[str, Callable[[str], bool]] = {
        "email": lambda text: text.isascii() and is_email(text),
        "idn-email": is_email,
        "iri": as_uri("uri"),
        "iri-reference": as_uri("uri-reference"),
        "uuid4": lambda text: standard.conforms(text, "uuid") and text[14] == "4",
        "byte": lambda text: bool(re.fullmatch(_BASE64, text)),
    }
    checker: Any = StrictChecker(formats=())
    checker.checkers.update(standard.checkers)
    for name, test in of_text.items():
        checker.checks(name)(lambda value, test=test: not isinstance(value, str) or test(value))
    for bits in (32, 64):
        limit = 2 ** (bits - 1)
        checker.checks(f"int{bits}")(lambda value, limit=limit: not isinstance(value, int) or -limit <= value < limit)
    for name in _FREE_FORMATS:
        checker.checks(name)(lambda value: True)
    return checker


@cache
def _require_enforceable(schema_json: str) -> None:
    validator = _validator(schema_json)
    parts = list(_parts(validator.schema, validator))
    for part in parts:
        if "format" in part and part["format"] not in validator.format_checker.checkers:
            fix = f"Use a 'pattern', or one of: {', '.join(sorted(validator.format_checker.checkers))}."
            raise UsageError(f"the schema has the format '{part['format']}', which llmreg cannot check", fix)
        for key in sorted(part.keys() - {*validator.VALIDATORS, *_OTHER_KEYWORDS}):
            if close := difflib.get_close_matches(key, validator.VALIDATORS, n=1, cutoff=_TYPO_LIKENESS):
                raise UsageError(f"'{key}' in the schema would be ignored", f"Did you mean '{close[0]}'?")
    if not _constrains(validator.schema, validator):
        raise UsageError(
            "the schema constrains nothing, so any JSON would pass",
            "Give it keywords such as 'type', 'properties' and 'required', or use the check 'json'.",
        )


def _children(schema: dict[str, Any], validator: Any) -> list[Any]:
    import referencing.jsonschema

    draft = referencing.jsonschema.specification_with(validator.ID_OF(validator.META_SCHEMA))
    return list(draft.subresources_of(schema))


def _parts(schema: Any, validator: Any) -> Iterator[dict[str, Any]]:
    if isinstance(schema, dict):
        yield schema
        for child in _children(schema, validator):
            yield from _parts(child, validator)


def _constrains(schema: Any, validator: Any) -> bool:
    if not isinstance(schema, dict):
        return schema is False
    direct = schema.keys() & validator.VALIDATORS.keys() - set(_CONTAINERS)
    if any(key != "required" or schema[key] for key in direct):
        return True
    held = _children({key: schema[key] for key in _CONTAINERS if key in schema}, validator)
    return any(_constrains(child, validator) for child in held)
