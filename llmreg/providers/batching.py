"""An endpoint whose requests are cached singly and answered in batches."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from llmreg.providers.endpoint import CallFailed, Endpoint, Reply

if TYPE_CHECKING:
    import asyncio

    from llmreg.providers.http import HttpClient

_BATCH = 64
_SECONDS_TO_GATHER = 0.005


class Batched(Endpoint):
    default_concurrency = _BATCH

    def __init__(self) -> None:
        self._queue: list[tuple[Any, asyncio.Future[Reply]]] = []
        self._worker: asyncio.Task[None] | None = None

    @abstractmethod
    async def send_batch(self, requests: list[Any]) -> Sequence[Reply | CallFailed]:
        """The outcome of each request, in order."""

    async def send(self, request: Any, http: "HttpClient") -> Reply:
        import asyncio

        waiting: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self._queue.append((request, waiting))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._drain())
        return await waiting

    async def _drain(self) -> None:
        import asyncio

        await asyncio.sleep(_SECONDS_TO_GATHER)
        while self._queue:
            batch, self._queue = self._queue[:_BATCH], self._queue[_BATCH:]
            outcomes: Sequence[Reply | Exception]
            try:
                outcomes = await self.send_batch([request for request, _ in batch])
            except Exception as error:
                outcomes = [error] * len(batch)
            for (_, waiting), outcome in zip(batch, outcomes, strict=True):
                if waiting.done():
                    continue
                if isinstance(outcome, Exception):
                    waiting.set_exception(outcome)
                else:
                    waiting.set_result(outcome)
