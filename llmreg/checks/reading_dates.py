"""Reading a text that is one date. Where it could be several, every one is given, and none is preferred."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from typing import NamedTuple

from llmreg.core.plaintext import comparable

# Month names are read in these languages, besides English and that of the check's locale.
_LANGUAGES = ("de", "fr", "es", "it", "pt", "nl")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FILLERS = ("the", "de", "del", "den", "le", "el", "er", "º", "г")  # as in "le 1er mai" and "2 de enero de 2024"
_LONGEST_DATE = 60  # characters
# They differ in every part of the date, and have long months, so that any day fits.
_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 2)
_ISO_DATE = re.compile(r"[12]\d{3}-\d\d-\d\d")
_SHORT_YEAR = re.compile(r"\d\d?([-./])\d\d?\1\d\d?(?!\d)")
_FULL_YEAR = re.compile(r"(?<!\d)[12]\d{3}(?:\d{4})?(?!\d)")


class Reading(NamedTuple):
    """The text with its gaps filled from each of two defaults, so that "May 2024" is no particular day of May."""

    first: datetime
    second: datetime

    def fits(self, expected: "Reading") -> bool:
        """A date may be written as the midnight that begins it, in any time zone."""
        if expected.first.tzinfo is None and expected.first.time() == datetime.min.time():
            return tuple(each.replace(tzinfo=None) for each in self) == expected
        return self == expected


def has_full_year(text: str) -> bool:
    """Without one, a text such as 1.2.10 is more likely something other than a date."""
    return bool(_FULL_YEAR.search(text))


@lru_cache(maxsize=4096)
def date_readings(text: str, locale: str | None = None) -> frozenset[Reading]:
    """None if the text is no date, and several if only a locale could tell the day from the month."""
    if len(text) > _LONGEST_DATE:
        return frozenset()
    if _ISO_DATE.fullmatch(text):  # the usual form, which needs none of dateutil's slow guessing
        with suppress(ValueError):
            day = datetime.fromisoformat(text)
            return frozenset([Reading(day, day)])
    folded = comparable(text, ignore_case=True, exact=False).strip()
    folded = re.sub(r"(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]", r"\1-\2-\3", folded)
    return _readings(folded, locale) or _readings(_in_english(folded, locale), locale)


def _readings(text: str, locale: str | None) -> frozenset[Reading]:
    from dateutil import parser

    found = set()
    for day_first, year_first in _orders(text, locale):
        try:
            filled = [
                parser.parse(text.upper(), default=each, dayfirst=day_first, yearfirst=year_first, tzinfos=_zone)
                for each in _DEFAULTS
            ]
        except (ValueError, ArithmeticError):
            continue
        if filled[0].month == filled[1].month:  # a bare number names no month
            found.add(Reading(*filled))
    return frozenset(found)


def _orders(text: str, locale: str | None) -> list[tuple[bool, bool]]:
    """Whether the day comes before the month, and whether the year comes first, in each order that is in use."""
    year = _FULL_YEAR.search(text)
    if year and not re.search(r"\d[-./]\s?\d|\d\s\d", text[: year.start()]):
        return [(False, True)]  # nobody writes year, day, month
    if locale and (year or _SHORT_YEAR.search(text)):
        day_first, year_first = _order_in(locale)
        if not (year and year_first):
            return [(day_first, year_first)]
    return [(False, False), (True, False), *([(False, True)] if _SHORT_YEAR.search(text) else [])]


def _zone(name: str | None, offset: int | None) -> tzinfo | None:
    if offset is not None:
        return timezone(timedelta(seconds=offset))
    if name is not None:
        raise ValueError("a name such as CST stands for several time zones")
    return None


@cache
def _order_in(locale: str) -> tuple[bool, bool]:
    import babel

    pattern = babel.Locale.parse(locale.replace("-", "_")).date_formats["short"].pattern
    first = next(letter for letter in pattern if letter in "dMy")
    return first == "d", first == "y"


def _in_english(text: str, locale: str | None) -> str:
    words = _words(locale)
    return re.sub(r"[^\W\d_]+\.?", lambda word: words.get(word[0].rstrip("."), word[0]), text).strip(" ,")


@cache
def _words(locale: str | None) -> dict[str, str]:
    """Each month's names with the English one, and with nothing the words that only join a date's parts."""
    import babel

    words = dict.fromkeys(_FILLERS, "")
    for language in (*_LANGUAGES, *filter(None, [locale])):
        data = babel.Locale.parse(language.replace("-", "_"))
        words |= {name.casefold(): "" for name in data.days["format"]["wide"].values()}
        for context in ("format", "stand-alone"):
            for width in ("abbreviated", "wide"):
                months = data.months[context][width].items()
                words |= {name.casefold().rstrip("."): _MONTHS[number - 1] for number, name in months}
    return words
