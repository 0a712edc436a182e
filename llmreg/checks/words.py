"""Where words begin and end, also in scripts that put no spaces between them."""

from llmreg.checks.patterns import pattern
from llmreg.core.plaintext import plain_text

_SOUTHEAST_ASIAN = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_KATAKANA = r"\p{Katakana}ー"
_UNSPACED = rf"\p{{Han}}\p{{Hiragana}}{_KATAKANA}{_SOUTHEAST_ASIAN}"
# Without a dictionary, the words in a run of such a script are estimated from their usual length.
_CHARACTERS_IN_A_WORD = {r"\p{Han}": 1.6, r"\p{Hiragana}": 2, _KATAKANA: 5, _SOUTHEAST_ASIAN: 4}

_SPACED = rf"[^\W_{_UNSPACED}\p{{Hangul}}]"
# Korean writes particles and the copula as part of the word before them.
_KOREAN_ENDING = (
    r"(?:들|님|이|가|은|는|을|를|의|에|에서|에게|께|께서|한테|로|으로|와|과|랑|하고|도|만|뿐|부터|까지|보다|처럼|마다|밖에|나|라도|요|서|써)*"
    r"(?:(?:입니|이에|예요|이었|였|이다|이라|라고|라는|이며|이고|이지|이면|인데|인가|일까|하|합니|했|해|되|됩니|됐|돼)\p{Hangul}*"
    r"|다|야|죠|고|며|인|임|란|한|할|된|될)?(?!\p{Hangul})"
)
_INSIDE_WORD = "|".join(
    [
        rf"(?<={_SPACED}_*)(?=_*{_SPACED})",
        r"(?=\p{M})",
        r"(?<=[nN])(?=['’][tT]\b)",  # "can" is not in "can't"
        rf"(?<=[{_KATAKANA}])(?=[{_KATAKANA}])",
        r"(?<=[เ-ไເ-ໄ])|(?=[ะาำະາຳ])",  # Thai and Lao vowels that cannot end, or begin, a syllable
    ]
)
_NO_START = rf"{_INSIDE_WORD}|(?<=\p{{Hangul}})(?=\p{{Hangul}})|(?<=\b[nN][oO][nN]-)"
_NO_END = rf"{_INSIDE_WORD}|(?<=\b[A-Za-z])(?:\+\+|#(?!\w))|(?<=\p{{Hangul}})(?!{_KOREAN_ENDING})"


def is_whole_words(text: str, start: int, end: int) -> bool:
    return not (pattern(_NO_START).match(text, start) or pattern(_NO_END).match(text, end))


def count_words(text: str) -> int:
    text = plain_text(text.replace("—", " "))
    if text.isascii() or not pattern(f"[{_UNSPACED}]").search(text):
        return _spaced_words(text)
    estimate = sum(
        max(1, round(len(run) / length))
        for script, length in _CHARACTERS_IN_A_WORD.items()
        for run in pattern(f"[{script}]+").findall(text)
    )
    return estimate + _spaced_words(pattern(f"[{_UNSPACED}、。]+").sub(" ", text))


def _spaced_words(text: str) -> int:
    """A bullet, a dash or a table's bar is no word."""
    return sum(1 for word in text.split() if word.isalnum() or any(map(str.isalnum, word)))
