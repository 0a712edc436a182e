"""A classifier's answer. The check keeps the predicted labels, from which each class's figures are worked out."""

import re
from typing import Any

from llmreg.checks.answer import names_label
from llmreg.checks.base import Context, Grade, Syntax, fail, require_text
from llmreg.checks.part_names import label_key
from llmreg.checks.structure import Json
from llmreg.core.cells import list_in, names_in, structure_in
from llmreg.core.convert import Unparsed, as_list
from llmreg.core.errors import UsageError, unknown
from llmreg.core.jsondata import compiled_path, query, written
from llmreg.core.text import as_text, excerpt, quoted, some

_LONGEST_LABEL = 200  # characters that are kept of an answer


class Classify(Json, kw_only=True):
    """The answer is this label, or these labels. Reports give each class's precision, recall and F1."""

    example = "{classify: fraud, path: $.label, labels: [fraud, billing, other]}"
    syntax = Syntax()
    value: Unparsed
    path: str | None = None
    labels: list[str] = []
    multi_label: bool = False
    ignore_case: bool = False  # for `extract`

    def __post_init__(self) -> None:
        expected = self.value
        if isinstance(expected, str):
            listed = names_in(expected) if self.multi_label else list_in(expected)
            expected = expected if listed is None else listed
        items = expected if isinstance(expected, list) else [expected]
        if any(isinstance(item, dict | list) for item in items):
            raise UsageError(f"{excerpt(as_text(expected), 60)} is not a label", "To compare objects, use 'fields'.")
        labels = [as_text(item).strip() for item in items]
        self.value = sorted(set(labels)) if self.multi_label or isinstance(expected, list) else labels[0]
        for label in labels:
            require_text(label)
            if self.labels and label_key(label) not in map(label_key, self.labels):
                raise unknown("label", label, self.labels)
        if self.path:
            compiled_path(self.path)

    @property
    def expected(self) -> list[str]:
        return as_list(self.value)

    def grade(self, text: str, context: Context) -> Grade:
        if self.path:
            return super().grade(text, context)
        listed = structure_in(text)
        return self._grade_labels(self._labels_in(listed if isinstance(listed, list) else text))

    def grade_value(self, value: Any) -> Grade:
        if not (found := query(self.path or "$", value)):
            return fail(f"expected a label at {self.path}, found none in {excerpt(written(value))}")
        return self._grade_labels([label for item in found for label in self._labels_in(item)])

    def _labels_in(self, answer: Any) -> list[str]:
        if isinstance(answer, list):
            return [written(item) for item in answer]
        text = written(answer)
        if label_key(text) in map(label_key, (*self.expected, *self.labels)):
            return [text]
        if isinstance(self.value, list):
            # An empty answer is no answer, and so not the empty list of labels.
            return [part for part in re.split("[,;\n]", text) if part.strip()] or [text]
        # Only with every label known can a sentence be seen to name just one.
        named = [label for label in self.labels if names_label(label, text, self.labels)] if not self.path else []
        return named if len(named) == 1 else [text]

    def _grade_labels(self, found: list[str]) -> Grade:
        known = {label_key(label): label for label in (*self.expected, *self.labels)}
        predicted = {label_key(each): known.get(label_key(each)) or excerpt(each, _LONGEST_LABEL) for each in found}
        value = tuple(sorted(predicted.values()))
        if predicted.keys() == set(map(label_key, self.expected)):
            return Grade("pass", value=value)
        wanted, got = (some([quoted(each, 80) for each in side], 8) or "no label" for side in (self.expected, value))
        remark = " (not among the labels)" if self.labels and not predicted.keys() <= known.keys() else ""
        return Grade("fail", f"expected {wanted}, found {got}{remark}", value=value)
