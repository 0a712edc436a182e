"""The files behind a baseline, found in git's history by the hashes that the baseline recorded."""

import itertools
import os
import tempfile
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

from llmreg.core.errors import UsageError
from llmreg.core.files import read_bytes
from llmreg.core.git import git, git_names, git_text
from llmreg.core.hashes import ABSENT, current_hash
from llmreg.results.record import Setup
from llmreg.suite.folder import SuiteFolder

OldFiles = dict[Path, bytes | None]  # by their real paths in the working tree; None for one that did not exist

_MOST_COMMITS = 200  # of those that changed a file, newest first
_NOT_FOUND = "since no commit has the version that the baseline recorded"


class History:
    def __init__(self, folder: Path, most_commits: int = _MOST_COMMITS) -> None:
        self._folder, self._most_commits = folder.resolve(), most_commits
        self._blobs: dict[str, bytes] = {}

    @cached_property
    def _top(self) -> Path | None:
        top = git_text("rev-parse", "--show-toplevel", folder=self._folder)
        return Path(top).resolve() if top else None

    def changed(self, then: Setup) -> tuple[dict[str, str], dict[str, str]]:
        """The fingerprints and the observed hashes that no longer hold."""
        named = {name.removeprefix("file "): value for name, value in then.facts.items() if name.startswith("file ")}
        named = {name: value for name, value in named.items() if _fingerprint(name, self._folder) != value}
        observed = {name: value for name, value in (then.observed or {}).items() if name not in named}
        return named, {name: value for name, value in observed.items() if current_hash(self._folder, name) != value}

    def files_behind(self, then: Setup) -> tuple[OldFiles, list[str]]:
        """Those that have changed since, and a sentence for each that cannot be had."""
        named, observed = self.changed(then)
        if not self._top:
            return {}, [f"{name}, since there is no git repository to find it in" for name in named | observed]
        files: OldFiles = {}
        lost = []
        for name, fingerprint in named.items():
            if (version := self._find(name, partial(_fingerprint, name), fingerprint, files_named)) is None:
                lost.append(f"{name}, {_NOT_FOUND}")
            files |= version or {}
        for name, recorded in observed.items():
            if recorded == ABSENT and (self._folder / name).resolve().is_relative_to(self._top):
                files[(self._folder / name).resolve()] = None
            elif (version := self._find(name, partial(current_hash, name=name), recorded, _listed)) is None:
                lost.append(f"{name}, {_NOT_FOUND}")
            elif name.endswith("/"):  # the hash is of the names in it, and says nothing of their content
                files = {path: old for path, old in version.items() if old is None or not path.exists()} | files
            else:
                files |= version
        return files, lost

    def _find(
        self, name: str, hash_in: Callable[[Path], str], recorded: str, listed: Callable[[str, Path], list[Path]]
    ) -> OldFiles | None:
        """What a file, a folder or a glob stood for, at the newest commit where it has the recorded hash."""
        assert self._top
        fixed = itertools.takewhile(lambda part: not set(part) & set("*?["), Path(name).parts)
        start = self._folder.joinpath(*(Path(name).parts if (self._folder / name).exists() else fixed)).resolve()
        if os.path.isabs(name) or not start.is_relative_to(self._top):
            return None
        where = start.relative_to(self._top).as_posix()
        log = (
            "--literal-pathspecs",
            "log",
            "--all",
            "--full-history",
            f"-{self._most_commits}",
            "--format=%H",
            "--",
            where,
        )
        for commit in git_text(*log, folder=self._top).split():
            with tempfile.TemporaryDirectory(prefix="llmreg-") as temporary:
                root = Path(temporary).resolve()
                folder = root / self._folder.relative_to(self._top)
                folder.mkdir(parents=True, exist_ok=True)
                self._write(commit, where, root)
                if hash_in(folder) == recorded:
                    old = {self._top / path.relative_to(root): read_bytes(path) for path in listed(name, folder)}
                    added: OldFiles = dict.fromkeys(listed(name, self._folder))
                    return added | old
        return None

    def _write(self, commit: str, where: str, root: Path) -> None:
        assert self._top
        for entry in git_names("--literal-pathspecs", "ls-tree", "-r", "-z", commit, "--", where, folder=self._top):
            details, name = entry.split("\t", 1)
            _, kind, blob = details.split()
            if kind == "blob" and ".." not in Path(name).parts:
                if blob not in self._blobs:
                    self._blobs[blob] = git("cat-file", "blob", blob, folder=self._top) or b""
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).write_bytes(self._blobs[blob])


def _fingerprint(name: str, folder: Path) -> str:
    try:
        return SuiteFolder(folder).fingerprint(name)
    except UsageError:
        return ABSENT


def files_named(name: str, folder: Path) -> list[Path]:
    try:
        return [path.resolve() for path in SuiteFolder(folder).files(name)]
    except UsageError:
        return []


def _listed(name: str, folder: Path) -> list[Path]:
    """A file, or the files that stand directly in a folder."""
    path = (folder / name).resolve()
    paths = path.iterdir() if path.is_dir() else [path]
    return [each for each in paths if each.is_file() and (each == path or not each.name.startswith("."))]
