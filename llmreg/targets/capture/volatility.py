"""Finding what makes an application's requests differ from run to run, and so defeats the cache."""

import re
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from llmreg.core.jsondata import parse_json
from llmreg.core.messages import Message
from llmreg.core.secrets import Redactor
from llmreg.core.text import digest, quoted, shared_length, to_json
from llmreg.providers.reply import Reply
from llmreg.targets.capture.attempt import Attempt, Exchange

if TYPE_CHECKING:
    from llmreg.providers.cache import ReplyCache

_MESSAGES_WATCHED = 20  # one example is enough, and each costs a copy of its requests in the cache
_LARGEST_REQUEST = 200_000  # bytes
_CHARACTERS_AROUND = 25
# What is plainly no edit: a time, a date, an id or a long number. Each is the advice for masking its like.
_USUAL_PATTERNS = (
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.+Z-]*",
    r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}",
    r"\d{4}-\d\d-\d\d",
    r"\d\d?:\d\d(?::[\d.]+)?",
    r"\d+\.\d{5,}|\d{9,}",
    r"\b[0-9a-f]{8,}\b",
)


class VolatilityWatch:
    """Keeps a few requests in the cache, and compares each with the one made at the same point the next time."""

    def __init__(self, target: str) -> None:
        self.note = ""
        self._target = target
        self._began = time.time()
        self._watched: set[str] = set()

    def saw_miss(self, attempt: Attempt, exchange: Exchange, cache: "ReplyCache", redact: Redactor) -> None:
        if len(self._watched) < _MESSAGES_WATCHED:
            self._watched.add(attempt.scope)
        if attempt.scope not in self._watched or len(exchange.call.content) > _LARGEST_REQUEST:
            return
        position = next(index for index, each in enumerate(attempt.exchanges) if each is exchange)
        # After other replies a request is bound to differ, if only in the ids that the model gave its tool calls.
        replies_so_far = sorted(
            each.reply.draw for each in attempt.exchanges if each.reply and each.ended <= exchange.started
        )
        key = digest(["last request", attempt.scope, position, replies_so_far], 16)
        texts = redact.within(dict(_texts(exchange.call.significant)))
        if not self.note and (earlier := cache.get(key, 0)):
            # Within one run nothing was edited, and a first request follows from no sampled reply.
            is_no_edit = earlier.at >= self._began and not position and not attempt.turn and self._is_alone(attempt)
            self._compare(parse_json(earlier.text), texts, position + 1, is_no_edit)
        if not attempt.sample:
            cache.put([(key, 0, Reply(Message.of("user", to_json(texts)), at=time.time()))])

    @staticmethod
    def _is_alone(attempt: Attempt) -> bool:
        """Calls that are made side by side come in any order."""
        return len(attempt.exchanges) == 1

    def _compare(self, before: dict[str, str], now: dict[str, str], step: int, is_no_edit: bool) -> None:
        changed = [place for place in now if place in before and before[place] != now[place]]
        if not changed or before.keys() != now.keys():
            return
        patterns = _masking([before[place] for place in changed], [now[place] for place in changed])
        if not (patterns or is_no_edit):
            return
        old, new = before[changed[0]], now[changed[0]]
        start = max(0, shared_length(old, new) - _CHARACTERS_AROUND)
        listed = ", ".join(f"'{pattern}'" for pattern in patterns) or "'REGEX'"
        self.note = (
            f"The model calls of {self._target} cannot be replayed: in call {step}, {changed[0]} differs each time, "
            f"from {quoted(old[start:], 70)} to {quoted(new[start:], 70)}. "
            f"If that does not decide the answer, mask it on the target with volatile: [{listed}]"
        )


def _masking(before: list[str], now: list[str]) -> list[str]:
    """The usual patterns that account for every difference, or none if they do not."""
    needed = []
    for pattern in _USUAL_PATTERNS:
        found = [[re.findall(pattern, text) for text in side] for side in (before, now)]
        if found[0] != found[1]:
            needed.append(pattern)
            before, now = ([re.sub(pattern, "", text) for text in side] for side in (before, now))
        if before == now:
            return needed
    return []


def _texts(value: Any, place: str = "") -> Iterator[tuple[str, str]]:
    """Each value in a request, with its place."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _texts(item, f"{place}.{name}".removeprefix(".").removeprefix("body."))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _texts(item, f"{place}[{index}]")
    else:
        yield place, str(value)
