from typing import Annotated, Literal

from typer import Option

from llmreg.cli import flags


def check_thresholds(
    report: flags.ReportName = None,
    config: flags.Config = None,
    suite: flags.Suites = None,
    tag: flags.Tags = None,
    case: flags.Cases = None,
    target: flags.Targets = None,
    model: flags.ModelName = None,
    baseline: flags.Baseline = None,
    baseline_ref: flags.BaselineRef = None,
    output_format: Annotated[Literal["text", "json"], Option("--format", help="How to print it.")] = "text",
    junit: flags.JUnit = None,
    report_only: flags.ReportOnly = False,
) -> None:
    """The CI gate: hold the last report to the baseline and the thresholds. Makes no call."""
    from llmreg.cli.finish import finish
    from llmreg.render import terminal
    from llmreg.render.report import rule_blocks, verdict_blocks
    from llmreg.suite.project import Selection
    from llmreg.workflows.verdicts import check_report

    outcome = check_report(report, config, Selection.of(suite, tag, case, target), model, baseline, baseline_ref)
    if output_format == "json":
        terminal.write_json(outcome.diff_data())
    else:
        terminal.show([*rule_blocks(outcome.diff.thresholds), *verdict_blocks(outcome.diff)])
    finish(outcome, report_only, junit)
