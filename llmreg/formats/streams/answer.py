"""Finding the answer in an application's stream, in whichever format it comes."""

from collections.abc import Callable
from typing import Any

from llmreg.core.text import as_text, some
from llmreg.core.types import Record
from llmreg.formats.base import ReportedError, Unreadable
from llmreg.formats.events import DONE, Event
from llmreg.formats.streams import general, langchain, langgraph, langserve, names, ollama, vercel_data, vercel_ui
from llmreg.formats.streams.base import CannotTell, Joined, StreamFormat, stream_error
from llmreg.formats.streams.pieces import Piece, ends_with_copy, join_pieces
from llmreg.formats.streams.providers import PROVIDER_STREAMS

FORMATS: tuple[StreamFormat, ...] = (langgraph, langserve, vercel_data, vercel_ui, *PROVIDER_STREAMS, ollama)
_MOST_NAMES_SHOWN = 12


class Selection(Record):
    """What a target says about where its answer is."""

    output: str | None = None
    events: list[str] | None = None
    snapshots: bool | None = None


class StreamedAnswer(Record):
    joined: Joined
    first_text_end: int  # how many characters of the body had come with the first piece of the answer
    own_events: list[Event]  # those that the application added to a known format; all of them where there is none


def read_stream(events: list[Event], selection: Selection) -> StreamedAnswer:
    """Raises `ReportedError`, `Unreadable` or `CannotTell`."""
    if not events:
        raise ReportedError("the stream has no events")
    try:
        return _read(events, selection)
    except (AttributeError, LookupError, TypeError) as error:  # an event has a known name, but not its known shape
        raise Unreadable(f"the stream's events ({seen_names(events)}): {error!r}") from None


def _read(events: list[Event], selection: Selection) -> StreamedAnswer:
    known = next((each for each in FORMATS if each.is_stream(events)), None)
    added = [event for event in events if not (known and known.owns(event))]
    general.require_no_failure(added, selection.output)
    if known is None:
        joined = Joined(
            messages=general.tool_messages(events), stop=general.stop_of([event.fields for event in events])
        )
        return _from_pieces(joined, events, added, selection)

    standard = [event for event in events if known.owns(event)]
    joined = known.join(standard)
    if any(map(names.is_about_tools, added)):
        calls = general.tool_messages(added)
        joined.messages = langchain.with_calls_from(joined.messages or [], calls) if calls else None
    spoken = [(event, text) for event in standard if (text := known.event_text(event))]
    answer = _text_by_format(joined, spoken, added, selection)
    if answer is None:
        return _from_pieces(joined, events, added, selection, known)
    joined.text = answer
    opening = (event.end for event, piece in spoken if piece.strip() and answer.lstrip().startswith(piece.strip()))
    return StreamedAnswer(joined, next(opening, events[-1].end), added)


def _is_named(event: Event, chosen: list[str]) -> bool:
    return any(name in chosen for name in names.names_of(event))


def _text_by_format(
    joined: Joined, spoken: list[tuple[Event, str]], added: list[Event], selection: Selection
) -> str | None:
    """The answer as the format has it, or None where the target's options point elsewhere."""
    path, chosen = selection.output, selection.events
    if chosen:
        spoken = [(event, text) for event, text in spoken if _is_named(event, chosen)]
        if not spoken or any(_is_named(event, chosen) and event.text != DONE for event in added):
            return None
    else:
        _require_nothing_else_said(added, [event for event, _ in spoken], joined.text, path)
    if not path:
        return joined.text
    if joined.text is not None and spoken and all(general.value_at(path, event.data) == text for event, text in spoken):
        return joined.text
    for result in reversed(joined.results):
        if (value := general.value_at(path, result)) is not None:
            if value == "" and isinstance(result, dict) and (error := general.error_in(result, path)):
                raise stream_error(error)
            return _result_text(value, joined)
    # A refusal, or a reply that only calls tools, has no text at the path where the application's answers usually are.
    return joined.text if joined.text == "" or joined.stop == "refused" else None


