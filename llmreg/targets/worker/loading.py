"""Importing the files that a suite names."""

from __future__ import annotations

import builtins
import contextlib
import importlib
import importlib.util
import os
import sys
import threading
import traceback
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

_STANDARD = os.path.dirname(os.__file__)
_STANDARD_PATH = [_STANDARD, os.path.join(_STANDARD, "lib-dynload")]
_OWN = "_project_"  # before the name of a project's module that is named like a standard one


class LoadFailed(Exception):
    def __init__(self, **details: Any) -> None:
        super().__init__(details.get("cause", "there is no such function"))
        self.details = details


class Loader:
    """The first file decides the import path. The others are those of its mocks."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        self._modules: dict[str, ModuleType] = {}
        self._loading = threading.RLock()
        _distrust_fresh_bytecode()

    def function(self, reference: str) -> Callable[..., Any]:
        """`file.py:name`, from the suite file's folder."""
        file, _, name = reference.rpartition(":")
        if file not in self._modules:
            with self._loading:
                self._modules[file] = self._load(file)
        function: Callable[..., Any] | None = getattr(self._modules[file], name, None)
        if not callable(function):
            functions = [each for each, value in vars(self._modules[file]).items() if callable(value)]
            raise LoadFailed(file=file, name=name, functions=functions)
        return function

    def _load(self, file: str) -> ModuleType:
        path = (self._folder / file).resolve()
        root = next(folder for folder in path.parents if not (folder / "__init__.py").exists())
        # A file in a package may import its neighbours by their bare names or through the package, which wins.
        folders = list(dict.fromkeys([root, path.parent]))
        try:
            if self._modules:
                return _import_beside_others(path, root, folders)
            sys.argv[:] = [str(path)]
            sys.path[:] = dict.fromkeys([*map(str, folders), os.getcwd(), *sys.path])
            _StandardNames([*folders, Path.cwd()]).install()
            return _import(path, root)
        except BaseException as error:
            lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if _runs(frame, path)]
            line = lines[-1] if lines else getattr(error, "lineno", 1)
            raise LoadFailed(
                file=file, line=line, cause=f"importing it raised {type(error).__name__}: {error}"
            ) from None


def is_library(file: str) -> bool:
    """Whether it is a part of Python or of an installed package."""
    return file.startswith(_STANDARD + os.sep) or "site-packages" in file or "dist-packages" in file


def _distrust_fresh_bytecode() -> None:
    """A .pyc knows its source's time to the second, and so can miss an edit within the second in which it was made."""
    original = SourceFileLoader.get_code

    def get_code(self: SourceFileLoader, fullname: str) -> Any:
        if not is_library(self.path):
            with contextlib.suppress(OSError, NotImplementedError):
                compiled = importlib.util.cache_from_source(self.path)
                source = os.stat(self.path)
                if os.stat(compiled).st_mtime < max(source.st_mtime, source.st_ctime) + 1:
                    os.unlink(compiled)
        return original(self, fullname)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]


def _runs(frame: Any, path: Path) -> bool:
    return bool(frame.f_code.co_filename == str(path))


def _import(path: Path, root: Path) -> ModuleType:
    """Under its real name where it can have that, so that other modules that import it share its state."""
    parts = path.relative_to(root).with_suffix("").parts
    if all(part.isidentifier() for part in parts) and parts[-1] != "__init__" and parts[0] != "__main__":
        top = root / (parts[0] if len(parts) > 1 else path.name)
        found = importlib.util.find_spec(parts[0])
        if found and found.origin in (str(top), str(top / "__init__.py")):
            return importlib.import_module(".".join(parts))
    module = ModuleType(f"{_OWN}{len(sys.modules)}")
    module.__file__ = str(path)
    module.__package__ = ".".join(parts[:-1])
    sys.modules[module.__name__] = module
    exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
    return module


def _import_beside_others(path: Path, root: Path, folders: list[Path]) -> ModuleType:
    """The file gets its own neighbours, and the application keeps its modules of the same names."""
    new = [folder for folder in folders if str(folder) not in sys.path[:1]]
    imported = {name.partition(".")[0] for name in list(sys.modules)}
    offered = {
        name: folder for folder in new for name in _offered_by(folder, imported.__contains__) if not _is_standard(name)
    }
    hidden = {}
    for name, module in list(sys.modules.items()):
        top = name.partition(".")[0]
        if top in offered and not str(getattr(module, "__file__", "")).startswith(str(offered[top] / top)):
            hidden[name] = sys.modules.pop(name)
    added = [str(folder) for folder in new]
    sys.path[:0] = added
    _StandardNames(new).install(own_names_win=False)
    try:
        return _import(path, root)
    finally:
        for entry in added:
            sys.path.remove(entry)
        sys.path += added
        sys.modules.update(hidden)


def _offered_by(folder: Path, is_wanted: Callable[[str], bool]) -> set[str]:
    """Only the wanted names are looked into: in a copy of an old version, a look counts as needing the file."""
    names = os.listdir(folder)
    files = filter(is_wanted, (name[:-3] for name in names if name.endswith(".py")))
    return {*files, *(name for name in filter(is_wanted, names) if os.path.isfile(folder / name / "__init__.py"))}


def _is_standard(name: str) -> bool:
    return name.isidentifier() and PathFinder.find_spec(name, _STANDARD_PATH) is not None


class _StandardNames:
    """Where a project has a file such as `queue.py`, its own code gets that, and libraries get the standard module."""

    def __init__(self, folders: list[Path]) -> None:
        self._folders = folders
        self._standard = {name for folder in folders for name in _offered_by(folder, _is_standard)}
        self._own: set[str] = set()
        self._import = builtins.__import__

    def install(self, own_names_win: bool = True) -> None:
        if self._standard:
            sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
        if self._standard and own_names_win:
            self._own = _offered_by(self._folders[0], _is_standard)
        if self._own:
            builtins.__import__ = self._import_own

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name in self._standard:
            return PathFinder.find_spec(name, _STANDARD_PATH)
        if name.startswith(_OWN) and name[len(_OWN) :] in self._own:
            real = PathFinder.find_spec(name[len(_OWN) :], [str(self._folders[0])])
            return real and importlib.util.spec_from_file_location(name, real.origin)
        return None

    def _import_own(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        if not level and name.partition(".")[0] in self._own:
            importer = str((globals or {}).get("__file__"))
            if importer.startswith(os.path.join(self._folders[0], "")) and not is_library(importer):
                name = _OWN + name
        return self._import(name, globals, locals, fromlist, level)
