"""Saving incidents and traces as permanent cases."""

import re
from pathlib import Path
from typing import Any

from llmreg.core.case import Case
from llmreg.core.errors import UsageError
from llmreg.core.files import write_atomic
from llmreg.core.locking import locked
from llmreg.core.text import as_text, digest
from llmreg.suite.append import edits_to_add
from llmreg.suite.load import load_project
from llmreg.suite.project import Project, Suite


def said_in(case: dict[str, Any]) -> str:
    """All that the user says in a case as it is written."""
    return "\n".join(case.get("turns", ())) or as_text(case.get("input"))


def as_written(case: Case) -> dict[str, Any]:
    return case.fields | {"turns": case.turns}


def gist(case: dict[str, Any]) -> str:
    return " ".join(said_in(case).casefold().split())


def _question(case: dict[str, Any]) -> tuple[str, str]:
    return gist(case), as_text(case.get("context"))


def add_cases(project: Project, suite: Suite, cases: list[dict[str, Any]]) -> tuple[list[Path], Suite]:
    """The files that changed, and the suite as it now loads. If it does not load, they are put back."""
    unnamed = [case for case in cases if not (case.get("id") or case.get("vars"))]
    _complete(cases, suite)
    with locked(project.path, *edits_to_add(project.path, suite.name, cases)):
        project = load_project(project.path)  # another command may have added cases since it was read
        suite = project.only_suite(suite.name)
        _refuse_repeats(unnamed, suite)
        return _write_cases(project, suite, cases)


def _refuse_repeats(cases: list[dict[str, Any]], suite: Suite) -> None:
    known = {_question(as_written(case)): case for case, _ in suite.cases}
    for case in cases:
        if twin := known.get(_question(case)):
            raise UsageError(
                f"the case '{twin.id}' already has this input", "Edit it, or give --id to add another.", twin.where
            )


def _complete(cases: list[dict[str, Any]], suite: Suite) -> None:
    judged = any(entry.options.get("preset") == "matches_expected" for entry in suite.shared_checks)
    for index, case in enumerate(cases):
        slug = "-".join(re.findall(r"\w+", said_in(case).casefold())[:8])[:50]
        cases[index] = case = {"id": case.get("id") or f"{slug}-{digest(said_in(case), 2)}".lstrip("-")} | case
        if case.get("expected") and suite.resources.judges and not judged:
            case["checks"] = [*case.get("checks", ()), {"judge": {"preset": "matches_expected"}}]
        if not case.get("expected") and any("expected" in first.fields for first, _ in suite.cases[:1]):
            case["expected"] = ""  # a blank skips the suite's checks that need it


def _write_cases(project: Project, suite: Suite, cases: list[dict[str, Any]]) -> tuple[list[Path], Suite]:
    edits = edits_to_add(project.path, suite.name, cases)
    originals = {path: path.read_bytes() if path.exists() else None for path in edits}
    try:
        for path, text in edits.items():
            write_atomic(path, text)
        reloaded = load_project(project.path).suites[suite.name]
        if len(reloaded.cases) < len(suite.cases) + len(cases):
            raise UsageError("the new cases did not land in the suite", "Add them by hand.")
    except BaseException as error:
        for path, content in originals.items():
            if content is None:
                path.unlink(missing_ok=True)
            else:
                write_atomic(path, content)
        if isinstance(error, UsageError):
            raise UsageError(f"nothing was added: {error.cause}", error.fix) from None
        raise
    return list(edits), reloaded
