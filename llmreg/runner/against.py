"""The old side of `run --against`."""

from msgspec.structs import replace

from llmreg.core.checkout import Checkout
from llmreg.core.git import commit_of
from llmreg.providers.endpoint import Endpoint
from llmreg.results.record import Report
from llmreg.runner.options import RunOptions
from llmreg.suite.folder import SuiteFolder
from llmreg.suite.old import old_version
from llmreg.suite.project import Job, Project


class OldVersion:
    """Today's `jobs`, each with its `old` where the target can be run at the ref. `close` removes the copy."""

    def __init__(self, project: Project, jobs: list[Job], options: RunOptions) -> None:
        assert options.against
        self.ref, self.jobs = options.against, jobs
        self.problems: dict[tuple[str, str], str] = {}  # those that are known before any call
        self.checkout: Checkout | None = None  # it may hold only the files that the targets need
        if options.shard:  # only `merge` asks the old side
            self.commit = commit_of(self.ref, project.path.parent)
            return
        self.checkout, (old_jobs, self.problems) = old_version(project, jobs, self.ref)
        self.commit = self.checkout.commit
        self.jobs = [replace(job, old=old_jobs.get(job.key)) for job in jobs]

    @property
    def endpoints(self) -> list[Endpoint]:
        return list(dict.fromkeys(job.old.target.endpoint for job in self.jobs if job.old and job.old.target.endpoint))

    def problem(self, job: Job) -> str:
        """Why the job's target cannot be run at the ref, as far as is known by now."""
        if job.old and self.checkout:
            return self.checkout.as_shown(job.old.target.unusable)
        return self.problems.get((job.suite.name, job.target.name), "")

    def give_up_if_by_products_are_read(self, report: Report) -> None:
        """The copy has no untracked logs or reports. If today's version reads them, the old one lacks its input."""
        if self.checkout is None:
            return
        untracked = self.checkout.untracked
        examples = {
            job.old.target: (job, result) for job, result in zip(self.jobs, report.results, strict=True) if job.old
        }
        for old, (job, result) in examples.items():
            folder = job.target.workspace.folder
            read = [folder / name for name in report.setup(result).observed or ()]
            listed = [file for name in job.target.spec.depends_on for file in SuiteFolder(folder).files(name)]
            files = {path.resolve() for path in (*read, *listed) if path.is_file()}
            lacking = [path for path in files if not untracked.by_products.isdisjoint((path, *path.parents))]
            if lacking and old.endpoint:
                names = sorted(path.relative_to(self.checkout.top).as_posix() for path in lacking)
                old.endpoint.give_up(untracked.describe_need(names))

    def forget_looks(self) -> None:
        """What llmreg itself has looked for in the copy must not count as needed by the old version."""
        if self.checkout:
            self.checkout.untracked.forget_needs()

    def close(self) -> None:
        if self.checkout:
            self.checkout.close()
