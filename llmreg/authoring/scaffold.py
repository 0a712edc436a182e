"""Putting the starter files into a project, without overwriting anything."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from llmreg.authoring.starter import IGNORED, Starter
from llmreg.core.errors import UsageError
from llmreg.core.files import read_text, write_atomic
from llmreg.suite.load import load_project
from llmreg.suite.locate import default_suite_file

FOLDER = Path("evals")
_GITIGNORE = Path(".gitignore")


def set_up_project(starter: Starter) -> Iterator[str]:
    """Does each step as it is asked for the line that reports it."""
    existing = default_suite_file()
    notes = [] if existing else try_out(starter)
    if existing:
        starter.has_smoke_cases = _has_smoke_cases(existing)
    for path, text in starter.files(existing.parent if existing else FOLDER).items():
        is_unused_prompt = existing is not None and path.suffix == ".md"
        if path.exists():
            yield f"kept   {path}"
        elif not is_unused_prompt:
            write_atomic(path, text)
            yield f"wrote  {path}"
    yield from add_ignore_rules()
    if existing:
        yield f"\n{existing} was already there, and is unchanged. Next:"
        yield from _numbered(_steps_for_own_suite(starter))
        return
    if starter.sheet:
        yield "\n" + starter.sheet.summary(has_judge=bool(starter.judge))
    yield from notes
    yield f"\nThe suite tests {starter.model}. Next:"
    yield from _numbered(_next_steps(starter))


def _numbered(steps: Iterator[str]) -> Iterator[str]:
    for number, step in enumerate(steps, 1):
        yield f"  {number}. {step}"


def _has_smoke_cases(suite_file: Path) -> bool:
    """A workflow that asks for a tag which no case has would fail every pull request."""
    try:
        return any("smoke" in job.case.tags for job in load_project(suite_file).jobs())
    except UsageError:
        return False


def try_out(starter: Starter) -> list[str]:
    """Load the suite from a scratch folder beside its own, where its paths lead to the same files. Gives its notes."""
    with tempfile.TemporaryDirectory(prefix=".llmreg-init-", dir=".") as scratch:
        folder = Path(Path(scratch).name)
        detour = f"{folder / '..'}{os.sep}"
        for path, text in starter.files(folder).items():
            if path.is_relative_to(folder):
                write_atomic(path, text)
        try:
            project = load_project(folder / "test_suite.yaml")
        except UsageError as error:
            where = "" if error.where.startswith(str(folder)) else error.where.removeprefix(detour)
            cause = error.cause.replace(str(folder), str(FOLDER))
            raise UsageError(f"nothing was written: {cause}", error.fix, where) from None
    return [note.replace(detour, "") for suite in project.suites.values() for note in suite.notes]


def add_ignore_rules() -> Iterator[str]:
    rules = read_text(_GITIGNORE) if _GITIGNORE.exists() else ""
    missing = [rule for rule in IGNORED if rule not in rules.split()]
    if missing:
        with _GITIGNORE.open("a", encoding="utf-8") as file:
            if rules and not rules.endswith("\n"):
                file.write("\n")
            file.writelines(f"{rule}\n" for rule in missing)
        yield f"added  {', '.join(missing)} to {_GITIGNORE}"


def _next_steps(starter: Starter) -> Iterator[str]:
    if starter.lacks_key:
        yield f"Put {starter.keys[0]}=... in .env, or name another model in evals/test_suite.yaml."
    yield "Put your own prompt in evals/prompts/system.md."
    yield "llmreg run, to see today's answers graded."
    yield "llmreg baseline, and commit evals/baseline.json. From then on, llmreg run catches regressions."
    if starter.is_local:
        yield "GitHub cannot reach this machine: have the workflow start the model's server, or delete it."


def _steps_for_own_suite(starter: Starter) -> Iterator[str]:
    yield "llmreg run, to see today's answers graded. Then commit."
    yield "After an edit, llmreg run --against HEAD shows what it broke."
    yield "llmreg baseline, and commit baseline.json, for the workflow's nightly run to compare with."
    yield f"Before you push, see that the workflow has: {'; '.join(starter.workflow_needs())}."
