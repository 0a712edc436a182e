"""The outputs of a report that a person can label."""

from typing import NamedTuple

from llmreg.core.text import as_text, digest
from llmreg.results.definition import read_definition
from llmreg.results.labels import HUMAN, Label, is_label_graded, output_id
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

    def labelled(self, label: str, comment: str = "", by: str = "") -> Label:
        suite, case, check, output = self.key
        return Label(
            case, check, "pass" if label == "pass" else "fail", suite, output_id=output, comment=comment, by=by
        )


def questions(report: Report, seed: int = 0, check: str | None = None) -> list[Question]:
    """Every judged or unchecked output once, in an order that only the seed decides."""
    found = {}
    for result in report.results:
        for sample in result.planned:
            judged = [each.name for each in sample.checks if each.votes]
            needs_person = not result.expects or is_label_graded(result)
            for name in [HUMAN] if needs_person else judged:
                if not sample.error and check in (None, name):
                    question = Question(result, sample, name)
                    found[question.key] = question
    return [found[key] for key in sorted(found, key=lambda key: digest([seed, key]))]
