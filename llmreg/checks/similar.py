"""Nearness in meaning."""

from typing import Any

from llmreg.checks.base import Check, Context, Grade, Setting, require_text
from llmreg.checks.grading import together
from llmreg.core.convert import Rate, plain
from llmreg.core.text import quoted
from llmreg.providers.embedding import cosine
from llmreg.providers.endpoint import Endpoint
from llmreg.providers.meter import Meter


class Similar(Check, kw_only=True):
    """The answer's cosine similarity to `expected` (or to `to`) reaches `threshold`. Weak on negation and numbers."""

    example = "similar: {to: The account was closed., threshold: 0.6}"
    main_option, from_case, needs_from_case = "to", {"to": "expected"}, ("to",)
    waits = calls_models = True
    to: str
    threshold: Rate = 0.5

    def __post_init__(self) -> None:
        require_text(self.to.strip())

    @classmethod
    def option_for(cls, value: Any) -> str | None:
        return "threshold" if isinstance(plain(value), float) else super().option_for(value)

    def endpoints(self, setting: Setting) -> list[Endpoint]:
        return [setting.embedder()]

    def standard(self, setting: Setting) -> Any:
        return {"embeddings": setting.embedder().name, "threshold": self.threshold}

    async def grade_async(self, text: str, context: Context) -> Grade:
        score = 0.0
        if text.strip():
            meter, model = Meter(), context.setting.embedder()  # a text's embedding is the same for every sample
            first, second = await together(
                [context.broker.call(model, each, meter, "embedding") for each in (text, self.to)]
            )
            context.meter.others += meter.others
            score = round(cosine(first.vector, second.vector), 4)
        if score >= self.threshold:
            return Grade("pass", "", score)
        wanted = f"expected a similarity of {self.threshold:g} or more to {quoted(self.to)}"
        return Grade("fail", f"{wanted}, found {score:.2f} for {quoted(text)}", score)
