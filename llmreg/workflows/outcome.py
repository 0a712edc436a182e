"""A report with its verdict."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from llmreg.compare.findings import Verdict
from llmreg.compare.scorecard import scorecards
from llmreg.compare.verdict import Comparison
from llmreg.core.errors import UsageError
from llmreg.core.files import write_atomic
from llmreg.core.jsondata import json_pieces
from llmreg.core.locking import locked
from llmreg.render.blocks import Block
from llmreg.render.entries import old_answer
from llmreg.render.markdown import to_markdown
from llmreg.render.report import report_blocks
from llmreg.results.record import FORMAT, Report, Result
from llmreg.results.summary import Summary, summarise

# reports/current.md is posted as a pull-request comment, which GitHub limits to 65,536 characters.
COMMENT_BYTES = 60_000


class Outcome:
    """What `run` and `diff` return. It is true only if the verdict is `pass`, so `assert outcome` is a gate."""

    def __init__(self, report: Report, baseline: Report | None, diff: Comparison) -> None:
        self.report, self.baseline, self.diff = report, baseline, diff
        if any(change.what.startswith("file ") for change in diff.changes):
            from llmreg.workflows.file_diffs import add_file_diffs

            add_file_diffs(diff.changes, report)

    @property
    def verdict(self) -> Verdict:
        return self.diff.verdict

    @property
    def headline(self) -> str:
        return self.diff.headline

    @property
    def results(self) -> list[Result]:
        return self.report.results

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.report)

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def __repr__(self) -> str:
        return f"<llmreg {self.verdict}: {self.headline}>"

    def blocks(self, most: int | None = 20) -> Iterator[Block]:
        return report_blocks(self.report, self.summary, self.diff, most)

    def markdown(self) -> str:
        return to_markdown(self.blocks(), COMMENT_BYTES)

    def diff_data(self) -> dict[str, Any]:
        """The diff for `--format json`: its entries carry the outputs that they point at."""
        data: dict[str, Any] = self.diff.as_data()
        for name in ("newly_failing", "newly_passing", "output_changed"):
            entries, data[name] = data[name], []
            for entry in entries:
                before, now = self.diff.sides(entry)
                assert before
                outputs = before.samples[entry.before_sample].output, now.samples[entry.after_sample].output
                data[name].append(
                    msgspec.to_builtins(entry) | {"before_output": outputs[0], "after_output": outputs[1]}
                )
        data["removed"] = [
            msgspec.to_builtins(entry) | {"input": result.input, "before_output": old_answer(result)}
            for entry, result in zip(self.diff.removed, self.diff.removed_results.values(), strict=True)
        ]
        return data

    def save(self, path: Path | str) -> None:
        """Write the JSON report, and the Markdown beside it."""
        path = Path(path)
        if not path.name or path.is_dir() or path.suffix.lower() == ".md":
            raise UsageError("a report needs the name of a JSON file", "The Markdown is written beside it.", str(path))
        document: dict[str, Any] = {
            "format": FORMAT,
            "verdict": self.verdict,
            "run": self.report.run,
            "summary": self.summary,
        }
        document |= {"diff": self.diff.as_data(), "scorecards": scorecards(self.report), "results": self.results}
        markdown = self.markdown()
        with locked(path):  # so that the two files are of one run
            write_atomic(path, json_pieces(document))
            write_atomic(path.with_suffix(".md"), markdown)
