"""Taking samples: one conversation each, graded."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Callable
from enum import Enum, auto
from functools import partial

from msgspec.structs import replace

from llmreg.checks.base import BaselineAnswer, Context
from llmreg.checks.grading import errored, grade_all
from llmreg.checks.services import Services
from llmreg.core.errors import RequestRefused, RunStopped, SampleError, UsageError
from llmreg.core.messages import Message
from llmreg.core.text import as_text, digest
from llmreg.core.transcript import SharedInputs, Transcript
from llmreg.core.types import CheckResult, combined, total
from llmreg.providers.broker import Broker, DryRunBroker
from llmreg.providers.caller import Caller
from llmreg.providers.growth import USUAL_WIDTH
from llmreg.providers.meter import Meter
from llmreg.results.messages import shown_messages
from llmreg.results.record import Result, Sample
from llmreg.results.variables import kept_variables
from llmreg.runner.options import Observer
from llmreg.runner.workers import Workers
from llmreg.suite.project import Job
from llmreg.suite.selection import Key
from llmreg.targets.base import Target
from llmreg.targets.conversation import converse

Draw = tuple[Job, Result, int]  # the last is the sample's number
_NOT_TAKEN = Sample("", "error", [], error="the sample was never taken")
_SLOTS_IN_A_SERIES = 10_000  # more than any case has samples


def blank_result(job: Job) -> Result:
    case, fields = job.case, job.case.fields
    variables = kept_variables(case, len(job.suite.cases))
    context, avoid = variables.pop("context", ""), variables.pop("avoid", "")
    return Result(
        *job.key,
        status="unchecked",
        pass_rate=None,
        samples=[],
        tags=case.tags,
        critical=case.critical,
        input=case.asked,
        files={each.name: each.sha256 for each in case.attachments} or None,
        variables=variables or None,
        context=context,
        avoid=avoid,
        expected=as_text(fields.get("expected")),
        note=as_text(fields.get("note")),
        expects={check.name: check.definition for check in job.checks},
        fingerprint=job.fingerprint(),
        file=case.file,
        line=case.line,
        skipped_checks=case.skipped_checks,
        lacks_expectation=case.lacks_expectation,
    )


class Sampler:
    def __init__(
        self,
        broker: Broker,
        observer: Observer,
        references: dict[Key, BaselineAnswer | None] | None = None,
        own_reference: bool = False,
    ) -> None:
        self.broker, self.observer = broker, observer
        self.shared_inputs = SharedInputs()
        self.references = references or {}  # the baseline's answers, for `not_worse`
        self.own_reference = own_reference  # while recording a baseline, an answer with none stands against itself
        self.retaken = 0  # the planned samples that ended in an error, and were taken once more

    async def take(self, draws: list[Draw], confirming: bool = False) -> None:
        """Fill in the samples."""
        await self._take(draws, _Purpose.CONFIRMING if confirming else _Purpose.PLANNED)

    async def take_old(self, draws: list[Draw]) -> None:
        """Fill in `old_samples`, from each job's old version."""
        await self._take([(job.old, result, number) for job, result, number in draws if job.old], _Purpose.OLD)

    async def take_one(self, job: Job, slot: int) -> Sample:
        """A sample that belongs to no result, cached under this number."""
        sample = await self._attempt(job, blank_result(job), slot, _Purpose.PLANNED)
        assert sample
        self.observer.advance()
        return sample

    async def _take(self, draws: list[Draw], purpose: "_Purpose") -> None:
        """Each target has its own workers, so that a slow one holds up no other."""
        queues: dict[Target, list[Draw]] = defaultdict(list)
        for draw in draws:
            purpose.samples_of(draw[1]).append(_NOT_TAKEN)
            queues[draw[0].target].append(draw)
        async with asyncio.TaskGroup() as tasks:
            for target, queue in queues.items():
                wanted = self._workers_wanted(target, [job for job, _, _ in queue])
                Workers(tasks, queue, partial(self._fill, purpose), wanted).add()
        if purpose is not _Purpose.PLANNED and self.broker.stopped:
            for _, result, _ in draws:
                samples = purpose.samples_of(result)
                samples[:] = [sample for sample in samples if sample is not _NOT_TAKEN]

    def _workers_wanted(self, target: Target, jobs: list[Job]) -> Callable[[], int]:
        """More than may call at once where a sample has several steps, so that no slot stands idle."""
        has_conversations = any(job.case.is_conversation for job in jobs)
        graders = {grader for job in jobs for grader in job.suite.graders}
        for_each_slot = 2 if any(check.waits for check in jobs[0].checks) else 1
        if graders or has_conversations:
            for_each_slot = 4
        own = target.endpoint
        # An application holds each open conversation in mind, so a judge's width must not open more of them.
        growing = [] if has_conversations else [grader for grader in graders if grader.grows]

        def wanted() -> int:
            width = self.broker.width(own) if own else self.broker.concurrency or USUAL_WIDTH
            return max([for_each_slot * width, *map(self.broker.width, growing)])

        return wanted

    async def _fill(self, purpose: "_Purpose", draw: Draw) -> None:
        job, result, number = draw
        slot = _old_slot(result, number) if purpose is _Purpose.OLD else number
        # What the old version was sent is not to be noted as the result's prompt.
        noted = replace(result) if purpose is _Purpose.OLD else result
        if sample := await self._attempt(job, noted, slot, purpose):
            purpose.samples_of(result)[number] = sample
            self.observer.advance()

    async def _attempt(
        self, job: Job, result: Result, slot: int, purpose: "_Purpose", is_last: bool = False
    ) -> Sample | None:
        """An error is followed by one more attempt. None for a further sample that the run stopped before."""
        meter = Meter(slot)
        try:
            sample = await self._sample(job, result, meter)
        except (SampleError, UsageError, RunStopped) as error:
            if purpose is not _Purpose.PLANNED and isinstance(error, RunStopped):
                return None
            if not (slot or job.case.is_conversation):
                self._note_what_was_sent(result, (*job.target.preamble(job.case), *job.prompt.render(job.case)))
            is_last |= isinstance(error, RequestRefused | UsageError)
            reason = self.broker.redact(str(error))
            sample = Sample("", "error", [errored(check, reason) for check in job.checks], error=reason)
        if sample.status == "error" and not is_last and self._may_retake(job, sample):
            self.retaken += purpose is _Purpose.PLANNED
            return await self._attempt(job, result, slot, purpose, is_last=True)
        sample.confirming, sample.other_costs = purpose is _Purpose.CONFIRMING, meter.other_costs()
        return sample

    def _may_retake(self, job: Job, sample: Sample) -> bool:
        """Whether another try could end otherwise, and no `retries: 0` forbids it."""
        broker, target = self.broker, job.target
        if broker.stopped or broker.offline or isinstance(broker, DryRunBroker) or target.unusable:
            return False
        endpoints = [target.endpoint] if sample.error else [target.endpoint, *job.suite.graders]
        return all(endpoint and endpoint.limits.retries for endpoint in endpoints)

    async def _sample(self, job: Job, result: Result, meter: Meter) -> Sample:
        suite, checks, caller = job.suite, job.checks, Caller(self.broker, meter)
        transcript = await converse(job.target, job.case, job.prompt, suite.simulator, caller, self.shared_inputs)
        if not meter.sample:
            self._note_what_was_sent(result, (*transcript.preamble, transcript.messages[0]))
        reference = self.references.get(job.key) if self.references else None
        if reference is None and self.own_reference:
            reference = BaselineAnswer.of(transcript)
        if isinstance(self.broker, DryRunBroker):
            checks = [check for check in checks if check.needs.endpoints]
        cost = total(reply.cost for reply in meter.replies)
        context = Context(job.case, transcript, reference, job.target.allow_cut_off, cost)
        graded = await grade_all(checks, context, Services(suite.resources, caller))
        sample = _as_sample(transcript, graded, meter)
        if len(transcript.messages) > 2 or transcript.messages[-1].tool_calls or job.case.persona:
            sample.messages = shown_messages(transcript)
        return sample

    def _note_what_was_sent(self, result: Result, opening: tuple[Message, ...]) -> None:
        result.preamble = self.shared_inputs.add_preamble(opening[:-1])
        if (first := opening[-1].content) != result.input:
            result.prompt = first


