import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from click import getchar

from llmreg.cli import flags
from llmreg.cli.declaring import Option
from llmreg.core.errors import UsageError

if TYPE_CHECKING:
    from llmreg.results.questions import Question

_KEYS = {"p": "pass", "y": "pass", "f": "fail", "n": "fail", "s": "skip", "c": "comment", "q": "quit", "": "quit"}


def review(
    report: flags.ReportName = None,
    config: flags.Config = None,
    size: Annotated[int, Option("--sample", min=1, help="How many outputs to draw.")] = 50,
    seed: Annotated[int, Option(help="The same seed draws the same outputs, so a review can be resumed.")] = 0,
    check: Annotated[str | None, Option(help="Only this judged check.")] = None,
    export: Annotated[Path | None, Option(metavar="FILE", help="Write a .csv or .html file to label in.")] = None,
    sheet: Annotated[Path | None, Option("--import", metavar="FILE", help="Take labels from a sheet or page.")] = None,
    by: Annotated[str, Option(metavar="NAME", help="Who gives the labels, where they do not say.")] = "",
) -> None:
    """Label outputs pass or fail, blind to the judges. For a case with no checks, the label is its result."""
    from llmreg.core.text import count
    from llmreg.render.terminal import write
    from llmreg.results.labels import add_labels, labels_of
    from llmreg.results.questions import questions
    from llmreg.suite.locate import labels_file, report_to_label, suite_file
    from llmreg.workflows.reviewing import export_page, export_sheet, labels_from_sheet, still_to_ask
    from llmreg.workflows.verdicts import open_report, own_suite

    opened = open_report(report_to_label(report), config).report
    suite = suite_file(own_suite(opened, config))
    path = labels_file(suite)
    if not (asked := questions(opened, seed, check)):
        raise UsageError("the report has no judged or unchecked output to label")
    if sheet:
        labels, dropped = labels_from_sheet(sheet, asked, by)
        add_labels(suite, labels)
        remark = f" Dropped {dropped:,} whose output or case is not in the report." if dropped else ""
        write(f"Added {count(len(labels), 'label')} to {path}.{remark}")
        return
    todo = still_to_ask(asked, labels_of(suite), size)
    if export and export.suffix.lower() == ".html":
        export_page(todo, export, opened.run)
        write(f"Wrote {count(len(todo), 'answer')} to {export}. Label them in a browser, save, then use --import.")
        return
    if export:
        export_sheet(todo, export, by)
        write(f"Wrote {count(len(todo), 'row')} to {export}. Fill in 'label' with pass or fail, then use --import.")
        return
    given = 0
    for number, question in enumerate(todo, 1):
        answer, comment = _ask(question, f"{number} of {len(todo)}")
        if answer == "quit":
            break
        if answer != "skip":
            add_labels(suite, [question.labelled(answer, comment, by)])
            given += 1
    write(f"\n{count(given, 'new label')} in {path}; {len(todo) - given:,} of this sample to go.")


def _ask(question: "Question", position: str) -> tuple[str, str]:
    """What was chosen, and any comment."""
    from llmreg.render import terminal
    from llmreg.render.review import question_blocks

    terminal.show(question_blocks(position, question.result, question.sample, question.criterion))
    comment = ""
    while (answer := _read_choice()) == "comment":
        terminal.write("Type the comment and press Enter, then p or f.")
        comment = sys.stdin.readline().strip()
    return answer, comment


def _read_choice() -> str:
    while (key := (getchar() if sys.stdin.isatty() else sys.stdin.read(1)).lower()) not in _KEYS:
        pass
    return _KEYS[key]
