"""The capture of one target's model calls, for the length of a run."""

import asyncio
import os
import re
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from llmreg.core.errors import RunStopped, SampleError
from llmreg.core.jsondata import parse_json
from llmreg.providers import catalogue
from llmreg.providers.endpoint import CallFailed, Reply
from llmreg.providers.meter import Meter
from llmreg.targets.application import AppRequest
from llmreg.targets.capture.addresses import Resolver, Route
from llmreg.targets.capture.attempt import Attempt, Exchange
from llmreg.targets.capture.gateway import Gateway, Incoming, Outgoing, error_reply, refusal
from llmreg.targets.capture.request import EMBEDDINGS, AppCall
from llmreg.targets.capture.spec import CaptureSpec
from llmreg.targets.capture.volatility import VolatilityWatch
from llmreg.targets.worker.model_calls import api_of, may_be_model_call

if TYPE_CHECKING:
    from llmreg.providers.broker import Broker
    from llmreg.targets.capture.endpoint import CapturedModel

_NOT_SENT, _GAVE_UP = 400, 502  # no SDK retries the first


class Capture:
    def __init__(self, target: str, spec: CaptureSpec, resolve: Resolver) -> None:
        self.models: dict[tuple[str, str], CapturedModel] = {}  # by name and host
        self.swap_to: str | None = None  # the model that --model names
        self.swapped = self.untied = 0
        self.is_old = False
        self.has_answered = False  # whether the application itself has, and not only the cache
        self.shared_address = ""  # for calls that belong to no sample
        self._target = target
        self._spec = spec
        self._resolve = resolve
        self._volatile = [re.compile(pattern) for pattern in spec.volatile]
        self._gateway = Gateway()
        self._watch = VolatilityWatch(target)
        self._import: Attempt | None = None
        self._running: set[Attempt] = set()
        self._pending: set[asyncio.Task[Outgoing]] = set()

    async def open(self, broker: "Broker") -> None:
        self._broker = broker
        await self._gateway.start()
        self.shared_address = self.shared_address or self._gateway.open_address(partial(self._handle, None))

    def addresses_for_import(self) -> dict[str, str]:
        """Calls that an application makes as it is imported, as to build an index, are replayed like a sample's."""
        self._import = Attempt(0, turn=-1, scope=f"import of {self._target}")
        return {
            "shared": self.shared_address,
            "import": self._gateway.open_address(partial(self._handle, self._import)),
        }

    def import_failure(self) -> SampleError | RunStopped | None:
        return self._import.failure() if self._import else None

    async def during_reply(self, request: AppRequest, ask: Callable[[Attempt], Awaitable[Reply]]) -> Reply:
        if not self.shared_address:
            await self.open(request.caller.broker)
        turn = sum(message.role == "user" for message in request.transcript.messages) - 1
        attempt = Attempt(request.caller.meter.sample, turn, request.key)
        try:
            reply = await self._within(attempt, ask)
        except Exception as error:
            failure = attempt.failure() or _not_to_be_retried(error, attempt)
            for exchange in attempt.exchanges:
                exchange.call.has_lost_sample = True
            await _calls_ended(attempt)
            raise failure from None
        self.has_answered = True
        served_others = attempt.left_caller_running and attempt.had_company
        if served_others:
            self._note_untied(len(attempt.exchanges))
        await _calls_ended(attempt)
        if problem := attempt.failure() or self.import_failure():
            raise problem
        if served_others:
            attempt.exchanges.clear()
        return attempt.complete(reply)

    async def _within(self, attempt: Attempt, ask: Callable[[Attempt], Awaitable[Reply]]) -> Reply:
        attempt.address = self._gateway.open_address(partial(self._handle, attempt), within=self.shared_address)
        if self._running:  # if there are several, they know already
            attempt.had_company = next(iter(self._running)).had_company = True
        self._running.add(attempt)
        try:
            return await ask(attempt)
        finally:
            attempt.ended = time.perf_counter()
            self._running.discard(attempt)
            self._gateway.close_address(attempt.address)

    async def _handle(self, attempt: Attempt | None, incoming: Incoming) -> Outgoing:
        if (route := self._resolve(incoming)) is None:
            return error_reply(404, "llmreg does not know this address")
        if (call := self._model_call(route, incoming)) is None:
            if route.objection:
                return error_reply(_NOT_SENT, route.objection)
            return await self._gateway.pass_on(route.url, incoming)
        is_one_at_a_time = (self._spec.concurrency or self._broker.concurrency) == 1
        if attempt is None and is_one_at_a_time and len(self._running) == 1:
            (attempt,) = self._running
        if attempt is None:
            self._note_untied(1)
            exchange = Exchange(call)
            call.key = os.urandom(16).hex()  # so that it is never replayed, perhaps to another sample
        else:
            exchange = attempt.begin(call)
        task = asyncio.create_task(self._answer(exchange, attempt))
        self._pending.add(task)
        task.add_done_callback(self._pending.discard)
        if attempt:
            attempt.pending.append(task)
        outgoing = await asyncio.shield(task)
        if not exchange.was_heard and call.is_connected():
            await asyncio.sleep(_delay_left(exchange))
            exchange.ended = time.perf_counter()
            exchange.was_heard = call.is_connected()
        return outgoing

    def _note_untied(self, calls: int) -> None:
        """They may belong to any sample that is running."""
        self.untied += calls
        for running in self._running:
            running.missed_calls = True

    def _model_call(self, route: Route, incoming: Incoming) -> AppCall | None:
        path = urlsplit(route.url).path
        if not may_be_model_call(incoming.method, path):
            return None
        try:
            body = parse_json(incoming.content)
        except ValueError:
            return None
        if (api := api_of(path, body)) is None:
            return None
        call = AppCall(api, route.url, incoming.headers, incoming.content, body, self._volatile)
        call.objection = route.objection
        call.is_connected = incoming.is_connected
        self._broker.redact.learn(call.secrets())
        if self.swap_to and api != EMBEDDINGS and catalogue.provider_of(self.swap_to) == call.provider:
            call.use_model(self.swap_to.removeprefix(f"{call.provider}/"))
            self.swapped += 1
        return call

    async def _answer(self, exchange: Exchange, attempt: Attempt | None) -> Outgoing:
        broker = self._broker
        call = exchange.call
        broker.budget.exempt(self._target)
        try:
            reply = exchange.reply = await self._fetch(call, attempt.sample if attempt else 0)
        except (SampleError, RunStopped) as error:
            exchange.error = error
            if attempt is None and not call.refused_for_good:
                for running in self._running:
                    running.lost_call = error
            if call.refusal:
                return refusal(*call.refusal)
            return error_reply(_GAVE_UP if call.was_sent else _NOT_SENT, str(error))
        finally:
            exchange.ended = time.perf_counter()
            exchange.was_heard = call.is_connected() and not _delay_left(exchange)
        if attempt and broker.cache and not reply.replayed:
            self._watch.saw_miss(attempt, exchange, broker.cache, broker.redact)
        assert reply.verbatim
        return Outgoing(
            200, reply.verbatim.text.encode(), {"content-type": f"{reply.verbatim.media_type}; charset=utf-8"}
        )

    async def _fetch(self, call: AppCall, sample: int) -> Reply:
        from llmreg.targets.capture.endpoint import NoLongerAwaited

        while True:
            try:
                return await self._broker.call(self._endpoint(call), call, Meter(sample), "target")
            except NoLongerAwaited:
                if not call.is_awaited:  # otherwise it had joined the same request of another sample, which gave up
                    raise

    def _endpoint(self, call: AppCall) -> "CapturedModel":
        from llmreg.targets.capture.endpoint import CapturedModel

        key = call.model, urlsplit(call.url).netloc
        if key not in self.models:
            self.models[key] = CapturedModel(call.model, call.url, self._spec, self._spec.price_of(call.model))
            self.models[key].is_old = self.is_old
        return self.models[key]

    def notes(self) -> list[str]:
        notes = [self._watch.note] if self._watch.note else []
        if self.untied:
            notes.append(
                f"Of the model calls of {self._target}, {self.untied:,} came from a thread or task that belongs to no "
                "sample. They were counted and priced, but are no sample's steps and cannot be replayed. "
                "Hand such work to a ThreadPoolExecutor, or set 'concurrency: 1'."
            )
        if self.swap_to and not self.swapped:
            notes.append(f"--model changed nothing in {self._target}: no call of its to that provider was seen.")
        return notes

    async def close(self) -> None:
        for task in self._pending:
            task.cancel()
        await self._gateway.close()


async def _calls_ended(attempt: Attempt) -> None:
    """A call that the application gave up on is still paid for, and so must be counted."""
    if attempt.pending:
        await asyncio.wait(attempt.pending)


def _delay_left(exchange: Exchange) -> float:
    """A reply that came too late for the application is as late in a replay, or the application would act otherwise."""
    if not (exchange.reply and exchange.reply.verbatim):
        return 0
    return max(0, exchange.started + exchange.reply.verbatim.late_by - time.perf_counter())


def _not_to_be_retried(error: Exception, attempt: Attempt) -> Exception:
    """The broker has retried the calls already, and a request that was refused would be refused again."""
    if isinstance(error, CallFailed) and attempt.exchanges and attempt.exchanges[-1].error:
        error.kind = "final"
    return error
