"""What `llmreg add --run` says."""

from collections.abc import Iterator

from llmreg.render.blocks import Block, Line
from llmreg.render.detail import case_blocks
from llmreg.results.record import Result


def first_run_blocks(results: list[Result]) -> Iterator[Block]:
    for result in results:
        yield from case_blocks(result, None)
    statuses = {result.status for result in results}
    if "fail" in statuses:
        yield Line("\nIt fails today, so it has caught the bug. The gate stays red until that is fixed.")
    elif statuses == {"pass"}:
        yield Line("\nIt passes today. If the bug is not fixed yet, its checks do not catch it.", "inconclusive")
