"""litellm's table of prices and capabilities, read without importing litellm."""

import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec

_LONG_CONTEXT = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


@cache
def _table() -> dict[str, msgspec.Raw]:
    spec = find_spec("litellm")
    assert spec and spec.origin
    path = Path(spec.origin).with_name("model_prices_and_context_window_backup.json")
    return msgspec.json.decode(path.read_bytes(), type=dict[str, msgspec.Raw])


@cache
def entry(model: str) -> dict[str, Any]:
    """What is known of a model, or nothing. An alias gives its target's entry, with `alias_of` added."""
    provider, _, bare = model.partition("/")
    for name in (model, bare):
        if name not in _table() or name in ("sample_spec", "fallback_generalizations"):
            continue
        found: dict[str, Any] = msgspec.json.decode(_table()[name])
        if "alias_of" in found:
            found = entry(found["alias_of"]) | found
        if name == model or found.get("litellm_provider", "").startswith(provider):
            return found
    return {}


@cache
def _long_context_tiers(model: str) -> list[tuple[int, str]]:
    matches = (_LONG_CONTEXT.fullmatch(key) for key in entry(model))
    return sorted(((int(match[2]) * 1000, match[1]) for match in matches if match), reverse=True)


def cost(model: str, tokens_in: int, tokens_out: int, cache_read: int = 0, cache_written: int = 0) -> float | None:
    """Dollars for one call, or None for a model with no listed price."""
    prices = entry(model)
    if "input_cost_per_token" not in prices:
        return None
    tier = next((suffix for size, suffix in _long_context_tiers(model) if tokens_in > size), "")

    def rate(name: str, otherwise: float = 0) -> float:
        return float(prices.get(name + tier, prices.get(name, otherwise)))

    reading = rate("input_cost_per_token")
    return (
        (tokens_in - cache_read - cache_written) * reading
        + cache_read * rate("cache_read_input_token_cost", reading)
        + cache_written * rate("cache_creation_input_token_cost", reading)
        + tokens_out * rate("output_cost_per_token")
    )
