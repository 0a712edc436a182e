from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from click.exceptions import Exit

from llmreg.cli import flags
from llmreg.cli.declaring import Option

if TYPE_CHECKING:
    from llmreg.results.labels import Label
    from llmreg.workflows.outcome import Outcome


def calibrate(
    report: flags.ReportName = None,
    labels: Annotated[Path | None, Option(metavar="FILE", help="People's labels; else those of llmreg review.")] = None,
    min_kappa: Annotated[float | None, Option(min=-1, max=1, help="Exit 1 if a jury's kappa is under this.")] = None,
    training: Annotated[
        Path | None,
        Option("--export-training", metavar="FILE", help="Write the verdicts as JSONL, to tune a judge on."),
    ] = None,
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
    from llmreg.results.labels import labels_of, read_labels
    from llmreg.suite.locate import labels_file, report_to_label, suite_file
    from llmreg.workflows.verdicts import check_freshness, open_report, own_suite

    outcome = open_report(report_to_label(report), config)
    config = own_suite(outcome.report, config)
    path = labels or labels_file(suite_file(config))
    given = read_labels(labels) if labels else labels_of(suite_file(config))
    if training:
        if min_kappa is not None:
            raise UsageError("--export-training measures nothing, so it cannot go with --min-kappa")
        _export(outcome, given, training, config, output_format)
        return
    found = calibration.calibrate(outcome.report, given)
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


def _export(outcome: "Outcome", labels: "list[Label]", path: Path, config: Path | None, output_format: str) -> None:
    import asyncio

    from llmreg.core.errors import UsageError
    from llmreg.core.text import count
    from llmreg.render import terminal
    from llmreg.suite.load import load_project
    from llmreg.suite.locate import suite_file
    from llmreg.workflows.training import export_training
    from llmreg.workflows.verdicts import check_freshness

    suite = suite_file(config or outcome.report.run.config)
    for fault in check_freshness(outcome, suite):  # the prompts are made from the suite as it is now
        raise UsageError(f"the report is out of date: {fault.text}", fault.advice)
    done = asyncio.run(export_training(outcome.report, load_project(suite, outcome.report.run.model), labels, path))
    if output_format == "json":
        terminal.write_json(done._asdict() | {"files": list(map(str, done.files))})
        return
    terminal.write(
        f"Wrote {count(done.training, 'example')} to {done.files[0]}.\n"
        f"Held out {done.held_out:,} in {done.files[1]}.\n"
        f"People's labels decided {count(done.from_people, 'output')}; {done.left_out:,} could not be used.\n"
        f"To measure a tuned judge, grade the same outputs with it and give calibrate --labels {done.files[2]}."
    )
