"""What `llmreg init --from` makes of a team's spreadsheet."""

import re
from collections import Counter
from pathlib import Path

from llmreg.core.errors import UsageError
from llmreg.core.shape import is_json, layouts
from llmreg.core.text import as_text
from llmreg.suite.cases import CASE_KEYS
from llmreg.suite.rows import read_rows

# Words that mark a column's header, the surest first.
_INPUT_WORDS = ("input", "question", "prompt", "query", "message", "request", "text")
_EXPECTED_WORDS = ("expected", "ideal", "correct", "gold", "reference", "answer", "label", "output", "response")
_SIDE_COLUMNS = ("id", "no", "number", "type", "category", "note", "notes", "source", "length")  # as a last word


class Sheet:
    def __init__(self, path: Path) -> None:
        rows = [row for _, row in read_rows(path, {*CASE_KEYS, *_INPUT_WORDS, *_EXPECTED_WORDS})]
        if not rows:
            raise UsageError("the file has no rows under its header", where=str(path))
        cells = {name: [text for row in rows if (text := as_text(row.get(name)))] for name in rows[0]}
        free = [name for name in cells if name in ("input", "expected") or name not in CASE_KEYS]
        self.path, self.expected = path, _column(free, _EXPECTED_WORDS)
        # A row number is no input, even under a header such as "Question no.".
        texts = [n for n in free if n != self.expected and (n == "input" or not all(map(str.isdecimal, cells[n])))]
        if not texts:
            raise UsageError(
                f"no column holds the input; there are: {', '.join(cells)}", "Name one 'input'.", str(path)
            )
        self.input = _column(texts, _INPUT_WORDS) or max(texts, key=lambda name: sum(map(len, cells[name])))
        names = {"input": self.input, "expected": self.expected}
        self.columns = {ours: theirs for ours, theirs in names.items() if theirs not in (None, ours)}
        self.has_smoke_cases = any("smoke" in cell for cell in cells.get("tags", ()))
        self._answers = cells.get(self.expected or "", [])

    def checks(self, has_judge: bool) -> list[str]:
        """Lines of YAML, with checks that the team's own expected answers would pass."""
        if not self._answers:
            return ["min_chars: 1"]
        if has_judge:
            return [self._layout_check(), "judge: {preset: matches_expected}"]
        if literal := self._literal_check():
            return [self._layout_check(), literal]
        hints = ["# To check the meaning too, add one of these:", "# - judge: {preset: matches_expected}"]
        return [self._layout_check(), *hints, "# - similar: true"]

    def summary(self, has_judge: bool) -> str:
        sent = f"The column '{self.input}' is sent to the model"
        if not self._answers:
            return f"{sent}. No column holds expected answers, so ANY answer passes until you add checks."
        if has_judge or self._literal_check():
            return f"{sent}, and its answer is held to '{self.expected}'."
        return f"{sent}. With no judge, ONLY the layout of '{self.expected}' is checked, not its meaning."

    def _layout_check(self) -> str:
        if all(map(is_json, self._answers)):
            return "json: true"
        layout, alike = Counter(layouts(answer)[0] for answer in self._answers if answer.strip()).most_common(1)[0]
        return (
            f"format: {layout}  # as the expected answers are" if alike >= 0.9 * len(self._answers) else "min_chars: 1"
        )

    def _literal_check(self) -> str | None:
        """For short answers. Where they are a few labels and one is part of another, only equality tells them apart."""
        distinct = {" ".join(re.findall(r"\w+", answer.casefold())) for answer in self._answers}
        if any(len(answer.split()) > 3 or is_json(answer) for answer in self._answers):
            return None
        if len(distinct) <= 10 and any(f" {a} " in f" {b} " for a in distinct for b in distinct - {a}):
            return '{name: answer, equals: "{{ expected }}", ignore_case: true}'
        return '{name: answer, contains: "{{ expected }}", ignore_case: true, whole_words: true}'


def _column(names: list[str], words: tuple[str, ...]) -> str | None:
    proper = [name for name in names if name.rpartition("_")[2] not in _SIDE_COLUMNS]
    fitting = (name for word in words for name in sorted(proper, key=len) if word in name.split("_"))
    return next(fitting, None)
