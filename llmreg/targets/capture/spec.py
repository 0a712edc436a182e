"""The keys of a target whose model calls can be captured."""

import re
from typing import Any

from llmreg.core.convert import convert
from llmreg.core.errors import UsageError
from llmreg.core.typeinfo import Unparsed
from llmreg.providers.pricing import Price
from llmreg.targets.application import ApplicationSpec


class CaptureSpec(ApplicationSpec, kw_only=True):
    capture: bool = False
    price: Unparsed = None  # one for every model, or one for each by its name
    volatile: list[str] = []

    def __post_init__(self) -> None:
        if not self.capture and (self.price is not None or self.volatile):
            raise UsageError(
                "'price' and 'volatile' apply only where llmreg sees the application's model calls",
                "Set 'capture: true', or remove them.",
            )
        for pattern in self.volatile:
            try:
                matches_nothing = re.compile(pattern).fullmatch("")
            except re.error as error:
                raise UsageError(f"bad regex '{pattern}' under 'volatile': {error}") from None
            if matches_nothing:
                raise UsageError(f"the regex '{pattern}' under 'volatile' matches empty text", "Use + in place of *.")
        self.price = _prices(self.price)

    def price_of(self, model: str) -> Price | None:
        """`model` has its provider's prefix, which the suite may leave out."""
        names = (model, model.partition("/")[2], "")
        return next((self.price[name] for name in names if name in self.price), None)


def _prices(written: Any) -> dict[str, Price]:
    if written is None:
        return {}
    if isinstance(written, dict) and written and all(isinstance(each, dict) for each in written.values()):
        return convert(written, dict[str, Price], "", "price")
    return {"": convert(written, Price, "", "price")}
