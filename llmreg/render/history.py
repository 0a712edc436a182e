"""What `llmreg history` says."""

from collections.abc import Callable, Iterator, Sequence

from llmreg.core.text import count, dollars, percent
from llmreg.core.types import Status
from llmreg.render.blocks import Block, Heading, Line, Table
from llmreg.results.history import HistoryLine, comparable

_BARS = "▁▂▃▄▅▆▇█"


def sparkline(values: Sequence[float | None]) -> str:
    known = [value for value in values if value is not None]
    low, span = min(known), max(known) - min(known)
    top = len(_BARS) - 1

    def bar(value: float | None) -> str:
        if value is None:
            return "·"
        return _BARS[round((value - low) / span * top) if span else top // 2]

    return "".join(map(bar, values))


def _when(line: HistoryLine) -> str:
    return line.started[:16].replace("T", " ")


def _seconds(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f} s"


def history_blocks(lines: list[HistoryLine]) -> Iterator[Block]:
    alike = comparable(lines)
    series: list[tuple[str, list[float | None], Callable[[float | None], str]]] = [
        ("pass rate", [line.pass_rate for line in alike], percent),
        *(
            (
                f"score {name}",
                [line.scores.get(name) for line in alike],
                lambda value: "-" if value is None else f"{value:.3f}",
            )
            for name in dict.fromkeys(name for line in alike for name in line.scores)
        ),
        ("cost", [line.cost for line in alike], dollars),
        ("p95 latency", [line.p95_latency for line in alike], _seconds),
    ]
    trends = [
        [name, sparkline(values), shown(values[0]), shown(values[-1])]
        for name, values, shown in series
        if set(values) != {None}
    ]
    yield Heading(f"The last {count(len(alike), 'run')}" + " of the same cases" * (len(alike) < len(lines)))
    yield Table(["", "trend", "first", "latest"], trends)
    yield Heading("Runs")
    rows = [
        [
            _when(x),
            x.short_commit,
            x.verdict,
            f"{x.cases:,}",
            percent(x.pass_rate),
            dollars(x.cost),
            _seconds(x.p95_latency),
        ]
        for x in lines
    ]
    yield Table(["started (UTC)", "commit", "verdict", "cases", "pass rate", "cost", "p95"], rows)


def case_history_blocks(title: str, runs: list[tuple[HistoryLine, Status]], last: int) -> Iterator[Block]:
    def named(line: HistoryLine) -> str:
        return _when(line) + (f" at commit {line.short_commit}" if line.commit else "")

    yield Heading(title)
    passed = max((index for index, (_, status) in enumerate(runs) if status == "pass"), default=-1)
    if began := next((line for line, status in runs[passed + 1 :] if status == "fail"), None):
        before = f"It last passed on {named(runs[passed][0])}." if passed >= 0 else "It has never passed."
        yield Line(f"It began to fail on {named(began)}. {before}", "fail")
    else:
        yield Line(f"Its latest status is {runs[-1][1]}.")
    yield Table(
        ["started (UTC)", "commit", "status"], [[_when(x), x.short_commit, status] for x, status in runs[-last:]]
    )
