"""What one call returned."""

import msgspec

from llmreg.core.messages import Message
from llmreg.core.secrets import Redactor
from llmreg.core.text import to_json
from llmreg.core.transcript import Document, ModelStep
from llmreg.core.types import Record

MAX_REPLY_BYTES = 16 * 2**20


class Reply(Record):
    """It is cached whole, so a replay keeps its latency and cost."""

    message: Message = msgspec.field(
        default_factory=lambda: Message("assistant", ())
    )  # the answer, with its stop reason
    history: list[Message] | None = None  # the messages that an application showed; None if it showed none
    retrieved: list[Document] | None = None
    cap_hit: str = ""
    session: str = ""
    vector: bytes = b""
    tokens_in: int | None = None
    tokens_out: int | None = None
    cost: float | None = None
    latency: float | None = None
    first_token: float | None = None  # seconds to the first piece of the answer's text
    served: str = ""
    draw: str = ""  # tells this call from every other, and a copy from new evidence
    at: float = 0
    replayed: bool = False

    @property
    def text(self) -> str:
        return self.message.content

    def measure(self, step: ModelStep) -> ModelStep:
        """Fill in a step with this call's figures."""
        step.tokens_in, step.tokens_out, step.cost = self.tokens_in, self.tokens_out, self.cost
        step.served, step.latency, step.replayed = self.served, self.latency, self.replayed
        return step

    def without_keys(self, redact: Redactor) -> "Reply":
        stored = to_json(self)
        if redact(stored) == stored:
            return self
        return msgspec.convert(redact.within(msgspec.to_builtins(self, builtin_types=(bytes,))), Reply)
