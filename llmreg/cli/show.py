from typing import Annotated

from llmreg.cli import flags
from llmreg.cli.declaring import Argument


def show(
    case: Annotated[str, Argument(help="The case's id, the start of it, or words from its input.")],
    report: flags.ReportName = None,
    config: flags.Config = None,
    suite: flags.Suites = None,
    target: flags.Targets = None,
    baseline: flags.Baseline = None,
) -> None:
    """Print one case in full: what was sent, what came back, each check and the baseline."""
    from llmreg.render import terminal
    from llmreg.render.detail import show_blocks
    from llmreg.suite.selection import Selection
    from llmreg.workflows.showing import find_case
    from llmreg.workflows.verdicts import open_report

    outcome = open_report(report, config, baseline)
    found = find_case(outcome.results, case, Selection.of(suite, None, None, target))
    terminal.show(show_blocks(found, outcome.diff, outcome.report))
