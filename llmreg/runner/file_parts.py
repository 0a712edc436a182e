"""The change to an application's files, as parts, and a private copy of the project in which they are undone."""

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from llmreg.core.checkout import Checkout, lay_out
from llmreg.core.files import read_bytes
from llmreg.core.git import git_names
from llmreg.core.text import count
from llmreg.results.blame import Part
from llmreg.runner.parts import TextParts, Undone, masked
from llmreg.runner.past_files import OldFiles

_LARGEST_TEXT = 2**20  # bytes; a larger file is undone whole
_MOST_LINES_SHOWN = 200  # of a file that was added or deleted
_LARGEST_UNTRACKED = 256 * 2**20  # bytes of a file or folder that git lacks and that is copied all the same
_DOTENV = r"(?i)\.env([._-].+)?|.+\.env"


class FileChange:
    def __init__(self, path: Path, before: bytes | None) -> None:
        self.path, self._before, self._after = path, before, _content(path)
        self._text: TextParts | None = None
        name, old, new = Path(os.path.relpath(path)).as_posix(), text_of(before), text_of(self._after)
        if before == self._after:
            self.parts = []
        elif old is not None and new is not None:
            self._text = TextParts("file", name, old, new, lambda hunk: hunk.line)
            self.parts = self._text.parts
        else:
            what = {(True, False): "added file", (False, True): "deleted file"}
            kind = what.get((before is None, self._after is None), "file")
            self.parts = [Part(kind, name, None, _shown(before), _shown(self._after))]

    def content(self, undone: Undone) -> bytes | None:
        if not any(part in undone for part in self.parts):
            return self._after
        if self._text is None or all(part in undone for part in self.parts):
            return self._before
        line_end = "\r\n" if b"\r\n" in (self._after or b"") else "\n"
        return self._text.text(undone).replace("\n", line_end).encode()


def files_at(checkout: Checkout, skipped: Iterable[Path]) -> tuple[OldFiles, list[str]]:
    """The files that differ from the checkout's, and a sentence for each difference that cannot be undone."""
    left_out = [path.resolve() for path in skipped]
    added = git_names("ls-files", "-z", "--others", "--exclude-standard", folder=checkout.top)
    files: OldFiles = {}
    lost = []
    for name in dict.fromkeys([*_changed_names(checkout), *added]):
        path, then = checkout.top / name, checkout.root / name
        is_lacking = any(map(then.is_relative_to, checkout.untracked.lacking))
        # What is neither at the ref nor lacking there belongs to no version, such as an installed package.
        if any(map(path.is_relative_to, left_out)) or (name in added and not is_lacking):
            continue
        if is_lacking and not path.is_symlink() and path.is_file():
            files[path] = None
        elif path.is_symlink() or then.is_symlink() or path.is_dir() or then.is_dir():
            lost.append(f"{name}, which is a link or a submodule")
        elif not re.fullmatch(_DOTENV, path.name):
            files[path] = _content(then)
        elif _content(then) != _content(path):
            lost.append(f"{name}, since every version gets today's variables")
    return files, lost


class WorkingCopy:
    """The project as it is in the working tree now."""

    def __init__(self, folder: Path, commit: str) -> None:
        self.checkout = checkout = lay_out(folder, commit)
        self._written: dict[Path, bytes | None] = {}
        try:
            for place in list(checkout.untracked.lacking):
                source = checkout.top / place.relative_to(checkout.root)
                if not source.is_symlink() and _is_small(source):
                    place.unlink()
                    checkout.untracked.lacking.remove(place)
                    _copy(source, place)
            for name in _changed_names(checkout):
                self._update(checkout.top / name)
        except BaseException:
            checkout.close()
            raise

    def write(self, contents: OldFiles) -> None:
        """Make these files differ from the working tree's, and no others."""
        for path in self._written.keys() - contents.keys():
            self._put(path, _content(path))
        for path, content in contents.items():
            if path not in self._written or self._written[path] != content:
                self._put(path, content)
        self._written = contents

    def _update(self, path: Path) -> None:
        place = self._place(path)
        if place is None or (place.is_dir() and not place.is_symlink()):
            return
        if path.is_symlink():
            place.unlink(missing_ok=True)
            place.parent.mkdir(parents=True, exist_ok=True)
            place.symlink_to(self.checkout.counterpart(path.resolve()))
        else:
            self._put(path, _content(path))

    def _place(self, path: Path) -> Path | None:
        """None where a link on the way would lead a write out of the copy."""
        root = self.checkout.root
        place = root / path.relative_to(self.checkout.top)
        return place if Path(os.path.realpath(place.parent)).is_relative_to(root) else None

    def _put(self, path: Path, content: bytes | None) -> None:
        if (place := self._place(path)) is None:
            return
        # Python tells a stale compiled file by size and second, which two versions may share.
        if place.suffix == ".py":
            for compiled in place.parent.glob("__pycache__/*.pyc"):
                compiled.unlink()
        place.unlink(missing_ok=True)
        if content is not None:
            place.parent.mkdir(parents=True, exist_ok=True)
            place.write_bytes(content)
            place.chmod(path.stat().st_mode if path.is_file() else 0o755)  # a deleted file may have been a program


def _changed_names(checkout: Checkout) -> list[str]:
    """It may list a file that was only touched. Unlike `git diff`, it never writes the index."""
    return git_names("diff-index", "-z", "--name-only", "--no-renames", checkout.commit, "--", folder=checkout.top)


def _content(path: Path) -> bytes | None:
    return read_bytes(path) if path.is_file() else None


def text_of(content: bytes | None) -> str | None:
    if content is None or len(content) > _LARGEST_TEXT or b"\0" in content:
        return None
    try:
        return content.decode().replace("\r\n", "\n")
    except UnicodeDecodeError:
        return None


def _shown(content: bytes | None) -> str:
    if (text := text_of(content)) is None:
        return "" if content is None else f"({count(len(content), 'byte')})"
    lines = masked(text).split("\n")
    return "\n".join(lines if len(lines) <= _MOST_LINES_SHOWN else [*lines[:_MOST_LINES_SHOWN], "..."])


def _is_small(path: Path) -> bool:
    if not path.is_dir():
        return path.is_file() and path.stat().st_size <= _LARGEST_UNTRACKED
    size = 0
    for each in path.rglob("*"):
        size += each.lstat().st_size
        if size > _LARGEST_UNTRACKED:
            return False
    return True


def _copy(source: Path, place: Path) -> None:
    if source.is_dir():
        shutil.copytree(source, place, symlinks=True, ignore=_not_files, dirs_exist_ok=True)
    else:
        shutil.copy2(source, place)


def _not_files(folder: str, names: list[str]) -> list[str]:
    """Such as sockets, which cannot be copied."""
    return [name for name in names if not (Path(folder, name).is_file() or Path(folder, name).is_dir())]
