"""Nearness in wording to a reference text: edit distance, ROUGE and BLEU."""

import math
import re
from collections import Counter

from llmreg.checks.base import PASS, Check, Context, Grade, Syntax, fail, reaches, require_text
from llmreg.core.convert import AtLeastOne, Count, Rate
from llmreg.core.plaintext import comparable
from llmreg.core.text import count, quoted

_SYNTAX = Syntax(main="to", main_is_optional=True, from_case={"to": "expected"}, required_from_case=("to",))
_SCORED_SYNTAX = _SYNTAX._replace(fraction_sets="threshold")
_BLEU_LONGEST_RUN = 4
_BLEU_FLOOR = 1e-7  # stands in for a precision of 0, which would make the whole score 0
# The Penn Treebank's rules, in order: each pattern is replaced so that white space parts the tokens.
_TREEBANK = (
    (r'(^|[ (\[{<])"', r"\1 `` "),
    (r'"', " '' "),
    (r"\.\.\.|[:,](?!\d)|[;@#$%&]", r" \g<0> "),
    (r"([^.])(?<!\b[a-z]\.[a-z])\.([\])}>'\s]*)$", r"\1 .\2"),
    (r"[?!\][(){}<>]|--|$", r" \g<0> "),
    (r"([^'])' ", r"\1 ' "),
    (r"('s|'m|'d|'ll|'re|'ve|n't) ", r" \1 "),
    (r"\b(can(?=not\b)|gim(?=me\b)|gon(?=na\b)|got(?=ta\b)|lem(?=me\b)|wan(?=na ))", r"\1 "),
)


class EditDistance(Check, kw_only=True):
    """At most `max` characters must be added, removed or replaced to make the answer `to` (or `expected`)."""

    example = "edit_distance: {to: Hello world, max: 3}"
    syntax = _SYNTAX
    to: str
    max: Count = 5
    ignore_case: bool = False
    exact: bool = False

    def grade(self, text: str, context: Context) -> Grade:
        from rapidfuzz.distance import Levenshtein

        texts = [comparable(each, self.ignore_case, self.exact) for each in (text, self.to)]
        answer, wanted = texts if self.exact else map(str.strip, texts)
        if Levenshtein.distance(answer, wanted, score_cutoff=self.max) <= self.max:
            return PASS
        return fail(f"expected at most {count(self.max, 'edit')} from {quoted(self.to)}, found {quoted(text)}")


class Rouge(Check, kw_only=True):
    """The ROUGE-N F1 score against `to` (or `expected`) reaches `threshold`."""

    example = "rouge: {to: The cat sat on the mat., threshold: 0.6}"
    syntax = _SCORED_SYNTAX
    to: str
    threshold: Rate = 0.75
    n: AtLeastOne = 1
    exact: bool = False

    def __post_init__(self) -> None:
        require_text(self.to.strip())

    def grade(self, text: str, context: Context) -> Grade:
        found, wanted = (_runs(_treebank(comparable(each, True, self.exact)), self.n) for each in (text, self.to))
        shared = (found & wanted).total()
        score = 2 * shared / (found.total() + wanted.total()) if shared else 0.0
        return _scored(f"ROUGE-{self.n}", score, self.threshold, self.to, text)


class Bleu(Check, kw_only=True):
    """The BLEU-4 score against `to` (or `expected`), which may be a list, reaches `threshold`."""

    example = "bleu: {to: The cat sat on the mat., threshold: 0.4}"
    syntax = _SCORED_SYNTAX
    to: list[str]
    threshold: Rate = 0.5
    exact: bool = False

    def __post_init__(self) -> None:
        require_text(*map(str.strip, self.to))

    def grade(self, text: str, context: Context) -> Grade:
        words, *references = (comparable(each, True, self.exact).split() for each in (text, *self.to))
        return _scored("BLEU", _bleu(words, references) if words else 0.0, self.threshold, self.to[0], text)


def _bleu(words: list[str], references: list[list[str]]) -> float:
    precisions = []
    for length in range(1, min(_BLEU_LONGEST_RUN, len(words)) + 1):
        runs = _runs(words, length)
        shared = max((runs & _runs(reference, length)).total() for reference in references)
        precisions.append(shared / runs.total() or _BLEU_FLOOR)
    nearest_length = min(map(len, references), key=lambda length: (abs(length - len(words)), length))
    brevity_penalty = min(1.0, math.exp(1 - nearest_length / len(words)))
    return brevity_penalty * math.pow(math.prod(precisions), 1 / len(precisions))


def _treebank(text: str) -> list[str]:
    text = " ".join(text.split())
    for pattern, replacement in _TREEBANK:
        text = re.sub(pattern, replacement, text)
    return text.split()


def _runs(words: list[str], length: int) -> Counter[tuple[str, ...]]:
    return Counter(tuple(words[start : start + length]) for start in range(len(words) - length + 1))


def _scored(metric: str, score: float, threshold: float, reference: str, text: str) -> Grade:
    if reaches(score, threshold):
        return Grade("pass", score=score)
    wanted = f"expected a {metric} of {threshold:g} or more against {quoted(reference)}"
    return Grade("fail", f"{wanted}, found {score:.2f} for {quoted(text)}", score)
