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
    from llmreg.core.errors import UsageError, unknown
    from llmreg.core.text import some
    from llmreg.render import terminal
    from llmreg.render.detail import case_blocks
    from llmreg.suite.project import Selection
    from llmreg.workflows.verdicts import open_report, sent_messages

    outcome = open_report(report, config, baseline)
    within, named = Selection.of(suite, None, None, target), Selection(cases=[case])
    results = [r for r in outcome.results if within.covers(*r.key, r.tags)]
    found = [r for r in results if named.covers(*r.key, r.tags)]
    if not found:
        found = [r for r in results if r.case.startswith(case) or case.casefold() in r.input.casefold()]
        if len(titles := list(dict.fromkeys(result.title for result in found))) > 1:
            raise UsageError(f"'{case}' fits several cases: {some(titles, 10)}", "Give one of their ids.")
    if not found:
        error = unknown("case", case, dict.fromkeys(result.case for result in results))
        raise UsageError(f"the last report has no case '{case}'", error.fix)
    sent = sent_messages(outcome.report, found, config)
    for result in found:
        terminal.show(case_blocks(result, outcome.diff.results[result.key][0], sent.get(result.key)))
        if result.key not in sent:
            terminal.write("\nThe suite has changed since this run, so it no longer tells what was sent.\n")
