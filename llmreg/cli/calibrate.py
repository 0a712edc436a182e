from pathlib import Path
from typing import Annotated, Literal

from typer import Exit, Option

from llmreg.cli import flags

_FEWEST_LABELS = 20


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
    from llmreg.core.errors import UsageError
    from llmreg.render import terminal
    from llmreg.render.studies import calibration_blocks
    from llmreg.results.labels import read_labels
    from llmreg.suite.locate import labels_file, suite_file
    from llmreg.workflows.verdicts import check_freshness, open_report

    path, outcome = labels or labels_file(suite_file(config)), open_report(report, config)
    found = calibration.calibrate(outcome.report, read_labels(path))
    if not found.checks:
        raise UsageError(
            "no label fits a judged output of the report", "Label its outputs with llmreg review.", str(path)
        )
    terminal.write_json(found) if output_format == "json" else terminal.show(calibration_blocks(found))
    if min_kappa is None:
        return
    kappas = {check.name: check.jury.kappa for check in found.checks}
    sizes = {check.name: check.jury.labels for check in found.checks}
    under = [
        f"Kappa of {name} is {k:.4f}, under {min_kappa:g}."
        for name, k in kappas.items()
        if k is not None and k < min_kappa - 1e-9
    ]
    judged = {
        check.name for result in outcome.results for sample in result.samples for check in sample.checks if check.votes
    }
    doubts = [
        f"Kappa of {name} is not known: it needs {_FEWEST_LABELS} labels of these outputs, passes and fails."
        for name in sorted(judged)
        if kappas.get(name) is None or sizes[name] < _FEWEST_LABELS
    ]
    stale = [f"Inconclusive: {doubt.text}." for doubt in check_freshness(outcome, config)]
    if problems := stale or under or doubts:
        terminal.write("\n".join(problems), sys.stderr)
        raise Exit(1 if problems is under else 3)
