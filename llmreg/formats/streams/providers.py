"""Applications that stream as a model provider does."""

from typing import Any

from llmreg.core.messages import Message, Reasoning, Text
from llmreg.formats import anthropic, gemini, openai_chat, openai_responses
from llmreg.formats.base import ModelFormat, TokenUsage
from llmreg.formats.events import DONE, Event
from llmreg.formats.streams.base import Joined, from_replies

_CLOSING_TYPES = ("response.completed", "response.incomplete", "response.failed", "message_delta")
_CHUNK_KEYS = frozenset(("choices", "candidates", "modelVersion"))  # a chunk may hold only a filter's verdict
_CHAT_FINISHED = {"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}


class ProviderStream:
    def __init__(self, wire: ModelFormat, opening_type: str = "") -> None:
        self._wire, self._opening_type = wire, opening_type

    def is_stream(self, events: list[Event]) -> bool:
        """Where events have types, it takes one about the whole reply: an application may pass on only the pieces."""
        if self._opening_type:
            events = [event for event in events if event.fields.get("type") in (self._opening_type, *_CLOSING_TYPES)]
        return any(map(self._is_event, events))

    def owns(self, event: Event) -> bool:
        return self._is_event(event) or event.text == DONE or not _CHUNK_KEYS.isdisjoint(event.fields)

    def _is_event(self, event: Event) -> bool:
        return bool(event.fields) and self._wire.is_event(event.fields)

    def event_text(self, event: Event) -> str:
        return self._wire.event_text(event.fields) if event.fields else ""

    def join(self, events: list[Event]) -> Joined:
        calls = self._by_model_call([event.fields for event in events if event.fields])
        # An application that writes its own chunks often closes with [DONE] and gives no reason.
        if self._wire is openai_chat and events[-1].text == DONE and not any(map(_has_stop_reason, calls[-1])):
            calls[-1].append(_CHAT_FINISHED)
        bodies = [self._wire.join_stream(call) for call in calls]
        completions = [self._wire.read_reply(body) for body in bodies]
        usages = [completion.usage for completion in completions if completion.usage]
        messages = [self._as_shown(each.message, call) for each, call in zip(completions, calls, strict=True)]
        joined = from_replies(messages)
        joined.results = list(bodies)
        if len(usages) == len(completions):
            joined.usage = TokenUsage(sum(each.tokens_in for each in usages), sum(each.tokens_out for each in usages))
        return joined

    def _as_shown(self, message: Message, call: list[dict[str, Any]]) -> Message:
        """A model's tagged thinking is set apart, but what an application sends as text has reached its user."""
        shown = "".join(map(self._wire.event_text, call))
        has_commentary = any((event.get("item") or {}).get("phase") == "commentary" for event in call)
        if has_commentary or len(shown) <= len(message.content):
            return message
        unshown = (part for part in message.parts if isinstance(part, Reasoning) and part.text not in shown)
        others = (part for part in message.parts if not isinstance(part, Text | Reasoning))
        return Message("assistant", (*unshown, Text(shown), *others), message.stop)

    def _by_model_call(self, events: list[dict[str, Any]]) -> list[list[dict[str, Any]]]:
        """An agent may pass on the streams of several calls, one after another."""
        calls: list[list[dict[str, Any]]] = [[]]
        may_open_another = False
        for event in events:
            opens = event.get("type") == self._opening_type if self._opening_type else _has_content(event)
            if opens and may_open_another:
                calls.append([])
                may_open_another = False
            calls[-1].append(event)
            may_open_another |= opens if self._opening_type else _has_stop_reason(event)
        return calls


def _first_choice(chunk: dict[str, Any]) -> dict[str, Any]:
    """Of an OpenAI Chat or a Gemini chunk."""
    choices = chunk.get("choices") or chunk.get("candidates") or ()
    return next((choice for choice in choices if not choice.get("index")), {})


def _has_stop_reason(chunk: dict[str, Any]) -> bool:
    choice = _first_choice(chunk)
    return bool(choice.get("finish_reason") or choice.get("finishReason"))


def _has_content(chunk: dict[str, Any]) -> bool:
    choice = _first_choice(chunk)
    added = choice.get("delta") or choice.get("content") or {}
    return any(value for key, value in added.items() if key != "role")


PROVIDER_STREAMS = (
    ProviderStream(openai_chat),
    ProviderStream(openai_responses, "response.created"),
    ProviderStream(anthropic, "message_start"),
    ProviderStream(gemini),
)
