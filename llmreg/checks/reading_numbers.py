"""Finding the numbers in a text, each of which is read whole or not at all."""

import math
import re
import unicodedata
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from llmreg.core.errors import UsageError
from llmreg.core.plaintext import PlainText, plain_text

CURRENCY_SIGNS = "$¢-¥֏؋৳฿៛\u20a0-\u20c0﷼"
_CODES = "USD|EUR|GBP|JPY|CNY|RMB|INR|CHF|CAD|AUD|NZD|HKD|SGD|KRW|BRL|MXN|ZAR|SEK|NOK|DKK|PLN|RUB|TRY|AED"
CURRENCY = rf"(?:[A-Z]{{0,3}}\\?[{CURRENCY_SIGNS}]|{_CODES}|Rs\.?|Rp|RM|Fr\.|kr\.?|zł|Kč)"
_SCALE_WORDS = {
    12: "dozen dozens",
    10**2: "hundred hundreds",
    10**3: "thousand thousands tausend mille тыс тысяча тысячи тысяч ribu mila duizend tusen tys "
    "nghìn ngàn हज़ार हजार ألف آلاف",
    10**5: "lakh lakhs lac lacs लाख",
    10**6: "million millions mn mln mio millionen millón millones milhão milhões milione milioni miljoen juta млн "
    "миллион миллиона миллионов miljoner milion milionów milyon triệu مليون ملايين",
    10**7: "crore crores करोड़",
    10**9: "billion billions bn bln mrd milliard milliards milliarde milliarden miliardo miliardi miljard bilhão "
    "bilhões млрд миллиард миллиарда миллиардов miljarder mld miliar milyar tỷ مليار",
    10**12: "trillion trillions tn trn billionen billón billones",
    10**15: "quadrillion quadrillions",
    10**18: "quintillion quintillions",
}
_SCALES = {plain_text(word): scale for scale, words in _SCALE_WORDS.items() for word in words.split()}
_LETTER_SCALES = {"k": 10**3, "m": 10**6, "mm": 10**6, "b": 10**9, "t": 10**12, "cr": 10**7}
_EAST_ASIAN_SCALES = {
    sign: 10**power
    for power, signs in {1: "十십", 2: "百백", 3: "千천", 4: "万萬만", 8: "亿億억", 12: "兆조"}.items()
    for sign in signs
}
_MYRIAD = 10**4  # East Asian numbers are grouped by this, as Western ones are by thousands
_LARGEST_BASE = 10**20
_LARGEST_POWER = 1000  # beyond these, working a number out would take too long
_MOST_DIGITS = 4000  # Python refuses to read many more

