"""Finding one case in a report."""

from llmreg.core.errors import UsageError, unknown
from llmreg.core.text import some
from llmreg.results.record import Result
from llmreg.suite.selection import Selection


def find_case(results: list[Result], wanted: str, within: Selection) -> list[Result]:
    """The case's result on each target. `wanted` is its id, a glob, the start of its id, or words from its input."""
    results = [result for result in results if within.covers(*result.key, result.tags)]
    by_id = Selection(cases=[wanted])
    if found := [result for result in results if by_id.covers(*result.key, result.tags)]:
        return [result for result in found if wanted in (result.case, f"{result.suite}/{result.case}")] or found
    found = [each for each in results if each.case.startswith(wanted) or wanted.casefold() in each.input.casefold()]
    if not found:
        error = unknown("case", wanted, dict.fromkeys(result.case for result in results))
        raise UsageError(f"the last report has no case '{wanted}'", error.fix)
    titles = list(dict.fromkeys(result.title for result in found))
    if len(titles) > 1:
        raise UsageError(f"'{wanted}' fits several cases: {some(titles, 10)}", "Give one of their ids.")
    return found
