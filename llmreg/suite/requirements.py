"""Whether the packages that are installed for the working tree can stand for those of an old version."""

import json
import os
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path

from llmreg.core.checkout import Checkout

_LISTS = (
    r"(requirements|constraints)[\w.-]*\.txt|(uv|poetry|pdm|Pipfile|yarn|bun)\.lock|package(-lock)?\.json"
    r"|pnpm-lock\.yaml|pyproject\.toml"
)


def changed_requirements(checkout: Checkout, folders: Iterable[Path]) -> list[str]:
    """The lists of packages, in these folders of the copy or above, that have lost or changed an entry since.

    Old code runs with today's packages, so what an upgrade broke would seem to fail on the old version too.
    """
    above = {each for folder in folders for each in (folder, *folder.parents) if each.is_relative_to(checkout.root)}
    names = (
        (folder / name).relative_to(checkout.root)
        for folder in sorted(above)
        for name in sorted(os.listdir(folder))
        if re.fullmatch(_LISTS, name) and not (folder / name).is_symlink()
    )
    return [name.as_posix() for name in names if not _entries(checkout.root / name) <= _entries(checkout.top / name)]


def _entries(path: Path) -> set[str]:
    text = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
    try:
        if path.name == "pyproject.toml":
            written = tomllib.loads(text)
            of_poetry = written.get("tool", {}).get("poetry", {}).get("dependencies", {})
            return set(map(str, (*written.get("project", {}).get("dependencies", ()), *of_poetry.items())))
        if path.name == "package.json":
            return set(map(str, json.loads(text).get("dependencies", {}).items()))
    except (ValueError, AttributeError, TypeError):
        return {text}
    # A lock file's entries end with a comma unless they come last.
    return {line.strip().removesuffix(",") for line in text.splitlines() if not re.match(r"\s*(#|$)", line)}
