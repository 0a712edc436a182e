"""Names of variables that were probably meant as keys of the case, and would be ignored as variables."""

import re
from functools import lru_cache

from llmreg.core.errors import UsageError

# For each key, the names that people give it by mistake. One slip in a short word is often another word.
_MISTAKES = {
    "id": (),
    "input": (),
    "checks": ("check", "assert", "asserts", "assertion", "assertions"),
    "critical": ("is_critical", "criticality"),
    "expected": ("expect", "expects", "excepted"),
    "tags": ("tag", "tasg", "tgas"),
    "turns": ("turn", "truns", "tunrs"),
    "mocks": ("mock", "mokcs"),
    "files": ("file", "fiels"),
    "vars": ("var", "variables"),
    "avoid": ("aviod", "avoids"),
    "persona": ("personas", "presona"),
    "relevant": (),
    "max_turns": (),
}
_LONG_KEYS = ("checks", "critical", "expected", "relevant", "max_turns")
_NEVER_VARIABLES = ("checks", "critical", "tags", "turns", "mocks", "files", "max_turns", "vars")


@lru_cache(1024)
def key_meant_by(name: str) -> str | None:
    """The key of a case that this name is, or is a near miss of."""
    word = re.sub(r"[\s-]+", "_", name.strip().casefold())
    if re.fullmatch(r"checks?_?\d+", word):
        return "checks"
    for key, mistakes in _MISTAKES.items():
        if word == key or word in mistakes:
            return key
    for key in _LONG_KEYS:
        if abs(len(key) - len(word)) <= 1 and len(set(key) ^ set(word)) <= 2:  # spares most runs the import
            from rapidfuzz.distance import OSA

            if OSA.distance(key, word) == 1:
                return key
    return None


def near_miss(name: str, key: str) -> UsageError:
    fix = f"Rename it '{key}'. If it is a variable of your own, say so with 'columns: {{{name}: {name}}}'."
    return UsageError(f"'{name}' would be a variable, and would not act as '{key}'", fix)


def require_variable(name: str, where: str) -> None:
    """For a name under `vars`, where one level of indentation too many puts a case's keys."""
    key = key_meant_by(name)
    if name in _NEVER_VARIABLES or key in ("checks", "critical"):
        fix = f"Move it out to the level of 'vars', as '{key}'. If it is a variable of your own, rename it."
        raise UsageError(f"'{name}' is under 'vars', where it has no effect on the case", fix, where)
