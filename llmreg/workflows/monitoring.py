"""Grading a period of live traffic, and saving the report of it."""

import asyncio
import datetime
import itertools
import shlex
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from llmreg.compare.findings import Finding, Kind
from llmreg.compare.monitoring import assess
from llmreg.compare.periods import Period
from llmreg.core.errors import UsageError
from llmreg.core.files import write_atomic
from llmreg.core.jsondata import json_pieces
from llmreg.core.tasks import together
from llmreg.core.text import count
from llmreg.core.version import VERSION
from llmreg.formats.traces.span import Trace
from llmreg.render.monitor import Failure, Monitored
from llmreg.results.record import FORMAT, Report, Result, Run, Sample
from llmreg.runner.description import new_run_id, usage_of
from llmreg.runner.options import Observer, RunOptions
from llmreg.runner.trace_grader import TraceGrader
from llmreg.suite.live_checks import LiveChecks
from llmreg.suite.load import load_project
from llmreg.suite.locate import MONITORED, default_suite_file, suite_file
from llmreg.suite.log_rows import read_field_flags
from llmreg.suite.project import Project, Suite
from llmreg.suite.trace_files import TraceFile

_BATCH = 256  # traces that are graded at once
_PASSING_KEPT = 1000  # of those that no judge saw; the report holds every other trace


class MonitorOptions(Struct, kw_only=True):
    traces: Path
    against: Path | None = None
    suite: str | None = None
    sample: int | None = None
    seed: int = 0
    fields: list[str] = []  # as --field takes them
    run: RunOptions = msgspec.field(default_factory=RunOptions)


class _Spool:
    """A list that is kept on disk."""

    def __init__(self, stack: ExitStack) -> None:
        self._file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115

    def append(self, value: Any) -> None:
        self._file.write(msgspec.json.encode(value) + b"\n")

    def __iter__(self) -> Iterator[bytes]:
        self._file.seek(0)
        return (line.rstrip() for line in self._file)


@asynccontextmanager
async def monitor_traces(options: MonitorOptions, observer: Observer) -> AsyncIterator[Monitored]:
    """The report is saved by the time that this is entered. The failures can be read until it is left."""
    options.run.require_valid_max_cost()
    project = load_project(suite_file(options.run.config))
    with ExitStack() as stack:
        yield await _Monitor(project, project.only_suite(options.suite), options, observer, stack).run()


class _Monitor:
    def __init__(
        self, project: Project, suite: Suite, options: MonitorOptions, observer: Observer, stack: ExitStack
    ) -> None:
        self._project, self._suite, self._options, self._observer = project, suite, options, observer
        self._live = LiveChecks(suite)
        if not self._live.checks:
            reasons = "".join(f"{name}: {why}.\n" for name, why in self._live.left_out.items())
            fix = f"{reasons}Give the suite a check that holds for any answer, such as 'no_pii' or 'judge'."
            raise UsageError(f"no check of the suite '{suite.name}' can grade a trace", fix)
        self._grader = TraceGrader(project, suite, self._live, options.run, observer)
        self._results, self._failures = _Spool(stack), _Spool(stack)
        self._passing_kept = 0
        self._notes: list[str] = []

    async def run(self) -> Monitored:
        options, broker = self._options, self._grader.broker
        started, clock = datetime.datetime.now(datetime.UTC), time.perf_counter()
        fields = read_field_flags(options.fields)
        with ExitStack() as files:  # both are read before any judge is paid
            paths = filter(None, (options.traces, options.against))
            latest, *others = [files.enter_context(TraceFile(path, fields, options.seed)) for path in paths]
            async with self._grader:
                now = await self._grade(latest, keep=True)
                earlier = await self._grade(others[0], keep=False) if others else None
        if broker.stopped and broker.stopped.misuse:
            raise UsageError(str(broker.stopped))
        policy, stopped = self._project.policy, str(broker.stopped or "")
        levels = list(filter(None, (policy.suites.get(self._suite.name), policy.run)))
        monitored = Monitored(
            assessment=assess(now, earlier, levels, broker.redact(stopped)),
            traces=latest.size,
            left_out=self._live.left_out,
            usage=usage_of(broker),
            notes=self._notes,
            failures=lambda: (msgspec.json.decode(line, type=Failure) for line in self._failures),
        )
        run = Run(id=new_run_id(), started=started.isoformat(timespec="seconds"), llmreg=VERSION, usage=monitored.usage)
        run.seconds, run.config = round(time.perf_counter() - clock, 3), self._project.path.as_posix()
        run.traces, run.thresholds, run.stopped = options.traces.as_posix(), policy, broker.redact(stopped)
        document: dict[str, Any] = {"format": FORMAT, "verdict": monitored.assessment.verdict, "run": run}
        document |= {"monitor": monitored.as_data(), "results": map(msgspec.Raw, self._results)}
        write_atomic(MONITORED, json_pieces(document))
        return monitored

    async def _grade(self, file: TraceFile, keep: bool) -> Period:
        period, grader = Period([check.name for check in self._live.checks]), self._grader
        if file.unrelated:
            self._notes.append(f"Left out {count(file.unrelated, 'trace')} of {file.path} with no span about a model.")
        traces = itertools.islice(file, self._options.sample)
        self._observer.begin(
            "Grading" if keep else "Grading the earlier traces", min(file.size, self._options.sample or file.size)
        )
        try:
            while batch := list(itertools.islice(traces, _BATCH)):
                if grader.waits:
                    samples = await together([grader.grade(trace) for trace in batch])
                else:
                    samples = [await grader.grade(trace) for trace in batch]
                    await asyncio.sleep(0)  # nothing else waits, and Ctrl-C must get through
                for trace, sample in zip(batch, samples, strict=True):
                    period.add(sample)
                    if keep:
                        self._keep(trace, sample)
                    self._observer.advance()
        finally:
            self._observer.end()
        return period

    def _keep(self, trace: Trace, sample: Sample) -> None:
        if sample.status == "pass" and not any(check.votes for check in sample.checks):
            if self._passing_kept >= _PASSING_KEPT:
                return
            self._passing_kept += 1
        result = self._grader.result(trace, sample)
        self._results.append(result)
        if sample.status != "pass":
            reasons = {check.name: check.reason for check in result.samples[0].checks if check.status == sample.status}
            command = self._add_command(result) if trace.question else None
            self._failures.append(Failure(trace.id, sample.status, reasons, command))

    def _add_command(self, result: Result) -> str:
        options = self._options
        words = ["llmreg", "add", "--from", str(options.traces), "--trace", result.case]
        if self._live.needs_expected:  # the new case has no expected answer, and could otherwise never pass
            for check in result.samples[0].checks:
                words += ["--caught-by", check.name] if check.status == "fail" else []
        if len(self._project.suites) > 1:
            words += ["--suite", self._suite.name]
        if self._project.path != default_suite_file():
            words += ["--config", str(self._project.path)]
        for field in options.fields:
            words += ["--field", field]
        return shlex.join(words)


def changed_checks(report: Report, suite_path: Path) -> list[Finding]:
    """Why a report of traces no longer speaks for the suite's checks."""
    project = load_project(suite_path)
    for result in report.results[:1]:  # all have the same checks
        suite = project.suites.get(result.suite)
        if not suite or result.expects != {check.name: check.definition for check in LiveChecks(suite).checks}:
            text = "the suite's checks or judges have changed since the traces were graded"
            return [Finding("inconclusive", Kind.STALE, text, "Run llmreg monitor again.")]
    return []
