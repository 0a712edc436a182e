"""Asking git."""

import os
from pathlib import Path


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


def current_commit(suite: Path) -> tuple[str, bool]:
    """The commit, and whether tracked files differ from it."""
    folder = suite.resolve().parent
    if not any((each / ".git").exists() for each in (folder, *folder.parents)):
        return "", False
    described = git("describe", "--always", "--dirty", "--abbrev=64", "--exclude=*", folder=folder) or b""
    commit, _, dirty = described.decode().strip().partition("-")
    return commit, bool(dirty)
