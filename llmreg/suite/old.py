"""Today's cases and checks on the targets of another version of the project.

Only the targets and prompts of that version's suite file are read, so its cases and checks need not load.
"""

import os
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from llmreg.core.case import Case
from llmreg.core.checkout import Checkout, lay_out
from llmreg.core.commit import Commit
from llmreg.core.convert import as_list, place
from llmreg.core.errors import UsageError
from llmreg.core.text import some
from llmreg.suite.folder import SuiteFolder
from llmreg.suite.load import read_prompt, read_target
from llmreg.suite.matrix import expand
from llmreg.suite.moved import former_suite_file
from llmreg.suite.project import Job, Project, Suite
from llmreg.suite.requirements import changed_requirements
from llmreg.suite.selection import Key
from llmreg.suite.sendable import require_sendable
from llmreg.suite.yamlfile import load_yaml
from llmreg.targets.base import Target
from llmreg.targets.capture.target import CapturingApplication
from llmreg.targets.mocks import Mocks, Outcome, mock_functions
from llmreg.targets.model import ModelTarget

_NOT_IN_GIT = {
    "http": "it is a web application, which serves one version only",
    "recorded": "its answers are recorded",
}


class OldJobs(NamedTuple):
    jobs: dict[Key, Job]  # by the key of today's job. The target's name may differ, if it was replaced
    problems: dict[tuple[str, str], str]  # for each suite and target that has none, why it cannot be run


def old_version(project: Project, jobs: list[Job], ref: str) -> tuple[Checkout, OldJobs]:
    """A copy at the ref, and the jobs in it. Models need few files, so a large repository is not written for them."""
    folder = project.path.parent
    if not any(isinstance(job.target, CapturingApplication) for job in jobs):
        checkout = lay_out(folder, ref, only=[project.path, *project.folder.used])
        found = jobs_in(checkout, project, jobs)
        runs_code = any(isinstance(job.target, CapturingApplication) for job in found.jobs.values())
        if not runs_code and set(found.problems.values()) <= set(_NOT_IN_GIT.values()):
            return checkout, found
        checkout.close()
    checkout = lay_out(folder, ref)
    return checkout, jobs_in(checkout, project, jobs)


def jobs_in(checkout: Checkout, project: Project, jobs: list[Job], version: str | None = None) -> OldJobs:
    """These jobs of `project`, on the targets that the checkout's files describe now. No process is started.

    `version` keeps an application's stored answers apart from those of other versions. It is the commit, unless the
    caller has edited the files: then it must be a name for their content.
    """
    groups: dict[tuple[str, str], list[Job]] = defaultdict(list)
    for job in jobs:
        groups[job.suite.name, job.target.name].append(job)
    found = OldJobs({}, {})
    reader = _Reader(checkout, project, version or checkout.commit)
    for key, group in groups.items():
        try:
            found.jobs.update(reader.old_jobs(group))
        except UsageError as error:
            problem = f"{error.where}: {error.cause}" if error.where else error.cause
            if lacking := checkout.untracked.needed():
                problem = checkout.untracked.describe_need(lacking)
            found.problems[key] = checkout.as_shown(problem)
        checkout.untracked.forget_needs()
    return found


class _CopiedFolder(SuiteFolder):
    """The suite file's folder in the copy. No file outside the copy belongs to it."""

    def __init__(self, folder: Path, checkout: Checkout, version: str, today: SuiteFolder) -> None:
        super().__init__(folder)
        self.checkout: Checkout = checkout
        self.version = version
        self.functions = today.functions  # a model's mocks are part of today's cases

    def path(self, name: str) -> Path:
        if os.path.isabs(name):
            name = str(self.checkout.counterpart(Path(name)))
        real = Path(os.path.realpath(self.folder / name))
        is_inside = Path(os.path.normpath(self.folder / name)).is_relative_to(self.checkout.root)
        is_shared = any(real.is_relative_to(each) for each in self.checkout.untracked.shared)
        is_link_to_program = is_inside and os.path.isfile(real) and os.access(real, os.X_OK)
        if not (real.is_relative_to(self.checkout.root) or is_shared or is_link_to_program):
            raise UsageError(f"it needs {name}, which is outside the repository")
        if not os.path.exists(real):
            raise UsageError(f"it needs {name}, which git lacks")
        return super().path(name)

    def fingerprint(self, name: str) -> str:
        """A file in a folder that is not in git yet may be part of the change. Only a look for it shows a need."""
        with self.checkout.untracked.overlooking_new_files():
            return super().fingerprint(str(self.checkout.counterpart(Path(name))) if os.path.isabs(name) else name)


