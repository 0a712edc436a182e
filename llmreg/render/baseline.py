"""What `llmreg baseline` says."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from llmreg.compare.evidence import BEST_OF
from llmreg.compare.findings import Finding, sentences
from llmreg.compare.verdict import Comparison
from llmreg.core.text import count, some
from llmreg.render.blocks import Block, Heading, Line
from llmreg.render.entries import entry_item
from llmreg.render.report import tally
from llmreg.results.record import Report, Result
from llmreg.results.summary import summarise


def refused_blocks(comparison: Comparison, refused: list[Finding]) -> Iterator[Block]:
    yield Heading("The baseline was not changed", refused[0].verdict)
    advice = 'Accept it with --reason "...".'
    yield from map(Line, sentences(replace(f, advice=advice) if f.kind.can_be_settled else f for f in refused))
    with_target = len({(suite, target) for suite, _, target in comparison.results}) > len(
        {key[0] for key in comparison.results}
    )
    flipped = [entry for entry in comparison.newly_failing if entry.evidence != "flaky"]
    for entry in [*flipped, *comparison.expectation_changed][:20]:
        yield entry_item(entry, comparison, with_target)


def recorded_blocks(path: Path, report: Report, comparison: Comparison, skipped: int) -> Iterator[Block]:
    if report.results:
        yield from _sampled_blocks(path, report, comparison, is_whole=not skipped)
    else:
        yield Heading(f"No case needed recording in {path}", "pass")
    if comparison.removed:
        yield Line(f"Removed: {some([entry.case for entry in comparison.removed], 8)}.")
    if skipped:
        text = f"Skipped {count(skipped, 'case')} with no change in input, checks or setup."
        yield Line(f"{text} llmreg baseline --all records every case again.")


def remarks(had_conflict: bool, is_reason_unused: bool, folded: int) -> Iterator[Block]:
    if folded:
        yield Line(f"Added {count(folded, 'sample')} from earlier runs of this setup, with no call. Commit the file.")
    if had_conflict:
        yield Line("The merge conflict is resolved. Mark it so with git add.")
    if is_reason_unused:
        yield Line("Nothing needed a reason, so it was not recorded. On a branch, give --baseline-ref too.")


def _sampled_blocks(path: Path, report: Report, comparison: Comparison, is_whole: bool) -> Iterator[Block]:
    summary = summarise(report)
    yield Heading(f"Recorded {count(summary.cases, 'case')} in {path}", "pass")
    flaky = f"; {summary.flaky:,} flaky" if summary.flaky else ""
    yield Line(f"{tally(summary)}{flaky}. Commit the file.")

    def name(result: Result) -> str:
        return f"{result.title} on {result.target}" if report.has_several_targets else result.title

    if failing := [name(result) for result in report.results if result.status == "fail"]:
        yield Line(f"Recorded as failing, so they cannot regress: {some(failing, 8)}.")
    if erring := [name(result) for result in report.results if result.mostly_errors]:
        yield Line(f"Mostly errors, so any earlier record of them stays: {some(erring, 8)}.", "inconclusive")
    for finding in comparison.findings:
        # A few cases say nothing about a rule for the whole suite.
        if finding.kind.outlasts_baseline and (is_whole or finding.kind.blames_failing_cases):
            yield Line(f"The gate will not be green: {finding.text}.", "inconclusive")
    settled = (r for r in report.results if not report.setup(r).recorded and not report.setup(r).deterministic)
    if any(len(result.planned) < BEST_OF for result in settled):
        yield Line(
            f"With fewer than {BEST_OF} samples a case, a new failure may be impossible to tell from chance.",
            "inconclusive",
        )
