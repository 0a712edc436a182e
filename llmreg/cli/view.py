from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from llmreg.cli import flags

if TYPE_CHECKING:
    from llmreg.workflows.outcome import Outcome


def view(
    report: flags.ReportName = None,
    config: flags.Config = None,
    baseline: flags.Baseline = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Where to write it; else reports/current.html.")
    ] = None,
    browser: Annotated[bool, Option("--open/--no-open", help="Open it in a browser, when run from a terminal.")] = True,
) -> None:
    """Write the report as one HTML file that works offline."""
    import os
    import sys

    from llmreg.workflows.verdicts import open_report

    page = write_page(open_report(report, config, baseline), output)
    has_screen = sys.platform != "linux" or "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ
    if browser and sys.stdout.isatty() and has_screen:
        import webbrowser

        webbrowser.open(page.resolve().as_uri())


def write_page(outcome: "Outcome", path: Path | None = None) -> Path:
    from llmreg.core.files import write_atomic
    from llmreg.render.html import to_html
    from llmreg.render.terminal import write
    from llmreg.results.history import read_history
    from llmreg.suite.locate import CURRENT, HISTORY

    path = path or CURRENT.with_suffix(".html")
    write_atomic(path, to_html(outcome.report, outcome.summary, outcome.diff, read_history(HISTORY)))
    write(f"Wrote {path}")
    return path
