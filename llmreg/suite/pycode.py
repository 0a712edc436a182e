"""Importing and reading the Python files that a suite names."""

import contextlib
import os
import re
import sys
import time
import types
from pathlib import Path

from llmreg.core.errors import UsageError, unknown
from llmreg.core.files import read_source
from llmreg.core.secrets import Redactor
from llmreg.core.text import digest

_CLOCK_SLACK = 0.05  # a file's time can lag the clock by a tick
_entered: set[Path] = set()  # the folders that this process has imported files from


class Importer:
    """Gives each file its own neighbours as they are now. Left alone, Python reuses the first module of each name."""

    _last_used = 0.0  # by any importer in this process

    def __init__(self) -> None:
        self._folders: list[Path] = []

    def load(self, path: Path) -> types.ModuleType:
        """Compiled from source every time: a .pyc can miss an edit made within the same second."""
        import traceback

        absolute = path.resolve()
        self._enter(absolute.parent)
        module = types.ModuleType(f"{path.stem}_{digest(str(absolute), 4)}")
        module.__file__ = str(absolute)
        sys.modules[module.__name__] = module
        code = read_source(path)
        try:
            exec(compile(code, absolute, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == str(absolute)]
            cause = Redactor()(f"importing it raised {type(error).__name__}: {error}")
            raise UsageError(cause, where=f"{path}:{lines[-1] if lines else getattr(error, 'lineno', 1)}") from None
        return module

    def _enter(self, folder: Path) -> None:
        if not self._folders:
            _forget_if_edited([Path.cwd(), folder, *_entered], Importer._last_used)
            Importer._last_used = time.time() - _CLOCK_SLACK
        if folder not in self._folders:
            for other in self._folders:
                _require_early_imports(folder, other)
            self._folders.append(folder)
        here = _importable(folder)
        for name, file in _user_modules([*_entered - {folder}]).items():
            if name.partition(".")[0] in here and not _belongs(name, file, folder):
                del sys.modules[name]
        _entered.add(folder)
        if os.getcwd() not in sys.path:
            sys.path.insert(0, os.getcwd())
        sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]


def _belongs(name: str, file: Path, folder: Path) -> bool:
    top = folder / name.partition(".")[0]
    return file == top.with_suffix(".py") or file.is_relative_to(top)


def _importable(folder: Path) -> set[str]:
    return {file.stem for file in folder.glob("*.py")} | {file.parent.name for file in folder.glob("*/__init__.py")}


def _user_modules(folders: list[Path]) -> dict[str, Path]:
    """The loaded modules whose files are in these folders, other than installed packages and llmreg itself."""
    prefixes = tuple(os.path.join(folder, "") for folder in folders)
    files = {name: getattr(module, "__dict__", {}).get("__file__") or "" for name, module in list(sys.modules.items())}
    return {
        name: Path(file)
        for name, file in files.items()
        if file.startswith(prefixes) and "site-packages" not in file
        if name.partition(".")[0] not in sys.stdlib_module_names | {"__main__", "llmreg"}
    }


def _forget_if_edited(folders: list[Path], since: float) -> None:
    """Only after an edit, so that a test's patches to the application hold. One stale module makes all suspect."""
    modules = _user_modules(folders) if since else {}
    edited = [name for name, file in modules.items() if not file.exists() or file.stat().st_mtime >= since]
    for name in edited:
        with contextlib.suppress(OSError):
            os.unlink(getattr(sys.modules[name], "__cached__", None) or "")
    for name in modules if edited else ():
        del sys.modules[name]


def _require_early_imports(first: Path, second: Path) -> None:
    """A module that two folders both have can be told apart only while their files are being loaded."""
    shared = _importable(first) & _importable(second)
    for file in (*first.glob("*.py"), *second.glob("*.py")) if shared else ():
        source = read_source(file)
        for match in re.finditer(r"^[ \t]+(?:from|import)[ \t]+(\w+)", source, re.MULTILINE):
            if match[1] in shared:
                cause = f"'{match[1]}' is in both {first} and {second}, so this import could get either"
                line = source.count("\n", 0, match.start()) + 1
                raise UsageError(cause, "Move the import to the top of the file.", f"{file}:{line}")


def code_behind(path: Path, name: str) -> str:
    """Comments, layout and unrelated functions are left out, so editing those changes no expectation."""
    import ast

    try:
        statements = ast.parse(read_source(path)).body
    except SyntaxError as error:
        raise UsageError(f"not valid Python: {error.msg}", where=f"{path}:{error.lineno}") from None

    def defined(statement: ast.stmt) -> set[str]:
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            return {statement.name}
        aliases = {node.asname or node.name for node in ast.walk(statement) if isinstance(node, ast.alias)}
        return aliases | {n.id for n in ast.walk(statement) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}

    wanted, kept = {name}, set[ast.stmt]()
    while new := [each for each in statements if each not in kept and defined(each) & wanted]:
        kept.update(new)
        wanted |= {node.id for each in new for node in ast.walk(each) if isinstance(node, ast.Name)}
    if not kept:
        raise unknown("function", name, sorted(set().union(*map(defined, statements))), str(path))
    return "\n".join(ast.unparse(each) for each in statements if each in kept)
