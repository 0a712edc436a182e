"""Whether the value of one field is the expected one: as text, as a number or as a date."""

import math
import re
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

from llmreg.checks.reading_dates import date_readings, has_full_year
from llmreg.checks.reading_numbers import CURRENCY, has_decimal_comma, numerals_in
from llmreg.core.cells import NO, YES, tick_word
from llmreg.core.jsondata import written
from llmreg.core.plaintext import comparable, plain_text

_LONGEST_NUMBER = 60  # characters
_CODE = re.compile(r"\s*\+?0\d")  # such as 02134, whose zero counts
_UNIT = re.compile(rf"{CURRENCY}|%|")


class Manner(NamedTuple):
    """How one field is compared."""

    tolerance: float
    as_text: bool
    ignore_case: bool
    locale: str | None


class _Amount(NamedTuple):
    value: Fraction
    unit: str = ""


def mismatch(expected: Any, found: Any, manner: Manner) -> str | None:
    """None if the values agree. Otherwise a remark for the reason, which is empty where the values say it all."""
    if expected is None or found is None or isinstance(expected, dict | list) or isinstance(found, dict | list):
        return None if expected == found else ""
    if isinstance(found, bool) and isinstance(expected, str):  # a table's cell
        words = YES if found else NO
        return None if tick_word(expected) in words else ""
    if isinstance(expected, bool) or isinstance(found, bool):
        return None if expected is found else ""
    if _plain(expected, manner) == _plain(found, manner):
        return None
    if manner.as_text:
        return ""
    wanted, given = _amount(expected, manner.locale, is_expected=True), _amount(found, manner.locale)
    if wanted and given:
        units_agree = wanted.unit == given.unit or not (wanted.unit and given.unit)
        if units_agree and abs(wanted.value - given.value) <= Fraction(str(manner.tolerance)):
            return None
        return f"the tolerance is {manner.tolerance:g}" if manner.tolerance else ""
    if isinstance(expected, str) and has_full_year(expected):
        return _date_mismatch(expected, written(found), manner.locale)
    return ""


def _plain(value: Any, manner: Manner) -> str:
    return " ".join(comparable(written(value), manner.ignore_case, exact=False).split())


def _amount(value: str | float, locale: str | None, is_expected: bool = False) -> _Amount | None:
    if isinstance(value, int):
        return _Amount(Fraction(value))
    if isinstance(value, float):
        return _Amount(Fraction(str(value))) if math.isfinite(value) else None
    if len(value) > _LONGEST_NUMBER or _CODE.match(value):
        return None
    if is_expected and has_decimal_comma(locale) and re.fullmatch(r"-?\d+\.\d+", value):
        # Workbooks write a decimal point in every locale, so 1.250 could be either number.
        return None if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", value) else _Amount(Fraction(value))
    return _amount_in(value, locale)


@lru_cache(maxsize=4096)
def _amount_in(text: str, locale: str | None) -> _Amount | None:
    """The number that the text is, with nothing beside it but a currency or a percent sign."""
    if len(numerals := numerals_in(text, locale)) != 1:
        return None
    start, end, value = numerals[0]
    unit = plain_text(text[:start] + text[end:]).strip().removeprefix("+")
    if value is None or not _UNIT.fullmatch(unit):
        return None
    after_sign = re.search(CURRENCY, text[start:end])
    return _Amount(value, after_sign[0] if after_sign else unit)


def _date_mismatch(expected: str, found: str, locale: str | None) -> str | None:
    wanted = date_readings(expected, locale)
    given = date_readings(found, locale) if wanted else frozenset()
    if not any(each.fits(one) for each in given for one in wanted):
        return ""
    if len(wanted) == len(given) == 1:
        return None
    which = "that" if len(given) > 1 else "the expected one"
    return f"{which} could be more than one date; 'locale' says whether the day comes first"
