"""Imported first by every Python that runs an old version of the project. It needs Python 3.9 and nothing else.

It leads imports from the working tree to the copy, and writes down what is read from the working tree all the same.
"""

from __future__ import annotations

import functools
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec, spec_from_file_location

TYPE_CHECKING = False  # importing `typing` would slow every start
if TYPE_CHECKING:
    from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))
_WORKER = os.path.realpath(os.path.join(_HERE, os.pardir, os.pardir, "worker"))  # llmreg may live in the project
_READING_EVENTS = ("open", "os.listdir", "os.scandir", "sqlite3.connect")
_IMPORT_SYSTEM = ("importlib", "_frozen_importlib", "pkg_resources", "_llmreg_worker", __name__)
_LIBRARIES = ("site-packages", "dist-packages")


def _within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ""))


class Confiner:
    def __init__(self, settings: dict[str, Any], json: Any) -> None:
        self._json = json
        self._top, self._root = settings["top"], settings["root"]
        self._not_the_project = [*settings["shared"], settings["private"], os.path.dirname(os.__file__), _WORKER]
        self._lacking = set(settings["lacking"])
        self._findings = os.open(settings["findings"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self._seen: set[str] = set()
        self._being_found: set[str] = set()

    def install(self) -> None:
        sys.path[:] = map(self._moved, sys.path)
        sys.meta_path.insert(0, self)
        sys.addaudithook(self._audit)

    def _note(self, kind: str, path: str) -> None:
        os.write(self._findings, self._json.dumps([kind, path]).encode() + b"\n")

    def _in_working_tree(self, path: str) -> bool:
        if not _within(path, self._top) or any(name in path for name in _LIBRARIES):
            return False
        return not any(_within(path, folder) for folder in self._not_the_project)

    def _moved(self, path: str) -> str:
        real = os.path.realpath(path)
        if not self._in_working_tree(real):
            return path
        return os.path.normpath(os.path.join(self._root, os.path.relpath(real, self._top)))

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        """What the other finders say, unless they lead to today's code. An editable install may have its own."""
        if name in sys.builtin_module_names:
            return None
        finders = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        # A finder that wraps all the others, as this one does, would come back here.
        if name in self._being_found:
            return None
        self._being_found.add(name)
        try:
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            self._being_found.discard(name)
        return spec and self._in_copy(spec, is_top_level=path is None)

    def _in_copy(self, spec: ModuleSpec, is_top_level: bool) -> ModuleSpec | None:
        origin = spec.origin if spec.has_location else None
        is_installed = any(name in str(origin or spec.submodule_search_locations) for name in _LIBRARIES)
        if is_top_level and is_installed and spec.name in self._installed_from_working_tree:
            return self._from_source(spec.name)
        if origin is None:
            folders = list(spec.submodule_search_locations or ())
            if (moved := list(map(self._moved, folders))) != folders:
                spec.submodule_search_locations = moved
            return spec
        if (old := self._moved(origin)) == origin:
            return spec
        if not os.path.exists(old):
            raise ModuleNotFoundError(f"No module named {spec.name!r}", name=spec.name)
        return spec_from_file_location(spec.name, old)

    @functools.cached_property
    def _installed_from_working_tree(self) -> dict[str, str]:
        """The packages that `pip install .` copied, each with its project's folder. They hold today's code."""
        packages = {}
        for folder in sys.path:
            if folder.endswith(_LIBRARIES) and os.path.isdir(folder):
                for name in os.listdir(folder):
                    if name.endswith(".dist-info"):
                        packages.update(self._own_packages(os.path.join(folder, name)))
        return packages

    def _own_packages(self, metadata: str) -> dict[str, str]:
        try:
            with open(os.path.join(metadata, "direct_url.json"), encoding="utf-8") as file:
                url = self._json.load(file)["url"]
            with open(os.path.join(metadata, "RECORD"), encoding="utf-8") as file:
                names = {line.split(",")[0].split("/")[0].removesuffix(".py") for line in file}
        except (OSError, ValueError, KeyError):
            return {}
        if not url.startswith("file://"):
            return {}
        from urllib.parse import unquote

        source = os.path.realpath(unquote(url.removeprefix("file:///" if os.name == "nt" else "file://")))
        if not self._in_working_tree(source):
            return {}
        return {name: source for name in names if name.isidentifier() and not name.startswith("_")}

    def _from_source(self, name: str) -> ModuleSpec:
        project = self._moved(self._installed_from_working_tree[name])
        if not os.path.isdir(project):  # it is a wheel, which was built there
            project = self._root
        if spec := PathFinder.find_spec(name, [os.path.join(project, "src"), project]):
            return spec
        self._note("installed", name)
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _READING_EVENTS or isinstance(arguments[0], int):
            return
        try:
            path = os.path.abspath(os.fsdecode(arguments[0] or ".").removeprefix("file:").partition("?")[0])
            if event == "open" and arguments[2] & (os.O_WRONLY | os.O_TRUNC):
                if path in self._lacking and os.path.islink(path):
                    os.unlink(path)  # the application makes this file for itself
            elif path not in self._seen and (event == "open" or not _is_asked_by_import_system()):
                self._seen.add(path)
                self._read(path)
        except Exception:  # whatever a hook raises would be raised in the application
            return

    def _read(self, path: str) -> None:
        if stand_in := next((each for each in self._lacking if _within(path, each) and os.path.islink(each)), None):
            self._note("lacking", stand_in)
        elif self._in_working_tree(real := os.path.realpath(path)):
            self._note("read", real)


def _is_asked_by_import_system() -> bool:
    return bool(sys._getframe(2).f_globals.get("__name__", "").startswith(_IMPORT_SYSTEM))


def _main() -> None:
    # A project's own `json.py` on PYTHONPATH must not stand in for the standard one.
    given = list(sys.path)
    sys.path[:] = [os.path.dirname(os.__file__), *sys.path]
    import json

    sys.path[:] = [entry for entry in given if entry != _HERE]
    with open(os.environ["LLMREG_CONFINEMENT"], encoding="ascii") as file:
        Confiner(json.load(file), json).install()
    # This module hides the one that the interpreter would have run.
    if (hidden := PathFinder.find_spec("sitecustomize")) and hidden.loader:
        hidden.loader.exec_module(module_from_spec(hidden))


if __name__ == "sitecustomize":
    _main()
