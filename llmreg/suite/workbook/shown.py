"""What a number looks like in a cell, given the cell's number format.

IronCalc does the formatting. It gets some codes wrong without saying so, so it is given only the parts of the
language that it shows as Excel does, and any other format makes the cell `Unreadable`.
"""

import datetime
import operator
import re
from decimal import ROUND_HALF_UP, Decimal
from fractions import Fraction
from functools import cache
from typing import Any

from llmreg.suite.workbook.sheet import RegionalDate, Unreadable

GENERAL = "General"
_REGIONAL = "[$-F800]"  # Excel's mark for "as the computer's settings say"
_REGIONAL_IDS = frozenset((14, 22, *range(27, 37), *range(50, 59)))
# The built-in codes that xlrd lacks or writes otherwise than Excel shows them.
_BUILT_IN = {47: "mm:ss.0", 49: GENERAL}
_DAYS_1900_TO_1904 = 1462
_DAY_ZERO = datetime.datetime(1899, 12, 30)
_SECONDS_A_DAY = 86_400
_DIGITS_KEPT = 15
_LARGEST_EXACT = 2**53  # beyond it, a float does not hold every whole number

_LITERAL = r'"[^"]*"|\\.|[_*].'
_SECTION = re.compile(rf"((?:{_LITERAL}|\[[^\]]*\]|[^;])*);")
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)(-?[\d.]+)\]")
_COMPARE = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq, "<>": operator.ne,
}  # fmt: skip
_COLOUR = re.compile(r"\[(black|blue|cyan|green|magenta|red|white|yellow|color ?\d+)\]", re.IGNORECASE)
_CURRENCY_AND_LANGUAGE = re.compile(r"\[\$([^\]-]*)(?:-([^\]]*))?\]")
_ENGLISH = re.compile(r"[0-9a-f]{0,2}09|en(-\w+)?", re.IGNORECASE)
_WESTERN_CALENDAR = re.compile(r"[0-9a-f]{1,4}|[a-z]{2,3}(-\w+)*|x-euro\d", re.IGNORECASE)
_NAMES_IN_DATE = re.compile("mmm|ddd|am/pm", re.IGNORECASE)
_NUMBER_CODE = re.compile(r"[^A-Za-z\[\]/@]*")
_SCIENTIFIC_CODE = re.compile(r"0(\.0+)?E\+0+")
_MINUTES_WITHOUT_HOURS = re.compile(r"[^h]*m:s", re.IGNORECASE)  # which IronCalc takes for months
_DATE_CODE = re.compile(r"(?:am/pm|\[h+\]|[ymdhs]|[^a-z\[\]0#?@])+", re.IGNORECASE)
_FRACTION_CODE = re.compile(r"# +(\?+)/\1")


def format_code(format_id: int, own_codes: dict[int, str]) -> str:
    """The code of a number format, which a workbook spells out only if it is not built in."""
    from xlrd.formatting import std_format_strings

    if format_id in _REGIONAL_IDS:
        return _REGIONAL
    code = own_codes.get(format_id) or _BUILT_IN.get(format_id) or std_format_strings.get(format_id)
    if code is None:
        return f"[number {format_id}]"
    return GENERAL if code.casefold() in ("general", "@") else code


def general(value: float) -> str:
    """A number with no format: 40, not 40.0, and to the 15 digits that a spreadsheet keeps."""
    if abs(value) > _LARGEST_EXACT and float(f"{value:.{_DIGITS_KEPT}g}") != value:
        cause = "holds a number with more digits than a spreadsheet keeps"
        return Unreadable(cause, "Format the cell as Text, and type the number in again.")
    if value.is_integer() and abs(value) <= _LARGEST_EXACT:
        return str(int(value))
    text = f"{value:.15g}"
    return format(Decimal(text), "f") if abs(value) >= 1e-9 else text


def shown(value: float, code: str, since_1904: bool = False) -> str:
    if code == GENERAL:
        return general(value)
    try:
        if re.match(r"\[\$-(F800|F400|x-sysdate|x-systime)\]", code, re.IGNORECASE):
            return _regional(value + _DAYS_1900_TO_1904 * (since_1904 and value >= 1))
        return " ".join(_formatted(value, code, since_1904).split())  # spaces only line up a column
    except (ValueError, OverflowError):
        cause = f"has the number format {code}, and llmreg cannot tell what that shows"
        return Unreadable(cause, "Format the cell as Text, and type in what it should hold.")


def _regional(days: float) -> RegionalDate:
    if days < 0:
        raise ValueError("Excel shows no date before its first")
    moment = _DAY_ZERO + datetime.timedelta(seconds=round(days * _SECONDS_A_DAY))
    if days < 1:
        return RegionalDate(str(moment.time()).removesuffix(":00"))
    return RegionalDate(moment.date() if days.is_integer() else str(moment).removesuffix(":00"))


