from typing import Annotated, Literal

from llmreg.cli import flags
from llmreg.cli.declaring import Option


def check_thresholds(
    report: flags.ReportName = None,
    config: flags.Configs = None,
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
    from llmreg.cli.several import Batch, Done, files_named
    from llmreg.render import terminal
    from llmreg.render.overview import worst_of
    from llmreg.render.rates import rule_blocks
    from llmreg.render.report import verdict_blocks
    from llmreg.runner.options import RunOptions
    from llmreg.suite.selection import Selection
    from llmreg.workflows.verdicts import check_report

    def check(options: RunOptions, _observer: object = None) -> Done:
        outcome = check_report(report, options.config, options.selection, model, baseline, baseline_ref)
        if output_format == "text":
            terminal.show([*rule_blocks(outcome.diff.thresholds), *verdict_blocks(outcome.diff)])
        return Done.of(outcome)

    selection = Selection.of(suite, tag, case, target)
    options = RunOptions(selection=selection, model=model, baseline=baseline, baseline_ref=baseline_ref)
    if several := files_named(config, options):
        batch = Batch(several, options, check, is_quiet=output_format == "json")
        if output_format == "json":
            files = [
                {"file": name, "verdict": done.status, "headline": done.remark}
                | ({} if done.outcome is None else done.outcome.diff_data())
                for name, done in batch.done.items()
            ]
            terminal.write_json({"verdict": worst_of(batch.endings), "files": files})
        batch.publish(junit)
        batch.end(report_only)
    outcome = check(options).outcome
    assert outcome is not None
    if output_format == "json":
        terminal.write_json(outcome.diff_data())
    finish(outcome, report_only, junit)
