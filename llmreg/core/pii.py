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
_PRIVATE_KEY = (
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:[^-]{0,20000}(?:-[^-]{1,20000}){0,8}-----END [A-Z ]{0,40}-----"
    r"|(?:\s*[A-Za-z\d+/=]{16,})*)"  # one that is cut short
)
_KEY = (
    r"(?a)(?<![A-Za-z\d])(?:(?:sk|pk|rk)[-_](?=[\w-]{0,200}\d)[\w-]{16,}|(?:AKIA|ASIA)[A-Z\d]{16}|gh[pousr]_\w{30,}|github_pat_\w{30,}"
    r"|AIza[\w-]{30,}|xox[abprs]-[\w-]{10,}|(?:hf|gsk|npm|r8|whsec|shpat)_[A-Za-z\d]{30,}"
    r"|(?:xai|pplx|tvly|nvapi|glpat)-(?=[\w-]{0,200}[A-Za-z\d]{12})(?=[\w-]{0,200}[A-Z])[\w-]{20,}|eyJ[\w-]{8,2000}\.eyJ[\w-]{8,}\.[\w-]{8,})"
    rf"|{_PRIVATE_KEY}|{re.escape(REDACTED)}"
)
_KEY_HINT = r"[A-Za-z\d_-]{15}|-----|\[redacted"  # for speed: most texts have no such run
_CARD = (
    rf"(?<![{_LATIN}])(?<![{_LATIN}][_-])(?<!\d\.)"
    r"(?:[2-6]\d{3}([ .-]{0,3})\d{4}\1\d{4}\1\d{4}(?:\1\d{3})??|3\d{3}([ .-]{0,3})\d{6}\2\d{4,5})"
    rf"(?![_-]?[{_LATIN}])"
)
_PHONE_WORD = (
    r"\b(?:(?:tele|cell ?)?phone|tel|mobile|fax|whatsapp|dial|tel[eé]fono?|téléphone|telefone|handy|телефон)"
    r"|\bcell(?=[:-])|(?<!tool )(?<!function )(?<!api )\bcall(?!_)"  # not a workbook's cell, or a program's call
    r"|电话|手机|電話|携帯|전화"
)
# A hyphen after these sets a number off. After other letters it makes a code, such as ORD-202-555-0147.
_LABEL_AND_HYPHEN = rf"(?i)({_PHONE_WORD}|\b(?:contact|mob|ph|home|work|office|card|visa|mastercard|amex|cc))[_/-]"
_LABELLED_PHONE = (
    rf"(?i)(?:{_PHONE_WORD})(?:[ .:=#\"'_-]|number|no|is|me|us|him|her|them|at|on|号码?|番号|번호|[是为は는]){{0,8}}"
    r"(?!\d{4}-\d\d-\d\d|\d\d?[./-]\d\d?[./-]\d{4}|\d{1,4} ?- ?\d{1,4}\b(?![ .-]\d))"  # a date, or opening hours
    rf"(?P<detail>\d(?:[ ./-]?\d){{7,12}})(?![{_LATIN}]|[.,:]\d)"
)
# With no such word, bare runs of digits are left alone: they are order numbers far more often than phone numbers.
_PHONE = (
    rf"(?<![{_LATIN}+])(?<![{_LATIN}][_-])(?<!\d\.)(?<![A-Za-z]/)(?:\+\d(?:[ .()-]{{0,3}}\d){{7,14}}"
    r"|(?:1[ .-])?(?:\(\d{3}\)[ -]?|\d{3}(?:[ .-]| - ))\d{3}(?:[ .-]| - )\d{4}(?:x\d{1,5})?"
    r"|\(?0\d{2,4}\)?[ -]\d{3,4}[ -]?\d{3,4}|0\d(?:[ .-]\d\d){4}|(?:0\d|1[3-9]\d)[ -]\d{4}[ -]\d{4}"
    r"|\(\d{2,3}\) ?\d{3,5}[ -]?\d{4}|0\d{2,4}(?:/| / )\d{6,8}|[6-9]\d\d(?: \d\d){3}"
    r"|0?[6-9]\d(?!000)\d{3}[ -]\d\d(?!000)\d{3})"  # India's, but not a range such as 60000-70000
    rf"(?![_-]?[{_LATIN}]|\.\d)"
)
# As JSON, URLs and Markdown write them.
_ESCAPE = r"\\u([\da-fA-F]{4})|%(0[AD]|20|40)|\\([@_.+-])|\\[nrt]"
_IDENTIFYING_DIGITS = 9  # from a number's end, which leaves out a country's code and a leading zero


class Detail(NamedTuple):
    kind: str
    text: str  # in plain form
    start: int
    end: int

    @property
    def identity(self) -> str:
        """The same however a number is spaced or prefixed."""
        if not self.kind.endswith("number"):
            return self.text.lower()
        return re.sub(r"x\d+$|\D", "", self.text)[-_IDENTIFYING_DIGITS:]


@cache
def _compiled(source: str) -> re.Pattern[str]:
    return re.compile(source)


def _luhn(number: str) -> bool:
    digits = [int(character) for character in reversed(number) if character.isdecimal()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _unescaped(escape: re.Match[str]) -> str:
    """The character that an escape stands for, padded with invisible ones so that every place is kept."""
    character = escape[3] or " "
    if code := escape[1] or escape[2]:
        character = chr(int(code, 16))
    return character.ljust(len(escape[0]), "\u200b")


def find(text: str) -> Iterator[Detail]:
    text = text.replace("\t", " ")
    if "\\" in text or "%" in text:
        text = _compiled(_ESCAPE).sub(_unescaped, text)
    if not text.isascii():
        # A long dash beside a word sets a number off, and Japanese may write a hyphen as its mark of a long vowel.
        text = _compiled(r"(?<=\d)[ーｰ](?=\d)").sub("-", _compiled(r"(?<!\d)[–—]|[–—](?!\d)").sub(" ", text))
    plain = PlainText(text.replace("**", "\u200b\u200b"))
    sought = []
    if "@" in plain.text:
        sought.append(("email address", _EMAIL))
    if _compiled(_KEY_HINT).search(plain.text):
        sought.append(("key", _KEY))
    for kind, source in sought:
        for match in _compiled(source).finditer(plain.text):
            yield Detail(kind, match[0], *plain.original_span(*match.span()))
    if _compiled(r"\d[\d ()./-]{7}").search(plain.text):
        yield from _numbers(plain)


def _numbers(plain: PlainText) -> Iterator[Detail]:
    text = _compiled(_LABEL_AND_HYPHEN).sub(r"\1 ", plain.text)
    cards = [match.span() for match in _compiled(_CARD).finditer(text) if _luhn(match[0])]
    phones = [match.span() for match in _compiled(_PHONE).finditer(text)]
    starts = {start for start, _ in cards + phones}
    labelled = (match.span("detail") for match in _compiled(_LABELLED_PHONE).finditer(text))
    phones += [span for span in labelled if span[0] not in starts]
    for kind, spans in (("card number", cards), ("phone number", phones)):
        for start, end in spans:
            yield Detail(kind, text[start:end], *plain.original_span(start, end))
