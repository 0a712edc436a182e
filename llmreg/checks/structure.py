"""Checks on the answer's structure: JSON, layout and embedded blocks."""

import json
from typing import Any, Literal

from msgspec import UNSET

from llmreg.checks.base import (
    ONLY_OPTIONS,
    PASS,
    Check,
    Context,
    Grade,
    Syntax,
    fail,
    require_text,
)
from llmreg.checks.patterns import first_match, pattern
from llmreg.core.convert import Count
from llmreg.core.errors import UsageError
from llmreg.core.jsondata import compiled_path, parse_strictly, query, require_schema, same, schema_violation
from llmreg.core.shape import layouts, unfenced
from llmreg.core.text import as_text, count, excerpt, quoted


class Json(Check, kw_only=True):
    """The answer parses as JSON. A code fence round it fails, unless `allow_fence` is set."""

    example = "json: true"
    syntax = ONLY_OPTIONS
    allow_fence: bool = False

    def grade(self, text: str, context: Context) -> Grade:
        try:
            value = parse_strictly(unfenced(text) if self.allow_fence else text)
        except ValueError as error:
            hint = "a code fence; see allow_fence" if unfenced(text) != text and not self.allow_fence else error
            return fail(f"expected JSON, found {quoted(text)} ({hint})")
        return self.grade_value(value)

    def grade_value(self, value: Any) -> Grade:
        return PASS


class JsonSchema(Json, kw_only=True):
    """The answer is JSON that fits this schema, given inline or as `{file: PATH}`."""

    example = "json_schema: {type: object, required: [intent]}"
    syntax = Syntax(main="schema", main_is_mapping=True, yaml_files=("schema",))
    schema: dict[str, Any]

    def __post_init__(self) -> None:
        require_schema(self.schema)

    def grade_value(self, value: Any) -> Grade:
        violation = schema_violation(self.schema, value)
        return fail(f"expected JSON that fits the schema, but {violation}") if violation else PASS


class JsonPath(Json, kw_only=True):
    """The answer is JSON with something at this path; every match must meet `equals` and `matches`."""

    example = "json_path: {path: $.intent, equals: refund}"
    syntax = Syntax(main="path")
    path: str
    equals: Any = UNSET
    matches: str | None = None

    def __post_init__(self) -> None:
        compiled_path(self.path)
        pattern(self.matches or "")

    def grade_value(self, value: Any) -> Grade:
        if not (found := query(self.path, value)):
            return fail(f"expected a value at {self.path}, found none in {excerpt(json.dumps(value))}")
        for item in found:
            shown = json.dumps(item, ensure_ascii=False)
            # A spreadsheet's cell is text even where it holds a number.
            if self.equals is not UNSET and not same(self.equals, item) and self.equals != shown:
                wanted = json.dumps(self.equals, ensure_ascii=False)
                return fail(f"expected {excerpt(wanted)} at {self.path}, found {excerpt(shown)}")
            if self.matches and not first_match(self.matches, item if isinstance(item, str) else shown):
                return fail(f"expected a match for /{self.matches}/ at {self.path}, found {excerpt(shown)}")
        return PASS


class Format(Check, kw_only=True):
    """The answer is laid out as a paragraph (no list, table or code), bullets, numbered, table or code."""

    example = "format: bullets"
    value: Literal["paragraph", "bullets", "numbered", "table", "code"]

    def grade(self, text: str, context: Context) -> Grade:
        found = layouts(text)
        return PASS if self.value in found else fail(f"expected {self.value}, found {' and '.join(found) or 'nothing'}")


class Embedded(Check, kw_only=True):
    """Every block that starts with `marker` matches `pattern` or fits `schema`, and there are `min` or more."""

    example = "embedded: {marker: 'JOB:', schema: {required: [title, url]}, min: 1}"
    syntax = Syntax(main="marker", yaml_files=("schema",))
    marker: str
    end: str | None = None
    pattern: str | None = None
    schema: dict[str, Any] | None = None
    min: Count = 1

    def __post_init__(self) -> None:
        require_text(self.marker)
        if self.pattern is None and self.schema is None:
            raise UsageError("'embedded' needs a 'pattern' or a 'schema' for its blocks")
        pattern(self.pattern or "")
        if self.schema is not None:
            require_schema(self.schema)

    def grade(self, text: str, context: Context) -> Grade:
        blocks = text.split(self.marker)[1:]
        if len(blocks) < self.min:
            wanted = count(self.min, "block")
            return fail(f"expected at least {wanted} starting with {quoted(self.marker)}, found {len(blocks)}")
        for number, block in enumerate(blocks, 1):
            if problem := self._problem(block):
                return fail(f"block {number} of {len(blocks)}: {problem}")
        return PASS

    def _problem(self, rest: str) -> str | None:
        if self.end and self.end not in rest:
            return f"expected it to end with {quoted(self.end)}, found {quoted(rest)}"
        block = rest.partition(self.end or "\n\n")[0]
        whole = (self.marker + block + (self.end or "")).strip()
        if self.pattern and not (first_match(self.pattern, whole) or first_match(self.pattern, block.strip())):
            return f"expected a match for /{self.pattern}/, found {quoted(whole)}"
        if self.schema is None:
            return None
        # A marker such as {"type": "job" is itself the start of the JSON.
        source = self.marker + rest if self.marker.startswith("{") else rest.lstrip().removeprefix("```json").lstrip()
        try:
            value = parse_strictly(source[: json.JSONDecoder().raw_decode(source)[1]])
        except (ValueError, RecursionError):
            return f"expected JSON, found {quoted(as_text(source))}"
        return schema_violation(self.schema, value)
