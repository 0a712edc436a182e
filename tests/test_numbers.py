"""Numbers are read whole or not at all."""

import random
from fractions import Fraction

import pytest
from babel.numbers import format_decimal

from llmreg.checks.numbers import Number
from llmreg.checks.reading_numbers import numbers_in, numerals_in

READ = {
    "-8": ["-8", "−8", "–8", "It is —8.", "‑8", "－８", "− 8", "−\u20098", "**Answer**-8", r"-\,8", "-(8)", "x = - 8", "minus 8", "温度是-8度", "零下为负8", "-**8**", "**-8**", "$-8$", r"\boxed{-8}", "(-8)", "&minus;8"],
    "1200000": ["1 million 200 thousand", "12 lakh", "1.2 triệu"],
    "12050000": ["1 crore 20 lakh 50 thousand"],
    "-5": ["零下5度", "5 degrees below zero", "5°C below zero", "минус 5", "영하 5도"],
    "70": ["The fee ($70) is due.", "Take the Basic plan ($70).", "It is (70)", "Answer: (70.0)", "Most (70%) agree", "$70 (net)"],
    "-70": ["($70)", "$(70)", "$ (70.00)", "Net loss: **($70)**", "a result of (70 €)", "| Q | (USD 70) |", "-$70", "$-70", "-₹70", "-zł70", "-Fr. 70", "−€ 70", r"$-\$70$", "-USD 70", "-US$70", "USD -70", "-Rs. 70", "-70 €", r"-\text{\$}70"],
    "17": ["_17_", "__17__", "`17`", r"\(17\)", "- 17", "Total—17", "17.", "17%", "17th", "17 m", "17m²", "17 m^2", "17km", "17kg of CO2", "１７日", "١٧", "१७", "17千克", "USD17", "No.17", "so...17", r"17^\circ", "17 millionaires", "17m long", "1\u200b7", "17 in v1.2"],
    "7/2": ["3½", "3 ½", "3 1/2", "3-1/2", "3 and 1/2", "3 and a half", "7/2", "3¹⁄₂", r"3\frac{1}{2}", r"\dfrac{7}{2}", r"\frac72", "3.50", "٣٫٥"],
    "-1/2": ["-½", "-.5", r"-\frac{1}{2}", r"\frac{-1}{2}", "-1/2", "-5e-1", "-5×10⁻¹", "-2^-1"],
    "1000": ["10³", "10^3", "10 ^ 3", "10^{3}", "10**3", "1e3", "1E+3", "1 × 10³", r"1 \times 10^{3}", "1x10^3", "10<sup>3</sup>", "1k", "$1K", "1 thousand", "1千"],
    "4200": ["4,200", "4 200", "4\u202f200", "4\xa0200", "4'200", "4’200", "4_200", r"\boxed{4{,}200}", r"4\,200", r"4,\!200", "４，２００", "4.2k", "42 hundred", "4千2百"],
    "4000000": ["4 million", "4 Million", "$4m", "$4 M", "4M", "4mn", "**4** million", r"4\text{ million}", "a 4-million deal", "40 lakh", "40,00,000", "400万", "4百万", "400만 원", "4 Mio.", "0.004bn"],
    "120035000": ["1億2003万5千", "1亿2003万5000", "1억 2003만 5천"],
    "3000000000000": ["3万亿", "3兆円", "3 trillion", "$3T", "3 thousand billion"],
}  # fmt: skip
UNREADABLE = ["(1,250)", "Margin: (3.5%)", "Net income ($70)", "$70.00-", "▲5", "₹2L", "1 million 200", "1 million and 200 thousand", "1,25", "1234'567", "0,125", "1.250,50", "1.2.3", "12,345,6", "5m", "5 M", "Balance: - $70", "2 thousandths", "3 and three quarters", "5 grand", "3万半", "3万5", "1/0", "√2", r"\sqrt{2}", r"2\pi", "2^n", "2^0.5", "±5", "9^99999", "1e99999", "0x1F", "101₂", r"\frac{x}{2}", r"\frac{2}{x}", "5 7/2", "9" * 5000]  # fmt: skip
SEVERAL = {"1 million 2 million": [10**6, 2 * 10**6], "4 million, 30 days": [4 * 10**6, 30], "3-5": [3, 5], "3–5": [3, 5], "5 - 3": [5, 3], "2024-01-02": [2024, 1, 2], "1/2/2024": [1, 2, 2024], "2023/2024": [2023, 2024], "1, 250": [1, 250], "42，300": [42, 300], "2020 100": [2020, 100], "3 100-gram bars": [3, 100], "5%-8%": [5, 8], "[1,2,3]": [1, 2, 3], "555 123 4567": [555, 123, 4567], "H2O": []}  # fmt: skip


