"""The tables of a classifier or an extractor: each class or field beside its earlier figures, and what moved."""

from collections.abc import Iterator

from llmreg.compare.metrics import MetricsRow
from llmreg.core.text import count, excerpt, percent
from llmreg.render.blocks import Block, Heading, Line, Table, and_more
from llmreg.results.metrics import Metrics

_WIDEST_MATRIX = 8  # columns; past that, the cells off the diagonal are listed instead
_LONGEST_NAME = 40


def metrics_blocks(row: MetricsRow, most: int | None) -> Iterator[Block]:
    """`most` limits the rows of each table."""
    now, before = row.now, row.before
    yield Heading(f"{'Fields' if now.fields else 'Classes'} ({row.scope})")
    text = (
        f"{'Wholly right' if now.fields else 'Accuracy'} {_beside(before.accuracy if before else None, now.accuracy)}"
    )
    if now.macro_f1 is not None:
        text += f", macro F1 {_beside(before.macro_f1 if before else None, now.macro_f1)}"
    text += f", in {count(now.cases, 'case')}"
    if before:
        text += f"; the {row.beside}'s figures come first"
        text += f", and are of {before.cases:,} of them" if before.cases != now.cases else ""
    yield Line(f"{text}.")
    if now.fields:
        yield from _fields(row, most)
        return
    yield from _classes(row, most)
    for what, size, earlier in (
        ("no known label", now.unknown, before.unknown if before else None),
        ("an error", now.errors, before.errors if before else None),
    ):
        if size:
            cases = _cases(earlier, size)
            yield Line(f"Cases whose answer is {what}: {cases}. They lower recall, and are in no class's precision.")
    yield from _confusion(now, before, most)


def _beside(before: float | None, now: float) -> str:
    return percent(now) if before is None or percent(before) == percent(now) else f"{percent(before)} -> {percent(now)}"


def _cases(before: float | None, now: float) -> str:
    def shown(size: float) -> str:
        return f"{size:,.1f}".removesuffix(".0")

    return shown(now) if before is None or shown(before) == shown(now) else f"{shown(before)} -> {shown(now)}"


def _remark(row: MetricsRow, name: str) -> str:
    falls = [fall for fall in row.fell if fall.name == name]
    return "; ".join(f"{fall.measure} down, beyond noise".removeprefix("field ") for fall in falls)


def _classes(row: MetricsRow, most: int | None) -> Iterator[Block]:
    rows = []
    for label, now in sorted(row.now.classes.items(), key=lambda item: item[1].f1):
        before = row.before.classes.get(label) if row.before else None
        figures = [_beside(getattr(before, name, None), getattr(now, name)) for name in ("precision", "recall", "f1")]
        support = _cases(before.support if before else None, now.support)
        rows.append([excerpt(label, _LONGEST_NAME), *figures, support, _remark(row, label)])
    yield from _table(["class", "precision", "recall", "F1", "support", "change"], rows, most)


def _fields(row: MetricsRow, most: int | None) -> Iterator[Block]:
    rows = []
    for name, now in sorted(row.now.fields.items(), key=lambda item: item[1].rate):
        before = row.before.fields.get(name) if row.before else None
        rate = _beside(before.rate if before else None, now.rate)
        rows.append([excerpt(name, 2 * _LONGEST_NAME), rate, f"{now.support:,}", _remark(row, name)])
    yield from _table(["field", "right", "cases", "change"], rows, most)


def _table(header: list[str], rows: list[list[str]], most: int | None) -> Iterator[Block]:
    """The last column is a remark. A row that has one is always shown."""
    shown = [row for index, row in enumerate(rows) if not most or index < most or row[-1]]
    width = len(header) if any(row[-1] for row in shown) else -1
    yield Table(header[:width], [row[:width] for row in shown])
    yield from and_more(len(rows) - len(shown))


def _confusion(now: Metrics, before: Metrics | None, most: int | None) -> Iterator[Block]:
    def cell(expected: str, predicted: str) -> tuple[float | None, float]:
        earlier = before.confusion.get(expected, {}).get(predicted, 0) if before else None
        return earlier, now.confusion.get(expected, {}).get(predicted, 0)

    def in_order(names: set[str]) -> list[str]:
        return sorted(names, key=lambda name: (name not in now.classes, name))

    sides = (now, before) if before else (now,)
    filled = {(expected, each) for side in sides for expected, columns in side.confusion.items() for each in columns}
    if not (mistakes := sorted(key for key in filled if key[0] != key[1])):
        return
    rows, columns = in_order({row for row, _ in filled}), in_order({column for _, column in filled})
    if len(columns) <= _WIDEST_MATRIX:
        header = ["expected \\ answered", *(excerpt(name, _LONGEST_NAME) for name in columns)]
        yield Table(header, [[excerpt(row, _LONGEST_NAME), *(_cases(*cell(row, c)) for c in columns)] for row in rows])
        return
    mistakes.sort(key=lambda key: (cell(*key)[0] or 0) - cell(*key)[1])
    listed = [[*(excerpt(name, _LONGEST_NAME) for name in key), _cases(*cell(*key))] for key in mistakes[:most]]
    yield Table(["expected", "answered", "cases"], listed)
    yield from and_more(len(mistakes) - len(listed))
