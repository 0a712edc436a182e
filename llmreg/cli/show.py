from typing import Annotated

from typer import Argument

from llmreg.cli import flags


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
    from llmreg.render.detail import case_blocks
    from llmreg.suite.project import Selection
    from llmreg.workflows.showing import find_case
    from llmreg.workflows.verdicts import open_report, sent_messages

    outcome = open_report(report, config, baseline)
    found = find_case(outcome.results, case, Selection.of(suite, None, None, target))
    sent = sent_messages(outcome.report, found, config)
    for result in found:
        terminal.show(case_blocks(result, outcome.diff.results[result.key][0], sent.get(result.key)))
        if result.key not in sent:
            terminal.write("\nThe suite has changed since this run, so it no longer tells what was sent.\n")
