"""People's verdicts on outputs. A label belongs to the exact output that it was given for."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from llmreg.core.cells import NO, YES, tick_word
from llmreg.core.errors import UsageError
from llmreg.core.plaintext import plain_text
from llmreg.core.text import as_text, digest
from llmreg.core.types import CheckResult
from llmreg.results.lines import append_lines
from llmreg.results.record import Report, Result, Sample
from llmreg.suite.locate import LABELS, labels_file, named_for
from llmreg.suite.rows import TABLES, read_rows

# The check that stands for a person's verdict on a case that has no other.
HUMAN = "human"
_HUMAN_DEFINITION = "a person's label"
_WORDS: dict[str, Literal["pass", "fail"]] = {
    **dict.fromkeys(("pass", "passed", "p", *YES), "pass"),
    **dict.fromkeys(("fail", "failed", "f", "✗", "✘", "❌", *NO), "fail"),
}


class Label(Struct, omit_defaults=True):
    """A blank suite, target or output id matches any."""

    case: str
    check: str
    label: Literal["pass", "fail"]
    suite: str = ""
    target: str = ""
    output_id: str = ""
    comment: str = ""
    by: str = ""  # who gave it
    suite_file: str = ""  # the name of the one that it was given for


def output_id(sample: Sample) -> str:
    """It starts with a letter, so that no spreadsheet takes it for a number."""
    if sample.output_id:
        return sample.output_id
    turns = [(m.role, m.content, [(call.name, call.args) for call in m.tool_calls]) for m in sample.messages or ()]
    return "o" + digest([sample.output, turns], 6)


def read_labels(path: Path) -> list[Label]:
    labels = []
    text_mark = "'" if path.suffix.lower() in TABLES else ""
    for line, row in read_rows(path, ("case", "check", "label")):
        cells = {key: as_text(row.get(key)).strip().removeprefix(text_mark) for key in Label.__struct_fields__}
        if "label" not in row or not cells["case"]:
            raise UsageError(f"a row needs 'case' and 'label', but has {', '.join(row)}", where=f"{path}:{line}")
        if word := tick_word(cells.pop("label")):
            if word not in _WORDS:
                raise UsageError(
                    f"the label '{word}' is neither pass nor fail", "Leave it blank to skip it.", f"{path}:{line}"
                )
            cells["output_id"] = cells["output_id"].lower()
            if _as_typed(cells["check"]) == HUMAN:
                cells["check"] = HUMAN
            labels.append(Label(label=_WORDS[word], **cells))
    return labels


def labels_of(suite: Path) -> list[Label]:
    """A suite file's labels: those in `labels.jsonl` that were not given for a file beside it, and then its own."""
    shared, own = (
        read_labels(path) if path.exists() else [] for path in (suite.with_name(LABELS), named_for(suite, LABELS))
    )
    names = {label.suite_file for label in shared} - {"", suite.name}
    others = {name for name in names if (suite.parent / name).is_file()}
    return [label for label in shared if label.suite_file not in others] + own


def add_labels(suite: Path, labels: Iterable[Label]) -> None:
    append_lines(labels_file(suite), [msgspec.structs.replace(label, suite_file=suite.name) for label in labels])


def _as_typed(name: str) -> str:
    """A name without what autocorrect or a keyboard's mode adds to it."""
    return plain_text(name).casefold().removesuffix(".")


def spelt_as_in(results: Iterable[Result], labels: list[Label]) -> list[Label]:
    """The labels, with each name in the letter case that the results have. Spreadsheets capitalise what is typed."""
    known: dict[str, set[str]] = defaultdict(set)
    for result in results:
        known["suite"].add(result.suite)
        known["case"].add(result.case)
        known["target"].add(result.target)
        known["check"].update(result.expects)
    spellings: dict[tuple[str, str], list[str]] = defaultdict(list)
    for field, names in known.items():
        for name in names:
            spellings[field, _as_typed(name)].append(name)

    def respelt(label: Label) -> Label:
        found = {field: spellings[field, _as_typed(getattr(label, field))] for field in known}
        return msgspec.structs.replace(label, **{field: names[0] for field, names in found.items() if len(names) == 1})

    return [respelt(label) for label in labels]


def is_label_graded(result: Result) -> bool:
    return result.expects.get(HUMAN) == _HUMAN_DEFINITION


def people_verdicts(labels: list[Label]) -> dict[tuple[str, str, str], Literal["pass", "fail"]]:
    """By suite, case and output id, the labels that grade a case with no checks. The last one wins."""
    return {(each.suite, each.case, each.output_id): each.label for each in labels if each.check == HUMAN}


def apply_labels(report: Report, labels: list[Label]) -> None:
    """Give cases with no checks the result that a person gave their output."""
    given = people_verdicts(labels)
    labelled = {(each.suite, each.case, each.target) for each in labels if each.check == HUMAN}
    if not given:
        return
    for result in report.results:
        if result.expects and not is_label_graded(result):
            continue
        result.has_labels = result.key in labelled or (result.suite, result.case, "") in labelled
        for index, sample in enumerate(result.samples):
            label = given.get((result.suite, result.case, output_id(sample)))
            if label and not sample.error and all(check.name == HUMAN for check in sample.checks):
                reason = "" if label == "pass" else "a person labelled this output as failing"
                check = CheckResult(HUMAN, label, float(label == "pass"), reason)
                result.samples[index] = msgspec.structs.replace(sample, status=label, checks=[check])
                result.expects = {HUMAN: _HUMAN_DEFINITION}
        result.settle()