def _formatted(value: float, code: str, since_1904: bool) -> str:
    section, sign = _section_for(value, _sections(code))
    section, symbols = _simplified(section)
    size = abs(value)
    if symbols.strip().lower() in ("general", "@"):
        return sign + re.sub(rf"{_LITERAL}|(?i:general)|@", lambda match: _unquoted(match[0]) or general(size), section)
    if fraction := _FRACTION_CODE.fullmatch(section.replace("\\ ", " ")):
        whole, rest = divmod(Fraction(size).limit_denominator(10 ** len(fraction[1]) - 1), 1)
        return _signed(sign, f"{whole or ''} {rest}".strip() if rest else str(whole))
    if _NUMBER_CODE.fullmatch(symbols) or _SCIENTIFIC_CODE.fullmatch(symbols):
        text = _by_ironcalc(_rounded(size, symbols), section) if section else ""
        return _signed(sign, re.sub(r"E-(0+)$", r"E+\1", text))
    if _DATE_CODE.fullmatch(symbols) and value >= 0 and not _MINUTES_WITHOUT_HOURS.match(symbols):
        shift = _DAYS_1900_TO_1904 if since_1904 and "[" not in symbols else 0
        # Just past the nearest second, so that 12:29:59.9999 shows as the 12:30 that was typed.
        return _by_ironcalc(shift + (round(value * _SECONDS_A_DAY) + 0.01) / _SECONDS_A_DAY, section)
    raise ValueError(section)


def _unquoted(literal: str) -> str:
    """The text of a literal part of a code, or nothing for any other part."""
    return literal[1:].removesuffix('"') if literal[0] in '"\\' else ""


def _signed(sign: str, text: str) -> str:
    """A negative number that rounds to zero shows no sign."""
    return sign + text if re.search("[1-9]", text) else text


@cache
def _sections(code: str) -> list[str]:
    return _SECTION.findall(code + ";")[:3]  # a fourth is for text


def _section_for(value: float, sections: list[str]) -> tuple[str, str]:
    """The part of a code that applies, and the minus sign if that part does not stand for it."""
    if len(sections) > 1 and "@" in sections[-1]:
        sections = sections[:-1]
    if any(map(_CONDITION.search, sections)):
        if value < 0:
            raise ValueError("whether the sign shows depends on the conditions")
        for section in sections:
            condition = _CONDITION.search(section)
            if not condition or _COMPARE[condition[1]](value, float(condition[2])):
                return _CONDITION.sub("", section), ""
        raise ValueError("no condition holds")
    if value < 0:
        return (sections[1], "") if len(sections) > 1 else (sections[0], "-")
    return sections[2 if value == 0 and len(sections) > 2 else 0], ""


@cache
def _simplified(section: str) -> tuple[str, str]:
    """The section without colours, padding and language, and what is left of that without literal text."""
    languages = [language for _, language in _CURRENCY_AND_LANGUAGE.findall(section) if language]
    section = _CURRENCY_AND_LANGUAGE.sub(lambda match: f'"{match[1]}"' if match[1] else "", _COLOUR.sub("", section))
    section = re.sub(_LITERAL, lambda match: "" if match[0][0] in "_*" else match[0], section)
    section = re.sub(rf"({_LITERAL})|[^\x00-\x7f]", lambda match: match[1] or f'"{match[0]}"', section)
    section = re.sub(r"#+,##", "#,##", section)
    symbols = re.sub(_LITERAL, "", section)
    for language in languages:
        if not _WESTERN_CALENDAR.fullmatch(language):
            raise ValueError("another calendar, or other digits")
        if _NAMES_IN_DATE.search(symbols) and not _ENGLISH.fullmatch(language):
            raise ValueError("names of months or days in another language")
    return section, symbols


def _rounded(size: float, symbols: str) -> float:
    """To the digits that a code shows. Spreadsheets round 2.5 and 2.675 up, where IronCalc goes by the binary value."""
    exact = Decimal(f"{size:.{_DIGITS_KEPT}g}")
    mantissa, scientific, _ = symbols.partition("E")
    decimals = sum(map(mantissa.partition(".")[2].count, "0#?"))
    if scientific:
        decimals -= exact.adjusted()
    else:
        thousands = re.search(r"[0#?](,+)(?![0#?,])", symbols)  # each comma after the digits divides by 1,000
        decimals += 2 * symbols.count("%") - 3 * len(thousands[1] if thousands else "")
    if exact.adjusted() + decimals >= _DIGITS_KEPT:
        if size.is_integer() and size <= _LARGEST_EXACT:
            return size
        raise ValueError("it shows more digits than a spreadsheet keeps")
    return float(exact.quantize(Decimal(1).scaleb(-decimals), ROUND_HALF_UP))


@cache
def _cell_with(section: str) -> Any:
    import ironcalc

    model = ironcalc.create("format")
    style = model.get_cell_style(0, 1, 1)
    style["num_fmt"] = section
    model.set_cell_style(0, 1, 1, style)
    return model


def _by_ironcalc(value: float, section: str) -> str:
    model = _cell_with(section)
    model.update_cell_with_number(0, 1, 1, value)
    text: str = model.get_formatted_cell_value(0, 1, 1)
    if text == "#VALUE!":
        raise ValueError(section)
    return text
