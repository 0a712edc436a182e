"""Matching each result with its baseline entry, and each check with its earlier self."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from llmreg.checks.grading import CAP_CHECK
from llmreg.compare.parts import Part, shared_part
from llmreg.core.hashes import differing
from llmreg.core.text import digest
from llmreg.core.types import Status, combined
from llmreg.results.labels import is_label_graded
from llmreg.results.record import Report, Result, Sample, with_own_draws
from llmreg.suite.selection import Selection

# Which checks decide an outcome; None is all of them.
Names = frozenset[str] | None
_CAP_ONLY = frozenset((CAP_CHECK,))


class Tally(NamedTuple):
    """Passes out of samples, shown as "3/5"."""

    passes: int
    samples: int

    @classmethod
    def of(cls, passed: list[bool]) -> "Tally":
        return _shared_tally(sum(passed), len(passed))

    @property
    def failures(self) -> int:
        return self.samples - self.passes

    @property
    def rate(self) -> float:
        return self.passes / self.samples

    @property
    def mostly_passes(self) -> bool:
        return self.passes > self.failures

    def __str__(self) -> str:
        return f"{self.passes}/{self.samples}"


# A large run has few different tallies, so each is made once.
_shared_tally = cache(Tally)


class Edit(Struct, frozen=True):
    what: str
    before: str
    after: str | None


def answer_id(answer: object) -> str:
    """What `Result.compared_with` holds: a hash of the baseline answer that `not_worse` was given."""
    return digest(answer, 6)


def status_on(sample: Sample, names: Names) -> Status:
    if names is None:
        return sample.status
    for name in names:
        if isinstance(name, Part):  # which always stands alone
            return name.status(sample)
    status = combined(check for check in sample.checks if check.name in names)
    # The caps leave a result only where they were hit.
    return "pass" if status == "unchecked" and names == _CAP_ONLY and sample.status != "error" else status


def outcomes(samples: Iterable[Sample], names: Names, errors_fail: bool = False) -> list[bool]:
    """Pass or fail for each sample where that is known."""
    statuses = [status_on(sample, names) for sample in samples]
    return [s == "pass" for s in statuses if s == "pass" or s == "fail" or (errors_fail and s == "error")]


def whole_tally(result: Result) -> Tally:
    """Of its planned samples. An error is no pass."""
    samples = len(result.planned)
    return _shared_tally(round((result.pass_rate or 0) * samples), samples)


def old_version_of(result: Result) -> Result:
    """Its old samples, as a result of their own."""
    old = replace(result, samples=result.old_samples, old_samples=[], old_side=None, accumulated=None)
    old.settle()
    return old


def is_old_version(before: Result, now: Result) -> bool:
    """Whether it was made by `old_version_of`, and is no baseline entry."""
    return before.samples is now.old_samples


class Pair:
    """A result and, if it has one, its baseline entry."""

    __slots__ = (
        "_flawless", "_history", "before", "common", "deterministic", "edits", "new_checks", "now", "renamed",
        "resamplable",
    )  # fmt: skip

    def __init__(self, now: Result, before: Result | None, deterministic: bool, recorded: bool) -> None:
        self.now, self.before = now, before
        # A person's label cannot be drawn again, and is not in doubt.
        self.deterministic = deterministic or is_label_graded(now)
        self.resamplable = not (recorded or self.deterministic)
        self.common: Names = None
        self.renamed: dict[str, str] | None = None  # each unchanged check's name now -> before
        self.edits: tuple[Edit, ...] = ()
        self.new_checks: tuple[str, ...] = ()
        self._history: dict[str | None, Tally] | None = None
        self._flawless = 0  # the baseline's samples, if the checks are the same and every one passed
        if before:
            if before.expects != now.expects or (before.check_files and before.check_files != now.check_files):
                self._match_checks(before)
            elif before.pass_rate == 1:
                self._flawless = [sample.status for sample in before.planned].count("pass")
            if before.expected and before.expected != now.expected:
                self.edits = (Edit("expected", before.expected, now.expected or None), *self.edits)

    def _match_checks(self, before: Result) -> None:
        """By definition first, so that renaming or reordering checks changes no expectation."""
        old, new, self.renamed = dict(before.expects), dict(self.now.expects), {}
        for name in sorted(new, key=lambda name: old.get(name) != new[name]):
            twins = [
                each
                for each, definition in old.items()
                if definition == new[name] and not self._edited_files(before, each, name)
            ]
            if twins:
                self.renamed[name] = twin = name if name in twins else twins[0]
                del old[twin], new[name]
        self.new_checks = tuple(name for name in new if name not in old)
        self.common = frozenset({*self.renamed, CAP_CHECK}) if self.renamed else frozenset()
        if not is_label_graded(before):
            self.edits = tuple(self._edit(before, name, new.get(name)) for name in old)

    def _edited_files(self, before: Result, former_name: str, name: str) -> list[str]:
        return differing(before.files_of(former_name), self.now.files_of(name))

    def _edit(self, before: Result, name: str, definition: str | None) -> Edit:
        if definition != before.expects[name]:
            return Edit(f"check {name}", before.expects[name], definition)
        edited = self._edited_files(before, name, name)
        then, now = (
            ", ".join(f"file {file} {side.files_of(name)[file]}" for file in edited) for side in (before, self.now)
        )
        return Edit(f"check {name}", then, now)

    def names(self, check: str | None) -> Names:
        """One check, or all that both sides share."""
        return self.common if check is None else frozenset((check,))

    def names_before(self, check: str | None) -> Names:
        if self.renamed is None or check == CAP_CHECK:
            return self.names(check)
        if check is None:
            return frozenset({*self.renamed.values(), CAP_CHECK}) if self.renamed else frozenset()
        if isinstance(check, Part) and check.check in self.renamed:
            return frozenset((shared_part(self.renamed[check.check], check.aspect, check.name),))
        return frozenset((self.renamed[check],) if check in self.renamed else ())

    @property
    def shared_checks(self) -> list[str]:
        return list(self.now.expects if self.renamed is None else self.renamed)

    def history(self, check: str | None) -> Tally:
        """Passes and known samples in the baseline."""
        if self.before is None:
            return _shared_tally(0, 0)
        if self._flawless:
            return _shared_tally(self._flawless, self._flawless)
        self._history = self._history or {}
        if check not in self._history:
            self._history[check] = Tally.of(outcomes(self.before.planned, self.names_before(check)))
        return self._history[check]

    def record(self, check: str | None) -> Tally:
        """The baseline's counts, with those that have accumulated since."""
        history, added = self.history(check), self.now.accumulated
        if isinstance(check, Part):  # accumulated samples tell only which checks failed
            return history
        if not (added and history.samples and self.before and added.entry == whole_tally(self.before)):
            return history
        names = self.names_before(check)
        passes, samples = history
        for seen in added.seen:
            samples += seen.count
            if not seen.failed or (names is not None and names.isdisjoint(seen.failed)):
                passes += seen.count
        return _shared_tally(passes, samples)

    @property
    def is_live(self) -> bool:
        """Whether it is judged against the old version run live. A person's labels are not, as they cannot be drawn."""
        return self.now.old_side is not None and not is_label_graded(self.now)

    @property
    def same_on_both_sides(self) -> bool:
        """Whether the old version is known to send what the new one does, so that the change cannot be the cause."""
        now = self.now
        if now.old_side and now.old_side.likeness == "identical":
            return True
        sides = zip(now.planned, now.old_samples, strict=False)
        return bool(now.old_samples) and all(
            new.draw and (new.draw, new.status) == (old.draw, old.status) for new, old in sides
        )

    @property
    def old_may_replay_new(self) -> bool:
        return bool(self.now.old_side and self.now.old_side.likeness == "alike" and self.now.samples[0].stored)

    def names_today(self, check: str | None) -> Names:
        """One check, or all. The old version is graded with today's checks, so none is left out."""
        return None if check is None else frozenset((check,))

    def guide(self, check: str | None) -> Tally:
        """The record, as far as it tells what to expect of the old version on today's case and checks."""
        before, now = self.before, self.now
        if not before or self.edits or before.input != now.input or (check is None and self.new_checks):
            return _shared_tally(0, 0)
        record = self.record(check)
        # A failure on the record excuses nothing if the old version may have fixed it since.
        if now.old_side and now.old_side.newer_than_baseline and not record.mostly_passes:
            return _shared_tally(0, 0)
        return record

    def _copies(self) -> dict[str, Sample]:
        """The baseline's samples that this run replayed, by their draw."""
        draws = [sample.draw for sample in self.now.samples if sample.draw]
        recorded = self.before.samples if self.before else []
        return {
            draw: sample
            for sample in recorded
            for draw in draws
            if draw == sample.draw or (draw in sample.shared_draws and draw in sample.shared_draws.split())
        }

    @property
    def regraded(self) -> bool:
        """Whether an answer that the baseline holds got another grade this time, as when a link has died."""
        copies = self._copies()
        return any(
            status_on(sample, self.names(check)) != status_on(copies[sample.draw], self.names_before(check))
            for sample in self.now.planned
            if sample.draw in copies and (sample.status != "pass" or copies[sample.draw].status != "pass")
            for check in self.shared_checks
        )

    @property
    def fresh(self) -> list[Sample]:
        """The samples that are evidence: those that are no copy of one in the baseline."""
        samples, copies = self.now.samples, self._copies()
        if not copies or self.regraded:
            return samples
        return [sample for sample in samples if sample.draw not in copies]


