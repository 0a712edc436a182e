"""Checks that look for text, each with its negation."""

import re
from typing import ClassVar

from llmreg.checks.base import (
    PASS,
    Check,
    Context,
    Grade,
    fail,
    require_text,
    unless_key_removed,
)
from llmreg.checks.lookalikes import quoted_apart
from llmreg.checks.patterns import first_match, pattern
from llmreg.checks.reading_numbers import numerals_in
from llmreg.checks.words import is_whole_words
from llmreg.core.plaintext import as_read, comparable, is_typography, plain_text
from llmreg.core.text import as_text, quoted

_AROUND = 30  # characters that a reason shows on each side of a banned text
# A label that is only the first word of a phrase, as in "a light metal", "I think" or "no problem".
_LABEL_AS_WORD = (
    r"(?i)\b(?:(?:a|i)(?=\s+(?!(?:is|and|or|because)\b)\w)"
    r"|no(?=[ -](?!(?:i|you|he|she|it|we|they|the|that|this|there|not|is|and|or|but|because|since|as)\b)\w))"
)


class _Search(Check, kw_only=True):
    negated: ClassVar[bool] = False
    ignore_case: bool = False
    exact: bool = False

    @property
    def passes_on_absence(self) -> bool:
        return self.negated

    def find(self, text: str) -> str | None:
        raise NotImplementedError

    def options(self) -> list[str]:
        raise NotImplementedError

    def wanted(self, listed: str) -> str:
        """What the answer should do, given its options in quotes."""
        raise NotImplementedError

    def grade(self, text: str, context: Context) -> Grade:
        found = self.find(text)
        if (found is None) == self.negated:
            return unless_key_removed(text, PASS) if self.negated else PASS
        if found is None:
            listed, shown = quoted_apart(self.options(), text)
            return fail(f"expected the answer to {self.wanted(listed)}, found {shown}")
        listed = ", ".join(map(quoted, self.options()))
        return fail(f"expected the answer not to {self.wanted(listed)}, found {quoted(found)}")


class _Whole(_Search, kw_only=True):
    trim: bool = True

    def find(self, text: str) -> str | None:
        texts = [comparable(each, self.ignore_case, self.exact) for each in (text, *self.options())]
        answer, *options = map(str.strip, texts) if self.trim else texts
        return text if answer in options else None


class _Part(_Search, kw_only=True):
    value: list[str]
    whole_words: bool = False

    def __post_init__(self) -> None:
        require_text(*self.value)

    def options(self) -> list[str]:
        return self.value

    def around(self, part: str, text: str) -> str | None:
        """The part with its surroundings, if the text has it."""
        exact = self.exact or is_typography(part)
        found = self._around(part, text, exact)
        if found is None and not exact and (read := as_read(text)) != text:
            return self._around(part, read, exact)
        return found

    def _around(self, part: str, text: str, exact: bool) -> str | None:
        part, folded = comparable(part, self.ignore_case, exact), comparable(text, self.ignore_case, exact)
        start = folded.find(part)
        if self.whole_words and start >= 0:
            start = _whole_word_index(part, folded, text)
        if start < 0:
            return None
        shown = text if len(text) == len(folded) else plain_text(text)
        return shown[max(0, start - _AROUND) : start + len(part) + _AROUND]


def _whole_word_index(part: str, folded: str, original: str) -> int:
    inside_numbers: set[int] = set()
    if any(character.isnumeric() for character in part):
        # The original tells more, such as 5M from 5m, but serves only where folding has moved nothing.
        for numeral in numerals_in(original if len(original) == len(folded) else folded):
            inside_numbers.update(range(numeral.start + 1, numeral.end))
    start = folded.find(part)
    while start >= 0:
        end = start + len(part)
        if inside_numbers.isdisjoint((start, end)) and is_whole_words(folded, start, end):
            break
        start = folded.find(part, start + 1)
    return start


class Equals(_Whole, kw_only=True):
    """The answer is this text, apart from white space at its ends."""

    example = "equals: Paris"
    value: str

    def options(self) -> list[str]:
        return [self.value]

    def wanted(self, listed: str) -> str:
        return f"equal {listed}"


