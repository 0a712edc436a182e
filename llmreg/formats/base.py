"""What the formats have in common: a request, its completion, and the errors of reading and writing them."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, Protocol

from llmreg.core.errors import SampleError
from llmreg.core.messages import Attachment, Message
from llmreg.core.text import as_text, excerpt
from llmreg.core.types import Record

# What reading raises where a value is missing or of the wrong type.
WRONG_SHAPE = (AttributeError, LookupError, TypeError, ValueError)


class Request(Record):
    """One call to a chat model."""

    messages: list[Message]
    tools: list[dict[str, Any]] = []  # each is {name, description, parameters}
    params: dict[str, Any] = {}  # under the names that a suite's `params` use, which are litellm's


class TokenUsage(Record):
    tokens_in: int  # all of them, those read from and written to the provider's own cache included
    tokens_out: int  # reasoning included
    cache_read: int = 0
    cache_written: int = 0
    service_tier: str = ""
    cost: float | None = None  # in dollars, where the provider says what it billed


class Completion(Record):
    message: Message
    usage: TokenUsage | None = None
    served: str = ""  # the version of the model, as the provider names it


class ModelFacts(Record):
    """What a format needs to know of the model that it writes a request for."""

    name: str  # without the provider's prefix
    provider: str
    listed: Mapping[str, Any] = {}  # its entry in litellm's table


class Unreadable(SampleError):
    """A message, part or event that is not of the format that was tried."""

    def __init__(self, part: Any) -> None:
        super().__init__(f"cannot read {excerpt(as_text(part), 300)}")
        self.part = part


class ReportedError(SampleError):
    """A reply or a stream that came with HTTP 200, and says that it failed or breaks off."""

    def __init__(self, detail: str, status: int | None = None) -> None:
        super().__init__(detail)
        self.status = status  # the HTTP status that the error stands for, if it names one


class Unsupported(Exception):
    """A parameter that this format does not know how to send. litellm is asked to send the request instead."""


FileReader = Callable[[Attachment], str]  # gives an attachment's content in base64


class MessageFormat(Protocol):
    """A module that reads the messages of one API or framework."""

    NAME: str

    def read_message(self, item: dict[str, Any]) -> list[Message]:
        """One item of a conversation, with nothing left out. Raises `Unreadable` for any other."""


class ModelFormat(MessageFormat, Protocol):
    """A module for the wire format of a model provider."""

    def path(self, model: ModelFacts) -> str:
        """What follows the provider's base URL, such as `/chat/completions`."""

    def write_request(self, request: Request, model: ModelFacts, read_file: FileReader) -> dict[str, Any]:
        """The JSON body. Raises `Unsupported`."""

    def read_request(self, body: dict[str, Any]) -> Request:
        """The reverse, for a request that an application made. Its `params` keep the format's own names."""

    def is_reply(self, body: dict[str, Any]) -> bool:
        """Whether this is a whole reply in the format, and not a message."""

    def read_reply(self, body: Any) -> Completion:
        """Raises `Unreadable` or `ReportedError`."""

    def read_usage(self, body: Any) -> TokenUsage | None:
        """Never raises: a reply that is no use may still have been billed."""

    def is_event(self, event: dict[str, Any]) -> bool:
        """Whether this is the data of one of the format's stream events."""

    def event_text(self, event: dict[str, Any]) -> str:
        """The piece of the answer that an event adds, if any. Reasoning is no part of the answer."""

    def join_stream(self, events: Iterable[dict[str, Any]]) -> dict[str, Any]:
        """The reply that the same call would have given unstreamed. Raises `Unreadable` or `ReportedError`."""


def require_known_keys(item: Mapping[str, Any], known: Collection[str]) -> None:
    """A list or mapping under an unknown key may hold tool calls or text, so it is never passed over."""
    for key, value in item.items():
        if key not in known and value and isinstance(value, dict | list):
            raise Unreadable({key: value})
