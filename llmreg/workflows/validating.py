"""Checking a suite file and all that it names, without a call."""

import asyncio
from collections.abc import Iterator
from pathlib import Path

from llmreg.core.text import count, some
from llmreg.runner.usercode import try_imports
from llmreg.suite.load import load_project
from llmreg.suite.project import Suite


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
