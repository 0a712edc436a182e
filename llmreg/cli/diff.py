from pathlib import Path
from typing import Annotated, Literal

from llmreg.cli import flags
from llmreg.cli.declaring import Argument, Option


def diff(
    before: Annotated[Path, Argument(help="The earlier report or baseline.")] = Path("baseline.json"),
    after: Annotated[Path, Argument(help="The later one.")] = Path("current.json"),
    output_format: Annotated[Literal["text", "markdown", "json"], Option("--format", help="How to print it.")] = "text",
    config: flags.Config = None,
    baseline_ref: flags.BaselineRef = None,
    junit: flags.JUnit = None,
    report_only: flags.ReportOnly = False,
    show_all: flags.ShowAll = False,
) -> None:
    """Show what newly fails, newly passes and changed between two runs."""
    from llmreg.cli.finish import finish, show
    from llmreg.render.markdown import to_markdown
    from llmreg.render.terminal import write, write_json
    from llmreg.workflows.verdicts import diff_reports

    outcome = diff_reports(before, after, config, baseline_ref)
    if output_format == "json":
        write_json(outcome.diff_data())
    elif output_format == "markdown":
        write((to_markdown(outcome.blocks(None)) if show_all else outcome.markdown()).rstrip())
    else:
        show(outcome, show_all)
    finish(outcome, report_only, junit)
