"""Reading and writing whole files."""

import os
from collections.abc import Iterable
from pathlib import Path

from llmreg.core.errors import UsageError

MAX_FILE_BYTES = 256 * 2**20


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        if path.stat().st_size > limit:
            raise UsageError(f"the file is over the limit of {limit >> 20} MB", "Split it into several.", str(path))
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read the file: {error.strerror}", "Check the path.", str(path)) from None


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    """A UTF-8 file's text, with its line ends as they are."""
    try:
        text = read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise _not_utf8(path, error.object.count(b"\n", 0, error.start) + 1) from None
    if "\0" in text:  # valid in UTF-8, but no text has it, and half the bytes of UTF-16 are this
        raise _not_utf8(path, text.count("\n", 0, text.index("\0")) + 1)
    return text


def _not_utf8(path: Path, line: int) -> UsageError:
    fix = (
        "Save it again as UTF-8. In Excel, choose 'CSV UTF-8' or xlsx; in an editor, 'Save as' with the encoding "
        "UTF-8; in PowerShell, add '-Encoding utf8' to Set-Content or Out-File."
    )
    return UsageError("the file is not UTF-8 text", fix, f"{path}:{line}")


def read_source(path: Path) -> str:
    """The same whichever line ends git checked it out with."""
    return read_text(path).replace("\r\n", "\n")


def write_atomic(path: Path, data: str | bytes | Iterable[bytes]) -> None:
    """Replace a file in one step, so that a reader sees the old content or the new, never a part."""
    pieces = data.encode() if isinstance(data, str) else data
    real = Path(os.path.realpath(path))  # a link stays a link
    draft = real.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.writelines([pieces] if isinstance(pieces, bytes) else pieces)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(real)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise unwritable(path, error) from None


def unwritable(path: Path, error: OSError) -> UsageError:
    fix = "Free some disk space or make the folder writable, then try again. The file is as it was."
    return UsageError(f"cannot write the file: {error.strerror}", fix, str(path))
