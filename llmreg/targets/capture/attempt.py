"""The model calls that an application makes in one attempt at one message, and what they add to its reply."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from llmreg.core.errors import RunStopped, SampleError
from llmreg.core.messages import CUT_OFF, INSTRUCTING_ROLES, Message, ToolResult, ToolUse
from llmreg.core.text import digest
from llmreg.core.transcript import CallOptions, ModelStep
from llmreg.core.types import Record, total
from llmreg.formats.base import Request
from llmreg.providers.reply import CapturedCall, Reply
from llmreg.targets.capture.request import EMBEDDINGS, AppCall

Interval = tuple[float, float]


class Exchange(Record):
    call: AppCall
    ended: float = math.inf
    was_heard: bool = False  # whether the application was still waiting when the reply or the error came
    reply: Reply | None = None
    error: SampleError | RunStopped | None = None

    @property
    def started(self) -> float:
        return self.call.made_at


class Attempt:
    def __init__(self, sample: int, turn: int, scope: str) -> None:
        self.sample, self.turn = sample, turn
        self.scope = scope  # the same for each attempt at this message, in any run and sample
        self.address = ""  # to which the application is to send its model calls
        self.started = self.ended = time.perf_counter()
        self.had_company = False  # whether another sample ran at the same time
        self.left_caller_running = False  # a task that called a model, perhaps on behalf of other samples
        self.exchanges: list[Exchange] = []
        self.pending: list[asyncio.Task[Any]] = []
        self.missed_calls = False  # whether a call that could not be tied to a sample was made meanwhile
        self.lost_call: SampleError | RunStopped | None = None  # the error of such a call, which may have been its own
        self._times_asked: Counter[str] = Counter()

    def begin(self, call: AppCall) -> Exchange:
        """The same request twice in one sample is two draws."""
        call.key = digest([call.identity, self.turn, self._times_asked[call.identity]], 16)
        self._times_asked[call.identity] += 1
        self.exchanges.append(exchange := Exchange(call))
        return exchange

    def seconds_held(self) -> float:
        """How long its calls have waited in llmreg so far: for their turn, for the budget, or for a retry."""
        now = time.perf_counter()
        asked = ((exchange.started, min(exchange.ended, now)) for exchange in self.exchanges)
        sent = ((start, min(end, now)) for exchange in self.exchanges for start, end in exchange.call.tries)
        return _covered(asked) - _covered(sent)

    def failure(self) -> SampleError | RunStopped | None:
        """Why the application's answer is not to be graded, even if it caught the error and apologised.

        A request that the provider refused is the application's own doing. So is falling back on another call.
        """
        for exchange in self.exchanges:
            if not exchange.error or exchange.call.refused_for_good:
                continue
            if isinstance(exchange.error, RunStopped) or not (exchange.call.was_sent and self._made_up_for(exchange)):
                return exchange.error
        return self.lost_call

    def _made_up_for(self, failed: Exchange) -> bool:
        answered = (exchange for exchange in self.exchanges if exchange.reply and exchange.was_heard)
        if failed.was_heard:
            return any(exchange.started >= failed.ended for exchange in answered)
        return any(exchange.ended >= failed.started for exchange in answered)

    def complete(self, reply: Reply) -> Reply:
        """The application's reply, with its calls and their figures."""
        if reply.latency is None:
            reply.latency = round(self.ended - self.started, 6)
        if not self.exchanges:
            return reply
        replies = [exchange.reply for exchange in self.exchanges if exchange.reply]
        heard = [exchange.reply for exchange in self.exchanges if exchange.reply and exchange.was_heard]
        reply.calls = [_captured(exchange) for exchange in self.exchanges]
        reply.latency = round(self._latency(reply.latency, heard), 6)
        reply.tokens_in = reply.tokens_out = reply.cost = None
        if any(each.tokens_in is not None for each in replies) and not self.missed_calls:
            reply.tokens_in = sum(each.tokens_in or 0 for each in replies)
            reply.tokens_out = sum(each.tokens_out or 0 for each in replies)
        if not self.missed_calls:
            reply.cost = total(each.cost for each in replies)
        reply.message = _with_stop_of_its_source(reply.message, heard)
        chats = [exchange for exchange in self.exchanges if exchange.call.api != EMBEDDINGS]
        reply.saw_every_call = bool(chats) and not self.missed_calls and all(map(_is_understood, chats))
        if len(replies) == len(self.exchanges) and not self.missed_calls:
            # The same replies with another result are new evidence, and the best: the application's code did it.
            reply.draw = digest([sorted(each.draw for each in replies), _result(reply)])
            reply.replayed = all(each.replayed for each in replies)
            reply.at = min(each.at for each in replies)
        return reply

    def _latency(self, seconds: float, replies: list[Reply]) -> float:
        """The application's own time, and its calls' as they first took. Waiting in llmreg's queues is left out."""
        waited = _covered((each.started, each.ended) for each in self.exchanges if each.reply and each.was_heard)
        return max(0, seconds - waited) + _covered((each.at - (each.latency or 0), each.at) for each in replies)


def _covered(intervals: Iterable[Interval]) -> float:
    """The time in which any of them was under way."""
    length = 0.0
    reached = float("-inf")
    for start, end in sorted(intervals):
        length += max(0, end - max(start, reached))
        reached = max(reached, end)
    return length


def _is_understood(exchange: Exchange) -> bool:
    return isinstance(exchange.call.request, Request) and not (exchange.reply and exchange.reply.problem)


def _captured(exchange: Exchange) -> CapturedCall:
    call = exchange.call
    reply = exchange.reply or Reply(problem=str(exchange.error))
    if exchange.reply and not exchange.was_heard:  # it is paid for, but no tool that it asks for was called
        reply = replace(reply, message=Message("assistant", ()), problem="the application did not wait for the reply")
    asked = call.request if isinstance(call.request, Request) else Request([])
    opening = next((n for n, each in enumerate(asked.messages) if each.role not in INSTRUCTING_ROLES), 0)
    step = reply.measure(ModelStep(call.model, asked.messages[opening:], reply.message))
    step.embedding = call.api == EMBEDDINGS
    step.problem = (
        reply.problem if isinstance(call.request, Request) else f"the request was not understood: {call.request}"
    )
    return CapturedCall(step, tuple(asked.messages[:opening]), CallOptions(asked.params, asked.tools))


def _with_stop_of_its_source(answer: Message, replies: list[Reply]) -> Message:
    """An answer that passes on a model's unfinished text is itself cut off."""
    texts = [each.message for each in replies if each.message.parts or each.message.stop != "finished"]
    if texts and texts[-1].stop in CUT_OFF and answer.stop == "finished":
        unfinished = texts[-1].content.strip()
        is_passed_on = unfinished in answer.content if unfinished else not answer.content.strip()
        if is_passed_on:
            return replace(answer, stop=texts[-1].stop)
    return answer


def _result(reply: Reply) -> list[object]:
    """All that checks can see of a reply, without the ids that a framework makes up."""
    parts = (part for message in reply.history or () for part in message.parts)
    history = [replace(part, id="") if isinstance(part, ToolUse | ToolResult) else part for part in parts]
    return [reply.message, history, reply.retrieved, reply.cap_hit]
