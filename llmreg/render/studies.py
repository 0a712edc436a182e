"""History, noise and calibration as blocks."""

from collections.abc import Callable, Iterator, Sequence

from llmreg.compare.calibration import Calibration
from llmreg.compare.noise import Noise
from llmreg.core.text import count, dollars, excerpt, percent
from llmreg.core.types import Status
from llmreg.render.blocks import Block, Heading, Item, Line, Table
from llmreg.results.history import HistoryLine, comparable

_BARS = "▁▂▃▄▅▆▇█"


def sparkline(values: Sequence[float | None]) -> str:
    known = [value for value in values if value is not None]
    low, span = min(known), max(known) - min(known)
    return "".join("·" if v is None else _BARS[round((v - low) / span * 7) if span else 3] for v in values)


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


def noise_blocks(noise: Noise) -> Iterator[Block]:
    runs = len(noise.rates)
    yield Heading(f"Noise: {noise.scope}")
    yield Line(
        f"Pass rate of {count(noise.cases, 'case')} over {runs} unchanged runs: {', '.join(map(percent, noise.rates))}."
    )
    spread = max(noise.rates) - min(noise.rates)
    yield Line(f"It moved by {spread * 100:.1f} points on its own (standard deviation {noise.deviation * 100:.1f}).")
    yield Line(
        f"The smallest drop that it can detect, four times in five, is {noise.detectable_drop * 100:.1f} points."
    )
    yield Line(f"Use max_drop: {noise.max_drop:g}")
    if noise.configured_inside_noise:
        text = (
            f"Your max_drop of {noise.configured_max_drop:g} is inside the noise: a drop that small happens by chance."
        )
        yield Line(text, "inconclusive")
    if noise.flaky:
        yield Heading(f"Flaky cases ({len(noise.flaky):,})")
        yield Table(["case", "passed"], [[f"{c.suite}/{c.case}", f"{c.passes}/{c.samples}"] for c in noise.flaky[:50]])


def calibration_blocks(calibration: Calibration) -> Iterator[Block]:
    for check in calibration.checks:
        raters = {"jury": check.jury} | (check.judges if len(check.judges) > 1 else {})
        rows = [
            [
                name,
                percent(found.agreement),
                " to ".join(map(percent, found.interval)),
                "-" if found.kappa is None else f"{found.kappa:.4f}",
                percent(found.false_pass_rate),
                percent(found.false_fail_rate),
                str(found.errors),
                "-"
                if found.length_bias is None
                else f"{found.length_bias * 100:+.0f} points" + ", beyond noise" * found.favours_long,
            ]
            for name, found in raters.items()
        ]
        yield Heading(f"Check {check.name}: {count(check.jury.labels, 'label')}")
        yield Table(
            [
                "",
                "agreement",
                "95% interval",
                "kappa",
                "false pass",
                "false fail",
                "errors",
                "leniency to long answers",
            ],
            rows,
        )
        for name, found in raters.items():
            if found.disagreements:
                yield Heading(f"Where {name} disagrees ({len(found.disagreements)})")
                for each in found.disagreements:
                    yield Item(each.case, f"label {each.human}, judged {each.verdict}: {excerpt(each.reason, 300)}", [])
    if calibration.unmatched_labels:
        yield Line(
            f"{count(calibration.unmatched_labels, 'label')} matched no judged output in this report.", "inconclusive"
        )
