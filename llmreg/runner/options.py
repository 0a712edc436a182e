"""What a caller can ask of a run, and how the run reports back while it works."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from llmreg.core.errors import UsageError
from llmreg.core.text import count, dollars
from llmreg.core.types import total
from llmreg.results.record import Usage
from llmreg.suite.selection import Selection


class RunOptions(Struct, kw_only=True):
    config: Path | str | None = None
    mapping: Mapping[str, Any] | None = None  # the suite itself, where `config` is `MAPPING_PATH`
    selection: Selection = field(default_factory=Selection)
    model: str | None = None
    models: tuple[str, ...] = ()  # to compare with each other, in place of `model`
    sample: int | None = None
    seed: int | None = None
    repeats: int | None = None
    concurrency: int | None = None
    refresh: bool = False
    no_cache: bool = False
    offline: bool = False
    max_cost: float | None = None
    baseline: Path | str | None = None
    baseline_ref: str | None = None
    against: str | None = None
    resume: bool = False
    failed: bool = False
    shard: tuple[int, int] | None = None
    is_alone: bool = True  # false for one of several suite files, whose report does not go to reports/current.json

    def require_valid_max_cost(self) -> None:
        if self.max_cost is not None and not self.max_cost >= 0:  # written so as to refuse NaN too
            raise UsageError("--max-cost must be 0 or more")

    def use_models(self, names: str | Sequence[str] | None) -> None:
        """From each --model: one replaces the suite's model, and several are compared."""
        models = (names,) if isinstance(names, str) else tuple(names or ())
        if len(models) > 1:
            self.models = models
        else:
            self.model = next(iter(models), None)


class Forecast(Struct):
    """The calls that the planned samples need. Each `spent` is an estimate."""

    samples: int
    usage: list[Usage]
    capturing: list[str] = []  # the applications whose own model calls only a run can show
    old_side: "OldSideForecast | None" = None

    @property
    def calls(self) -> int:
        return sum(each.calls for each in self.usage)

    @property
    def known_cost(self) -> float:
        return sum(each.spent or 0 for each in self.usage)

    def lines(self) -> list[str]:
        rows = [
            f"  {each.role} {each.name}: {count(each.calls, 'call')}, {each.replayed:,} cached, {dollars(each.spent)}"
            for each in self.usage
        ]
        uncounted = "The model calls that {} makes are not counted or priced here, since that takes a run."
        return rows + [uncounted.format(name) for name in self.capturing]

    def __str__(self) -> str:
        cost = total(each.spent for each in self.usage)
        unpriced = ", ".join(dict.fromkeys(each.name for each in self.usage if each.spent is None))
        price = f"about {dollars(cost)}" if cost else "nothing"
        if unpriced:
            price = (f"about {dollars(self.known_cost)}, plus " if self.known_cost else "") + f"unknown for {unpriced}"
        hits = count(sum(each.replayed for each in self.usage), "cache hit")
        return f"{count(self.samples, 'sample')}: {count(self.calls, 'call')} and {hits}. Estimated cost: {price}."


class OldSideForecast(Struct):
    """Which cases will fail is not known beforehand, so this prices one round of the old version, and its cap."""

    ref: str
    one_round: Forecast  # a sample of each case that it may be asked about
    most_samples: int
    cannot_run: dict[tuple[str, str], str]

    def lines(self) -> list[str]:
        rows = [
            f"The target {target} of the suite {suite} cannot be run at {self.ref}: {problem}."
            for (suite, target), problem in self.cannot_run.items()
        ]
        if not (cases := self.one_round.samples):
            return rows or [f"No target differs from the one at {self.ref}, so the old version is not asked."]
        most = count(self.most_samples, "sample")
        if cost := total(each.spent for each in self.one_round.usage):
            most += f", which is about {dollars(cost * self.most_samples / cases)}"
        return [
            *rows,
            f"The version at {self.ref} is asked only if cases fail. Asking it once about each takes {self.one_round}",
            *self.one_round.lines(),
            f"It gives a run at most {most}.",
        ]


class Observer:
    """The default says nothing and approves no large spend."""

    def notice(self, text: str) -> None: ...

    def begin(self, what: str, samples: int) -> None: ...

    def advance(self) -> None: ...

    def end(self) -> None: ...

    def charge(self, cost: float) -> None:
        """What a session spent, however it ended."""

    def approves(self, forecast: Forecast) -> bool:
        return False
