"""Reading a baseline or a report. Either can be compared with the other, so one reader takes both."""

from pathlib import Path

import msgspec

from llmreg.baseline.file import BaselineFile, FirstFormat, as_report, first_format_as_report
from llmreg.core.errors import UsageError
from llmreg.core.files import read_bytes
from llmreg.results.record import FORMAT, Report
from llmreg.results.redaction import remove_keys

MAX_REPORT_BYTES = 2 * 2**30


class _Heading(msgspec.Struct):
    format: int
    kind: str = "report"


def load_report(path: Path) -> Report:
    """A report or a baseline."""
    return decode_report(read_bytes(path, MAX_REPORT_BYTES), str(path))


def require_cases(report: Report) -> None:
    """A report of traces shares no case with any other, and lacks most of the traces that passed."""
    if report.run.traces:
        fix = "To compare two periods, use llmreg monitor TRACES --against EARLIER_TRACES. llmreg view shows one."
        raise UsageError("a report of traces cannot be compared with another report or a baseline", fix)


def decode_report(data: bytes, name: str) -> Report:
    data = data.removeprefix(b"\xef\xbb\xbf")
    try:
        heading = msgspec.json.decode(data, type=_Heading)
        if heading.format > FORMAT:
            cause = f"it is in format {heading.format}, and this llmreg reads up to {FORMAT}"
            raise UsageError(cause, "Upgrade llmreg.", name)
        if heading.kind != "baseline":
            report = msgspec.json.decode(data, type=Report)
        elif heading.format == 1:
            report = first_format_as_report(msgspec.json.decode(data, type=FirstFormat))
        else:
            file = msgspec.json.decode(data, type=BaselineFile)
            data = b""  # a large file must not stay in memory while its samples are made
            report = as_report(file)
    except (ValueError, RecursionError) as error:
        if (conflict := data.find(b"\n<<<<<<< ")) >= 0:
            line = data.count(b"\n", 0, conflict) + 2
            fix = "If it is the baseline, llmreg baseline resolves it case by case."
            raise UsageError("it has an unresolved merge conflict", fix, f"{name}:{line}") from None
        fix = "Restore it from version control, or delete it and make it again with 'llmreg run' or 'llmreg baseline'."
        raise UsageError(f"not a whole llmreg report or baseline: {error}", fix, name) from None
    if len({result.key for result in report.results}) < len(report.results) or not all(
        r.samples for r in report.results
    ):
        raise UsageError("a case in it is listed twice or has no samples", "Restore it from version control.", name)
    return remove_keys(report)  # an earlier version may have stored some
