"""Adding up calls: for one sample, and for one endpoint over a run."""

from collections import defaultdict

from llmreg.core.text import digest
from llmreg.core.transcript import ModelStep
from llmreg.core.types import total
from llmreg.providers.endpoint import Reply


class Meter:
    """The calls that make up one sample of one case. `sample` numbers it, and is part of every cache key."""

    __slots__ = ("cacheable", "holds_back", "is_retake", "others", "replies", "sample", "unjournalled")

    def __init__(self, sample: int = 0) -> None:
        self.sample = sample
        self.replies: list[Reply] = []
        self.others: list[tuple[str, Reply]] = []
        self.cacheable = False
        self.unjournalled: list[tuple[str, Reply]] = []
        self.holds_back = False  # its calls are journalled later, all together
        self.is_retake = False  # the target must really be asked, so that it comes to know the conversation

    def start_again(self) -> None:
        self.replies.clear()
        self.unjournalled.clear()
        self.is_retake = True

    def add(self, role: str, reply: Reply, kept: bool = False) -> None:
        if role == "target":
            self.replies.append(reply)
            self.cacheable = kept
        else:
            self.others.append((role, reply))

    @property
    def draw(self) -> str:
        """The same for two samples only if one is a copy of the other."""
        draws = [reply.draw for reply in self.replies]
        return digest(draws) if len(draws) > 1 else "".join(draws)

    def other_costs(self) -> dict[str, float | None] | None:
        roles = sorted({role for role, _ in self.others})
        return {role: total(reply.cost for each, reply in self.others if each == role) for role in roles} or None


def calls_behind(reply: Reply) -> list[Reply | ModelStep]:
    """The reply itself, or an application's own calls where those were captured."""
    return [call.step for call in reply.calls] if reply.calls else [reply]


class Tally:
    def __init__(self) -> None:
        self.calls = self.replayed = self.failed = self.tokens_in = self.tokens_out = 0
        self.spent: float | None = 0.0
        self.served: set[str] = set()
        # The captured calls behind an application's answers that were resumed or cached whole, by model.
        self.inner: dict[str, Tally] = defaultdict(Tally)

    def count(self, reply: Reply) -> None:
        if not reply.calls:
            self._add(reply, reply.replayed)
        for call in reply.calls or ():
            if call.step.latency is not None:  # one that failed has no figures
                self.inner[call.step.model]._add(call.step, reply.replayed or call.step.replayed)

    def include(self, other: "Tally") -> None:
        self.calls += other.calls
        self.replayed += other.replayed
        self.failed += other.failed
        self.tokens_in += other.tokens_in
        self.tokens_out += other.tokens_out
        self.spent = total((self.spent, other.spent))

    def _add(self, call: Reply | ModelStep, is_replayed: bool) -> None:
        if is_replayed:
            self.replayed += 1
            return
        self.calls += 1
        self.tokens_in += call.tokens_in or 0
        self.tokens_out += call.tokens_out or 0
        self.spent = total((self.spent, call.cost))
