"""A one-line template expression as a check."""

import contextlib
from typing import Any

from llmreg.checks.base import PASS, AbsenceCheck, Context, Grade, Needs, Resources, fail, unless_key_removed
from llmreg.core.convert import plain
from llmreg.core.errors import SampleError, UsageError, unknown
from llmreg.core.jsondata import map_texts, parse_strictly
from llmreg.core.plaintext import plain_text
from llmreg.core.templates import Undefined, evaluate, expression_variables
from llmreg.core.text import excerpt, quoted, to_json

_OF_THE_ANSWER = frozenset({"output", "json"})


class Expr(AbsenceCheck, kw_only=True):
    """This template expression over `output`, its `json` and the case's variables is true."""

    example = "expr: json.total > 0 and output | length < 500"
    value: str
    exact: bool = False

    def __post_init__(self) -> None:
        if not expression_variables(self.value) & _OF_THE_ANSWER:
            fix = "Write it with no braces round it, as in expr: output | length < 500."
            raise UsageError("the expression uses neither 'output' nor 'json', so it would test nothing", fix)

    def needs(self, resources: Resources) -> Needs:
        return Needs(variables=expression_variables(self.value) - _OF_THE_ANSWER)

    def grade(self, text: str, context: Context) -> Grade:
        used = expression_variables(self.value)
        known = context.case.variables
        for name in sorted(used - _OF_THE_ANSWER - known.keys()):
            raise unknown("variable", name, [*sorted(_OF_THE_ANSWER), *known])
        variables = {name: _number_if_one(plain(known[name])) for name in used - _OF_THE_ANSWER}
        variables["output"] = text
        if "json" in used:
            try:
                variables["json"] = parse_strictly(text)
            except ValueError:
                return fail(f"expected JSON, found {quoted(text)}")
        try:
            result = evaluate(self.value, variables if self.exact else _in_plain_form(variables, self.value))
        except Undefined as error:
            return fail(f"expected {self.value}, but {error} in {quoted(text)}")
        if not isinstance(result, bool):
            raise SampleError(f"the expression must be true or false, but is {excerpt(to_json(result))}")
        return unless_key_removed(text, PASS) if result else fail(f"expected {self.value}, found {quoted(text)}")


def _number_if_one(value: Any) -> Any:
    """A case's variables are text, and every number would compare as less than any text."""
    with contextlib.suppress(ValueError):
        if isinstance(value, str) and type(number := parse_strictly(value)) in (int, float):
            return number
    return value


def _in_plain_form(variables: dict[str, Any], expression: str) -> Any:
    """An expression that has typography of its own sees the texts as they were written."""
    return map_texts(variables, plain_text) if plain_text(expression) == expression else variables
