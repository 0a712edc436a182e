"""What LangGraph's and LangServe's streams share: message chunks, a graph's updates, and `astream_events`."""

from typing import Any

from msgspec.structs import replace

from llmreg.core.messages import Message, ToolResult, ToolUse
from llmreg.core.text import as_text
from llmreg.formats.events import broken_off
from llmreg.formats.langchain import STOP_KEYS
from llmreg.formats.parts import tool_use
from llmreg.formats.reading import read_messages
from llmreg.formats.streams.base import Joined, if_tools_were_called

_NAMING_KEYS = ("type", "id", "index")  # of a content block; its other texts come in pieces


def is_reply(value: Any) -> bool:
    return isinstance(value, dict) and value.get("type") in ("ai", "AIMessageChunk") and "content" in value


def has_stop_reason(reply: dict[str, Any]) -> bool:
    metadata = reply.get("response_metadata") or {}
    return reply.get("chunk_position") == "last" or any(metadata.get(key) for key in STOP_KEYS)


def reply_text(value: Any) -> str:
    """The text of a model's message or chunk, and nothing for any other value."""
    if not is_reply(value):
        return ""
    blocks = _blocks(value["content"])
    return "".join(block.get("text") or "" for block in blocks if block.get("type") == "text")


def _blocks(content: Any) -> list[dict[str, Any]]:
    items = content if isinstance(content, list) else [content]
    return [{"type": "text", "text": item} if isinstance(item, str) else item for item in items if item]


def add_chunks(chunks: list[dict[str, Any]]) -> dict[str, Any]:
    """The whole message of which these are the pieces."""
    if len(chunks) == 1 and chunks[0].get("type") != "AIMessageChunk":
        return chunks[0]
    extras: dict[str, Any] = {}
    metadata: dict[str, Any] = {}
    calls: list[dict[str, Any]] = []
    for chunk in chunks:
        _extend(extras, chunk.get("additional_kwargs") or {})
        metadata |= {key: value for key, value in (chunk.get("response_metadata") or {}).items() if value}
        calls += chunk.get("tool_call_chunks") or chunk.get("tool_calls") or []
    extras.pop("tool_calls", None)  # the provider's own copy of the pieces
    uses = [tool_use(call.get("name"), call.get("args"), call.get("id")) for call in _by_index(calls)]
    blocks = _by_index([block for chunk in chunks for block in _blocks(chunk["content"])])
    is_plain = all(isinstance(chunk["content"], str) for chunk in chunks)
    # A block that repeats a call holds its arguments in a half-built form.
    call_ids = {use.id for use in uses}
    blocks = [block for block in blocks if block.get("call_id", block.get("id")) not in call_ids]
    return {
        "type": "ai",
        "content": "".join(chunk["content"] for chunk in chunks) if is_plain else blocks,
        "additional_kwargs": extras,
        "response_metadata": metadata,
        "tool_calls": [{"name": use.name, "args": use.args, "id": use.id, "type": "tool_call"} for use in uses],
    }