@pytest.mark.parametrize("value", READ)
def test_a_number_is_read_in_each_of_its_forms(value):
    assert {text: numbers_in(text) for text in READ[value]} == {text: [Fraction(value)] for text in READ[value]}


def test_what_cannot_be_read_whole_has_no_value():
    assert [text for text in UNREADABLE if [numeral.value for numeral in numerals_in(text)] != [None]] == []


def test_neighbours_stay_apart():
    assert {text: numbers_in(text) for text in SEVERAL} == SEVERAL


@pytest.mark.parametrize(
    ("text", "locale", "value"),
    [
        ("3,5", "de", Fraction("3.5")),
        ("3.5", "de", Fraction("3.5")),
        ("1.250", "de-DE", 1250),
        ("1,250", "pt_BR", Fraction("1.25")),
        ("1 250,5 €", "fr", Fraction("1250.5")),
        ("2,5 Millionen", "de", 2_500_000),
        ("1'250.5", "de-CH", Fraction("1250.5")),
        ("1,250.5", "de", "1,250.5"),
        ("1 Billion", "de", "1 Billion"),
    ],
)
def test_a_locale_decides_what_a_comma_means(text, locale, value):
    assert numbers_in(text, locale) == [value]


def test_any_number_is_read_back_as_its_locale_writes_it():
    draw = random.Random(1)
    for _ in range(1500):
        value = Fraction(
            draw.randint(-(10 ** draw.randint(1, 11)), 10 ** draw.randint(1, 11)), draw.choice([1, 10, 1000])
        )
        locale = draw.choice(["en", "en_IN", "de", "fr", "sv", "es", "pt_BR", "ru", "ja", "he", "fi"])
        frame = draw.choice(["{}", "It is {}.", "**{}**", "_{}_", r"$\boxed{{{}}}$", "答案是{}。", "the price ({} €)"])
        text = frame.format(format_decimal(f"{float(value):.3f}", locale=locale))
        assert numbers_in(text, locale) == [value], (text, locale)


def test_every_digit_of_any_text_is_in_at_most_one_number():
    draw = random.Random(2)
    pieces = [*"0123456789" * 2, *".,-−/ ^{}$½³万千e\u200b\u0301", r"\frac", " million", "k", r"\,"]
    for _ in range(4000):
        text = "".join(draw.choices(pieces, k=draw.randint(1, 10)))
        edges = [edge for numeral in numerals_in(text) for edge in numeral[:2]]
        assert edges == sorted(edges), text


@pytest.mark.parametrize(
    ("text", "status"),
    [
        *((text, "fail") for text in ("<5", "x < 5", ">5", "x > 5", "≥ $5", "x <= 5", "&lt;5", r"$x \leq 5$", "x ≠ 5", "4 [5]", "[5] [6]")),
        *((text, "pass") for text in ("<b>5</b>", "> 5", "x -> 5", "x => 5", "It is 5, so x <= 5", "5 [1]", "It is 5[^2][3].", "[5]")),
    ],
)  # fmt: skip
def test_a_bound_is_not_the_value_and_a_footnote_is_no_number(text, status):
    assert Number(value="5").grade(text, None).status == status
