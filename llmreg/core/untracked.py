"""What a working tree has and git lacks, as a copy of the project sees it.

Installed packages and dotenv files belong to no version, so the copy gets links to them. Any other such file may
decide an answer, and a program that finds it missing may carry on without it. So its place is taken by a link to
itself: opening that fails, and following it sets its access time, whatever the language of the program.
"""

import contextlib
import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from llmreg.core.envfile import DOTENV_NAME
from llmreg.core.git import git_names
from llmreg.core.text import some

_SHARED = rf"(?i){DOTENV_NAME}|__pypackages__|\.tox|\.nox|\.pixi"
_MARKS_OF_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")
# What llmreg, other tools and applications write for themselves.
_BY_PRODUCTS = (
    r"reports|\.llmreg|(.+\.)?(baseline\.json|labels\.jsonl)|__pycache__|\.\w+_cache|\.coverage|\.DS_Store|\.idea|\.vscode"
    r"|logs?|.+\.(log|pyc|swp|egg-info)"
)
_MAY_BE_INPUT = r"reports|logs?|.+\.log"  # those of them that some applications read
_NEVER_FOLLOWED = 0  # the access time that a stand-in is given


class Untracked:
    def __init__(self, top: Path, root: Path) -> None:
        self._top, self._root = top, root
        self.shared: list[Path] = []  # in the working tree: what the copy uses from there
        self.lacking: list[Path] = []  # in the copy: the stand-ins
        self.by_products: set[Path] = set()  # in the working tree: possible inputs with no stand-in

    def counterpart(self, path: Path) -> Path:
        path = path.absolute()
        # The folder may be reached through a link. The last part is left alone, since it may be a tracked link.
        for place in (Path(os.path.normpath(path)), path.parent.resolve() / path.name, Path(os.path.realpath(path))):
            if place.is_relative_to(self._top) and not place.is_relative_to(self._root):
                is_shared = any(place.is_relative_to(shared) for shared in self.shared)
                return path if is_shared else self._root / place.relative_to(self._top)
        return path

    def stand_in(self, repository: Path) -> None:
        """Give the copy something in place of each file and folder that git lacks in this repository."""
        for name in git_names("ls-files", "-z", "--others", "--directory", folder=repository):
            source = repository / name
            place = self._root / source.relative_to(self._top)
            if os.path.lexists(place) or not _is_plain_folder(place.parent) or self._root.is_relative_to(source):
                continue
            if source.name == "node_modules" and source.is_dir():
                self.shared.append(source)
                self._link_packages(source, place)
            elif re.fullmatch(_SHARED, source.name) or _is_environment(source):
                self.shared.append(source)
                _link(place, source)
            elif re.fullmatch(_BY_PRODUCTS, source.name):
                if re.fullmatch(_MAY_BE_INPUT, source.name):
                    self.by_products.add(source)
                if source.is_dir():
                    place.mkdir()
            else:
                self.mark_as_lacking(place)

    def _link_packages(self, source: Path, place: Path) -> None:
        """One by one, since a package of the project's own is a link to its source, and must lead to the old one."""
        place.mkdir()
        for package in source.iterdir():
            if package.name.startswith(("@", ".bin")) and _is_plain_folder(package):
                self._link_packages(package, place / package.name)
            elif package.is_symlink() and "node_modules" not in (real := Path(os.path.realpath(package))).parts:
                _link(place / package.name, self.counterpart(real))
            else:
                _link(place / package.name, package)

    def mark_as_lacking(self, place: Path) -> None:
        if _link(place, Path(place.name)):
            self.lacking.append(place)
            _reset(place)

    def needed(self) -> list[str]:
        """The files that git lacks and that something has looked for, each by its name from the top."""
        return [place.relative_to(self._root).as_posix() for place in self.lacking if _was_followed(place)]

    def forget_needs(self) -> None:
        for place in filter(_was_followed, self.lacking):
            _reset(place)

    @contextlib.contextmanager
    def overlooking_new_files(self) -> Iterator[None]:
        """A look from inside this block counts as a need only for a file that git ignores."""
        earlier = self.needed()
        yield
        for name in self.needed():
            if name not in earlier and name in self._new:
                _reset(self._root / name)

    def describe_need(self, names: list[str]) -> str:
        advice = " (if that is new in this change, 'git add' it)" if self._new.issuperset(names) else ""
        return f"it needs {some(names)}, which git lacks{advice}"

    @cached_property
    def _new(self) -> set[str]:
        """What git neither has nor ignores."""
        listed = git_names("ls-files", "-z", "--others", "--directory", "--exclude-standard", folder=self._top)
        return {name.removesuffix("/") for name in listed}


def _is_environment(path: Path) -> bool:
    return any(os.path.exists(path / mark) for mark in _MARKS_OF_ENVIRONMENT)


def _is_plain_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir()


def _link(place: Path, source: Path) -> bool:
    """Whether it could be made. Windows allows links only in its developer mode."""
    try:
        place.symlink_to(source, target_is_directory=source.is_absolute() and os.path.isdir(source))
    except OSError:
        if os.name != "nt":
            raise
        return False
    return True


def _reset(place: Path) -> None:
    with contextlib.suppress(NotImplementedError):
        os.utime(place, (_NEVER_FOLLOWED, _NEVER_FOLLOWED), follow_symlinks=False)


def _was_followed(place: Path) -> bool:
    """One that was removed or replaced is what the application writes for itself."""
    return place.is_symlink() and place.lstat().st_atime != _NEVER_FOLLOWED and os.utime in os.supports_follow_symlinks
