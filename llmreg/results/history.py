"""One line for each run. The lines of all suite files are in one file, and are read apart."""

from pathlib import Path

from msgspec import Struct

from llmreg.core.errors import UsageError
from llmreg.core.types import Status
from llmreg.results.lines import append_lines, read_lines
from llmreg.results.record import FORMAT, Report
from llmreg.results.summary import Summary
from llmreg.suite.load import load_project
from llmreg.suite.locate import default_suite_file, suite_id
from llmreg.suite.selection import Key, Selection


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
    config: str = ""  # the suite file; format 1 has none

    @property
    def short_commit(self) -> str:
        return self.commit[:8] + (" + edits" if self.uncommitted else "")


class CaseHistoryLine(HistoryLine, kw_only=True):
    statuses: dict[str, dict[str, dict[Status, list[str]]]]  # suite -> target -> status -> cases


def append_history(path: Path, report: Report, summary: Summary, verdict: str) -> None:
    statuses: dict[str, dict[str, dict[Status, list[str]]]] = {}
    for result in report.results:
        by_status = statuses.setdefault(result.suite, {}).setdefault(result.target, {})
        by_status.setdefault(result.status, []).append(result.case)
    run = report.run
    line = CaseHistoryLine(
        format=FORMAT,
        run=run.id,
        started=run.started,
        commit=run.commit,
        verdict=verdict,
        cases=summary.cases,
        pass_rate=summary.pass_rate,
        scores=summary.scores,
        cost=summary.cost,
        p95_latency=summary.p95_latency,
        uncommitted=run.uncommitted,
        selection=run.selection,
        config=suite_id(run.config),
        statuses=statuses,
    )
    append_lines(path, [line])


class _Origin(Struct):
    run: str
    config: str = ""


def _runs_of(path: Path, suite: Path | None) -> set[str]:
    """The ids of a suite file's runs. None means the default file if it has any, and else the one that ran last."""
    origins = list(read_lines(path, _Origin))
    unnamed = {line.run for line in origins if not line.config}
    last = [Path(line.config) for line in origins[-1:] if line.config]
    candidates = [suite] if suite else [default_suite_file(), *last]
    for each in filter(None, candidates):
        own = suite_id(each)
        runs = {line.run for line in origins if line.config == own}
        if unnamed:
            runs |= unnamed & _runs_with_cases_of(path, each)
        if runs:
            return runs
    return set() if suite else unnamed


def _runs_with_cases_of(path: Path, suite: Path) -> set[str]:
    """This is how a line that names no suite file is told."""
    try:
        ids = {name: {case.id for case, _ in each.cases} for name, each in load_project(suite).suites.items()}
    except UsageError:
        return set()
    return {
        line.run
        for line in read_lines(path, CaseHistoryLine)
        for name in line.statuses.keys() & ids.keys()
        for by_status in line.statuses[name].values()
        if not all(map(ids[name].isdisjoint, by_status.values()))
    }


def read_history(path: Path, suite: Path | None = None) -> list[HistoryLine]:
    if not path.exists():
        return []
    runs = _runs_of(path, suite)
    return [line for line in read_lines(path, HistoryLine) if line.run in runs]


def comparable(lines: list[HistoryLine]) -> list[HistoryLine]:
    """The runs with the selection of the largest one. A run of a single case is no point on the suite's trend."""
    widest = max(reversed(lines), key=lambda line: line.cases, default=None)
    return [line for line in lines if widest and line.selection == widest.selection]


def case_history(path: Path, case: str, suite_file: Path | None = None) -> dict[Key, list[tuple[HistoryLine, Status]]]:
    """The status in each run of the case with this id, or else of those that match it as a glob."""
    found: dict[Key, list[tuple[HistoryLine, Status]]] = {}
    runs = _runs_of(path, suite_file)
    wanted = Selection(cases=[case])
    for line in (line for line in read_lines(path, CaseHistoryLine) if line.run in runs):
        statuses = line.statuses
        line.statuses = {}
        for suite, targets in statuses.items():
            for target, by_status in targets.items():
                for status, cases in by_status.items():
                    for name in (name for name in cases if wanted.covers(suite, name, target, ())):
                        found.setdefault((suite, name, target), []).append((line, status))
    if not found:
        raise UsageError(f"no run in {path} has the case '{case}'")
    return {key: each for key, each in found.items() if case in (key[1], f"{key[0]}/{key[1]}")} or found
