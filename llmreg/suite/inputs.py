"""The inputs of a case that are more than text: a list of chat messages, images and PDFs."""

import os
import re
from pathlib import Path
from typing import Any

from llmreg.core.attachments import MAX_ATTACHED_BYTES, load_attachment, path_of
from llmreg.core.case import Case
from llmreg.core.cells import names_in, structure_in
from llmreg.core.convert import convert, plain
from llmreg.core.errors import SampleError, UsageError
from llmreg.core.messages import File, Image, Message
from llmreg.core.text import as_text
from llmreg.suite.folder import SuiteFolder
from llmreg.suite.rows import TABLES

_OPENS_AS_CHAT = re.compile(r"""\s*\[\s*\{\s*["'“]?(role|content)["'”]?\s*:""")


def read_chat(value: Any, from_cell: bool) -> tuple[Message, ...]:
    """The messages of an `input` that is a chat to be continued. Any other, such as a finished chat, is data."""
    try:
        return _sendable_chat(value, from_cell)
    except UsageError:
        return ()


def require_sendable_chat(case: Case) -> None:
    """For an `input` that goes to a model as it is. A chat is never sent as its JSON by mistake."""
    if not case.chat:
        _sendable_chat(case.fields.get("input"), from_cell=case.file.lower().endswith(TABLES))


def _sendable_chat(value: Any, from_cell: bool) -> tuple[Message, ...]:
    if from_cell and isinstance(value, str) and value.lstrip().startswith("["):
        cell = value
        value = structure_in(value.strip())
        if not isinstance(value, list) and _OPENS_AS_CHAT.match(cell):
            fix = "Write it as JSON, with double quotes and with \\n for a line break."
            raise UsageError("'input' looks like a list of chat messages, but is not valid JSON", fix)
    if not isinstance(value, list):
        return ()
    from llmreg.formats.reading import is_chat, read_messages

    if not is_chat(value):
        return ()
    try:
        messages = read_messages(_with_content_as_written(value))
    except SampleError as error:
        raise UsageError(f"'input' is a list of chat messages, but {error}") from None
    if not messages or messages[-1].role != "user":
        raise UsageError("the last message of 'input' must have the role 'user'", "Put the answer under 'expected'.")
    if any(message.attachments for message in messages):
        raise UsageError("a message in 'input' holds an image or a file", "Name it under the case's 'files' instead.")
    return tuple(messages)


def _with_content_as_written(items: list[Any]) -> list[Any]:
    """In YAML, `content: 42` is a number, which as a message is its text."""
    converted = plain(items)
    for written, item in zip(items, converted, strict=True):
        if isinstance(item, dict) and isinstance(item.get("content"), int | float):
            item["content"] = convert(written["content"], str, "")
    return list(converted)


class AttachmentReader:
    """Reads each file once, however many cases name it."""

    def __init__(self, folder: SuiteFolder) -> None:
        self._folder = folder
        self._loaded: dict[Path, Image | File] = {}

    def read(self, written: Any, where: str) -> tuple[Image | File, ...]:
        try:
            attachments = tuple(self._load(name) for name in self._names(written, where))
            if sum(path_of(each).stat().st_size for each in attachments) > MAX_ATTACHED_BYTES:
                cause = f"the case's files are together over the limit of {MAX_ATTACHED_BYTES >> 20} MB"
                raise UsageError(cause, "Attach fewer or smaller ones.")
        except UsageError as error:
            cause = f"{error.where}: {error.cause}" if error.where not in ("", where) else error.cause
            raise UsageError(cause, error.fix, where) from None
        return attachments

    def _names(self, written: Any, where: str) -> list[str]:
        """Text holds paths split by commas, unless it is one file's name with a comma in it."""
        if isinstance(written, str) and not ("," in written and os.path.isfile(self._folder.folder / written)):
            return [as_text(name).strip("\"'") for name in names_in(written, ",\n")]
        return convert(written, list[str], where, "files")

    def _load(self, name: str) -> Image | File:
        path = self._folder.path(name)
        if path not in self._loaded:
            self._loaded[path] = load_attachment(path, name)
        return self._loaded[path]