class OneOf(_Whole, kw_only=True):
    """The answer is one of these texts."""

    example = "one_of: [billing, shipping, other]"
    value: list[str]

    def __post_init__(self) -> None:
        require_text(*self.value)

    def options(self) -> list[str]:
        return self.value

    def wanted(self, listed: str) -> str:
        return f"be one of {listed}"


class Contains(_Part, kw_only=True):
    """The answer contains this text, or every text in a list."""

    example = "{contains: 30 days, ignore_case: true}"

    def grade(self, text: str, context: Context) -> Grade:
        for part in self.value:
            if self.around(part, text) is None:
                wanted, shown = quoted_apart([part], text)
                manner = " as whole words" if self.whole_words else ""
                return fail(f"expected the answer to contain {wanted}{manner}, found {shown}")
            if self._is_expected_label(part, context) and self.around(part, re.sub(_LABEL_AS_WORD, "", text)) is None:
                return fail(f"expected the answer {quoted(part)}, found that word only in a phrase: {quoted(text)}")
        return PASS

    def _is_expected_label(self, part: str, context: Context) -> bool:
        is_label = self.whole_words and part.lower() in ("a", "i", "no")
        return is_label and part == as_text(context.case.fields.get("expected"))


class ContainsAny(_Part, kw_only=True):
    """The answer contains at least one of these texts."""

    example = "contains_any: [refund, money back]"

    def find(self, text: str) -> str | None:
        for part in self.value:
            if (found := self.around(part, text)) is not None:
                return found
        return None

    def wanted(self, listed: str) -> str:
        return f"contain {'any of ' if len(self.value) > 1 else ''}{listed}"


class StartsWith(_Search, kw_only=True):
    """The answer starts with this text, or with one of a list."""

    example = "starts_with: Dear"
    value: list[str]

    def __post_init__(self) -> None:
        require_text(*self.value)

    def options(self) -> list[str]:
        return self.value

    def find(self, text: str) -> str | None:
        readings = [text] if self.exact else [text.lstrip(), as_read(text).lstrip()]
        for opening in self.value:
            exact = self.exact or is_typography(opening)
            wanted = comparable(opening, self.ignore_case, exact)
            if any(comparable(each, self.ignore_case, exact).startswith(wanted) for each in readings):
                return text
        return None

    def wanted(self, listed: str) -> str:
        return f"start with {listed}"


class Regex(_Search, kw_only=True):
    """The regular expression matches somewhere in the answer."""

    example = r"regex: 'ORD-\d{6}'"
    value: str

    def __post_init__(self) -> None:
        require_text(self.value)
        pattern(self.value, self.ignore_case)

    def find(self, text: str) -> str | None:
        return first_match(self.value, text, self.ignore_case, self.exact)

    def options(self) -> list[str]:
        return [self.value]

    def wanted(self, listed: str) -> str:
        return f"match /{self.value}/"


class NotEquals(Equals, kw_only=True):
    """No reply is this text."""

    example = "not_equals: I don't know."
    negated = True
    default_scope = "every"


class NotOneOf(OneOf, kw_only=True):
    """No reply is one of these texts."""

    example = "not_one_of: [N/A, unknown]"
    negated = True
    default_scope = "every"


class NotContains(ContainsAny, kw_only=True):
    """No reply contains this text, or any text in a list."""

    example = "not_contains: As an AI"
    negated = True
    default_scope = "every"


class NotContainsAny(NotContains, kw_only=True):
    """No reply contains any of these texts."""

    example = "not_contains_any: [guarantee, promise]"


class NotStartsWith(StartsWith, kw_only=True):
    """No reply starts with this text, or with any of a list."""

    example = "not_starts_with: [Sure, Certainly]"
    negated = True
    default_scope = "every"


class NotRegex(Regex, kw_only=True):
    """The regular expression matches no reply."""

    example = r"not_regex: '\$\d+ fee'"
    negated = True
    default_scope = "every"
