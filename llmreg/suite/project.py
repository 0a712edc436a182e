"""A loaded suite file: its suites, and a job for each case on each target."""

import glob
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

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
from llmreg.suite.selection import WILDCARD, Key, Selection
from llmreg.suite.spec import Policy, Scoring
from llmreg.targets.base import Target
from llmreg.targets.mocks import mock_functions
from llmreg.targets.prompt import Prompt


class Suite(Record):
    name: str
    targets: list[Target]
    prompt: Prompt
    repeats: int
    resources: Resources
    scoring: Scoring
    shared_checks: list[CheckEntry]
    cases: list[tuple[Case, list[BoundCheck]]] = []
    simulator: Model | None = None
    graders: list[Endpoint] = []  # the models that its checks call
    notes: list[str] = []

    @property
    def all_checks(self) -> list[BoundCheck]:
        """Those of every case."""
        return [check for _, checks in self.cases for check in checks]

    def prepare(self) -> None:
        """Find a missing package, or a mock that names no function, before any call."""
        for grader in self.graders:
            grader.require_installed()
        for case, _ in self.cases:
            try:
                if case.mocks:
                    for reference in mock_functions(case.mocks):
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
        case = self.case
        checks = [(check.name, check.definition) for check in self.checks]
        fields = sorted(case.fields.items())
        mocks = self._mocks()
        parts = [fields, case.tags, case.critical, case.turns, case.persona, mocks, checks, self.suite.repeats]
        return digest([*parts, *case.attachments, *case.caught_by], 6)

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

    def with_exact_ids(self, selection: Selection) -> Selection:
        """A name such as `size[1]` that is a case's id means that case alone, so it is made a glob for just that."""
        if not any(map(WILDCARD.search, selection.cases)):
            return selection
        ids = {name for job in self.jobs() for name in (job.case.id, f"{job.suite.name}/{job.case.id}")}
        return replace(selection, cases=[glob.escape(name) if name in ids else name for name in selection.cases])

    def select(self, selection: Selection) -> list[Job]:
        selection = self.with_exact_ids(selection)
        jobs = list(self.jobs())
        if selection == Selection():
            return jobs
        known = {
            "suite": set(self.suites),
            "tag": {tag for job in jobs for tag in job.case.tags},
            "case": {job.case.id for job in jobs},
            "target": {job.target.name for job in jobs},
        }
        matched = selection.matched_in((job.key, job.case.tags) for job in jobs).by_kind()
        for what, wanted in selection.by_kind().items():
            for name in sorted(set(wanted) - set(matched[what])):
                raise unknown(what, name, sorted(known[what]))
        if not (chosen := [job for job in jobs if selection.covers(*job.key, job.case.tags)]):
            raise UsageError("no case matches all of --suite, --tag, --case and --target", "Drop one of them.")
        return chosen
