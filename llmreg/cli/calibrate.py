from pathlib import Path
from typing import Annotated, Literal

from typer import Exit, Option

from llmreg.cli import flags


def calibrate(
    report: flags.ReportName = None,
    labels: Annotated[Path | None, Option(metavar="FILE", help="People's labels; else those of llmreg review.")] = None,
    min_kappa: Annotated[float | None, Option(min=-1, max=1, help="Exit 1 if a jury's kappa is under this.")] = None,
    output_format: Annotated[Literal["text", "json"], Option("--format", help="How to print it.")] = "text",
    config: flags.Config = None,
) -> None:
    """Measure how well each jury and each juror agrees with people's labels."""
    import sys

    from llmreg.compare import calibration
    from llmreg.compare.findings import EXIT_CODES
    from llmreg.core.errors import UsageError
    from llmreg.render import terminal
    from llmreg.render.calibration import calibration_blocks
    from llmreg.results.labels import read_labels
    from llmreg.suite.locate import labels_file, suite_file
    from llmreg.workflows.verdicts import check_freshness, open_report

    path, outcome = labels or labels_file(suite_file(config)), open_report(report, config)
    found = calibration.calibrate(outcome.report, read_labels(path))
    if not found.checks:
        raise UsageError(
            "no label fits a judged output of the report", "Label its outputs with llmreg review.", str(path)
        )
    if output_format == "json":
        terminal.write_json(found)
    else:
        terminal.show(calibration_blocks(found))
    if min_kappa is not None:
        stale = check_freshness(outcome, config)
        verdict, problems = calibration.hold_to_kappa(found, outcome.report, min_kappa, stale)
        if problems:
            terminal.write("\n".join(problems), sys.stderr)
        raise Exit(EXIT_CODES[verdict])
