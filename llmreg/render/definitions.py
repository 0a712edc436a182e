"""A check's stored definition, in words."""

import json
from collections.abc import Iterator
from typing import Any

from llmreg.checks import KINDS
from llmreg.core.text import as_text
from llmreg.results.definition import read_definition

# What a definition holds beside the check's own options.
_FACTS = {
    "protocol": "version of llmreg's instructions to the judges",
    "version": "version of the preset",
    "code": "hash of its code",
    "extract": "applied to what this pattern extracts",
    "scope": "applied to",
    "turn": "on turn",
    "strict": "one failing sample fails the run",
    "variables": "given the variables",
}


def definition_in_words(stored: str) -> str:
    """What the check demands, then a line for each of its settings."""
    kind, options = read_definition(stored)
    if kind not in KINDS:
        return stored
    check = KINDS[kind]
    meaning = str(check.__doc__).partition("\n")[0].replace("`", "")
    settings = options if isinstance(options, dict) else {check.syntax.main or "value": options}
    facts = {_FACTS.get(name, name): value for name, value in json.loads(stored).items() if name != kind}
    return "\n".join([f"{kind}: {meaning}", *_lines(settings), *_lines(facts)])


def _lines(settings: dict[str, Any]) -> Iterator[str]:
    for name, value in settings.items():
        if isinstance(value, bool):
            yield f"  {name}: {'yes' if value else 'no'}"
        elif value is not None:
            yield f"  {name}: {as_text(value)}"
