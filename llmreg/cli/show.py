from typing import Annotated

from typer import Argument

from llmreg.cli import flags


def show(
    case: Annotated[str, Argument(help="The case's id.")],
    report: flags.ReportName = None,
    config: flags.Config = None,
    suite: flags.Suites = None,
    target: flags.Targets = None,
    baseline: flags.Baseline = None,
) -> None:
    """Print one case in full: what was sent, what came back, each check and the baseline."""
    from llmreg.api.judging import open_report, sent_messages
    from llmreg.core.errors import unknown
    from llmreg.render import terminal
    from llmreg.render.detail import case_blocks
    from llmreg.suite.project import Selection

    outcome, selection = open_report(report, config, baseline), Selection.of(suite, None, case, target)
    found = [r for r in outcome.results if selection.covers(*r.key, r.tags) or f"{r.suite}/{r.case}" == case]
    if not found:
        raise unknown("case", case, dict.fromkeys(result.case for result in outcome.results))
    sent = sent_messages(outcome.report, found, config)
    terminal.show(
        b for result in found for b in case_blocks(result, outcome.diff.results[result.key][0], sent.get(result.key))
    )
