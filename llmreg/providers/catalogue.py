"""litellm's table of prices and capabilities, read without importing litellm."""

import mmap
import re
from datetime import date
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypedDict, cast

import msgspec

NOTICE_DAYS = 90
RESPONSES_PREFIX = "responses/"  # as in openai/responses/NAME, which asks for that API
_NOT_MODELS = ("sample_spec", "fallback_generalizations")
_MODEL_NAME = re.compile(r"[ !#-\[\]-~]+")  # printable ASCII that JSON need not escape, as every name in the table is


def table_file() -> Path:
    spec = find_spec("litellm")
    assert spec and spec.origin
    return Path(spec.origin).with_name("model_prices_and_context_window_backup.json")


def _listed(*names: str) -> dict[str, dict[str, Any]]:
    """The rest of the table's megabytes are skipped, and never copied or kept."""
    wanted = TypedDict("wanted", dict.fromkeys(names, dict[str, Any]), total=False)  # type: ignore[misc]
    with table_file().open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return cast(dict[str, dict[str, Any]], msgspec.json.decode(content, type=wanted))


@cache
def entry(model: str) -> dict[str, Any]:
    """What is known of a model, or nothing. An alias gives its target's entry, with `alias_of` added."""
    model = model.replace(f"/{RESPONSES_PREFIX}", "/")
    provider, _, bare = model.partition("/")
    names = [name for name in (model, bare) if _MODEL_NAME.fullmatch(name) and name not in _NOT_MODELS]
    listed = _listed(*names)
    for name in names:
        if (found := listed.get(name)) is None:
            continue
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
