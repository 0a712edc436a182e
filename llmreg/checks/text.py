"""Checks that look for text, each with its negation."""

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
from llmreg.checks.patterns import first_match, pattern
from llmreg.core.text import quoted

# Or inside a number such as 30.5. Chinese and Japanese have no spaces to end a word.
_INSIDE_WORD = r"(?<=[^\W\u3000-\u9fff])(?=[^\W\u3000-\u9fff])|(?<=\d)(?=[.,]\d)|(?<=\d[.,])(?=\d)"


class _Search(Check, kw_only=True):
    negated: ClassVar[bool] = False
    ignore_case: bool = False

    @property
    def passes_on_absence(self) -> bool:
        return self.negated

    def find(self, text: str) -> str | None:
        raise NotImplementedError

    def wanted(self) -> str:
        raise NotImplementedError

    def fold(self, text: str) -> str:
        return text.casefold() if self.ignore_case else text

    def grade(self, text: str, context: Context) -> Grade:
        found = self.find(text)
        if (found is None) == self.negated:
            return unless_key_removed(text, PASS) if self.negated else PASS
        if found is None:
            return fail(f"expected the answer to {self.wanted()}, found {quoted(text)}")
        return fail(f"expected the answer not to {self.wanted()}, found {quoted(found)}")


class _Whole(_Search, kw_only=True):
    def options(self) -> list[str]:
        raise NotImplementedError

    def find(self, text: str) -> str | None:
        answer = self.fold(text.strip())
        return text if any(answer == self.fold(option.strip()) for option in self.options()) else None


class _Part(_Search, kw_only=True):
    value: list[str]
    whole_words: bool = False

    def __post_init__(self) -> None:
        require_text(*self.value)

    def index(self, part: str, folded: str) -> int:
        index = folded.find(part := self.fold(part))
        while self.whole_words and index >= 0:
            if not any(pattern(_INSIDE_WORD).match(folded, at) for at in (index, index + len(part))):
                break
            index = folded.find(part, index + 1)
        return index

    def around(self, part: str, text: str) -> str | None:
        index = self.index(part, self.fold(text))
        return None if index < 0 else text[max(0, index - 30) : index + len(part) + 30]

    def listed(self) -> str:
        return ", ".join(map(quoted, self.value))


class Equals(_Whole, kw_only=True):
    """The answer is this text, apart from white space at its ends."""

    example = "equals: Paris"
    value: str

    def options(self) -> list[str]:
        return [self.value]

    def wanted(self) -> str:
        return f"equal {quoted(self.value)}"


class OneOf(_Whole, kw_only=True):
    """The answer is one of these texts."""

    example = "one_of: [billing, shipping, other]"
    value: list[str]

    def __post_init__(self) -> None:
        require_text(*self.value)

    def options(self) -> list[str]:
        return self.value

    def wanted(self) -> str:
        return f"be one of {', '.join(map(quoted, self.value))}"


class Contains(_Part, kw_only=True):
    """The answer contains this text, or every text in a list."""

    example = "{contains: 30 days, ignore_case: true}"

    def grade(self, text: str, context: Context) -> Grade:
        folded = self.fold(text)
        for part in self.value:
            if self.index(part, folded) < 0:
                return fail(f"expected the answer to contain {quoted(part)}, found {quoted(text)}")
        return PASS


class ContainsAny(_Part, kw_only=True):
    """The answer contains at least one of these texts."""

    example = "contains_any: [refund, money back]"

    def find(self, text: str) -> str | None:
        for part in self.value:
            if (found := self.around(part, text)) is not None:
                return found
        return None

    def wanted(self) -> str:
        return f"contain {'any of ' if len(self.value) > 1 else ''}{self.listed()}"


class Regex(_Search, kw_only=True):
    """The regular expression matches somewhere in the answer."""

    example = r"regex: 'ORD-\d{6}'"
    value: str

    def __post_init__(self) -> None:
        require_text(self.value)
        pattern(self.value, self.ignore_case)

    def find(self, text: str) -> str | None:
        match = first_match(self.value, text, self.ignore_case)
        return match[0] if match else None

    def wanted(self) -> str:
        return f"match /{self.value}/"


class NotEquals(Equals, kw_only=True):
    """No reply is this text."""

    example, negated, default_scope = "not_equals: I don't know.", True, "every"


class NotOneOf(OneOf, kw_only=True):
    """No reply is one of these texts."""

    example, negated, default_scope = "not_one_of: [N/A, unknown]", True, "every"


class NotContains(ContainsAny, kw_only=True):
    """No reply contains this text, or any text in a list."""

    example, negated, default_scope = "not_contains: As an AI", True, "every"


class NotContainsAny(NotContains, kw_only=True):
    """No reply contains any of these texts."""

    example = "not_contains_any: [guarantee, promise]"


class NotRegex(Regex, kw_only=True):
    """The regular expression matches no reply."""

    example, negated, default_scope = r"not_regex: '\$\d+ fee'", True, "every"
