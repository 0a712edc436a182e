"""What was sent with the cases besides their input. A report has only the hashes of images, so they are read now."""

import base64
import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from llmreg.core.attachments import media_type_of
from llmreg.core.errors import UsageError
from llmreg.core.files import read_bytes
from llmreg.core.types import Record
from llmreg.results.record import Report, Result

_MEGABYTE = 2**20
_LARGEST_IMAGE, _ALL_IMAGES = 4 * _MEGABYTE, 24 * _MEGABYTE


class PageFile(Record):
    image: str = ""  # a data URL
    remark: str = ""  # why it is not shown


def preambles(*reports: Report | None) -> dict[str, list[dict[str, Any]]]:
    """The system prompts and examples that came before a case's input, under the keys that results name."""
    return {
        key: [{"kind": message.role, "texts": {"": message.content}} for message in report.preamble(result)]
        for report in filter(None, reports)
        for key, result in {result.preamble: result for result in report.results if result.preamble}.items()
    }


def attached_files(results: Iterable[Result], folder: Path) -> dict[str, PageFile]:
    """By hash. Cases that do not pass come first, in case the images are too large for all to be shown."""
    found: dict[str, PageFile] = {}
    room = _ALL_IMAGES
    for result in sorted((each for each in results if each.files), key=lambda each: each.status == "pass"):
        for name, sha256 in (result.files or {}).items():
            if sha256 not in found:
                found[sha256], size = _read(folder / name, sha256, room)
                room -= size
    return found


def _read(path: Path, sha256: str, room: int) -> tuple[PageFile, int]:
    """With the room that it takes up."""
    try:
        if not path.is_file():
            return PageFile(remark="the file is no longer there"), 0
        size = path.stat().st_size
        if size > _LARGEST_IMAGE:
            return PageFile(remark=f"it is larger than {_LARGEST_IMAGE // _MEGABYTE} MB"), 0
        if size > room:
            return PageFile(remark=f"the page is limited to {_ALL_IMAGES // _MEGABYTE} MB of images"), 0
        content = read_bytes(path, _LARGEST_IMAGE)
    except (OSError, UsageError):
        return PageFile(remark="the file cannot be read"), 0
    if hashlib.sha256(content).hexdigest() != sha256:
        return PageFile(remark="the file has changed since it was sent"), 0
    media_type = media_type_of(content) or ""
    if not media_type.startswith("image/"):
        return PageFile(remark="it is not an image"), 0
    return PageFile(image=f"data:{media_type};base64,{base64.b64encode(content).decode()}"), size
