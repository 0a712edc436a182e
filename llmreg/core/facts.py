"""The facts of a target's setup, as reports and baselines may hold them."""

import json

from llmreg.core.secret_search import KeySearch
from llmreg.core.secrets import redact
from llmreg.core.text import to_json


def public_facts(facts: dict[str, str]) -> dict[str, str]:
    """With their keys masked, and learnt. It works on the text, so a stored fact is masked just as today's is."""
    search = KeySearch()
    masked = {name: _masked(name, value, search) for name, value in facts.items()}
    redact.learn(search.found)
    return {name: redact(value) for name, value in masked.items()}


def _masked(name: str, value: str, search: KeySearch) -> str:
    if name in ("URL", "endpoint"):
        return search.url(value)
    if name == "simulator":
        return search.text(value)
    if name not in ("request body", "parameters", "command"):
        return value
    try:
        data = json.loads(value)
    except ValueError:
        return search.text(value)
    masked = search.arguments(data) if name == "command" else search.data(data)
    return value if masked == data else to_json(masked)
