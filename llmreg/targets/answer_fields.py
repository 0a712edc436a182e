"""Telling a structured answer, which is graded as its JSON, from the fields that come with an answer."""

from typing import Any

from llmreg.core.errors import SampleError
from llmreg.core.text import as_text, excerpt, some
from llmreg.formats.reading import is_chat, is_content, is_langchain, is_message, is_reply
from llmreg.formats.stops import REASON_KEYS

CONTENT_KEYS = ("output", "messages", "retrieved")
STOP_KEYS = ("stop", *REASON_KEYS)
CALL_LIST_KEYS = ("tool_calls", "intermediate_steps")
READ_KEYS = frozenset((*CONTENT_KEYS, *STOP_KEYS, "truncated", "usage", "cost", "error", "first_token"))
# Applications put these beside `output` for their own records.
_BOOKKEEPING_KEYS = frozenset(
    ("id", "input", "model", "latency", "session", "metadata", "chat_history", *CALL_LIST_KEYS)
)
_TYPO_LIKENESS = 0.8  # `ouptut` is 0.83 like `output`, and `passages` is 0.75 like `messages`
_WRAP_IT = 'To grade all of it as JSON, return {"output": THE_MAPPING}.'


def is_from_model(value: Any) -> bool:
    """Whether this is a reply, a message or a list of messages or blocks, and so no structured answer."""
    return is_reply(value) or is_message(value) or is_chat(value) or is_content(value)


def answer_fields(data: Any, is_object: bool) -> dict[str, Any] | None:
    """The answer as a mapping of `READ_KEYS`, or None if it is structured.

    `is_object` says that the data was a class's instance, whose fields are a schema's and hold no typo.
    """
    if isinstance(data, str) or is_from_model(data):
        return {"output": data}
    if not isinstance(data, dict):
        return None
    if is_langchain(data.get("messages")):  # a graph's state, whose other keys are its working memory
        output = data.get("output")
        return data | {"output": data.get("structured_response") if output is None else output}
    if data.keys() == {"raw", "parsed", "parsing_error"} and is_message(data["raw"]):  # LangChain's `include_raw`
        return {"output": data["parsed"], "messages": [data["raw"]]}
    if is_object:
        if data.keys() & CONTENT_KEYS and data.keys() <= READ_KEYS and not _has_other_messages(data):
            return data
        _refuse_bare_error(data)
        return None
    others = [key for key in data if key not in READ_KEYS and key not in _BOOKKEEPING_KEYS]
    if not data.keys() & CONTENT_KEYS or (_has_only_other_messages(data) and (others or _are_texts(data["messages"]))):
        _refuse_bare_error(data)
        _refuse_mistakes(data)
        return None
    if is_chat(data.get("messages")):  # an agent's loop keeps counters and flags beside its messages
        others = [key for key in others if not isinstance(data[key], int | None)]
    is_evident = data.get("output") is not None and (is_chat(data.get("messages")) or "retrieved" in data)
    if others and not is_evident and not data.get("error"):
        key = next(key for key in CONTENT_KEYS if key in data)
        raise SampleError(
            f"the answer has '{key}' beside keys that would not be graded: {some(others)}. "
            f"Leave them out, or put them under 'metadata'. {_WRAP_IT}"
        )
    return data


def _has_other_messages(data: dict[str, Any]) -> bool:
    """Whether `messages` holds something other than a conversation, such as notices for the user."""
    return bool(data.get("messages")) and not is_chat(data["messages"])


def _has_only_other_messages(data: dict[str, Any]) -> bool:
    return not data.keys() & {"output", "retrieved"} and not is_chat(data["messages"])


def _are_texts(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, str) for item in value)


def reported_error(error: Any) -> SampleError:
    return SampleError(f"the application reported an error: {excerpt(as_text(error), 300)}")


def _refuse_bare_error(data: dict[str, Any]) -> None:
    filled = [key for key, value in data.items() if value not in (None, "", [], {})]
    if filled in (["error"], ["errors"]) and data[filled[0]]:
        raise reported_error(data[filled[0]])


def _refuse_mistakes(data: dict[str, Any]) -> None:
    import difflib

    if data.get("error"):
        raise SampleError(f"{reported_error(data['error'])}. {_WRAP_IT}")
    for key, value in data.items():
        if key in CONTENT_KEYS:
            continue
        for meant in difflib.get_close_matches(key.lower(), CONTENT_KEYS, 1, _TYPO_LIKENESS):
            if meant == "output" or isinstance(value, list):  # a `message` that is text is an ordinary field
                raise SampleError(f"the answer has the key '{key}'. Did you mean '{meant}'? {_WRAP_IT}")
