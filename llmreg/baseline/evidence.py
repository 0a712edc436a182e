"""Deepening a baseline's records with the planned samples of later runs of its own setup, at no cost."""

import time
from collections import Counter
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from llmreg.compare.accumulated import CLEAR_FALL, DEEPEST_RECORD, HINT_OF_A_FALL, Addition, show_no_fall
from llmreg.compare.pairing import Pair, Tally, pair_up, whole_tally
from llmreg.core.hashes import differing
from llmreg.core.text import digest, excerpt
from llmreg.core.types import CheckResult, Record
from llmreg.results.record import Accumulated, Report, Result, Sample, Seen, Setup

_LONGEST_EXAMPLE = 2000  # characters


class Observation(Struct, array_like=True, omit_defaults=True, gc=False):
    """One planned sample, without its text."""

    draw: str
    failed: tuple[str, ...] = ()
    scores: dict[str, float] = {}  # those that say more than pass or fail


class Example(Record):
    """An answer with an outcome that the baseline has no example of."""

    output: str
    reasons: dict[str, str]  # for each check that failed


class Gathered(Record):
    """What runs have added to one entry of a baseline."""

    updated: float
    observations: list[Observation]
    examples: list[Example] = []


Evidence = dict[str, Gathered]  # by `_entry_id`


def _entry_id(baseline: Report, entry: Result) -> str:
    """It changes when the entry is recorded anew or takes its evidence in, so no sample is added twice."""
    setup = baseline.setup(entry)
    case = entry.key, entry.input, entry.expected, entry.files, entry.expects, entry.fingerprint
    return digest([case, setup.facts, setup.observed, setup.served, [*whole_tally(entry)]])


def gather(evidence: Evidence, report: Report, baseline: Report) -> bool:
    """Add the run's new planned samples of the cases that are as the baseline recorded them. True if there were any."""
    judges = report.run.judges_served
    if any(judges.get(judge, served) != served for judge, served in baseline.run.judges_served.items()):
        return False
    changed = False
    for pair in pair_up(report, baseline)[0]:
        entry = pair.before
        fresh = [sample for sample in pair.now.planned if _is_new_outcome(sample)]
        if not (entry and fresh and _is_unchanged(pair, report.setup(pair.now), baseline.setup(entry))):
            continue
        gathered = evidence.setdefault(_entry_id(baseline, entry), Gathered(0, []))
        known = {each.draw for each in gathered.observations}
        room = max(0, DEEPEST_RECORD - len(entry.planned) - len(known))
        for sample in [sample for sample in fresh if sample.draw not in known][:room]:
            _add(gathered, sample, entry)
            changed = True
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
    return same_case and same_model and same_setup and before.fingerprint in ("", now.fingerprint)


def _add(gathered: Gathered, sample: Sample, entry: Result) -> None:
    failed = _failed(sample)
    scores = {c.name: c.score for c in sample.checks if c.score is not None and c.score != (c.status == "pass")}
    gathered.observations.append(Observation(sample.draw, failed, scores))
    gathered.updated = time.time()
    if not _example_of(failed, entry, gathered):
        reasons = {check.name: check.reason for check in sample.checks if check.status == "fail"}
        gathered.examples = [*gathered.examples, Example(excerpt(sample.output, _LONGEST_EXAMPLE), reasons)]


def _failed(sample: Sample) -> tuple[str, ...]:
    return tuple(sorted(check.name for check in sample.checks if check.status == "fail"))


def _example_of(failed: tuple[str, ...], entry: Result, gathered: Gathered) -> Sample | None:
    """A sample that failed just these checks: the baseline's own if it has one."""
    for sample in entry.planned:
        if _failed(sample) == failed and not sample.has_error:
            return sample
    for example in gathered.examples:
        if tuple(sorted(example.reasons)) == failed:
            checks = [CheckResult(name, "pass", 1.0, "") for name in entry.expects if name not in failed]
            checks += [CheckResult(name, "fail", 0.0, reason) for name, reason in example.reasons.items()]
            return Sample(example.output, "fail" if failed else "pass", checks)
    return None


def _usable(evidence: Evidence, baseline: Report, level: float) -> Iterator[tuple[Result, Gathered, list[Observation]]]:
    """The entries that have observations which they do not hold already, and which do not lower the bar."""
    found, additions = [], []
    for entry in baseline.results:
        if not (gathered := evidence.get(_entry_id(baseline, entry))):
            continue
        held = {sample.draw for sample in entry.samples}
        distinct = {each.draw: each for each in gathered.observations if each.draw not in held}
        if observations := [*distinct.values()][: max(0, DEEPEST_RECORD - len(entry.planned))]:
            found.append((entry, gathered, observations))
            added = Tally.of([not each.failed for each in observations])
            additions.append(Addition((entry.suite, entry.target), whole_tally(entry), added))
    return (each for each, is_kept in zip(found, show_no_fall(additions, level), strict=True) if is_kept)


def attach(evidence: Evidence, report: Report, baseline: Report) -> None:
    """Put the counts into the report, so that every command that judges it sees the same."""
    results = {pair.before.key: pair.now for pair in pair_up(report, baseline)[0] if pair.before}
    for entry, _, observations in _usable(evidence, baseline, CLEAR_FALL):
        if result := results.get(entry.key):
            replayed = {sample.draw for sample in result.samples}
            counts = Counter(each.failed for each in observations if each.draw not in replayed)
            seen = [Seen(count, failed) for failed, count in sorted(counts.items())]
            result.accumulated = Accumulated(tuple(whole_tally(entry)), seen) if seen else None


def folded(evidence: Evidence, baseline: Report) -> Report:
    """The baseline with the evidence as samples of its own."""
    deeper = {}
    for entry, gathered, observations in _usable(evidence, baseline, HINT_OF_A_FALL):
        examples = [_example_of(each.failed, entry, gathered) for each in observations]
        samples = [_as_sample(example, each) for example, each in zip(examples, observations, strict=True) if example]
        deeper[entry.key] = result = replace(entry, samples=[*entry.planned, *samples])
        result.settle()
    return Report(baseline.run, [deeper.get(entry.key, entry) for entry in baseline.results])


def _as_sample(example: Sample, observation: Observation) -> Sample:
    checks = [
        replace(check, score=observation.scores.get(check.name, float(check.status == "pass")))
        for check in example.checks
    ]
    return replace(example, checks=checks, draw="", stored=False)
