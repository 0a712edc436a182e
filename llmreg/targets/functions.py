"""Running a suite's Python checks, and the Python mocks of its model targets. Each file has a process of its own."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from llmreg.core.hashes import Hashes
from llmreg.core.printed import PrintLog
from llmreg.core.secrets import redact
from llmreg.core.usercode import Answerer, Returned
from llmreg.targets.observed import Observed

if TYPE_CHECKING:
    from llmreg.targets.supervisor import Supervisor

IMPORT_TIMEOUT = 120


class FunctionPool:
    def __init__(self, folder: Path, hurried: bool = False) -> None:
        self._hurried = hurried  # see `Supervisor`
        self.log = PrintLog(redact)
        self._folder = folder
        self._supervisors: dict[str, Supervisor] = {}

    async def start(self, references: Iterable[str]) -> None:
        """Import these functions, so that a mistake in one is found before any call."""
        for supervisor in dict.fromkeys([self._supervisor(reference) for reference in references]):
            await supervisor.start()

    async def stop(self) -> None:
        from llmreg.core.tasks import together

        await together([supervisor.stop() for supervisor in self._supervisors.values()])

    def files_used(self, reference: str, by_import_too: bool) -> Hashes:
        """What the functions of its file have used. The mapping grows as they use more."""
        observed = self._supervisor(reference).launch.observed
        assert observed
        return observed.files if by_import_too else observed.files_in_calls

    async def call(
        self, kind: str, reference: str, arguments: dict[str, Any], timeout: float, answerer: Answerer | None = None
    ) -> Returned:
        from llmreg.targets.supervisor import Call, Retake

        message = {"kind": kind, "function": reference, "capture": None} | arguments
        call = Call(message=message, timeout=timeout, answerer=answerer, identity=object())
        while True:
            with contextlib.suppress(Retake):
                return await self._supervisor(reference).call(call)

    def _supervisor(self, reference: str) -> "Supervisor":
        file = reference.rpartition(":")[0]
        if file not in self._supervisors:
            from llmreg.targets.process import Launch
            from llmreg.targets.supervisor import Supervisor

            launch = Launch(name=file, folder=self._folder, functions=[], log=self.log, timeout=IMPORT_TIMEOUT)
            if not self._hurried:
                launch.observed = Observed(self._folder, file)
                launch.observed.ignore([os.path.realpath(self._folder / file)])  # its code is read instead
            self._supervisors[file] = Supervisor(launch, self._hurried)
        if reference not in (functions := self._supervisors[file].launch.functions):
            functions.append(reference)
        return self._supervisors[file]
