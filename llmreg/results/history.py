"""One line for each run."""

from pathlib import Path

from msgspec import Struct

from llmreg.core.errors import UsageError
from llmreg.core.types import Status
from llmreg.results.lines import append_lines, read_lines
from llmreg.results.record import FORMAT, Report
from llmreg.results.summary import Summary
from llmreg.suite.project import Selection


class HistoryLine(Struct):
    format: int
    run: str
    started: str
    commit: str
    verdict: str
    cases: int
    pass_rate: float | None
    scores: dict[str, float]
    cost: float | None
    p95_latency: float | None
    uncommitted: bool = False
    selection: Selection | None = None

    @property
    def short_commit(self) -> str:
        return self.commit[:8] + " + edits" * self.uncommitted


class CaseHistoryLine(HistoryLine, kw_only=True):
    statuses: dict[str, dict[str, dict[Status, list[str]]]]  # suite -> target -> status -> cases


def append_history(path: Path, report: Report, summary: Summary, verdict: str) -> None:
    run, statuses = report.run, dict[str, dict[str, dict[Status, list[str]]]]()
    for result in report.results:
        statuses.setdefault(result.suite, {}).setdefault(result.target, {}).setdefault(result.status, []).append(
            result.case
        )
    figures = summary.cases, summary.pass_rate, summary.scores, summary.cost, summary.p95_latency
    line = CaseHistoryLine(FORMAT, run.id, run.started, run.commit, verdict, *figures, statuses=statuses)
    line.uncommitted, line.selection = run.uncommitted, run.selection
    append_lines(path, [line])


def read_history(path: Path) -> list[HistoryLine]:
    return list(read_lines(path, HistoryLine)) if path.exists() else []


def comparable(lines: list[HistoryLine]) -> list[HistoryLine]:
    """The runs with the selection of the largest one. A run of a single case is no point on the suite's trend."""
    widest = max(reversed(lines), key=lambda line: line.cases, default=None)
    return [line for line in lines if widest and line.selection == widest.selection]


def case_history(path: Path, case: str) -> dict[tuple[str, str], list[tuple[HistoryLine, Status]]]:
    """The case's status in each run that had it, by suite and target."""
    found: dict[tuple[str, str], list[tuple[HistoryLine, Status]]] = {}
    for line in read_lines(path, CaseHistoryLine):
        statuses, line.statuses = line.statuses, {}
        for suite, targets in statuses.items():
            names = {case, case.removeprefix(f"{suite}/")}
            for target, by_status in targets.items():
                for status in (status for status, cases in by_status.items() if not names.isdisjoint(cases)):
                    found.setdefault((suite, target), []).append((line, status))
    if not found:
        raise UsageError(f"no run in {path} has the case '{case}'")
    return found
