"""The suite as it is at a git ref. The working tree is only read."""

import contextlib
import glob
import os
import shutil
import tempfile
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from llmreg.baseline.ownership import LONGEST_HEADING, fits_best, owner_named_in
from llmreg.baseline.reading import decode_report
from llmreg.compare.weakening import Terms, terms_of
from llmreg.core.errors import UsageError
from llmreg.core.git import commit_of, git, git_names, git_text
from llmreg.suite.folder import SuiteFolder
from llmreg.suite.load import load_project
from llmreg.suite.locate import BASELINE, SUITE_FILES, looks_like_suite, may_be_sibling, named_for
from llmreg.suite.project import Project
from llmreg.suite.yamlfile import load_yaml, parse_yaml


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

    def copy(self, path: Path, destination: Path) -> None:
        """A file that git lacks, such as generated data, is taken as it is now."""
        real = path.resolve()
        destination.parent.mkdir(parents=True, exist_ok=True)
        if real in self.files and real in self._differing:
            destination.write_bytes(self.read(real))
        elif real.is_file():
            shutil.copyfile(real, destination)


def former_suite_file(commit: Commit, suite: Path) -> Path | None:
    """Where the suite file was. Moving or renaming it must not make its rules new."""
    if suite.resolve() in commit.files:
        return suite.resolve()
    if not suite.is_file():
        return None
    names = _suite_names(load_yaml(suite))
    candidates = [path for path in commit.deleted if path.suffix in (".yaml", ".yml")]
    if suite in SUITE_FILES:  # a new file in one default place would hide the old one in the other
        candidates += [path.resolve() for path in SUITE_FILES if path.resolve() in commit.files]
    found = []
    for path in candidates:
        try:
            former = _suite_names(parse_yaml(commit.read(path).decode("utf-8-sig"), path.name))
        except (UsageError, UnicodeDecodeError):  # some other program's file
            continue
        if former & names or (former and path.name == suite.name):
            found.append((len(former & names), path))
    return max(found)[1] if found else None


def _suite_names(written: object) -> set[str]:
    suites = written.get("suites") if isinstance(written, dict) and "targets" in written else None
    return set(suites) if isinstance(suites, dict) else set()


def baseline_at(commit: Commit, suite: Path) -> Path | None:
    """The suite file's baseline there. Nothing in the working tree can give it to another file."""
    own, plain = named_for(suite, BASELINE), suite.with_name(BASELINE)
    if own in commit.files:
        return own
    if plain not in commit.files:
        return None
    content = commit.read(plain)
    owner = owner_named_in(content[:LONGEST_HEADING])
    if owner and suite.parent / owner in commit.files:
        return plain if owner == suite.name else None
    beside = sorted(path for path in commit.files if may_be_sibling(suite, path))
    rivals = [
        path for path in beside if named_for(path, BASELINE) not in commit.files and looks_like_suite(commit.read(path))
    ]
    if not rivals:
        return plain
    if suite not in commit.files:
        return None
    baseline = decode_report(content, f"{commit.ref}:{BASELINE}")
    return plain if fits_best(suite, rivals, baseline, lambda path: _project_at(commit, path)) else None


def terms_at(commit: Commit, suite: Path) -> Terms:
    """Raises `UsageError` if the suite is not valid there. None of its code is run."""
    with _project_at(commit, suite) as project:
        return terms_of(project)


@contextlib.contextmanager
def _project_at(commit: Commit, suite: Path) -> Iterator[Project]:
    with tempfile.TemporaryDirectory(prefix="llmreg-") as scratch:
        folder = _CommittedFolder(commit, suite.parent, Path(scratch))
        try:
            yield load_project(folder.path(suite.name), folder=folder)
        except UsageError as error:
            raise UsageError(error.cause.replace(f"{folder.folder}{os.sep}", "")) from None


class _CommittedFolder(SuiteFolder):
    """Copies each file into a scratch folder as the suite asks for it, so that the repository's size is no cost."""

    def __init__(self, commit: Commit, real: Path, scratch: Path) -> None:
        self._commit, self._real, self._scratch = commit, real, scratch
        self._fetched: set[str] = set()
        super().__init__(self._mirror(real))
        self.folder.mkdir(parents=True, exist_ok=True)

    def _mirror(self, path: Path) -> Path:
        """The whole path is repeated, so that `..` leads to the right place."""
        return self._scratch.joinpath(*path.parts[1:])

    def _fetch(self, name: str) -> None:
        if name in self._fetched:
            return
        self._fetched.add(name)
        path = Path(os.path.normpath(self._real / name))
        if path in self._commit.files or os.path.isfile(path):
            self._commit.copy(path, self._mirror(path))
            if not path.is_dir():
                return
        matches = [self._real / match for match in glob.glob(name, root_dir=self._real, recursive=True)]
        present = {Path(os.path.normpath(file)) for match in matches for file in (match, *match.rglob("*"))}
        # This takes more than a glob matches, and the suite's reader then chooses among them.
        pattern = os.path.normpath(Path(glob.escape(str(self._real))) / name).replace(f"**{os.sep}", "*") + "*"
        deleted = {file for file in self._commit.deleted if fnmatchcase(str(file), pattern)}
        for file in (present - self._commit.added) | deleted:
            self._commit.copy(file, self._mirror(file))

    def path(self, name: str) -> Path:
        self._fetch(name)
        return super().path(name)

    def files(self, name: str) -> list[Path]:
        self._fetch(name)
        return super().files(name)

    def fingerprint(self, name: str) -> str:
        """Only a target's setup asks for one, and that is no part of the rules."""
        return ""
