"""What targets and checks may ask of the folder that a suite lives in."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from llmreg.core.usercode import Functions

if TYPE_CHECKING:
    from llmreg.core.checkout import Checkout


class Workspace(Protocol):
    folder: Path

    @property
    def checkout(self) -> "Checkout | None":
        """The copy that the folder is in, if it holds another version than the working tree's."""

    @property
    def version(self) -> str:
        """A name for that version."""

    @property
    def functions(self) -> Functions:
        """The way to call checks and mocks."""

    def include(self, value: Any, structured: bool = False) -> Any:
        """The content that `{file: PATH}` stands for, as text or as YAML. Any other value is returned as it is."""

    def rows(self, name: str, columns: dict[str, str]) -> list[tuple[int, dict[str, Any]]]:
        """A data file's rows, each with its line. `columns` maps our names to the file's own."""

    def fingerprint(self, name: str) -> str:
        """A hash of a file, a folder or what a glob matches."""

    def function_file(self, reference: str) -> str:
        """The file of `file.py:name`, as it is written there."""

    def function_source(self, reference: str) -> str:
        """The code of `file.py:name` and of what it uses from that file, without importing it."""
