"""The variables of a case that its result keeps, so that a reader can tell it from its neighbours."""

from llmreg.core.case import Case
from llmreg.core.secret_rules import Naming, naming
from llmreg.core.secret_search import KeySearch
from llmreg.core.secrets import redact
from llmreg.core.text import as_text, digest

_KEPT_ELSEWHERE = frozenset({"input", "expected", "note", "files"})
# In characters. A suite's cases share the first, and each value has between the second and the third.
_ROOM_FOR_A_SUITE = 5_000_000
_LEAST_ROOM = 60
_MOST_ROOM = 20_000


def kept_variables(case: Case, cases_in_suite: int) -> dict[str, str]:
    """With `context` and `avoid`. A value that is cut ends in a hash of the whole, so it still differs from others."""
    if case.fields.keys() <= _KEPT_ELSEWHERE:
        return {}
    # Without an input, a case is shown by its variables already.
    shown = () if case.turns or case.fields.get("input") else case.inputs
    texts = {
        name: text
        for name, value in case.fields.items()
        if name not in _KEPT_ELSEWHERE and name not in shown and (text := as_text(_without_keys(name, value)))
    }
    room = min(max(_ROOM_FOR_A_SUITE // (cases_in_suite * len(texts) or 1), _LEAST_ROOM), _MOST_ROOM)
    return {name: _cut(text, room) for name, text in texts.items()}


def _without_keys(name: str, value: object) -> object:
    is_plain = naming(name) is Naming.PLAIN and not isinstance(value, dict)
    return value if is_plain else KeySearch().data(value, name)


def _cut(text: str, room: int) -> str:
    if len(text) <= room:
        return text
    return f"{redact(text)[:room]}... ({len(text):,} characters, hash {digest(text, 3)})"
