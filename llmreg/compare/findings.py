"""The reasons why a gate is not green, and what each kind of reason means to the commands."""

from collections.abc import Iterable
from enum import StrEnum, auto
from itertools import pairwise
from typing import Literal

from msgspec import Struct

from llmreg.suite.selection import Key

Verdict = Literal["pass", "fail", "inconclusive"]
EXIT_CODES: dict[Verdict, int] = {"pass": 0, "fail": 1, "inconclusive": 3}


class Kind(StrEnum):
    """In JSON, each is its name in lower case."""

    STRICT = auto()  # a strict check failed on a sample
    CRITICAL = auto()  # a critical case failed
    UNCOVERED = auto()  # a failing case has no baseline entry or threshold, or the report lacks a case
    REGRESSION = auto()  # a case broke, or a rate or a score fell
    THRESHOLD = auto()  # a threshold was missed, or could not be measured
    UNCONFIRMED = auto()  # a case newly fails, and too few samples were drawn to tell why
    EXPECTATION = auto()  # a check or a case was edited or removed
    UNLABELLED = auto()  # an output that a person had labelled has changed
    UNCHECKED = auto()  # no case has a check, or a critical one has none
    ERRORS = auto()  # more errors than are allowed
    MASKED = auto()  # the errors are allowed, but would change the verdict if they were failures
    STOPPED = auto()  # the run ended early
    RETRY = auto()  # the run was made with --failed
    SAMPLED = auto()  # the run was made with --sample
    CHOICE = auto()  # models were compared, and a later one is not shown to be as good as the first
    SHARD = auto()  # the run is one shard of several
    STALE = auto()  # the suite or the baseline has changed since the run
    UNFINISHED = auto()  # a later run started and died

    @property
    def blocks_baseline(self) -> bool:
        """The run is incomplete, so no reason can make it the baseline."""
        return self in (Kind.STOPPED, Kind.ERRORS, Kind.RETRY, Kind.SAMPLED, Kind.SHARD)

    @property
    def needs_reason(self) -> bool:
        """The run becomes the baseline only with a reason on record."""
        return self in (Kind.REGRESSION, Kind.UNCONFIRMED, Kind.EXPECTATION, Kind.UNLABELLED)

    @property
    def spoils_evidence(self) -> bool:
        """The run's samples may show a fall, or were picked for their outcome, so they deepen no record."""
        return self in (Kind.REGRESSION, Kind.UNCONFIRMED, Kind.RETRY, Kind.SHARD)

    @property
    def can_be_settled(self) -> bool:
        """More samples or labels would settle it, so its usual advice does not mention giving a reason."""
        return self in (Kind.UNCONFIRMED, Kind.UNLABELLED)

    @property
    def outlasts_baseline(self) -> bool:
        """Recording a baseline does not clear it."""
        return self in (Kind.STRICT, Kind.CRITICAL, Kind.THRESHOLD, Kind.UNCHECKED)

    @property
    def blames_failing_cases(self) -> bool:
        """It names cases that fail, whether or not they passed before."""
        return self in (Kind.STRICT, Kind.CRITICAL, Kind.UNCOVERED)

    @property
    def depends_on_failing_cases(self) -> bool:
        """The reader needs the whole list of failing cases to act on it."""
        return self.blames_failing_cases or self is Kind.THRESHOLD


class Finding(Struct):
    """One reason why the gate is not green."""

    verdict: Verdict
    kind: Kind
    text: str
    advice: str = ""
    cases: tuple[Key, ...] = ()  # those that it holds against the change. A finding about a rate has none


# Among the reasons for `fail`. What broke is news; a case that nothing covers may always have failed.
_WEIGHTS = {Kind.STRICT: 4, Kind.CRITICAL: 3, Kind.REGRESSION: 2, Kind.THRESHOLD: 1}


def weightiest_first(failures: Iterable[Finding]) -> list[Finding]:
    """Where the critical cases are only some of those that broke, the finding that names them all leads."""
    ordered = sorted(failures, key=lambda finding: -_WEIGHTS.get(finding.kind, 0))
    for index, (first, second) in enumerate(pairwise(ordered)):
        if (first.kind, second.kind) == (Kind.CRITICAL, Kind.REGRESSION) and set(first.cases) < set(second.cases):
            return [*ordered[:index], second, first, *ordered[index + 2 :]]
    return ordered


def worth_saying(failures: list[Finding], uncertainties: Iterable[Finding]) -> list[Finding]:
    """A run stops sampling once a regression is certain, so a rate that it left open then calls for no second run."""
    has_regression = any(finding.kind is Kind.REGRESSION for finding in failures)
    left_open = (each for each in uncertainties if each.cases or not (has_regression and each.kind is Kind.UNCONFIRMED))
    return [*weightiest_first(failures), *left_open]


def sentence(finding: Finding) -> str:
    return sentences([finding])[0]


def sentences(findings: Iterable[Finding]) -> list[str]:
    """One for each finding. A piece of advice is given only the first time."""
    found, given = [], set()
    for finding in findings:
        text, advice = finding.text, "" if finding.advice in given else finding.advice
        given.add(advice)
        starts_with_a_name = "_" in text.partition(" ")[0]
        found.append(f"{text if starts_with_a_name else text[0].upper() + text[1:]}. {advice}".strip())
    return found
