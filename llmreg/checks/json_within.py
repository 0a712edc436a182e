"""JSON objects that stand among other text."""

import re
from collections.abc import Iterator
from typing import Any

from llmreg.checks.base import PASS, Check, Context, Grade, Syntax, fail
from llmreg.core.errors import SampleError
from llmreg.core.jsondata import parse_strictly_from
from llmreg.core.schemas import answer_violation, require_answer_schema
from llmreg.core.text import quoted

_MOST_FALSE_STARTS = 200  # each costs a pass over the rest of the text
_LONGEST_LOOSE_OBJECT = 20_000  # characters, since YAML is slow to parse


class ContainsJson(Check, kw_only=True):
    """The answer has a JSON object somewhere in it, which fits the schema if one is given."""

    example = "contains_json: {required: [intent]}"
    syntax = Syntax(main="schema", main_is_mapping=True, main_is_optional=True, yaml_files=("schema",))
    schema: dict[str, Any] | None = None
    lenient: bool = False

    def __post_init__(self) -> None:
        if self.schema is not None:
            require_answer_schema(self.schema)

    def grade(self, text: str, context: Context) -> Grade:
        problem = f"expected a JSON object in the answer, found {quoted(text)}"
        for found in self._objects(text):
            if self.schema is None or not (violation := answer_violation(self.schema, found)):
                return PASS
            problem = f"expected a JSON object that fits the schema, but {violation}"
        return fail(problem)

    def _objects(self, text: str) -> Iterator[Any]:
        position = false_starts = 0
        while (start := text.find("{", position)) >= 0:
            found = _strict_object(text, start)
            if not found and self.lenient:
                found = _loose_object(text, start)
            if found:
                value, position = found
                yield value
                continue
            position = start + 1
            false_starts = false_starts + 1
            if false_starts > _MOST_FALSE_STARTS:
                raise SampleError(f"the answer has over {_MOST_FALSE_STARTS} braces that open no JSON object")


def _strict_object(text: str, start: int) -> tuple[Any, int] | None:
    """The object that starts here, and where it ends."""
    try:
        return parse_strictly_from(text, start)
    except ValueError:
        return None


def _loose_object(text: str, start: int) -> tuple[Any, int] | None:
    """What YAML makes of the text up to the matching brace. Braces that are left open are closed."""
    import yaml

    source = text[start : start + _LONGEST_LOOSE_OBJECT]
    depth = 0
    for brace in re.finditer("[{}]", source):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            source = source[: brace.end()]
            break
    if re.search(r"[\s\[{,]\*\w", source):  # YAML's aliases can expand without bound
        return None
    try:
        return yaml.safe_load(re.sub(r"(?<=\s)//", "#", source) + "}" * depth), start + len(source)
    except (yaml.YAMLError, ValueError, RecursionError):
        return None
