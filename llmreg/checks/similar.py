"""Nearness in meaning."""

from llmreg.checks import services
from llmreg.checks.base import Check, Context, Grade, Needs, Resources, Syntax, require_text
from llmreg.core.convert import Rate
from llmreg.core.text import quoted
from llmreg.providers.embedding import cosine


class Similar(Check, kw_only=True):
    """The answer's cosine similarity to `expected` (or to `to`) reaches `threshold`. Weak on negation and numbers."""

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

    def __post_init__(self) -> None:
        require_text(self.to.strip())

    def needs(self, resources: Resources) -> Needs:
        model = resources.embedder()
        return Needs(endpoints=(model,), facts={"embeddings": model.name, "threshold": self.threshold})

    async def grade(self, text: str, context: Context) -> Grade:
        score = round(cosine(*await services.embeddings([text, self.to])), 4) if text.strip() else 0.0
        if score >= self.threshold:
            return Grade("pass", "", score)
        wanted = f"expected a similarity of {self.threshold:g} or more to {quoted(self.to)}"
        return Grade("fail", f"{wanted}, found {score:.2f} for {quoted(text)}", score)
