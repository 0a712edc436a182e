"""The messages and replies of Amazon Bedrock's Converse API."""

from typing import Any

from llmreg.core.messages import Message, Part, Reasoning, Text
from llmreg.core.text import as_text
from llmreg.formats.base import Completion, TokenUsage, Unreadable, require_known_keys
from llmreg.formats.parts import attachment, tool_use
from llmreg.formats.stops import stop_reason
from llmreg.formats.strict import listed, message_of, result_parts, strictly, string

NAME = "Bedrock Converse"

_MEDIA_FAMILIES = {"image": "image", "video": "video", "audio": "audio", "document": "application"}


@strictly
def read_message(item: dict[str, Any]) -> list[Message]:
    require_known_keys(item, ("content",))
    if item["role"] not in ("system", "user", "assistant"):
        raise Unreadable(item)
    return [message_of(item["role"], _read_blocks(item["content"]))]


def _read_blocks(blocks: Any) -> list[Part]:
    return [part for block in listed(blocks) for part in read_block(block)]


@strictly
def read_block(block: dict[str, Any]) -> list[Part]:
    """A block has one key, which names its kind."""
    [(kind, value)] = [(key, value) for key, value in block.items() if value is not None]
    if kind in _MEDIA_FAMILIES:
        return [_read_media(kind, value)]
    match kind:
        case "text":
            return [Text(string(value))]
        case "json":
            return [Text(as_text(value))]
        case "toolUse":
            require_known_keys(value, ("input",))
            return [tool_use(string(value["name"]), value["input"], value["toolUseId"])]
        case "toolResult":
            require_known_keys(value, ("content",))
            return result_parts(_read_blocks(value["content"]), value["toolUseId"], "", value.get("status") == "error")
        case "reasoningContent":
            return [Reasoning("" if value.get("redactedContent") else string(value["reasoningText"]["text"]))]
        case "citationsContent" | "searchResult":
            return _read_blocks(value["content"])
        case "guardContent":
            return read_block(value) if "image" in value else [Text(string(value["text"]["text"]))]
        case "cachePoint" | "toolAddition" | "toolRemoval":  # settings of the request, which say and call nothing
            return []
    raise Unreadable(block)


def _read_media(kind: str, media: dict[str, Any]) -> Part:
    source = media["source"]
    data = source.get("bytes") or source.get("s3Location", {}).get("uri", "")
    return attachment(f"{_MEDIA_FAMILIES[kind]}/{media.get('format', '')}", media.get("name", ""), string(data))


def is_reply(body: dict[str, Any]) -> bool:
    return "stopReason" in body and isinstance(body.get("output"), dict) and "message" in body["output"]


@strictly
def read_reply(body: Any) -> Completion:
    [message] = read_message(body["output"]["message"])
    message.stop = stop_reason(body["stopReason"])
    if not (usage := body.get("usage")):
        return Completion(message)
    read, written = usage.get("cacheReadInputTokens") or 0, usage.get("cacheWriteInputTokens") or 0
    tokens_in = int(usage["inputTokens"] + read + written)  # Bedrock's own count leaves out what was cached
    return Completion(message, TokenUsage(tokens_in, int(usage["outputTokens"]), read, written))
