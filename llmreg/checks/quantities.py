"""Whether an answer puts another number in the place of an expected one. Embeddings hardly notice that."""

import re
from fractions import Fraction
from typing import NamedTuple

from llmreg.checks.reading_numbers import numerals_in
from llmreg.core.text import quoted


class _Unit(NamedTuple):
    measures: str
    size: int = 1


_DAY = 86_400
_MONTH, _YEAR = _Unit("time", 30 * _DAY), _Unit("time", 365 * _DAY)
_UNIT_NAMES = {
    _Unit("time"): "second sec",
    _Unit("time", 60): "minute min",
    _Unit("time", 3600): "hour hr",
    _Unit("time", _DAY): "day",
    _Unit("time", 7 * _DAY): "week",
    _MONTH: "month",
    _YEAR: "year",
    _Unit("mass"): "mcg microgram",
    _Unit("mass", 10**3): "mg milligram",
    _Unit("mass", 10**6): "g gram",
    _Unit("mass", 10**9): "kg kilo kilogram",
    _Unit("length"): "mm millimetre millimeter",
    _Unit("length", 10): "cm centimetre centimeter",
    _Unit("length", 10**3): "metre meter",
    _Unit("length", 10**6): "km kilometre kilometer",
    _Unit("length", 1_609_344): "mile",
    _Unit("volume"): "ml millilitre milliliter",
    _Unit("volume", 10**3): "l litre liter",
    _Unit("data"): "kb kilobyte",
    _Unit("data", 10**3): "mb megabyte",
    _Unit("data", 10**6): "gb gigabyte",
    _Unit("data", 10**9): "tb terabyte",
    _Unit("percent"): "% percent",
}
_UNITS = {name: unit for unit, names in _UNIT_NAMES.items() for name in names.split()}
_UNIT_AFTER = rf"(?ia)[\s*\xa0\u202f\u2011-]{{0,3}}(?:(?:working|business|calendar) )?({'|'.join(_UNITS)})s?(?![a-z])"

_UNDER_TWENTY = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: n for n, word in enumerate(_UNDER_TWENTY.split())}
_WORDS |= {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9}
_SMALL = rf"(?:(?:{_TENS.replace(' ', '|')})[ -](?:{'|'.join(_UNDER_TWENTY.split()[1:10])})|{'|'.join(_WORDS)})\b"
_HUNDREDS = rf"(?:(?:{_SMALL}|a) hundred\b(?: (?:and )?{_SMALL})?|{_SMALL})"
_LARGE = rf"(?:{_HUNDREDS}|a) (?:{'|'.join(_SCALES)})\b"
_SPELLED = rf"(?i)\b(?:{_LARGE}(?: {_LARGE})*(?: (?:and )?{_HUNDREDS})?|{_HUNDREDS})"
# A list's numbering, and "one" as a pronoun.
_NO_QUANTITY = (
    r"(?im)^\W*\d{1,2}[.)] (?=\S)|\b(?:no|any|a new|another|which) one\b|\bone (?:of|moment)\b"
    r"|\b(?:th(?:e|is|at)|each) one(?= ?[.,!?]| (?:is|was|that|you)\b)"
)
_TIME_OF_DAY = (
    r"(?i)\b(?P<hour>\d\d?)(?=:\d\d(?!\d)|(?:\.\d\d)?\s?[ap]\.?m\b)"
    r"(?:[:.](?P<minute>\d\d))?(?:\s?(?P<half>[ap])\.?m\b)?"
)


class _Quantity(NamedTuple):
    written: str
    values: frozenset[Fraction | str]  # what it may stand for; text where it could not be read
    unit: _Unit | None = None


def find_changed_number(answer: str, expected: str) -> str | None:
    """An answer may leave a number out, or add one. Doing both is a change."""
    if not (wanted := _quantities(expected)):
        return None
    given = _quantities(answer)
    missing = []
    for quantity in wanted:
        equal = [each for each in given if _are_equal(quantity, each)]
        if equal:
            given.remove(min(equal, key=lambda each: each.unit != quantity.unit))
        else:
            missing.append(quantity)
    if not missing or not given:
        return None
    found = min(given, key=lambda each: each.unit != missing[0].unit)
    return f"expected {missing[0].written}, as in {quoted(expected)}, found {found.written} in {quoted(answer)}"


def _are_equal(first: _Quantity, second: _Quantity) -> bool:
    if not first.unit or not second.unit or first.unit == second.unit:
        return bool(first.values & second.values)
    if first.unit.measures != second.unit.measures:
        return False
    return bool(_converted(first, first.unit, second.unit) & _converted(second, second.unit, first.unit))


def _converted(quantity: _Quantity, unit: _Unit, other: _Unit) -> set[Fraction]:
    """In the smallest unit of its kind. Beside months, a year is twelve of them."""
    size = 12 * _MONTH.size if (unit, other) == (_YEAR, _MONTH) else unit.size
    return {value * size for value in quantity.values if isinstance(value, Fraction)}


def _quantities(text: str) -> list[_Quantity]:
    text = re.sub(_SPELLED, _in_digits, re.sub(_NO_QUANTITY, " ", text))
    found = [_time_of_day(match) for match in re.finditer(_TIME_OF_DAY, text)]
    text = re.sub(_TIME_OF_DAY, " ", text)
    for start, end, value in numerals_in(text):
        written = text[start:end]
        values = frozenset([written if value is None else value])
        if after := re.compile(_UNIT_AFTER).match(text, end):
            found.append(_Quantity(written + after[0], values, _UNITS[after[1].lower()]))
        else:
            found.append(_Quantity(written, values))
    return found


def _time_of_day(match: re.Match[str]) -> _Quantity:
    """6 pm equals 18:00 and a bare 6, but not 6 am."""
    hours = int(match["hour"]) + Fraction(int(match["minute"] or 0), 60)
    if not match["half"]:
        return _Quantity(match[0], frozenset([hours]))
    on_24_hour_clock = hours % 12 + (12 if match["half"].lower() == "p" else 0)
    return _Quantity(match[0], frozenset([hours, on_24_hour_clock]), _Unit(match["half"].lower() + "m"))


def _in_digits(match: re.Match[str]) -> str:
    total = group = 0
    for word in re.findall(r"\w+", match[0].casefold()):
        if word == "hundred":
            group = (group or 1) * 100
        elif word in _SCALES:
            total = total + (group or 1) * _SCALES[word]
            group = 0
        else:
            group += _WORDS.get(word, 0)
    return str(total + group)
