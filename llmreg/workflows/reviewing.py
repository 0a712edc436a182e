"""Choosing outputs for a person to label, and taking labels back."""

from pathlib import Path

from llmreg.core.errors import UsageError
from llmreg.core.files import write_atomic
from llmreg.render.csv import to_csv
from llmreg.results.labels import HUMAN, Label, read_labels, spelt_as_in
from llmreg.results.questions import Question
from llmreg.results.record import Run

_COLUMNS = [
    "case", "check", "label", "criterion", "input", "expected", "note", "output", "suite", "output_id", "comment", "by",
]  # fmt: skip


def still_to_ask(asked: list[Question], labels: list[Label], size: int) -> list[Question]:
    """Those of the first `size` questions that have no label yet.

    An output that replaced a labelled one holds up the gate, so it is asked for wherever it stands.
    """
    done = {(label.suite, label.case, label.check, label.output_id) for label in labels}
    labelled_cases = {(label.suite, label.case) for label in labels if label.check == HUMAN}
    holding_up = [each for each in asked[size:] if each.check == HUMAN and each.key[:2] in labelled_cases]
    return [question for question in (*asked[:size], *holding_up) if question.key not in done]


def export_page(todo: list[Question], path: Path, run: Run) -> None:
    from llmreg.render.html.labelling import labelling_page

    write_atomic(path, labelling_page(run, todo))


def export_sheet(todo: list[Question], path: Path, by: str = "") -> None:
    if path.suffix.lower() != ".csv" or path.exists():
        raise UsageError(
            "--export needs the name of a new .csv file, or of an .html file",
            "An existing one may hold labels.",
            str(path),
        )
    rows = [_COLUMNS]
    for question in todo:
        (suite, case, check, output_id), result, sample = question.key, question.result, question.sample
        output = "\n".join(f"{message.role}: {message.content}" for message in sample.messages or ()) or sample.output
        shown = question.criterion, result.input, result.expected, result.note, output
        rows.append([case, check, "", *shown, suite, output_id, "", by])
    write_atomic(path, to_csv(rows).encode("utf-8-sig"))  # without the mark, Excel misreads UTF-8


def labels_from_sheet(path: Path, asked: list[Question], by: str = "") -> tuple[list[Label], int]:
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
        labels += [question.labelled(label.label, label.comment, label.by or by) for question in fitting]
        dropped += not fitting
    return labels, dropped
