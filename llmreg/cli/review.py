import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, getchar

from llmreg.cli import flags
from llmreg.core.errors import UsageError

if TYPE_CHECKING:
    from llmreg.workflows.reviewing import Question

_KEYS = {"p": "pass", "y": "pass", "f": "fail", "n": "fail", "s": "skip", "q": "quit", "": "quit"}


def review(
    report: flags.ReportName = None,
    config: flags.Config = None,
    size: Annotated[int, Option("--sample", min=1, help="How many outputs to draw.")] = 50,
    seed: Annotated[int, Option(help="The same seed draws the same outputs, so a review can be resumed.")] = 0,
    check: Annotated[str | None, Option(help="Only this judged check.")] = None,
    export: Annotated[Path | None, Option(metavar="CSV", help="Write the outputs to a sheet, to label there.")] = None,
    sheet: Annotated[Path | None, Option("--import", metavar="FILE", help="Take the labels from a sheet.")] = None,
) -> None:
    """Label outputs pass or fail, blind to the judges. For a case with no checks, the label is its result."""
    from llmreg.core.text import count
    from llmreg.render.terminal import write
    from llmreg.results.labels import HUMAN, append_labels, read_labels
    from llmreg.suite.locate import labels_file, suite_file
    from llmreg.workflows.reviewing import labels_from_sheet, questions, unanswered
    from llmreg.workflows.verdicts import open_report

    path = labels_file(suite_file(config))
    if not (asked := questions(open_report(report, config).report, seed, check)):
        raise UsageError("the report has no judged or unchecked output to label")
    if sheet:
        labels, dropped = labels_from_sheet(sheet, asked)
        append_labels(path, labels)
        write(
            f"Added {count(len(labels), 'label')} to {path}."
            + f" Dropped {dropped:,} whose output or case is not in the report." * bool(dropped)
        )
        return
    known = read_labels(path) if path.exists() else []
    # An output that replaced a labelled one holds up the gate, so it is asked for whatever the sample.
    labelled = {(label.suite, label.case) for label in known if label.check == HUMAN}
    todo = unanswered(
        [q for n, q in enumerate(asked) if n < size or (q.check == HUMAN and q.key[:2] in labelled)], known
    )
    if export:
        _export(todo, export)
        write(f"Wrote {count(len(todo), 'row')} to {export}. Fill in 'label' with pass or fail, then use --import.")
        return
    given = 0
    for number, question in enumerate(todo, 1):
        if (answer := _ask(question, f"{number} of {len(todo)}")) == "quit":
            break
        if answer != "skip":
            append_labels(path, [question.labelled(answer)])
            given += 1
    write(f"\n{count(given, 'new label')} in {path}; {len(todo) - given:,} of this sample to go.")


def _ask(question: "Question", position: str) -> str:
    from llmreg.render import terminal
    from llmreg.render.blocks import Block, Heading, Line, Quote
    from llmreg.render.detail import answer_parts

    result = question.result
    blocks: list[Block] = [Line(""), Heading(f"{position}: {result.suite}/{result.case}")]
    for name, text in (
        ("input", "" if question.sample.messages else result.input),
        ("expected", result.expected),
        ("note", result.note),
    ):
        blocks += [Line(f"{name}:", "dim"), Quote(text)] if text else []
    blocks += [Line("answer:", "dim"), *answer_parts(question.sample), Heading(question.criterion)]
    terminal.show([*blocks, Line("p pass, f fail, s skip, q quit", "dim")])
    while (key := (getchar() if sys.stdin.isatty() else sys.stdin.read(1)).lower()) not in _KEYS:
        pass
    return _KEYS[key]


def _export(todo: "list[Question]", path: Path) -> None:
    from llmreg.core.files import write_atomic
    from llmreg.render.csv import to_csv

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
