"""LangChain's and LangGraph's messages: objects' fields, `dumpd`, `messages_to_dict` and (role, text) pairs."""

import contextlib
from typing import Any

from llmreg.core.messages import Message, Part, Reasoning, Role, Stop, Text, ToolResult, ToolUse
from llmreg.core.text import as_text
from llmreg.formats import bedrock
from llmreg.formats.base import TokenUsage, Unreadable, require_known_keys
from llmreg.formats.parts import attachment, tool_use
from llmreg.formats.stops import REASON_KEYS, stop_reason
from llmreg.formats.strict import listed, message_of, result_parts, strictly, string

NAME = "LangChain"

_ROLES: dict[str, Role] = {
    "human": "user",
    "user": "user",
    "ai": "assistant",
    "assistant": "assistant",
    "system": "system",
    "developer": "developer",
    "tool": "tool",
    "function": "tool",
}
_CALL_LISTS = ("tool_calls", "invalid_tool_calls")
_KEYS = ("content", "additional_kwargs", "response_metadata", "usage_metadata", "artifact", "tool_call_chunks")
# `parsed` repeats the text, and the others are state that a provider wants back.
_KWARGS = ("tool_calls", "function_call", "tool_outputs", "reasoning", "reasoning_details", "audio", "parsed")
_BLOCK_METADATA = ("annotations", "citations", "extras", "cache_control", "logprobs", "metadata", "parsed")
_CALL_BLOCKS = ("tool_call", "tool_call_chunk", "invalid_tool_call", "tool_use", "function_call", "custom_tool_call")
STOP_KEYS = (*REASON_KEYS, "status")


def fields_of(item: dict[str, Any]) -> dict[str, Any]:
    """An object's fields, from whichever form it was saved in."""
    kwargs, path = item.get("kwargs"), item.get("id")
    if item.get("type") == "constructor" and isinstance(kwargs, dict) and isinstance(path, list) and path:
        return kwargs | {"type": path[-1]}
    if item.keys() == {"type", "data"} and isinstance(item["data"], dict):
        return item["data"] | {"type": item["type"]}
    return item


def _kind(fields: dict[str, Any]) -> str:
    """A message's type is a word such as `ai`, or a class name such as `AIMessageChunk`."""
    return as_text(fields.get("type")).removesuffix("Chunk").removesuffix("Message").lower()


def is_message(item: dict[str, Any]) -> bool:
    fields = fields_of(item)
    if "content" not in fields:
        return False
    if _kind(fields) in ("human", "ai") or fields.get("role") in ("human", "ai"):
        return True
    # These are common words, so it takes one of LangChain's own keys as well.
    marked = fields is not item or fields.keys() & {"additional_kwargs", "tool_call_id"} or len(fields) == 2
    return _kind(fields) in ("system", "tool", "function", "chat") and bool(marked)


@strictly
def read_pair(pair: list[Any]) -> list[Message]:
    role, content = pair
    return read_message({"type": "chat", "role": role, "content": content})


@strictly
def read_message(item: dict[str, Any]) -> list[Message]:
    fields = fields_of(item)
    role = _ROLES[fields["role"] if _kind(fields) in ("chat", "") else _kind(fields)]
    require_known_keys(fields, (*_KEYS, *_CALL_LISTS))
    if role == "tool":
        return [Message(role, tuple(_read_result(fields)))]
    extras = fields.get("additional_kwargs") or {}
    if role != "assistant":
        return [message_of(role, [*_read_content(fields["content"], role, []), *_read_calls(fields, {})])]
    require_known_keys({key: value for key, value in extras.items() if not key.startswith("__")}, _KWARGS)
    calls = _read_calls(fields, extras)
    parts = [*_read_extras(extras), *_read_content(fields["content"], role, calls), *calls]
    refused = extras.get("refusal") or any(_is_refusal(block) for block in fields["content"])
    return [Message(role, tuple(parts), "refused" if refused else _read_stop(fields.get("response_metadata") or {}))]


def _is_refusal(block: Any) -> bool:
    return isinstance(block, dict) and block.get("value", block).get("type") == "refusal"


def _read_stop(metadata: dict[str, Any]) -> Stop:
    if (metadata.get("prompt_feedback") or {}).get("block_reason"):
        return "filtered"
    if reason := (metadata.get("incomplete_details") or {}).get("reason"):
        return stop_reason(reason)
    word = as_text(next((metadata[key] for key in STOP_KEYS if metadata.get(key)), ""))
    # Adding up chunks joins their reasons too, so one that a provider sent twice arrives as `stopstop`.
    return stop_reason(word[: (word + word).find(word, 1)])


def _read_result(fields: dict[str, Any]) -> list[Part]:
    content = fields["content"]
    try:
        parts = _read_content(content, "user", [])
    except (Unreadable, TypeError):  # a tool may return any JSON, and the model is shown it as such
        parts = [Text(as_text(content))]
    return result_parts(parts, fields.get("tool_call_id"), fields.get("name"), fields.get("status") == "error")


def _read_calls(fields: dict[str, Any], extras: dict[str, Any]) -> list[ToolUse]:
    """The other lists repeat the parsed calls in a raw form, so they count only where there are none."""
    calls = [_read_call(call) for key in _CALL_LISTS for call in fields.get(key) or ()]
    if calls:
        return calls
    raw = extras.get("tool_calls") or fields.get("tool_call_chunks") or [extras.get("function_call")]
    return [_read_call(call) for call in raw if call]


