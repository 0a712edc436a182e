"""The table of rates. A finding takes its figures from here, so the two always agree."""

from typing import Literal

from msgspec import Struct

from llmreg.compare.drops import Drop, Measure, case_rate, case_score
from llmreg.compare.groups import Group
from llmreg.compare.pairing import Pair
from llmreg.compare.rates import RateTests
from llmreg.compare.stats import EPSILON, wilson
from llmreg.core.text import count, percent
from llmreg.results.summary import mean


class RateFall(Struct, omit_defaults=True):
    """A fall beyond noise, measured on the cases and the checks that both sides have."""

    measure: Measure
    before: float
    now: float
    cases: int
    p: float
    beside: Literal["baseline", "old version"]
    basis: str = ""  # in words, where the figures are not simply those of the group's planned samples

    @property
    def size(self) -> str:
        """The difference of the two figures as they are printed."""
        size = round(self.before, 3) - round(self.now, 3)
        return f"{size * 100:.1f} points" if self.measure == "pass rate" else f"{size:.3f}"

    @property
    def span(self) -> str:
        before, now = (percent(x) if self.measure == "pass rate" else f"{x:.3f}" for x in (self.before, self.now))
        earlier = " on the old version" if self.beside == "old version" else ""
        return f"from {before}{earlier} to {now} {self.basis}".rstrip()


class RateRow(Struct, omit_defaults=True):
    scope: str
    cases: int
    rate: float
    interval: tuple[float, float]
    before: float | None = None
    p: float | None = None
    regressed: bool = False
    score: float | None = None
    score_before: float | None = None
    falls: list[RateFall] = []


def rate_row(group: Group, tests: RateTests) -> RateRow | None:
    names = frozenset((group.check,)) if group.check else None
    found = (
        p.now.pass_rate if not names or p.now.pass_rate == 1 else case_rate(p.now.planned, names) for p in group.pairs
    )
    if not (rates := [rate for rate in found if rate is not None]):
        return None
    rate = mean(rates) or 0
    row = RateRow(group.label, len(rates), rate, wilson(rate, len(rates)))
    tested: dict[Measure, dict[int, Drop]] = {"pass rate": tests.rates, "score": tests.scores}
    if drops := {measure: each[id(group)] for measure, each in tested.items() if id(group) in each}:
        row.before = mean(before.rate for pair in group.pairs if (before := pair.history(group.check)).samples)
        row.falls = [rate_fall(group, measure, drop) for measure, drop in drops.items() if drop.is_regression]
        row.p, row.regressed = min(drop.p for drop in drops.values()), bool(row.falls)
    if group.has_scores:
        row.score = mean(s for pair in group.pairs if (s := case_score(pair.now.planned, names)) is not None)
        earlier = (case_score(p.before.planned, p.names_before(group.check)) for p in group.pairs if p.before)
        row.score_before = mean(score for score in earlier if score is not None)
    return row


def rate_fall(group: Group, measure: Measure, drop: Drop) -> RateFall:
    sides = [_sides(pair, group.check, measure) for pair in group.pairs]
    both = [(before, now) for before, now in sides if before is not None and now is not None]
    before, now = mean(before for before, _ in both) or 0, mean(now for _, now in both) or 0
    basis = []
    if len(both) < sum(pair.now.status != "unchecked" for pair in group.pairs):
        basis.append(f"in the {count(len(both), 'case')} that can be compared")
    if group.check is None and any(pair.before and (pair.new_checks or pair.edits) for pair in _stored(group)):
        basis.append("on the checks that are unchanged")
    if before - now <= drop.tolerated + EPSILON:  # only the further samples show it
        now = max(0, before - drop.size)
        basis.append("with the further samples counted")
    is_live = any(pair.is_live for pair in group.pairs)
    return RateFall(measure, before, now, len(both), drop.p, "old version" if is_live else "baseline", ", ".join(basis))


def _stored(group: Group) -> list[Pair]:
    return [pair for pair in group.pairs if not pair.is_live]


def _sides(pair: Pair, check: str | None, measure: Measure) -> tuple[float | None, float | None]:
    """One case's figure before and now."""
    figure = case_rate if measure == "pass rate" else case_score
    if pair.is_live:
        names = pair.names_today(check)
        now = figure(pair.now.planned, names)
        on_old = figure([sample for sample in pair.now.old_samples if not sample.has_error], names)
        return now if on_old is None else on_old, now  # the old version is not asked where a case cannot have moved
    if pair.before is None:
        return None, None
    now = figure(pair.now.planned, pair.names(check))
    if measure == "score":
        return figure(pair.before.planned, pair.names_before(check)), now
    history = pair.history(check)
    return history.rate if history.samples else None, now
