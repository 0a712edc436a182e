"""Quoting two texts that look alike in a reason, so that their difference shows."""

import re
import unicodedata

from llmreg.core.plaintext import plain_text
from llmreg.core.text import quoted, shared_length

_LATIN_LOOKALIKES = str.maketrans("аеорсухіјѕАВЕКМНОРСТХοΑΒΕΖΗΙΚΜΝΟΡΤΥΧ", "aeopcyxijsABEKMHOPCTXoABEZHIKMNOPTYX")
_SHOWN = 120  # characters of a text in a reason
_LEAD = 40  # of which this many come before a difference


def quoted_apart(wanted: list[str], found: str) -> tuple[str, str]:
    """What was wanted and what was found, quoted for a reason. Where they would look alike, the difference is shown."""
    appearance = _appearance(found[: _SHOWN * 4])
    alike = [text for text in wanted if text and _appearance(text)[:_SHOWN] in appearance]
    if not alike:
        return ", ".join(map(quoted, wanted)), quoted(found)
    shared = max(shared_length(text, found) for text in alike)
    start = max(0, shared - _LEAD)
    listed = (_spelled_out(text, start) if text in alike else quoted(text) for text in wanted)
    return ", ".join(listed), _spelled_out(found, start)


def _appearance(text: str) -> str:
    return " ".join(plain_text(text).translate(_LATIN_LOOKALIKES).split())


def _spelled_out(text: str, start: int) -> str:
    shown = "".join(map(_spelling, text[start : start + _SHOWN]))
    shown = re.sub("(?<= ) ", r"\\x20", shown)
    before = "..." if start else ""
    after = "..." if len(text) > start + _SHOWN else ""
    return f'"{before}{shown}{after}"'


def _spelling(character: str) -> str:
    is_clear = character.isprintable() and not unicodedata.combining(character) and _appearance(character) == character
    return character if is_clear else ascii(character)[1:-1]
