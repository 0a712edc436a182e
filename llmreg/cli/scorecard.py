from typing import Annotated, Literal

from llmreg.cli import flags
from llmreg.cli.declaring import Option


def scorecard(
    report: flags.ReportName = None,
    output_format: Annotated[
        Literal["text", "markdown", "csv", "json"], Option("--format", help="How to print it.")
    ] = "text",
    config: flags.Config = None,
) -> None:
    """Put a report's targets side by side: latency, quality and cost."""
    from llmreg.compare.scorecard import scorecards
    from llmreg.core.errors import UsageError
    from llmreg.render import terminal
    from llmreg.render.csv import to_csv
    from llmreg.render.markdown import to_markdown
    from llmreg.render.scorecard import scorecard_blocks, scorecard_rows
    from llmreg.workflows.verdicts import open_report

    if not (cards := scorecards(open_report(report, config).report)):
        raise UsageError(
            "no suite in the report ran on several targets", "Give a suite a list of targets, or a target a 'matrix'."
        )
    blocks = [block for card in cards for block in scorecard_blocks(card)]
    if output_format == "json":
        terminal.write_json({"scorecards": cards})
    elif output_format == "text":
        terminal.show(blocks)
    else:
        terminal.write((to_csv(scorecard_rows(cards)) if output_format == "csv" else to_markdown(blocks)).rstrip("\n"))
