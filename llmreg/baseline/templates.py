"""Holding once what many texts have in common, such as a prompt that is filled in for each case."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from llmreg.core.text import digest
from llmreg.core.types import Record
from llmreg.results.record import Template

_PHRASE = re.compile(r"[^\n.,;:!?。，]*[\n.,;:!?。，]+|.+")
_SHORTEST_COPY = 24  # characters; a reference to fewer would save nothing
_MOST_TEMPLATES = 32  # for one purpose; it bounds the work where no two texts are alike


class Filled(Record):
    """A text made from a template. Each part is words of its own, or the start and end of a stretch of the template."""

    template: str
    parts: tuple[str | tuple[int, int], ...] = ()  # none where it is the whole template


class Templates:
    """A text takes the oldest template that fits, so that adding a case changes no other case's entry."""

    def __init__(self, known: Iterable[Template]) -> None:
        self._by_purpose: dict[tuple[str, str], list[Template]] = defaultdict(list)
        for template in sorted(known, key=lambda template: (template.rank, template.id)):
            self._by_purpose[template.suite, template.purpose].append(template)
        self._phrases = cache(_phrase_offsets)
        self.used: dict[tuple[str, str, str], Template] = {}

    def shorten(self, text: str, suite: str, case: str, purpose: str) -> str | Filled:
        candidates = self._by_purpose[suite, purpose]
        phrases = _PHRASE.findall(text)
        for template in candidates:
            if text == template.text:
                return self._use(template, ())
            offsets = self._phrases(template.text)
            if sum(len(phrase) for phrase in phrases if phrase in offsets) >= _enough(text, template):
                parts = _parts(phrases, template.text, offsets)
                if sum(part[1] - part[0] for part in parts if isinstance(part, tuple)) >= _enough(text, template):
                    return self._use(template, parts)
        if len(candidates) >= _MOST_TEMPLATES:
            return text
        rank = candidates[-1].rank + 1 if candidates else 0
        candidates.append(Template(digest(text, 4), suite, case, purpose, rank, text))
        return self._use(candidates[-1], ())

    def _use(self, template: Template, parts: tuple[str | tuple[int, int], ...]) -> Filled:
        self.used[template.suite, template.purpose, template.id] = template
        return Filled(template.id, parts)


def _enough(text: str, template: Template) -> int:
    """How much a text must take from a template. The rest may be a case's data, which can be the larger part."""
    return max(_SHORTEST_COPY, min(len(text), len(template.text)) // 4)


def _phrase_offsets(text: str) -> dict[str, int]:
    return {match[0]: match.start() for match in reversed(list(_PHRASE.finditer(text)))}


def _parts(phrases: list[str], template: str, offsets: dict[str, int]) -> tuple[str | tuple[int, int], ...]:
    stretches: list[str | tuple[int, int]] = []
    for phrase in phrases:
        last = stretches[-1] if stretches else ""
        if isinstance(last, tuple) and template.startswith(phrase, last[1]):
            stretches[-1] = last[0], last[1] + len(phrase)
        elif phrase in offsets:
            stretches.append((offsets[phrase], offsets[phrase] + len(phrase)))
        else:
            stretches.append(phrase)
    parts: list[str | tuple[int, int]] = []
    for part in stretches:
        if isinstance(part, tuple) and part[1] - part[0] < _SHORTEST_COPY:
            part = template[part[0] : part[1]]
        if isinstance(part, str) and parts and isinstance(parts[-1], str):
            parts[-1] += part
        else:
            parts.append(part)
    return tuple(parts)


def fill_in(text: str | Filled, templates: dict[str, str]) -> str:
    """Raises `KeyError` where the template is gone, as it can be after two branches were merged."""
    if isinstance(text, str):
        return text
    template = templates[text.template]
    if not text.parts:
        return template
    return "".join(part if isinstance(part, str) else template[part[0] : part[1]] for part in text.parts)
