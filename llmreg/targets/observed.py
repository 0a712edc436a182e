"""The project's files that one target, or one file of checks, was seen to depend on."""

import os
import re
import stat
import time
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from llmreg.core.hashes import Hashes, current_hash

_NEVER_AN_INPUT = re.compile(
    r"\.git|\.llmreg|\.cache|\.\w+_cache|\.env(\..*)?|.*\.env|node_modules|.*\.(egg|dist)-info|pyvenv\.cfg"
    r"|:memory:|<.*>"  # names that are tried as files, and are none
)
_LLMREG = Path(__file__).resolve().parent.parent


class Observed:
    """`files` and `files_in_calls` are kept up to date in place, until the processes have ended."""

    def __init__(self, folder: Path, entry: str) -> None:
        self.files: Hashes = {}
        self.files_in_calls: Hashes = {}  # without what only the import used
        self._given_folder, self._entry = folder, entry
        self._ignored: set[str] = set()
        self._databases: set[str] = set()
        self._modules: set[str] = set()
        self._commands: set[str] = set()  # of the programs that calls have started
        self._hashes: Hashes = {}  # each file is hashed once, when it is first met
        self._snapshot: Hashes | None = None
        self._started = time.time()

    def note(self, how: str, path: str, in_call: bool) -> None:
        """`how` is imported, read, listed, connected or written."""
        name = self._name(Path(path), is_module=how == "imported")
        if name is None:
            return
        if how == "written":
            # What the code writes is no input to it, and nor is the list of the folder that it writes in.
            for each in (name, f"{name}/", f"{os.path.dirname(name) or '.'}/"):
                self._drop(each)
            return
        if how == "listed":
            name += "/"
        elif os.path.exists(path) and not os.path.isfile(path):
            return
        if how == "connected":
            self._databases.add(name)
        elif how == "imported":
            self._modules.add(name)
        elif self._commands and name not in self.files and name not in self._modules and self._changed_in_run(name):
            self._drop(name)  # another program has made it for the code to read
        if name not in self._ignored:
            self._add(name)
            if in_call:
                self.files_in_calls[name] = self.files[name]

    def note_program(self, command: str) -> None:
        self._commands.add(command)

    def ignore(self, paths: Iterable[str]) -> None:
        """Files that are accounted for elsewhere."""
        for path in paths:
            if name := self._name(Path(path), is_module=True):
                self._drop(name)

    def snapshot(self) -> Hashes:
        """All that is known so far: an answer may rest on what an earlier call loaded."""
        self._drop_written_unseen()
        if self._snapshot is None:
            self._snapshot = dict(self.files)
        return self._snapshot

    def adopt(self, stored: Hashes) -> bool:
        """Whether the files behind a stored answer are unchanged. If so, they are this run's too."""
        if stored.items() <= self.files.items():
            return True
        if any(self._hash(name) != value for name, value in stored.items()):
            return False
        for name in stored.keys() - self._ignored:
            self._add(name)
        return True

    def settle(self) -> None:
        """Call when the processes have ended."""
        self._drop_written_unseen()
        for hashes in (self.files, self.files_in_calls):
            for name in sorted(hashes):
                hashes[name] = hashes.pop(name)

    def _drop_written_unseen(self) -> None:
        """SQLite and other programs write unseen. A file that one was given, and that has changed, is taken as its."""
        for name in self._databases & self.files.keys():
            if self._changed_in_run(name) or self._changed_in_run(f"{name}-wal"):
                self._drop(name)
        if self._commands:
            for name in self.files.keys() - self._modules:
                if self._changed_in_run(name) and any(os.path.basename(name) in each for each in self._commands):
                    self._drop(name)

    def _changed_in_run(self, name: str) -> bool:
        try:
            status = os.stat(self._folder / name)
        except OSError:
            return False
        return stat.S_ISREG(status.st_mode) and status.st_size > 0 and status.st_mtime >= self._started

    def _add(self, name: str) -> None:
        if name not in self.files:
            self.files[name] = self._hash(name)
            self._snapshot = None

    def _drop(self, name: str) -> None:
        self._ignored.add(name)
        self.files_in_calls.pop(name, None)
        if self.files.pop(name, None):
            self._snapshot = None

    def _hash(self, name: str) -> str:
        if name not in self._hashes:
            self._hashes[name] = current_hash(self._folder, name)
        return self._hashes[name]

    def _name(self, path: Path, is_module: bool) -> str | None:
        """None for a file that is not the project's. A module that is not installed counts wherever it is."""
        try:
            if not self._is_in_project(path):
                path = Path(os.path.realpath(path))
            name = Path(os.path.relpath(path, self._folder))
            str(name).encode()
        except ValueError:  # on another drive, or not a name that can be stored
            return None
        if not (is_module or self._is_in_project(path)) or any(map(path.is_relative_to, self._llmregs_own)):
            return None
        if any(map(_NEVER_AN_INPUT.fullmatch, name.parts)) or self._is_in_environment(path):
            return None
        return name.as_posix()

    def _is_in_project(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self._roots))

    def _is_in_environment(self, path: Path) -> bool:
        folders = (folder for folder in path.parents if not self._folder.is_relative_to(folder))
        return any(os.path.exists(folder / "pyvenv.cfg") for folder in folders)

    @cached_property
    def _folder(self) -> Path:
        return self._given_folder.resolve()

    @cached_property
    def _roots(self) -> set[Path]:
        """The folders of the suite and of the code, their repositories, and the working folder."""
        code = (self._folder / self._entry).resolve().parent
        roots = {self._folder, code}
        wider = [Path.cwd(), Path(os.path.commonpath(roots)) if code.drive == self._folder.drive else code]
        for start in (self._folder, code):
            wider += [folder for folder in start.parents if os.path.exists(folder / ".git")][:1]
        # The home folder, or one above it, holds much that is no project's.
        home = Path(os.path.expanduser("~"))
        return roots | {folder for folder in wider if not home.is_relative_to(folder)}

    @cached_property
    def _llmregs_own(self) -> list[Path]:
        beside_suite = [self._folder / name for name in ("baseline.json", "labels.jsonl")]
        beside_suite += [*self._folder.glob("*.baseline.json"), *self._folder.glob("*.labels.jsonl")]
        names = ("current.json", "current.md", "history.jsonl", "suites")
        reports = [Path("reports", name).absolute() for name in names]
        cache = Path(os.environ.get("LLMREG_CACHE_DIR") or ".llmreg").resolve()
        return [_LLMREG, cache, *beside_suite, *reports]
