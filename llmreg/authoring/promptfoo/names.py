"""Names for what is written: cases, targets, checks and variables."""

import re
from collections.abc import Container, Iterable

from llmreg.core.errors import UsageError
from llmreg.core.secrets import redact
from llmreg.suite.reserved import require_variable

_LONGEST_NAME = 40


def slug(text: str) -> str:
    """Keys go first, since one that is shortened or in lower case could no longer be found."""
    words = re.sub(r"[^\w.]+", "-", redact(text).lower()).strip("-.")
    return words if len(words) <= _LONGEST_NAME else words[:_LONGEST_NAME].rsplit("-", 1)[0]


def unused(name: str, taken: Container[str], separator: str = "-") -> str:
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}{separator}{number}"
    return candidate


def renamed_variables(names: Iterable[str], reserved: Container[str]) -> dict[str, str]:
    """New names for the variables whose own mean something else to llmreg."""
    names = sorted(names)
    return {name: unused(f"my_{name}", names, "_") for name in names if name in reserved or _is_refused(name)}


def _is_refused(name: str) -> bool:
    try:
        require_variable(name, "")
    except UsageError:
        return True
    return False
