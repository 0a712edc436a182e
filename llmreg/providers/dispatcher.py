"""Making a new call: within its limits and the budget, and again for as long as that may help."""

import asyncio
import contextlib
import importlib
import os
import sys
import time
from collections.abc import Callable
from typing import Any

from llmreg.core.errors import RequestRefused, RunStopped, SampleError, UsageError
from llmreg.core.secrets import Redactor
from llmreg.core.text import excerpt, well_formed
from llmreg.providers.budget import DEFAULT_LIMIT, Budget
from llmreg.providers.endpoint import CallFailed, Endpoint, Reply
from llmreg.providers.growth import USUAL_WIDTH, WIDEST, Growth, widest_for_each
from llmreg.providers.http import HttpClient
from llmreg.providers.lane import LONGEST_WAIT, Lane, backoff
from llmreg.providers.meter import Tally

_LONGEST = 400  # characters of a failure that are shown

# Raises SampleError for a reply that is no use, which is then asked for once more and never stored.
Vetting = Callable[[Reply], object]


class Dispatcher:
    def __init__(self, redact: Redactor, concurrency: int | None) -> None:
        self.budget = Budget(DEFAULT_LIMIT, firm=False)
        self.stopped: RunStopped | None = None
        self._redact, self._concurrency = redact, concurrency
        self._http = HttpClient()
        self._all_calls = asyncio.Semaphore(concurrency or sys.maxsize)
        self._lanes: dict[str, Lane] = {}
        self._growing: list[Growth] = []
        self._used: set[Endpoint] = set()
        self._being_timed = 0
        self._none_being_timed = asyncio.Event()

    def width(self, endpoint: Endpoint) -> int:
        """How many calls are worth having ready for it, as things stand."""
        if chosen := endpoint.limits.concurrency or self._concurrency:
            return chosen
        lane = self._lanes.get(endpoint.lane)
        return max(USUAL_WIDTH, lane.growth.width if lane else endpoint.default_concurrency)

    async def call(self, endpoint: Endpoint, request: Any, tally: Tally, vet: Vetting | None) -> Reply:
        lane = self._lane_for(endpoint)
        if module := endpoint.slow_import(request):
            await self._import_between_calls(module)
        for last in (not endpoint.limits.retries, True):
            reply = await self._with_retries(endpoint, lane, request, tally)
            if not reply.calls:
                tally.count(reply)
            try:
                if vet:
                    vet(reply)
                break
            except SampleError:
                if last:
                    raise
        return reply

    def _lane_for(self, endpoint: Endpoint) -> Lane:
        if endpoint not in self._used:
            if name := endpoint.missing_key():
                if endpoint.is_old:
                    raise endpoint.give_up(f"{endpoint.name} needs {name}, which is not set")
                raise self.stop(RunStopped(missing_key_message(endpoint, name), misuse=True))
            if self.budget.firm and endpoint.billed and not endpoint.has_price:
                if endpoint.is_old:
                    raise endpoint.give_up(unpriced_error(endpoint).cause)
                raise self.stop(RunStopped(str(unpriced_error(endpoint)), misuse=True))
            endpoint.warm_up()
            self._used.add(endpoint)
            if endpoint.lane not in self._lanes:
                self._lanes[endpoint.lane] = Lane(self._growth_for(endpoint), endpoint.limits.rpm)
        return self._lanes[endpoint.lane]

    def _growth_for(self, endpoint: Endpoint) -> Growth:
        limits = endpoint.limits
        if not endpoint.grows or limits.concurrency or self._concurrency:
            return Growth(self.width(endpoint), self.width(endpoint), limits.timeout)
        # A provider's limit is found by meeting it, which without retries would cost a sample.
        most = WIDEST if limits.retries else USUAL_WIDTH
        self._growing.append(Growth(endpoint.default_concurrency, most, limits.timeout))
        widest = widest_for_each(len(self._growing))
        for growth in self._growing:
            growth.most = min(growth.most, widest)
        return self._growing[-1]

    async def _import_between_calls(self, module: str) -> None:
        """An import holds up every call in flight, and would count towards their latencies and time-outs."""
        while self._being_timed and module not in sys.modules:
            await self._none_being_timed.wait()
        importlib.import_module(module)

    async def _with_retries(self, endpoint: Endpoint, lane: Lane, request: Any, tally: Tally) -> Reply:
        attempt, successes = 0, lane.successes
        while True:
            async with lane:
                await lane.pace()
                if lane.outage:
                    raise SampleError(self._describe(endpoint, f"gave up: {lane.outage}"))
                started = time.monotonic()
                try:
                    reply = await self._within_budget(endpoint, lane, request)
                except CallFailed as failure:
                    if failure.billed:
                        tally.count(failure.billed)
                    else:
                        tally.failed += 1
                    if endpoint.is_old and failure.kind in ("setup", "quota"):
                        raise endpoint.give_up(excerpt(self._redact(well_formed(str(failure))), _LONGEST)) from None
                    lane.failed(failure, started)
                    self._stop_if_hopeless(endpoint, lane, failure)
                    wait = backoff(failure, attempt)
                    if failure.kind in ("final", "setup") or attempt >= endpoint.limits.retries or wait > LONGEST_WAIT:
                        error = RequestRefused if failure.is_refusal else SampleError
                        raise error(self._describe(endpoint, str(failure))) from None
                    attempt += _retries_used(failure, others_got_through=lane.successes > successes)
                    successes = lane.successes
                else:
                    lane.succeeded()
                    return reply
            await asyncio.sleep(wait)

    async def _within_budget(self, endpoint: Endpoint, lane: Lane, request: Any) -> Reply:
        likely, ceiling = endpoint.estimate(request)
        async with contextlib.nullcontext() if endpoint.inside_application else self._all_calls:
            try:
                reserved = await self.budget.reserve(endpoint.lane, likely, ceiling)
            except RunStopped as stop:
                raise self.stop(stop) from None
            cost = None
            try:
                if self.stopped:
                    raise self.stopped.with_traceback(None)
                reply = await self._timed(endpoint, lane.growth, request)
                if not reply.calls:
                    cost = reply.cost if reply.cost is not None else likely or 0
            except CallFailed as failure:
                cost = failure.billed.cost if failure.billed else None
                raise
            finally:
                self.budget.settle(endpoint.lane, reserved, cost)
        reply.draw, reply.at = reply.draw or os.urandom(8).hex(), reply.at or time.time()
        return self._redact.record(reply)

    async def _timed(self, endpoint: Endpoint, growth: Growth, request: Any) -> Reply:
        self._being_timed += 1
        self._none_being_timed.clear()
        ticket, started = growth.start_call(), time.perf_counter()
        try:
            async with asyncio.timeout(None if endpoint.times_itself else endpoint.limits.timeout):
                reply = await endpoint.send(request, self._http)
        except TimeoutError:
            growth.measure(ticket, endpoint.limits.timeout)
            raise CallFailed(f"no answer within {endpoint.limits.timeout:g} s", "timeout") from None
        except CallFailed as failure:
            if failure.kind == "passing":
                growth.note_failure(ticket)
            raise
        finally:
            growth.end_call()
            self._being_timed -= 1
            if not self._being_timed:
                self._none_being_timed.set()
        if reply.latency is None:
            reply.latency = round(time.perf_counter() - started, 4)
        growth.measure(ticket, reply.latency)
        return reply

    def _stop_if_hopeless(self, endpoint: Endpoint, lane: Lane, failure: CallFailed) -> None:
        if failure.kind == "quota":
            raise self.stop(RunStopped(self._describe(endpoint, f"the account's quota is used up. {failure}")))
        # Once a call has worked, the key and the name are right, and a refusal concerns one request.
        if failure.kind == "setup" and not lane.successes:
            raise self.stop(RunStopped(f"{self._describe(endpoint, str(failure))}\n{endpoint.setup_fix}", misuse=True))

    def _describe(self, endpoint: Endpoint, problem: str) -> str:
        return f"{endpoint.name}: {excerpt(well_formed(problem), _LONGEST)}"

    def stop(self, reason: RunStopped) -> RunStopped:
        self.stopped = self.stopped or reason
        return self.stopped

    async def close(self) -> None:
        for endpoint in list(self._used):
            await endpoint.close()
        await self._http.close()


def _retries_used(failure: CallFailed, others_got_through: bool) -> int:
    if failure.kind == "throttled" and others_got_through:
        return 0  # that is a queue, not a fault
    return 2 if failure.kind == "timeout" else 1  # a time-out is slow, and may be billed


def unpriced_error(endpoint: Endpoint) -> UsageError:
    fix = "Give it a 'price: {input: X, output: Y}', in dollars a million tokens (0 for a local model)."
    return UsageError(f"--max-cost cannot be enforced: the price of {endpoint.name} is unknown", fix)


def missing_key_message(endpoint: Endpoint, variable: str) -> str:
    return f"{endpoint.name} needs {variable}, which is not set.\nSet it, or put {variable}=... in a .env file here."
