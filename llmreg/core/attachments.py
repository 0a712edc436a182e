"""A case's images and PDFs. The record holds their hashes, and the bytes are read again only to be sent."""

import hashlib
import io
import re
from pathlib import Path

from llmreg.core.errors import SampleError, UsageError
from llmreg.core.files import read_bytes
from llmreg.core.messages import Attachment, File, Image

MAX_ATTACHED_BYTES = 20 * 2**20  # for one case; the providers refuse a request that is much larger
# Providers scale an image down to about this many tokens, and read a PDF's page both as an image and as text.
IMAGE_TOKENS = 1600
PAGE_TOKENS = 2500

_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
    "application/pdf": rb".{0,1024}?%PDF-",
}
_paths: dict[tuple[str, str], Path] = {}  # where each attachment was loaded from, by its name and hash


def media_type_of(content: bytes) -> str | None:
    return next((kind for kind, start in _SIGNATURES.items() if re.match(start, content, re.DOTALL)), None)


def load_attachment(path: Path, name: str) -> Image | File:
    """The type comes from the content, since a provider refuses a JPEG that is declared as a PNG."""
    try:
        content = read_bytes(path, MAX_ATTACHED_BYTES)
    except UsageError as error:
        error.fix = "Check the path, or attach a smaller file."
        raise
    media_type = media_type_of(content)
    if media_type is None:
        fix = "Convert it to one of those. Put text in the case's input or in a variable."
        raise UsageError(f"{path} is not a PNG, JPEG, GIF or WebP image, nor a PDF", fix)
    sha256 = hashlib.sha256(content).hexdigest()
    _paths[name, sha256] = path.absolute()
    if media_type == "application/pdf":
        return File(name, media_type, sha256, PAGE_TOKENS * _pages(content, path))
    return Image(name, media_type, sha256, IMAGE_TOKENS)


def _pages(content: bytes, path: Path) -> int:
    import logging

    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it remarks on every flaw that it can read past
    try:
        return len(pypdf.PdfReader(io.BytesIO(content)).pages)
    except Exception as error:  # a damaged file raises errors of every kind
        raise UsageError(f"{path} cannot be read as a PDF: {error}", "Save it again, without a password.") from None


def path_of(attachment: Attachment) -> Path:
    if (path := _paths.get((attachment.name, attachment.sha256))) is None:
        raise SampleError(f"the content of {attachment.name or 'an attachment'} is not known, so it cannot be sent")
    return path


def read_base64(attachment: Attachment) -> str:
    import base64

    content = read_bytes(path_of(attachment), MAX_ATTACHED_BYTES)
    if hashlib.sha256(content).hexdigest() != attachment.sha256:
        raise SampleError(f"{attachment.name} was edited during the run; run again")
    return base64.b64encode(content).decode()
