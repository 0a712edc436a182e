"""A suite's checks, applied to one live answer."""

import atexit
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from llmreg.checks.base import Context
from llmreg.checks.grading import BoundCheck, errored, grade_all, grade_plain
from llmreg.checks.services import Services
from llmreg.core.case import Case
from llmreg.core.errors import RunStopped, SampleError, UsageError
from llmreg.core.messages import Message
from llmreg.core.transcript import Transcript
from llmreg.core.types import CheckResult, Status, combined
from llmreg.providers.broker import Broker
from llmreg.providers.budget import Budget
from llmreg.providers.caller import Caller
from llmreg.providers.meter import Meter
from llmreg.suite.checklist import bind_checks
from llmreg.suite.folder import SuiteFolder
from llmreg.suite.load import load_project
from llmreg.suite.project import Suite
from llmreg.targets.answers import read_answer
from llmreg.targets.functions import FunctionPool
from llmreg.targets.replies import with_reply

if TYPE_CHECKING:
    from concurrent.futures import Future


class GuardResult(NamedTuple):
    """True only if every check passed. An error is never a pass."""

    status: Status
    checks: list[CheckResult]

    def __bool__(self) -> bool:
        return self.status == "pass"

    @property
    def reasons(self) -> list[str]:
        return [f"{check.name}: {check.reason}" for check in self.checks if check.status != "pass"]


class Guard:
    def __init__(self, suite: Suite) -> None:
        if not suite.shared_checks:
            raise UsageError(f"the suite '{suite.name}' has no checks of its own to guard with")
        self._suite = suite
        self._target = suite.targets[0]
        self._folder = cast(SuiteFolder, suite.resources.workspace)
        self._process = 0  # the one in which checks were last run
        self._fixed = (
            bind_checks(suite.shared_checks, {}) if all(entry.is_fixed for entry in suite.shared_checks) else None
        )

    @classmethod
    def from_suite(cls, path: Path | str, suite: str) -> "Guard":
        """Take the checks that the suite applies to every case. Its cases are not read."""
        return cls(load_project(Path(path), only_suite=suite).suites[suite])

    def check(self, answer: Any, /, **fields: Any) -> GuardResult:
        """`answer` is what a Python target would return; `fields` are the case's, such as `input`."""
        checks = self._checks(fields)
        if any(bound.waits for bound in checks):
            return self._submit(checks, answer, fields).result()
        try:
            results = grade_plain(checks, self._context(answer, fields))
        except SampleError as error:
            results = [errored(bound, str(error)) for bound in checks]
        return GuardResult(combined(results), results)

    async def acheck(self, answer: Any, /, **fields: Any) -> GuardResult:
        checks = self._checks(fields)
        if not any(bound.waits for bound in checks):
            return self.check(answer, **fields)
        import asyncio

        return await asyncio.wrap_future(self._submit(checks, answer, fields))

    def _submit(self, checks: list[BoundCheck], answer: Any, fields: dict[str, Any]) -> "Future[GuardResult]":
        """The processes of Python checks last from call to call, and so must the event loop that they belong to."""
        from llmreg.api.background import in_background

        return in_background(self._grade(checks, answer, fields))

    async def _grade(self, checks: list[BoundCheck], answer: Any, fields: dict[str, Any]) -> GuardResult:
        if self._process != os.getpid():
            self._own_functions()
        endpoints = [endpoint for bound in checks for endpoint in bound.needs.endpoints]
        # One that makes no calls is kept, since it takes longer to make than a Python check takes to run.
        is_local = all(bound.needs.functions or not bound.waits for bound in checks)
        broker = self._idle_broker if is_local else Broker(endpoints)
        broker.budget = Budget(float("inf"), firm=False)
        try:
            services = Services(self._suite.resources, Caller(broker, Meter()))
            results = await grade_all(checks, self._context(answer, fields), services)
        except SampleError as error:
            results = [errored(bound, str(error)) for bound in checks]
        except RunStopped as stop:
            raise UsageError(str(stop)) from None
        finally:
            await broker.close()
        return GuardResult(combined(results), results)

    def _own_functions(self) -> None:
        """Once in each process, since a fork cannot use its parent's workers. They end when the guard is dropped."""
        import weakref

        from llmreg.api.background import in_background

        self._process, self._idle_broker = os.getpid(), Broker()
        functions = self._folder.functions = FunctionPool(self._folder.folder, hurried=True)
        functions.log.redact = self._idle_broker.redact
        process = self._process

        def stop(wait: bool) -> None:
            if os.getpid() == process:
                stopped = in_background(functions.stop())
                if wait:
                    stopped.result()

        weakref.finalize(self, stop, wait=False).atexit = False
        atexit.register(stop, wait=True)

    def _checks(self, fields: dict[str, Any]) -> list[BoundCheck]:
        return self._fixed or bind_checks(self._suite.shared_checks, fields)

    def _context(self, answer: Any, fields: dict[str, Any]) -> Context:
        asked = Transcript("", [Message.of("user", str(fields.get("input", "")))], tools=self._target.tools or None)
        reply = read_answer(answer)
        transcript = with_reply(asked, reply, whole=True)
        transcript.latency, transcript.first_token = fields.get("latency"), fields.get("first_token")
        return Context(Case("live", fields), transcript, allow_cut_off=self._target.allow_cut_off, cost=reply.cost)
