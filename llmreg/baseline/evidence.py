"""Deepening a baseline's records with the planned samples of later runs of its own setup, at no cost."""

import itertools
import time
from collections import Counter
from collections.abc import Container, Iterator

from msgspec import Struct

from llmreg.baseline.setups import CaseSetups
from llmreg.checks.grading import CAP_CHECK
from llmreg.compare.accumulated import CLEAR_FALL, DEEPEST_RECORD, HINT_OF_A_FALL, Addition, show_no_fall
from llmreg.compare.pairing import Pair, Tally, outcomes, pair_up, whole_tally
from llmreg.compare.parts import parts_of
from llmreg.core.hashes import differing
from llmreg.core.text import digest
from llmreg.core.types import CheckResult, Record
from llmreg.results.record import Accumulated, Report, Result, Sample, Seen, Setup, with_own_draws
from llmreg.suite.selection import Key


class Observation(Struct, array_like=True, omit_defaults=True, gc=False):
    """One planned sample, without its text."""

    draw: str
    failed: tuple[str, ...] = ()
    scores: dict[str, float] = {}  # those that say more than pass or fail
    values: dict[str, tuple[str, ...]] = {}  # of the failed checks


class Gathered(Record):
    """What runs have added to one entry of a baseline."""

    updated: float
    observations: list[Observation]


Evidence = dict[str, Gathered]  # by `_entry_id`


def _entry_id(entry: Result, setup: Setup) -> str:
    """It changes when the entry is recorded anew or takes its evidence in, so no sample is added twice."""
    case = entry.key, entry.input, entry.expected, entry.files, entry.expects, entry.question
    return digest([case, setup.facts, setup.observed, setup.served, [*whole_tally(entry)]])


def gather(evidence: Evidence, report: Report, baseline: Report) -> bool:
    """Add the run's new planned samples of the cases that are as the baseline recorded them. True if there were any."""
    judges = report.run.judges_served
    if any(judges.get(judge, served) != served for judge, served in baseline.run.judges_served.items()):
        return False
    changed, setups = False, CaseSetups(baseline)
    for pair in pair_up(report, baseline)[0]:
        entry = pair.before
        fresh = [sample for sample in pair.now.planned if _is_new_outcome(sample)]
        if not (entry and fresh and _is_unchanged(pair, report.setup(pair.now), setups.of(entry))):
            continue
        gathered = evidence.setdefault(_entry_id(entry, setups.of(entry)), Gathered(0, []))
        known = {each.draw for each in gathered.observations}
        room = max(0, DEEPEST_RECORD - len(entry.planned) - len(known))
        for sample in [sample for sample in fresh if sample.draw not in known][:room]:
            gathered.observations.append(_observation(sample))
            gathered.updated, changed = time.time(), True
    return changed


def _is_new_outcome(sample: Sample) -> bool:
    """A replay was counted by the run that made the call."""
    is_graded = sample.status != "unchecked" and not sample.has_error
    return is_graded and bool(sample.draw) and sample.replayed_from is None


def _is_unchanged(pair: Pair, setup: Setup, recorded: Setup) -> bool:
    before, now = pair.before, pair.now
    assert before
    if not pair.resamplable or pair.edits or pair.renamed is not None or now.lacks_expectation:
        return False
    same_case = (before.key, before.input, before.expected, before.files) == (
        now.key,
        now.input,
        now.expected,
        now.files,
    )
    same_model = not (setup.served and recorded.served) or setup.served == recorded.served
    same_setup = setup.facts == recorded.facts and not differing(recorded.observed, setup.observed)
    return same_case and same_model and same_setup and before.question in ("", now.question)


def _observation(sample: Sample) -> Observation:
    failed = tuple(sorted(check.name for check in sample.checks if check.status == "fail"))
    scores = {c.name: c.score for c in sample.checks if c.score is not None and c.score != (c.status == "pass")}
    return Observation(sample.draw, failed, scores, sample.values_of_failures)


def _usable(evidence: Evidence, baseline: Report, level: float) -> Iterator[tuple[Result, list[Observation]]]:
    """The entries that have observations which they do not hold already, and which show no fall at this level."""
    found, additions, setups = [], [], CaseSetups(baseline)
    for entry in baseline.results:
        if not (gathered := evidence.get(_entry_id(entry, setups.of(entry)))):
            continue
        held, checks = {sample.draw for sample in with_own_draws(entry.samples)}, {*entry.expects, CAP_CHECK}
        distinct = {each.draw: each for each in gathered.observations if checks.issuperset(each.failed)}
        room = max(0, DEEPEST_RECORD - len(entry.planned))
        if observations := [each for draw, each in distinct.items() if draw not in held][:room]:
            found.append((entry, observations))
            added = Tally.of([not each.failed for each in observations])
            additions.append(Addition((entry.suite, entry.target), whole_tally(entry), added))
    return itertools.compress(found, show_no_fall(additions, level))


def attach(evidence: Evidence, report: Report, baseline: Report) -> None:
    """Put the counts into the report, so that every command that judges it sees the same."""
    results = {result.key: result for result in report.results}
    for entry, observations in _usable(evidence, baseline, CLEAR_FALL):
        if result := results.get(entry.key):
            replayed = {sample.draw for sample in result.samples}
            counts = Counter(each.failed for each in observations if each.draw not in replayed)
            seen = [Seen(count, failed) for failed, count in sorted(counts.items())]
            result.accumulated = Accumulated(whole_tally(entry), seen) if seen else None


def fold_in(evidence: Evidence, baseline: Report, keys: Container[Key]) -> int:
    """Give these entries of the baseline their evidence as samples of their own. Returns the number of samples."""
    added = 0
    for entry, observations in _usable(evidence, baseline, HINT_OF_A_FALL):
        samples = [*entry.planned, *(_stand_in(each, entry) for each in observations)]
        if entry.key in keys and _still_passes(entry, samples):
            entry.samples = samples
            entry.settle()
            added += len(observations)
    return added


def _still_passes(entry: Result, samples: list[Sample]) -> bool:
    """What mostly passed must go on doing so, or it could no longer regress."""
    parts = [part for name in entry.expects for part in parts_of(entry, name)]
    for names in (None, *(frozenset((name,)) for name in (*entry.expects, *parts))):
        before, after = (Tally.of(outcomes(each, names)) for each in (entry.planned, samples))
        if before.mostly_passes and not after.mostly_passes:
            return False
    return True


def _stand_in(observation: Observation, entry: Result) -> Sample:
    checks = []
    for name in dict.fromkeys([*entry.expects, *observation.failed]):
        passed = name not in observation.failed
        score, value = observation.scores.get(name, float(passed)), observation.values.get(name)
        checks.append(CheckResult(name, "pass" if passed else "fail", score, "", value=value))
    return Sample("", "fail" if observation.failed else "pass", checks, stand_in=True)
