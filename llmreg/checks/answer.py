"""A check of the expected answer that needs no model. It is the one that `llmreg init --from` writes."""

import re
from collections.abc import Iterable

from llmreg.checks.base import PASS, Check, Context, Grade, fail, require_text
from llmreg.checks.numbers import Number
from llmreg.checks.patterns import pattern
from llmreg.checks.reading_numbers import CURRENCY_SIGNS, numbers_in, numerals_in
from llmreg.checks.structure import JsonPath
from llmreg.checks.text import Contains
from llmreg.checks.words import count_words
from llmreg.core.cells import list_in, structure_in
from llmreg.core.convert import Unparsed, as_list
from llmreg.core.errors import UsageError
from llmreg.core.plaintext import comparable
from llmreg.core.text import as_text, quoted, some

SHORT_WORDS = 3  # an expected answer of up to this many words must be there whole
_FEW_KEY_WORDS = 4  # with no more than this many, none may be missing
_SHARE_OF_KEY_WORDS = 2 / 3
_STEM_LETTERS = 5  # so that "returns" counts for "returned"
_OPPOSITES = {"yes": "no", "no": "yes", "true": "false", "false": "true"}
_LEAD_IN = r"[^\w{]*(?:(?:the )?(?:correct |right |final )?(?:answer|option|choice)(?: is)?\W+)?"
# A word that stands apart at the start: "No, sorry" and "B) iron", but not "No problem" or "A light metal".
_OPENING_WORD = re.compile(rf"{_LEAD_IN}(\w+)[*_\"']*(?:\s*$|[ ]*[\n.,:;!)\]]| ?- )")
_SEVERAL_LETTERS = re.compile(rf"{_LEAD_IN}[a-z]\W+(?:(?:or|and) \W*[a-z]\b|[a-z]\W*(?:$|,|or |and ))")  # "A, B or C"
_SECOND_THOUGHT = r"(?:wait|actually|i mean|correction|on second thoughts?|or rather|scratch that)\b"
_STATED_ANSWER = (
    rf"\b(?:answer(?: is|:)|correct (?:option|choice) is|{_SECOND_THOUGHT}(?:\W+it(?:'s| is))?)"
    r"\W*([a-z]|yes|no|true|false)(?![\w']|[ -]\w)"
)
_NEGATION = r"\b(?:not|no|never|cannot|neither|nor|without)\b|n't\b"
_NEGATED_JUST_BEFORE = (
    rf"(?:{_NEGATION}|\bnon-)[*_]*(?: (?:an?|the|in|at|to|be|really|very|so|too|quite|entirely|exactly))*[ *_\"']*$"
)
_NEGATION_REACH = 40  # characters before the answer in which that is sought
_NEGATED_JUST_AFTER = r"[*_\"']* (?:is|are|was|were)(?: not\b|n't\b| wrong\b| incorrect\b)"
_IDEOGRAPHS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD = rf"[{_IDEOGRAPHS}]+|[^\W\d_{_IDEOGRAPHS}]{{3,}}"
_COMMON_WORDS = frozenset(
    "about all also and any are been but can cannot could did didn does doesn don for from had has have her "  # noqa: SIM905
    "him his how into isn its just may must never not our please she should than that the their them then there "
    "these they this those was were what when which who will with without won would yes you your".split()
)


class GivesAnswer(Check, kw_only=True):
    """The answer gives this number, letter, yes or no, label or JSON, or has the key words of this longer text."""

    example = "{gives_answer: Paris, labels: [Paris, Lyon]}"
    value: Unparsed
    labels: list[str] = []
    any_item: bool = False

    def __post_init__(self) -> None:
        if self.any_item:
            listed = list_in(self.value) if isinstance(self.value, str) else None
            self.value = [as_text(item) for item in as_list(listed or self.value)]
        else:
            self.value = as_text(self.value)
        require_text(*as_list(self.value))

    def grade(self, text: str, context: Context) -> Grade:
        grades = [self._grade_one(expected.strip(), text, context) for expected in as_list(self.value)]
        return next((grade for grade in grades if grade.status == "pass"), grades[0])

    def _grade_one(self, expected: str, text: str, context: Context) -> Grade:
        wanted = _folded(expected).rstrip(".!") or expected
        if structure_in(expected) is not None:
            return JsonPath(path="$", equals=expected).grade(text, context)
        if number := _number_check(expected):
            grade = number.grade(text, context)
            return _unless_other_amount(expected, text) if grade.status == "pass" else grade
        if wanted in _OPPOSITES or re.fullmatch("[a-z]", wanted):
            return _opens_with(wanted, expected, text)
        if count_words(expected) <= SHORT_WORDS or _folded(expected) in map(_folded, self.labels):
            return _names(wanted, text, self.labels)
        return _has_key_words(expected, text, as_text(context.case.fields.get("input")))


