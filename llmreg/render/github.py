"""The step summary and annotations of a GitHub Actions job."""

import os
import sys
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from llmreg.compare.verdict import Comparison
from llmreg.core.text import digest, printable
from llmreg.render.blocks import Block, Heading
from llmreg.render.entries import remark_on
from llmreg.render.markdown import to_markdown
from llmreg.render.report import verdict_blocks
from llmreg.results.record import Report
from llmreg.suite.locate import REPORTS

SUMMARY_BYTES = 1_000_000
_MOST_ANNOTATIONS, _ANNOTATION_CHARACTERS = 10, 1000


def in_actions() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def publish(
    report: Report, comparison: Comparison, blocks: Iterable[Block], title: str = "", files_left: int = 1
) -> None:
    """Once for each report in a job, however many commands look at it. A verdict that then differs is added.

    Of several suite files each has a `title`, and shares the summary's room with the `files_left`.
    """
    first_sight = _first_time(report.run.id or comparison.headline)
    if not _first_time([report.run.id or comparison.headline, comparison.verdict]):
        return
    heading = [Heading(title)] if title else []
    _add_to_summary(chain(heading, blocks if first_sight else verdict_blocks(comparison)), files_left)
    if first_sight:
        # On stderr, which the runner also reads, so that stdout stays valid JSON or Markdown.
        sys.stderr.write("".join(_annotations(comparison)))


def publish_overview(blocks: list[Block], run_ids: list[str], errors: list[str]) -> None:
    """The verdicts of several suite files, and the errors of those that have none."""
    if _first_time([run_ids, blocks]):
        _add_to_summary(blocks)
        sys.stderr.write("".join(f"::error title=llmreg::{_message(error)}\n" for error in errors))


def _add_to_summary(blocks: Iterable[Block], shares: int = 1) -> None:
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(summary, "a", encoding="utf-8") as file:
            file.write(to_markdown(blocks, max(1, (SUMMARY_BYTES - file.tell()) // shares)) + "\n")


def _first_time(what: object) -> bool:
    job = [os.environ.get(name) for name in ("GITHUB_RUN_ID", "GITHUB_RUN_ATTEMPT", "GITHUB_JOB")]
    marker = Path(os.environ.get("RUNNER_TEMP") or REPORTS) / f".llmreg-published-{digest([job, what])}"
    marker.parent.mkdir(parents=True, exist_ok=True)
    seen = marker.exists()
    marker.touch()
    return not seen


def _annotations(comparison: Comparison) -> list[str]:
    level = "error" if comparison.verdict == "fail" else "warning"
    entries = [entry for entry in comparison.newly_failing if entry.evidence != "flaky"]
    if any(finding.kind.blames_failing_cases for finding in comparison.findings):
        entries += comparison.failing
    lines = []
    for entry in entries[:_MOST_ANNOTATIONS]:
        result = comparison.sides(entry)[1]
        file = Path(os.path.relpath(result.file or ".", os.environ.get("GITHUB_WORKSPACE") or ".")).as_posix()
        where = f"file={_property(file)},line={result.line},title={_property(f'llmreg: {entry.case}'[:200])}"
        # The step comes before the reason, which may be long enough to be cut.
        text = "\n".join(filter(None, (remark_on(entry), entry.failing_step, entry.reason)))
        lines.append(f"::{level} {where}::{_message(text)}\n")
    if not lines and comparison.verdict != "pass":
        lines.append(f"::{level} title=llmreg::{_message(comparison.headline)}\n")
    return lines


def _message(text: str) -> str:
    text = printable(text)[:_ANNOTATION_CHARACTERS].replace("##[", "## [")
    return text.replace("%", "%25").replace("\n", "%0A")


def _property(text: str) -> str:
    return _message(text).replace(":", "%3A").replace(",", "%2C")
