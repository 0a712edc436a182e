from typing import Annotated, Literal

from llmreg.cli import flags
from llmreg.cli.declaring import Option


def history(
    case: Annotated[str | None, Option(metavar="ID", help="Show when this case, or a glob's, began to fail.")] = None,
    last: Annotated[int, Option(min=1, help="How many runs to show.")] = 20,
    output_format: Annotated[Literal["text", "json"], Option("--format", help="How to print it.")] = "text",
    config: flags.Config = None,
) -> None:
    """Show pass rate, scores, cost and latency over past runs."""
    from llmreg.core.errors import UsageError
    from llmreg.render import terminal
    from llmreg.render.history import case_history_blocks, history_blocks
    from llmreg.results.history import case_history, read_history
    from llmreg.suite.locate import HISTORY

    if not (lines := read_history(HISTORY, config)[-last:]):
        raise UsageError(
            f"there is no run{f' of {config}' if config else ''} in {HISTORY}", "Each 'llmreg run' adds one."
        )
    found = case_history(HISTORY, case, config) if case else {}
    if output_format == "json":
        rows = [
            {
                "suite": suite,
                "case": name,
                "target": target,
                "started": line.started,
                "commit": line.commit,
                "uncommitted": line.uncommitted,
                "status": status,
            }
            for (suite, name, target), runs in found.items()
            for line, status in runs[-last:]
        ]
        terminal.write_json(rows or lines)
    elif found:
        pages = (
            case_history_blocks(f"{suite}/{name} on {target}", runs, last)
            for (suite, name, target), runs in found.items()
        )
        terminal.show(block for page in pages for block in page)
    else:
        terminal.show(history_blocks(lines))
