"""A target with a `matrix` -> one named target for each combination."""

import itertools
import math
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from llmreg.core.convert import changed, mistyped, place
from llmreg.core.errors import UsageError
from llmreg.core.text import as_text

MAX_COMBINATIONS = 200


class _Choice(NamedTuple):
    """One value of one axis."""

    label: str
    key: str
    value: Any
    is_parameter: bool


def expand(name: str, written: dict[str, Any], where: str) -> dict[str, dict[str, Any]]:
    """Each axis is a key of the target, or of its `params`, with a list of values or a mapping of names to values."""
    if "matrix" not in written:
        return {name: written}
    matrix, where = written["matrix"], place(written, "matrix", where)
    if not isinstance(matrix, dict) or not matrix or not isinstance(parameters := matrix.get("params", {}), dict):
        raise mistyped("matrix", "a mapping such as {model: [a, b], params: {max_tokens: [200, 800]}}", matrix, where)
    axes = [_axis(key, values, False, where) for key, values in matrix.items() if key != "params"]
    axes += [_axis(key, values, True, where) for key, values in parameters.items()]
    if math.prod(map(len, axes)) > MAX_COMBINATIONS:
        raise UsageError(
            f"the matrix has over the limit of {MAX_COMBINATIONS} combinations", "List fewer values.", where
        )
    targets: dict[str, dict[str, Any]] = {}
    for combination in itertools.product(*axes):
        target = changed(written, {}, without=("matrix",))
        for _, key, value, is_parameter in combination:
            if is_parameter:
                target["params"] = (target.get("params") or {}) | {key: value}
            else:
                target.update(value if key == "model" and isinstance(value, dict) else {key: value})
        label = "/".join([name, *(choice.label for choice in combination)])
        if targets.setdefault(label, target) is not target:
            raise UsageError(f"two combinations are both named '{label}'", "Name the values: {a: ..., b: ...}.", where)
    return targets


def _axis(key: str, values: Any, is_parameter: bool, where: str) -> list[_Choice]:
    if not isinstance(values, dict | list) or not values:
        raise mistyped(key, "a list of values, or a mapping of names to values", values, where)

    def label(number: int, value: Any) -> str:
        if is_parameter:
            return f"{key}={as_text(value)}"
        if isinstance(value, dict) and "file" in value:
            return PurePosixPath(as_text(value["file"])).stem
        return value.rpartition("/")[2] if key == "model" and isinstance(value, str) else f"{key}{number}"

    named = values.items() if isinstance(values, dict) else ((label(n, v), v) for n, v in enumerate(values, 1))
    return [_Choice(name, key, value, is_parameter) for name, value in named]
