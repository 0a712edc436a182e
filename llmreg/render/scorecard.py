"""The scorecard as blocks and as spreadsheet rows."""

from collections.abc import Iterator
from typing import Any

from llmreg.compare.scorecard import Scorecard
from llmreg.core.text import dollars, percent
from llmreg.render.blocks import Block, Heading, Line, Table


def _check_names(cards: list[Scorecard]) -> list[str]:
    return list(dict.fromkeys(name for card in cards for row in card.rows for name in row.checks))


def _saving(reduction: float | None) -> str:
    if reduction is None or reduction >= 0:
        return percent(reduction)
    return f"none: {percent(-reduction)} more"


def scorecard_blocks(card: Scorecard) -> Iterator[Block]:
    names = _check_names([card])
    rows = [
        [
            row.target,
            *("-" if seconds is None else f"{seconds:.2f} s" for seconds in (row.median_latency, row.p95_latency)),
            *(percent(row.checks.get(name)) + "*" * (name in row.checks_beyond_noise) for name in names),
            dollars(row.cost),
            _saving(row.cost_reduction),
            *map(percent, (row.quality, row.quality_retained)),
            row.difference,
        ]
        for row in card.rows
    ]
    yield Heading(f"Scorecard: {card.suite}")
    yield Table(
        ["target", "median", "p95", *names, "cost", "cost reduction", "quality", "retained", "difference"], rows
    )
    if any(row.checks_beyond_noise for row in card.rows):
        yield Line(f"A star marks a difference from {card.reference} that is beyond noise.", "dim")
    yield Line(card.conclusion)


def scorecard_rows(cards: list[Scorecard]) -> Iterator[list[Any]]:
    names = _check_names(cards)
    figures = (
        "cases",
        "median_latency",
        "p95_latency",
        "cost",
        "cost_reduction",
        "quality",
        "quality_retained",
        "difference",
        "no_worse",
    )
    yield ["suite", "target", *figures, *names]
    for card in cards:
        for row in card.rows:
            yield [card.suite, row.target, *(getattr(row, name) for name in figures), *map(row.checks.get, names)]
