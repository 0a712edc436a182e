"""Saving incidents, and rows of a production log, as permanent cases."""

import random
import re
from pathlib import Path
from typing import Any

from llmreg.core import pii
from llmreg.core.convert import plain
from llmreg.core.errors import SampleError, UsageError, unknown
from llmreg.core.files import write_atomic
from llmreg.core.locking import locked
from llmreg.core.text import as_text, digest
from llmreg.formats.reading import read_messages
from llmreg.suite.append import edits_to_add
from llmreg.suite.load import load_project
from llmreg.suite.project import Project, Suite
from llmreg.suite.rows import read_rows

_INPUT_KEYS = ("input", "question", "query", "prompt", "message")


def choose_suite(project: Project, name: str | None) -> Suite:
    if name is None and len(project.suites) > 1:
        raise UsageError("the file has several suites", f"Name one with --suite: {', '.join(project.suites)}.")
    if name is not None and name not in project.suites:
        raise unknown("suite", name, project.suites)
    return project.suites[name or next(iter(project.suites))]


def _gist(text: str) -> str:
    return " ".join(text.casefold().split())


def _question(fields: dict[str, Any]) -> tuple[str, str]:
    return _gist(as_text(fields.get("input"))), as_text(fields.get("context"))


def _input_of(row: dict[str, Any], field: str | None) -> str:
    """Nothing, for the other events that a log holds."""
    text = as_text(next((row[key] for key in ([field] if field else _INPUT_KEYS) if row.get(key)), None))
    if text or field:
        return text
    try:
        return next((each.content for each in read_messages(plain(row.get("messages"))) if each.role == "user"), "")
    except SampleError:
        return ""


def sample_log(path: Path, suite: Suite, field: str | None, size: int, seed: int) -> list[dict[str, Any]]:
    """A seeded sample of the inputs that the suite does not have yet, with contact details masked."""
    seen, found = {_gist(as_text(case.fields.get("input"))) for case, _ in suite.cases}, []
    rows = read_rows(path, _INPUT_KEYS)
    inputs = [_input_of(row, field) for _, row in rows]
    if rows and not any(inputs):
        where = f"{path}:{rows[0][0]}"
        if field:
            raise unknown("field", field, rows[0][1], where)
        raise UsageError(
            f"no row has {', '.join(_INPUT_KEYS)} or a user message", "Name its field with --field.", where
        )
    for (_, row), text in zip(rows, inputs, strict=True):
        text = pii.mask(text)
        if text.strip() and _gist(text) not in seen:
            seen.add(_gist(text))
            found.append(
                {"input": text} | ({"context": pii.mask(as_text(row["context"]))} if row.get("context") else {})
            )
    if not found:
        raise UsageError("every input in the log is a case already", where=str(path))
    return random.Random(seed).sample(found, min(size, len(found)))


def add_cases(project: Project, suite: Suite, cases: list[dict[str, Any]]) -> tuple[list[Path], Suite]:
    """The files that changed, and the suite as it now loads. If it does not load, they are put back."""
    unnamed = [case for case in cases if not (case.get("id") or case.get("vars"))]
    _complete(cases, suite)
    with locked(project.path, *edits_to_add(project.path, suite.name, cases)):
        project = load_project(project.path)  # another command may have added cases since it was read
        suite = choose_suite(project, suite.name)
        _refuse_repeats(unnamed, suite)
        return _write_cases(project, suite, cases)


def _refuse_repeats(cases: list[dict[str, Any]], suite: Suite) -> None:
    known = {_question(case.fields): case for case, _ in suite.cases}
    for case in cases:
        if twin := known.get(_question(case)):
            raise UsageError(
                f"the case '{twin.id}' already has this input", "Edit it, or give --id to add another.", twin.where
            )


def _complete(cases: list[dict[str, Any]], suite: Suite) -> None:
    judged = any(entry.options.get("preset") == "matches_expected" for entry in suite.shared_checks)
    for index, case in enumerate(cases):
        slug = "-".join(re.findall(r"\w+", case["input"].casefold())[:8])[:50]
        cases[index] = case = {"id": case.get("id") or f"{slug}-{digest(case['input'], 2)}".lstrip("-")} | case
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
