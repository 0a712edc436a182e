"""What `llmreg calibrate` says."""

from collections.abc import Iterator

from llmreg.compare.calibration import Agreement, Calibration
from llmreg.core.text import count, excerpt, percent
from llmreg.render.blocks import Block, Heading, Item, Line, Table

_COLUMNS = ["", "agreement", "95% interval", "kappa", "false pass", "false fail", "errors", "leniency to long answers"]


def calibration_blocks(calibration: Calibration) -> Iterator[Block]:
    for check in calibration.checks:
        raters = {"jury": check.jury} | (check.judges if len(check.judges) > 1 else {})
        yield Heading(f"Check {check.name}: {count(check.jury.labels, 'label')}")
        yield Table(_COLUMNS, [_row(name, found) for name, found in raters.items()])
        for name, found in raters.items():
            if found.disagreements:
                yield Heading(f"Where {name} disagrees ({len(found.disagreements)})")
                for each in found.disagreements:
                    yield Item(each.case, f"label {each.human}, judged {each.verdict}: {excerpt(each.reason, 300)}", [])
    if calibration.unmatched_labels:
        yield Line(
            f"{count(calibration.unmatched_labels, 'label')} matched no judged output in this report.", "inconclusive"
        )


def _row(name: str, found: Agreement) -> list[str]:
    return [
        name,
        percent(found.agreement),
        " to ".join(map(percent, found.interval)),
        "-" if found.kappa is None else f"{found.kappa:.4f}",
        percent(found.false_pass_rate),
        percent(found.false_fail_rate),
        str(found.errors),
        _leniency(found),
    ]


def _leniency(found: Agreement) -> str:
    if found.length_bias is None:
        return "-"
    points = f"{found.length_bias * 100:+.0f} points"
    return f"{points}, beyond noise" if found.favours_long else points
