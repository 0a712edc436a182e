"""The plain form of a text, in which characters that differ only in typography are the same."""

import json
import re
import unicodedata
from functools import cached_property, lru_cache

from llmreg.core.text import well_formed

# Soft hyphens, zero-width characters, marks of direction and variation selectors.
_INVISIBLE = dict.fromkeys(
    map(
        ord,
        "\xad\u034f\u061c\u180e\u200b\u200c\u200d\u200e\u200f\u202a\u202b\u202c\u202d\u202e"
        "\u2060\u2061\u2062\u2063\u2064\u2066\u2067\u2068\u2069\ufe0e\ufe0f\ufeff",
    ),
    "",
)
_VARIANTS = {
    "'": "‘’‚‛ʼ′´",
    '"': "“”„‟″«»",
    "-": "\u2010\u2011\u2012\u2013\u2014\u2015\u2043\u2212\u2796\u02d7\ufe58",
    "\n": "\x85\u2028\u2029",
    "...": "…",
}
# NFKC as a whole would change meanings: it turns 10³ into 103. These kinds of its mappings change only the shape.
_SHAPES = ("<wide>", "<narrow>", "<small>", "<font>", "<initial>", "<medial>", "<final>", "<isolated>")
_LIGATURES = "ﬀﬁﬂﬃﬄﬅﬆ"
_JSON_ESCAPES = r"(?:\\u(?!00[0-7])[\da-fA-F]{4})+"  # not of ASCII, which is escaped on purpose
_APOSTROPHE = r"(?<=[A-Za-z])(?:`|&(?:#0?39|#x27|#8217|apos|rsquo);)(?=(?:[tsdm]|ll|re|ve)\b)"
_EMPHASIS = r"(?<![A-Za-z\d*_])(\*{1,3}|_{1,3}|`)(?![\s*])([^*`\n]{1,200}?)(?<!\s)\1(?![A-Za-z\d*_])"
# What an emoji has after its first picture: joined pictures, a skin tone, or a flag's second letter.
_EMOJI_PARTS = (
    r"\u200d[\u2600-\u2bff\U0001f300-\U0001faff]|(?<=[^\x00-\x7f])[\U0001f3fb-\U0001f3ff]"
    r"|(?P<kept>[\U0001f1e6-\U0001f1ff])[\U0001f1e6-\U0001f1ff]"
)


class _PlainForms(dict[int, str]):
    """A table for `str.translate` that fills itself as characters are met."""

    def __missing__(self, code: int) -> str:
        form = chr(code)
        if unicodedata.category(form) == "Zs":
            form = " "
        elif form in _LIGATURES or unicodedata.decomposition(form).startswith(_SHAPES):
            form = unicodedata.normalize("NFKC", form)
        self[code] = form
        return form


_FORMS = _PlainForms(_INVISIBLE | {ord(variant): form for form, variants in _VARIANTS.items() for variant in variants})


def plain_text(text: str) -> str:
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    return text if text.isascii() else unicodedata.normalize("NFC", text.translate(_FORMS))


def comparable(text: str, ignore_case: bool, exact: bool) -> str:
    """The form in which a check with these options compares texts."""
    if exact:
        return text.casefold() if ignore_case else text
    # Folding the Turkish İ leaves its dot behind as an accent.
    return plain_text(plain_text(text).casefold().replace("i\u0307", "i") if ignore_case else text)


@lru_cache(maxsize=64)  # each text of a list is sought in the same answer
def as_read(text: str) -> str:
    """The words as their reader gets them: with no Markdown emphasis, JSON escapes, wrapped lines or doubled spaces."""
    if "\\u" in text:
        text = re.sub(_JSON_ESCAPES, lambda run: well_formed(json.loads(f'"{run[0]}"')), text)
    text = plain_text(text)
    if "`" in text or "&" in text:
        text = re.sub(_APOSTROPHE, "'", text).replace("&nbsp;", " ")
    if "*" in text or "_" in text or "`" in text:
        text = re.sub(_EMPHASIS, r"\2", text)
    if "\n" in text or "  " in text or "\t" in text:
        text = "\n\n".join(" ".join(paragraph.split()) for paragraph in text.split("\n\n"))
    return text


def is_variant(character: str) -> bool:
    """Whether the character has a plain form other than itself."""
    return _FORMS[ord(character)] != character


def is_typography(text: str) -> bool:
    """Whether it has only such characters. Whoever looks for a lone dash or curly quote means that very one."""
    return not text.isascii() and all(is_variant(each) and not each.isalnum() for each in text.replace(" ", ""))


def visible_length(text: str) -> int:
    """An accented letter or an emoji is one character however it is encoded, and an invisible character is none."""
    if text.isascii():
        return len(text)
    return len(unicodedata.normalize("NFC", re.sub(_EMOJI_PARTS, r"\g<kept>", text).translate(_INVISIBLE)))


class PlainText:
    """A text's plain form, with the way back from a place in it to the original."""

    def __init__(self, original: str) -> None:
        self.original = original
        self.text = plain_text(original)

    def original_span(self, start: int, end: int) -> tuple[int, int]:
        if self.text == self.original:
            return start, end
        first = self._sources[start][0] if start < len(self._sources) else len(self.original)
        return first, self._sources[end - 1][1] if end > start else first

    @cached_property
    def _sources(self) -> list[tuple[int, int]]:
        """For each plain character, the span of the original that it came from."""
        sources: list[tuple[int, int]] = []
        cluster, start, end = "", 0, 0  # a letter with its accents, and its span
        for at, character in enumerate(self.original):
            form = "" if self.original.startswith("\r\n", at) else _FORMS[ord(character)]
            if not form:
                continue
            # Accents are composed once, when the next letter comes, since there may be thousands of them.
            if not unicodedata.combining(unicodedata.normalize("NFD", form)[0]):
                cluster = unicodedata.normalize("NFC", cluster)
                if unicodedata.normalize("NFC", cluster + form).startswith(cluster):
                    sources += [(start, end)] * len(cluster)
                    cluster, start = "", at
            cluster, end = cluster + form, at + 1
        sources += [(start, end)] * len(unicodedata.normalize("NFC", cluster))
        return sources
