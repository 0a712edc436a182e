"""What one call returned."""

import msgspec

from llmreg.core.messages import Message
from llmreg.core.transcript import CallOptions, Document, ModelStep
from llmreg.core.types import Record

MAX_REPLY_BYTES = 16 * 2**20


class Verbatim(Record):
    """A provider's reply as it came, for the application that asked."""

    media_type: str
    text: str
    late_by: float = 0  # the seconds that it took, if the application had stopped waiting for it


class CapturedCall(Record):
    """A model call that an application made. The step's `input` is all that followed the preamble."""

    step: ModelStep
    preamble: tuple[Message, ...]
    options: CallOptions


class Reply(Record):
    """It is cached whole, so a replay keeps its latency and cost."""

    message: Message = msgspec.field(
        default_factory=lambda: Message("assistant", ())
    )  # the answer, with its stop reason
    history: list[Message] | None = None  # the messages that an application showed; None if it showed none
    unanswered: str | None = None  # the user's last message in `history`, where the answer is from before it
    retrieved: list[Document] | None = None
    only_retrieved: bool = False  # so the empty `message` is no answer
    calls: list[CapturedCall] | None = None  # an application's own, each of which was counted as it was made
    saw_every_call: bool = False  # whether those are complete, and so show all of its tool calls
    verbatim: Verbatim | None = None
    problem: str | None = None  # why a captured call has no message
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
    observed: dict[str, str] | None = None  # the files that an application had used by then, with their hashes

    @property
    def text(self) -> str:
        return self.message.content

    def measure(self, step: ModelStep) -> ModelStep:
        """Fill in a step with this call's figures."""
        step.tokens_in, step.tokens_out, step.cost = self.tokens_in, self.tokens_out, self.cost
        step.served, step.latency, step.replayed = self.served, self.latency, self.replayed
        return step
