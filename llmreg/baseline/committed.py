"""The suite as it is at a git ref. The working tree is only read."""

import contextlib
import glob
import os
import tempfile
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from llmreg.baseline.ownership import LONGEST_HEADING, fits_best, owner_named_in
from llmreg.baseline.reading import decode_report
from llmreg.compare.weakening import Terms, terms_of
from llmreg.core.commit import Commit
from llmreg.core.errors import UsageError
from llmreg.results.labels import labels_of, read_labels
from llmreg.suite.folder import SuiteFolder
from llmreg.suite.load import load_project
from llmreg.suite.locate import BASELINE, LABELS, looks_like_suite, may_be_sibling, named_for
from llmreg.suite.project import Project


def baseline_at(commit: Commit, suite: Path) -> Path | None:
    """The suite file's baseline there. If the suite file is there too, no edit can give it to another."""
    own, plain = named_for(suite, BASELINE), suite.with_name(BASELINE)
    if own in commit.files:
        return own
    if plain not in commit.files:
        return None
    content = commit.read(plain)
    owner = owner_named_in(content[:LONGEST_HEADING])
    if owner and suite.parent / owner in commit.files:
        return plain if owner == suite.name else None
    if owner and suite not in commit.files and (suite.parent / owner).is_file():  # only the baseline is committed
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
        for name in (LABELS, named_for(suite, LABELS).name):
            _fetch_if_there(project.folder, name)
        if (shared := project.path.with_name(LABELS)).exists():
            for name in {label.suite_file for label in read_labels(shared)} - {""}:  # whose labels are left out
                _fetch_if_there(project.folder, name)
        return terms_of(project, labels_of(project.path))


def _fetch_if_there(folder: SuiteFolder, name: str) -> None:
    with contextlib.suppress(UsageError):
        folder.path(name)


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
