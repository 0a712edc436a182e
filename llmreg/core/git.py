"""Asking git."""

import os
from pathlib import Path

from llmreg.core.errors import UsageError

# Git sets these for a hook. With them it would take `folder` for the top, and use one index for every repository.
_OF_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
_LEAVING_THE_INDEX_ALONE = ("--no-optional-locks", "-c", "diff.autoRefreshIndex=false")
_NO_COMMIT_YET = "(initial)"


def git(
    *arguments: str, folder: Path | None = None, variables: dict[str, str] | None = None, given: bytes = b""
) -> bytes | None:
    """What git prints, or None if it fails. `given` is its standard input."""
    import subprocess

    environment = {name: value for name, value in os.environ.items() if name not in _OF_A_HOOK} | (variables or {})
    try:
        done = subprocess.run(
            ["git", *_LEAVING_THE_INDEX_ALONE, *arguments],
            cwd=folder,
            env=environment,
            input=given,
            capture_output=True,
            check=False,
        )
    except OSError:
        return None
    return None if done.returncode else done.stdout


def git_text(*arguments: str, folder: Path) -> str:
    """One line, or nothing if git fails."""
    return os.fsdecode(git(*arguments, folder=folder) or b"").removesuffix("\n")


def git_names(*arguments: str, folder: Path, variables: dict[str, str] | None = None) -> list[str]:
    """What a command with `-z` lists. A failure is raised, since an empty list would mean something."""
    listed = git(*arguments, folder=folder, variables=variables)
    if listed is None:
        raise UsageError(f"git cannot list the files of {folder}", "Check that 'git status' works there.")
    return [name for name in os.fsdecode(listed).split("\0") if name]


def commit_of(ref: str, folder: Path) -> str:
    if commit := git_text("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}", folder=folder):
        return commit
    if git("rev-parse", "--git-dir", folder=folder) is None:
        cause = f"git does not know '{ref}' here: {folder.absolute()} is in no repository"
        raise UsageError(cause, "Install git and commit the suite first.")
    if not git_text("rev-list", "--all", "--max-count=1", folder=folder):
        cause = f"git does not know '{ref}' here: the repository has no commit yet"
        raise UsageError(cause, "Commit the version that works, then make your edits and compare.")
    raise UsageError(f"git does not know '{ref}' here", "Fetch it first, for example with 'git fetch origin main'.")


def current_commit(suite: Path) -> tuple[str, bool]:
    """The commit, and whether tracked files differ from it."""
    folder = suite.resolve().parent
    if not any((each / ".git").exists() for each in (folder, *folder.parents)):
        return "", False
    asked = ("status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--untracked-files=no", "--no-renames")
    lines = git_text(*asked, folder=folder).splitlines()
    commit = next((line.split()[-1] for line in lines if line.startswith("# branch.oid ")), _NO_COMMIT_YET)
    if commit == _NO_COMMIT_YET:
        return "", False
    return commit, any(not line.startswith("#") for line in lines)
