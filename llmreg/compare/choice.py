"""The verdict of a run that compares models: may the later ones take the place of the first?"""

from llmreg.compare.findings import Finding, Kind
from llmreg.compare.gate import Gate
from llmreg.compare.scorecard import model_of, scorecards
from llmreg.results.record import Report
from llmreg.suite.spec import Policy


def choice_findings(report: Report, policy: Policy) -> list[Finding]:
    """The later models must keep the suite's own rules too. That the first breaks one is no reason to stay with it."""
    models, cards = report.run.models, scorecards(report)
    later = Report(report.run, [each for each in report.results if model_of(each.target, models) != models[0]])
    if len(report.results) != len(models) * len(
        {(each.suite, each.case, _base(each.target, models)) for each in report.results}
    ):
        return [
            Finding("inconclusive", Kind.CHOICE, "not every model was run", "Give --target without a model's name.")
        ]
    findings = []
    for card in cards:
        text = (f"{card.suite}: " if len(cards) > 1 else "") + card.conclusion.removesuffix(".")
        for row in card.rows[1:]:
            if not (row.no_worse or row.difference == "better") or row.errors or card.rows[0].errors:
                is_worse = row.difference == "worse" and not row.errors
                findings.append(Finding("fail" if is_worse else "inconclusive", Kind.CHOICE, text))
    gate = Gate(later, None, policy)
    findings += (each for each in (*gate.failures(), *gate.uncertainties()) if each.kind is not Kind.UNCOVERED)
    distinct = {(each.verdict, each.text): each for each in findings}
    return sorted(distinct.values(), key=lambda each: each.verdict != "fail")


def _base(target: str, models: list[str]) -> str:
    return target.removesuffix(model_of(target, models))


def choice_headline(report: Report) -> str:
    cards = scorecards(report)
    return " ".join(f"{card.suite}: {card.conclusion}" if len(cards) > 1 else card.conclusion for card in cards)