def _result_text(value: Any, joined: Joined) -> str:
    last = joined.messages[-1] if joined.messages else None
    if last and last.role == "user" and value == last.content:
        raise ReportedError("the stream ends with the user's own message")
    is_blocks = isinstance(value, list) and all(isinstance(block, dict) and "type" in block for block in value)
    if joined.text is not None and is_blocks and langchain.reply_text({"type": "ai", "content": value}) == joined.text:
        return joined.text
    return as_text(value)


def _require_nothing_else_said(added: list[Event], spoken: list[Event], answer: str | None, path: str | None) -> None:
    """An event that the application added to a known format may correct or continue the answer."""
    for event in _candidates(added):
        if path:
            value = general.value_at(path, event.data)
        elif event.fields and (names.is_closing(event) or names.names_of(event) == (names.UNNAMED,)):
            value = event.fields.get("output")
        else:
            value = None if names.is_opening(event) else event.text
        if spoken and value and value != answer:
            raise _cannot_tell([*spoken, event])


def _candidates(events: list[Event]) -> list[Event]:
    return [event for event in events if not names.is_aside(event) and not names.is_signal(event)]


def _from_pieces(
    joined: Joined, events: list[Event], added: list[Event], selection: Selection, known: StreamFormat | None = None
) -> StreamedAnswer:
    if selection.events:
        candidates = [event for event in events if _is_named(event, selection.events) and event.text != DONE]
    else:
        candidates = _candidates(events)
    read = _value_reader(candidates, selection, known)
    values = [(event, value) for event in candidates if (value := read(event)) is not None and value != DONE]
    pieces = [general.piece_of(event, value) for event, value in values if value != ""]
    if not pieces:
        joined.text = "" if values else None
        return StreamedAnswer(joined, events[-1].end, added)
    # Bare words with no name are tokens too, as they would be to a browser.
    are_tokens = all(event.data is None and event.name in ("", "token") for event, _ in values)
    if not (selection.events or are_tokens or _are_of_one_kind(pieces, selection.snapshots)):
        raise _cannot_tell(events)
    structures = [value for _, value in values if isinstance(value, dict | list)]
    if structures and len(pieces) > 1 and selection.snapshots is None:
        raise CannotTell(
            "the stream has several values where text was expected. Set 'output' to the JSONPath of the text, "
            f"or 'snapshots: true' if the last value is the answer. The first: {as_text(structures[0])}"
        )
    joined.text = join_pieces(pieces, selection.snapshots)
    return StreamedAnswer(joined, pieces[0].end, added)


def _value_reader(events: list[Event], selection: Selection, known: StreamFormat | None) -> Callable[[Event], Any]:
    read = general.value_reader(events, selection.output)
    if known is None or selection.output:
        return read
    if not selection.events:  # the format found no answer, so the texts along the way are not one
        return lambda event: event.fields.get("output")
    return lambda event: (known.owns(event) and known.event_text(event)) or read(event)


def _are_of_one_kind(pieces: list[Piece], snapshots: bool | None) -> bool:
    """Besides the answer's own events, only a closing copy of it may hold text."""
    first, last = pieces[0], pieces[-1]
    others = [piece for piece in pieces if piece.kind != first.kind]
    if len(others) == 1 and last.is_closing and first.kind.startswith(f"{last.kind} ("):
        return True  # only the status differs
    return not others or (all(piece.text == last.text for piece in others) and ends_with_copy(pieces, snapshots))


def seen_names(events: list[Event]) -> str:
    return some(list(dict.fromkeys(name for event in events for name in names.names_of(event))), _MOST_NAMES_SHOWN)


def _cannot_tell(events: list[Event]) -> CannotTell:
    return CannotTell(
        f"cannot tell which of the stream's events make up the answer (seen: {seen_names(events)}). "
        "Name them on the target with 'events: [NAME]'"
    )
