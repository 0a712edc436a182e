"""LangServe's /stream and /stream_events."""

from llmreg.formats.events import Event, broken_off
from llmreg.formats.reading import read_messages
from llmreg.formats.streams import langchain
from llmreg.formats.streams.base import Joined, if_tools_were_called


def is_stream(events: list[Event]) -> bool:
    chunks = [event.data for event in events if event.name == "data"]
    has_opening = events[0].name == "metadata" and "run_id" in events[0].fields
    is_langchains = any(langchain.is_run_event(chunk) or langchain.is_reply(chunk) for chunk in chunks[:1])
    has_no_others = all(owns(event) or event.name == "error" for event in events)
    return bool(chunks) and has_no_others and (has_opening or is_langchains)


def owns(event: Event) -> bool:
    return event.name in ("metadata", "data", "end")


def event_text(event: Event) -> str:
    if isinstance(event.data, str):
        return event.data
    if langchain.is_run_event(event.data):
        return langchain.run_event_text(event.data)
    return langchain.reply_text(event.data)


def join(events: list[Event]) -> Joined:
    if events[-1].name != "end":
        raise broken_off("before its 'end' event")
    chunks = [event.data for event in events if event.name == "data"]
    if all(isinstance(chunk, str) for chunk in chunks):
        return Joined("".join(chunks))
    if all(map(langchain.is_run_event, chunks)):
        return langchain.join_run_events(chunks)
    if all(map(langchain.is_reply, chunks)):
        reply = langchain.add_chunks(chunks)
        joined = langchain.from_conversation(read_messages([reply]), is_interrupted=True)
        joined.messages, joined.results = if_tools_were_called(joined.messages or []), [reply]
        return joined
    # A graph sends its state or its nodes' updates. Any other mapping is left to the target's paths.
    mappings = [chunk for chunk in chunks if isinstance(chunk, dict)]
    states = [state for chunk in mappings for state in (chunk, *langchain.node_outputs(chunk))]
    items = [item for state in states for item in langchain.state_messages(state)]
    joined = langchain.from_conversation(read_messages(langchain.latest_versions(items)))
    if any("output" in chunk for chunk in mappings):
        joined.text = None
    elif items:
        joined.results = states
    return joined