class _Reader:
    def __init__(self, checkout: Checkout, project: Project, version: str) -> None:
        self._checkout, self._project = checkout, project
        self._path = _suite_file(checkout, project.path)
        self._folder = _CopiedFolder(self._path.parent, checkout, version, project.folder)
        self._written: Any = None
        self._targets: dict[str, Target] = {}

    def old_jobs(self, jobs: list[Job]) -> dict[Key, Job]:
        """For the jobs of one suite and target."""
        today = jobs[0].suite
        target = jobs[0].target
        _require_kind_in_git(msgspec.structs.asdict(target.spec))
        written = self._suite(today)
        old = self._target(self._name_then(target, today, written))
        if isinstance(old, ModelTarget):
            self._require_same_server(old, target)
        prompt = read_prompt(written.get("prompt"), self._folder, place(written, "prompt", str(self._path)))
        suite = replace(today, targets=[old], prompt=prompt, notes=[])
        old_jobs = {}
        for job in jobs:
            case = self._with_todays_mocks(job.case) if old.runs_mocks_itself else job.case
            try:
                require_sendable(suite, case)
            except UsageError as error:
                raise UsageError(f"it cannot be sent the case '{case.id}': {error.cause}") from None
            old_jobs[job.key] = Job(suite, case, job.checks, old)
        if self._checkout.untracked.needed():
            raise UsageError("it needs a file that git lacks")
        return old_jobs

    def _section(self, name: str) -> dict[str, Any]:
        if self._written is None:
            if not os.path.isfile(self._path):
                raise UsageError(f"there is no {self._path} at {self._checkout.ref}")
            self._written = load_yaml(self._path)
        section = self._written.get(name) if isinstance(self._written, dict) else None
        if not isinstance(section, dict):
            raise UsageError(f"the suite file has no '{name}'", where=str(self._path))
        return {key: value for key, value in section.items() if isinstance(value, dict)}

    def _defined(self) -> dict[str, dict[str, dict[str, Any]]]:
        """Each target as written, with the combinations of its matrix."""
        return {name: expand(name, each, str(self._path)) for name, each in self._section("targets").items()}

    def _suite(self, today: Suite) -> dict[str, Any]:
        """The suite of that name, or the one that was renamed to it. A new one keeps its prompt if no other had any."""
        suites = self._section("suites")
        if today.name in suites:
            return dict(suites[today.name])
        gone, new = suites.keys() - self._project.suites.keys(), self._project.suites.keys() - suites.keys()
        if len(gone) == len(new) == 1:
            return dict(suites[gone.pop()])
        if today.prompt.messages or any(suites[name].get("prompt") for name in gone):
            raise UsageError("the suite is new")
        return {"target": [target.name for target in today.targets]}

    def _name_then(self, target: Target, today: Suite, written: dict[str, Any]) -> str:
        """Its own, or that of the one target that it took the place of in this suite."""
        defined = self._defined()
        listed = as_list(written.get("target")) or list(defined)
        then = {label for name in map(str, listed) for label in defined.get(name, [name])}
        now = {each.name for each in today.targets}
        if target.name in then:
            return target.name
        if len(then - now) == len(now - then) == 1:
            return (then - now).pop()
        raise UsageError("the target is new")

    def _target(self, name: str) -> Target:
        if name not in self._targets:
            written = next((group[name] for group in self._defined().values() if name in group), None)
            if written is None:
                raise UsageError("the target is new")
            _require_kind_in_git(written)
            target = read_target(name, written, self._folder, place(self._written["targets"], name, str(self._path)))
            assert target.endpoint
            target.endpoint.is_old = True
            target.prepare()
            if isinstance(target, CapturingApplication):
                self._require_same_surroundings(target)
            self._targets[name] = target
        return self._targets[name]

    def _require_same_surroundings(self, target: Target) -> None:
        """Old code runs with today's packages, and with the variables that llmreg took from today's `.env`."""
        checkout = self._checkout
        folder = self._folder.folder
        files = (fact.removeprefix("file ") for fact in target.setup if fact.startswith("file "))
        folders = [folder, *(Path(os.path.normpath(folder / file)).parent for file in files)]
        if changed := changed_requirements(checkout, filter(Path.is_dir, folders)):
            raise UsageError(f"{some(changed)} changed, and only today's packages are installed")
        now = Path(".env").absolute()
        then = checkout.counterpart(now)
        if now.is_file() and not (then.is_file() and then.read_bytes() == now.read_bytes()):
            raise UsageError(".env changed, and only today's variables are set")

    def _require_same_server(self, old: ModelTarget, today: Target) -> None:
        """A model's `depends_on` names what its server answers from, and the server has only today's files."""
        now = SuiteFolder(self._checkout.top / self._folder.folder.relative_to(self._checkout.root))
        paths = {name: now.folder / name for name in old.spec.depends_on}
        if isinstance(today, ModelTarget) and today.model.name == old.model.name:
            paths = {name: self._project.folder.folder.resolve() / name for name in today.spec.depends_on} | paths
        for name, path in paths.items():
            then = self._folder.fingerprint(os.path.normpath(path))
            try:
                is_unchanged = now.fingerprint(os.path.normpath(path)) == then
            except UsageError:  # it is gone
                is_unchanged = False
            if not is_unchanged:
                raise UsageError(f"{name} changed, and its model's server has only today's")

    def _with_todays_mocks(self, case: Case) -> Case:
        """Mocks are part of the case. Where one has changed, today's file is put beside the old one."""
        if not (case.mocks and mock_functions(case.mocks)):
            return case

        def current(outcome: Any) -> Any:
            return replace(outcome, python=self._mock(outcome)) if outcome.python else outcome

        mocks: Mocks = {
            tool: [replace(current(mock), sequence=list(map(current, mock.sequence))) for mock in listed]
            for tool, listed in case.mocks.items()
        }
        return replace(case, mocks=mocks)

    def _mock(self, outcome: Outcome) -> str:
        assert outcome.python
        file, _, function = outcome.python.rpartition(":")
        source = self._project.folder.folder / file
        then = self._checkout.counterpart(source)
        if not then.is_relative_to(self._checkout.root):
            raise UsageError(f"the mock {outcome.python} is outside the repository")
        if then.is_symlink() or not then.is_file() or then.read_bytes() != source.read_bytes():
            then = then.with_name(f"_today_{then.name}")
            if then.parent.is_symlink():
                then.parent.unlink()
            then.parent.mkdir(parents=True, exist_ok=True)
            then.write_bytes(source.read_bytes())
        return f"{Path(os.path.relpath(then, self._folder.folder)).as_posix()}:{function}"


def _require_kind_in_git(written: dict[str, Any]) -> None:
    for kind, problem in _NOT_IN_GIT.items():
        if kind in written:
            raise UsageError(problem)


def _suite_file(checkout: Checkout, today: Path) -> Path:
    """Where it is in the copy."""
    path = checkout.counterpart(today)
    if os.path.isfile(path):
        return path
    checkout.untracked.forget_needs()  # a file that was moved may not be in git yet
    return checkout.counterpart(former_suite_file(Commit(checkout.commit, checkout.top), today) or today)
