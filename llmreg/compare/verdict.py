"""The one function from which `run`, `diff` and `check-thresholds` get their verdict."""

import shlex
from collections.abc import Sequence

import msgspec

from llmreg.compare.changes import Change, setup_changes
from llmreg.compare.choice import choice_findings, choice_headline
from llmreg.compare.diff import Earlier, Entry, Lists, fixed_checks, sort_cases
from llmreg.compare.disagreements import Disagreement, disagreements
from llmreg.compare.findings import EXIT_CODES, Finding, Kind, Verdict, sentence, sentences, worth_saying
from llmreg.compare.gate import Gate
from llmreg.compare.listings import Listing, Sides, listings
from llmreg.compare.metrics import MetricsRow, metrics_row
from llmreg.compare.pairing import Pair
from llmreg.compare.rate_rows import RateRow, rate_row
from llmreg.compare.stats import sign_test
from llmreg.compare.steps import SETUP_PARTS
from llmreg.compare.thresholds import Rule
from llmreg.core.text import count
from llmreg.results.record import Report, Result
from llmreg.suite.selection import Key
from llmreg.suite.spec import Policy

TRY_BLAME = "To find which of your edits broke these cases: llmreg blame"
_MOST_CASES_IN_A_COMMAND = 5
_CLEARLY_MORE = 0.05  # the p-value at which a run fixed clearly more cases than it broke
_SELDOM = 0.2  # a case that passed at most this often in a deep record was failing, and not just flaky


class Comparison(Lists, kw_only=True):
    """A run held against its baseline and thresholds. Without a baseline, only `errored` and `failing` have entries."""

    verdict: Verdict
    headline: str
    findings: list[Finding]
    rates: list[RateRow]
    metrics: list[MetricsRow]
    thresholds: list[Rule]
    changes: list[Change]
    notes: list[str]
    has_baseline: bool
    tally: list[Listing]
    disagreements: list[Disagreement]
    results: Sides
    removed_results: dict[Key, Result]

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    @property
    def further_reasons(self) -> list[str]:
        """The findings after the headline's, without the advice that has been given."""
        return sentences(self.findings)[1:]

    def sides(self, entry: Entry) -> tuple[Result | None, Result]:
        return self.results[entry.key]

    def as_data(self) -> dict[str, object]:
        fields = msgspec.structs.asdict(self)
        del fields["results"], fields["removed_results"]
        fields["tally"] = [listing.as_data() for listing in self.tally]
        return {"verdict": self.verdict, "headline": self.headline} | fields


def decide(
    current: Report, baseline: Report | None, policy: Policy, report_faults: Sequence[Finding] = ()
) -> Comparison:
    """`report_faults` are reasons not to trust the report at all, such as its being stale. They decide alone."""
    if current.run.models:
        baseline = None
    gate = Gate(current, baseline, policy)
    if current.run.shard:
        text = "this is shard {} of {}, which has no verdict".format(*current.run.shard)
        report_faults = [
            *report_faults,
            Finding("inconclusive", Kind.SHARD, text, "Join the shards with llmreg merge."),
        ]
    findings = [*report_faults]
    if not findings and current.run.models:
        findings = choice_findings(current, policy)
    elif not findings:
        failures = [*gate.failures()]
        findings = worth_saying(failures, gate.uncertainties(has_failed=bool(failures)))
    has_errors = any(sample.has_error for pair in gate.not_all_passing for sample in pair.now.samples)
    if not findings and (has_errors or gate.old_side_has_errors):
        worst = Gate(current, baseline, policy, errors_fail=True)
        for finding in [*worst.failures(), *worst.uncertainties()][:1]:
            supposed = "the errors were failures" if has_errors else "the old version's errors were passes"
            text = f"if {supposed}, {finding.text}"
            advice = "Fix the cause of the errors and run again."
            findings.append(Finding("inconclusive", Kind.MASKED, text, advice, finding.cases))
    earlier = Earlier(gate)
    lists = sort_cases(gate, earlier)
    changes = setup_changes(current, baseline, gate.pairs) + earlier.inner_changes(gate)
    sides = {pair.now.key: (earlier.beside(pair).before, pair.now) for pair in gate.pairs}
    return Comparison(
        **msgspec.structs.asdict(lists),
        verdict=findings[0].verdict if findings else "pass",
        headline=_red_headline(findings[0], gate, earlier, lists) if findings else _all_clear(gate, lists),
        findings=findings,
        rates=[row for group in gate.groups if (row := rate_row(group, gate.tests))],
        metrics=[metrics_row(check, gate.tests) for check in gate.measured],
        thresholds=gate.rules,
        changes=changes,
        notes=[*current.run.notes, *_notes(gate, lists, changes)],
        has_baseline=baseline is not None,
        tally=listings(lists, sides),
        disagreements=disagreements(current),
        results=sides,
        removed_results={result.key: result for result in gate.removed},
    )


