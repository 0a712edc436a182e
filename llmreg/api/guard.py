"""A suite's checks, applied to one live answer."""

from pathlib import Path
from typing import Any, NamedTuple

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
from llmreg.suite.load import load_project
from llmreg.suite.project import Suite
from llmreg.targets.answers import read_answer
from llmreg.targets.replies import with_reply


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
            from llmreg.api.blocking import run_blocking

            return run_blocking(self.acheck(answer, **fields))
        try:
            results = grade_plain(checks, self._context(answer, fields))
        except SampleError as error:
            results = [errored(bound, str(error)) for bound in checks]
        return GuardResult(combined(results), results)

    async def acheck(self, answer: Any, /, **fields: Any) -> GuardResult:
        checks = self._checks(fields)
        if not any(bound.waits for bound in checks):
            return self.check(answer, **fields)
        broker = Broker(endpoint for bound in checks for endpoint in bound.needs.endpoints)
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

    def _checks(self, fields: dict[str, Any]) -> list[BoundCheck]:
        return self._fixed or bind_checks(self._suite.shared_checks, fields)

    def _context(self, answer: Any, fields: dict[str, Any]) -> Context:
        asked = Transcript("", [Message.of("user", str(fields.get("input", "")))], tools=self._target.tools or None)
        transcript = with_reply(asked, read_answer(answer), whole=True)
        transcript.latency, transcript.first_token = fields.get("latency"), fields.get("first_token")
        return Context(Case("live", fields), transcript, allow_cut_off=self._target.allow_cut_off)
