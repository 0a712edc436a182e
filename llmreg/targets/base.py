"""The contract that every kind of target meets: a turn in, a transcript out."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from llmreg.core.case import Case
from llmreg.core.messages import Message
from llmreg.core.transcript import SharedInputs, Transcript
from llmreg.core.types import Options, Record
from llmreg.core.workspace import Workspace
from llmreg.providers.caller import Caller
from llmreg.providers.endpoint import Endpoint
from llmreg.targets.mocks import mock_functions
from llmreg.targets.prompt import Prompt

if TYPE_CHECKING:
    from llmreg.providers.broker import Broker


class Turn(Record):
    """What a target is asked. The transcript ends with the user's message that awaits a reply."""

    case: Case
    transcript: Transcript
    prompted: bool  # whether a prompt or a chat was sent in place of the case's bare `input`
    caller: Caller
    shared_inputs: SharedInputs


class Target(ABC):
    Spec: ClassVar[type[Options]]
    needs_prompt: ClassVar[bool] = False  # others read the case's fields for themselves
    is_application: ClassVar[bool] = False
    converses: ClassVar[bool] = True
    runs_mocks_itself: ClassVar[bool] = False
    holds_state: ClassVar[bool] = False  # so it forgets a conversation when the run dies, and cannot resume one

    def __init__(self, name: str, spec: Any, workspace: Workspace) -> None:
        self.name = name
        self.spec = spec
        self.workspace = workspace
        self.deterministic: bool = spec.deterministic
        self.allow_cut_off: bool = spec.allow_cut_off
        self.endpoint: Endpoint | None = None
        self.tools: list[dict[str, Any]] = []
        self.prompt: Prompt | None = None  # its own, which takes the place of the suite's

    @cached_property
    def setup(self) -> dict[str, str]:
        """All that decides this target's answers, in the words that a diff uses when one changes."""
        files = {f"file {name}": self.workspace.fingerprint(name) for name in self.spec.depends_on}
        switches = {name: "true" for name in ("deterministic", "allow_cut_off") if getattr(self, name)}
        return {name: value for name, value in (self.describe() | files | switches).items() if value}

    @abstractmethod
    def describe(self) -> dict[str, str]: ...

    def validate(self, case: Case) -> None:
        """Raise UsageError if the case cannot be sent."""
        return

    def prepare(self) -> None:
        """Load what only a run needs."""
        return

    def assign_mocks(self, cases: Iterable[Case]) -> list[str]:
        """Returns those of the cases' Python mocks that the workspace is to run, and not the target itself."""
        return sorted({reference for case in cases if case.mocks for reference in mock_functions(case.mocks)})

    async def start(self, broker: "Broker") -> None:
        """Called in the run's event loop, before the first sample. Raises `UsageError` if the target cannot run."""
        return

    async def stop(self) -> None:
        """Called after the last sample, even if `start` failed."""
        return

    def observed_files(self) -> dict[str, str] | None:
        """The project's files that it has used, with their hashes. None where that cannot be seen."""
        return None

    def preamble(self, case: Case) -> tuple[Message, ...]:
        return ()

    def swap_model(self, model: str) -> None:
        """Have an application's captured calls go to this model."""
        return

    @property
    def used_swapped_model(self) -> bool:
        """Whether any captured call has gone to that model in this run."""
        return False

    @property
    def saw_every_call(self) -> bool:
        """Whether its model calls were captured in this run, so that a sample with none cost nothing."""
        return False

    @property
    def unusable(self) -> str:
        """For an old version: why it has turned out that it cannot be run. None of its answers count then."""
        endpoints = [self.endpoint, *self.endpoint.inner_endpoints] if self.endpoint else []
        return next((endpoint.unusable for endpoint in endpoints if endpoint.unusable), "")

    def notes(self) -> list[str]:
        """What the user should know of how it behaved in this run."""
        return []

    def fixed_samples(self, case: Case) -> int | None:
        """How many samples exist, for a target that cannot be asked again."""
        return None

    @abstractmethod
    async def respond(self, turn: Turn) -> Transcript:
        """The turn's transcript with the reply added. The turn's own is left as it was."""
