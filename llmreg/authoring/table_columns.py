"""Which columns of a team's file hold the input and the expected answer."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from llmreg.core.cells import structure_in
from llmreg.core.errors import UsageError, unknown
from llmreg.core.text import as_text
from llmreg.suite.cases import CASE_KEYS
from llmreg.suite.header import column_name
from llmreg.suite.rows import read_rows

NO_COLUMN = "none"
# Given a question and the possible answers, returns one of them.
Ask = Callable[[str, list[str]], str]

# Words that mark a column's header, the surest first.
_INPUT_WORDS = (
    "input", "inputs", "question", "prompt", "query", "message", "messages", "request", "utterance", "problem",
    "instruction", "text", "body",
)  # fmt: skip
_EXPECTED_WORDS = (
    "expected", "ideal", "correct", "gold", "golden", "truth", "truths", "reference", "target", "answer", "label",
    "output", "response",
)  # fmt: skip
# A header that ends in one of these describes another column, as "Question ID" and "reference_contexts" do.
_SIDE_ENDINGS = frozenset(
    "id ids no number type category note notes source length count style language lang date url link score "  # noqa: SIM905
    "context contexts tools calls topics metadata file".split()
)
# These mark what a model said or was told, and so neither a user's input nor the right answer.
_MODELS_OWN = frozenset(("actual", "generated", "predicted", "model", "bot", "llm", "current", "system", "wrong"))
# Columns of Inspect, DeepEval, Ragas and pydantic-evals that are neither.
_OTHER_TOOLS_COLUMNS = frozenset(
    "name choices sandbox setup comments evaluators rubrics multi_responses tools_called token_cost "  # noqa: SIM905
    "custom_column_key_values expectations persona_name synthesizer_name".split()
)


class Columns:
    """A file's rows, and what its columns are. Where the names do not tell, it asks, or stops if it cannot."""

    def __init__(self, path: Path, given_input: str | None, given_expected: str | None, ask: Ask | None) -> None:
        self.path, self._ask = path, ask
        given = [column_name(name) for name in (given_input, given_expected) if name]
        self.rows = [row for _, row in read_rows(path, {*CASE_KEYS, *_INPUT_WORDS, *_EXPECTED_WORDS, *given}, notes=[])]
        if not self.rows:
            raise UsageError("the file has no rows under its header", where=str(path))
        self.names = list(dict.fromkeys(name for row in self.rows for name in row))
        free = [name for name in self.names if self._may_be_chosen(name)]
        if given_expected:
            self.expected = None if given_expected == NO_COLUMN else self._named(given_expected)
        self.input = self._named(given_input) if given_input else self._find_input(free, given_expected)
        if not given_expected:
            self.expected = self._find_expected([name for name in free if name != self.input])

    def values(self, name: str | None) -> list[Any]:
        """Those that are not blank."""
        return [row[name] for row in self.rows if name in row and as_text(row[name]).strip()]

    def _named(self, name: str) -> str:
        for each in self.names:
            if name == each or column_name(name) == column_name(each):
                return each
        raise unknown("column", name, self.names, str(self.path))

    def _may_be_chosen(self, name: str) -> bool:
        words = _words(name)
        if name in ("input", "expected"):
            return name == "input" or bool(self.values(name))
        if name in CASE_KEYS or name in _OTHER_TOOLS_COLUMNS or not self.values(name):
            return False
        # In a Ragas file, `response` is what the application said.
        is_models_own = not _MODELS_OWN.isdisjoint(words) or (name == "response" and "user_input" in self.names)
        return words[-1] not in _SIDE_ENDINGS and not is_models_own

    def _find_input(self, free: list[str], given_expected: str | None) -> str:
        taken = [self.expected] if given_expected else _best_named(free, _EXPECTED_WORDS)
        # A row number is no input, even under a header such as "Question".
        texts = [
            name
            for name in free
            if name == "input" or (name not in taken and not all(as_text(v).isdecimal() for v in self.values(name)))
        ]
        found = _best_named(texts, _INPUT_WORDS) or [name for name in texts if not self._is_structured(name)]
        if len(found) == 1:
            return found[0]
        return self._settle("holds the input", found or self.names, "--input-column")

    def _find_expected(self, free: list[str]) -> str | None:
        found = _best_named(free, _EXPECTED_WORDS)
        if len(found) == 1:
            return found[0]
        # Any other column might hold them, as `category` does for a classifier.
        others = [n for n in self.names if n not in (self.input, *CASE_KEYS, *_OTHER_TOOLS_COLUMNS) and self.values(n)]
        if not (found or others):
            return None
        chosen = self._settle("holds the expected answer", [*(found or others), NO_COLUMN], "--expected-column")
        return None if chosen == NO_COLUMN else chosen

    def _is_structured(self, name: str) -> bool:
        return all(structure_in(as_text(value)) is not None for value in self.values(name))

    def _settle(self, role: str, choices: list[str], flag: str) -> str:
        if self._ask:
            return self._ask(f"Which column {role}?", choices)
        fix = f"Name it with {flag}: {', '.join(choices)}."
        raise UsageError(f"it is not clear which column {role}", fix, str(self.path))


def _words(name: str) -> list[str]:
    return column_name(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).split("_")


def _best_named(names: list[str], words: tuple[str, ...]) -> list[str]:
    """The columns that have the surest word. One that is just that word wins over those that add to it."""
    for word in words:
        if found := [name for name in names if word in _words(name)]:
            return [name for name in found if _words(name) == [word]] or found
    return []
