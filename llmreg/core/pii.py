"""Finding contact details, card numbers and keys in text."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from llmreg.core.secrets import REDACTED

_EMAIL = r"(?<![\w.+%-])[\w.+%-]{1,64}@(?:[A-Za-z\d-]{1,63}\.){1,8}[A-Za-z]{2,24}\b"
_KEY = (
    r"\b(?:(?:sk|pk|rk)[-_](?=[\w-]{0,200}\d)[\w-]{16,}|(?:AKIA|ASIA)[A-Z\d]{16}|gh[pousr]_\w{30,}|github_pat_\w{30,}"
    r"|AIza[\w-]{30,}|xox[abprs]-[\w-]{10,}|(?:hf|gsk)_[A-Za-z\d]{30,}|eyJ[\w-]{8,2000}\.eyJ[\w-]{8,}\.[\w-]{8,})"
    rf"|-----BEGIN [A-Z ]{{0,20}}PRIVATE KEY-----|{re.escape(REDACTED)}"
)
_KEY_HINTS = ("k-", "k_", "IA", "gh", "pat_", "AIza", "xox", "hf_", "eyJ", "-----", REDACTED)
_CARD = r"(?<![\w.-])(?:[2-6]\d{3}([ -]?)\d{4}\1\d{4}\1\d{4}(?:\1\d{3})??|3\d{3}([ -]?)\d{6}\2\d{4,5})(?![\w-])"
# Bare runs of digits are left alone: they are order numbers far more often than phone numbers.
_PHONE = (
    r"(?<![\w.+/-])(?:\+\d(?:[ .()-]{0,2}\d){7,14}"
    r"|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}"
    r"|\(?0\d{2,4}\)?[ -]\d{3,4}[ -]?\d{3,4}|0\d(?:[ .]\d\d){4})(?![\w-]|\.\d)"
)


class Detail(NamedTuple):
    kind: str
    text: str

    @property
    def identity(self) -> str:
        """The same however a number is spaced or prefixed."""
        return re.sub(r"\D", "", self.text)[-9:] if self.kind.endswith("number") else self.text.lower()


@cache
def _compiled(source: str) -> re.Pattern[str]:
    return re.compile(source)


def _luhn(number: str) -> bool:
    digits = [int(character) for character in reversed(number) if character.isdecimal()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def find(text: str) -> Iterator[Detail]:
    if "@" in text:
        yield from (Detail("email address", match[0]) for match in _compiled(_EMAIL).finditer(text))
    if any(hint in text for hint in _KEY_HINTS):
        yield from (Detail("key", match[0]) for match in _compiled(_KEY).finditer(text))
    if _compiled(r"\d[\d ().-]{7}").search(text):
        yield from (Detail("card number", match[0]) for match in _compiled(_CARD).finditer(text) if _luhn(match[0]))
        yield from (Detail("phone number", match[0]) for match in _compiled(_PHONE).finditer(text))


def mask(text: str) -> str:
    for detail in list(find(text)):
        text = text.replace(detail.text, f"[{detail.kind}]")
    return text
