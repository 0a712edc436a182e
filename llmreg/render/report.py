"""A comparison as a page: the verdict, regressions first, then rates and rules."""

import time
from collections.abc import Iterator

from llmreg.compare.scorecard import scorecards
from llmreg.compare.verdict import Comparison
from llmreg.core.text import count, dollars, excerpt, percent, some
from llmreg.render.blocks import Block, Heading, Line, and_more
from llmreg.render.entries import change_items
from llmreg.render.lists import balance, disagreement_blocks, list_blocks
from llmreg.render.metrics import metrics_blocks
from llmreg.render.rates import rate_blocks, rule_blocks
from llmreg.render.scorecard import scorecard_blocks
from llmreg.results.record import Report, Usage
from llmreg.results.summary import Summary

_MOST_REASONS, _MOST_RATES = 9, 40
_LONGEST_REASON = 500  # characters


def verdict_blocks(comparison: Comparison) -> Iterator[Block]:
    yield Heading(f"llmreg: {comparison.verdict}", comparison.verdict)
    yield Line(comparison.headline)
    yield from (Line(f"Also: {reason}") for reason in comparison.further_reasons[:_MOST_REASONS])
    if (hidden := len(comparison.further_reasons) - _MOST_REASONS) > 0:
        yield Line(f"There are {hidden:,} more reasons, which the tables below show.", "dim")


def report_blocks(report: Report, summary: Summary, comparison: Comparison, most: int | None = 20) -> Iterator[Block]:
    """`most` limits the entries of each list. Without it, nothing is left out."""
    yield from verdict_blocks(comparison)
    if text := balance(comparison):
        yield Line(text)
    yield from list_blocks(comparison, report.has_several_targets, most)
    against = report.run.against
    if comparison.changes:
        yield Heading(f"What changed since {against.ref}" if against and not against.cannot_run else "What changed")
        yield from change_items(comparison.changes[:most])
        yield from and_more(len(comparison.changes) - len(comparison.changes[:most]))
    if against and against.cannot_run:
        yield Heading(f"Not run at {against.ref}")
        yield from (Line(text, "inconclusive") for text in fallbacks(report, comparison))
    yield from _figures(comparison, most, has_reference=comparison.has_baseline or bool(against and against.setups))
    yield from disagreement_blocks(comparison, most)
    for card in scorecards(report):
        yield from scorecard_blocks(card)
    yield Heading("Run")
    totals, *facts = run_facts(report, summary)
    yield Line(totals)
    if unlisted := [each for each in comparison.tally if each.name == "other" and each.cases < summary.cases]:
        yield Line(f"There is nothing to report of the other {count(unlisted[0].cases, 'case')}.")
    yield from (Line(text) for text in (*facts, *comparison.notes))


def _figures(comparison: Comparison, most: int | None, has_reference: bool) -> Iterator[Block]:
    """A green run leaves out the figures that tell its reader nothing new."""
    is_brief = most is not None and comparison.verdict == "pass"
    if not (is_brief and has_reference):
        yield from rate_blocks(comparison.rates, most and max(_MOST_RATES, most))
    for row in comparison.metrics:
        if not (is_brief and row.before == row.now):
            yield from metrics_blocks(row, most)
    rules = comparison.thresholds
    yield from rule_blocks([rule for rule in rules if rule.verdict != "pass" or rule.detail] if is_brief else rules)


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


def tally(summary: Summary) -> str:
    cases = {"pass": summary.passed, "fail": summary.failed, "error": summary.errored, "unchecked": summary.unchecked}
    return ", ".join(f"{number:,} {status}" for status, number in cases.items() if number)


def run_facts(report: Report, summary: Summary) -> Iterator[str]:
    each_target = ", counted once for each target" if report.has_several_targets else ""
    line = f"{count(summary.cases, 'case')}{each_target}: {tally(summary)}"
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
        once, always = percent(summary.pass_at_k[-1]), percent(summary.pass_hat_k[-1])
        rates = f"In {k} tries, {once} of cases pass at least once (pass@{k}) and {always} every time (pass^{k})"
        yield f"{rates}; flaky: {some(flaky, 8) or 'none'}."
    if summary.truncated:
        yield f"{count(summary.truncated, 'answer')} cut off at the token limit."
    if summary.filtered:
        yield f"{count(summary.filtered, 'answer')} cut off by the provider's filter."
    if summary.oldest_replay:
        share = f"{summary.replayed:,} of {count(summary.samples, 'answer')}"
        yield f"{share} replayed from the cache, the oldest {age(summary.oldest_replay)} old."
    yield from map(usage_in_words, report.run.usage)
    if summary.median_latency is not None:
        yield f"Latency: median {summary.median_latency:.3f} s, p95 {summary.p95_latency:.3f} s."


def usage_in_words(usage: Usage) -> str:
    who = f"{usage.role.capitalize()} {usage.name}"
    if usage.failed and not (usage.calls or usage.replayed):
        return f"{who}: {count(usage.failed, 'call')} that gave no usable answer, cost unknown."
    tokens = f", {usage.tokens_in:,} tokens in and {usage.tokens_out:,} out" if usage.tokens_in else ""
    replays = f" and {usage.replayed:,} replayed" if usage.replayed else ""
    failed = f"; {usage.failed:,} more gave no usable answer" if usage.failed else ""
    return f"{who}: {count(usage.calls, 'call')}{replays}{tokens}, cost {dollars(usage.spent)}{failed}."


def age(since: float) -> str:
    seconds = max(0, time.time() - since)
    units = (("day", 86_400), ("hour", 3600), ("minute", 60))
    unit, size = next(((unit, size) for unit, size in units if seconds >= size), ("second", 1))
    return count(int(seconds // size), unit)
