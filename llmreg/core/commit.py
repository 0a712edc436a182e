"""Reading single files as they are at a git ref. The working tree is only read."""

import shutil
from functools import cached_property
from pathlib import Path

from llmreg.core.errors import UsageError
from llmreg.core.git import commit_of, git, git_names, git_text


class Commit:
    """A commit, seen as its differences from the working tree. Paths are absolute."""

    def __init__(self, ref: str, folder: Path) -> None:
        self.ref = ref
        self._id = commit_of(ref, folder)
        self._top = Path(git_text("rev-parse", "--show-toplevel", folder=folder)).resolve()
        self.files = self._listed("ls-tree", "-r", "-z", "--name-only", self._id)
        self._differing = self._listed("diff", "-z", "--name-only", "--no-renames", "--ignore-submodules", self._id)

    def _listed(self, *arguments: str) -> set[Path]:
        return {self._top / name for name in git_names(*arguments, folder=self._top)}

    @cached_property
    def deleted(self) -> list[Path]:
        return sorted(path for path in self._differing & self.files if not path.exists())

    @cached_property
    def added(self) -> set[Path]:
        """The files that are new since. Those that git ignores are taken to have been there all along."""
        return (self._differing | self._listed("ls-files", "-z", "--others", "--exclude-standard")) - self.files

    def read(self, path: Path) -> bytes:
        name = path.relative_to(self._top).as_posix()
        if (data := git("cat-file", "--filters", f"{self._id}:{name}", folder=self._top)) is None:
            raise UsageError(f"git cannot read {name} at '{self.ref}'", "Fetch it again.")
        return data

    def is_edited(self, path: Path) -> bool:
        """Whether a file differs from the commit's, or a folder has lost or gained one. Line ends do not count."""
        real = path.resolve()
        if real.is_dir():
            return any(each.parent == real for each in (*self.deleted, *self.added))
        if real not in self.files:
            return real in self.added
        if real not in self._differing:
            return False
        return not real.is_file() or self.read(real).splitlines() != real.read_bytes().splitlines()

    def copy(self, path: Path, destination: Path) -> None:
        """A file that git lacks, such as generated data, is taken as it is now."""
        real = path.resolve()
        destination.parent.mkdir(parents=True, exist_ok=True)
        if real in self.files and real in self._differing:
            destination.write_bytes(self.read(real))
        elif real.is_file():
            shutil.copyfile(real, destination)
