"""A loaded suite file, and the part of it that a command selects."""

import glob
import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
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
from llmreg.suite.spec import Policy, Scoring
from llmreg.targets.base import Target
from llmreg.targets.mocks import mock_functions
from llmreg.targets.prompt import Prompt

Key = tuple[str, str, str]  # suite, case, target
_GLOB = re.compile(r"[*?[]")


class NothingSelected(UsageError):
    """Where several suite files are run, this one is passed over."""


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

    def matched_in(self, known: Iterable[tuple[Key, tuple[str, ...]]]) -> "Selection":
        """Those of its names that match one of these cases, each given with its tags."""
        rows = list(known)
        cases, targets = {key[:2] for key, _ in rows}, {key[2] for key, _ in rows}
        ids, tags = {case for _, case in cases}, {tag for _, each in rows for tag in each}
        return Selection(
            [name for name in self.suites if any(suite == name for suite, _ in cases)],
            [name for name in self.tags if name in tags],
            [name for name in self.cases if name in ids or any(_names_case(*case, [name]) for case in cases)],
            [name for name in self.targets if any(_named(target, [name]) for target in targets)],
        )

    def by_kind(self) -> dict[str, list[str]]:
        return {"suite": self.suites, "tag": self.tags, "case": self.cases, "target": self.targets}

    def covers(self, suite: str, case: str, target: str, tags: tuple[str, ...]) -> bool:
        return (
            (not self.suites or suite in self.suites)
            and (not self.tags or any(tag in self.tags for tag in tags))
            and (not self.cases or _names_case(suite, case, self.cases))
            and (not self.keys or (suite, case, target) in self.keys)
            and (not self.targets or _named(target, self.targets))
        )


def _names_case(suite: str, case: str, wanted: list[str]) -> bool:
    full = f"{suite}/{case}"
    if _named(case, wanted) or full in wanted:
        return True
    # Only a glob with a slash is held to the suite's name, or `s*` would match every case of the suite `support`.
    globs = filter(_GLOB.search, wanted)
    return any(
        fnmatchcase(name, each) or fnmatchcase(name, f"{each}/*")
        for each in globs
        for name in ((case, full) if "/" in each else (case,))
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
        case, checks = self.case, [(check.name, check.definition) for check in self.checks]
        fields, mocks = sorted(case.fields.items()), self._mocks()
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
        if not any(map(_GLOB.search, selection.cases)):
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
