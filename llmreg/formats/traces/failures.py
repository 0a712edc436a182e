"""Which of a trace's failures the application did not get over."""

from contextlib import suppress
from typing import Any

from llmreg.core.errors import SampleError
from llmreg.core.text import excerpt
from llmreg.formats.traces import payloads
from llmreg.formats.traces.span import Span, ancestors


def lasting_failure(spans: dict[str, Span]) -> str:
    """Empty if every failed span, or one round it, was tried again with success. `spans` are in order of time.

    An answer alone shows no recovery: an application whose model or tool is down may still return an apology.
    """
    ordered = list(spans.values())
    failed = {span.id: place for place, span in enumerate(ordered) if span.error}
    if not failed:
        return ""
    attempts = [_attempt(span) for span in ordered]
    successes = [(place, attempts[place]) for place, span in enumerate(ordered) if not span.error]
    retried = {
        name
        for name, place in failed.items()
        if any(later > place and attempt == attempts[place] for later, attempt in successes)
    }
    for span in map(spans.__getitem__, reversed(failed)):
        if not any(each.id in retried for each in (span, *ancestors(span, spans))):
            return f"the span '{span.name}' failed: {excerpt(span.error, 300)}"
    return ""


def _attempt(span: Span) -> tuple[Any, ...]:
    """What is the same for an operation and its retry. Another model may stand in for one that failed."""
    if span.kind == "model":
        with suppress(SampleError):
            return span.kind, [(message.role, message.content) for message in payloads.sent_to_model(span)]
    if span.input is None:  # such as an HTTP request, of which two with one name may go to different places
        return span.kind, span.name, span.parent, span.address
    return span.kind, span.name, span.input
