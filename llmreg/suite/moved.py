"""Finding a suite file at a git ref. Moving or renaming it must make neither its rules nor its targets new."""

from pathlib import Path

from llmreg.core.commit import Commit
from llmreg.core.errors import UsageError
from llmreg.suite.locate import SUITE_FILES
from llmreg.suite.yamlfile import load_yaml, parse_yaml


def former_suite_file(commit: Commit, suite: Path) -> Path | None:
    """The same file, or else the one that is gone and shares the most names with it."""
    if suite.resolve() in commit.files:
        return suite.resolve()
    if not suite.is_file():
        return None
    suites, targets = _names_in(load_yaml(suite))
    candidates = [path for path in commit.deleted if path.suffix in (".yaml", ".yml", suite.suffix)]
    if suite in SUITE_FILES:  # a new file in one default place would hide the old one in the other
        candidates += [path.resolve() for path in SUITE_FILES if path.resolve() in commit.files]
    found = []
    for path in candidates:
        try:
            former_suites, former_targets = _names_in(parse_yaml(commit.read(path).decode("utf-8-sig"), path.name))
        except (UsageError, UnicodeDecodeError):  # some other program's file
            continue
        likeness = len(former_suites & suites), path.name == suite.name, len(former_targets & targets)
        if former_suites and any(likeness):
            found.append((likeness, path))
    return max(found)[1] if found else None


def _names_in(written: object) -> tuple[set[str], set[str]]:
    """Those of its suites and of its targets, if it is a suite file."""
    suites, targets = (written.get(key) if isinstance(written, dict) else None for key in ("suites", "targets"))
    if isinstance(suites, dict) and isinstance(targets, dict):
        return set(suites), set(targets)
    return set(), set()
