"""Where the suite file, the baseline and the reports are."""

import glob
import os
import re
from pathlib import Path

from llmreg.core.errors import UsageError

REPORTS = Path("reports")
CURRENT = REPORTS / "current.json"
MONITORED = REPORTS / "monitor.json"
FINDINGS = REPORTS / "blame.json"
HISTORY = REPORTS / "history.jsonl"
PRINTED = REPORTS / "printed.log"
SUITE_FILES = (Path("test_suite.yaml"), Path("evals/test_suite.yaml"))
BASELINE = "baseline.json"
LABELS = "labels.jsonl"
_UP = "_up"  # stands for `..` in the folder of a suite file's reports


def default_suite_file() -> Path | None:
    return next((path for path in SUITE_FILES if path.is_file()), None)


def suite_file(config: Path | str | None) -> Path:
    if path := Path(config) if config else default_suite_file():
        return path
    fix = "Run 'llmreg init' to write one, or name yours with --config."
    raise UsageError("there is no test_suite.yaml or evals/test_suite.yaml here", fix)


def suite_files(config: Path | str) -> list[Path]:
    """The file of that name, or else those that match it as a glob."""
    if Path(config).exists() or not re.search(r"[*?[]", str(config)):
        return [Path(config)]
    if matches := sorted(Path(name) for name in glob.glob(str(config), recursive=True) if os.path.isfile(name)):
        return matches
    raise UsageError("no file matches this pattern", "It is taken from the working folder.", str(config))


def suite_id(suite: Path | str) -> str:
    """One spelling for all the ways to name a suite file: its path from the working folder."""
    path = Path(suite).parent.resolve() / Path(suite).name
    return Path(os.path.relpath(path) if path.drive == Path.cwd().drive else path).as_posix()


def is_default(suite: Path) -> bool:
    """Whether it is the file that a command takes without --config."""
    default = default_suite_file()
    return default is not None and suite_id(default) == suite_id(suite)


def report_folder(suite: Path) -> Path:
    """Where this file's last report is kept, whichever files are run after it."""
    parts = (_UP if part == ".." else part.strip(":/\\") for part in Path(suite_id(suite)).parts)
    return REPORTS.joinpath("suites", *parts)


def journal_folder(suite: Path) -> Path:
    return REPORTS if is_default(suite) else report_folder(suite)


def named_for(suite: Path, kind: str) -> Path:
    """`chat.baseline.json` for `chat.yaml`. Any other ending is kept, so that `chat.yml` gets another name."""
    return suite.with_name(f"{suite.name.removesuffix('.yaml')}.{kind}")


def may_be_sibling(suite: Path, path: Path) -> bool:
    is_stored = path.name.endswith((BASELINE, LABELS))
    return (
        path.parent == suite.parent
        and path != suite
        and path.suffix in (".yaml", ".yml", suite.suffix)
        and not is_stored
    )


def looks_like_suite(content: bytes) -> bool:
    """Without parsing, since it may be a large file of cases, or a suite file with a mistake in it."""
    return all(re.search(rb"""(?m)(?:^|[{,])\W*%b["']? *:""" % key, content) for key in (b"suites", b"targets"))


def siblings(suite: Path) -> list[Path]:
    """The other suite files in its folder."""
    paths = sorted(path for path in suite.parent.glob("*") if may_be_sibling(suite, path))
    return [
        path for path in paths if path.is_file() and os.access(path, os.R_OK) and looks_like_suite(path.read_bytes())
    ]


def takes_plain_names(suite: Path) -> bool:
    """Whether a new baseline or labels file needs no prefix."""
    return suite.name == SUITE_FILES[0].name or not siblings(suite)


def labels_file(suite: Path) -> Path:
    """Where new labels go."""
    own = named_for(suite, LABELS)
    return suite.with_name(LABELS) if not own.exists() and takes_plain_names(suite) else own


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
        if path.name == CURRENT.name and not config and (REPORTS / "suites").is_dir():
            raise UsageError(f"there is no {CURRENT}", "Each suite file keeps its own report; name one with --config.")
        command = "baseline" if "baseline" in path.name else "run"
        raise UsageError(f"there is no {' or '.join(map(str, places))}", f"'llmreg {command}' writes one.")
    return found[0]


def report_to_label(name: Path | None) -> Path | None:
    """Where only traces have been graded, their report needs no naming."""
    return MONITORED if name is None and MONITORED.exists() and not CURRENT.exists() else name