def pair_up(current: Report, baseline: Report | None) -> tuple[list[Pair], list[Result]]:
    """The pairs, in an order that does not depend on the suite's, and the baseline's removed cases."""
    earlier = {result.key: result for result in baseline.results} if baseline else {}
    former = former_target_names(baseline.results if baseline else [], current.results)
    present = {(suite, old_name): name for (suite, name), old_name in former.items()}
    pairs = []
    for result in sorted(current.results, key=lambda result: result.key):
        if len(result.samples) > 1:  # it may come from a baseline too
            result.samples[:] = with_own_draws(result.samples)
        before = earlier.pop(
            (result.suite, result.case, former.get((result.suite, result.target), result.target)), None
        )
        setup = current.setup(result)
        pairs.append(Pair(result, before, setup.deterministic, setup.recorded))
    selection = current.run.selection or Selection()
    left_out = {(suite, case) for suite, cases in current.run.left_out.items() for case in cases}
    # Renaming a suite must not reset its cases' records, even where the selection names only the new one.
    suites = current.run.left_out.keys()
    cases = {pair.now.case for pair in pairs} if suites else set()
    removed = [
        result
        for (suite, case, target), result in sorted(earlier.items())
        if (suite, case) not in left_out
        if selection.covers(suite, case, present.get((suite, target), target), result.tags)
        or (suite not in suites and case in cases)
    ]
    if current.run.shard or current.run.failed_only or current.run.sampled:
        return pairs, []
    return _pair_by_input(pairs, removed, current) if removed else (pairs, removed)


