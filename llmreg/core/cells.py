"""Lists, mappings and ticks as people and programs write them in a table's cell."""

import ast
import json
import re
import warnings
from typing import Any

from llmreg.core.errors import UsageError
from llmreg.core.text import Written, excerpt, well_formed

# Spreadsheets write TRUE and FALSE in the language of their menus.
YES = frozenset(
    "true yes y 1 1.0 ✓ ✔ ☑ ✅ √ wahr vrai verdadero verdadeiro vero waar sant sand prawda истина "  # noqa: SIM905
    "ja oui sí si sì sim tak да 是 はい 예".split()
)
NO = frozenset(
    "false no n 0 0.0 falsch faux falso onwaar falskt falsk usann fałsz ложь "  # noqa: SIM905
    "nein nee nej nei non não nie нет 否 いいえ 아니요".split()
)
_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_NUMPY_ARRAY = re.compile(rf"\[\s*{_QUOTED}(?:\s+{_QUOTED})+\s*\]", re.DOTALL)
_CURLY_LIST = re.compile(r"\[\s*[“„‘][^“”„]*[”“’](?:\s*,\s*[“„‘][^“”„]*[”“’])*\s*,?\s*\]")
_OPENS_LIKE_LIST = re.compile(r"""\[\s*\{?\s*["'“„‘]""")
_JSON_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?")


def is_blank(cell: Any) -> bool:
    return isinstance(cell, str) and not cell.strip()


def tick_word(cell: str) -> str:
    """The form in which `YES` and `NO` list a word. An emoji may carry a selector that only sets its colour."""
    return cell.strip().lower().removesuffix("\ufe0f")


def number(text: str) -> Any:
    """The number, if writing it out again gives the same text."""
    value = int(text) if text.lstrip("-").isdecimal() else float(text)
    return value if str(value) == text and "e" not in text else Written(text)


def json_constant(name: str) -> str | None:
    """What Python writes into JSON for a number that JSON lacks. NaN is how pandas writes an empty cell."""
    return None if name == "NaN" else name


def structure_in(cell: str) -> list[Any] | dict[str, Any] | None:
    """The list or mapping that a cell holds as JSON, or as Python or NumPy prints it. None for any other text."""
    text = cell.strip()
    if not (text.startswith(("[", "{", "(")) and text.endswith(("]", "}", ")"))):
        return None
    if _CURLY_LIST.fullmatch(text):  # as autocorrect leaves it
        return re.findall(r"[“„‘](.*?)[”“’]\s*(?:,\s*(?=[“„‘])|,?\s*\]$)", text, re.DOTALL)
    if _NUMPY_ARRAY.fullmatch(text):  # Python would join its strings into one
        text = f"[{','.join(re.findall(_QUOTED, text, re.DOTALL))}]"
    for parse in (_from_json, _from_python):
        try:
            found = parse(text)
        except (ValueError, SyntaxError, RecursionError, MemoryError):
            continue
        return found if isinstance(found, list | dict) else None
    return None


def list_in(cell: str) -> list[Any] | None:
    """The list that a cell holds, or None. Text that sets out as a list and is none is refused."""
    found = structure_in(cell)
    if found is None and _OPENS_LIKE_LIST.match(cell.strip()):
        fix = 'Write it like ["one", "two"].'
        raise UsageError(f"the list {excerpt(cell, 60)} cannot be read", fix)
    return found if isinstance(found, list) else None


def names_in(cell: str, separators: str = ",;\n") -> list[Any]:
    """A cell that can only be a list, such as one of ids: a written list, or names between separators."""
    if (listed := list_in(cell)) is not None:
        return listed
    text = cell.strip()
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    return [name for part in re.split(f"[{separators}]", text) if (name := part.strip())]


def _from_json(text: str) -> Any:
    found = json.loads(text, parse_float=number, parse_constant=json_constant, strict=False)
    return without_surrogates(found) if "\\u" in text else found


def _from_python(text: str) -> Any:
    with warnings.catch_warnings(action="ignore"):  # about a backslash that escapes nothing
        tree = ast.parse(text, mode="eval").body
    if isinstance(tree, ast.Tuple) and not any(quote in text for quote in "'\""):
        raise ValueError("(3, 4) and (1,250) are ordinary text")
    return without_surrogates(_literal(tree, text))


def _literal(node: ast.expr | None, source: str) -> Any:
    match node:
        case ast.List(items) | ast.Tuple(items):
            return [_literal(item, source) for item in items]
        case ast.Set(items) if all(isinstance(item, ast.Constant) and isinstance(item.value, str) for item in items):
            return [_literal(item, source) for item in items]
        case ast.Dict(keys, values):
            return {str(_literal(k, source)): _literal(v, source) for k, v in zip(keys, values, strict=True)}
        case ast.Constant(bool(value)):
            return Written(value)
        case ast.Constant(str() | None as text):
            return text
        case ast.Constant() | ast.UnaryOp():
            written = ast.get_source_segment(source, node) or ""
            if _JSON_NUMBER.fullmatch(written):
                return number(written)
    raise ValueError("not a literal")


def without_surrogates(value: Any) -> Any:
    if isinstance(value, dict):
        return {well_formed(key): without_surrogates(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_surrogates(item) for item in value]
    return well_formed(value) if isinstance(value, str) else value
