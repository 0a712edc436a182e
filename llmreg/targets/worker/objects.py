"""Turning what an application returns into JSON data. Objects are known by their attributes, not by importing them."""

from __future__ import annotations

import base64
import dataclasses
import datetime
import decimal
import enum
import inspect
import json
import math
import pathlib
import uuid
from collections import deque
from collections.abc import Mapping
from typing import Any

# What is read of a graph's state. Its other keys may hold anything, such as a database connection.
_STATE_KEYS = ("output", "structured_response", "messages", "retrieved", "usage", "cost", "error", "truncated")
_WHAT_TO_RETURN = "Return text, a mapping, a list, a pydantic model, a dataclass, messages or an agent's result."


class NotData(Exception):
    """A value has no JSON form. The message names its type alone, since its `repr` may hold a secret."""


def to_plain(value: Any) -> Any:
    """The value as JSON data. A framework's run result becomes `{output, messages, usage}`."""
    if isinstance(value, (bytes, bytearray, memoryview)):
        raise NotData("the answer is bytes. Decode it, and return the text.")
    try:
        return _plain(_graph_state(value) or value)
    except RecursionError:
        raise NotData("the answer holds itself, or is nested too deeply.") from None


def _plain(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return _plain(value.value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return _well_formed(str.__str__(value))
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        # JSON has no NaN or Infinity. As text they stay visible, which null would not.
        return float(value) if math.isfinite(value) else json.dumps(value)
    if isinstance(value, Mapping):
        return {_key(key): _plain(item) for key, item in value.items()}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return _plain(value._asdict())
    if isinstance(value, (list, tuple, deque)):
        return [_plain(item) for item in value]
    if isinstance(value, (set, frozenset)):
        return sorted((_plain(item) for item in value), key=json.dumps)  # a set's own order differs between runs
    return _plain(_simpler(value))


def _well_formed(text: str) -> str:
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _key(key: Any) -> str:
    plain = _plain(key)
    return plain if isinstance(plain, str) else json.dumps(plain)


def _simpler(value: Any) -> Any:
    """One step from an object towards data."""
    kind = type(value)
    if isinstance(value, (bytes, bytearray, memoryview)):
        return base64.b64encode(value).decode()
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, (uuid.UUID, decimal.Decimal, pathlib.PurePath)):
        return str(value)
    if kind.__module__ == "numpy" and hasattr(kind, "tolist"):
        return value.tolist()
    if _is_langchain_message(value):
        # An artifact is for the application alone: no model or user sees it, and it may be any object.
        return {name: field for name, field in vars(value).items() if name != "artifact"}
    if hasattr(kind, "all_messages") and hasattr(value, "output"):
        return _pydantic_ai_result(value)
    if hasattr(kind, "to_input_list") and hasattr(value, "final_output"):
        return _agents_sdk_result(value)
    return _fields(value)


def _fields(value: Any) -> Any:
    kind = type(value)
    if hasattr(kind, "model_dump"):
        return _with_whole_messages(value, _pydantic_dump(value))
    if hasattr(kind, "__fields__") and hasattr(kind, "dict"):  # pydantic 1
        fields = value.dict()
        return fields.get("__root__", fields)
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)]
    elif hasattr(kind, "__attrs_attrs__"):
        names = [field.name for field in kind.__attrs_attrs__]
    elif hasattr(kind, "__struct_fields__"):  # msgspec
        names = kind.__struct_fields__
    else:
        raise NotData(f"the answer is or holds a value of type {kind.__name__}, which is not data. {_advice(value)}")
    return {name: getattr(value, name) for name in names}


def _advice(value: Any) -> str:
    if inspect.isawaitable(value):
        return "Await it, and return its result."
    if hasattr(type(value), "__next__") or hasattr(type(value), "__aiter__"):
        return "Read it to its end, and return the whole text or the final result."
    return _WHAT_TO_RETURN


def _pydantic_dump(model: Any) -> Any:
    if not hasattr(model, "__pydantic_serializer__"):
        return model.model_dump()
    try:
        return model.model_dump(mode="json", warnings=False)
    except ValueError:  # it holds something that pydantic has no JSON for, such as binary data or a numpy number
        return model.model_dump(warnings=False)


def _with_whole_messages(model: Any, dump: Any) -> Any:
    """pydantic dumps a field as its declared class, which drops the tool calls from a list of base messages."""
    if isinstance(dump, dict) and isinstance(dump.get("messages"), list):
        messages = getattr(model, "messages", ())
        if any(_is_langchain_message(message) for message in messages):
            dump["messages"] = messages
    return dump


def _is_langchain_message(value: Any) -> bool:
    return hasattr(type(value), "lc_id") and hasattr(value, "additional_kwargs")


def _graph_state(value: Any) -> dict[str, Any] | None:
    if hasattr(value, "interrupts") and hasattr(value, "value"):  # LangGraph's GraphOutput
        value = value.value
    messages = value.get("messages") if isinstance(value, Mapping) else None
    if isinstance(messages, (list, tuple)) and any(_is_langchain_message(message) for message in messages):
        return {key: value[key] for key in _STATE_KEYS if key in value}
    return None


def _pydantic_ai_result(result: Any) -> dict[str, Any]:
    usage = result.usage() if inspect.ismethod(result.usage) else result.usage  # a method before version 2
    return {"output": result.output, "messages": result.all_messages(), "usage": _tokens(usage)}


def _agents_sdk_result(result: Any) -> dict[str, Any]:
    if not getattr(result, "is_complete", True):
        raise NotData("the agent's run has not ended. Read its stream_events() to the end, then return it.")
    usage = _tokens(result.context_wrapper.usage)
    return {"output": result.final_output, "messages": result.to_input_list(), "usage": usage}


def _tokens(usage: Any) -> dict[str, int] | None:
    """Both frameworks count zero where the provider said nothing."""
    counts = {name: getattr(usage, name, 0) for name in ("input_tokens", "output_tokens")}
    return counts if any(counts.values()) else None
