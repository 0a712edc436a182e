"""Finding contact details, card numbers and keys in text."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from llmreg.core.plaintext import PlainText
from llmreg.core.secrets import REDACTED

# Only a Latin letter or a digit continues a detail. Many scripts put no space before or after one.
_LATIN = r"A-Za-z\dÀ-ÖØ-öø-ɏ"
_EMAIL = (
    rf"(?:[{_LATIN}][{_LATIN}_.+%'-]{{0,63}}|[^\W{_LATIN}]{{1,64}})@"
    r"(?!\dx\.(?:png|jpe?g|webp|gif|svg))"  # an image's name, such as logo@2x.png
    rf"(?:(?:[{_LATIN}-]{{1,63}}\.){{1,8}}[A-Za-z]{{2,24}}"
    rf"|(?:[\w-]{{1,63}}\.){{1,8}}(?:com|org|net|cn|jp|kr|ru|рф|中国|한국|ไทย))(?![{_LATIN}])"
)
_KEY = (
    r"(?a)(?<![A-Za-z\d])(?:(?:sk|pk|rk)[-_](?=[\w-]{0,200}\d)[\w-]{16,}|(?:AKIA|ASIA)[A-Z\d]{16}|gh[pousr]_\w{30,}|github_pat_\w{30,}"
    r"|AIza[\w-]{30,}|xox[abprs]-[\w-]{10,}|(?:hf|gsk)_[A-Za-z\d]{30,}|eyJ[\w-]{8,2000}\.eyJ[\w-]{8,}\.[\w-]{8,})"
    rf"|-----BEGIN [A-Z ]{{0,20}}PRIVATE KEY-----|{re.escape(REDACTED)}"
)
_KEY_HINTS = ("k-", "k_", "IA", "gh", "pat_", "AIza", "xox", "hf_", "eyJ", "-----", REDACTED)
_CARD = (
    rf"(?<![{_LATIN}])(?<![{_LATIN}][_-])(?<!\d\.)"
    r"(?:[2-6]\d{3}([ .-]{0,3})\d{4}\1\d{4}\1\d{4}(?:\1\d{3})??|3\d{3}([ .-]{0,3})\d{6}\2\d{4,5})"
    rf"(?![_-]?[{_LATIN}])"
)
# Bare runs of digits are left alone: they are order numbers far more often than phone numbers.
_PHONE = (
    rf"(?<![{_LATIN}+])(?<![{_LATIN}][_-])(?<!\d\.)(?<![A-Za-z]/)(?:\+\d(?:[ .()-]{{0,3}}\d){{7,14}}"
    r"|(?:1[ .-])?(?:\(\d{3}\)[ -]?|\d{3}(?:[ .-]| - ))\d{3}(?:[ .-]| - )\d{4}(?:x\d{1,5})?"
    r"|\(?0\d{2,4}\)?[ -]\d{3,4}[ -]?\d{3,4}|0\d(?:[ .-]\d\d){4}|(?:0\d|1[3-9]\d)[ -]\d{4}[ -]\d{4})"
    rf"(?![_-]?[{_LATIN}]|\.\d)"
)
# As JSON, URLs and Markdown write them.
_ESCAPE = r"\\u([\da-fA-F]{4})|%(0[AD]|20|40)|\\([@_.+-])|\\[nrt]"


class Detail(NamedTuple):
    kind: str
    text: str  # in plain form
    start: int
    end: int

    @property
    def identity(self) -> str:
        """The same however a number is spaced or prefixed."""
        return re.sub(r"x\d+$|\D", "", self.text)[-9:] if self.kind.endswith("number") else self.text.lower()


@cache
def _compiled(source: str) -> re.Pattern[str]:
    return re.compile(source)


def _luhn(number: str) -> bool:
    digits = [int(character) for character in reversed(number) if character.isdecimal()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _unescaped(escape: re.Match[str]) -> str:
    """The character that an escape stands for, padded with invisible ones so that every place is kept."""
    code = escape[1] or escape[2]
    character = chr(int(code, 16)) if code else escape[3] or " "
    return character.ljust(len(escape[0]), "\u200b")


def find(text: str) -> Iterator[Detail]:
    text = text.replace("\t", " ")
    if "\\" in text or "%" in text:
        text = _compiled(_ESCAPE).sub(_unescaped, text)
    if not text.isascii():
        # A long dash beside a word sets a number off, and Japanese may write a hyphen as its mark of a long vowel.
        text = _compiled(r"(?<=\d)[ーｰ](?=\d)").sub("-", _compiled(r"(?<!\d)[–—]|[–—](?!\d)").sub(" ", text))
    plain, sought = PlainText(text), {}
    if "@" in plain.text:
        sought["email address"] = _EMAIL
    if any(hint in plain.text for hint in _KEY_HINTS):
        sought["key"] = _KEY
    if _compiled(r"\d[\d ().-]{7}").search(plain.text):
        sought |= {"card number": _CARD, "phone number": _PHONE}
    for kind, source in sought.items():
        for match in _compiled(source).finditer(plain.text):
            if kind != "card number" or _luhn(match[0]):
                yield Detail(kind, match[0], *plain.original_span(*match.span()))


def mask(text: str) -> str:
    pieces, position = [], 0
    for detail in sorted(find(text), key=lambda detail: (detail.start, -detail.end)):
        if detail.start >= position:
            pieces += [text[position : detail.start], f"[{detail.kind}]"]
        position = max(position, detail.end)
    return "".join(pieces) + text[position:]
