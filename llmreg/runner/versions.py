"""Running mixes of an old version and today's. The working tree is only read."""

import asyncio
import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from llmreg.core.errors import UsageError
from llmreg.core.hashes import file_hash
from llmreg.core.text import digest
from llmreg.providers.broker import Broker
from llmreg.results.blame import Part
from llmreg.results.record import Sample
from llmreg.runner.changes import TargetChange
from llmreg.runner.file_parts import WorkingCopy
from llmreg.runner.parts import with_values
from llmreg.runner.plan import Plan
from llmreg.runner.sampler import Sampler
from llmreg.suite.folder import SuiteFolder
from llmreg.suite.old import jobs_in
from llmreg.suite.project import Job
from llmreg.suite.selection import Key
from llmreg.suite.sendable import require_sendable
from llmreg.targets import KINDS
from llmreg.targets.base import Target


class Unusable(Exception):
    """This mix cannot be run. The message says why."""


class _Running(NamedTuple):
    change: TargetChange
    undone: frozenset[Part]
    job: Job  # of any of its cases


class Bench:
    """Runs one version at a time, and keeps an application's process until another is asked for."""

    def __init__(self, plan: Plan, jobs: list[Job], broker: Broker, sampler: Sampler) -> None:
        self._plan, self._jobs, self._broker, self._sampler = plan, jobs, broker, sampler
        self._running: _Running | None = None
        self._copy: WorkingCopy | None = None
        self._jobs_in_copy: dict[Key, Job] = {}
        self._problems: dict[tuple[str, str], str] = {}

    async def sample(
        self, change: TargetChange, undone: frozenset[Part], draws: Sequence[tuple[Job, int]]
    ) -> list[Sample]:
        """Each draw is one of today's jobs and a sample's number. Raises `Unusable`."""
        try:
            version = await self._start(change, undone, draws[0][0])
            mixed = []
            for job, number in draws:
                case = self._jobs_in_copy[job.key].case if change.files else job.case
                require_sendable(version.suite, case)
                mixed.append((Job(version.suite, case, job.checks, version.target), number))
        except UsageError as error:
            await self._stop()
            raise Unusable(self.as_shown(error.cause)) from None
        samples = await asyncio.gather(*(self._sampler.take_one(*draw) for draw in mixed))
        if problem := version.target.unusable:
            raise Unusable(self.as_shown(problem))
        return samples

    def as_shown(self, text: str) -> str:
        return self._copy.checkout.as_shown(text) if self._copy else text

    async def close(self) -> None:
        with self._copy.checkout if self._copy else contextlib.nullcontext():
            await self._stop()

    async def _stop(self) -> None:
        running, self._running = self._running, None
        if running:
            await running.job.target.stop()

    async def _start(self, change: TargetChange, undone: frozenset[Part], job: Job) -> Job:
        if self._running and self._running.change is change and self._running.undone == undone:
            return self._running.job
        await self._stop()
        base = self._in_copy(job, change, undone) if change.files else job
        spec, prompt = change.settings.settings(undone)
        kind = next(kind for kind in KINDS.values() if kind.Spec is type(spec))
        # A listed file may be one that was added, and so be missing from this version.
        spec = with_values(spec, depends_on=[]) if change.files else spec
        target: Target = kind(job.target.name, spec, base.target.workspace)
        if change.swapped_model and change.swapped_model not in undone:
            target.swap_model(change.swapped_model.after)
        assert target.endpoint
        target.endpoint.is_old = bool(undone or change.files)  # what is wrong with a mix must not stop the search
        self._broker.redact.learn(target.endpoint.secrets())
        target.prepare()
        same_target = (each for each in self._jobs if each.key[::2] == job.key[::2])
        target.assign_mocks((self._jobs_in_copy[each.key] if change.files else each).case for each in same_target)
        version = Job(replace(job.suite, targets=[target], prompt=prompt), job.case, job.checks, target)
        self._running = _Running(change, undone, version)
        await target.start(self._broker)
        return version

    def _in_copy(self, job: Job, change: TargetChange, undone: frozenset[Part]) -> Job:
        """Today's job in the copy, whose files are then made those of this version."""
        project, old_side = self._plan.project, self._plan.old_side
        if self._copy is None:
            self._copy = WorkingCopy(project.path.parent, old_side.commit if old_side else "HEAD")
            self._jobs_in_copy, self._problems = jobs_in(self._copy.checkout, project, self._jobs)
        if job.key not in self._jobs_in_copy:
            raise UsageError(self._problems[job.suite.name, job.target.name])
        self._copy.write({file.path: file.content(undone) for file in change.files})
        copied = self._jobs_in_copy[job.key]
        assert isinstance(copied.target.workspace, SuiteFolder)
        # It keeps the stored answers of a target with `cache: true` apart.
        places = (self._copy.checkout.counterpart(file.path) for file in change.files)
        contents = [place.is_file() and file_hash(place) for place in places]
        copied.target.workspace.version = digest([self._copy.checkout.commit, job.target.setup, contents], 16)
        return copied
