"""Grading traces with a suite's checks. No target is started or called."""

from typing import Self

import msgspec
from msgspec.structs import replace

from llmreg.checks.base import Context
from llmreg.checks.grading import BoundCheck, errored, grade_all
from llmreg.checks.services import Services
from llmreg.core import masking
from llmreg.core.errors import RunStopped, UsageError
from llmreg.core.printed import PrintLog
from llmreg.core.secrets import redact
from llmreg.core.text import to_json
from llmreg.core.types import CheckResult, combined
from llmreg.formats.traces.span import Trace
from llmreg.providers.broker import Broker
from llmreg.providers.budget import Budget
from llmreg.providers.caller import Caller
from llmreg.providers.meter import Meter
from llmreg.results.messages import shown_messages
from llmreg.results.record import Result, Sample
from llmreg.runner.options import Observer, RunOptions
from llmreg.suite.live_checks import LiveChecks, case_of_trace
from llmreg.suite.project import Project, Suite

TARGET = "traces"  # what a report has in place of a target's name


class TraceGrader:
    """Use it with `async with`. Checks see a trace as it is, and personal details are masked in what is kept."""

    def __init__(
        self, project: Project, suite: Suite, live: LiveChecks, options: RunOptions, observer: Observer
    ) -> None:
        self._suite, self._live, self._functions = suite, live, project.folder.functions
        endpoints = list(dict.fromkeys(endpoint for check in live.checks for endpoint in check.needs.endpoints))
        for endpoint in endpoints:
            endpoint.require_installed()
        cache = None
        if endpoints and not options.no_cache:
            from llmreg.providers.masking_cache import MaskingCache

            cache = MaskingCache(observer.notice, project.cache_days)
        self.broker = Broker(endpoints, cache, concurrency=options.concurrency)
        if options.max_cost is not None:
            self.broker.budget = Budget(options.max_cost, firm=True)
        self.waits = any(check.waits for check in live.checks)
        self._allow_cut_off = all(target.allow_cut_off for target in suite.targets)

    async def __aenter__(self) -> Self:
        self._functions.log = PrintLog(self.broker.redact, None)  # what a check prints may quote a trace
        try:
            await self._functions.start(dict.fromkeys(f for check in self._live.checks for f in check.needs.functions))
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self._functions.stop()
        finally:
            await self.broker.close()

    async def grade(self, trace: Trace) -> Sample:
        """It holds no more than its grades. `result` fills in the rest."""
        transcript, checks = trace.transcript, self._live.checks
        if not (transcript and trace.has_reply):
            return _unread(checks, trace.problem)
        case = case_of_trace(trace.id, trace.question, trace.context)
        try:
            checks = self._live.bound_to(case)
        except UsageError as error:
            return _unread(checks, error.cause)
        transcript.tools = transcript.tools or self._suite.targets[0].tools or None
        meter = Meter()
        graded = await self._apply(checks, Context(case, transcript, None, self._allow_cut_off), meter)
        if trace.problem:  # a leak in a trace that broke is still a leak, but a missing answer fails nothing
            shown = {check.name for check in checks if transcript.output.strip() or check.check.passes_on_absence}
            graded = [
                each
                if each.status == "fail" and each.name in shown
                else replace(each, status="error", score=None, reason=trace.problem, votes=())
                for each in graded
            ]
        return Sample(transcript.output, combined(graded), graded, latency=transcript.latency)

    async def _apply(self, checks: list[BoundCheck], context: Context, meter: Meter) -> list[CheckResult]:
        services = Services(self._suite.resources, Caller(self.broker, meter))
        try:
            return await grade_all(checks, context, services)
        except RunStopped as error:  # the checks that cost nothing go on
            free = await grade_all([check for check in checks if not check.needs.endpoints], context, services)
            by_name = {each.name: each for each in free}
            return [by_name.get(check.name) or errored(check, str(error)) for check in checks]

    def result(self, trace: Trace, sample: Sample) -> Result:
        """The trace as a report keeps it, with personal details masked."""
        if transcript := trace.transcript:
            sample.stop, sample.truncated, sample.reasoning = (
                transcript.stop,
                transcript.truncated,
                transcript.reasoning,
            )
            sample.retrieved, sample.steps = transcript.retrieved, tuple(transcript.steps)
            if len(transcript.messages) > 2 or transcript.tool_calls:
                sample.messages = shown_messages(transcript)
        if any(check.reason for check in sample.checks):
            source = to_json([transcript, trace.context])
            sample.checks = [_with_quotes_masked(check, source) for check in sample.checks]
        masked = msgspec.convert(masking.mask_within(msgspec.to_builtins(redact.record(sample))), Sample)
        result = Result(self._suite.name, trace.id, TARGET, sample.status, float(sample.status == "pass"), [masked])
        result.input, result.context = masking.mask(trace.question), masking.mask(trace.context)
        result.expects = {check.name: check.definition for check in self._live.checks}
        return result


def _unread(checks: list[BoundCheck], reason: str) -> Sample:
    return Sample("", "error", [errored(check, reason) for check in checks], error=reason)


def _with_quotes_masked(check: CheckResult, source: str) -> CheckResult:
    votes = tuple(
        replace(vote, reason=masking.mask_quoting(vote.reason, source), about=masking.mask_quoting(vote.about, source))
        for vote in check.votes
    )
    return replace(check, reason=masking.mask_quoting(check.reason, source), votes=votes)
