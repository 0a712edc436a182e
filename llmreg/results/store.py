"""Reading reports and baselines, from files and from git."""

from pathlib import Path

import msgspec

from llmreg.core.errors import UsageError
from llmreg.core.files import read_bytes
from llmreg.results.baseline import BaselineFile, as_report
from llmreg.results.record import FORMAT, BaselineSource, Removal, Report, Result
from llmreg.suite.locate import baseline_file, report_file
from llmreg.suite.project import Key

MAX_REPORT_BYTES = 2 * 2**30


class _Heading(msgspec.Struct):
    format: int
    kind: str = "report"


def load_report(path: Path) -> Report:
    """A report or a baseline."""
    return _decode(read_bytes(path, MAX_REPORT_BYTES), str(path))


def _decode(data: bytes, name: str) -> Report:
    data = data.removeprefix(b"\xef\xbb\xbf")
    try:
        heading = msgspec.json.decode(data, type=_Heading)
        if heading.format > FORMAT:
            cause = f"it is in format {heading.format}, and this llmreg reads up to {FORMAT}"
            raise UsageError(cause, "Upgrade llmreg.", name)
        if heading.kind == "baseline":
            report = as_report(msgspec.json.decode(data, type=BaselineFile))
        else:
            report = msgspec.json.decode(data, type=Report)
    except (ValueError, RecursionError) as error:
        if (conflict := data.find(b"\n<<<<<<< ")) >= 0:
            line = data.count(b"\n", 0, conflict) + 2
            raise UsageError("it has an unresolved merge conflict", "Resolve it.", f"{name}:{line}") from None
        fix = "Restore it from version control, or delete it and make it again with 'llmreg run' or 'llmreg baseline'."
        raise UsageError(f"not a whole llmreg report or baseline: {error}", fix, name) from None
    if len({result.key for result in report.results}) < len(report.results) or not all(
        r.samples for r in report.results
    ):
        raise UsageError("a case in it is listed twice or has no samples", "Restore it from version control.", name)
    return report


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
    committed, own = _from_git(path, source.ref), load_report(path) if path.exists() else None
    return _overlay(committed, own) if committed and own else committed or own


def git(*arguments: str, folder: Path | None = None) -> bytes | None:
    """What git prints, or None if it fails."""
    import subprocess

    try:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=False)
    except OSError:
        return None
    return None if done.returncode else done.stdout


def _from_git(path: Path, ref: str) -> Report | None:
    commit = git("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}", folder=path.parent)
    if commit is None:
        raise UsageError(f"git does not know '{ref}' here", "Fetch it first, for example with 'git fetch origin main'.")
    name = commit.decode().strip()
    if git("ls-tree", name, "--", path.name, folder=path.parent) == b"":
        return None
    if (data := git("show", f"{name}:./{path.name}", folder=path.parent)) is None:
        raise UsageError(f"git cannot read {path} at '{ref}'", "Fetch it again.")
    return _decode(data, f"{ref}:{path}")


def _overlay(committed: Report, own: Report) -> Report:
    """The branch's entries count only for new cases, and where they record a newer reason."""
    entries: dict[Key, Result | Removal] = {(r.suite, r.case, r.target): r for r in committed.run.removals}
    entries |= {result.key: result for result in committed.results}
    names = {(result.suite, result.target) for result in committed.results}
    cases = {(result.suite, result.case) for result in committed.results}
    candidates: list[Result | Removal] = [*own.run.removals, *own.results]
    for entry in candidates:
        key = entry.suite, entry.case, entry.target
        old = entries.get(key)
        explained = entry.accepted and not (old and old.accepted and old.accepted.at >= entry.accepted.at)
        # A known case under a new target name is no new case: renaming must not reset its record.
        is_new = not isinstance(old, Result) and ((entry.suite, entry.target) in names or key[:2] not in cases)
        if explained or (is_new and isinstance(entry, Result) and old is None):
            entries[key] = entry
    for suite, targets in own.run.setups.items():
        committed.run.setups[suite] = targets | committed.run.setups.get(suite, {})
    return Report(committed.run, [entry for entry in entries.values() if isinstance(entry, Result)])
