"""Checks on quantities: a number in the answer, its length, its speed."""

import re
from decimal import Decimal

from llmreg.checks.base import (
    PASS,
    AbsenceCheck,
    Check,
    Context,
    Grade,
    Syntax,
    fail,
)
from llmreg.core.convert import Amount, Count, Positive
from llmreg.core.errors import SampleError, UsageError
from llmreg.core.text import as_text, quoted

_NUMBER = re.compile(
    r"(?<![\w.])([-−]?)[$€£¥]?((?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+)([eE][-+]?\d{1,3}(?!\d))?", re.ASCII
)


def numbers_in(text: str) -> list[Decimal]:
    found = _NUMBER.findall(text)
    return [Decimal(f"{'-' if sign else ''}{digits.replace(',', '')}{exponent}") for sign, digits, exponent in found]


class Number(Check, kw_only=True):
    """The one number in the answer equals this, within `tolerance`; 1,250 equals 1250."""

    example = r"{number: 30, extract: '(\d+) days', tolerance: 0}"
    value: str
    tolerance: Amount = 0

    def __post_init__(self) -> None:
        if not _NUMBER.fullmatch(self.value.strip().removesuffix("%")):
            raise UsageError(f"'{self.value}' is not a number", "Write it like 1250, 1,250 or 12.5.")

    def grade(self, text: str, context: Context) -> Grade:
        found, (wanted,) = set(numbers_in(text)), numbers_in(self.value)
        expected = f"expected {self.value}" + (f" ± {self.tolerance:g}" if self.tolerance else "")
        if len(found) != 1:
            advice = "several numbers (use 'extract' to pick one)" if found else "no number"
            return fail(f"{expected}, found {advice} in {quoted(text)}")
        number = found.pop()
        close = number == wanted or (len(text) < 10_000 and abs(number - wanted) <= Decimal(str(self.tolerance)))
        return PASS if close else fail(f"{expected}, found {quoted(str(number), 40)[1:-1]}")


def _within(size: int, unit: str, least: int = 0, most: int | None = None) -> Grade:
    if size < least:
        return fail(f"expected at least {least:,} {unit}, found {size:,}")
    return fail(f"expected at most {most:,} {unit}, found {size:,}") if most is not None and size > most else PASS


class MaxWords(AbsenceCheck, kw_only=True):
    """The answer has at most this many words."""

    example = "max_words: 120"
    value: Count

    def grade(self, text: str, context: Context) -> Grade:
        return _within(len(text.split()), "words", most=self.value)


class MinWords(Check, kw_only=True):
    """The answer has at least this many words."""

    example = "min_words: 5"
    value: Count

    def grade(self, text: str, context: Context) -> Grade:
        return _within(len(text.split()), "words", least=self.value)


class MaxChars(AbsenceCheck, kw_only=True):
    """The answer has at most this many characters."""

    example = "max_chars: 280"
    value: Count

    def grade(self, text: str, context: Context) -> Grade:
        return _within(len(text), "characters", most=self.value)


class MinChars(Check, kw_only=True):
    """The answer has at least this many characters."""

    example = "min_chars: 1"
    value: Count

    def grade(self, text: str, context: Context) -> Grade:
        return _within(len(text), "characters", least=self.value)


class ShorterThan(AbsenceCheck, kw_only=True):
    """The answer has fewer characters than this variable of the case, times `ratio`."""

    example = "{shorter_than: input, ratio: 0.5}"
    syntax = Syntax(main_names_variable=True)
    value: str
    ratio: Positive = 1

    def grade(self, text: str, context: Context) -> Grade:
        limit = len(as_text(context.case.fields.get(self.value))) * self.ratio
        if len(text) < limit:
            return PASS
        return fail(f"expected fewer than {limit:,g} characters, going by '{self.value}', found {len(text):,}")


class MaxLatency(AbsenceCheck, kw_only=True):
    """The reply took at most this many seconds. A cached answer keeps its original time."""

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
                "the time to the first token is not known: it is measured on an application that streams its answer, "
                "and recorded rows need a 'first_token' field"
            )
        if seconds <= self.value:
            return PASS
        return fail(f"expected the first token within {self.value:g} s, took {seconds:.3f} s")
