"""The baseline that a run is held to, from a file or from git."""

import os
from pathlib import Path

from llmreg.baseline.overlay import overlay
from llmreg.baseline.reading import decode_report, load_report
from llmreg.core.errors import UsageError
from llmreg.core.git import git
from llmreg.results.record import BaselineSource, Report
from llmreg.suite.locate import baseline_file, report_file


def find_baseline(suite: Path | None, path: Path | str | None, ref: str | None) -> BaselineSource | None:
    """The one that is named, or else the one beside the suite file. With `ref`, it need not be on disk."""
    default = baseline_file(suite or Path("test_suite.yaml"))
    if path and not (ref and str(path) == default.name):
        return BaselineSource((Path(path) if ref else report_file(path, suite)).as_posix(), ref, named=True)
    return BaselineSource(default.as_posix(), ref) if ref or default.exists() else None


def load_baseline(source: BaselineSource | None) -> Report | None:
    if source is None:
        return None
    path = Path(source.path)
    if source.ref is None:
        return load_report(path)
    own = load_report(path) if path.exists() else None
    committed = _from_git(path, source.ref, own)
    return overlay(committed, own) if committed and own else committed or own


def _from_git(path: Path, ref: str, own: Report | None) -> Report | None:
    found = git("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}", folder=path.parent)
    if found is None:
        raise UsageError(f"git does not know '{ref}' here", "Fetch it first, for example with 'git fetch origin main'.")
    commit = found.decode().strip()

    def read(name: str) -> Report:
        if (data := git("show", f"{commit}:{name}", folder=path.parent)) is None:
            raise UsageError(f"git cannot read {name} at '{ref}'", "Fetch it again.")
        return decode_report(data, f"{ref}:{name}")

    if git("ls-tree", commit, "--", path.name, folder=path.parent) != b"":
        return read(f"./{path.name}")
    if own is None:
        return None
    # The suite may have moved. Then its baseline is one that the branch lacks and that has some of its cases.
    deleted = ("diff", "-z", "--name-only", "--no-renames", "--no-relative", "--diff-filter=D", commit)
    names = os.fsdecode(git(*deleted, "--", f":(top,glob)**/{path.name}", folder=path.parent) or b"").split("\0")
    cases = {result.case for result in own.results}
    return next((old for old in map(read, filter(None, names)) if any(r.case in cases for r in old.results)), None)
