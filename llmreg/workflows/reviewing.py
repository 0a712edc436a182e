"""Choosing outputs for a person to label, and taking labels back."""

from pathlib import Path
from typing import NamedTuple

from llmreg.core.errors import UsageError
from llmreg.core.files import write_atomic
from llmreg.core.text import as_text, digest
from llmreg.render.csv import to_csv
from llmreg.results.definition import read_definition
from llmreg.results.labels import HUMAN, Label, is_label_graded, output_id, read_labels, spelt_as_in
from llmreg.results.record import Report, Result, Sample


class Question(NamedTuple):
    result: Result
    sample: Sample
    check: str

    @property
    def key(self) -> tuple[str, str, str, str]:
        return self.result.suite, self.result.case, self.check, output_id(self.sample)

    @property
    def criterion(self) -> str:
        """What the judge was asked. Never what it answered."""
        from llmreg.checks.judged import PRESETS

        if self.check == HUMAN:
            return "Is this an acceptable answer?"
        kind, asked = read_definition(self.result.expects[self.check])
        if kind == "judge" and isinstance(asked, dict):
            return as_text(asked.get("rubric") or PRESETS[asked["preset"]].rubric)
        return as_text(asked) if kind == "judge" else f"{kind} {as_text(asked or None)}".strip()

    def labelled(self, label: str) -> Label:
        suite, case, check, output = self.key
        return Label(case, check, "pass" if label == "pass" else "fail", suite, output_id=output)


def questions(report: Report, seed: int, check: str | None = None) -> list[Question]:
    """Every judged or unchecked output once, in an order that only the seed decides."""
    found = {}
    for result in report.results:
        for sample in result.planned:
            judged = [each.name for each in sample.checks if each.votes]
            for name in [HUMAN] if not result.expects or is_label_graded(result) else judged:
                if not sample.error and check in (None, name):
                    question = Question(result, sample, name)
                    found[question.key] = question
    return [found[key] for key in sorted(found, key=lambda key: digest([seed, key]))]


def still_to_ask(asked: list[Question], labels: list[Label], size: int) -> list[Question]:
    """Those of the first `size` questions that have no label yet.

    An output that replaced a labelled one holds up the gate, so it is asked for wherever it stands.
    """
    done = {(label.suite, label.case, label.check, label.output_id) for label in labels}
    labelled_cases = {(label.suite, label.case) for label in labels if label.check == HUMAN}
    holding_up = [each for each in asked[size:] if each.check == HUMAN and each.key[:2] in labelled_cases]
    return [question for question in (*asked[:size], *holding_up) if question.key not in done]


def export_sheet(todo: list[Question], path: Path) -> None:
    if path.suffix.lower() != ".csv" or path.exists():
        raise UsageError("--export needs the name of a new .csv file", "An existing one may hold labels.", str(path))
    rows = [["case", "check", "label", "criterion", "input", "expected", "note", "output", "suite", "output_id"]]
    for question in todo:
        (suite, case, check, output_id), result, sample = question.key, question.result, question.sample
        output = "\n".join(f"{message.role}: {message.content}" for message in sample.messages or ()) or sample.output
        rows.append(
            [case, check, "", question.criterion, result.input, result.expected, result.note, output, suite, output_id]
        )
    write_atomic(path, to_csv(rows).encode("utf-8-sig"))  # without the mark, Excel misreads UTF-8


def labels_from_sheet(path: Path, asked: list[Question]) -> tuple[list[Label], int]:
    """Each label tied to its exact output, and the number dropped because their output has changed."""
    by_case: dict[str, list[Question]] = {}
    for question in asked:
        by_case.setdefault(question.result.case, []).append(question)
    labels, dropped = [], 0
    for label in spelt_as_in((question.result for question in asked), read_labels(path)):
        fitting = [
            question
            for question in by_case.get(label.case, ())
            if label.target in ("", question.result.target)
            if all(
                given in ("", own)
                for given, own in zip((label.suite, "", label.check, label.output_id), question.key, strict=True)
            )
        ]
        if len(fitting) > 1:
            fix = "Start from 'llmreg review --export', and keep its columns."
            raise UsageError(f"the label for '{label.case}' fits several outputs or checks", fix, str(path))
        labels += [question.labelled(label.label) for question in fitting]
        dropped += not fitting
    return labels, dropped
