"""Users' regular expressions, which are given a time limit."""

import time
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from llmreg.core.errors import SampleError, UsageError

if TYPE_CHECKING:
    import regex

REGEX_SECONDS = 1.0


@cache
def pattern(source: str, ignore_case: bool = False) -> "regex.Pattern[str]":
    import regex

    try:
        return regex.compile(source, regex.IGNORECASE if ignore_case else 0)
    except (regex.error, RecursionError, OverflowError) as error:
        fix = "Write it in single quotes, so that YAML leaves its backslashes alone."
        raise UsageError(f"bad regex '{source}': {error}", fix) from None


def matches(source: str, text: str, ignore_case: bool = False) -> "Iterator[regex.Match[str]]":
    deadline = time.monotonic() + REGEX_SECONDS
    try:
        for match in pattern(source, ignore_case).finditer(text, timeout=REGEX_SECONDS):
            yield match
            if time.monotonic() > deadline:
                raise TimeoutError
    except (TimeoutError, MemoryError):
        raise SampleError(f"the regex '{source}' ran for over {REGEX_SECONDS:g} s; simplify it") from None


def first_match(source: str, text: str, ignore_case: bool = False) -> "regex.Match[str] | None":
    return next(matches(source, text, ignore_case), None)
