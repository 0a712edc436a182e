"""What `llmreg monitor` says."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
from msgspec import Struct

from llmreg.compare.findings import sentences
from llmreg.compare.monitoring import Assessment, Rate
from llmreg.core.text import count, excerpt, percent
from llmreg.core.types import Status
from llmreg.render.blocks import Block, Heading, Line, Table
from llmreg.render.rates import rule_blocks
from llmreg.render.report import usage_in_words
from llmreg.results.record import Usage
from llmreg.suite.locate import MONITORED

_MOST_ERRORS_SHOWN = 5  # they are usually all alike


class Failure(Struct):
    id: str
    status: Status
    checks: dict[str, str]  # the reason of each check that has this status
    command: str | None  # the one that makes it a case; None if what the user asked is not known


class Monitored(Struct, kw_only=True):
    assessment: Assessment
    traces: int  # in the export, graded or not
    left_out: dict[str, str]
    usage: list[Usage]
    notes: list[str]
    failures: Callable[[], Iterator[Failure]]  # errors too; they may be too many to hold

    def as_data(self) -> dict[str, Any]:
        data = msgspec.structs.asdict(self.assessment) | {"traces": self.traces, "left_out": self.left_out}
        return data | {"usage": self.usage, "notes": self.notes, "failing": self.failures()}


class _Saved(Assessment):
    """What `Monitored.as_data` gives."""

    traces: int
    left_out: dict[str, str]
    usage: list[Usage]
    notes: list[str]
    failing: list[Failure]


class _SavedReport(Struct):
    monitor: _Saved


def saved_monitoring(report: bytes) -> Monitored:
    """From the content of a report of traces."""
    saved = msgspec.json.decode(report, type=_SavedReport).monitor
    return Monitored(
        assessment=saved,
        traces=saved.traces,
        left_out=saved.left_out,
        usage=saved.usage,
        notes=saved.notes,
        failures=lambda: iter(saved.failing),
    )


def monitor_blocks(monitored: Monitored, most: int | None) -> Iterator[Block]:
    found, overall = monitored.assessment, monitored.assessment.overall
    yield from _listed(monitored, "fail", "Failing traces", overall.failed, most)
    yield from _listed(monitored, "error", "Traces with errors", overall.errors, most and _MOST_ERRORS_SHOWN)
    yield from figure_blocks(monitored)
    yield from (Line(usage_in_words(each), "dim") for each in monitored.usage)
    yield Line(f"The report is in {MONITORED}. To read a trace: llmreg show ID {MONITORED.name}", "dim")
    yield Line(found.headline, found.verdict)
    yield from (Line(f"Also: {text}", found.verdict) for text in sentences(found.findings)[1:])
    yield Heading(f"Verdict: {found.verdict}", found.verdict)


def figure_blocks(monitored: Monitored) -> Iterator[Block]:
    found, overall = monitored.assessment, monitored.assessment.overall
    yield Heading(f"Graded {overall.traces:,} of {count(monitored.traces, 'trace')}")
    compared = any(rate.before is not None for rate in found.checks)
    header = ["check", "rate", "95% interval", "passed", "failed", "errors", "score"]
    header += ["earlier", "change"] if compared else []
    yield Table(header, [_row(rate)[: len(header)] for rate in (overall, *found.checks)])
    yield from rule_blocks(found.thresholds)
    for name, why in monitored.left_out.items():
        yield Line(f"Left out the check {name}: {why}.", "dim")
    for note in monitored.notes:
        yield Line(note, "dim")


def _listed(monitored: Monitored, status: Status, title: str, size: int, most: int | None) -> Iterator[Block]:
    if not size:
        return
    yield Heading(f"{title} ({size:,})", "fail" if status == "fail" else "inconclusive")
    for failure in itertools.islice((each for each in monitored.failures() if each.status == status), most):
        yield Line(failure.id)
        for reason in dict.fromkeys(failure.checks.values()):
            names = ", ".join(name for name, own in failure.checks.items() if own == reason)
            yield Line(f"  {names}: {excerpt(reason, 300)}")
        if failure.command:
            yield Line(f"  {failure.command}", "dim")
    if most and size > most:
        yield Line(f"{size - most:,} more; --all lists them.", "dim")


def _row(rate: Rate) -> list[str]:
    change = "-"
    if rate.p is not None:
        change = "down, beyond noise" if rate.regressed else "no regression"
    return [
        rate.name,
        percent(rate.rate),
        " to ".join(map(percent, rate.interval)) if rate.interval else "-",
        *(f"{number:,}" for number in (rate.passed, rate.failed, rate.errors)),
        "-" if rate.score is None else f"{rate.score:.3f}",
        percent(rate.before),
        change,
    ]