def _names(wanted: str, text: str, labels: list[str]) -> Grade:
    def has(part: str, whole: str) -> bool:
        return Contains(value=[part], whole_words=True).around(part, whole) is not None

    answer = _folded(text)
    found = f"found {quoted(text)}"
    if not has(wanted, answer):
        return fail(f"expected the answer {quoted(wanted)}, {found}")
    before, _, after = answer.partition(wanted)
    if _is_denied(before, after):
        return fail(f"expected the answer {quoted(wanted)} and not its denial, {found}")
    for label in map(_folded, labels):
        # "spam" is in the right answer "not spam", so there it counts only in the rest of the text.
        rest = answer.replace(wanted, " ") if label.rstrip(".!") in wanted else answer
        if label and has(label, rest):
            return fail(f"expected the answer {quoted(wanted)} alone, but it also has {quoted(label)}")
    return PASS


def names_label(label: str, text: str, labels: list[str]) -> bool:
    """Whether a sentence names this label and no other, and neither denies nor asks anything."""
    wanted = _folded(label)
    if _names(wanted, text, labels).status != "pass":
        return False
    return not re.search(rf"{_NEGATION}|\?|\b(?:whether|if|or)\b", _folded(text).replace(wanted, " "))


def _folded(text: str) -> str:
    return comparable(text, ignore_case=True, exact=False).strip()


def _number_check(expected: str) -> Number | None:
    if re.match(r"0\d", expected):  # a code such as 02134, whose zero counts
        return None
    try:
        return Number(value=expected)
    except UsageError:
        return None


def _is_denied(before: str, after: str) -> bool:
    return bool(re.search(_NEGATED_JUST_BEFORE, before[-_NEGATION_REACH:]) or re.match(_NEGATED_JUST_AFTER, after))


def _unless_other_amount(expected: str, text: str) -> Grade:
    """The answer has the right number, but may deny it or give it in another currency."""
    wanted, given = (set(re.findall(f"[{CURRENCY_SIGNS}]", _folded(each))) for each in (expected, text))
    if wanted and given and wanted.isdisjoint(given):
        return fail(f"expected {quoted(expected)}, found another currency in {quoted(text)}")
    start, end, _ = numerals_in(text)[-1]
    if _is_denied(re.sub(f"[{CURRENCY_SIGNS}]$", "", _folded(text[:start])), text[end:].lower()):
        return fail(f"expected the answer {quoted(expected)} and not its denial, found {quoted(text)}")
    return PASS


def _opening_word(text: str) -> str | None:
    match = _OPENING_WORD.match(_folded(text))
    return match[1] if match else None


def _opens_with(wanted: str, expected: str, text: str) -> Grade:
    if (stated := re.findall(_STATED_ANSWER, _folded(text))) and stated[-1] != wanted:
        return fail(f"expected the answer {quoted(expected)}, but it ends on {quoted(stated[-1])}: {quoted(text)}")
    if _opening_word(text) == wanted and not _SEVERAL_LETTERS.match(_folded(text)):
        return PASS
    return fail(f"expected the answer to open with {quoted(expected)}, found {quoted(text)}")


def _key_words(folded: str) -> dict[str, str]:
    """Each word that carries meaning, by its stem. In scripts without spaces, pairs of characters stand for words."""
    found: dict[str, str] = {}
    for word in pattern(_WORD).findall(folded):
        if pattern(f"[{_IDEOGRAPHS}]").match(word):
            found |= {word[at : at + 2]: word[at : at + 2] for at in range(max(1, len(word) - 1))}
        elif word not in _COMMON_WORDS:
            found[word.removesuffix("s")[:_STEM_LETTERS]] = word
    return found


def _denies(folded: str, stems: Iterable[str]) -> bool:
    """Whether a clause that has one of these words is negated."""
    clauses = re.split(r"[.!?;:,\n]|\bbut\b", folded)
    return any(re.search(_NEGATION, clause) and not _key_words(clause).keys().isdisjoint(stems) for clause in clauses)


def _has_key_words(expected: str, text: str, question: str) -> Grade:
    wanted = _folded(expected)
    answer = _folded(text)
    found = f"found {quoted(text)}"
    every_word = _key_words(wanted)
    numbers = numbers_in(expected)
    # An answer that only repeats the question says nothing.
    asked = _key_words(_folded(question))
    needed = {stem: word for stem, word in every_word.items() if stem not in asked} or every_word
    if not (needed or numbers):
        return PASS if wanted.rstrip(".!") in answer else fail(f"expected {quoted(expected)}, {found}")
    if not set(numbers) <= set(numbers_in(text)):
        return fail(f"expected every number of {quoted(expected)}, {found}")
    opening = _opening_word(expected)
    is_opposite = opening in _OPPOSITES and _opening_word(text) == _OPPOSITES[opening]
    said = _key_words(answer)
    missing = [word for stem, word in needed.items() if stem not in said]
    share = 1 - len(missing) / len(needed) if needed else 1
    if share < (1 if len(needed) <= _FEW_KEY_WORDS else _SHARE_OF_KEY_WORDS):
        return Grade("fail", f"expected the key words of {quoted(expected)}, {found}; missing: {some(missing)}", share)
    if is_opposite or _denies(wanted, every_word) != _denies(answer, every_word):
        return fail(f"expected {quoted(expected)}, but one denies what the other says; {found}")
    return Grade("pass", "", share)
