"""A model as a suite describes it."""

import re
from typing import Any, Literal

from llmreg.core.errors import UsageError
from llmreg.providers.endpoint import Limits
from llmreg.providers.pricing import Price

_RESERVED_PARAMS = ("model", "messages", "stream", "n", "api_key", "api_base", "base_url", "timeout", "mock_response")


class ModelSpec(Limits, kw_only=True):
    model: str
    api_base: str | None = None
    api_key_env: str | None = None
    params: dict[str, Any] = {}
    transport: Literal["auto", "litellm"] = "auto"
    price: Price | None = None

    def __post_init__(self) -> None:
        for name in self.params:
            if name in _RESERVED_PARAMS:
                raise UsageError(f"'{name}' cannot be set under 'params'", "llmreg sets it; remove it.")
        if not isinstance(self.params.get("extra_headers") or {}, dict):
            raise UsageError("'extra_headers' must be a mapping of names to values")
        if self.api_base is not None:
            require_url(self.api_base, "api_base")
        if self.api_key_env and not re.fullmatch(r"[A-Za-z_]\w{0,63}", self.api_key_env):
            raise UsageError("'api_key_env' must be a variable's name, not the key", "Put the key itself in .env.")


def require_url(url: str, key: str) -> None:
    if not re.match(r"https?://[^\s/\[\]]+(/|$)|https?://\[[\da-fA-F:.]+\]", url):
        raise UsageError(f"'{key}' must be a URL that starts with http:// or https://")