_SUPERSCRIPTS = "⁰¹²³⁴-⁹"
_SUBSCRIPTS = "₀-₉"
_VULGAR = "¼-¾⅐-⅞"
_THIN_SPACE = r"\\[,;: ]|\\thinspace ?|~|&nbsp;"
# Markdown and LaTeX that may stand between the parts of one number.
_MARKUP = r"(?:[*_`{}$]|\\(?:text|textbf|mathrm|mathbf|boxed)\{|\\!)"
_GAP = rf"(?:{_MARKUP}|{_THIN_SPACE}| ){{0,6}}"
_MARK = r"(?:[.,٫٬]|\{[.,]\}|'(?=\d{3}))(?:\\!)?"
_DIGITS = (
    rf"(?:\d{{1,3}}(?:(?:[ '_]|{_THIN_SPACE})\d{{3}}(?!\d|-[a-z]))++(?! \d{{4}})"
    rf"|\d+|(?<![^\W_])(?<![.)\]])\.\d+)(?:{_MARK}\d+)*"
)
_RAISED = rf"(?:[⁻⁺]?[{_SUPERSCRIPTS}]+| ?\^ ?(?:[-+]?\d+(?:\.\d+)?|[{{(] ?[-+]?\d+ ?[}})])|<sup>-?\d+</sup>)"
_POWER = rf"(?:{_RAISED}|\*\*-?\d+(?:\.\d+)?)"
_YEAR = r"(?:19|20)\d\d(?!\d)"
_FRACTION = (
    rf"(?:[{_VULGAR}]|[{_SUPERSCRIPTS}]{{1,9}}[⁄/][{_SUBSCRIPTS}]+"
    rf"|(?<!\d/)(?!{_YEAR}/){_DIGITS}(?:[/⁄∕]| / )(?!{_YEAR}){_DIGITS}(?![\d/])"
    rf"|\\[dtc]?frac ?(?:\{{-?{_DIGITS}\}} ?\{{-?{_DIGITS}\}}|\d\d))"
)
_SCALE_WORD = rf"(?i:{'|'.join(sorted(_SCALES, key=len, reverse=True))})(?![^\W_])"
# Not where the sign begins a unit or another word, as in 千克 (kilogram), 百分点 (percentage point) or 조각 (piece).
_EAST_ASIAN_SCALE = r"(?:[十万萬亿億십백천억]|만(?!큼)|百(?!分)|千(?![米克瓦卡焦])|兆(?![瓦字赫])|조(?= ?[\d원달]))"
# What makes the digits after it only a part of some other number: a root, a power, a fraction with a letter in it.
# A triangle is a minus sign in Japanese accounts, and an arrow elsewhere.
_OPERATOR = (
    r"(?:[√∛±^▲△▼]|\+/-|\\pm|\\sqrt(?:\[\d\])?|\\overline|\\bar|\\[dtc]?frac(?=\{\d+\}\{\D)|\}(?=\{)) ?[{(]?"
    rf"|(?<=: )- (?:{CURRENCY} ?)?"  # a minus sign or a bullet
)
# The same for the digits before it.
_UNKNOWN_TAIL = (
    rf" ?(?:π|\\pi\b|√|\\sqrt)|\^(?!\{{?\\circ|\{{?\\text)|[{_SUBSCRIPTS}]+|(?<=\b0)x[\da-fA-F]+"
    r"| (?:mil|[MB]|grand(?! [a-z])|squared|cubed|thirds|(?:ten|hundred|thousand|million)ths?)\b(?!-)"
    r"| and (?:a|one|two|three)[ -](?:half|third|quarter|fourth)s?\b"
    r"|-(?= ?\||\.?(?:\n|$))"  # a ledger's minus sign, or a range that breaks off
    r"|(?(currency) ?L\b|(?!))"  # lakhs or litres
)
_NUMBER = rf"""(?x)
    (?=[^a-z ]|[a-z][^a-z ]|minus|negative|kr)  # for speed: nothing below starts with other small letters
    (?P<sign>
        (?<![A-Za-zÀ-ɏͰ-ӿ\d)\]%°-])(?:-|&minus;|\\text\{{-\}})
        | (?:(?<=[=${{])|(?<==\ ))-\  | \b(?i:minus|negative)\  | [负負] | 零下 | 氷点下 | マイナス
        | (?:마이너스|영하)\ ? | \b[Мм]инус\x20
    )?
    (?(sign)(?-x:{_MARKUP}|{_THIN_SPACE}|\(|\\left\(){{0,4}})
    (?P<currency>{CURRENCY}(?-x:{_GAP})(?P<late_sign>-)?)?
    (?-x:(?P<operator>{_OPERATOR})??)
    (?P<body>
        (?-x:(?:(?P<whole>\d+)(?:[ -]| and |{_THIN_SPACE}|(?=[\\{_VULGAR}{_SUPERSCRIPTS}])))?(?P<fraction>{_FRACTION}))
        | (?-x:(?P<digits>{_DIGITS}))
          (?: [eE](?P<exponent>[-+]?\d+)
            | (?-x: ?(?:[x×*·⋅]|\\times|\\cdot) ?10(?P<power_of_ten>{_POWER}))
          )?
    )
    (?-x:(?P<power>{_POWER})?)
    (?P<half>\ and\ a\ half)?
    (?: (?-x:(?P<words>(?:(?:-|{_GAP}){_SCALE_WORD})+))
      | (?P<east_asian>\ ?(?-x:{_EAST_ASIAN_SCALE}+(?: ?\d[\d,]*{_EAST_ASIAN_SCALE}+)*)(?:\d+(?:,\d{{3}})*|半)?)
      | (?P<letter>(?(currency)\ ?(?i:k|mm|m|b|t|cr)|(?:\ ?k|[KMB]|m(?![/²³^]|\ (?:long|tall|wide|high|deep|away)))))
        (?![A-Za-zÀ-ɏ\d])
      | (?-x:(?P<unknown>{_UNKNOWN_TAIL}))
    )?
    (?P<below_zero>(?-x:(?: ?°[CF]?| degrees?(?: Celsius| Fahrenheit)?)? below zero))?
    | (?P<name>[A-Za-z](?:_?\d+(?:[.,]\d+)*|(?-x:{_RAISED})))
"""
# What stands between the parts of "1 million 200 thousand".
_JOINT = re.compile(",? (?:and )?")
_OPENING_BRACKET = rf"(?:(?P<outer>{CURRENCY}) ?)?\((?P<inner>{CURRENCY})? ?\Z"
_CLOSING_BRACKET = rf" ?(?P<unit>{CURRENCY}|%)?\)"
# Brackets after these hold the value itself, as in accounts. After other words they hold an aside: "the fee ($70)".
_BEFORE_A_VALUE = re.compile(r"(?im)(?:^|[:=|\t]|\b(?:is|was|are|were|be|of|at|to))[ *_`-]*\Z")
_BEFORE_EITHER = re.compile(r"(?i)\b(?:income|loss|profit|balance|net|total|earnings|flow|variance|ebitda)[ *_`]*\Z")
_LOOK_AROUND = 20  # characters


