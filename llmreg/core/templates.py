"""Templates. Each renders once: what a variable holds is never read as a template."""

import re
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from llmreg.core.cells import structure_in
from llmreg.core.errors import UsageError, unknown
from llmreg.core.text import as_text, excerpt, to_json

if TYPE_CHECKING:
    from minijinja import Environment

MAX_STEPS = 1_000_000
_LONE_VARIABLE = re.compile(r"\{\{\s*([^\W\d]\w*)\s*\}\}")
# A variable that is looped over, indexed, or given to a filter of lists.
_USED_AS_LIST = re.compile(
    r"\bfor\s[\w\s,]+?\sin\s+(\w+)\b(?!\s*[.|(])"
    r"|(?<![\w.])(\w+)\s*(?:\[-?\d+\]|\|\s*(?:join|first|last|list|map|select|reject|sort|unique|batch)\b)"
)


@cache
def _environment() -> "Environment":
    from minijinja import Environment

    return Environment(
        undefined_behavior="strict",
        fuel=MAX_STEPS,
        keep_trailing_newline=True,
        auto_escape_callback=lambda _name: False,
        finalizer=as_text,
        filters={"_number": _require_number, "_present": _require_present},
    )


def _require_number(value: Any) -> Any:
    if type(value) not in (int, float):
        raise Undefined(f"{excerpt(to_json(value), 40)} is not a number")
    return value


def _require_present(value: Any) -> Any:
    if value is None:
        raise Undefined("the value whose length it takes is missing or null")
    return value


@cache
def _compiled(source: str) -> str:
    name = str(_compiled.cache_info().misses)
    _environment().add_template(name, source)
    return name


@cache
def lone_variable(source: str) -> str | None:
    """The variable's name, if the template is nothing but one variable."""
    match = _LONE_VARIABLE.fullmatch(source)
    return match[1] if match else None


@cache
def _list_variables(source: str) -> frozenset[str]:
    return frozenset(looped or filtered for looped, filtered in _USED_AS_LIST.findall(source))


def is_template(value: Any) -> bool:
    """Whether a string, or any string inside a list or mapping, needs rendering."""
    if isinstance(value, str):
        return "{{" in value or "{%" in value
    if isinstance(value, dict):
        return any(map(is_template, value.values()))
    return isinstance(value, list) and any(map(is_template, value))


def render(source: str, variables: Mapping[str, Any]) -> str:
    return as_text(render_value(source, variables))


def render_value(value: Any, variables: Mapping[str, Any]) -> Any:
    """Render every string in a structure. A lone variable keeps its type, so a list stays a list."""
    if isinstance(value, dict):
        return {key: render_value(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [render_value(item, variables) for item in value]
    if not is_template(value):
        return value
    if (name := lone_variable(value)) is None:
        return _render_text(value, variables)
    if name not in variables:
        raise unknown("variable", name, variables)
    return variables[name]


def _render_text(source: str, variables: Mapping[str, Any]) -> str:
    from minijinja import TemplateError

    for name in _list_variables(source):
        # Left as text, a list in a cell would be taken a letter at a time.
        if isinstance(cell := variables.get(name), str) and (listed := structure_in(cell)) is not None:
            variables = {**variables, name: listed}
    try:
        return _environment().render_template(_compiled(source), **variables)
    except TemplateError as error:
        if error.kind == "UndefinedError":
            for name in sorted(_environment().undeclared_variables_in_str(source) - variables.keys()):
                if f"`{name}" in error.message:
                    raise unknown("variable", name, variables) from None
        if error.kind == "OutOfFuel":
            raise UsageError(f"the template takes over {MAX_STEPS:,} steps", "Simplify its loops.") from None
        cause = f"line {error.line} of the template: {error.detail or error.kind}"
        raise UsageError(cause, "Put literal double braces between {% raw %} and {% endraw %}.") from None


class Undefined(Exception):
    """An expression used a key or an index that its data lacks, or needed a number and found none."""


@cache
def expression_variables(expression: str) -> frozenset[str]:
    from minijinja import TemplateError

    source = f"{{{{ ({expression}) }}}}"
    try:
        _compiled(source)
    except TemplateError as error:
        fix = "Write it with no braces round it, as in: output | length < 500."
        raise UsageError(f"bad expression '{expression}': {error.detail or error.kind}", fix) from None
    return frozenset(_environment().undeclared_variables_in_str(source)) - {"range", "dict"}


@cache
def _guarded(expression: str, numbers: frozenset[str]) -> str:
    """MiniJinja holds any text or list to be greater than any number, so what is ordered against one must be one."""
    literal = r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
    number = "(?:" + "|".join([r"-?\d[\d.]*", *(rf"\b{name}\b" for name in numbers)]) + ")"
    before_number = rf"(?=[<>]=?\s*{number}(?![\w.]|\s*\|))"
    after_number = rf"(?<![\w.]){number}\s*[<>]=?\s*[A-Za-z_](?:[\w.]|\[\d+\])*+(?!\s*[|(\[])"
    places = f"{literal}|{after_number}|{before_number}"
    # MiniJinja also gives a missing key the length 0.
    before_length = rf"{literal}|(?=\|\s*(?:length|count)\b)"
    expression = re.sub(before_length, lambda found: found[1] or "| _present ", expression)
    return re.sub(places, lambda found: found[1] or f"{found[0]} | _number ", expression)


def evaluate(expression: str, variables: Mapping[str, Any]) -> Any:
    from minijinja import TemplateError

    numbers = frozenset(name for name, value in variables.items() if type(value) in (int, float))
    try:
        return _environment().eval_expr(_guarded(expression, numbers), **variables)
    except TemplateError as error:
        if error.kind == "UndefinedError":
            raise Undefined(error.detail or "a value is undefined") from None
        raise UsageError(f"the expression '{expression}' failed: {error.detail or error.kind}") from None
