"""The contract between the broker and anything that it calls."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from msgspec import field

from llmreg.core.convert import AtLeastOne, Count, Positive
from llmreg.core.errors import SampleError
from llmreg.core.messages import Message
from llmreg.core.transcript import Document, ModelStep
from llmreg.core.types import Options, Record

if TYPE_CHECKING:
    from llmreg.providers.http import HttpClient

MAX_REPLY_BYTES = 16 * 2**20
TYPICAL_OUTPUT_TOKENS = 500


class Limits(Options, kw_only=True):
    timeout: Positive = 120
    retries: Count = 9
    concurrency: AtLeastOne | None = None
    rpm: Positive | None = None


class Reply(Record):
    """What one call returned. It is cached whole, so a replay keeps its latency and cost."""

    message: Message = field(default_factory=lambda: Message("assistant", ()))  # the answer, with its stop reason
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


class CallFailed(SampleError):
    """One attempt failed.

    `kind` is "passing" (try again), "timeout", "throttled", "final" (this request alone is refused),
    "setup" (a bad key or name), or "quota".
    """

    def __init__(self, message: str, kind: str = "passing", retry_after: float | None = None) -> None:
        super().__init__(message)
        self.kind, self.retry_after = kind, retry_after
        self.billed: Reply | None = None  # the tokens and cost of an answer that was paid for and is no use


_BAD_SETUP = re.compile(
    r"model.{0,80}(not.found|not exist|not a valid|not supported\W*$)|(invalid|unknown|no such).model"
    r"|api.key.(is )?(not valid|invalid)|(invalid|incorrect).(x-)?api.key",
    re.IGNORECASE,
)
_MODERATED = re.compile("moderat|flagged|guardrail|safety|content.(policy|filter)", re.IGNORECASE)


def http_failure(status: int, detail: str, headers: Mapping[str, str]) -> CallFailed:
    """Decide what an HTTP error means. Both routes to a model, and HTTP targets, share this."""
    if status == 402 or "insufficient_quota" in detail or "credit balance is too low" in detail:
        kind = "quota"
    elif status == 429:
        kind = "throttled"
    elif status == 403 and _MODERATED.search(detail[:2000]):
        kind = "final"
    elif status in (401, 403, 404, 405) or 300 <= status < 400 or (status == 400 and _BAD_SETUP.search(detail[:2000])):
        kind = "setup"
    elif status in (408, 409) or status >= 500:
        kind = "passing"
    else:
        kind = "final"
    return CallFailed(f"HTTP {status}: {detail}", kind, _retry_after(headers))


def _retry_after(headers: Mapping[str, str]) -> float | None:
    import email.utils

    if (milliseconds := headers.get("retry-after-ms", "")).isdecimal():
        return int(milliseconds) / 1000
    value = headers.get("retry-after", "")
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    date = email.utils.parsedate_tz(value)
    return max(0, email.utils.mktime_tz(date) - time.time()) if date else None


class Endpoint(ABC):
    """A model or an application."""

    name: str
    limits: Limits
    cacheable = True
    billed = True  # whether calls must have a known price for a spending limit to hold
    default_concurrency = 16
    setup_fix = ""

    @property
    def lane(self) -> str:
        """Endpoints with one lane share their concurrency and rate limits."""
        return self.name

    @abstractmethod
    def key(self, request: Any) -> str:
        """A hash of all that can change the answer, and of nothing else."""

    @abstractmethod
    async def send(self, request: Any, http: "HttpClient") -> Reply:
        """Make one attempt, or raise `CallFailed`."""

    def estimate(self, request: Any) -> tuple[float | None, float | None]:
        """The likely cost of a request and, if it has one, the highest possible cost."""
        return None, None

    def secrets(self) -> list[str]:
        return []

    def missing_key(self) -> str | None:
        """The name of an environment variable that must be set and is not."""
        return None

    def require_installed(self) -> None:
        """Raise UsageError if an optional package is missing."""
        return

    def warm_up(self) -> None:
        """Do slow imports, so that they count towards no call's latency or time-out."""
        return

    async def close(self) -> None:
        return
