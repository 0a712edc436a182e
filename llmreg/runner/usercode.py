"""Starting and stopping the processes that run the user's code."""

from collections import defaultdict
from pathlib import Path

from llmreg.core.case import Case
from llmreg.core.hashes import Hashes
from llmreg.core.printed import PrintLog
from llmreg.core.tasks import together
from llmreg.core.usercode import ImportNeedsModel
from llmreg.providers.broker import Broker
from llmreg.suite.project import Job, Project
from llmreg.targets.base import Target


class UserCode:
    """The Python targets, checks and mocks of these jobs. What they print goes to the file `log`."""

    def __init__(self, project: Project, jobs: list[Job], broker: Broker, log: Path | None = None) -> None:
        self._pool, self._jobs, self._broker = project.folder.functions, jobs, broker
        self.log = self._pool.log = PrintLog(broker.redact, log)
        self._folder = project.folder
        self._targets: list[Target] = []
        self._check_files: dict[str, Hashes] = {}

    async def start(self) -> None:
        """Raises `UsageError` for code that cannot be imported."""
        if self._targets:
            return
        cases: dict[Target, list[Case]] = defaultdict(list)
        for job in self._jobs:
            cases[job.target].append(job.case)
            if job.old:  # its process starts only when it is asked
                cases[job.old.target].append(job.old.case)
        self._targets = list(cases)
        functions = [name for job in self._jobs for check in job.checks for name in check.needs.functions]
        for target in self._targets:
            functions += target.assign_mocks(cases[target])
        starts = [target.start(self._broker) for target in self._targets]
        await together([*starts, self._pool.start(dict.fromkeys(functions))])

    def check_files(self, job: Job) -> dict[str, Hashes] | None:
        """For each of the job's Python checks, the files that it uses. They are filled in as it runs."""
        used = {check.name: self._files_of(name) for check in job.checks for name in check.needs.functions}
        return used or None

    def _files_of(self, reference: str) -> Hashes:
        if reference not in self._check_files:
            from llmreg.suite.pysource import may_use_files_at_import

            # A check that stands alone in a file does not depend on what the file's other functions import.
            by_import_too = may_use_files_at_import(self._folder.function_source(reference))
            self._check_files[reference] = self._pool.files_used(reference, by_import_too)
        return self._check_files[reference]

    async def stop(self) -> None:
        await together([*(target.stop() for target in self._targets), self._pool.stop()])


async def try_imports(project: Project, jobs: list[Job]) -> bool:
    """Raises `UsageError` for code that cannot be imported. False if an import got only as far as a model call."""
    user_code = UserCode(project, jobs, Broker(offline=True))
    try:
        await user_code.start()
    except ImportNeedsModel:
        return False
    finally:
        await user_code.stop()
    return True