@strictly
def _read_call(call: dict[str, Any]) -> ToolUse:
    function = call.get("function") or call
    require_known_keys(function, ("args", "arguments", "extras"))
    name = function["name"]
    if name == "remote_mcp":  # LangChain's one name for all the tools of MCP servers
        name = call["extras"]["tool_name"]
    use = tool_use(name, function.get("args", function.get("arguments")), call.get("id"))
    if call.get("type") == "invalid_tool_call":
        use.problem = use.problem or "the arguments could not be read"
    return use


def _read_extras(extras: dict[str, Any]) -> list[Part]:
    parts: list[Part] = []
    for thought in filter(None, (extras.get("reasoning_content"), extras.get("reasoning"))):
        parts.append(Reasoning(thought if isinstance(thought, str) else _reasoning_text(thought)))
    parts += _read_content(extras.get("tool_outputs") or [], "assistant", [])
    if spoken := extras.get("refusal") or (extras.get("audio") or {}).get("transcript"):
        parts.append(Text(string(spoken)))
    return parts


def _reasoning_text(block: dict[str, Any]) -> str:
    pieces = [*(block.get("summary") or ()), *(block.get("content") or ())]
    return as_text(block.get("reasoning") or block.get("text")) or "\n\n".join(piece["text"] for piece in pieces)


def _read_content(content: Any, role: Role, calls: list[ToolUse]) -> list[Part]:
    """A block that repeats one of the message's `calls` is left out."""
    if isinstance(content, str):
        return [Text(content)] if content else []
    call_ids = {call.id for call in calls}
    parts: list[Part] = []
    for block in listed(content):
        is_call = isinstance(block, dict) and block.get("type") in _CALL_BLOCKS
        if not (is_call and as_text(block.get("call_id") or block.get("id")) in call_ids):
            parts += _read_block(block, role)
    return parts


@strictly
def _read_block(block: Any, role: Role) -> list[Part]:
    if isinstance(block, str):
        return [Text(block)]
    match block.get("type"):
        case "text" | "refusal" as kind:
            require_known_keys(block, _BLOCK_METADATA)
            phase = block.get("phase") or (block.get("extras") or {}).get("phase")
            return [Reasoning(string(block[kind])) if phase == "commentary" else Text(string(block[kind]))]
        case "reasoning":
            require_known_keys(block, (*_BLOCK_METADATA, "summary", "content"))
            return [Reasoning(_reasoning_text(block))]
        case "thinking" if isinstance(block.get("thinking", ""), str):
            return [Reasoning(block.get("thinking", ""))]
        case "reasoning_content":
            return [Reasoning(as_text(block["reasoning_content"].get("text")))]
        case "tool_call" | "tool_call_chunk" | "invalid_tool_call" | "server_tool_call" | "server_tool_call_chunk":
            return [_read_call(block)]
        case "server_tool_result":
            failed = block.get("status") == "error"
            return [ToolResult(as_text(block.get("output")), as_text(block["tool_call_id"]), is_error=failed)]
        case "executable_code":
            return [ToolUse("code_execution", {"code": block["executable_code"]})]
        case "code_execution_result" if "code_execution_result" in block:
            return [ToolResult(as_text(block["code_execution_result"]), name="code_execution")]
        case "image" | "audio" | "video" | "file" | "text-plain" | "media" if not block.keys() & {"source", "file"}:
            return [_read_media(block)]
        case "non_standard":
            return _read_block(block["value"], role)
    return _read_provider_block(block, role)


def _read_media(block: dict[str, Any]) -> Part:
    data = block.get("base64") or block.get("data") or block.get("url") or block.get("file_uri") or ""
    media_type = block.get("mime_type") or ("image" if block["type"] == "image" else "")
    return attachment(media_type, as_text(block.get("filename") or block.get("file_id")), string(data))


def _read_provider_block(block: dict[str, Any], role: Role) -> list[Part]:
    """LangChain leaves the blocks that it has no standard for as the provider sent them."""
    from llmreg.formats import anthropic, openai_chat, openai_responses

    if "type" not in block:
        return bedrock.read_block(block)
    if block.get("partial_json"):  # the arguments of a streamed call
        block = block | {"input": tool_use("", block["partial_json"]).args}
    message = {"role": role, "content": [block]}
    for module, item in ((anthropic, message), (openai_chat, message), (openai_responses, block)):
        with contextlib.suppress(Unreadable):
            return [part for read in module.read_message(item) for part in read.parts]
    raise Unreadable(block)


@strictly
def turn_usage(items: list[Any]) -> TokenUsage | None:
    """The tokens of the replies since the user last spoke, if each of them has a count."""
    counts = []
    for item in reversed(items):
        fields = fields_of(item) if isinstance(item, dict) else {}
        if _kind(fields) == "ai":
            counts.append(fields.get("usage_metadata"))
        elif _kind(fields) != "tool":
            break
    known = [count for count in counts if count]
    if not known or len(known) < len(counts):
        return None
    return TokenUsage(sum(count["input_tokens"] for count in known), sum(count["output_tokens"] for count in known))
