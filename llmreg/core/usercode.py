"""What comes back from a user's function, which always runs in another process."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, Protocol

from llmreg.core.errors import SampleError, UsageError
from llmreg.core.hashes import Hashes
from llmreg.core.printed import PrintLog

# Answers what the function's process asks during a call. It is given the topic and the data.
Answerer = Callable[[str, Any], Awaitable[Any]]


class Returned(NamedTuple):
    value: Any  # JSON data
    is_object: bool  # whether it was something other than a mapping
    seconds: float
    left_caller_running: bool = False  # a task that it started, and that has called a model


class ImportNeedsModel(UsageError):
    """A model call that the application makes as it is imported could not be answered."""


class Raised(SampleError):
    """The function raised an exception. Classes are known by their names."""

    def __init__(self, message: str, classes: list[str], cause_classes: list[str], status: int | None) -> None:
        super().__init__(message)
        self.classes = classes
        self.cause_classes = cause_classes
        self.status = status

    @property
    def text(self) -> str:
        """Without the name of its class."""
        return str(self).partition(": ")[2]


class TimedOut(SampleError):
    """The function ran past its time, and was stopped."""


class Crashed(SampleError):
    """The function ended its process."""


class StateLost(SampleError):
    """The process that knew a conversation is gone, so the conversation must start again."""


class Functions(Protocol):
    """The checks and mocks of a suite file."""

    log: PrintLog  # for all of the user's code

    async def call(
        self, kind: str, reference: str, arguments: dict[str, Any], timeout: float, answerer: Answerer | None = None
    ) -> Returned:
        """Call `file.py:name` as a `check` or as a `mock`."""

    def files_used(self, reference: str, by_import_too: bool) -> Hashes:
        """What the functions of its file have used."""
