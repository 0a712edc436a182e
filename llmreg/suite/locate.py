"""Where the suite file, the baseline and the reports are."""

from pathlib import Path

from llmreg.core.errors import UsageError

REPORTS = Path("reports")
CURRENT = REPORTS / "current.json"
MONITORED = REPORTS / "monitor.json"
FINDINGS = REPORTS / "blame.json"
HISTORY = REPORTS / "history.jsonl"
PRINTED = REPORTS / "printed.log"
SUITE_FILES = (Path("test_suite.yaml"), Path("evals/test_suite.yaml"))


def default_suite_file() -> Path | None:
    return next((path for path in SUITE_FILES if path.is_file()), None)


def suite_file(config: Path | str | None) -> Path:
    if path := Path(config) if config else default_suite_file():
        return path
    fix = "Run 'llmreg init' to write one, or name yours with --config."
    raise UsageError("there is no test_suite.yaml or evals/test_suite.yaml here", fix)


def baseline_file(suite: Path) -> Path:
    return suite.with_name("baseline.json")


def labels_file(suite: Path) -> Path:
    return suite.with_name("labels.jsonl")


def report_file(name: Path | str | None, config: Path | str | None = None) -> Path:
    """A bare name is looked for in the working folder, then in `reports/` and beside the suite file."""
    path = CURRENT if name is None else Path(name)
    places = [path]
    if str(name) == path.name and not path.exists():
        suite = Path(config) if config else default_suite_file()
        places = list(dict.fromkeys([REPORTS / path, *([suite.parent / path] if suite else [])]))
    found = [place for place in places if place.exists()]
    if len(found) > 1 and not found[0].samefile(found[1]):
        raise UsageError(f"'{name}' could be {found[0]} or {found[1]}", "Give its folder too.")
    if not found:
        command = "baseline" if "baseline" in path.name else "run"
        raise UsageError(f"there is no {' or '.join(map(str, places))}", f"'llmreg {command}' writes one.")
    return found[0]


def report_to_label(name: Path | None) -> Path | None:
    """Where only traces have been graded, their report needs no naming."""
    return MONITORED if name is None and MONITORED.exists() and not CURRENT.exists() else name
