"""Nearness in meaning."""

from typing import Literal

from llmreg.checks import services
from llmreg.checks.base import Check, Context, Grade, Needs, Resources, Syntax, require_text
from llmreg.checks.contradiction import find_contradiction
from llmreg.checks.jury import JuryCheck
from llmreg.checks.quantities import find_changed_number
from llmreg.core.convert import Rate
from llmreg.core.text import quoted
from llmreg.providers.embedding import cosine

_JURY = JuryCheck()
_NO_CONTRADICTION = (
    "The answer does not contradict the expected block. It fails if it negates or reverses a point that the expected "
    "block makes, changes a number or a name, only asks about the point, declines to make it, or is on another "
    "subject. Wording, language and extra detail do not matter."
)


class Similar(Check, kw_only=True):
    """The answer is near `expected` (or `to`) in meaning, does not contradict it, and changes none of its numbers."""

    example = "similar: {to: The account was closed., threshold: 0.6}"
    syntax = Syntax(
        main="to",
        main_is_optional=True,
        fraction_sets="threshold",
        from_case={"to": "expected"},
        required_from_case=("to",),
    )
    to: str
    threshold: Rate = 0.5
    contradictions: Literal["local", "judges", "ignore"] = "local"

    def __post_init__(self) -> None:
        require_text(self.to.strip())

    def needs(self, resources: Resources) -> Needs:
        model = resources.embedder()
        facts = {"embeddings": model.name, "threshold": self.threshold}
        if self.contradictions == "judges":
            jury = _JURY.needs(resources)
            return Needs(endpoints=(model, *jury.endpoints), facts={**facts, **jury.facts})
        if self.contradictions == "local":
            return Needs(endpoints=(model, resources.entailment), facts=facts)
        return Needs(endpoints=(model,), facts=facts)

    async def grade(self, text: str, context: Context) -> Grade:
        score = round(cosine(*await services.embeddings([text, self.to])), 4) if text.strip() else 0.0
        # A forecast has no embeddings to go by, and must count the judges' calls.
        if self.contradictions == "judges" and services.is_forecast():
            return await self._ask_judges(text, context)
        if score < self.threshold:
            wanted = f"expected a similarity of {self.threshold:g} or more to {quoted(self.to)}"
            return Grade("fail", f"{wanted}, found {score:.2f} for {quoted(text)}", score)
        if self.contradictions == "ignore" or not text.strip():
            return Grade("pass", "", score)
        # A wrong answer scores 0, or its likeness would lift the averages that thresholds and scorecards go by.
        if change := find_changed_number(text, self.to):
            return Grade("fail", change, 0.0)
        if self.contradictions == "judges":
            verdict = await self._ask_judges(text, context)
            return verdict._replace(score=score if verdict.status == "pass" else 0.0)
        if contradiction := await find_contradiction(text, self.to):
            return Grade("fail", contradiction, 0.0)
        return Grade("pass", "", score)

    async def _ask_judges(self, text: str, context: Context) -> Grade:
        return await _JURY.ask(_NO_CONTRADICTION, {"expected": self.to, "answer": text}, context)
