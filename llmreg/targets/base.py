"""The contract that every kind of target meets."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from llmreg.core.types import Case, Message, Options, Record, Transcript
from llmreg.core.workspace import Workspace
from llmreg.providers.endpoint import Endpoint, Reply
from llmreg.providers.meter import Meter

if TYPE_CHECKING:
    from llmreg.providers.broker import Broker


class Chat(Record):
    """One sample in progress. The transcript ends with the user's message that awaits a reply."""

    case: Case
    transcript: Transcript
    meter: Meter
    broker: "Broker"
    prompted: bool  # whether the suite has a prompt of its own
    session: str = ""

    def note(self, reply: Reply) -> None:
        """Take from a reply all but its messages."""
        transcript = self.transcript
        transcript.output, transcript.reasoning = reply.text, reply.reasoning
        transcript.truncated |= reply.truncated
        if reply.retrieved is not None:
            transcript.retrievals += ((len(transcript.messages), reply.retrieved),)


class Target(ABC):
    Spec: ClassVar[type[Options]]
    needs_prompt: ClassVar[bool] = False  # others read the case's fields for themselves
    converses: ClassVar[bool] = True
    in_process: ClassVar[bool] = False  # so it forgets a conversation when the run dies, and cannot resume one

    def __init__(self, name: str, spec: Any, workspace: Workspace) -> None:
        self.name, self.spec, self.workspace = name, spec, workspace
        self.deterministic: bool = spec.deterministic
        self.endpoint: Endpoint | None = None

    @cached_property
    def setup(self) -> dict[str, str]:
        """All that decides this target's answers, in the words that a diff uses when one changes."""
        files = {f"file {name}": self.workspace.fingerprint(name) for name in self.spec.depends_on}
        facts = self.describe() | files | {"deterministic": "true" if self.deterministic else ""}
        return {name: value for name, value in facts.items() if value}

    @abstractmethod
    def describe(self) -> dict[str, str]: ...

    def validate(self, case: Case) -> None:
        """Raise UsageError if the case cannot be sent."""
        return

    def prepare(self) -> None:
        """Load what only a run needs."""
        return

    def preamble(self, case: Case) -> tuple[Message, ...]:
        return ()

    def fixed_samples(self, case: Case) -> int | None:
        """How many samples exist, for a target that cannot be asked again."""
        return None

    @abstractmethod
    async def respond(self, chat: Chat) -> None:
        """Add the reply to the transcript."""
