"""Starting and stopping the processes that run the user's code."""

from collections import defaultdict
from pathlib import Path

from llmreg.core.case import Case
from llmreg.core.printed import PrintLog
from llmreg.core.tasks import together
from llmreg.providers.broker import Broker
from llmreg.suite.project import Job, Project
from llmreg.targets.base import Target


class UserCode:
    """The Python targets, checks and mocks of these jobs. What they print goes to the file `log`."""

    def __init__(self, project: Project, jobs: list[Job], broker: Broker, log: Path | None = None) -> None:
        self._pool, self._jobs, self._broker = project.folder.functions, jobs, broker
        self.log = self._pool.log = PrintLog(broker.redact, log)
        self._targets: list[Target] = []

    async def start(self) -> None:
        """Raises `UsageError` for code that cannot be imported."""
        if self._targets:
            return
        cases: dict[Target, list[Case]] = defaultdict(list)
        for job in self._jobs:
            cases[job.target].append(job.case)
        self._targets = list(cases)
        functions = [name for job in self._jobs for check in job.checks for name in check.needs.functions]
        for target in self._targets:
            functions += target.assign_mocks(cases[target])
        starts = [target.start(self._broker) for target in self._targets]
        await together([*starts, self._pool.start(dict.fromkeys(functions))])

    async def stop(self) -> None:
        await together([*(target.stop() for target in self._targets), self._pool.stop()])
