"""The folder that a suite lives in: its prompts, data and code."""

import glob
import hashlib
import os
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

from llmreg.core.convert import convert
from llmreg.core.errors import UsageError, unknown
from llmreg.core.files import read_text
from llmreg.core.secrets import Redactor
from llmreg.core.text import digest
from llmreg.suite.rows import Row, read_rows
from llmreg.suite.yamlfile import load_yaml

_TEXT_UP_TO = 16 * 2**20


class SuiteFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.used: set[Path] = set()  # every file and folder that the suite depends on
        self._included: dict[tuple[str, bool], Any] = {}
        self._modules: dict[str, types.ModuleType] = {}
        self._sources: dict[str, str] = {}

    def path(self, name: str) -> Path:
        path = self.folder / name
        if not os.path.exists(path):
            siblings = os.listdir(path.parent) if os.path.isdir(path.parent) else []
            hint = unknown("file", path.name, siblings).fix if siblings else ""
            advice = hint if hint.startswith("Did") else "Paths are relative to the suite file."
            raise UsageError(f"there is no file {path}", advice)
        self.used.add(path)
        return path

    def files(self, name: str) -> list[Path]:
        """The files that a path, a folder or a glob stands for, in a stable order."""
        if os.path.exists(self.folder / name) or not any(wildcard in name for wildcard in "*?["):
            found = [self.path(name)]
        elif not (found := [self.folder / match for match in glob.glob(name, root_dir=self.folder, recursive=True)]):
            raise UsageError(f"no file matches {self.folder / name}", "Paths are relative to the suite file.")
        self.used.update(found)
        self.used.update(path.parent for path in found if path != self.folder / name)
        inside = (
            file
            for path in found
            for file in path.rglob("*")
            if not any(part.startswith((".", "~$", "__pycache__")) for part in file.relative_to(path).parts)
        )
        files = sorted({file for file in (*found, *inside) if file.is_file()})
        self.used.update(files)
        return files

    def include(self, value: Any, structured: bool = False) -> Any:
        if not (isinstance(value, dict) and value.keys() == {"file"}):
            return value
        key = convert(value["file"], str, "", "file"), structured
        if key not in self._included:
            path = self.path(key[0])
            self._included[key] = load_yaml(path) if structured else _source(path)
        return self._included[key]

    def rows(self, name: str, columns: dict[str, str]) -> list[Row]:
        return read_rows(self.path(name), ("id", "output"), columns)

    def fingerprint(self, name: str) -> str:
        return digest([(Path(os.path.relpath(file, self.folder)).as_posix(), _hash(file)) for file in self.files(name)])

    def _split(self, reference: str) -> tuple[Path, str]:
        file, _, name = reference.rpartition(":")
        if not file.endswith(".py") or not name:
            raise UsageError(f"'{reference}' does not name a function", "Write it like app.py:answer.")
        return self.path(file), name

    def function(self, reference: str) -> Callable[..., Any]:
        file, _, name = reference.rpartition(":")
        if file not in self._modules:
            self._modules[file] = _import(self._split(reference)[0])
        module = self._modules[file]
        function: Callable[..., Any] | None = getattr(module, name, None)
        if not callable(function):
            functions = (each for each, value in vars(module).items() if callable(value))
            raise unknown("function", name, functions, str(self.folder / file))
        return function

    def function_source(self, reference: str) -> str:
        if reference not in self._sources:
            self._sources[reference] = _code_behind(*self._split(reference))
        return self._sources[reference]


def _source(path: Path) -> str:
    """The same whichever line ends git checked it out with."""
    return read_text(path).replace("\r\n", "\n")


def _hash(path: Path) -> str:
    try:
        with path.open("rb") as file:
            if path.stat().st_size > _TEXT_UP_TO:
                return hashlib.file_digest(file, "sha256").hexdigest()
            return hashlib.sha256(file.read().replace(b"\r\n", b"\n")).hexdigest()
    except OSError as error:
        raise UsageError(f"cannot read the file: {error.strerror}", where=str(path)) from None


def _import(path: Path) -> types.ModuleType:
    """Compiled from source every time: a .pyc can miss an edit made within the same second."""
    import traceback

    absolute = path.resolve()
    for folder in (os.getcwd(), str(absolute.parent)):
        if folder not in sys.path:
            sys.path.insert(0, folder)
    module = types.ModuleType(f"{path.stem}_{digest(str(absolute), 4)}")
    module.__file__ = str(absolute)
    sys.modules[module.__name__] = module
    code = _source(path)
    try:
        exec(compile(code, absolute, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(absolute)]
        cause = Redactor()(f"importing it raised {type(error).__name__}: {error}")
        raise UsageError(cause, where=f"{path}:{lines[-1] if lines else getattr(error, 'lineno', 1)}") from None
    return module


def _code_behind(path: Path, name: str) -> str:
    """Comments, layout and unrelated functions are left out, so editing those changes no expectation."""
    import ast

    try:
        statements = ast.parse(_source(path)).body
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
