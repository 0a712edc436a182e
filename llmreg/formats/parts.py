"""Making the parts that several formats carry alike."""

import base64
import binascii
import hashlib
from typing import Any

from llmreg.core.jsondata import parse_json
from llmreg.core.messages import File, Image, ToolUse
from llmreg.core.text import as_text


def tool_use(name: Any, arguments: Any, call_id: Any = "") -> ToolUse:
    """`arguments` is a mapping, or JSON text as a model wrote it."""
    call = ToolUse(as_text(name), arguments or {}, as_text(call_id))
    if isinstance(call.args, str):
        try:
            call.args = parse_json(call.args)
        except ValueError:
            call.problem = "the arguments are not valid JSON"
    return call


def sendable_arguments(call: ToolUse) -> dict[str, Any]:
    """Providers refuse a history that holds the broken JSON which their own model wrote."""
    return call.args if isinstance(call.args, dict) else {}


def attachment(media_type: str = "", name: str = "", data: str = "") -> Image | File:
    """An image or a file in a message. `data` is base64, a data URL or any other URL. Only its hash is kept."""
    if data.startswith("data:"):
        header, _, data = data.partition(",")
        media_type = media_type or header.removeprefix("data:").partition(";")[0]
    elif "://" in data[:20]:
        name, data = name or data, ""
    kind = Image if media_type.startswith("image") else File
    return kind(name, media_type, _content_hash(data) if data else "")


def _content_hash(data: str) -> str:
    try:
        content = base64.b64decode(data.replace("-", "+").replace("_", "/") + "==")  # either alphabet, padded or not
    except (binascii.Error, ValueError):
        content = data.encode(errors="replace")
    return hashlib.sha256(content).hexdigest()
