"""The gate's rules, applied to one run and its baseline."""

import shlex
from collections.abc import Iterable, Iterator
from functools import cached_property

from llmreg.checks.grading import CAP_CHECK
from llmreg.compare import evidence, thresholds
from llmreg.compare.budget import CASE_BUDGET
from llmreg.compare.evidence import Evidence, Flip, failed_already, strongest
from llmreg.compare.findings import Finding, Kind
from llmreg.compare.groups import Group, groups_of, threshold_for
from llmreg.compare.live_cases import live_flips, suspects_in
from llmreg.compare.measured import MeasuredCheck, measured_in, part_groups
from llmreg.compare.metric_rules import metric_rules, speaks_for
from llmreg.compare.pairing import Names, Pair, answer_id, pair_up
from llmreg.compare.parts import Aspect, Part
from llmreg.compare.rate_rows import rate_fall
from llmreg.compare.rates import RateTests
from llmreg.compare.weakening import weakened_gate
from llmreg.compare.wording import by_chance, passes_in_words, rule_in_words, scope_in_words
from llmreg.core.text import count, excerpt, some
from llmreg.results.labels import is_label_graded, output_id
from llmreg.results.record import Report
from llmreg.suite.selection import Key
from llmreg.suite.spec import Policy

# With --against, the old version gives a run at most this many samples for each case, or the second figure if more.
OLD_SAMPLES_A_CASE, OLD_SAMPLES_IN_A_SMALL_RUN = 15, 600


def old_sample_cap(cases: int) -> int:
    return max(OLD_SAMPLES_A_CASE * cases, OLD_SAMPLES_IN_A_SMALL_RUN)


_FAILS_ANYWAY = "The run fails whether or not they are down to chance."


