"""A suite's checks, applied to one live answer."""

import inspect
from pathlib import Path
from typing import Any, NamedTuple

from llmreg.checks.base import Context
from llmreg.checks.custom import Python
from llmreg.checks.grading import BoundCheck, grade_all, grade_now
from llmreg.core.errors import RunStopped, UsageError
from llmreg.core.types import Case, CheckResult, Message, Status, Transcript, combined
from llmreg.providers.broker import Broker
from llmreg.providers.budget import Budget
from llmreg.providers.meter import Meter
from llmreg.suite.checklist import bind_checks
from llmreg.suite.load import load_project
from llmreg.suite.project import Suite
from llmreg.targets.answers import absorb, read_answer
from llmreg.targets.base import Chat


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
        self._idle_broker = Broker()
        self._tools = getattr(suite.targets[0], "tools", None) or None
        self._fixed = (
            bind_checks(suite.shared_checks, {}) if all(entry.is_fixed for entry in suite.shared_checks) else None
        )

    @classmethod
    def from_suite(cls, path: Path | str, suite: str) -> "Guard":
        """Take the checks that the suite applies to every case. Its cases are not read."""
        return cls(load_project(Path(path), only_suite=suite).suites[suite])

    def check(self, answer: Any, /, **fields: Any) -> GuardResult:
        """`answer` is what a Python target would return; `fields` are the case's, such as `input`."""
        checks, context = self._prepare(answer, fields)
        if any(bound.check.waits and not self._is_plain_function(bound) for bound in checks):
            from llmreg.api.blocking import run_blocking

            return run_blocking(self.acheck(answer, **fields))
        results = [grade_now(bound, context) for bound in checks]
        return GuardResult(combined(results), results)

    async def acheck(self, answer: Any, /, **fields: Any) -> GuardResult:
        checks, context = self._prepare(answer, fields)
        if any(bound.check.waits for bound in checks):
            context.broker = Broker(e for bound in checks for e in bound.check.endpoints(context.setting))
            context.broker.budget = Budget(float("inf"), firm=False)
        try:
            results = await grade_all(checks, context)
        except RunStopped as stop:
            raise UsageError(str(stop)) from None
        finally:
            await context.broker.close()
        return GuardResult(combined(results), results)

    def _is_plain_function(self, bound: BoundCheck) -> bool:
        load = self._suite.setting.workspace.function
        return isinstance(bound.check, Python) and not inspect.iscoroutinefunction(load(bound.check.value))

    def _prepare(self, answer: Any, fields: dict[str, Any]) -> tuple[list[BoundCheck], Context]:
        case, meter = Case("live", fields), Meter()
        transcript = Transcript("", [Message("user", str(fields.get("input", "")))], tools=self._tools)
        transcript.latency = fields.get("latency")
        absorb(Chat(case, transcript, meter, self._idle_broker, prompted=False), read_answer(answer), whole=True)
        checks = self._fixed or bind_checks(self._suite.shared_checks, fields)
        return checks, Context(case, transcript, self._suite.setting, meter, self._idle_broker)