def _pair_by_input(pairs: list[Pair], removed: list[Result], current: Report) -> tuple[list[Pair], list[Result]]:
    """A case keeps its record when it gains an id or a column, if its input tells it from every other that moved."""
    sides: dict[tuple[str, str, str], tuple[list[int], list[Result]]] = defaultdict(lambda: ([], []))
    for index, pair in enumerate(pairs):
        if pair.before is None and pair.now.input:
            sides[pair.now.suite, pair.now.target, pair.now.input][0].append(index)
    for result in removed:
        sides[result.suite, result.target, result.input][1].append(result)
    found = set()
    for new, old in sides.values():
        if len(new) == len(old) == 1 and not old[0].has_own_id:
            setup = current.setup(now := pairs[new[0]].now)
            pairs[new[0]] = Pair(now, old[0], setup.deterministic, setup.recorded)
            found.add(old[0].key)
    return pairs, [result for result in removed if result.key not in found]


def former_target_names(before: list[Result], now: list[Result]) -> dict[tuple[str, str], str]:
    """(suite, target) -> its name before. A suite's only target is the same one, whatever it is called."""
    old, new = _targets(before), _targets(now)
    return {(suite, new[suite][0]): old[suite][0] for suite in new if len(new[suite]) == len(old[suite]) == 1}


def _targets(results: list[Result]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = defaultdict(list)
    for suite, target in {(result.suite, result.target) for result in results}:
        names[suite].append(target)
    return names