class Gate:
    """With `errors_fail`, every error counts as a failure; otherwise the rules see only what is known."""

    def __init__(self, current: Report, baseline: Report | None, policy: Policy, errors_fail: bool = False) -> None:
        self.current, self.baseline, self.policy, self.errors_fail = current, baseline, policy, errors_fail
        self.pairs, self.removed = pair_up(current, baseline)
        self.live = [pair for pair in self.pairs if pair.is_live]
        self.has_reference = bool(baseline or self.live)
        stored = [pair for pair in self.pairs if pair.before and not pair.is_live]
        # Where some cases are held against the old version and others against the baseline, each kind has half.
        self._budget_share = 0.5 if self.live and stored else 1
        self._level = self._budget_share * evidence.case_level(stored)
        self._whole_groups = groups_of(self.pairs, policy)
        self._split = {id(group): group.by_target() for group in self._whole_groups}
        self.groups: list[Group] = [part for parts in self._split.values() for part in parts if part.pairs]
        self._several_targets = len(self._split[id(self._whole_groups[0])]) > 1
        self.not_all_passing = [
            pair for pair in self.pairs if any(sample.status != "pass" for sample in pair.now.samples)
        ]

    def name(self, pair: Pair) -> str:
        return pair.now.title + (f" on {pair.now.target}" if self._several_targets else "")

    @property
    def _fix_or_accept(self) -> str:
        against = self.current.run.against
        at_ref = f" --baseline-ref {shlex.quote(against.ref)}" if against else ""
        return f'Fix the change, or accept it with llmreg baseline{at_ref} --reason "...".'

    def _named(self, pairs: list[Pair]) -> str:
        return some([self.name(pair) for pair in pairs])

    @cached_property
    def _live_level(self) -> float:
        """The planned samples name the suspects before any bet is made, so only they share the budget."""
        suspects = sum(len(suspects_in(pair, self.errors_fail)) for pair in self.not_all_passing if pair.is_live)
        return self._budget_share * CASE_BUDGET / max(1, suspects)

    def flips(self, pair: Pair) -> list[Flip]:
        """As the samples stand now. `flipped` is worked out once."""
        if pair.is_live:
            return live_flips(pair, self._live_level, self.errors_fail)
        return evidence.flips(pair, self._level, self.errors_fail)

    @cached_property
    def flipped(self) -> dict[Pair, list[Flip]]:
        return {pair: found for pair in self.not_all_passing if (found := self.flips(pair))}

    def blocks_alone(self, pair: Pair) -> bool:
        return self.policy.gate_of(pair.now.suite) == "cases"

    @property
    def old_sample_cap(self) -> int:
        return old_sample_cap(len(self.live))

    @property
    def old_samples_left(self) -> int:
        return self.old_sample_cap - sum(len(pair.now.old_samples) for pair in self.live)

    @property
    def old_side_has_errors(self) -> bool:
        return any(sample.has_error for pair in self.live for sample in pair.now.old_samples)

    def with_evidence(self, wanted: Evidence) -> list[Pair]:
        return [pair for pair, found in self.flipped.items() if strongest(found).evidence == wanted]

    @cached_property
    def measured(self) -> list[MeasuredCheck]:
        return measured_in(self.pairs, self.policy)

    @cached_property
    def tests(self) -> RateTests:
        groups = []
        if self.has_reference:
            cases_can_block = bool(self.measured) and any(map(self.blocks_alone, self.pairs))
            groups = [*self.groups, *part_groups(self.measured, cases_can_block)]
        return RateTests(groups, self.policy, self.errors_fail, self._budget_share)

    @cached_property
    def rules(self) -> list[thresholds.Rule]:
        general = thresholds.evaluate(self._whole_groups, self.flipped, self.tests, self._split)
        return [*general, *metric_rules(self.measured, self.policy, self.tests)]

    def _required(self, pair: Pair) -> Names:
        """The checks that have to pass, because no baseline entry or pass-rate threshold speaks for them."""
        if pair.now.critical:
            return None
        if pair.is_live:
            return frozenset()  # the old version speaks for every check
        in_baseline = pair.before is not None and (pair.history(None).samples or pair.edits)
        names = pair.new_checks if in_baseline else (*pair.now.expects, CAP_CHECK)
        without_rate = (name for name in names if not self._sets(pair, name, "min_pass_rate", "min_case_pass_rate"))
        return frozenset(name for name in without_rate if not speaks_for(self.policy, pair.now, name))

    def _sets(self, pair: Pair, check: str, *thresholds: str) -> bool:
        """Whether the suite file sets any of these thresholds for a check of this case."""
        return threshold_for(self.policy, pair.now, check, *thresholds) is not None

    def must_pass(self, pair: Pair) -> tuple[bool, int]:
        return evidence.must_pass(pair, self._required(pair), self.has_reference, self.errors_fail)

    def failures(self, settled_only: bool = False) -> Iterator[Finding]:
        """The reasons for `fail`. With `settled_only`, those that no further sample could undo."""
        # A run that stopped early did not draw the samples that might have cleared a case.
        settled_cases_only = settled_only or bool(self.current.run.stopped)
        yield from self._strict_failures()
        yield from self._required_failures(settled_cases_only)
        yield from self._broken_cases()
        yield from self._fallen_rates(settled_only)
        yield from self._missed_thresholds(settled_cases_only)

    def uncertainties(self, has_failed: bool = False) -> Iterator[Finding]:
        """The reasons for `inconclusive`. A run that `has_failed` stops sampling, so a second would settle no more."""
        yield from self._incomplete_run()
        yield from self._errors()
        yield from self._undecided_thresholds()
        yield from self._changed_expectations()
        yield from weakened_gate(self.current, self.removed)
        yield from self._ungraded_cases()
        yield from self._unsettled_flips(has_failed)
        yield from self._unsettled_against_old(has_failed)
        yield from self._unsettled_aggregate()

    def _strict_failures(self) -> Iterator[Finding]:
        failing = ("fail", "error") if self.errors_fail else ("fail",)
        failed = {
            pair: check.name
            for pair in self.not_all_passing
            for sample in pair.now.samples
            for check in sample.checks
            if check.strict and check.status in failing
        }
        if failed:
            checks, cases = some(sorted(set(failed.values()))), self._named(list(failed))
            text = f"the strict check {checks} failed in {count(len(failed), 'case')} ({cases})"
            yield Finding("fail", Kind.STRICT, text, "One failing sample is enough; fix it.", _keys(failed))

    def _required_failures(self, settled_only: bool) -> Iterator[Finding]:
        outcomes = ((pair, *self.must_pass(pair)) for pair in self.not_all_passing)
        failed = [pair for pair, fails, wanted in outcomes if fails and not (settled_only and wanted)]
        if critical := [pair for pair in failed if pair.now.critical]:
            text = f"{count(len(critical), 'critical case')} failed ({self._named(critical)})"
            advice = "A critical case must pass, whatever the baseline says."
            yield Finding("fail", Kind.CRITICAL, text, advice, _keys(critical))
        if others := [pair for pair in failed if not pair.now.critical]:
            text = f"{count(len(others), 'case')} failed that no baseline or threshold covers ({self._named(others)})"
            advice = "Fix the failures, allow some with min_pass_rate, or record today's results with llmreg baseline."
            yield Finding("fail", Kind.UNCOVERED, text, advice, _keys(others))

    def _counted(self, pairs: list[Pair], verb: str) -> str:
        """Cases that failed already are counted apart, as they are listed apart."""
        whole, worse = list[Pair](), list[Pair]()
        for pair in sorted(pairs, key=lambda pair: not pair.now.critical):
            (worse if failed_already(pair, self.flipped[pair]) else whole).append(pair)
        parts = [f"{count(len(whole), 'case')} {verb} ({self._named(whole)})"] if whole else []
        if worse:
            parts.append(f"one more check {verb} in {count(len(worse), 'failing case')} ({self._named(worse)})")
        return " and ".join(parts)

    def _broken_cases(self) -> Iterator[Finding]:
        if not (broken := list(filter(self.blocks_alone, self.with_evidence("confirmed")))):
            return
        text = self._counted(broken, "broke")
        if len(broken) > 1 and (critical := sum(pair.now.critical for pair in broken)):
            text += f", {critical:,} of them critical"
        if all(is_label_graded(pair.now) for pair in broken):
            proof = "that is confirmed by a person's label"
        elif all(pair.deterministic for pair in broken):
            proof = "that is confirmed, since the target is marked deterministic"
        elif len(broken) > 1:
            proof = "each is confirmed, and not down to chance"
        else:
            flip = strongest(self.flipped[broken[0]])
            earlier = "on the old version" if broken[0].is_live else "before"
            proof = f"it {passes_in_words(flip.before, flip.now, earlier)}, so the break is confirmed"
        yield Finding("fail", Kind.REGRESSION, f"{text}; {proof}", self._fix_or_accept, _keys(broken))

    def _fallen_rates(self, settled_only: bool) -> Iterator[Finding]:
        for group, measure, drop in self.tests.regressions(settled_only):
            fall = rate_fall(group, measure, drop)
            moved = f"fell by {fall.size}, {fall.span}"
            if isinstance(group.check, Part) and group.check.aspect in (Aspect.NOT_LABEL, Aspect.NOT_ONLY_LABEL):
                moved = f"fell, as {(fall.before - fall.now) * fall.cases:,.0f} more cases are wrongly taken for it"
            text = f"{_subject(group, measure)} {moved}; {by_chance(drop.p)}"
            yield Finding("fail", Kind.REGRESSION, text, self._fix_or_accept)

    def _missed_thresholds(self, settled_only: bool) -> Iterator[Finding]:
        for rule in self.rules:
            if rule.verdict != "fail" or rule.rule in ("max_drop", "max_score_drop"):  # those are fallen rates
                continue
            cases = _keys(thresholds.cases_against(rule, self.groups, self.flipped, self.tests))
            if rule.rule != "max_newly_failing":
                advice = "Meet the threshold, or change it in the suite file."
                yield Finding("fail", Kind.THRESHOLD, rule_in_words(rule), advice, cases)
            elif not settled_only:
                yield Finding("fail", Kind.REGRESSION, rule_in_words(rule), self._fix_or_accept, cases)

    def _incomplete_run(self) -> Iterator[Finding]:
        run = self.current.run
        if run.stopped:
            yield Finding("inconclusive", Kind.STOPPED, f"the run stopped early: {run.stopped.rstrip('.')}")
        if run.failed_only:
            text = "only the cases that had failed were run again, and a second try proves nothing"
            yield Finding("inconclusive", Kind.RETRY, text, "Run the whole suite for a verdict.")
        for name, report in (("", self.current), (" in the earlier report", self.baseline)):
            if report and report.run.sampled:
                text = "only a sample of {:,} of the {:,} cases was run".format(*report.run.sampled) + name
                yield Finding("inconclusive", Kind.SAMPLED, text, "Run without --sample for a verdict.")

    def _undecided_thresholds(self) -> Iterator[Finding]:
        for rule in self.rules:
            if rule.verdict == "inconclusive":
                kind = Kind.ERRORS if rule.rule == "max_error_rate" else Kind.THRESHOLD
                cases = _keys(thresholds.cases_against(rule, self.groups, self.flipped, self.tests))
                yield Finding("inconclusive", kind, rule_in_words(rule), cases=cases)

    def _changed_expectations(self) -> Iterator[Finding]:
        parts = []
        if edited := [pair for pair in self.pairs if pair.edits]:
            parts.append(f"the expectation changed in {count(len(edited), 'case')} ({self._named(edited)})")
        if lost := [result.title for result in self.removed]:
            parts.append(f"the suite lost {count(len(lost), 'case')} ({some(lost)})")
        if parts:
            advice = 'Put it on record with llmreg baseline --reason "what changed in the world".'
            text = " and ".join(parts) + ", with no reason on record"
            yield Finding("inconclusive", Kind.EXPECTATION, text, advice, _keys(edited))

    def _ungraded_cases(self) -> Iterator[Finding]:
        unchecked = [pair for pair in self.pairs if not pair.now.expects or pair.now.status == "unchecked"]
        if all(not pair.now.expects or pair.now.lacks_expectation for pair in self.pairs):
            advice = "Add checks, or label the outputs with llmreg review."
            yield Finding("inconclusive", Kind.UNCHECKED, "no case was checked", advice)
        elif critical := [pair for pair in unchecked if pair.now.critical and not _awaits_label(pair)]:
            text = f"nothing checks the answer of {count(len(critical), 'critical case')} ({self._named(critical)})"
            advice = "Fill in what it expects, or give it a check of its own."
            yield Finding("inconclusive", Kind.UNCHECKED, text, advice, _keys(critical))
        if misjudged := [pair for pair in self.pairs if _compared_with_another(pair)]:
            text = f"not_worse compared {count(len(misjudged), 'case')} with another baseline's answer"
            advice = "Run again with this baseline."
            yield Finding("inconclusive", Kind.STALE, f"{text} ({self._named(misjudged)})", advice, _keys(misjudged))
        if unlabelled := [pair for pair in self.not_all_passing if _awaits_label(pair)]:
            text = f"the output changed in {count(len(unlabelled), 'case')} that a person had labelled"
            text += f" ({self._named(unlabelled)})"
            yield Finding("inconclusive", Kind.UNLABELLED, text, "Run llmreg review.", _keys(unlabelled))

    def _errors(self) -> Iterator[Finding]:
        """Errors that no max_error_rate speaks for fall under the default of 0."""
        found = []
        for pair in self.not_all_passing:
            for sample in pair.now.planned:
                errors = [(c.name, c.reason) for c in sample.checks if c.status == "error"]
                for name, reason in errors or ([("", sample.error)] if sample.error else []):
                    if not self._sets(pair, name, "max_error_rate"):
                        found.append((pair, reason))
                        break
        if found:
            example = f"{self.name(found[0][0])}: {excerpt(found[0][1], 300)}"
            text = f"{count(len(found), 'sample')} ended in an error ({example})"
            advice = "Fix the cause and run again, or set max_error_rate."
            yield Finding("inconclusive", Kind.ERRORS, text, advice, _keys(pair for pair, _ in found))

    def _unsettled_flips(self, has_failed: bool) -> Iterator[Finding]:
        over_max_drop = {
            pair
            for group in self.tests.groups
            if self.tests.rates[id(group)].exceeds_tolerance
            if group.kind == "run" or (group.rules and group.rules.max_drop is not None)
            for pair in group.pairs
        }
        unsettled = [pair for pair in self.with_evidence("unconfirmed") if self.blocks_alone(pair) and not pair.is_live]
        open_flips = [pair for pair in unsettled if not self._tolerated(pair, pair in over_max_drop)]
        if not open_flips:
            return
        if has_failed:
            text = f"{self._counted(open_flips, 'newly failed')}, not confirmed one by one"
            yield Finding("inconclusive", Kind.UNCONFIRMED, text, _FAILS_ANYWAY, _keys(open_flips))
            return
        first = open_flips[0]
        if not first.resamplable:
            advice = (
                "Recorded answers cannot be asked for again, so record each case several times, for the baseline too, "
                "or allow for chance with max_drop or max_newly_failing."
            )
        elif strongest(self.flipped[first]).before.samples < evidence.BEST_OF:
            advice = "The baseline has too few samples: check out the last good version and run llmreg baseline there."
        else:
            advice = "Run llmreg run with this baseline, which asks these cases again until it can tell."
        text = f"{self._counted(open_flips, 'newly failed')}, but there are too few samples to rule out chance"
        yield Finding("inconclusive", Kind.UNCONFIRMED, text, advice, _keys(open_flips))

    def _unsettled_against_old(self, has_failed: bool) -> Iterator[Finding]:
        """No threshold speaks for these: the old version could have settled them."""
        cases = [pair for pair in self.with_evidence("unconfirmed") if pair.is_live and self.blocks_alone(pair)]
        if cases:
            text = f"{count(len(cases), 'case')} failed that the old version may pass ({self._named(cases)})"
            advice = _FAILS_ANYWAY if has_failed and not self.old_side_has_errors else self._why_unsettled(cases)
            yield Finding("inconclusive", Kind.UNCONFIRMED, text, advice, _keys(cases))
        for group, measure in self.tests.awaiting_old[:1]:
            text = f"{_subject(group, measure)} may have fallen, and the old version gave too few samples to tell"
            yield Finding("inconclusive", Kind.UNCONFIRMED, text, self._why_unsettled(group.pairs))

    def _unsettled_aggregate(self) -> Iterator[Finding]:
        """A run under `gate: cases` stops at its broken cases, and leaves open the rate that now has to decide."""
        broken = (*self.with_evidence("confirmed"), *self.with_evidence("unconfirmed"))
        if self.tests.wanted.new and not self.tests.awaiting_old and not all(map(self.blocks_alone, broken)):
            text = "the pass rate looks down, and this run drew too few samples to tell"
            yield Finding("inconclusive", Kind.UNCONFIRMED, text, "Run again.")

    def _why_unsettled(self, pairs: list[Pair]) -> str:
        if self.old_samples_left <= 0:
            return f"A run takes at most {self.old_sample_cap:,} samples of the old version. Run fewer cases at a time."
        for sample in (sample for pair in pairs for sample in pair.now.old_samples if sample.has_error):
            reason = sample.error or next(check.reason for check in sample.checks if check.status == "error")
            return f"The old version gave errors, which excuse nothing ({excerpt(reason, 300)})."
        return "Run these cases again with --against and --refresh."

    def _tolerated(self, pair: Pair, over_max_drop: bool) -> bool:
        """Whether a threshold speaks for an unsettled flip. None does while more samples could settle it."""
        if any(flip.wanted for flip in self.flipped[pair]):
            return False
        if pair.resamplable and any(sample.has_error for sample in pair.now.samples if sample.confirming):
            return False  # only errors kept it from being settled
        tolerating = ("max_newly_failing",) if over_max_drop else ("max_newly_failing", "max_drop")
        failing = {check.name for sample in pair.now.planned for check in sample.checks if check.status != "pass"}
        return all(self._sets(pair, name, *tolerating) for name in failing)


def _keys(pairs: Iterable[Pair]) -> tuple[Key, ...]:
    return tuple(dict.fromkeys(pair.now.key for pair in pairs))


def _subject(group: Group, measure: str) -> str:
    if group.kind == "part":
        return group.subject
    return f"the {measure}{scope_in_words(group.label)}"


def _compared_with_another(pair: Pair) -> bool:
    used, before = pair.now.compared_with, pair.before
    if not (used and before and (answer := before.usual_answer)):
        return False
    return used not in (before.compared_with, answer_id(answer))


def _awaits_label(pair: Pair) -> bool:
    if pair.before is None:  # against a ref that has no baseline, the labels alone show what the output was
        return pair.now.old_side is not None and pair.now.has_labels and pair.now.status == "unchecked"
    if not is_label_graded(pair.before):
        return False
    known = {output_id(sample) for sample in pair.before.planned}
    unlabelled = {output_id(sample) for sample in pair.now.planned if sample.status == "unchecked"}
    return pair.now.status == "unchecked" or not unlabelled <= known
