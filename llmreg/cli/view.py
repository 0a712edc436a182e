from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from llmreg.cli import flags
from llmreg.cli.declaring import Option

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

    from llmreg.results.latest import latest_report
    from llmreg.suite.locate import report_to_label
    from llmreg.workflows.verdicts import open_report

    source = latest_report(report_to_label(report), config)
    page = write_page(open_report(source, config, baseline), output, source)
    has_screen = sys.platform != "linux" or "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ
    if browser and sys.stdout.isatty() and has_screen:
        import webbrowser

        webbrowser.open(page.resolve().as_uri())


def write_page(outcome: "Outcome", path: Path | None = None, source: Path | None = None) -> Path:
    from llmreg.render.terminal import write
    from llmreg.workflows.viewing import save_page

    path = save_page(outcome, path, source)
    write(f"Wrote {path}")
    return path
