"""Small operations on text."""

import hashlib
import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import msgspec

from llmreg.core.secrets import redact


class Written(str):
    """A number or boolean such as `1.10` or `True`, which is text unless the reader wants its value."""

    @property
    def as_json(self) -> str:
        return re.sub(r"^(-?)\.", r"\g<1>0.", self.lower())


_encode = msgspec.json.Encoder(
    enc_hook=lambda value: msgspec.Raw(value.as_json) if isinstance(value, Written) else str(value)
).encode


def to_json(value: Any) -> str:
    return _encode(value).decode()


def as_text(value: Any) -> str:
    """A value as its author wrote it; lists and mappings become JSON."""
    if isinstance(value, str):
        return str(value)
    return "" if value is None else to_json(value)


def digest(value: Any, size: int = 8) -> str:
    """A stable hash of anything that JSON can hold."""
    return hashlib.blake2b(_encode(value), digest_size=size).hexdigest()


def well_formed(text: str) -> str:
    """Replace lone surrogates, which no UTF-8 file can hold."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


@cache
def _controls() -> re.Pattern[str]:
    return re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Spell out the control characters that a terminal, a page or an XML parser would act on."""
    if text.isprintable():
        return text
    return _controls().sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def excerpt(text: str, limit: int = 120) -> str:
    """The start of a text, on one line. Keys go first, since half of one could no longer be found."""
    text = redact(text)
    most_read = limit * 4  # leaves room for white space, and spares splitting the whole of a long text
    line = " ".join(text[:most_read].split())
    return line if len(line) <= limit and len(text) <= most_read else line[:limit] + "..."


def quoted(text: str, limit: int = 120) -> str:
    return f'"{excerpt(text, limit)}"'


def shared_length(one: Sequence[object], other: Sequence[object]) -> int:
    """How many characters, or other items, the two have alike at their start."""
    shorter = min(len(one), len(other))
    return next((at for at in range(shorter) if one[at] != other[at]), shorter)


def count(number: int, noun: str, plural: str = "") -> str:
    plural = plural or f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"


def some(names: list[str], most: int = 3) -> str:
    """The first few names, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def percent(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:.1%}"


def one_in(chance: float) -> str:
    """Such as "about 1 time in 630"."""
    if chance < 1e-6:
        return "less than 1 time in a million"
    if chance > 2 / 3:
        return "most of the time"
    return f"about 1 time in {float(f'{1 / chance:.2g}'):,.0f}"


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    if cost >= 1 or not cost:
        return f"${cost:,.2f}"
    return f"${cost:.4f}" if cost >= 0.001 else f"${cost:.6f}"
