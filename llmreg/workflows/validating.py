"""Checking a suite file and all that it names, without a call."""

import asyncio
import contextlib
from collections.abc import Iterator
from datetime import date
from pathlib import Path

from llmreg.baseline.ownership import baseline_file
from llmreg.baseline.reading import load_report
from llmreg.core.errors import UsageError
from llmreg.core.text import count, some
from llmreg.providers.catalogue import retirement_notice
from llmreg.results.latest import is_report_of, latest_report
from llmreg.runner.usercode import try_imports
from llmreg.suite.load import load_project
from llmreg.suite.project import Project, Suite


def validate_suite(path: Path, model: str | None) -> list[str]:
    """Lines that describe a valid file. An invalid one raises `UsageError`."""
    project = load_project(path, model)
    for suite in project.suites.values():
        suite.prepare()
        for target in suite.targets:
            target.prepare()
    lines = [f"{project.path} is valid."]
    if not asyncio.run(try_imports(project, list(project.jobs()))):
        lines.append("  An application calls a model as it is imported, so only a run can import all of it.")
    for suite in project.suites.values():
        lines.append(f"  {_outline(suite)}")
        lines += [f"    {note}" for note in dict.fromkeys((*suite.notes, *_missing_keys(suite)))]
    lines += [f"  {notice}" for notice in _captured_retirements(project, model)]
    return lines


def _outline(suite: Suite) -> str:
    targets = some([target.name for target in suite.targets], 8)
    outline = f"{suite.name}: {count(len(suite.cases), 'case')} on {targets}"
    if unchecked := [case.id for case, checks in suite.cases if not checks or case.lacks_expectation]:
        outline += f"; {len(unchecked):,} with no checks ({some(unchecked)})"
    if skipped := sum(len(case.skipped_checks) for case, _ in suite.cases):
        outline += f"; {count(skipped, 'check')} skipped for a blank value"
    return outline


def _missing_keys(suite: Suite) -> Iterator[str]:
    for endpoint in (*(target.endpoint for target in suite.targets), *suite.graders, suite.simulator):
        if endpoint and (variable := endpoint.missing_key()):
            yield f"{endpoint.name} will need {variable}, which is not set."


def _captured_retirements(project: Project, model: str | None) -> list[str]:
    """Only a run shows which models an application calls, so they are taken from the last one."""
    targets = [target for suite in project.suites.values() for target in suite.targets]
    if not any(target.endpoint and target.endpoint.captures for target in targets):
        return []
    said = {note for suite in project.suites.values() for note in suite.notes}
    notices = (retirement_notice(name, date.today()) for name in ([model] if model else _models_seen(project.path)))
    return [notice for notice in dict.fromkeys(notices) if notice and notice not in said]


def _models_seen(suite: Path) -> list[str]:
    with contextlib.suppress(UsageError):
        path = latest_report(None, suite)
        run = load_report(path).run
        if is_report_of(run.config, path, suite) and not (run.model or run.models):
            return [usage.name for usage in run.usage if usage.role == "target"]
    with contextlib.suppress(UsageError):
        setups = load_report(baseline_file(suite)).run.setups.values()
        return [name for targets in setups for setup in targets.values() for name in setup.served]
    return []
