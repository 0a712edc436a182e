"""The diff of each file that changed, where git has the version that was tested before."""

import contextlib
import difflib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from llmreg.compare.changes import Change
from llmreg.core.errors import UsageError
from llmreg.core.files import read_bytes
from llmreg.core.text import count
from llmreg.results.record import Report, Setup
from llmreg.runner.file_parts import text_of
from llmreg.runner.parts import masked
from llmreg.runner.past_files import History, files_named

_SECRET_FILE = (
    r"(?i)(^|/)\.(env|netrc|npmrc|pypirc|pgpass|htpasswd|ssh|aws)|\.(env|pem|key|p12|pfx|tfvars|tfstate)$"
    r"|secret|credential|passw(or)?d|service.?account|(^|/)id_\w+$|(^|[\W_])(keys?|tokens?)([\W_]|$)"
)
# The search copies a file or folder once for each commit that it tries, so each of these is kept small.
_MOST_CHANGES, _MOST_FILES, _MOST_BYTES, _MOST_COMMITS = 10, 200, 2**20, 20
_MOST_LINES, _LONGEST_LINE, _CONTEXT_LINES = 60, 300, 2


def add_file_diffs(changes: list[Change], report: Report) -> None:
    """Recorded answers are left out, since the lists of cases show how they changed."""
    setups = (setup for targets in report.run.setups.values() for setup in targets.values())
    used = [setup for setup in setups if not setup.recorded]
    files = [change for change in changes if change.what.startswith("file ") and change.before and change.after]
    folder = Path(report.run.config).parent
    history = History(folder, _MOST_COMMITS)
    for change in files[:_MOST_CHANGES] if report.run.config else ():
        name = change.what.removeprefix("file ")
        if any(change.what in setup.facts for setup in used):
            then, now = (Setup({change.what: side}) for side in (change.before, change.after))
        elif any(name in (setup.observed or ()) for setup in used):
            then, now = (Setup({}, observed={name: side}) for side in (change.before, change.after))
        else:
            continue
        with contextlib.suppress(UsageError, OSError):  # the change is still named
            if _is_small(files_named(name, folder)):
                change.diff = _bounded(list(_diff_lines(history, then, now, folder)))


def _is_small(paths: list[Path]) -> bool:
    return len(paths) <= _MOST_FILES and sum(path.stat().st_size for path in paths) <= _MOST_BYTES


def _diff_lines(history: History, then: Setup, now: Setup, folder: Path) -> Iterator[str]:
    """Nothing unless both versions are found. The later one is on disk, if it has not been edited since the run."""
    (old, old_lost), (new, new_lost) = history.files_behind(then), history.files_behind(now)
    if old_lost or new_lost:
        return
    for path in sorted(old.keys() | new.keys()):
        on_disk = read_bytes(path) if path.is_file() else None
        before, after = old.get(path, on_disk), new.get(path, on_disk)
        if before != after:
            yield from _file_lines(Path(os.path.relpath(path, folder.resolve())).as_posix(), before, after)


def _file_lines(name: str, before: bytes | None, after: bytes | None) -> Iterator[str]:
    """A new file is only named: git may never have been meant to see it."""
    if before is None or after is None:
        yield f"@@ {name} was {'added' if before is None else 'deleted'}"
        return
    old, new = text_of(before), text_of(after)
    if old is None or new is None:
        yield f"@@ {name} changed; it is not text"
    elif re.search(_SECRET_FILE, name) or "PRIVATE KEY-----" in old + new:
        yield f"@@ {name} changed; it may hold secrets, so it is not shown"
    elif masked(old) == masked(new):
        yield f"@@ {name} changed only in a key or in its line ends"
    else:
        if old.endswith("\n") and new.endswith("\n"):  # else the final line end is a part of the change
            old, new = old[:-1], new[:-1]
        lines = difflib.unified_diff(masked(old).split("\n"), masked(new).split("\n"), n=_CONTEXT_LINES, lineterm="")
        for line in list(lines)[2:]:  # without the two lines that would name the files
            hunk = re.match(r"@@ -\S+ \+(\d+)", line)
            yield f"@@ {name}, line {hunk[1]}" if hunk else line


def _bounded(lines: list[str]) -> str:
    shown = [line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]} ..." for line in lines[:_MOST_LINES]]
    if len(lines) > _MOST_LINES:
        shown.append(f"@@ and {count(len(lines) - _MOST_LINES, 'more line')}")
    return "\n".join(shown)