class _Purpose(Enum):
    PLANNED = auto()
    CONFIRMING = auto()
    OLD = auto()

    def samples_of(self, result: Result) -> list[Sample]:
        return result.old_samples if self is _Purpose.OLD else result.samples


def _old_slot(result: Result, number: int) -> int:
    """The number under which an old sample is cached and journalled.

    The old version's usual answers in the cache may be days old, or the baseline's own, and would blame the change for
    the provider's drift. So its numbers follow from the new version's first draw, and replay only when that one does.
    Where the two versions look alike, they share their numbers instead, and a request that both send is paid for once.
    """
    if result.old_side and result.old_side.likeness == "alike":
        return number
    series = digest(result.samples[0].draw or os.urandom(8).hex(), 4)
    return (1 + int(series, 16)) * _SLOTS_IN_A_SERIES + number


def _as_sample(transcript: Transcript, graded: list[CheckResult], meter: Meter) -> Sample:
    replies = meter.replies
    sample = Sample(transcript.output, combined(graded), graded, draw=meter.draw, stored=meter.cacheable)
    if all(reply.replayed for reply in replies):
        sample.replayed_from = min(reply.at for reply in replies)
    if replies[0].tokens_in is not None:
        sample.tokens_in = sum(reply.tokens_in or 0 for reply in replies)
        sample.tokens_out = sum(reply.tokens_out or 0 for reply in replies)
    sample.latency, sample.first_token = transcript.latency, transcript.first_token
    sample.cost = total(reply.cost for reply in replies)
    sample.stop, sample.truncated, sample.reasoning = transcript.stop, transcript.truncated, transcript.reasoning
    sample.retrieved, sample.steps = transcript.retrieved, tuple(transcript.steps)
    return sample
