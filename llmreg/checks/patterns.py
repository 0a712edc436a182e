"""Users' regular expressions, which are given a time limit."""

import re
import time
import unicodedata
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from llmreg.core.errors import SampleError, UsageError
from llmreg.core.plaintext import PlainText, is_typography, is_variant, plain_text

if TYPE_CHECKING:
    import regex

REGEX_SECONDS = 1.0
CHARACTER_CLASS = r"\[\^?\]?(?:\\.|[^\]\\])*\]"
_CHARACTER_CODE = r"\\(?:x([\da-fA-F]{2})|u([\da-fA-F]{4})|U(000[\da-fA-F]{5}))"
# Carriage returns, the bounds of ASCII, named characters, and classes of characters that plain forms remove.
_ABOUT_ENCODING = (
    r"\\r(?![?|]|\\n\||[^\[]*\])|\\(?:x|u00)(?:7[fF]|80)|(?i::ascii:|\{ascii\})| -~|\\N\{|\\p\{(?:Cf|Pi|Pf)\}"
)


class Found(NamedTuple):
    """Spans of the text that was searched."""

    whole: tuple[int, int]
    group: tuple[int, int]  # the first group that has text; the whole match if the regex has no groups


@cache
def pattern(source: str, ignore_case: bool = False) -> "regex.Pattern[str]":
    import regex

    try:
        return regex.compile(source, regex.IGNORECASE if ignore_case else 0)
    except (regex.error, RecursionError, OverflowError) as error:
        fix = "Write it in single quotes, so that YAML leaves its backslashes alone."
        raise UsageError(f"bad regex '{source}': {error}", fix) from None


def _matches(source: str, text: str, ignore_case: bool = False) -> "Iterator[regex.Match[str]]":
    deadline = time.monotonic() + REGEX_SECONDS
    try:
        for match in pattern(source, ignore_case).finditer(text, timeout=REGEX_SECONDS):
            yield match
            if time.monotonic() > deadline:
                raise TimeoutError
    except (TimeoutError, MemoryError):
        raise SampleError(f"the regex '{source}' ran for over {REGEX_SECONDS:g} s; simplify it") from None


@cache
def _plain_regex(source: str) -> str | None:
    """The regex with its literal characters in plain form. None for one that is about typography itself."""
    coded = (chr(int("".join(digits), 16)) for digits in re.findall(_CHARACTER_CODE, source))
    if any(map(is_variant, coded)) or re.search(_ABOUT_ENCODING, source):
        return None
    alternatives = re.sub(r"\\[sSwb]|[][()+*?^$]", "", source).split("|")
    if any(map(is_typography, alternatives)):
        return None
    plain = re.sub(rf"({CHARACTER_CLASS})|\\?[^\x00-\x7f]|\\.", _plain_piece, unicodedata.normalize("NFC", source))
    try:
        pattern(plain := unicodedata.normalize("NFC", plain))
    except UsageError:  # a range whose ends are out of order in plain form
        return None
    return plain


def _plain_piece(piece: re.Match[str]) -> str:
    if piece[1]:
        return re.sub(r"\\?([^\x00-\x7f])|\\.", _plain_member, piece[1])
    if not is_variant(character := piece[0][-1]):
        return piece[0]
    form = plain_text(character)
    return re.escape(form) if len(form) == 1 else f"(?:{re.escape(form)})"


def _plain_member(member: re.Match[str]) -> str:
    """An invisible character stays, or its class might be left empty."""
    return re.escape(plain_text(member[1]) or member[1]) if member[1] else member[0]


def search(source: str, text: str, ignore_case: bool = False, exact: bool = False) -> Iterator[Found]:
    """Every match. Unless `exact`, the text and the regex are both taken in plain form."""
    plain_source = None if exact else _plain_regex(source)
    plain = PlainText(text)
    for match in _matches(plain_source or source, plain.text if plain_source else text, ignore_case):
        whole = group = match.span()
        if match.re.groups:
            group = next((match.span(n) for n, part in enumerate(match.groups(), 1) if part), (whole[0], whole[0]))
        if plain_source:
            whole, group = plain.original_span(*whole), plain.original_span(*group)
        yield Found(whole, group)


def first_match(source: str, text: str, ignore_case: bool = False, exact: bool = False) -> str | None:
    found = next(search(source, text, ignore_case, exact), None)
    return text[slice(*found.whole)] if found else None
