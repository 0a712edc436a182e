"""The names of classes and fields, which `classify`, `fields`, their metrics and their rules all go by."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import Any

from llmreg.core.plaintext import comparable
from llmreg.core.text import well_formed

WHOLE = "$"  # the name of a value that stands under no key
INVENTED = "(invented)"  # stands for every field that the case does not expect
_WRAPPED = re.compile(r"(\*\*?|[\"'`])(.+)\1")
_WHOLE_NUMBER = re.compile(r"-?\d+\.0")  # as pandas writes a column of class numbers that has a gap


@lru_cache(maxsize=4096)
def label_key(label: str) -> str:
    """The form in which labels are compared: without letter case, a full stop, or quotes and emphasis round them."""
    key = " ".join(comparable(label, ignore_case=True, exact=False).split())
    while wrapped := _WRAPPED.fullmatch(key.removesuffix(".")):
        key = wrapped[2].strip()
    return key.removesuffix(".0") if _WHOLE_NUMBER.fullmatch(key) else key.removesuffix(".") or key


@cache
def field_name(given: str) -> str:
    """A name as a suite file may write it, such as `$.items[*].price`, in the form that reports use."""
    return re.sub(r"\[\*?\]", "", given).removeprefix("$.").removeprefix(".") or WHOLE


def is_within(field: str, names: Iterable[str]) -> bool:
    """Whether it is one of the named fields, or lies inside one."""
    return any(name in (field, WHOLE) or field.startswith(name + ".") for name in map(field_name, names))


def field_names(value: Any, ignore: Iterable[str] = (), name: str = WHOLE) -> tuple[str, ...]:
    """The innermost fields of a value, each once."""
    names = tuple(dict.fromkeys(_innermost(value, name)))
    return tuple(each for each in names if not is_within(each, ignore)) if ignore else names


def _innermost(value: Any, name: str) -> Iterator[str]:
    if value and isinstance(value, dict):
        for key, item in value.items():
            yield from _innermost(item, name_under(name, key))
    elif value and isinstance(value, list):
        for item in value:
            yield from _innermost(item, name)
    else:
        yield name


@lru_cache(maxsize=4096)
def name_under(name: str, key: str) -> str:
    return well_formed(key) if name == WHOLE else f"{name}.{well_formed(key)}"
