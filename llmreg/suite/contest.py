"""`--model OLD --model NEW`: a suite file with a target for each model."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from llmreg.core.errors import UsageError
from llmreg.suite.load import load_project
from llmreg.suite.project import Project
from llmreg.targets.base import Target


def load_contest(path: Path, models: Sequence[str], mapping: object = None) -> Project:
    """The target `bot` becomes `bot/OLD` and `bot/NEW`. One whose model cannot be replaced is left out."""
    if len(set(models)) < len(models) or not all(models):
        raise UsageError("--model needs a different model each time", "Name the one in use first, then the others.")
    first = load_project(path, models[0], mapping=mapping)
    projects = [first, *(load_project(path, model, folder=first.folder, mapping=mapping) for model in models[1:])]
    for project, model in zip(projects, models, strict=True):
        for target in {target for suite in project.suites.values() for target in suite.targets}:
            target.name = f"{target.name}/{model}"
    suites = {}
    for name, suite in first.suites.items():
        versions = [project.suites[name] for project in projects]
        targets: list[Target] = []
        for rivals in zip(*(version.targets for version in versions), strict=True):
            if "model" in rivals[0].setup:
                targets += rivals
        notes = [note for version in versions for note in version.notes]
        if len(targets) < len(suite.targets) * len(models):
            notes.append(f"The targets of {name} whose model cannot be replaced were not run.")
        if targets:
            suites[name] = replace(suite, targets=targets, notes=notes, scoring=replace(suite.scoring, reference=None))
    if not suites:
        raise UsageError(
            "no suite uses a target whose model can be replaced",
            "Give a suite a target with 'model:', or a Python or command target with 'capture: true'.",
            str(path),
        )
    return replace(first, suites=suites)
