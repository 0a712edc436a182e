"""The contract between the broker and anything that it calls."""

from abc import ABC, abstractmethod
from typing import Any

from llmreg.core.convert import AtLeastOne, Count, Positive
from llmreg.core.errors import SampleError
from llmreg.core.types import Options
from llmreg.providers.failures import CallFailed, http_failure
from llmreg.providers.growth import USUAL_WIDTH
from llmreg.providers.http import HttpClient
from llmreg.providers.reply import MAX_REPLY_BYTES, Reply

__all__ = ["MAX_REPLY_BYTES", "TYPICAL_OUTPUT_TOKENS", "CallFailed", "Endpoint", "Limits", "Reply", "http_failure"]

TYPICAL_OUTPUT_TOKENS = 500


class Limits(Options, kw_only=True):
    timeout: Positive = 120
    retries: Count = 9
    concurrency: AtLeastOne | None = None
    rpm: Positive | None = None


class Endpoint(ABC):
    """A model or an application."""

    name: str
    limits: Limits
    cacheable = True
    billed = True  # whether calls must have a known price for a spending limit to hold
    captures = False  # whether it is an application whose own model calls come to the broker
    inside_application = False  # so its calls are made while another, to the application, is in flight
    times_itself = False  # whether `send` keeps to the time-out without help
    default_concurrency = USUAL_WIDTH
    grows = False  # whether that is only where its concurrency starts
    setup_fix = ""
    is_old = False  # whether it belongs to an old version of a target. What is wrong with it then stops no run
    unusable = ""  # why such a one has turned out to be of no use

    @property
    def lane(self) -> str:
        """Endpoints with one lane share their concurrency and rate limits."""
        return self.name

    @abstractmethod
    def key(self, request: Any) -> str:
        """A hash of all that can change the answer, and of nothing else."""

    @abstractmethod
    async def send(self, request: Any, http: HttpClient) -> Reply:
        """Make one attempt, or raise `CallFailed`."""

    def files_behind_reply(self) -> dict[str, str] | None:
        """What a new reply rests on besides its key: files that are known only once they have been used."""
        return None

    def is_current(self, reply: Reply) -> bool:
        """Whether those files are as they were when this stored reply was given."""
        return True

    def estimate(self, request: Any) -> tuple[float | None, float | None]:
        """The likely cost of a request and, if it has one, the highest possible cost."""
        return None, None

    @property
    def has_price(self) -> bool:
        """Whether `estimate` gives figures."""
        return False

    @property
    def inner_endpoints(self) -> "list[Endpoint]":
        """The models that an application has been seen to call so far."""
        return []

    def give_up(self, reason: str) -> SampleError:
        self.unusable = self.unusable or reason
        return SampleError(self.unusable)

    def secrets(self) -> list[str]:
        return []

    def missing_key(self) -> str | None:
        """The name of an environment variable that must be set and is not."""
        return None

    def require_installed(self) -> None:
        """Raise UsageError if an optional package is missing."""
        return

    def warm_up(self) -> None:
        """Get ready for the first call, so that this counts towards neither its latency nor its time-out."""
        return

    def slow_import(self, request: Any) -> str | None:
        """A module that this request needs and that takes seconds to import. It is imported between calls."""
        return None

    async def close(self) -> None:
        return
