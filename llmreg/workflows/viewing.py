"""Gathering what the HTML report shows, from the files beside the report."""

from pathlib import Path

from llmreg.baseline.reading import MAX_REPORT_BYTES
from llmreg.core.errors import UsageError
from llmreg.core.files import read_bytes, write_atomic
from llmreg.render.html.report import Contents, report_page
from llmreg.render.monitor import Monitored, saved_monitoring
from llmreg.results.blame import read_blame
from llmreg.results.history import read_history
from llmreg.suite.locate import CURRENT, FINDINGS, HISTORY, MONITORED
from llmreg.workflows.outcome import Outcome


def save_page(outcome: Outcome, path: Path | None = None, source: Path | None = None) -> Path:
    """`source` is the file that the report was read from, if it was."""
    run = outcome.report.run
    contents = Contents(
        report=outcome.report,
        baseline=outcome.baseline,
        summary=outcome.summary,
        comparison=outcome.diff,
        history=read_history(HISTORY, Path(run.config) if run.config else None),
        blame=read_blame(FINDINGS, run.id),
        monitored=_monitoring(source) if run.traces and source else None,
    )
    path = path or (MONITORED if run.traces else CURRENT).with_suffix(".html")
    write_atomic(path, report_page(contents))
    return path


def _monitoring(source: Path) -> Monitored:
    try:
        return saved_monitoring(read_bytes(source, MAX_REPORT_BYTES))
    except ValueError as error:
        raise UsageError(f"not a whole report of traces: {error}", "Run llmreg monitor again.", str(source)) from None
