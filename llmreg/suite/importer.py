"""Importing the Python files that a suite names."""

import contextlib
import os
import sys
import time
import types
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from llmreg.core.errors import UsageError
from llmreg.core.files import read_source
from llmreg.core.secrets import Redactor
from llmreg.core.text import digest

_CLOCK_SLACK = 0.05  # a file's time can lag the clock by a tick
_NEVER_FORGOTTEN = sys.stdlib_module_names | {"__main__", "llmreg"}
_entered: set[Path] = set()  # the folders that this process has imported files from


class Importer:
    """Gives each file its own neighbours as they are now. Left alone, Python reuses the first module of each name."""

    _last_used = 0.0  # by any importer in this process

    def __init__(self) -> None:
        self._homes: dict[str, set[Path]] = defaultdict(set)  # each importable name, and the folders that offer it
        self._loaded: dict[Path, str] = {}  # each file, and the package or module that it is

    def load(self, path: Path) -> types.ModuleType:
        absolute = path.resolve()
        if not self._loaded:
            _forget_if_edited([Path.cwd(), absolute.parent, *_entered], Importer._last_used)
            Importer._last_used = time.time() - _CLOCK_SLACK
        root = next(folder for folder in absolute.parents if not (folder / "__init__.py").exists())
        package = ".".join(absolute.parent.relative_to(root).parts)
        # A file in a package may import its neighbours by their bare names or through the package, which wins.
        offered = {name: folder for folder in dict.fromkeys([absolute.parent, root]) for name in _enter(folder)}
        for name, folder in offered.items():
            self._homes[name].add(folder)
        module = _execute(path, absolute, package)
        self._loaded |= {file: name for name, file in _user_modules(_entered).items()} | {absolute: package}
        self._require_early_imports()
        return module

    def _require_early_imports(self) -> None:
        """A module that two folders both have can be told apart only while their files are being loaded."""
        if shared := {name for name, folders in self._homes.items() if len(folders) > 1}:
            from llmreg.suite.pysource import late_imports

            for file in (file for file in self._loaded if file.suffix == ".py" and file.exists()):
                for line, name in late_imports(file, self._loaded[file]):
                    if name in shared:
                        folders = " and ".join(sorted(map(os.path.relpath, self._homes[name])))
                        cause = f"'{name}' is in both {folders}, so this import could get either"
                        raise UsageError(cause, "Move the import to the top of the file.", f"{file}:{line}")


def _execute(path: Path, absolute: Path, package: str) -> types.ModuleType:
    """Compiled from source every time: a .pyc can miss an edit made within the same second."""
    import traceback

    module = types.ModuleType(f"{path.stem}_{digest(str(absolute), 4)}")
    module.__file__, module.__package__ = str(absolute), package
    sys.modules[module.__name__] = module
    code = read_source(path)
    try:
        exec(compile(code, absolute, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(absolute)]
        cause = Redactor()(f"importing it raised {type(error).__name__}: {error}")
        raise UsageError(cause, where=f"{path}:{lines[-1] if lines else getattr(error, 'lineno', 1)}") from None
    return module


def _enter(folder: Path) -> set[str]:
    """Put the folder first on the path, and forget other folders' modules of the names that it offers."""
    offered = {file.stem for file in folder.glob("*.py")} | {file.parent.name for file in folder.glob("*/*.py")}
    for name, file in _user_modules(_entered - {folder}).items():
        own = folder / name.partition(".")[0]
        if own.name in offered and file != own.with_suffix(".py") and not file.is_relative_to(own):
            del sys.modules[name]
    _entered.add(folder)
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
    return offered


def _user_modules(folders: Iterable[Path]) -> dict[str, Path]:
    """The loaded modules that come from these folders, other than installed packages and llmreg itself."""
    prefixes, found = tuple(os.path.join(folder, "") for folder in folders), {}
    for name, module in list(sys.modules.items()):
        attributes = getattr(module, "__dict__", {})
        with contextlib.suppress(KeyError, TypeError):  # a namespace package works out its path, and that can fail
            file = str(attributes.get("__file__") or next(iter(attributes.get("__path__", ())), ""))
            if file.startswith(prefixes) and "site-packages" not in file:
                found[name] = Path(file)
    return {name: file for name, file in found.items() if name.partition(".")[0] not in _NEVER_FORGOTTEN}


def _forget_if_edited(folders: list[Path], since: float) -> None:
    """Only after an edit, so that a test's patches to the application hold. One stale module makes all suspect."""
    modules = _user_modules(folders) if since else {}
    files = {name: file for name, file in modules.items() if not file.is_dir()}
    edited = [name for name, file in files.items() if not file.exists() or file.stat().st_mtime >= since]
    for name in edited:
        with contextlib.suppress(OSError):
            os.unlink(getattr(sys.modules[name], "__cached__", None) or "")
    for name in modules if edited else ():
        del sys.modules[name]
