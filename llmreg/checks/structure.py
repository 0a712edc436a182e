"""Checks on the answer's structure: JSON, layout and embedded blocks."""

import json
import re
from itertools import pairwise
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
from llmreg.checks.lookalikes import quoted_apart
from llmreg.checks.patterns import first_match, pattern, search
from llmreg.core.cells import structure_in
from llmreg.core.convert import Count, plain
from llmreg.core.errors import UsageError
from llmreg.core.jsondata import compiled_path, map_texts, parse_strictly, parse_strictly_from, query, same
from llmreg.core.plaintext import comparable
from llmreg.core.schemas import answer_violation, require_answer_schema
from llmreg.core.shape import layouts, unfenced
from llmreg.core.text import count, excerpt, quoted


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
        require_answer_schema(self.schema)

    def grade_value(self, value: Any) -> Grade:
        violation = answer_violation(self.schema, value)
        return fail(f"expected JSON that fits the schema, but {violation}") if violation else PASS


class JsonPath(Json, kw_only=True):
    """The answer is JSON with something at this path; every match must meet `equals` and `matches`."""

    example = "json_path: {path: $.intent, equals: refund}"
    syntax = Syntax(main="path")
    path: str
    equals: Any = UNSET
    matches: str | None = None
    ignore_case: bool = False
    exact: bool = False

    def __post_init__(self) -> None:
        compiled_path(self.path)
        pattern(self.matches or "")

    def grade_value(self, value: Any) -> Grade:
        if not (found := query(self.path, value)):
            return fail(f"expected a value at {self.path}, found none in {excerpt(json.dumps(value))}")
        for item in found:
            shown = json.dumps(item, ensure_ascii=False)
            if self.equals is not UNSET and not self._is_equal(item):
                wanted, got = excerpt(json.dumps(self.equals, ensure_ascii=False)), excerpt(shown)
                if isinstance(self.equals, str) and isinstance(item, str):
                    wanted, got = quoted_apart([self.equals], item)
                elif wanted == got:
                    wanted, got = quoted_apart([json.dumps(self.equals, ensure_ascii=False)], shown)
                return fail(f"expected {wanted} at {self.path}, found {got}")
            text = item if isinstance(item, str) else shown
            if self.matches and first_match(self.matches, text, self.ignore_case, self.exact) is None:
                return fail(f"expected a match for /{self.matches}/ at {self.path}, found {excerpt(shown)}")
        return PASS

    def _is_equal(self, item: Any) -> bool:
        wanted = self.equals
        if isinstance(wanted, str) and not isinstance(item, str):
            wanted = _cell_value(wanted)
        return same(self._comparable(wanted), self._comparable(item))

    def _comparable(self, value: Any) -> Any:
        return map_texts(value, lambda text: comparable(text, self.ignore_case, self.exact))


def _cell_value(text: str) -> Any:
    """A spreadsheet's cell is text even where it holds a number, TRUE or an object."""
    if (found := structure_in(text)) is not None:
        return plain(found)
    word = text.strip().lower()
    if re.fullmatch(r"-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?", word):  # shown with its thousands marked
        text = word.replace(",", "")
    try:
        return parse_strictly(word if word in ("true", "false", "null") else text)
    except ValueError:
        return text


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
    ignore_case: bool = False
    exact: bool = False

    def __post_init__(self) -> None:
        require_text(self.marker)
        if self.pattern is None and self.schema is None:
            raise UsageError("'embedded' needs a 'pattern' or a 'schema' for its blocks")
        pattern(self.pattern or "")
        if self.schema is not None:
            require_answer_schema(self.schema)

    def grade(self, text: str, context: Context) -> Grade:
        markers = self._places(self.marker, text)
        blocks = [
            (text[start:end], text[end:following])
            for (start, end), (following, _) in pairwise([*markers, (len(text), 0)])
        ]
        if len(blocks) < self.min:
            wanted = count(self.min, "block")
            return fail(f"expected at least {wanted} starting with {quoted(self.marker)}, found {len(blocks)}")
        for number, (marker, rest) in enumerate(blocks, 1):
            if problem := self._problem(marker, rest):
                return fail(f"block {number} of {len(blocks)}: {problem}")
        return PASS

    def _places(self, literal: str, text: str) -> list[tuple[int, int]]:
        return [found.whole for found in search(re.escape(literal), text, self.ignore_case, self.exact)]

    def _problem(self, marker: str, rest: str) -> str | None:
        ends = self._places(self.end or "\n\n", rest)
        if self.end and not ends:
            return f"expected it to end with {quoted(self.end)}, found {quoted(rest)}"
        block = rest[: ends[0][0]] if ends else rest
        whole = (marker + block + (self.end or "")).strip()
        if self.pattern and all(
            first_match(self.pattern, text, self.ignore_case, self.exact) is None for text in (whole, block.strip())
        ):
            return f"expected a match for /{self.pattern}/, found {quoted(whole)}"
        if self.schema is None:
            return None
        # A marker such as {"type": "job" is itself the start of the JSON.
        source = marker + rest if self.marker.startswith("{") else rest.lstrip().removeprefix("```json").lstrip()
        try:
            value, _ = parse_strictly_from(source)
        except ValueError:
            return f"expected JSON, found {quoted(source)}"
        return answer_violation(self.schema, value)