class Numeral(NamedTuple):
    """A number as it stands in a text. Its span has its sign and scale, and a currency only after a sign."""

    start: int
    end: int
    value: Fraction | None  # None where it could mean several things, or cannot be worked out


class _Unreadable(ValueError):
    pass


@cache
def _pattern() -> re.Pattern[str]:
    return re.compile(_NUMBER)


@cache
def has_decimal_comma(locale: str | None) -> bool:
    if locale is None:
        return False
    import babel.numbers

    try:
        return babel.numbers.get_decimal_symbol(babel.Locale.parse(locale.replace("-", "_"))) == ","
    except (ValueError, babel.UnknownLocaleError):
        raise UsageError(f"'{locale}' is not a known locale", "Write it like de, fr or pt-BR.") from None


def numerals_in(text: str, locale: str | None = None) -> list[Numeral]:
    if not text.isascii():
        # Settle what the plain form would blur, keeping every place: a Chinese comma or a dash between words is no
        # part of a number, and a true minus sign is one even before a space.
        text = re.sub(r"(?<=[0-9])，|(?<=\S)—", "、", text)
        text = re.sub(r"−[^\S\n]", "−\u200b", text)
    plain = PlainText(text)
    decimal_comma = has_decimal_comma(locale)
    numerals: list[Numeral] = []
    previous = None
    for match in _pattern().finditer(plain.text):
        if match["name"]:  # such as H2O, v1.2 or m²
            continue
        try:
            value = _value(match, decimal_comma)
        except (ValueError, ZeroDivisionError):
            value = None
        start = next(match.start(part) for part in ("sign", "late_sign", "operator", "body") if match[part])
        if value is None and re.fullmatch(r"\d\d?(?:,\d\d?){2,}", match[0]):  # a list, such as 1,2,3
            items = re.compile(r"\d+").finditer(plain.text, *match.span())
            numerals += [Numeral(*item.span(), Fraction(int(item[0]))) for item in items]
            previous = None
            continue
        numeral = Numeral(start, match.end(), value)
        if previous and _continues(previous, match, value):
            numeral = _joined(numerals.pop(), numeral, match)
        numerals.append(numeral)
        previous = match
    if "(" in plain.text:
        numerals = [_with_brackets(numeral, plain.text) for numeral in numerals]
    return [Numeral(*plain.original_span(start, end), value) for start, end, value in numerals]


def _continues(previous: re.Match[str], match: re.Match[str], value: Fraction | None) -> bool:
    """Whether a number may be the rest of the one before, as in "2 lakh 50 thousand"."""
    if not previous["words"] or value is None or match["sign"] or match["currency"]:
        return False
    joint = _JOINT.fullmatch(match.string, previous.end(), match.start())
    return joint is not None and value < _scale_of(previous["words"]) and (joint[0] == " " or bool(match["words"]))


def _joined(first: Numeral, rest: Numeral, match: re.Match[str]) -> Numeral:
    """After a comma or "and", or with no scale of its own, the rest could also be a number by itself."""
    if first.value is None or rest.value is None or not match["words"] or rest.start > first.end + 1:
        return Numeral(first.start, rest.end, None)
    return Numeral(first.start, rest.end, first.value + (rest.value if first.value >= 0 else -rest.value))


def _with_brackets(numeral: Numeral, text: str) -> Numeral:
    """Accounts write a negative amount as ($70) or $(70). With no currency, (1,250) may or may not be one."""
    start, end, value = numeral
    if value is None or value <= 0 or ")" not in text[end : end + _LOOK_AROUND]:
        return numeral
    opening = re.compile(_OPENING_BRACKET).search(text, max(0, start - _LOOK_AROUND), start)
    closing = re.compile(_CLOSING_BRACKET).match(text, end)
    if not (opening and closing):
        return numeral
    is_money = opening["outer"] or opening["inner"] or closing["unit"] not in (None, "%")
    if not (is_money or closing["unit"] or re.search(r"[,.]\d\d", text[start:end])):
        return numeral  # such as the option (3)
    before = max(0, opening.start() - _LOOK_AROUND), opening.start()
    if opening["outer"] or _BEFORE_A_VALUE.search(text, *before):
        return Numeral(opening.start(), closing.end(), -value if is_money else None)
    return Numeral(opening.start(), closing.end(), None) if _BEFORE_EITHER.search(text, *before) else numeral


