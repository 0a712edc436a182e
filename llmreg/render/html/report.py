"""The page of a report. Its sentences and tables are those of the terminal, so that both word them alike."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from llmreg.compare.changes import Change
from llmreg.compare.findings import sentences
from llmreg.compare.scorecard import scorecards
from llmreg.compare.verdict import TRY_BLAME, Comparison
from llmreg.render.blame import blame_blocks, culprit_blocks
from llmreg.render.blocks import Block, Item
from llmreg.render.entries import change_item
from llmreg.render.html.cases import CaseWriter, Rewrite
from llmreg.render.html.document import document
from llmreg.render.html.labelling import page_question
from llmreg.render.html.samples import SharedTexts
from llmreg.render.html.sent import attached_files, preambles
from llmreg.render.lists import balance
from llmreg.render.metrics import metrics_blocks
from llmreg.render.monitor import Monitored, figure_blocks
from llmreg.render.rates import change_in_words, is_flawless, rule_blocks
from llmreg.render.report import fallbacks, run_facts, usage_in_words
from llmreg.render.scorecard import scorecard_blocks
from llmreg.results.blame import Blame
from llmreg.results.history import HistoryLine
from llmreg.results.questions import questions
from llmreg.results.record import Report, Run
from llmreg.results.summary import Summary

_SCRIPTS = (
    "blocks.js",
    "differences.js",
    "targets.js",
    "case.js",
    "search.js",
    "list.js",
    "charts.js",
    "figures.js",
    "app.js",
)
_MOST_RUNS = 200


class Contents(Struct, kw_only=True):
    report: Report
    baseline: Report | None
    summary: Summary
    comparison: Comparison
    history: list[HistoryLine]
    blame: Blame | None = None
    monitored: Monitored | None = None  # of a report of traces, whose verdict is not that of `comparison`


def report_page(contents: Contents) -> Iterator[bytes]:
    data = _page_data(contents)
    judged = contents.monitored.assessment if contents.monitored else contents.comparison
    data["findings"] = sentences(judged.findings)[1:]  # the first is the headline
    if contents.monitored:
        data |= _monitoring_data(contents.monitored)
    advice = judged.findings[0].advice if judged.findings else ""
    finding = judged.headline.partition(advice)[0] if advice else judged.headline
    texts = {"verdict": judged.verdict, "finding": finding, "advice": judged.headline.removeprefix(finding)}
    return document(f"llmreg: {judged.verdict}", "report.html", _SCRIPTS, data, **texts)


def _page_data(contents: Contents) -> dict[str, Any]:
    report, comparison, shared = contents.report, contents.comparison, SharedTexts()
    run = report.run
    notes = [note for note in comparison.notes if not (contents.blame and note == TRY_BLAME)]
    return {
        "notes": [*fallbacks(report, comparison), *notes],
        "balance": balance(comparison),
        "listings": [listing.as_data() | {"title": listing.title} for listing in comparison.tally],
        "disagreements": comparison.disagreements,
        "changes": [_setup_change(change) for change in comparison.changes],
        "blame": contents.blame and _blame_data(contents.blame),
        "rates": [
            {"row": row, "change": change_in_words(row), "flawless": is_flawless(row)} for row in comparison.rates
        ],
        "run_facts": list(run_facts(report, contents.summary)),
        "metrics": [_printed(metrics_blocks(row, None)) for row in comparison.metrics],
        "thresholds": _printed(rule_blocks(comparison.thresholds)),
        "scorecards": [{"card": card, "printed": _printed(scorecard_blocks(card))} for card in scorecards(report)],
        "history": _history(contents.history, run),
        "totals": {"passed": contents.summary.passed, "cases": contents.summary.cases},
        "run": replace(run, left_out={}, shared_inputs=None),
        "preambles": preambles(contents.baseline if comparison.removed else None, report),
        "files": attached_files(report.results, Path(run.config).parent),
        "questions": _questions(report, comparison),
        "cases": CaseWriter(report, contents.baseline, comparison, shared).cases(),
        "shared": shared.texts,  # filled as the cases are written, so it must follow them
    }


def _printed(blocks: Iterable[Block]) -> list[dict[str, Any]]:
    return [_block_data(block) for block in blocks]


def _block_data(block: Block) -> dict[str, Any]:
    data = {"kind": type(block).__name__} | block._asdict()
    return data | {"body": _printed(block.body)} if isinstance(block, Item) else data


def _setup_change(change: Change) -> Rewrite | dict[str, Any]:
    item = change_item(change)
    if change.is_hashed:  # the text is not on record, but git may have given its diff
        return _block_data(item)
    return Rewrite.of(item.title, item.remark, change.before, change.after)


def _blame_data(blame: Blame) -> dict[str, Any]:
    culprits = [
        {"printed": _printed(culprit_blocks(number, each)), "cases": each.counts}
        for number, each in enumerate(blame.culprits, 1)
    ]
    return {"printed": _printed(blame_blocks(blame)), "culprits": culprits}


def _history(lines: list[HistoryLine], run: Run) -> list[dict[str, Any]]:
    """The latest runs that selected the same cases as this one, or those from this one on if it is older."""
    alike = [line for line in lines if line.selection == run.selection and not run.traces]
    end = next((number for number, line in enumerate(alike, 1) if line.run == run.id), 0)
    start = max(0, min(end - 1, len(alike) - _MOST_RUNS) if end else len(alike) - _MOST_RUNS)
    return [to_builtins(line) | {"commit": line.short_commit} for line in alike[start : start + _MOST_RUNS]]


def _questions(report: Report, comparison: Comparison) -> Iterator[dict[str, Any]]:
    numbers = {key: number for number, key in enumerate(comparison.results)}
    for question in questions(report):
        result = question.result
        yield page_question(question, numbers[result.key], result.samples.index(question.sample))


def _monitoring_data(monitored: Monitored) -> dict[str, Any]:
    """The report lacks most of the traces that passed, so no figure may come from its results."""
    overall = monitored.assessment.overall
    commands = {failure.id: failure.command for failure in monitored.failures()}
    return {
        "monitor": {"printed": _printed(figure_blocks(monitored)), "commands": commands},
        "totals": {"passed": overall.passed, "cases": overall.traces},
        "run_facts": list(map(usage_in_words, monitored.usage)),
        "notes": [],
        "rates": [],
        "metrics": [],
        "thresholds": [],
    }
