"""A loaded suite file, and the part of it that a command selects."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from llmreg.checks.base import Resources
from llmreg.checks.grading import BoundCheck
from llmreg.core.case import Case
from llmreg.core.errors import UsageError, unknown
from llmreg.core.facts import public_facts
from llmreg.core.text import digest
from llmreg.core.types import Record
from llmreg.providers.endpoint import Endpoint
from llmreg.providers.model import Model
from llmreg.suite.checklist import CheckEntry
from llmreg.suite.folder import SuiteFolder
from llmreg.suite.spec import Policy, Scoring
from llmreg.targets.base import Target
from llmreg.targets.mocks import mock_functions
from llmreg.targets.prompt import Prompt

Key = tuple[str, str, str]  # suite, case, target


class Selection(Record):
    """Empty lists select everything. A case must match each list that is given, by any of its names."""

    suites: list[str] = []
    tags: list[str] = []
    cases: list[str] = []
    targets: list[str] = []
    keys: frozenset[Key] = frozenset()  # exactly these, where names cannot say it

    @classmethod
    def of(cls, *names: str | Sequence[str] | None) -> "Selection":
        """From the flags --suite, --tag, --case and --target, in that order."""
        suites, tags, cases, targets = ([each] if isinstance(each, str) else sorted(set(each or ())) for each in names)
        return cls([] if "all" in suites else suites, tags, cases, targets)

    def covers(self, suite: str, case: str, target: str, tags: tuple[str, ...]) -> bool:
        return (
            (not self.suites or suite in self.suites)
            and (not self.tags or any(tag in self.tags for tag in tags))
            and (not self.cases or _named(case, self.cases) or f"{suite}/{case}" in self.cases)
            and (not self.keys or (suite, case, target) in self.keys)
            and (not self.targets or _named(target, self.targets))
        )


def _named(name: str, wanted: list[str]) -> bool:
    """`coach` also names `coach/warm`, which a matrix or a persona made from it."""
    return name in wanted or ("/" in name and any(name.startswith(f"{each}/") for each in wanted))


class Suite(Record):
    name: str
    targets: list[Target]
    prompt: Prompt
    repeats: int
    cases: list[tuple[Case, list[BoundCheck]]]
    resources: Resources
    simulator: Model | None
    graders: list[Endpoint]
    scoring: Scoring
    notes: list[str]
    shared_checks: list[CheckEntry]

    def prepare(self) -> None:
        """Find a missing package, or a mock that names no function, before any call."""
        for grader in self.graders:
            grader.require_installed()
        for case, _ in self.cases:
            try:
                for reference in mock_functions(case.mocks) if case.mocks else ():
                    self.resources.workspace.function_source(reference)
            except UsageError as error:
                raise error.at(case.where) from None

    def prompt_for(self, target: Target) -> Prompt:
        return target.prompt or self.prompt

    def setup(self, target: Target) -> dict[str, str]:
        """All but the cases that decides a target's results in this suite."""
        facts = {
            "prompt": str(self.prompt_for(target)),
            "judges": ", ".join(e.name for e in self.graders if e in self.resources.judges),
        }
        facts["simulator"] = " ".join(filter(None, self.simulator.describe().values())) if self.simulator else ""
        return public_facts(target.setup | {name: value for name, value in facts.items() if value})


class Job(Record):
    """One case on one target."""

    suite: Suite
    case: Case
    checks: list[BoundCheck]
    target: Target
    old: "Job | None" = None  # with --against, the same on the target as it is at the ref

    @property
    def key(self) -> Key:
        return self.suite.name, self.case.id, self.target.name

    @property
    def prompt(self) -> Prompt:
        return self.suite.prompt_for(self.target)

    def fingerprint(self) -> str:
        """Changes whenever a result for this case would be stale."""
        case, checks = self.case, [(check.name, check.definition) for check in self.checks]
        fields, mocks = sorted(case.fields.items()), self._mocks()
        parts = [fields, case.tags, case.critical, case.turns, case.persona, mocks, checks, self.suite.repeats]
        return digest([*parts, *case.attachments], 6)

    def question(self) -> str:
        """A hash of all that the case puts to its target."""
        case = self.case
        return digest([sorted(case.inputs.items()), case.turns, case.persona, self._mocks(), *case.attachments], 4)

    def _mocks(self) -> object:
        mocks = self.case.mocks
        return mocks and [mocks, sorted(map(self.suite.resources.workspace.function_source, mock_functions(mocks)))]


class Project(Record):
    path: Path
    folder: SuiteFolder
    suites: dict[str, Suite]
    policy: Policy
    cache_days: float

    def only_suite(self, name: str | None) -> Suite:
        """For a command that works on one suite, which needs naming only if there are several."""
        if name is None and len(self.suites) > 1:
            raise UsageError("the file has several suites", f"Name one with --suite: {', '.join(self.suites)}.")
        if name is not None and name not in self.suites:
            raise unknown("suite", name, self.suites)
        return self.suites[name or next(iter(self.suites))]

    def jobs(self) -> Iterator[Job]:
        for suite in self.suites.values():
            for case, checks in suite.cases:
                for target in suite.targets:
                    yield Job(suite, case, checks, target)

    def left_out(self, selected: list[Job]) -> dict[str, list[str]]:
        """The cases that exist but were not selected. One that only lost its tag must not count as removed."""
        chosen = {job.key[:2] for job in selected}
        return {
            name: [c.id for c, _ in suite.cases if (name, c.id) not in chosen] for name, suite in self.suites.items()
        }

    def select(self, selection: Selection) -> list[Job]:
        jobs = list(self.jobs())
        if selection == Selection():
            return jobs
        known = {
            "suite": (selection.suites, set(self.suites)),
            "tag": (selection.tags, {tag for job in jobs for tag in job.case.tags}),
            "case": (selection.cases, {job.case.id for job in jobs}),
            "target": (selection.targets, {job.target.name for job in jobs}),
        }
        printed = {f"{job.suite.name}/{job.case.id}" for job in jobs} if selection.cases else set()
        for what, (wanted, names) in known.items():
            for name in sorted(set(wanted) - printed) if what == "case" else wanted:
                if name not in names and (what in ("suite", "tag") or not any(_named(each, [name]) for each in names)):
                    raise unknown(what, name, sorted(names))
        if not (chosen := [job for job in jobs if selection.covers(*job.key, job.case.tags)]):
            raise UsageError("no case matches all of --suite, --tag, --case and --target", "Drop one of them.")
        return chosen
