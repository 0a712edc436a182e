"""Checks on what the retriever returned. No model is involved."""

import math

from llmreg.checks.base import (
    Check,
    Context,
    Grade,
    Syntax,
    reaches,
)
from llmreg.core.cells import names_in
from llmreg.core.convert import Amount, AtLeastOne, Rate, Unparsed, convert
from llmreg.core.errors import SampleError, UsageError
from llmreg.core.text import some


class _Retrieval(Check, kw_only=True):
    syntax = Syntax(main="min", from_case={"relevant": "relevant"}, required_from_case=("relevant",))
    stage = "retrieval"
    reads_answer = False
    min: Rate
    k: AtLeastOne | None = None
    relevant: Unparsed

    def __post_init__(self) -> None:
        relevant = self.relevant
        if isinstance(relevant, str):  # a spreadsheet's cell
            has_gains = relevant.startswith("{") and ":" in relevant
            relevant = convert(relevant, dict[str, Amount], "", "relevant") if has_gains else names_in(relevant)
        if not isinstance(relevant, dict):
            relevant = {name.strip(): 1 for name in convert(relevant, list[str], "", "relevant") if name.strip()}
        gains = convert(relevant, dict[str, Amount], "", "relevant")
        self.relevant = {name: gain for name, gain in gains.items() if gain}
        if not self.relevant:
            raise UsageError("'relevant' names no document", "List the ids that should be retrieved.")

    def measure(self, gains: list[float]) -> float:
        """`gains` is the relevance of each retrieved document, in rank order."""
        raise NotImplementedError

    def grade(self, text: str, context: Context) -> Grade:
        if context.transcript.retrieved is None:
            raise SampleError(
                "the target returned no 'retrieved', so it is not known which documents it found. "
                "Have it return their ids under that key, best first"
            )
        ranking = [document.id for document in context.transcript.retrieved][: self.k]
        unclaimed = dict(self.relevant)  # a repeated document takes up its rank, but gains nothing more
        score = self.measure([unclaimed.pop(name, 0) for name in ranking])
        if reaches(score, self.min):
            return Grade("pass", "", score)
        missed = some([name for name in self.relevant if name not in ranking]) or "nothing"
        found = f"found {score:.4g}; retrieved {some(ranking, 5) or 'nothing'}; missed {missed}"
        depth = f" in the top {self.k}" if self.k else ""
        return Grade("fail", f"expected {self.min:g} or more{depth}, {found}", score)


class Recall(_Retrieval, kw_only=True):
    """The share of the case's `relevant` documents that are in the top `k`."""

    example = "recall: {k: 5, min: 0.8}"

    def measure(self, gains: list[float]) -> float:
        return sum(gain > 0 for gain in gains) / len(self.relevant)


class Precision(_Retrieval, kw_only=True):
    """The share of the top `k` places that hold a relevant document."""

    example = "precision: {k: 5, min: 0.4}"

    def measure(self, gains: list[float]) -> float:
        return sum(gain > 0 for gain in gains) / (self.k or len(gains) or 1)


class HitRate(_Retrieval, kw_only=True):
    """1 if any relevant document is in the top `k`, else 0."""

    example = "hit_rate: {k: 3}"
    min: Rate = 1

    def measure(self, gains: list[float]) -> float:
        return float(any(gains))


class Mrr(_Retrieval, kw_only=True):
    """One over the rank of the first relevant document in the top `k`."""

    example = "mrr: {min: 0.5}"

    def measure(self, gains: list[float]) -> float:
        return next((1 / rank for rank, gain in enumerate(gains, 1) if gain), 0.0)


class Ndcg(_Retrieval, kw_only=True):
    """Discounted gain of the top `k`, as a share of the best possible. `relevant` may map ids to gains."""

    example = "ndcg: {k: 10, min: 0.7}"

    def measure(self, gains: list[float]) -> float:
        def discounted(ranked: list[float]) -> float:
            return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(ranked, 1))

        return discounted(gains) / discounted(sorted(self.relevant.values(), reverse=True)[: self.k])
