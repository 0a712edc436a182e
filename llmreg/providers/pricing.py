"""From a model's name and a count of tokens to dollars."""

import re
from functools import cache
from typing import NamedTuple

from llmreg.core.convert import Amount
from llmreg.core.types import Options
from llmreg.formats.base import TokenUsage
from llmreg.providers import catalogue

BYTES_PER_TOKEN = 4  # in typical text. No token is shorter than one byte

UNLISTED_OUTPUT_TOKENS = 16_384  # what a spending limit allows for, where neither the request nor the table has a limit
_LONG_CONTEXT = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")
_TIER_NAMES = {"fast": "priority"}  # OpenAI takes both words, and the table has one


class Price(Options, kw_only=True):
    """Dollars for a million tokens."""

    input: Amount
    output: Amount = 0


class _Rates(NamedTuple):
    """Dollars for one token."""

    input: float
    output: float
    cache_read: float
    cache_written: float


def cost_of(model: str, usage: TokenUsage, price: Price | None = None) -> float | None:
    """Dollars for one call: at the suite's own price, or as the provider billed it, or by litellm's table.

    It is None for a model with no known price.
    """
    if price:
        return (usage.tokens_in * price.input + usage.tokens_out * price.output) / 1e6
    if usage.cost is not None:
        return usage.cost
    length = next((suffix for size, suffix in _long_context_suffixes(model) if usage.tokens_in > size), "")
    rates = _rates(model, length, usage.service_tier)
    if rates is None:
        return None
    return (
        max(0, usage.tokens_in - usage.cache_read - usage.cache_written) * rates.input
        + usage.cache_read * rates.cache_read
        + usage.cache_written * rates.cache_written
        + usage.tokens_out * rates.output
    )


@cache
def _long_context_suffixes(model: str) -> list[tuple[int, str]]:
    matches = (_LONG_CONTEXT.fullmatch(key) for key in catalogue.entry(model))
    return sorted(((int(match[2]) * 1000, match[1]) for match in matches if match), reverse=True)


@cache
def _rates(model: str, length: str, service_tier: str) -> _Rates | None:
    listed = catalogue.entry(model)
    if "input_cost_per_token" not in listed:
        return None
    tier = _TIER_NAMES.get(service_tier.lower(), service_tier.lower())

    def rate(name: str, otherwise: float = 0) -> float:
        keys = (f"{name}{length}_{tier}", f"{name}{length}", f"{name}_{tier}", name)
        return float(next((listed[key] for key in keys if listed.get(key) is not None), otherwise))

    reading = rate("input_cost_per_token")
    return _Rates(
        reading,
        rate("output_cost_per_token"),
        rate("cache_read_input_token_cost", reading),
        rate("cache_creation_input_token_cost", reading),
    )
