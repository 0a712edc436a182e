"""The part of an answer that a check's `extract` picks."""

import re

from llmreg.checks.patterns import CHARACTER_CLASS, Found, search
from llmreg.checks.reading_numbers import numerals_in

_REACH = 40  # how many characters, and on to the next space, a number may extend beyond what was matched


def extracted(source: str, text: str, ignore_case: bool = False, exact: bool = False) -> str | None:
    """The group that took part in the last match, as the answer wrote it, with any number at its ends made whole."""
    if not (matches := list(search(source, text, ignore_case, exact))):
        return None
    found = matches[-1]
    start, end = found.group
    if start == end:
        return ""
    offset = text.rfind(" ", 0, max(0, start - _REACH)) + 1
    limit = text.find(" ", end + _REACH)
    for numeral in numerals_in(text[offset:] if limit < 0 else text[offset:limit]):
        first, last = numeral.start + offset, numeral.end + offset
        if first < start < last and not _is_spelled_out(source, found, text, first, start):
            start = first
        if first < end < last and not _is_spelled_out(source, found, text, end, last):
            end = last
    return text[start:end]


def _is_spelled_out(source: str, found: Found, text: str, start: int, end: int) -> bool:
    r"""Whether the regex itself names this part of a number, as `(\d)/5` does, and so leaves it out on purpose."""
    if start < found.whole[0] or end > found.whole[1]:
        return False
    marks = re.sub(r"[\d\s]", "", text[start:end]).replace(".", r"\.")
    literals = re.sub(rf"{CHARACTER_CLASS}|\{{\d*,\d*\}}", "", source)
    return bool(marks) and marks.casefold() in literals.casefold()
