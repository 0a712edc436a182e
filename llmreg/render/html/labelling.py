"""The questions that a person answers in the page, and a page that holds nothing else."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from llmreg.render.html.document import document
from llmreg.render.html.samples import bare_answer
from llmreg.render.html.sent import attached_files
from llmreg.results.labels import output_id
from llmreg.results.questions import Question
from llmreg.results.record import Run

# All that a person sees of a case. The rest could give away its grades or its target.
_SHOWN = ("suite", "case", "input", "files", "variables", "context", "avoid", "expected", "note")


def page_question(question: Question, case: int, sample: int) -> dict[str, Any]:
    """`case` and `sample` are indexes in the page's data."""
    about = {"check": question.check, "output_id": output_id(question.sample), "criterion": question.criterion}
    return {"case": case, "sample": sample} | about


def labelling_page(run: Run, questions: list[Question]) -> Iterator[bytes]:
    """No verdict, grade or target is in the file, so not even its source can sway whoever labels."""

    def blind_case(question: Question) -> dict[str, Any]:
        shown = {name: getattr(question.result, name) for name in _SHOWN}
        return {"result": shown, "samples": [bare_answer(question.sample)]}

    data = {
        "run": {"config": run.config, "traces": run.traces},
        "cases": map(blind_case, questions),
        "questions": [page_question(question, number, 0) for number, question in enumerate(questions)],
        "files": attached_files((question.result for question in questions), Path(run.config).parent),
    }
    return document("llmreg: labelling", "labelling.html", ["labelling.js"], data)