def _by_index(pieces: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Pieces with one index are one item, unless they have different ids."""
    items: list[dict[str, Any]] = []
    latest: dict[Any, dict[str, Any]] = {}
    for piece in pieces:
        item = latest.get(piece.get("index"))
        if item is None or piece.get("index") is None or _is_another(item, piece):
            item = latest[piece.get("index")] = {}
            items.append(item)
        _extend(item, piece)
    return items


def _is_another(item: dict[str, Any], piece: dict[str, Any]) -> bool:
    has_other_id = bool(item.get("id") and piece.get("id") and item["id"] != piece["id"])
    return has_other_id or (item.get("type") == "text") != (piece.get("type") == "text")


def _extend(whole: dict[str, Any], piece: dict[str, Any]) -> None:
    for key, value in piece.items():
        earlier = whole.get(key)
        if earlier is None:
            whole[key] = value
        elif isinstance(value, str | list) and type(earlier) is type(value) and key not in _NAMING_KEYS:
            whole[key] = whole[key] + value


def state_messages(state: Any) -> list[Any]:
    listed = state.get("messages") if isinstance(state, dict) else None
    if not listed:
        return []
    return listed if isinstance(listed, list) else [listed]


def node_outputs(update: dict[str, Any]) -> list[dict[str, Any]]:
    """What the nodes of one step returned. A node that wrote several times has a list."""
    listed = (value if isinstance(value, list) else [value] for value in update.values())
    return [output for outputs in listed for output in outputs if isinstance(output, dict)]


def latest_versions(items: list[Any]) -> list[Any]:
    """As in a graph's state, a message replaces an earlier one with its id. One that was removed did happen."""
    by_id: dict[Any, Any] = {}
    for position, item in enumerate(items):
        fields = item if isinstance(item, dict) else {}
        if fields.get("type") != "remove":
            by_id[fields.get("id") or position] = item
    return list(by_id.values())


def from_conversation(messages: list[Message], is_interrupted: bool = False) -> Joined:
    """The answer is the last message, provided that it is the model's and does not wait for a tool."""
    last = messages[-1] if messages else None
    if last is None or last.role != "assistant" or (last.tool_calls and not is_interrupted):
        return Joined(messages=messages or None)
    return Joined(last.content, messages, last.stop, last.reasoning)


def with_calls_from(messages: list[Message], others: list[Message]) -> list[Message]:
    """Add the calls and results that only another view of the run shows, such as those of a subgraph."""
    seen = {key for message in messages for key in _tool_keys(message)}
    unseen = []
    for message in others:
        if set(_tool_keys(message)) - seen:
            seen.update(_tool_keys(message))
            unseen.append(message)
    place = len(messages) - 1 if messages and messages[-1].role == "assistant" else len(messages)
    return [*messages[:place], *unseen, *messages[place:]]


def _tool_keys(message: Message) -> list[tuple[type, str]]:
    return [(type(part), part.id or part.name) for part in message.parts if isinstance(part, ToolUse | ToolResult)]


def is_run_event(value: Any) -> bool:
    """Whether this is one of the events of `astream_events`."""
    return isinstance(value, dict) and str(value.get("event")).startswith("on_") and "run_id" in value


def run_event_text(event: dict[str, Any]) -> str:
    return reply_text(event["data"].get("chunk")) if event["event"] == "on_chat_model_stream" else ""


def join_run_events(events: list[dict[str, Any]]) -> Joined:
    """The answer is what the outermost run returned. The models inside it may have written much else."""
    ends = [event for event in events if event["event"].endswith("_end")]
    if all(event["run_id"] != events[0]["run_id"] for event in ends):
        raise broken_off("before the end of the run")
    output, steps = ends[-1]["data"].get("output"), _steps(ends)
    if is_reply(output):
        joined = from_conversation(read_messages([add_chunks([output])]), is_interrupted=True)
    elif isinstance(output, dict) and "messages" not in output and any(map(state_messages, node_outputs(output))):
        joined = from_conversation(steps)  # a graph inside a chain returns its nodes' updates, in no order
    else:
        joined = from_conversation(read_messages(state_messages(output)))
    if isinstance(output, dict) and isinstance(output.get("output"), str):
        joined.text = output["output"]
    elif isinstance(output, str):
        joined.text = output
    replies = [message for message in steps if message.role == "assistant"]
    if replies and joined.stop == "finished":
        joined.stop = replies[-1].stop
    messages = with_calls_from(joined.messages or [], steps)
    return replace(joined, messages=messages if steps else if_tools_were_called(messages), results=[output])


def _steps(ends: list[dict[str, Any]]) -> list[Message]:
    """The replies of the models and the results of the tools, wherever in the run they were."""
    messages: list[Message] = []
    for event in ends:
        output = event["data"].get("output")
        if event["event"] == "on_chat_model_end":
            if isinstance(output, dict) and "generations" in output:  # version 1 of the events
                output = output["generations"][0][0]["message"]
            messages += read_messages([add_chunks([output])])
        elif event["event"] == "on_tool_end":
            messages += _tool_run(event, [call for message in messages for call in message.tool_calls])
    return messages


def _tool_run(event: dict[str, Any], calls: list[ToolUse]) -> list[Message]:
    """The result and, where the code and not a model chose to call the tool, the call as well."""
    name, output = event["name"], event["data"].get("output")
    if not (isinstance(output, dict) and output.get("type") == "tool"):
        call_id = next((call.id for call in reversed(calls) if call.name == name), event["run_id"])
        output = {"type": "tool", "content": as_text(output), "name": name, "tool_call_id": call_id}
    result = read_messages([output])
    if any(call.id == output["tool_call_id"] for call in calls):
        return result
    return [Message("assistant", (tool_use(name, event["data"].get("input"), output["tool_call_id"]),)), *result]
