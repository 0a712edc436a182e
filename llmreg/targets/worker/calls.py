"""How each kind of function is called, and how what it returns or raises becomes data."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any

from .channel import Channel
from .loading import Loader
from .objects import NotData, to_plain

OBJECT = "__object__"  # marks a mapping in a transcript whose keys are to be attributes


class StepCapHit(BaseException):
    """Not an Exception, so that an agent's own error handling cannot swallow it."""


class Call:
    """One call from llmreg."""

    def __init__(self, message: dict[str, Any], loader: Loader, channel: Channel) -> None:
        self.message = message
        self.loader = loader
        self._channel = channel
        self.function = loader.function(message["function"])

    def ask(self, topic: str, data: Any = None) -> Any:
        return self._channel.ask(self.message["id"], topic, data).result()

    def bound(self) -> Callable[[], Any]:
        """The function with its arguments."""
        raise NotImplementedError

    def read(self, value: Any) -> dict[str, Any]:
        raise NotImplementedError


class TargetCall(Call):
    def bound(self) -> Callable[[], Any]:
        extra = {"tools": Tools(self)} if "tools" in parameters(self.function) else {}
        return functools.partial(self.function, self.message["case"], **extra)

    def read(self, value: Any) -> dict[str, Any]:
        return {"value": to_plain(value), "is_object": not isinstance(value, Mapping)}


class Tools:
    """What a Python agent is handed as `tools`."""

    def __init__(self, call: Call) -> None:
        self._call = call

    def call(self, name: str, args: dict[str, Any] | None = None) -> str:
        """The mock's result, as text."""
        args = dict(args or {})
        mock = self._call.ask("tool", {"name": name, "args": {str(key): _data(args[key]) for key in args}})
        if mock.get("cap"):
            raise StepCapHit
        if mock.get("python"):
            function = self._call.loader.function(mock["python"])
            if inspect.iscoroutinefunction(function):
                raise TypeError(f"the mock for {name} is async; a Python agent needs a plain function")
            mock = self._call.ask("tool result", {"number": mock["number"], "value": _data(function(**args))})
        return str(mock["result"])


class MockCall(Call):
    """A mock that answers a model's tool call."""

    misfit = ""

    def bound(self) -> Callable[[], Any]:
        try:
            inspect.signature(self.function).bind(**self.message["args"])
        except TypeError as error:
            self.misfit = str(error)
            return lambda: None
        return functools.partial(self.function, **self.message["args"])

    def read(self, value: Any) -> dict[str, Any]:
        return {"value": {"misfit": self.misfit, "result": _data(value)}}


class CheckCall(Call):
    def bound(self) -> Callable[[], Any]:
        names = parameters(self.function)
        extra = {"transcript": _with_attributes(self.ask("transcript"))} if "transcript" in names else {}
        arguments = [self.message["output"], self.message["case"]][: max(1, len(names) - len(extra))]
        return functools.partial(self.function, *arguments, **extra)

    def read(self, value: Any) -> dict[str, Any]:
        found = value if isinstance(value, dict) else {"pass": value}
        if isinstance(value, tuple) and len(value) == 2:
            found = {"pass": value[0], "reason": value[1]}
        passed, score = found.get("pass"), found.get("score")
        # Only a real boolean counts: the text "no" and the score 0.1 are both truthy. The second name is numpy 1's.
        if type(passed).__name__ not in ("bool", "bool_") or not (score is None or _is_number(score)):
            return {"value": {"unreadable": to_plain(repr(value))}}
        score = None if score is None else float(score)
        return {"value": {"pass": bool(passed), "score": score, "reason": _data(found.get("reason"))}}


KINDS: dict[str, type[Call]] = {"target": TargetCall, "mock": MockCall, "check": CheckCall}
_parameters: dict[int, tuple[object, list[str]]] = {}  # by id, since a callable object need not be hashable


def parameters(function: Callable[..., Any]) -> list[str]:
    if id(function) not in _parameters:
        _parameters[id(function)] = function, list(inspect.signature(function).parameters)
    return _parameters[id(function)][1]


def describe_error(error: BaseException) -> dict[str, Any]:
    if isinstance(error, NotData):
        return {"not_data": str(error)}
    try:
        text = to_plain(str(error))
    except Exception:
        text = ""
    # A framework may wrap its SDK's error, and a task group wraps whatever its tasks raise.
    related = list(_with_causes(error, set()))
    return {
        "name": type(error).__name__,
        "text": text,
        "classes": _class_names(error),
        "cause_classes": [name for each in related for name in _class_names(each)],
        "status": _status(error),
    }


def _with_causes(error: BaseException, seen: set[int]) -> Iterator[BaseException]:
    seen.add(id(error))
    yield error
    members = getattr(error, "exceptions", ())
    for inner in (error.__cause__, *(members if isinstance(members, tuple) else ())):
        if isinstance(inner, BaseException) and id(inner) not in seen:
            yield from _with_causes(inner, seen)


def _class_names(error: BaseException) -> list[str]:
    return [kind.__name__ for kind in type(error).__mro__]


def _status(error: BaseException) -> int | None:
    is_googles = any(kind.__module__.startswith("google.") for kind in type(error).__mro__)
    status = getattr(error, "code" if is_googles else "status_code", None)
    return int(status) if isinstance(status, int) else None


def _data(value: Any) -> Any:
    """For what is only shown: a value with no JSON form is given as text."""
    try:
        return to_plain(value)
    except NotData:
        return to_plain(str(value))


def _is_number(value: Any) -> bool:
    return hasattr(value, "__float__") and math.isfinite(value)


def _with_attributes(data: Any) -> Any:
    if isinstance(data, list):
        return [_with_attributes(item) for item in data]
    if isinstance(data, dict) and data.keys() == {OBJECT}:
        return SimpleNamespace(**{name: _with_attributes(value) for name, value in data[OBJECT].items()})
    return data
