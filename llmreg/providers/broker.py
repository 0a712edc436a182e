"""Every call that llmreg makes goes through here."""

import asyncio
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Protocol

import msgspec

from llmreg.core.errors import RunStopped, SampleError
from llmreg.core.messages import Message
from llmreg.core.secrets import Redactor
from llmreg.core.text import excerpt, to_json, well_formed
from llmreg.providers.budget import DEFAULT_LIMIT, Budget
from llmreg.providers.endpoint import TYPICAL_OUTPUT_TOKENS, CallFailed, Endpoint, Reply
from llmreg.providers.http import HttpClient
from llmreg.providers.lane import LONGEST_WAIT, Lane, backoff
from llmreg.providers.meter import Meter, Tally

if TYPE_CHECKING:
    from llmreg.providers.cache import ReplyCache
    from llmreg.providers.links import LinkChecker

# Raises SampleError for a reply that is no use, which is then asked for once more and never stored.
Vetting = Callable[[Reply], object]


class Journal(Protocol):
    def get(self, key: str, sample: int) -> Reply | None: ...
    def add(self, key: str, sample: int, reply: Reply) -> None: ...


class Broker:
    def __init__(
        self,
        endpoints: Iterable[Endpoint] = (),
        cache: "ReplyCache | None" = None,
        journal: Journal | None = None,
        concurrency: int | None = None,
        offline: bool = False,
    ) -> None:
        self.endpoints = list(endpoints)
        self.cache, self.journal, self.concurrency, self.offline = cache, journal, concurrency, offline
        self.budget = Budget(DEFAULT_LIMIT, firm=False)
        self.redact = Redactor(secret for endpoint in self.endpoints for secret in endpoint.secrets())
        self.tallies: dict[tuple[str, Endpoint], Tally] = defaultdict(Tally)
        self.stopped: RunStopped | None = None
        self.http = HttpClient()
        self._links: LinkChecker | None = None
        self._all_calls = asyncio.Semaphore(concurrency or 2**30)
        self._lanes: dict[str, Lane] = {}
        self._used: set[Endpoint] = set()
        self._in_flight: dict[tuple[str, int], asyncio.Future[Reply]] = {}
        self._unsaved: list[tuple[str, int, Reply]] = []

    def width(self, endpoint: Endpoint) -> int:
        return endpoint.limits.concurrency or self.concurrency or endpoint.default_concurrency

    def link_checker(self) -> "LinkChecker":
        from llmreg.providers.links import LinkChecker

        self._links = self._links or LinkChecker()
        return self._links

    async def call(
        self, endpoint: Endpoint, request: Any, meter: Meter, role: str, vet: Vetting | None = None
    ) -> Reply:
        """The reply to the meter's sample of a request: from the journal, from the cache, or new."""
        key, tally = endpoint.key(request), self.tallies[role, endpoint]
        if self.journal and (reply := self.journal.get(key, meter.sample)):
            self.budget.spent += reply.cost or 0
            tally.count(reply)
        elif self.cache and endpoint.cacheable and (reply := self.cache.get(key, meter.sample)):
            reply.replayed = True
            tally.count(reply)
        elif self.offline and endpoint.cacheable:
            raise SampleError(f"{endpoint.name}: the answer is not in the cache, and --offline forbids a call")
        else:
            reply = await self._fetch(endpoint, request, (key, meter.sample), tally, vet)
            meter.unjournalled.append((key, reply))
            if not meter.holds_back:
                self.record(meter)
        if reply.served:
            tally.served.add(reply.served)
        meter.add(role, reply, kept=endpoint.cacheable and self.cache is not None)
        return reply

    def record(self, meter: Meter) -> None:
        """Journal a sample's new calls, so that a resumed run need not make them again."""
        for key, reply in meter.unjournalled if self.journal else ():
            self.journal.add(key, meter.sample, reply)  # type: ignore[union-attr]
        meter.unjournalled.clear()

    async def _fetch(
        self, endpoint: Endpoint, request: Any, slot: tuple[str, int], tally: Tally, vet: Vetting | None
    ) -> Reply:
        if slot in self._in_flight:
            return await asyncio.shield(self._in_flight[slot])
        loop = asyncio.get_running_loop()
        self._in_flight[slot] = shared = loop.create_future()
        try:
            reply = await self._vetted(endpoint, request, tally, vet)
        except BaseException as error:
            del self._in_flight[slot]
            shared.set_exception(error if isinstance(error, Exception) else RunStopped("interrupted"))
            shared.exception()  # nobody need be waiting
            raise
        shared.set_result(reply)
        if self.cache and endpoint.cacheable:
            # Replies that arrive together are committed together.
            if not self._unsaved:
                loop.call_soon(self._save)
            self._unsaved.append((*slot, reply))
        else:
            del self._in_flight[slot]
        return reply

    def _save(self) -> None:
        replies, self._unsaved = self._unsaved, []
        if self.cache and replies:
            self.cache.put(replies)
        for key, sample, _ in replies:
            del self._in_flight[key, sample]

    async def _vetted(self, endpoint: Endpoint, request: Any, tally: Tally, vet: Vetting | None) -> Reply:
        for last in (not endpoint.limits.retries, True):
            reply = await self._with_retries(endpoint, request, tally)
            tally.count(reply)
            try:
                if vet:
                    vet(reply)
                break
            except SampleError:
                if last:
                    raise
        return reply

    async def _with_retries(self, endpoint: Endpoint, request: Any, tally: Tally) -> Reply:
        if endpoint not in self._used:
            if name := endpoint.missing_key():
                raise self.stop(RunStopped(missing_key_message(endpoint, name), misuse=True))
            endpoint.warm_up()
            self._used.add(endpoint)
            self._lanes.setdefault(endpoint.lane, Lane(self.width(endpoint), endpoint.limits.rpm))
        lane, retries, attempt = self._lanes[endpoint.lane], endpoint.limits.retries, 0
        successes = lane.successes
        while True:
            async with lane:
                await lane.pace()
                if lane.outage:
                    raise SampleError(self._describe(endpoint, f"gave up: {lane.outage}"))
                started = time.monotonic()
                try:
                    reply = await self._attempt(endpoint, request)
                except CallFailed as failure:
                    if failure.billed:
                        tally.count(failure.billed)
                    lane.failed(failure, started)
                    self._stop_if_hopeless(endpoint, lane, failure)
                    # Being throttled while other calls get through is a queue, not a fault.
                    queued = failure.kind == "throttled" and lane.successes > successes
                    successes, wait = lane.successes, backoff(failure, attempt)
                    if failure.kind in ("final", "setup") or attempt >= retries or wait > LONGEST_WAIT:
                        raise SampleError(self._describe(endpoint, str(failure))) from None
                    attempt += 0 if queued else 2 if failure.kind == "timeout" else 1
                else:
                    lane.succeeded()
                    return reply
            await asyncio.sleep(wait)

    async def _attempt(self, endpoint: Endpoint, request: Any) -> Reply:
        likely, ceiling = endpoint.estimate(request)
        async with self._all_calls:
            try:
                reserved = await self.budget.reserve(endpoint.lane, likely, ceiling)
            except RunStopped as stop:
                raise self.stop(stop) from None
            cost = None
            try:
                if self.stopped:
                    raise self.stopped.with_traceback(None)
                started = time.perf_counter()
                async with asyncio.timeout(endpoint.limits.timeout):
                    reply = await endpoint.send(request, self.http)
                cost = reply.cost if reply.cost is not None else likely or 0
            except CallFailed as failure:
                cost = failure.billed.cost if failure.billed else None
                raise
            except TimeoutError:
                raise CallFailed(f"no answer within {endpoint.limits.timeout:g} s", "timeout") from None
            finally:
                self.budget.settle(endpoint.lane, reserved, cost)
        if reply.latency is None:
            reply.latency = round(time.perf_counter() - started, 4)
        reply.draw, reply.at = os.urandom(8).hex(), time.time()
        return self.without_keys(reply)

    def without_keys(self, reply: Reply) -> Reply:
        stored = to_json(reply)
        if self.redact(stored) == stored:
            return reply
        return msgspec.convert(self.redact.within(msgspec.to_builtins(reply, builtin_types=(bytes,))), Reply)

    def _stop_if_hopeless(self, endpoint: Endpoint, lane: Lane, failure: CallFailed) -> None:
        if failure.kind == "quota":
            raise self.stop(RunStopped(self._describe(endpoint, f"the account's quota is used up. {failure}")))
        # Once a call has worked, the key and the name are right, and a refusal concerns one request.
        if failure.kind == "setup" and not lane.successes:
            raise self.stop(RunStopped(f"{self._describe(endpoint, str(failure))}\n{endpoint.setup_fix}", misuse=True))

    def _describe(self, endpoint: Endpoint, problem: str) -> str:
        # Redact before cutting, or half a key would be left.
        return f"{endpoint.name}: {excerpt(well_formed(self.redact(problem)), 400)}"

    def stop(self, reason: RunStopped) -> RunStopped:
        self.stopped = self.stopped or reason
        return self.stopped

    async def close(self) -> None:
        self._save()
        resources: list[Any] = [self.http, *self._used, *filter(None, [self._links])]
        for resource in resources:
            await resource.close()
        if self.cache:
            self.cache.close()


class Rehearsal(Broker):
    """Walks through a run without making a call: a miss is counted, priced and given a blank answer."""

    def __init__(self, broker: Broker) -> None:
        super().__init__((), broker.cache, broker.journal, offline=broker.offline)
        self._missed: set[tuple[str, int]] = set()

    def record(self, meter: Meter) -> None:
        return

    async def _fetch(
        self, endpoint: Endpoint, request: Any, slot: tuple[str, int], tally: Tally, vet: Vetting | None
    ) -> Reply:
        # The text differs by request, so that the calls that follow from it do too.
        reply = Reply(
            Message.of("assistant", slot[0].ljust(4 * TYPICAL_OUTPUT_TOKENS, ".")),
            history=[],
            cost=endpoint.estimate(request)[0],
        )
        if slot not in self._missed:
            self._missed.add(slot)
            tally.count(reply)
        return reply


def missing_key_message(endpoint: Endpoint, variable: str) -> str:
    return f"{endpoint.name} needs {variable}, which is not set.\nSet it, or put {variable}=... in a .env file here."
