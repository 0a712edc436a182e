"""The streams of a LangGraph server, in any of its modes or in several at once."""

from typing import Any

from llmreg.core.messages import Message
from llmreg.formats.events import Event, broken_off
from llmreg.formats.reading import read_messages
from llmreg.formats.streams import langchain
from llmreg.formats.streams.base import Joined

_SNAPSHOTS = ("messages/partial", "messages/complete")
_MODES = ("values", "updates", "messages", "events", *_SNAPSHOTS)
_NO_CONTENT = ("metadata", "messages/metadata", "custom", "debug", "tasks", "checkpoints", "feedback", "end")


def is_stream(events: list[Event]) -> bool:
    """`updates` could be anybody's name for an event, so it takes the server's opening or LangChain's data too."""
    has_opening = events[0].name == "metadata" and "run_id" in events[0].fields
    in_modes = [event for event in events if _mode(event) in _MODES and isinstance(event.data, dict | list)]
    return any(has_opening or _messages_in(event) or langchain.is_run_event(event.data) for event in in_modes)


def _mode(event: Event) -> str:
    """A subgraph's events have its place after a bar, as in `values|research:1`."""
    return event.name.partition("|")[0]


def owns(event: Event) -> bool:
    return _mode(event) in _MODES or _mode(event) in _NO_CONTENT


def _messages_in(event: Event) -> list[Any]:
    mode = _mode(event)
    if mode == "values":
        return langchain.state_messages(event.data)
    if mode == "updates":
        return [item for output in langchain.node_outputs(event.fields) for item in langchain.state_messages(output)]
    if isinstance(event.data, list) and mode in ("messages", *_SNAPSHOTS):
        items = event.data[:1] if mode == "messages" else event.data  # a pair of a chunk and its metadata
        return [item for item in items if isinstance(item, dict) and "type" in item]
    return []


def event_text(event: Event) -> str:
    if _mode(event) == "events":
        return langchain.run_event_text(event.fields)
    return "".join(map(langchain.reply_text, _messages_in(event)[-1:]))


def join(events: list[Event]) -> Joined:
    states = [event for event in events if event.name == "values" and event.fields.keys() - {"__interrupt__"}]
    updates = [event for event in events if event.name == "updates"]
    run_events = [event.fields for event in events if event.name == "events"]
    streamed = _streamed_messages(events)
    # The state says best what the answer is: a model inside a node may write text that the user never gets.
    views = [_conversation(states[-1:]), _conversation(updates), streamed]
    is_interrupted = any("__interrupt__" in event.fields for event in events)
    joined = langchain.from_conversation(next(filter(None, views), []), is_interrupted)
    if run_events:
        run = langchain.join_run_events(run_events)
        streamed = [*streamed, *(run.messages or [])]
        joined = joined if any(views) else run
    whole = _conversation([event for event in events if _mode(event) in ("values", "updates")])
    joined.messages = langchain.with_calls_from(joined.messages or [], [*whole, *streamed]) or None
    for event in updates:
        joined.results += [*langchain.node_outputs(event.fields), event.data]
    joined.results += [event.data for event in states[-1:]]
    return joined


def _conversation(events: list[Event]) -> list[Message]:
    return read_messages(langchain.latest_versions([item for event in events for item in _messages_in(event)]))


def _streamed_messages(events: list[Event]) -> list[Message]:
    pieces: dict[Any, list[dict[str, Any]]] = {}
    unfinished = None  # the pieces of the message that the latest event left open
    model_says_why_it_stops = False
    for event in (event for event in events if _mode(event).startswith("messages")):
        for item in _messages_in(event):
            is_piece = _mode(event) == "messages" and item["type"] == "AIMessageChunk"
            earlier = pieces.setdefault(item.get("id"), [])
            if not is_piece:
                earlier.clear()
            earlier.append(item)
            is_partial = is_piece or _mode(event) == "messages/partial"
            unfinished = earlier if is_partial else None
            model_says_why_it_stops |= (
                langchain.has_stop_reason(item)
                or "chunk_position" in item
                or "model_provider" in (item.get("response_metadata") or {})
            )
    if unfinished and not any(map(langchain.has_stop_reason, unfinished)):
        has_text = any(map(langchain.reply_text, unfinished))
        if model_says_why_it_stops or not has_text:
            raise broken_off("inside the model's message")
    return read_messages([langchain.add_chunks(chunks) for chunks in pieces.values()])
