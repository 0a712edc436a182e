"""The parts of a suite that `llmreg init --from` works out from a team's file."""

import json
from collections import Counter

from llmreg.authoring.table_columns import Columns
from llmreg.checks.answer import SHORT_WORDS
from llmreg.checks.words import count_words
from llmreg.core.cells import structure_in
from llmreg.core.shape import is_json, layouts
from llmreg.core.text import as_text, some
from llmreg.suite.cases import CASE_KEYS
from llmreg.suite.rows import YAML

_MOST_LABELS = 20
_ROWS_OF_A_CLASSIFIER = 20  # with fewer, a class has too few cases for figures of its own
_USUAL_SHARE = 0.9  # of the expected answers that must share a layout for it to be checked
_LISTS_OF_ALTERNATIVES = ("target", "ideal", "ground_truths")  # as Inspect, OpenAI Evals and Ragas name them
_CHOICES = (
    "{% if choices %}\n{% for choice in choices %}\n{{ 'ABCDEFGHIJKLMNOPQRSTUVWXYZ'[loop.index0] }}) {{ choice }}"
    "{% endfor %}{% endif %}"
)


def _is_list(value: object) -> bool:
    return isinstance(structure_in(as_text(value)), list)


class SheetSuite:
    def __init__(self, columns: Columns) -> None:
        self.path, self._columns = columns.path, columns
        self._answers = [as_text(value) for value in columns.values(columns.expected)]
        self._has_alternatives = columns.expected in _LISTS_OF_ALTERNATIVES and any(map(_is_list, self._answers))
        choices = columns.values("choices")
        self._has_choices = bool(choices) and all(map(_is_list, choices)) and self._is_in_every_row("choices")
        self.has_smoke_cases = any("smoke" in as_text(cell) for cell in columns.values("tags"))

    def _is_in_every_row(self, name: str) -> bool:
        return all(name in row for row in self._columns.rows)

    @property
    def wants_short_answers(self) -> bool:
        return bool(self._answers) and all(count_words(each) <= SHORT_WORDS for each in self._answers)

    def mapping(self) -> dict[str, str]:
        """The suite's `columns`."""
        columns = self._columns
        mapping = {"input": columns.input} if columns.input != "input" else {}
        if columns.expected and (columns.expected != "expected" or not self._is_in_every_row("expected")):
            mapping["expected"] = columns.expected
        names = [as_text(name) for name in columns.values("name")]
        names_cases = "inputs" in columns.names or "actual_output" in columns.names  # pydantic-evals and DeepEval
        if names_cases and "id" not in columns.names and names and len(set(names)) == len(names):
            mapping["id"] = "name"
        if any(isinstance(value, dict) for value in columns.values("files")):  # Inspect's, for its sandbox
            mapping["sandbox_files"] = "files"
        if self.path.suffix.lower() in YAML:  # where a key that llmreg does not know is an error unless it is listed
            mapping |= {name: name for name in columns.names if name not in (*CASE_KEYS, *mapping.values())}
        return mapping

    def prompt(self) -> str | None:
        inputs = self._columns.values(self._columns.input)
        keys = {tuple(each) if isinstance(each, dict) else () for each in inputs}
        if len(keys) == 1 and len(key := keys.pop()) == 1:  # such as {question: ...}
            return f"{{{{ input[{key[0]!r}] }}}}"
        return "{{ input }}" + _CHOICES if self._has_choices else None

    def checks(self, has_judge: bool) -> list[str]:
        """Lines of YAML, with checks that each expected answer passes and that tell it from the others."""
        if not self._answers:
            return ["min_chars: 1"]
        if has_judge:
            return [*self._layout_check(), "judge: {preset: matches_expected}"]
        if self._are_objects():
            return ['{name: answer, fields: "{{ expected }}"}']
        if classes := self._classes():
            labels = json.dumps(classes, ensure_ascii=False)
            return [f'{{name: answer, classify: "{{{{ expected }}}}", labels: {labels}}}']
        options = ", any_item: true" if self._has_alternatives else ""
        if words := self._labels():
            options += f", labels: {json.dumps(words, ensure_ascii=False)}"
        lines = [*self._layout_check(), f'{{name: answer, gives_answer: "{{{{ expected }}}}"{options}}}']
        if not self.wants_short_answers:
            lines += ["# That goes by key words. To go by meaning, put one of these in its place:"]
            lines += ["# - judge: {preset: matches_expected}", "# - similar: true"]
        return lines

    def summary(self, has_judge: bool) -> str:
        columns = self._columns
        sent = f"The column '{columns.input}' is sent to the model"
        if not self._answers:
            said = f"{sent}. No column holds expected answers, so ANY answer passes until you add checks."
        else:
            said = f"{sent}, and its answer is held to '{columns.expected}'."
        if self._answers and not (has_judge or self.wants_short_answers or all(map(is_json, self._answers))):
            said += " With no judge, a long answer is held to its numbers and key words, not to its meaning."
        used = {*CASE_KEYS, columns.input, columns.expected, self.mapping().get("id"), self._has_choices and "choices"}
        unused = [name for name in columns.names if (name not in used or name == "context") and columns.values(name)]
        return f"{said} Neither sent nor checked: {some(unused, 10)}." if unused else said

    def _layout_check(self) -> list[str]:
        if self._has_alternatives:
            return []
        if all(map(is_json, self._answers)):
            return ["json: true"]
        layout, alike = Counter(layouts(answer)[0] for answer in self._answers).most_common(1)[0]
        is_usual = alike >= _USUAL_SHARE * len(self._answers)
        return [f"format: {layout}  # as the expected answers are"] if is_usual else []

    def _are_objects(self) -> bool:
        return all(is_json(answer) and isinstance(structure_in(answer), dict) for answer in self._answers)

    def _classes(self) -> list[str]:
        """The expected answers, as they are written, where many rows have only a few labels among them."""
        distinct = {answer.strip().casefold(): answer.strip() for answer in self._answers}
        is_classifier = len(self._answers) >= max(_ROWS_OF_A_CLASSIFIER, 2 * len(distinct))
        return sorted(distinct.values()) if is_classifier and self._labels() == sorted(distinct) else []

    def _labels(self) -> list[str]:
        """The classes, where the expected answers are a few that recur or are parts of one another."""
        distinct = sorted({answer.strip().casefold() for answer in self._answers})
        # Numbers, letters, yes and no are told apart without a list, and are common words in other answers.
        words = [each for each in distinct if len(each) > 1 and each not in ("yes", "no") and each[0].isalpha()]
        overlap = any(one != other and one in other for one in words for other in words[:_MOST_LABELS])
        are_classes = len(distinct) < len(self._answers) or overlap
        return words if are_classes and self.wants_short_answers and 1 < len(words) <= _MOST_LABELS else []
