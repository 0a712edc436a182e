"""Keeping the code of an old version to its own copy of the project, and noticing when that fails."""

import json
import os
import re
import shutil
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from llmreg.core.checkout import Checkout
from llmreg.core.git import git_names
from llmreg.core.text import some

_START_UP = Path(__file__).absolute().with_name("start_up")  # holds a `sitecustomize`, which every Python imports
_NOT_FOR_THE_APPLICATION = ("LLMREG_", "GIT_", "GITHUB_ENV", "HOME", "TMPDIR")
_LONGEST_SCRIPT = 2**20


class Confinement:
    """For one Python target or command."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._name = os.urandom(4).hex()
        self._findings = checkout.private / f"findings-{self._name}"  # written by `start_up/sitecustomize.py`
        self._size_read = 0
        self._attachments: set[str] = set()

    @cached_property
    def working_folder(self) -> Path:
        folder = self._checkout.counterpart(Path.cwd())
        if folder.is_symlink():  # git lacks it
            folder.unlink()
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    @cached_property
    def environment(self) -> dict[str, str]:
        """The variables to set. Those that name a tracked part of the working tree now name the copy's."""
        checkout = self._checkout
        variables = {
            name: moved
            for name, value in os.environ.items()
            if not name.startswith(_NOT_FOR_THE_APPLICATION)
            and (moved := os.pathsep.join(map(self.moved, value.split(os.pathsep)))) != value
        }
        settings = checkout.private / f"settings-{self._name}"
        places = {"top": checkout.top, "root": checkout.root, "private": checkout.private, "findings": self._findings}
        lists = {"shared": checkout.untracked.shared, "lacking": checkout.untracked.lacking}
        settings.write_text(json.dumps(places | lists, default=str), encoding="ascii")
        import_path = [str(_START_UP), variables.get("PYTHONPATH", os.environ.get("PYTHONPATH", ""))]
        return variables | {
            "PYTHONPATH": os.pathsep.join(filter(None, import_path)),
            "LLMREG_CONFINEMENT": str(settings),
            "UV_NO_SYNC": "1",  # `uv run` would install the copy into the working tree's environment
        }

    def moved(self, word: str) -> str:
        """An argument or a value, with a path of the working tree replaced by the copy's."""
        flag, equals, path = word.partition("=") if word.startswith("-") else ("", "", word)
        if not os.path.isabs(path) or "\0" in path:
            return word
        moved = self._checkout.counterpart(Path(path))
        # What git lacks is the same for both versions. It stays where it is, and no stand-in is touched.
        lacks = any(moved.is_relative_to(place) for place in self._checkout.untracked.lacking)
        if lacks or not (os.path.lexists(moved) or self._is_tracked(Path(path))):
            return word
        return f"{flag}{equals}{moved}"

    def program(self, name: str) -> str:
        """A program on PATH may be a link to a file of the project."""
        found = None if os.path.dirname(name) else shutil.which(name)
        if found and (moved := self.moved(real := os.path.realpath(found))) != real:
            return moved
        return self.moved(name)

    def allow(self, attachments: Iterable[str]) -> None:
        """They belong to today's cases."""
        self._attachments.update(map(os.path.realpath, attachments))

    def fixed_path_in(self, script: Path) -> str:
        """Only Python's reads can be watched, so another program's script must not spell out a tracked path."""
        if script.suffix == ".py" or script.stat().st_size > _LONGEST_SCRIPT:
            return ""
        pattern = re.escape(os.fsencode(self._checkout.top)) + rb"""(?![\w.-])[^\s"'`;:)]*"""
        for path in map(os.fsdecode, re.findall(pattern, script.read_bytes())):
            if self._is_tracked(Path(path)):
                return f"{script.name} names {path}, which is in the working tree"
        return ""

    def breach(self) -> str:
        """Why its answers so far may not be those of the old version, or nothing."""
        checkout = self._checkout
        lacking = self._checkout.untracked.needed()
        read = []
        for kind, path in self._new_findings():
            if kind == "installed":
                return f"it imports '{path}', which was installed from the working tree"
            if kind == "lacking":
                lacking.append(Path(path).relative_to(checkout.root).as_posix())
            elif path not in self._attachments and self._is_tracked(Path(path)):
                read.append(Path(path).relative_to(checkout.top).as_posix())
        if read:
            return f"it read the working tree's {some(sorted(set(read)))}"
        return checkout.untracked.describe_need(sorted(set(lacking))) if lacking else ""

    def _new_findings(self) -> list[list[str]]:
        if not self._findings.exists():
            return []
        with self._findings.open("rb") as file:
            file.seek(self._size_read)
            whole_lines = b"".join(line for line in file if line.endswith(b"\n"))
        self._size_read += len(whole_lines)
        return [json.loads(line) for line in whole_lines.splitlines()]

    def _is_tracked(self, path: Path) -> bool:
        """Now or at the ref. A folder is if any file in it is."""
        checkout = self._checkout
        if not path.is_relative_to(checkout.top):
            return False
        name = path.relative_to(checkout.top).as_posix()
        asked = (("ls-files", "--recurse-submodules"), ("ls-tree", "--name-only", checkout.commit))
        return any(git_names("--literal-pathspecs", *each, "--", name, folder=checkout.top) for each in asked)
