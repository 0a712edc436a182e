"""Reading a check's definition, which reports and baselines store as JSON text and compare byte for byte."""

import json
from typing import Any, NamedTuple


class Definition(NamedTuple):
    kind: str  # as in the suite file, such as "contains" or "judge"
    options: Any  # the value of the main option alone, or a mapping of all the options

    @property
    def compares_with_baseline(self) -> bool:
        return self.kind == "not_worse"


def read_definition(stored: str) -> Definition:
    """The first key names the kind of check. A person's label is defined in plain words, and has no kind."""
    try:
        described = json.loads(stored)
    except ValueError:
        described = None
    if not isinstance(described, dict) or not described:
        return Definition("", stored)
    return Definition(*next(iter(described.items())))