def _red_headline(finding: Finding, gate: Gate, earlier: Earlier, lists: Lists) -> str:
    """Says so if the run is red for single cases, though it fixed more of them than a toss of coins would."""
    headline = sentence(finding)
    broke = sum(entry.evidence != "flaky" for entry in lists.newly_failing)
    if finding.kind not in (Kind.REGRESSION, Kind.UNCONFIRMED) or not broke:
        return headline
    fixed = sum(_clearly_fixed(pair) and pair.now.status == "pass" for pair in map(earlier.beside, gate.pairs))
    if fixed <= broke or sign_test(fixed, broke) > _CLEARLY_MORE:
        return headline
    headline += f" This change fixed clearly more than it broke: {fixed:,} cases against {broke:,}."
    if any(map(gate.blocks_alone, gate.flipped)):
        headline += " With gate: aggregate, single cases do not block."
    return headline


def _all_clear(gate: Gate, lists: Lists) -> str:
    checked = [pair for pair in gate.pairs if pair.now.status != "unchecked"]
    passing = f"{sum(pair.now.status == 'pass' for pair in checked):,} of {count(len(checked), 'case')} pass"
    if gate.current.run.models:
        return choice_headline(gate.current)
    if not gate.has_reference:
        return f"Every rule holds: {passing}. There is no baseline to compare with; llmreg baseline records one."
    if all(pair.before and not pair.fresh for pair in gate.pairs) and not (gate.flipped or lists.fails_on_old_too):
        return (
            f"Nothing re-measured: every answer is a replay of one in the baseline ({passing}). --refresh asks again."
        )
    flaky, broken = len(gate.with_evidence("flaky")), len(gate.with_evidence("confirmed"))
    tolerated = sum(map(gate.blocks_alone, gate.with_evidence("unconfirmed")))
    unsettled = len(gate.with_evidence("unconfirmed")) - tolerated
    remarks = [f"{count(flaky, 'flaky case')} failed by chance"] if flaky else []
    remarks += [f"{count(tolerated, 'unconfirmed failure')} within the thresholds"] if tolerated else []
    if lists.fails_on_old_too:
        remarks.append(f"{len(lists.fails_on_old_too):,} failing on the old version too")
    if broken or unsettled:
        single = [f"{count(broken, 'case')} broke"] if broken else []
        single += [f"{count(unsettled, 'case')} may have broken"] if unsettled else []
        return (
            f"The rates hold: {', '.join([passing, *remarks])}. {' and '.join(single)}, which gate: aggregate allows."
        )
    return f"No regression: {', '.join([passing, *remarks])}."


def _notes(gate: Gate, lists: Lists, changes: list[Change]) -> list[str]:
    notes = []
    moved_down = any(entry.evidence != "flaky" for entry in lists.newly_failing) or any(gate.tests.regressions())
    moved = moved_down or any(entry.notable for entry in lists.output_changed)
    if moved and not gate.live and not changes and not lists.expectation_changed and not _a_step_explains(lists):
        notes.append(
            "Nothing in the setup differs, only the results: that points at the provider, "
            "or at something that the target uses and 'depends_on' does not list."
        )
    elif any(entry.evidence == "confirmed" for entry in lists.newly_failing):
        notes.append(TRY_BLAME)
    run = gate.current.run
    if lists.failing and run.uncommitted and not (gate.has_reference or run.against or run.models):
        notes.append("To see whether your uncommitted edits broke these cases: llmreg run --against HEAD")
    if cases := dict.fromkeys(pair.now.case for pair in gate.pairs if _clearly_fixed(pair)):
        flags = (
            "".join(f" --case {shlex.quote(case)}" for case in cases) if len(cases) <= _MOST_CASES_IN_A_COMMAND else ""
        )
        when = "If you keep this change, lock in" if moved_down else "To lock in"
        notes.append(f"{when} what now passes: llmreg baseline{flags or ' --all'}")
    return notes


def _a_step_explains(lists: Lists) -> bool:
    """Whether some case shows that the application itself sent or did something else."""
    partings = (entry.step for entry in (*lists.newly_failing, *lists.output_changed) if entry.step)
    own_doing = (*SETUP_PARTS, "added", "missing", "code")
    return any(change.what in own_doing for parting in partings for change in parting.changes)


def _clearly_fixed(pair: Pair) -> bool:
    """Something passes now that seldom passed in the baseline. Else it may just be flaky."""
    fixed = fixed_checks(pair)
    if not fixed:
        return False
    before = pair.history(fixed[0])
    return before.passes <= 1 or before.rate <= _SELDOM
