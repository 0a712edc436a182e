"""Hashes of the files that user code was seen to use, each under its name from the suite file's folder."""

import hashlib
import os
from pathlib import Path

from llmreg.core.text import digest

Hashes = dict[str, str]  # a folder's name ends with "/"

ABSENT = "absent"  # a file that was looked for in vain counts too: creating it is a change
_TEXT_UP_TO = 16 * 2**20
_LENGTH = 16
# Tools and runs leave these in a folder.
_NOT_LISTED = frozenset({"__pycache__", "reports"})
_STORED = ("baseline.json", "labels.jsonl")  # how the names of a suite file's own end


def file_hash(path: Path) -> str:
    """The same whichever line ends git checked the file out with."""
    with path.open("rb") as file:
        if path.stat().st_size > _TEXT_UP_TO:
            return hashlib.file_digest(file, "sha256").hexdigest()
        return hashlib.sha256(file.read().replace(b"\r\n", b"\n")).hexdigest()


def current_hash(folder: Path, name: str) -> str:
    """Of a file's content, or of the names in a folder."""
    path = folder / name
    try:
        if name.endswith("/"):
            listed = (each for each in os.listdir(path) if not each.startswith(".") and each not in _NOT_LISTED)
            listed = (each for each in listed if not each.endswith(_STORED))
            return digest(sorted(map(os.fsencode, listed)))
        return file_hash(path)[:_LENGTH] if path.is_file() else ABSENT
    except (OSError, ValueError):
        return ABSENT


def united(first: Hashes | None, second: Hashes | None) -> Hashes | None:
    if first is None or second is None:
        return second if first is None else first
    return first if second.items() <= first.items() else dict(sorted((first | second).items()))


def differing(before: Hashes | None, after: Hashes | None) -> list[str]:
    """A file that only one side needed is no change."""
    if not (before and after):
        return []
    return sorted(name for name, value in before.items() if after.get(name, value) != value)
