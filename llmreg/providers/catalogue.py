"""litellm's table of prices and capabilities, read without importing litellm."""

import mmap
from datetime import date
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec

NOTICE_DAYS = 90
RESPONSES_PREFIX = "responses/"  # as in openai/responses/NAME, which asks for that API


@cache
def _table() -> dict[str, msgspec.Raw]:
    spec = find_spec("litellm")
    assert spec and spec.origin
    path = Path(spec.origin).with_name("model_prices_and_context_window_backup.json")
    with path.open("rb") as file:  # mapping its megabytes is quicker than reading them
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return msgspec.json.decode(content, type=dict[str, msgspec.Raw])


@cache
def entry(model: str) -> dict[str, Any]:
    """What is known of a model, or nothing. An alias gives its target's entry, with `alias_of` added."""
    model = model.replace(f"/{RESPONSES_PREFIX}", "/")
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


def provider_of(model: str) -> str:
    prefix, slash, _ = model.partition("/")
    return prefix if slash else str(entry(model).get("litellm_provider", ""))


def retirement_date(model: str, today: date) -> date | None:
    """None unless it is past or near."""
    try:
        retires = date.fromisoformat(entry(model)["deprecation_date"])
    except (KeyError, ValueError):
        return None
    return retires if (retires - today).days <= NOTICE_DAYS else None


def retirement_notice(model: str, today: date) -> str | None:
    """A warning for a model that its provider has retired, or soon will."""
    if not (retires := retirement_date(model, today)):
        return None
    tense = "is to be retired" if retires > today else "was due to be retired"
    return f"{model} {tense} on {retires}, according to litellm's table. Move to a newer model."
