"""Checks on quantities: a number in the answer, its length, its speed."""

import re
from fractions import Fraction
from functools import lru_cache

from llmreg.checks.base import (
    PASS,
    AbsenceCheck,
    Check,
    Context,
    Grade,
    Syntax,
    fail,
)
from llmreg.checks.reading_numbers import CURRENCY, has_decimal_comma, numerals_in
from llmreg.checks.words import count_words
from llmreg.core.convert import Amount, Count, Positive
from llmreg.core.errors import SampleError, UsageError
from llmreg.core.plaintext import plain_text, visible_length
from llmreg.core.text import as_text, excerpt, quoted

_FOOTNOTE = r"\[\^?\d{1,3}\]"
# A lone > is a bound only where it cannot end a tag or an arrow, or open a Markdown quotation.
_BOUND = r"(?:[<≤≥⩽⩾≠]|[<>!]=|&[lg][te];|\\(?:[lg][et]q?|neq?)|(?<![^\s(*])>(?! )|(?<=\w )>)"
_LONGEST_LEAD = 16  # characters of a bound's sign and a currency before the digits


@lru_cache(maxsize=4096)
def _expected_number(written: str, locale: str | None) -> Fraction:
    if has_decimal_comma(locale) and re.fullmatch(r"-?\d+\.\d+", written):
        if re.fullmatch(r"-?[1-9]\d{0,2}\.\d\d0", written):
            fix = "Write it with no mark for thousands, or with a decimal comma."
            raise UsageError(f"'{written}' could be two different numbers in the locale '{locale}'", fix)
        locale = None  # YAML and workbooks write a decimal point in every locale
    if len(numerals := numerals_in(written, locale)) == 1:
        start, end, value = numerals[0]
        if value is not None and not re.sub(rf"{CURRENCY}|[%+\s]", "", plain_text(written[:start] + written[end:])):
            return value
        if value is None and re.fullmatch(r"\([\d,.]+%?\)", written):  # as a cell shows a negative number
            return -_expected_number(written[1:-1], locale)
    raise UsageError(f"'{written}' is not a number", "Write it like 1250, 1,250 or 12.5, or set 'locale'.")


def _is_bound(text: str, start: int) -> bool:
    """Whether the number that starts here follows a sign such as < or ≥, and so is not the value itself."""
    sign = re.compile(rf"{_BOUND} ?(?:{CURRENCY} ?)?\Z")
    return sign.search(text, max(0, start - _LONGEST_LEAD), start) is not None


class Number(Check, kw_only=True):
    """The one number in the answer equals this, within `tolerance`; 1,250 equals 1250."""

    example = r"{number: 30, extract: '(\d+) days', tolerance: 0}"
    value: str
    tolerance: Amount = 0
    locale: str | None = None

    def __post_init__(self) -> None:
        _expected_number(self.value, self.locale)

    def grade(self, text: str, context: Context) -> Grade:
        expected = f"expected {self.value}" + (f" ± {self.tolerance:g}" if self.tolerance else "")
        numerals = numerals_in(text, self.locale)
        if len(numerals) > 1 and "[" in text:
            numerals = numerals_in(re.sub(_FOOTNOTE, lambda mark: " " * len(mark[0]), text), self.locale) or numerals
        found = {value: text[start:end] for start, end, value in numerals}
        if len(found) != 1:
            advice = "several numbers (use 'extract' to pick one)" if found else "no number"
            return fail(f"{expected}, found {advice} in {quoted(text)}")
        number, written = found.popitem()
        if number is None:
            advice = " (see 'locale')" if "," in written else ""
            return fail(f"{expected}, found {quoted(written, 40)}, which cannot be read as one number{advice}")
        if all(_is_bound(text, numeral.start) for numeral in numerals):
            return fail(f"{expected}, found only a bound in {quoted(text)}")
        if abs(number - _expected_number(self.value, self.locale)) <= Fraction(str(self.tolerance)):
            return PASS
        reading = f", read as {number}" if written == self.value else ""
        return fail(f"{expected}, found {excerpt(written, 40)}{reading}")


def _characters(text: str, exact: bool) -> int:
    return len(text) if exact else visible_length(text)


def _within(size: int, unit: str, least: int = 0, most: int | None = None) -> Grade:
    if size < least:
        return fail(f"expected at least {least:,} {unit}, found {size:,}")
    if most is not None and size > most:
        return fail(f"expected at most {most:,} {unit}, found {size:,}")
    return PASS


class MaxWords(AbsenceCheck, kw_only=True):
    """The answer has at most this many words."""

    example = "max_words: 120"
    value: Count

    def grade(self, text: str, context: Context) -> Grade:
        return _within(count_words(text), "words", most=self.value)


class MinWords(Check, kw_only=True):
    """The answer has at least this many words."""

    example = "min_words: 5"
    value: Count

    def grade(self, text: str, context: Context) -> Grade:
        return _within(count_words(text), "words", least=self.value)


class MaxChars(AbsenceCheck, kw_only=True):
    """The answer has at most this many characters."""

    example = "max_chars: 280"
    value: Count
    exact: bool = False

    def grade(self, text: str, context: Context) -> Grade:
        return _within(_characters(text, self.exact), "characters", most=self.value)


class MinChars(Check, kw_only=True):
    """The answer has at least this many characters."""

    example = "min_chars: 1"
    value: Count
    exact: bool = False

    def grade(self, text: str, context: Context) -> Grade:
        return _within(_characters(text, self.exact), "characters", least=self.value)


class ShorterThan(AbsenceCheck, kw_only=True):
    """The answer has fewer characters than this variable of the case, times `ratio`."""

    example = "{shorter_than: input, ratio: 0.5}"
    syntax = Syntax(main_names_variable=True)
    value: str
    ratio: Positive = 1
    exact: bool = False

    def grade(self, text: str, context: Context) -> Grade:
        limit = _characters(as_text(context.case.fields.get(self.value)), self.exact) * self.ratio
        if (size := _characters(text, self.exact)) < limit:
            return PASS
        return fail(f"expected fewer than {limit:,g} characters, going by '{self.value}', found {size:,}")


class MaxLatency(AbsenceCheck, kw_only=True):
    """The reply took at most this many seconds. A cached answer keeps its original time."""

    reads_answer = False
    example = "max_latency: 2.5"
    value: Positive

    def grade(self, text: str, context: Context) -> Grade:
        if (latency := context.transcript.latency) is None:
            raise SampleError("the latency is not known; recorded rows need a 'latency' field")
        return PASS if latency <= self.value else fail(f"expected at most {self.value:g} s, took {latency:.3f} s")


class MaxFirstToken(Check, kw_only=True):
    """An application's answer began within this many seconds. A cached answer keeps its original time."""

    example = "max_first_token: 0.8"
    value: Positive

    def grade(self, text: str, context: Context) -> Grade:
        if (seconds := context.transcript.first_token) is None:
            raise SampleError(
                "the time to the first token is not known: it is measured on an 'http' target, and any other "
                "application or a recorded row has to give it as 'first_token'"
            )
        if seconds <= self.value:
            return PASS
        return fail(f"expected the first token within {self.value:g} s, took {seconds:.3f} s")
