"""A comparison as a page: the verdict, regressions first, then rates and rules."""

import time
from collections.abc import Iterator

from llmreg.compare.diff import Entry
from llmreg.compare.scorecard import scorecards
from llmreg.compare.thresholds import Rule
from llmreg.compare.verdict import Comparison
from llmreg.core.text import count, dollars, excerpt, percent, some
from llmreg.render.blocks import Block, Heading, Line, Table
from llmreg.render.entries import change_item, entry_item, title_of
from llmreg.render.metrics import metrics_blocks
from llmreg.render.scorecard import scorecard_blocks
from llmreg.results.record import Report
from llmreg.results.summary import Summary

_LONGEST_REASON = 500  # characters


def verdict_blocks(comparison: Comparison) -> Iterator[Block]:
    yield Heading(f"llmreg: {comparison.verdict}", comparison.verdict)
    yield Line(comparison.headline)
    yield from (Line(f"Also: {reason}") for reason in comparison.further_reasons[:9])


def report_blocks(report: Report, summary: Summary, comparison: Comparison, most: int | None = 20) -> Iterator[Block]:
    """`most` limits the entries of each list."""
    yield from verdict_blocks(comparison)
    with_target = any(len(targets) > 1 for targets in report.run.setups.values())

    def section(title: str, entries: list[Entry], shown: int | None = most, rest: str = "") -> Iterator[Block]:
        if entries:
            yield Heading(f"{title} ({len(entries):,})")
            yield from (entry_item(entry, comparison, with_target) for entry in entries[:shown])
            if shown is not None and len(entries) > shown:
                yield Line(f"... and {len(entries) - shown:,} more{rest}; --all shows every one.", "dim")

    few = most and max(5, most // 4)
    yield from section("Newly failing", comparison.newly_failing)
    yield from section("Fails on the old version too", comparison.fails_on_old_too, few)
    yield from section("Newly passing", comparison.newly_passing, few)
    notable = sum(entry.notable for entry in comparison.output_changed)
    ordinary = len(comparison.output_changed) - notable
    usual = f" ({ordinary:,} differ no more than the baseline's own samples do)" if ordinary else ""
    yield from section("Output changed", comparison.output_changed, few and min(few, notable), usual)
    yield from section("Expectation changed", comparison.expectation_changed)
    yield from section("Errors", comparison.errored, few)
    decisive = any(finding.kind.depends_on_failing_cases for finding in comparison.findings)
    title = "Also failing" if comparison.newly_failing else "Failing"
    yield from section(title, comparison.failing, most if decisive else few)
    for title, entries in (("Added", comparison.added), ("Removed", comparison.removed)):
        if entries:
            yield Heading(f"{title} ({len(entries):,})")
            yield Line(some([title_of(entry, with_target) for entry in entries], most or len(entries)))
    against = report.run.against
    if comparison.changes:
        yield Heading(f"What changed since {against.ref}" if against and not against.cannot_run else "What changed")
        yield from map(change_item, comparison.changes[:most])
    if against and against.cannot_run:
        yield Heading(f"Not run at {against.ref}")
        yield from (Line(text, "inconclusive") for text in fallbacks(report, comparison))
    yield from _rates(comparison, most and max(40, most))
    for row in comparison.metrics:
        yield from metrics_blocks(row, most)
    yield from rule_blocks(comparison.thresholds)
    for card in scorecards(report):
        yield from scorecard_blocks(card)
    yield Heading("Run")
    yield from (Line(text) for text in (*_facts(report, summary), *comparison.notes))


def fallbacks(report: Report, comparison: Comparison) -> list[str]:
    """A sentence for each target whose old version cannot be run."""
    against = report.run.against
    if not against:
        return []
    recorded = {(now.suite, now.target) for before, now in comparison.results.values() if before}
    sentences = []
    for suite, targets in against.cannot_run.items():
        for target, reason in targets.items():
            instead = "It has no baseline either, so it is held to its checks and thresholds alone."
            if (suite, target) in recorded:
                instead = "It is held to the stored baseline."
            why = excerpt(reason, _LONGEST_REASON).removesuffix(".")
            sentences.append(
                f"The target {target} of the suite {suite} cannot be run at {against.ref}: {why}. {instead}"
            )
    return sentences


def _rates(comparison: Comparison, most: int | None) -> Iterator[Block]:
    rates = comparison.rates
    if not rates:
        return
    columns = {
        "": [row.scope for row in rates],
        "cases": [f"{row.cases:,}" for row in rates],
        "baseline": ["" if row.before is None else percent(row.before) for row in rates],
        "pass rate": [percent(row.rate) for row in rates],
        "95% interval": [" to ".join(map(percent, row.interval)) for row in rates],
        "mean score": [
            " -> ".join(f"{s:.3f}" for s in (row.score_before, row.score) if s is not None) for row in rates
        ],
        "change": [f"down, beyond noise (p = {row.p:.2g})" if row.regressed else "" for row in rates],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    rows = [
        list(row)
        for index, row in enumerate(zip(*columns.values(), strict=True))
        if not most or index < most or rates[index].regressed
    ]
    yield Heading("Rates")
    yield Table(list(columns), rows)
    if len(rows) < len(rates):
        yield Line(f"... and {len(rates) - len(rows):,} more; --all shows every one.", "dim")


def rule_blocks(rules: list[Rule]) -> Iterator[Block]:
    def figure(rule: Rule, value: float | None) -> str:
        if value is None:
            return "-"
        if rule.rule.endswith(("rate", "recall", "precision", "f1")) or rule.rule == "max_drop":
            return percent(value)
        return dollars(value) if rule.rule == "max_cost" else f"{value:.4g}" + " s" * (rule.rule == "max_p95_latency")

    if rules:
        yield Heading("Thresholds")
        rows = [[r.scope, r.rule, figure(r, r.limit), figure(r, r.actual), r.verdict, r.detail] for r in rules]
        yield Table(["scope", "rule", "limit", "actual", "verdict", ""], rows)


def tally(summary: Summary) -> str:
    cases = {"pass": summary.passed, "fail": summary.failed, "error": summary.errored, "unchecked": summary.unchecked}
    return ", ".join(f"{number:,} {status}" for status, number in cases.items() if number)


def _facts(report: Report, summary: Summary) -> Iterator[str]:
    line = f"{count(summary.cases, 'case')}: {tally(summary)}"
    extra = (
        f"; {count(summary.confirming_samples, 'more sample')} drawn to confirm" if summary.confirming_samples else ""
    )
    yield f"{line}{extra}."
    if (against := report.run.against) and against.setups:
        asked = count(sum(len(result.old_samples) for result in report.results), "sample")
        yield f"Compared with {against.ref} (commit {against.commit[:8]}), which was asked for {asked}."
        if against.commit == report.run.commit and not (report.run.uncommitted or report.run.model):
            yield "That is the commit that is checked out, and no tracked file is edited, so both sides are the same."
    if summary.skipped_checks:
        blanks = dict.fromkeys(f"{name} in {r.title}" for r in report.results for name in r.skipped_checks)
        yield f"{count(summary.skipped_checks, 'check')} skipped for a blank value: {some(list(blanks), 5)}."
    if (k := len(summary.pass_hat_k)) > 1:
        flaky = [f"{r.case} ({r.pass_rate:.0%})" for r in report.results if r.flaky]
        rates = f"pass@{k} {percent(summary.pass_at_k[-1])}, pass^{k} {percent(summary.pass_hat_k[-1])}"
        yield f"{rates}; flaky: {some(flaky, 8) or 'none'}."
    if summary.truncated:
        yield f"{count(summary.truncated, 'answer')} cut off at the token limit."
    if summary.filtered:
        yield f"{count(summary.filtered, 'answer')} cut off by the provider's filter."
    if summary.oldest_replay:
        share = f"{summary.replayed:,} of {count(summary.samples, 'answer')}"
        yield f"{share} replayed from the cache, the oldest {age(summary.oldest_replay)} old."
    for usage in report.run.usage:
        tokens = f", {usage.tokens_in:,} tokens in and {usage.tokens_out:,} out" if usage.tokens_in else ""
        replays = f" and {usage.replayed:,} replayed" if usage.replayed else ""
        cost = dollars(usage.spent)
        yield f"{usage.role.capitalize()} {usage.name}: {count(usage.calls, 'call')}{replays}{tokens}, cost {cost}."
    if summary.median_latency is not None:
        yield f"Latency: median {summary.median_latency:.3f} s, p95 {summary.p95_latency:.3f} s."


def age(since: float) -> str:
    seconds = max(0, time.time() - since)
    units = (("day", 86_400), ("hour", 3600), ("minute", 60))
    unit, size = next(((unit, size) for unit, size in units if seconds >= size), ("second", 1))
    return count(int(seconds // size), unit)
