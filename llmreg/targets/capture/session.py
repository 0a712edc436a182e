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
from llmreg.targets.capture.addresses import Resolver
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
        self.shared_address = ""  # for calls that belong to no sample
        self._target, self._spec, self._resolve = target, spec, resolve
        self._volatile = [re.compile(pattern) for pattern in spec.volatile]
        self._gateway, self._watch = Gateway(), VolatilityWatch(target)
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

    async def during_reply(self, request: AppRequest, ask: Callable[[str], Awaitable[Reply]]) -> Reply:
        """`ask` is given the address for this attempt's calls."""
        if not self.shared_address:
            await self.open(request.caller.broker)
        turn = sum(message.role == "user" for message in request.transcript.messages) - 1
        attempt = Attempt(request.caller.meter.sample, turn, request.key)
        reply = await self._within(attempt, ask)
        return attempt.complete(reply, time.perf_counter() - attempt.started)

    async def _within(self, attempt: Attempt, work: Callable[[str], Awaitable[Reply]]) -> Reply:
        address = self._gateway.open_address(partial(self._handle, attempt), within=self.shared_address)
        self._running.add(attempt)
        try:
            try:
                result = await work(address)
            finally:
                self._running.discard(attempt)
                self._gateway.close_address(address)
        except Exception as error:
            raise attempt.failure() or _not_to_be_retried(error, attempt) from None
        if attempt.pending:
            await asyncio.wait(attempt.pending)  # a call that the application gave up on is still paid for
        if failure := attempt.failure() or self.import_failure():
            raise failure
        return result

    async def _handle(self, attempt: Attempt | None, incoming: Incoming) -> Outgoing:
        if (url := self._resolve(incoming.path)) is None:
            return error_reply(404, "llmreg does not know this address")
        if (call := self._model_call(url, incoming)) is None:
            return await self._gateway.pass_on(url, incoming)
        if attempt is None and self._spec.concurrency == 1 and len(self._running) == 1:
            (attempt,) = self._running
        if attempt is None:
            self.untied += 1
            for running in self._running:
                running.missed_calls = True
            exchange = Exchange(call, time.perf_counter())
            call.key = os.urandom(16).hex()  # so that it is never replayed, perhaps to another sample
        else:
            exchange = attempt.begin(call)
        task = asyncio.create_task(self._answer(exchange, attempt))
        self._pending.add(task)
        task.add_done_callback(self._pending.discard)
        if attempt:
            attempt.pending.append(task)
        return await asyncio.shield(task)

    def _model_call(self, url: str, incoming: Incoming) -> AppCall | None:
        path = urlsplit(url).path
        if not may_be_model_call(incoming.method, path):
            return None
        try:
            body = parse_json(incoming.content)
        except ValueError:
            return None
        if (api := api_of(path, body)) is None:
            return None
        call = AppCall(api, url, incoming.headers, incoming.content, body, self._volatile)
        self._broker.redact.learn(call.secrets())
        if self.swap_to and api != EMBEDDINGS and catalogue.provider_of(self.swap_to) == call.provider:
            call.use_model(self.swap_to.removeprefix(f"{call.provider}/"))
            self.swapped += 1
        return call

    async def _answer(self, exchange: Exchange, attempt: Attempt | None) -> Outgoing:
        broker, call = self._broker, exchange.call
        broker.budget.exempt(self._target)
        try:
            reply = await broker.call(self._endpoint(call), call, Meter(attempt.sample if attempt else 0), "target")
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
        exchange.reply = reply
        if attempt and broker.cache and not reply.replayed:
            self._watch.saw_miss(attempt, exchange, broker.cache, broker.redact)
        assert reply.verbatim
        return Outgoing(
            200, reply.verbatim.text.encode(), {"content-type": f"{reply.verbatim.media_type}; charset=utf-8"}
        )

    def _endpoint(self, call: AppCall) -> "CapturedModel":
        from llmreg.targets.capture.endpoint import CapturedModel

        key = call.model, urlsplit(call.url).netloc
        if key not in self.models:
            self.models[key] = CapturedModel(*key, self._spec, self._spec.price_of(call.model))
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


def _not_to_be_retried(error: Exception, attempt: Attempt) -> Exception:
    """The broker has retried the calls already, and a request that was refused would be refused again."""
    if isinstance(error, CallFailed) and attempt.exchanges and attempt.exchanges[-1].error:
        error.kind = "final"
    return error
