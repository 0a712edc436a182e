"""What the name of an event says about it, in a stream whose format is the application's own."""

import re
from functools import lru_cache

from llmreg.formats.events import DONE, Event

UNNAMED = "message"  # what the standard for server-sent events calls an event with no name
_NAME_FIELDS = ("type", "event", "kind", "channel")
_ERROR = {"error", "errors", "exception", "failed", "failure", "abort", "aborted", "cancelled", "canceled", "timeout"}
_TOOL = {"tool", "tools", "function"}
_REASONING = {"reasoning", "thinking", "think", "thought", "thoughts", "analysis"}
_SOURCES = {"source", "sources", "citation", "citations", "reference", "references", "context", "docs", "documents"}
_RETRIEVAL = {"retrieval", "retrieved", "retrieving", "search", "searching"}
_STATUS = {"status", "progress", "ping", "heartbeat", "keepalive", "alive", "log", "debug", "trace", "warning"}
_BOOKKEEPING = {"meta", "metadata", "usage", "session", "title", "suggestions"}
_ASIDE = _TOOL | _REASONING | _SOURCES | _RETRIEVAL | _STATUS | _BOOKKEEPING
_OPENING = {"start", "started", "begin", "open", "connected"}
_ENDING = {"done", "end", "close", "stop", "finish", "finished", "complete", "completed"}


def names_of(event: Event) -> tuple[str, ...]:
    """The event's own name, and those in its data."""
    given = (event.name, *(event.fields.get(key) for key in _NAME_FIELDS))
    return tuple(dict.fromkeys(name for name in given if name and isinstance(name, str))) or (UNNAMED,)


@lru_cache(maxsize=1024)
def _words(names: tuple[str, ...]) -> frozenset[str]:
    return frozenset(word.lower() for name in names for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", name))


def words_of(event: Event) -> frozenset[str]:
    return _words(names_of(event))


def _raised_flags(event: Event) -> frozenset[str]:
    return _words(tuple(key for key, value in event.fields.items() if value is True))


def status_of(event: Event) -> str:
    status = event.fields.get("status")
    return status if isinstance(status, str) else ""


def is_about_tools(event: Event) -> bool:
    return bool(words_of(event) & _TOOL)


def is_error(event: Event) -> bool:
    """A tool that fails is part of an agent's run, and no failure of the stream."""
    says_so = words_of(event) & _ERROR or status_of(event).lower() in _ERROR
    return bool(says_so) and not is_about_tools(event)


def is_aside(event: Event) -> bool:
    """Whether it holds a status, sources, reasoning or the like, which are never the answer."""
    return bool(words_of(event) & _ASIDE or (_raised_flags(event) | _words((status_of(event),))) & _REASONING)


def is_closing(event: Event) -> bool:
    return bool((words_of(event) | _raised_flags(event) | _words((status_of(event),))) & (_ENDING | {"final", "last"}))


def is_signal(event: Event) -> bool:
    """Whether it only marks the start or the end, whatever word it carries."""
    return event.text == DONE or (not event.fields and bool(words_of(event) & (_OPENING | _ENDING)))


def is_opening(event: Event) -> bool:
    return bool(words_of(event) & _OPENING)
