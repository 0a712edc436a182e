"""The baseline that a run is held to, from a file or from git."""

import os
from collections import Counter
from pathlib import Path

from msgspec.structs import replace

from llmreg.core.errors import UsageError
from llmreg.results.record import BaselineSource, Removal, Report, Result
from llmreg.results.store import decode_report, load_report
from llmreg.results.summary import mean
from llmreg.suite.project import Key


def load_baseline(source: BaselineSource | None) -> Report | None:
    if source is None:
        return None
    path = Path(source.path)
    if source.ref is None:
        return load_report(path)
    own = load_report(path) if path.exists() else None
    committed = _from_git(path, source.ref, own)
    return _overlay(committed, own) if committed and own else committed or own


def git(*arguments: str, folder: Path | None = None) -> bytes | None:
    """What git prints, or None if it fails."""
    import subprocess

    # Git sets these for a hook, and with them it would take `folder` for the top of the work tree.
    variables = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, env=variables, capture_output=True, check=False)
    except OSError:
        return None
    return None if done.returncode else done.stdout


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


def _overlay(committed: Report, own: Report) -> Report:
    """The branch's entries count only for new cases, where they raise the bar, and where they record a newer reason."""
    entries: dict[Key, Result | Removal] = {(r.suite, r.case, r.target): r for r in committed.run.removals}
    entries |= {result.key: result for result in committed.results}
    names = {(result.suite, result.target) for result in committed.results}
    cases = {(result.suite, result.case) for result in committed.results}
    own_keys = {result.key for result in own.results}
    unnamed = {(r.suite, r.input) for r in committed.results if not r.has_own_id and r.key not in own_keys}
    for entry in _under_committed_names(own, names):
        key = entry.suite, entry.case, entry.target
        old = entries.get(key)
        explained = entry.accepted and not (old and old.accepted and old.accepted.at >= entry.accepted.at)
        # A known case under a new target name is no new case: renaming must not reset its record.
        is_new = old is None and ((entry.suite, entry.target) in names or key[:2] not in cases)
        is_new &= (entry.suite, getattr(entry, "input", None)) not in unnamed  # nor is one that gained an id
        stricter = isinstance(entry, Result) and isinstance(old, Result) and _raises_bar(entry, old)
        if explained or stricter or (is_new and isinstance(entry, Result)):
            entries[key] = entry
    for suite, targets in own.run.setups.items():
        committed.run.setups[suite] = targets | committed.run.setups.get(suite, {})
    return Report(committed.run, [entry for entry in entries.values() if isinstance(entry, Result)])


def _under_committed_names(own: Report, committed: set[tuple[str, str]]) -> list[Result | Removal]:
    """The branch's entries. Where a suite's only target was renamed, they take its old name, and so pair as one."""
    mine = {(result.suite, result.target) for result in own.results}
    sizes = Counter(suite for suite, _ in (*mine, *committed))
    former = {suite: target for suite, target in committed - mine if sizes[suite] == 2 and suite in dict(mine)}
    results = [replace(result, target=former.get(result.suite, result.target)) for result in own.results]
    keys = {result.key for result in results}
    return [*(each for each in own.run.removals if (each.suite, each.case, each.target) not in keys), *results]


def _raises_bar(new: Result, old: Result) -> bool:
    """Whether an entry adds a check or locks in a fix, and is in no way weaker."""
    if new.expects == old.expects and (new.status != "pass" or old.status != "fail"):
        return False
    keeps_expectations = old.expects.items() <= new.expects.items() and old.expected in ("", new.expected)
    # The answer itself is the bar for `not_worse`, and it always passes against itself.
    sets_own_bar = any(definition.startswith('{"not_worse"') for definition in old.expects.values())
    if not keeps_expectations or sets_own_bar or len(new.planned) < len(old.planned):
        return False

    def figures(result: Result) -> list[float]:
        rows = [[check for check in sample.checks if check.name in old.expects] for sample in result.planned]
        columns = [[check for row in rows for check in row if check.name == name] for name in old.expects]
        shares = [mean(all(check.status == "pass" for check in row) for row in rows)]
        shares += [mean(check.status == "pass" for check in column) for column in columns]
        return [share or 0 for share in (*shares, *(mean(check.score or 0 for check in column) for column in columns))]

    return all(now >= then for now, then in zip(figures(new), figures(old), strict=True))
