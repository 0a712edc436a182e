"""The cases that one target of a suite passes and another does not."""

from collections import defaultdict

from msgspec import Struct

from llmreg.core.types import Status
from llmreg.results.record import Report


class Disagreement(Struct, gc=False):
    suite: str
    case: str
    statuses: dict[str, Status]  # by target


def disagreements(report: Report) -> list[Disagreement]:
    compared = {suite for suite, targets in report.run.setups.items() if len(targets) > 1}
    cases: dict[tuple[str, str], dict[str, Status]] = defaultdict(dict)
    for result in report.results:
        if result.suite in compared:
            cases[result.suite, result.case][result.target] = result.status
    return [
        Disagreement(*key, statuses)
        for key, statuses in cases.items()
        if len({status == "pass" for status in statuses.values()}) > 1
    ]
