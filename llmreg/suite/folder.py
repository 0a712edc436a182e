"""The folder that a suite lives in: its prompts, data and code."""

import glob
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from llmreg.core.convert import convert, names_file
from llmreg.core.errors import UsageError, unknown
from llmreg.core.files import read_source
from llmreg.core.hashes import file_hash
from llmreg.core.text import digest
from llmreg.suite.rows import Row, read_rows
from llmreg.suite.yamlfile import load_yaml
from llmreg.targets.functions import FunctionPool

if TYPE_CHECKING:
    from llmreg.core.checkout import Checkout


class SuiteFolder:
    checkout: "Checkout | None" = None
    version = ""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.used: set[Path] = set()  # every file and folder that the suite depends on
        self._included: dict[tuple[str, bool], Any] = {}
        self.functions = FunctionPool(folder)
        self._sources: dict[str, str] = {}

    def path(self, name: str) -> Path:
        path = self.folder / name
        self.used.add(path)
        if not os.path.exists(path):
            siblings = os.listdir(path.parent) if os.path.isdir(path.parent) else []
            hint = unknown("file", path.name, siblings).fix if siblings else ""
            advice = hint if hint.startswith("Did") else "Paths are relative to the suite file."
            raise UsageError(f"there is no file {path}", advice)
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
        paths = {*found, *inside}
        self.used.update(paths)
        return sorted(path for path in paths if path.is_file())

    def include(self, value: Any, structured: bool = False) -> Any:
        if not names_file(value):
            return value
        key = convert(value["file"], str, "", "file"), structured
        if key not in self._included:
            path = self.path(key[0])
            self._included[key] = load_yaml(path) if structured else read_source(path)
        return self._included[key]

    def rows(self, name: str, columns: dict[str, str]) -> list[Row]:
        return read_rows(self.path(name), ("id", "output"), columns)

    def fingerprint(self, name: str) -> str:
        return digest([(Path(os.path.relpath(file, self.folder)).as_posix(), _hash(file)) for file in self.files(name)])

    def function_file(self, reference: str) -> str:
        file, _, name = reference.rpartition(":")
        if not file.endswith(".py") or not name:
            raise UsageError(f"'{reference}' does not name a function", "Write it like app.py:answer.")
        self.path(file)
        return file

    def function_source(self, reference: str) -> str:
        if reference not in self._sources:
            from llmreg.suite.pysource import code_behind

            self._sources[reference] = code_behind(
                self.folder / self.function_file(reference), reference.rpartition(":")[2]
            )
        return self._sources[reference]


def _hash(path: Path) -> str:
    try:
        return file_hash(path)
    except OSError as error:
        raise UsageError(f"cannot read the file: {error.strerror}", where=str(path)) from None
