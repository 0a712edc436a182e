"""Every call that llmreg makes goes through here: to the journal, the cache, and only then the dispatcher."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Protocol

from llmreg.core.errors import RunStopped, SampleError
from llmreg.core.messages import Message
from llmreg.core.secrets import redact
from llmreg.providers.budget import Budget
from llmreg.providers.dispatcher import Dispatcher, Vetting
from llmreg.providers.endpoint import TYPICAL_OUTPUT_TOKENS, Endpoint, Reply
from llmreg.providers.meter import Meter, Tally, calls_behind

if TYPE_CHECKING:
    from llmreg.providers.cache import ReplyCache
    from llmreg.providers.links import LinkChecker


OLD_TARGET = "old target"  # the role under which the calls of an old version are counted


class Journal(Protocol):
    @property
    def is_empty(self) -> bool: ...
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
        self.redact = redact
        redact.learn_environment()
        redact.learn(secret for endpoint in self.endpoints for secret in endpoint.secrets())
        self.tallies: dict[tuple[str, Endpoint], Tally] = defaultdict(Tally)
        self.dispatcher = Dispatcher(self.redact, concurrency)
        self._links: LinkChecker | None = None
        self._in_flight: dict[tuple[str, int], asyncio.Future[Reply]] = {}
        self._unsaved: list[tuple[str, int, Reply]] = []

    @property
    def budget(self) -> Budget:
        return self.dispatcher.budget

    @budget.setter
    def budget(self, budget: Budget) -> None:
        self.dispatcher.budget = budget

    @property
    def stopped(self) -> RunStopped | None:
        return self.dispatcher.stopped

    def width(self, endpoint: Endpoint) -> int:
        return self.dispatcher.width(endpoint)

    def may_replay(self, endpoint: Endpoint) -> bool:
        """Whether the run might need no call to it."""
        return bool((self.cache and endpoint.cacheable) or (self.journal and not self.journal.is_empty))

    def link_checker(self) -> "LinkChecker":
        from llmreg.providers.links import LinkChecker

        self._links = self._links or LinkChecker()
        return self._links

    async def call(
        self, endpoint: Endpoint, request: Any, meter: Meter, role: str, vet: Vetting | None = None
    ) -> Reply:
        """The reply to the meter's sample of a request: from the journal, from the cache, or new."""
        if endpoint.unusable:
            raise SampleError(endpoint.unusable)
        key, tally = endpoint.key(request), self.tallies[OLD_TARGET if endpoint.is_old else role, endpoint]
        may_replay = not (meter.is_retake and role == "target")
        cache = self.cache if may_replay and endpoint.cacheable else None
        if may_replay and self.journal and (reply := _if_current(endpoint, self.journal.get(key, meter.sample))):
            self.budget.spent += sum(call.cost or 0 for call in calls_behind(reply) if not call.replayed)
            tally.count(reply)
        elif cache and (reply := _if_current(endpoint, cache.get(key, meter.sample))):
            reply.replayed = True
            tally.count(reply)
        elif self.offline and endpoint.cacheable:
            if endpoint.is_old:
                raise endpoint.give_up("its answers are not in the cache, and --offline forbids a call")
            raise SampleError(
                f"{endpoint.name}: the answer is not in the cache, and --offline forbids a call. "
                "Run once without --offline to fill the cache"
            )
        else:
            reply = await self._fetch(endpoint, request, (key, meter.sample), tally, vet)
            meter.unjournalled.append((key, reply))
            if not meter.holds_back:
                self.record(meter)
        tally.served.update(call.served for call in calls_behind(reply) if call.served)
        meter.add(role, reply, kept=endpoint.cacheable and self.cache is not None)
        return reply

    def record(self, meter: Meter) -> None:
        """Journal a sample's new calls, so that a resumed run need not make them again."""
        if self.journal:
            for key, reply in meter.unjournalled:
                self.journal.add(key, meter.sample, reply)
        meter.unjournalled.clear()

    async def _fetch(
        self, endpoint: Endpoint, request: Any, slot: tuple[str, int], tally: Tally, vet: Vetting | None
    ) -> Reply:
        if slot in self._in_flight:
            return await asyncio.shield(self._in_flight[slot])
        loop = asyncio.get_running_loop()
        self._in_flight[slot] = shared = loop.create_future()
        try:
            reply = await self.dispatcher.call(endpoint, request, tally, vet)
        except BaseException as error:
            del self._in_flight[slot]
            shared.set_exception(error if isinstance(error, Exception) else RunStopped("interrupted"))
            shared.exception()  # nobody need be waiting
            raise
        reply.observed = endpoint.files_behind_reply()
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

    def without_keys(self, reply: Reply) -> Reply:
        return self.redact.record(reply)

    async def close(self) -> None:
        self._save()
        await self.dispatcher.close()
        if self._links:
            await self._links.close()
        if self.cache:
            self.cache.close()


def _if_current(endpoint: Endpoint, reply: Reply | None) -> Reply | None:
    return reply if reply and endpoint.is_current(reply) else None


class DryRunBroker(Broker):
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
