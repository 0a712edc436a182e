"""promptfoo's Nunjucks templates: what they render to, and their translation into llmreg's."""

import json
import re
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from llmreg.authoring.promptfoo.source import NotCarried
from llmreg.core.templates import MAX_STEPS, is_template

if TYPE_CHECKING:
    from minijinja import Environment

_TAG = re.compile(r"(?s)\{%-?\s*raw\s*-?%\}.*?\{%-?\s*endraw\s*-?%\}|(\{\{.*?\}\}|\{%.*?%\})")
_STRING = r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
_UNCLOSED_TAG = re.compile(r"(?m)\{%[^%]*$|\{\{[^}]*$|\{#[^#]*$")
_SAME_FILTERS = ("upper", "lower", "trim", "length", "join", "first", "last", "safe", "replace", "capitalize")
_KNOWN_FILTERS = frozenset({*_SAME_FILTERS, "dump", "load", "default"})
ENVIRONMENT_VARIABLE = re.compile(r"\{\{\s*env\.(\w+)\s*\}\}")


def js_text(value: Any) -> str:
    """As JavaScript prints a value."""
    if isinstance(value, dict):
        return "[object Object]"
    if isinstance(value, list):
        return ",".join(map(js_text, value))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def js_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


@cache
def _environment() -> "Environment":
    from minijinja import Environment

    return Environment(
        undefined_behavior="chainable",
        fuel=MAX_STEPS,
        keep_trailing_newline=True,
        auto_escape_callback=lambda _name: False,
        finalizer=js_text,
        filters={
            "dump": js_json,
            "load": json.loads,
            "items": lambda pairs: [*map(list, pairs.items())] if isinstance(pairs, dict) else pairs or [],
            "default": lambda value, otherwise: otherwise if value is None else value,
        },
    )


def _in_code(template: str, edit: Callable[[str], str]) -> str:
    """Edit what stands inside the tags, apart from its string literals."""

    def edited(tag: re.Match[str]) -> str:
        if not tag[1]:
            return tag[0]
        pieces = re.split(_STRING, tag[1])
        pieces[::2] = map(edit, pieces[::2])
        return "".join(pieces)

    return _TAG.sub(edited, template)


def _as_minijinja(code: str) -> str:
    for name in sorted(set(re.findall(r"\|\s*(\w+)", code)) - _KNOWN_FILTERS):
        raise NotCarried(f"the template filter '{name}'")
    if found := re.search(r"\.\w+(?=\()|(?<![\w.])(env\b|_conversation\b)|\b(include|import|extends)\s", code):
        raise NotCarried(f"a template that uses '{found[0].strip()}'")
    code = re.sub(r"([\w.]+)\.length\b", r"(\1 | length)", code).replace("===", "==").replace("!==", "!=")
    return re.sub(r"(\bfor\s+\w+\s*,\s*\w+\s+in\s+[\w.]+)", r"\1 | items", code)


@cache
def _prepared(template: str) -> str:
    if _UNCLOSED_TAG.search(template) and "endraw" not in template:  # promptfoo then renders none of it
        return escaped(template)  # type: ignore[no-any-return]
    return _in_code(template, _as_minijinja)


@cache
def variables_in(template: str) -> frozenset[str]:
    from minijinja import TemplateError

    try:
        return frozenset(_environment().undeclared_variables_in_str(_prepared(template)))
    except TemplateError as error:
        raise _unreadable(error) from None


def _unreadable(error: Exception) -> NotCarried:
    return NotCarried(f"a template that llmreg cannot read ({getattr(error, 'detail', None) or error})")


def rendered(template: str, variables: dict[str, Any]) -> str:
    from minijinja import TemplateError

    if not is_template(template) and "{#" not in template:
        return template
    if re.search(r"\b(if|or|and)\b", "".join(_TAG.findall(template))):
        for name in sorted(variables_in(template)):
            if variables.get(name) in ([], {}):
                raise NotCarried(f"a condition on the empty '{name}', which is true only in JavaScript")
    try:
        return _environment().render_str(_prepared(template), None, **variables)
    except (TemplateError, ValueError, TypeError) as error:
        raise _unreadable(error) from None


def translated(template: str, renamed: dict[str, str], lists: frozenset[str] = frozenset()) -> str:
    """A candidate, which the caller must try on its cases. `lists` are the variables that hold lists."""

    def edit(code: str) -> str:
        if (lone := re.fullmatch(r"\{\{\s*(\w+)\s*\}\}", code)) and lone[1] in lists:
            code = f"{{{{ {lone[1]} | join(',') }}}}"
        code = re.sub(r"(?<![\w.])\w+", lambda name: renamed.get(name[0], name[0]), code)
        return re.sub(r"\|\s*dump\b", "| tojson", code)

    return _in_code(_prepared(template), edit)


def in_texts(value: Any, edit: Callable[[str], Any]) -> Any:
    """Edit every text in a structure."""
    if isinstance(value, dict):
        return {key: in_texts(item, edit) for key, item in value.items()}
    if isinstance(value, list):
        return [in_texts(item, edit) for item in value]
    return edit(value) if isinstance(value, str) else value


def escaped(value: Any) -> Any:
    """So that llmreg takes its texts as they are."""
    return in_texts(value, lambda text: f"{{% raw %}}{text}{{% endraw %}}" if is_template(text) else text)
