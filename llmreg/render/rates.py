"""The tables of rates and of thresholds."""

from collections.abc import Iterator

from llmreg.compare.rate_rows import RateRow
from llmreg.compare.thresholds import Rule
from llmreg.compare.wording import rule_figures
from llmreg.core.text import count, percent
from llmreg.render.blocks import Block, Heading, Line, Table, and_more


def is_flawless(row: RateRow) -> bool:
    return row.rate == 1 and row.before in (None, 1) and row.score is None


def change_in_words(row: RateRow) -> str:
    """The figures of a fall are given where they are not those of the row."""
    changes = []
    for fall in row.falls:
        is_rate = fall.measure == "pass rate"
        own = (row.before, row.rate) if is_rate else (row.score_before, row.score)
        is_the_rows = [figure and round(figure, 3) for figure in own] == [round(fall.before, 3), round(fall.now, 3)]
        span = "" if is_the_rows else f" ({fall.span})"
        changes.append(f"{'down' if is_rate else 'score down'} {fall.size}{span}, beyond noise")
    return "; ".join(changes)


def rate_blocks(rates: list[RateRow], most: int | None) -> Iterator[Block]:
    """With a limit, the rows in which every case passes, as before, are only counted."""
    telling = [row for row in rates if not (most and is_flawless(row))]
    shown = [row for index, row in enumerate(telling) if not most or index < most or row.regressed]
    if not shown:
        return
    columns = {
        "": [row.scope for row in shown],
        "cases": [f"{row.cases:,}" for row in shown],
        "baseline": ["" if row.before is None else percent(row.before) for row in shown],
        "pass rate": [percent(row.rate) for row in shown],
        "95% interval": [" to ".join(map(percent, row.interval)) for row in shown],
        "mean score": [" -> ".join(f"{s:.3f}" for s in (r.score_before, r.score) if s is not None) for r in shown],
        "change": [change_in_words(row) for row in shown],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    yield Heading("Rates")
    yield Table(list(columns), [list(row) for row in zip(*columns.values(), strict=True)])
    yield from and_more(len(telling) - len(shown))
    if flawless := len(rates) - len(telling):
        yield Line(f"Not shown: {count(flawless, 'rate')} of 100%.", "dim")


def rule_blocks(rules: list[Rule]) -> Iterator[Block]:
    if rules:
        yield Heading("Thresholds")
        rows = [[rule.scope, rule.rule, *rule_figures(rule), rule.verdict, rule.detail] for rule in rules]
        yield Table(["scope", "rule", "limit", "actual", "verdict", ""], rows)
