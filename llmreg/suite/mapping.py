"""A suite that a program gives as a mapping, made into what a loaded suite file is."""

import math
import os
from collections import abc
from pathlib import Path
from typing import Any

from llmreg.core.convert import Mapping, Sequence
from llmreg.core.errors import UsageError
from llmreg.suite.yamlfile import MAX_DEPTH

# It stands for the file that such a suite lacks. Its folder is the working folder.
MAPPING_PATH = Path("(mapping)")


def as_loaded(value: Any, trail: tuple[str, ...] = ()) -> Any:
    """A copy whose places are the keys that lead to a value, such as `(mapping).suites.support.cases:2`."""
    name = ".".join((str(MAPPING_PATH), *trail))
    if len(trail) > MAX_DEPTH:
        cause = f"nested deeper than the limit of {MAX_DEPTH} levels"
        raise UsageError(cause, "Check that it does not contain itself.", f"{MAPPING_PATH}.{trail[0]}")
    if isinstance(value, abc.Mapping):
        return _mapping(value, trail, name)
    if isinstance(value, list | tuple):
        items = Sequence(as_loaded(item, (*trail, str(number))) for number, item in enumerate(value, 1))
        items.file, items.lines = name, list(range(1, len(items) + 1))
        return items
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, str):
        return "".join(value)  # the text itself, even of an enum's member
    if value is None or type(value) in (bool, int):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    found = repr(value) if isinstance(value, float) else f"a value of type {type(value).__name__}"
    fix = "Use text, finite numbers, lists and mappings. Name a function like app.py:answer."
    raise UsageError(f"a suite cannot hold {found}", fix, name)


def _mapping(value: abc.Mapping[Any, Any], trail: tuple[str, ...], name: str) -> Mapping:
    items = Mapping()
    for key, item in value.items():
        if not isinstance(key, str):
            raise UsageError(f"a key must be text, but one is {key!r}", "Put it in quotes.", name)
        is_lone_case = (*trail[:1], *trail[2:], key) == ("suites", "cases") and isinstance(item, abc.Mapping)
        items[key] = as_loaded([item] if is_lone_case else item, (*trail, key))  # a case's place ends in a number
    keys: dict[str, Any] = {key: key for key in items}  # they say more than their positions would
    items.file, items.lines = name, keys
    return items
