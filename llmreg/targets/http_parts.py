"""Finding what comes with the answer in a web application's JSON: messages, documents, errors and the stop reason."""

import re
from typing import Any, get_args

from llmreg.core.errors import SampleError
from llmreg.core.jsondata import compiled_path, query
from llmreg.core.messages import Stop
from llmreg.core.text import as_text
from llmreg.formats.reading import is_chat, is_langchain
from llmreg.formats.streams.general import error_in, stop_of, value_at
from llmreg.targets.answer_fields import CALL_LIST_KEYS
from llmreg.targets.http_spec import HttpSpec

_SIMPLE_PARTS: dict[str, Any] = {"usage": dict, "cost": int | float, "truncated": bool} | dict.fromkeys(
    CALL_LIST_KEYS, list
)
_ERROR_KEYS = ("error", "errors", "error_message", "errorMessage")
_STATUSES_WITHOUT_ANSWER = (
    *("error", "failed", "cancelled", "canceled", "timeout", "incomplete"),
    *("queued", "pending", "running", "processing", "in_progress"),
)
_BEFORE_A_WILDCARD = re.compile(r"\[[*?]|\.\*|\.\.")


def parts_of(document: Any, spec: HttpSpec, by_key: bool = True) -> dict[str, Any]:
    """All but the output. With `by_key`, a part without a path is read from the key that a Python target would use."""
    parts = _by_key(document, spec) if by_key and isinstance(document, dict) else {}
    if spec.retrieved:
        parts["retrieved"] = _list_at(spec.retrieved, document)
    if spec.messages:
        parts["messages"] = _list_at(spec.messages, document)
    if spec.session:
        parts["session"] = value_at(spec.session, document)
    return {part: value for part, value in parts.items() if value is not None}


def _by_key(document: dict[str, Any], spec: HttpSpec) -> dict[str, Any]:
    parts = {name: document[name] for name in ("messages", "retrieved", *_SIMPLE_PARTS) if name in document}
    if spec.output:  # then its other keys are its own, and a `cost` or `messages` may mean something else
        return {name: value for name, value in parts.items() if _has_our_shape(name, value)}
    if is_langchain(parts.get("messages")) and not spec.messages:
        parts["structured_response"] = document.get("structured_response")
    return parts


def _has_our_shape(name: str, value: Any) -> bool:
    if name == "messages":
        return value == [] or is_chat(value)
    if name == "retrieved":
        return isinstance(value, list) and all("id" in item for item in value if isinstance(item, dict))
    return isinstance(value, _SIMPLE_PARTS[name])


def _list_at(path: str, document: Any) -> list[Any] | None:
    """An empty list is an answer; a reply that has no such list is not."""
    found = query(path, document)
    if len(found) == 1 and isinstance(found[0], list):
        return found[0]
    return found if found or query(_BEFORE_A_WILDCARD.split(path)[0], document) else None


def _objects_around(document: Any, path: str | None) -> list[dict[str, Any]]:
    """The reply, and each mapping on the way down to its answer."""
    values = [document]
    node = compiled_path(path).find_one(document) if path else None
    if node:
        for step in node.location[:-1]:
            values.append(values[-1][step])
    return [value for value in values if isinstance(value, dict)]


def require_no_error(document: Any, answer: Any, spec: HttpSpec) -> None:
    """An `error` at the top always counts. Beside an empty answer, any sign of failure does."""
    if isinstance(document, dict) and (error := error_in(document, spec.output)):
        raise _failure(error)
    if answer not in (None, [], {}) and str(answer).strip():
        return
    for around in _objects_around(document, spec.output):
        has_failed = around.get("status") in _STATUSES_WITHOUT_ANSWER or around.get("success") is False
        if has_failed or any(around.get(key) for key in _ERROR_KEYS):
            raise _failure(around)


def _failure(detail: Any) -> SampleError:
    """The detail is left whole, so that a key in it is removed before the text is shortened."""
    return SampleError(f"the application reported an error: {as_text(detail)}")


def stop_around(document: Any, path: str | None) -> Stop:
    """The stop reason beside the answer, wherever in its reply the application has put a model's."""
    objects = _objects_around(document, path)
    if objects and objects[0].get("stop") in get_args(Stop):
        return stop_of([{"stop_reason": objects[0]["stop"]}])
    metadata = [each["response_metadata"] for each in objects if isinstance(each.get("response_metadata"), dict)]
    return stop_of([*objects, *metadata])