def numbers_in(text: str, locale: str | None = None) -> list[Fraction | str]:
    """The value of each number in the text. One that cannot be read is given as it is written."""
    return [text[start:end] if value is None else value for start, end, value in numerals_in(text, locale)]


def _value(match: re.Match[str], decimal_comma: bool) -> Fraction:
    if match["operator"] or match["unknown"] or (match["fraction"] and match["power"]):
        raise _Unreadable
    if match["fraction"]:
        value = _fraction(match["fraction"], decimal_comma)
        if match["whole"] and not 0 < value < 1:
            raise _Unreadable
        value += int(match["whole"] or 0)
    else:
        value = _decimal(match["digits"], decimal_comma)
    if exponent := match["exponent"] or match["power_of_ten"]:
        value *= _raised(Fraction(10), exponent)
    if match["power"]:
        value = _raised(value, match["power"])
    if match["half"]:
        value += Fraction(1, 2)
    value = _scaled(value, match, decimal_comma)
    return -value if match["sign"] or match["late_sign"] or match["below_zero"] else value


def _decimal(written: str, decimal_comma: bool) -> Fraction:
    if len(written) > _MOST_DIGITS:
        raise _Unreadable
    if written.isdecimal():
        return Fraction(int(written))
    written = re.sub(rf"{_THIN_SPACE}|['_٬]", " ", re.sub(r"[{}]|\\!", "", written))
    group, point = (".", ",") if decimal_comma else (",", ".")
    whole, _, decimals = written.replace("٫", point).partition(point)
    # In threes, or in the Indian way.
    if re.fullmatch(r"(?!0)(?:\d{1,3}(?: \d{3})+|\d{1,2}(?: \d\d)+ \d{3})", whole.replace(group, " ")):
        whole = re.sub(r"\D", "", whole)
    elif decimal_comma and not decimals:  # a point that cannot mark thousands
        whole, _, decimals = whole.partition(".")
    if not (whole + decimals).isdecimal():
        raise _Unreadable
    return Fraction(int(whole + decimals), 10 ** len(decimals))


def _fraction(written: str, decimal_comma: bool) -> Fraction:
    if written.startswith("\\"):
        parts = re.findall(rf"\{{(-?{_DIGITS})\}}", written) or list(written[-2:])
    else:
        parts = re.split(" ?[/⁄∕] ?", unicodedata.normalize("NFKC", written))
    above, below = (_decimal(part.removeprefix("-"), decimal_comma) for part in parts)
    return -above / below if written.count("-") == 1 else above / below


def _raised(base: Fraction, written: str) -> Fraction:
    power = int(re.sub(r"[^\d.-]", "", plain_text(unicodedata.normalize("NFKC", written))))
    if abs(power) > _LARGEST_POWER or max(base.numerator, base.denominator) > _LARGEST_BASE:
        raise _Unreadable
    return base**power


def _scaled(value: Fraction, match: re.Match[str], decimal_comma: bool) -> Fraction:
    if match["words"]:
        if decimal_comma and re.search(r"(?i)billions?\b", match["words"]):  # 10¹² in German and French
            raise _Unreadable
        return value * _scale_of(match["words"])
    if match["east_asian"]:
        return _east_asian(value, match["east_asian"])
    if letter := match["letter"]:
        if letter == "m" and not match["currency"]:  # metres, minutes or millions
            raise _Unreadable
        return value * _LETTER_SCALES[letter.strip().lower()]
    return value


def _scale_of(words: str) -> int:
    return math.prod(_SCALES[word.lower()] for word in re.findall(_SCALE_WORD, words))


def _east_asian(first: Fraction, rest: str) -> Fraction:
    """Such as 1億2千万: the small signs multiply the digits before them, and the large ones a whole group."""
    if rest.endswith("半"):
        raise _Unreadable
    total, group, digits = Fraction(0), Fraction(0), first
    parts = re.findall(r"\d+|\S", rest.replace(",", ""))
    for part in parts:
        scale = _EAST_ASIAN_SCALES.get(part)
        if scale is None:
            digits = Fraction(int(part))
        elif scale < _MYRIAD:
            group, digits = group + digits * scale, Fraction(0)
        elif group or digits:
            total, group, digits = total + (group + digits) * scale, Fraction(0), Fraction(0)
        else:  # two large signs together, as in 万亿
            total *= scale
    if len(parts[-1]) == 1 and digits and _EAST_ASIAN_SCALES[parts[-2]] > 10:  # 3万5 is 35,000 or 30,005
        raise _Unreadable
    return total + group + digits
