"""Reading a config and the files that it names, so that every part knows its file and line."""

import glob
import os
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from llmreg.authoring.promptfoo.keys import learn_keys
from llmreg.core.convert import Mapping, Sequence, mistyped, place
from llmreg.core.errors import UsageError
from llmreg.core.files import read_text
from llmreg.suite.yamlfile import MAX_DEPTH, load_yaml

FILE = "file://"
STRUCTURED = (".yaml", ".yml", ".json")


class NotCarried(Exception):
    """A part of the config has no equivalent with the same meaning. The text says what that part is."""


class Gap(NamedTuple):
    where: str
    what: str

    def __str__(self) -> str:
        return f"{self.where}: {self.what}"


def is_config(path: Path) -> bool:
    if path.name.startswith("promptfooconfig"):
        return True
    if path.suffix.lower() not in STRUCTURED:
        return False
    try:
        written = load_yaml(path)
    except UsageError:  # the reader of cases has its own words for it
        return False
    return isinstance(written, dict) and not written.keys().isdisjoint(("providers", "defaultTest"))


def start_of(written: Any, otherwise: str) -> str:
    """`file:line` of a mapping's first key."""
    return place(written, next(iter(written), None), otherwise) if isinstance(written, dict) else otherwise


def entries(owner: Any, key: str, otherwise: str) -> list[tuple[Any, str]]:
    """The items under a key, which may hold just one, each with its place."""
    listed, where = owner.get(key), place(owner, key, otherwise)
    if not isinstance(listed, list):
        return [] if listed is None else [(listed, where)]
    return [(item, place(listed, index, where)) for index, item in enumerate(listed)]


def mapping_at(owner: Any, key: str, where: str) -> dict[str, Any]:
    value = owner.get(key) or {}
    if not isinstance(value, dict):
        raise mistyped(key, "a mapping", value, place(owner, key, where))
    return value


def merged(*mappings: dict[str, Any]) -> Mapping:
    """Later keys win. Lines are kept for those that stand in the file of the last mapping."""
    result = Mapping({key: value for mapping in mappings for key, value in mapping.items()})
    result.file = next((each.file for each in reversed(mappings) if isinstance(each, Mapping)), "")
    from_file = (each for each in mappings if isinstance(each, Mapping) and each.file == result.file)
    result.lines = {key: line for each in from_file for key, line in each.lines.items()}
    return result


class Source:
    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in STRUCTURED:
            raise UsageError("only a config in YAML or JSON can be read", "Write it out as one of those.", str(path))
        self.path, self.folder, self.where = path, path.parent, f"{path}:1"
        self.referred_to: set[str] = set()  # the top-level keys that a $ref leads into
        self.config = self.load(path)
        if not isinstance(self.config, dict):
            raise mistyped("the config", "a mapping", self.config, self.where)

    def load(self, path: Path) -> Any:
        """With every `$ref` replaced. The keys in the file become known to the redactor."""
        written = load_yaml(path)
        learn_keys(written)
        return self._resolved(written, written, path, 0)

    def files(self, reference: str, where: str, folder: Path | None = None) -> list[Path]:
        """Those that a path or a glob names."""
        name, folder = reference.removeprefix(FILE), folder or self.folder
        if "{{" in name:
            raise NotCarried("a path that is a template")
        matches = [name] if os.path.isfile(folder / name) else glob.glob(name, root_dir=folder, recursive=True)
        paths = [Path(os.path.normpath(folder / match)) for match in sorted(matches)]
        if not (files := [path for path in paths if path.is_file()]):
            raise UsageError(f"there is no file {folder / name}", "Paths are relative to the config.", where)
        return files

    def included(self, value: Any, where: str) -> Any:
        """What a `file://` stands for: data, or trimmed text. Any other value is returned as it is."""
        if not (isinstance(value, str) and value.startswith(FILE)):
            return value
        if not value.endswith((*STRUCTURED, ".txt", ".md")):
            raise NotCarried(f"a value that comes from {value}")
        path = self.files(value, where)[0]
        return self.load(path) if path.suffix in STRUCTURED else read_text(path).strip()

    def _resolved(self, value: Any, root: Any, path: Path, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise UsageError("a $ref leads back to itself", where=start_of(value, str(path)))
        if isinstance(value, Sequence):
            value[:] = [self._resolved(item, root, path, depth + 1) for item in value]
        elif isinstance(value, Mapping):
            if isinstance(value.get("$ref"), str) and (found := self._referent(value, root, path)):
                target = self._resolved(*found, depth + 1)
                beside = {key: item for key, item in value.items() if key != "$ref"}
                return merged(target, beside) if beside and isinstance(target, dict) else target
            for key, item in value.items():
                value[key] = self._resolved(item, root, path, depth + 1)
        return value

    def _referent(self, holder: Mapping, root: Any, path: Path) -> tuple[Any, Any, Path] | None:
        """The value, with its document and that one's path. None for a JSON Schema's reference into itself."""
        file, _, pointer = holder["$ref"].removeprefix(FILE).partition("#")
        where = place(holder, "$ref", str(path))
        if file:
            path = self.files(file, where, path.parent)[0]
            root = load_yaml(path)
            learn_keys(root)
        steps = [unquote(step).replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]
        is_in_schema = not file and steps[:1] in ([], ["$defs"], ["definitions"])
        if is_in_schema and (not steps or path != self.path or steps[0] not in root):
            return None
        value = root
        try:
            for step in steps:
                value = value[int(step) if isinstance(value, list) else step]
        except (LookupError, ValueError, TypeError):
            raise UsageError(f"the $ref '{holder['$ref']}' leads nowhere", where=where) from None
        if path == self.path:
            self.referred_to.update(steps[:1])
        return value, root, path
