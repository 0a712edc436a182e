"""Running a suite's Python checks, and the Python mocks of its model targets. Each file has a process of its own."""

import contextlib
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from llmreg.core.printed import PrintLog
from llmreg.core.secrets import redact
from llmreg.core.usercode import Answerer, Returned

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
            self._supervisors[file] = Supervisor(launch, self._hurried)
        if reference not in (functions := self._supervisors[file].launch.functions):
            functions.append(reference)
        return self._supervisors[file]
