"""A private copy of the project as it is at a git ref. The working tree, the index and the refs are only read."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

from llmreg.core.errors import UsageError
from llmreg.core.git import commit_of, git, git_names, git_text
from llmreg.core.untracked import Untracked

_SUBMODULE, _LINK = "160000", "120000"  # git's modes
_LFS_POINTER = rb"version https://git-lfs\S+\s+oid sha256:([0-9a-f]{64})"
_LONGEST_LFS_POINTER = 1024
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.splitIndex=false",  # a split index would leave its shared part in the repository
    "core.fsmonitor=false",
    "core.sparseCheckout=false",
    "submodule.recurse=false",
    "checkout.workers=0",  # one for each core
    # LFS would download. Its files are taken from its local store instead.
    "filter.lfs.process=",
    "filter.lfs.smudge=",
    "filter.lfs.required=false",
)


class Checkout:
    """Made by `lay_out`. Its files may be edited. `close`, or the end of a `with`, removes it."""

    def __init__(self, top: Path, ref: str, commit: str) -> None:
        self.top, self.ref, self.commit = top, ref, commit  # `top` is that of the working tree
        self._temporary = tempfile.TemporaryDirectory(prefix="llmreg-", ignore_cleanup_errors=True)
        self.private = Path(self._temporary.name).resolve()  # for files that are no part of the project
        self.root = self.private / "tree" / (top.name or "project")
        self.untracked = Untracked(top, self.root)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._temporary.cleanup()

    def counterpart(self, path: Path) -> Path:
        """Where a path of the working tree is in the copy. Any other path is returned as it is."""
        return self.untracked.counterpart(path)

    def as_shown(self, text: str) -> str:
        """A message without the copy's temporary path."""
        return text.replace(f"{self.root}{os.sep}", "").replace(str(self.root), ".")


def lay_out(folder: Path, ref: str, only: Iterable[Path] | None = None) -> Checkout:
    """The repository that `folder` is in, as it is at `ref`. `only` limits it to these files and folders."""
    commit = commit_of(ref, folder)
    top = git_text("rev-parse", "--show-toplevel", folder=folder)
    if not top:
        raise UsageError(f"{folder.absolute()} is in no git working tree")
    checkout = Checkout(Path(top).resolve(), ref, commit)
    try:
        wanted = None if only is None else {str(checkout.counterpart(path)) for path in only}
        links = list(_write_tree(checkout, checkout.top, commit, wanted))
        for link in links:
            _keep_meaning(link, checkout)
    except BaseException as error:
        checkout.close()
        if isinstance(error, OSError):
            cause = f"cannot make a copy of '{ref}': {error.strerror}"
            raise UsageError(cause, "Set TMPDIR to a folder with room for it.") from None
        raise
    return checkout


def _write_tree(checkout: Checkout, repository: Path, commit: str, wanted: set[str] | None = None) -> Iterator[Path]:
    """Write a repository's files and those of its submodules, and yield the links among them."""
    destination = checkout.root / repository.relative_to(checkout.top)
    destination.mkdir(parents=True, exist_ok=True)
    index = {"GIT_INDEX_FILE": str(checkout.private / f"index-{os.urandom(4).hex()}")}
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]

    def run(*step: str, given: bytes = b"") -> None:
        if git(*settings, *step, folder=repository, variables=index, given=given) is None:
            cause = f"git cannot write out the files of '{checkout.ref}'"
            raise UsageError(cause, "Fetch it again, and check that the temporary folder has room.")

    run("read-tree", commit)
    listed = git_names(*settings, "ls-files", "-z", "--stage", folder=repository, variables=index)
    entries = {name: details.split() for details, name in (entry.split("\t", 1) for entry in listed)}
    if wanted is not None:
        entries = {name: details for name, details in entries.items() if _is_among(f"{destination}/{name}", wanted)}
    # Unlike `git archive`, this writes what a checkout has: export-ignore and export-subst play no part.
    names = b"".join(os.fsencode(name) + b"\0" for name in entries)
    run("checkout-index", f"--prefix={destination.as_posix()}/", "-z", "--stdin", given=names)
    for name in git_names(*settings, "ls-files", "-z", ":(attr:filter=lfs)", folder=repository, variables=index):
        _fill_in_lfs_file(checkout, repository, destination, name)
    for name, (mode, object_id, _) in entries.items():
        if mode == _LINK and (destination / name).is_symlink():
            yield destination / name
        elif mode == _SUBMODULE:
            yield from _write_submodule(checkout, repository / name, object_id)
    checkout.untracked.stand_in(repository)


def _is_among(path: str, wanted: set[str]) -> bool:
    """Whether it is one of them, or inside one."""
    path = os.path.normpath(path)
    while path not in wanted and (parent := os.path.dirname(path)) != path:
        path = parent
    return path in wanted


def _write_submodule(checkout: Checkout, repository: Path, commit: str) -> Iterator[Path]:
    is_checked_out = (repository / ".git").exists()
    if is_checked_out and git("cat-file", "-e", f"{commit}^{{commit}}", folder=repository) is not None:
        yield from _write_tree(checkout, repository, commit)
    else:
        destination = checkout.root / repository.relative_to(checkout.top)
        shutil.rmtree(destination, ignore_errors=True)
        checkout.untracked.mark_as_lacking(destination)


def _fill_in_lfs_file(checkout: Checkout, repository: Path, destination: Path, name: str) -> None:
    path = destination / name
    if path.is_symlink() or not path.is_file() or path.stat().st_size > _LONGEST_LFS_POINTER:
        return
    if not (pointer := re.match(_LFS_POINTER, path.read_bytes())):
        return
    content_id = pointer[1].decode()
    store = repository / git_text("rev-parse", "--git-common-dir", folder=repository) / "lfs" / "objects"
    stored = store / content_id[:2] / content_id[2:4] / content_id
    if stored.is_file():
        shutil.copyfile(stored, path)
    else:
        path.unlink()
        checkout.untracked.mark_as_lacking(path)


def _keep_meaning(link: Path, checkout: Checkout) -> None:
    """A link into the working tree now leads into the copy, and one that leaves the repository leads where it did."""
    original = checkout.top / link.relative_to(checkout.root)
    written = os.readlink(link)
    wanted = checkout.counterpart(Path(os.path.normpath(original.parent / written)))
    if wanted != Path(os.path.normpath(link.parent / written)):
        link.unlink()
        link.symlink_to(wanted)
