"""One sample's way to the broker."""

from typing import TYPE_CHECKING, Any

from llmreg.core.types import Record
from llmreg.providers.endpoint import Endpoint, Reply
from llmreg.providers.meter import Meter

if TYPE_CHECKING:
    from llmreg.providers.broker import Broker
    from llmreg.providers.dispatcher import Vetting


class Caller(Record):
    """Makes a sample's calls, and counts them on its meter."""

    broker: "Broker"
    meter: Meter

    async def call(self, endpoint: Endpoint, request: Any, role: str, vet: "Vetting | None" = None) -> Reply:
        return await self.broker.call(endpoint, request, self.meter, role, vet)

    def redact(self, text: str) -> str:
        return self.broker.redact(text)
