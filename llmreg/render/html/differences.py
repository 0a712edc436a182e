"""What to mark where two texts, or two lists of steps, stand side by side."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache

from llmreg.compare.alignment import align_steps
from llmreg.core.text import to_json
from llmreg.core.types import Record
from llmreg.render.blocks import Mark, align, align_words
from llmreg.render.html.samples import PageStep, SharedTexts
from llmreg.render.matching import Places, matched_in_order
from llmreg.results.outline import Outline, Outliner

# For the earlier text and the later: how many characters to leave, to mark, to leave, and so on. None marks nothing.
Marks = tuple[list[int], list[int]] | None

_JSON_TOKEN = re.compile(r"[\w.@:/-]*\w|\s+|.")


class Pairing(Record):
    """A step beside its earlier self. One side is None for a step that was added or is missing."""

    before: int | None
    now: int | None
    same: bool = False
    marks: dict[str, Marks] = {}  # for each text that differs


@lru_cache(32)  # every case may have the same edit to its system prompt
def word_marks(before: str, after: str) -> Marks:
    if before == after:
        return None
    if before.startswith(("{", "[")) and after.startswith(("{", "[")):
        return _marks(align(_JSON_TOKEN.findall(before), _JSON_TOKEN.findall(after)))
    return _marks(align_words(before, after))


def _marks(runs: Iterable[tuple[Mark, list[str]]]) -> Marks:
    old, new = [0, 0], [0, 0]
    for mark, words in runs:
        size = len("".join(words))
        if mark == "same":
            old += (size, 0)
            new += (size, 0)
        else:
            (old if mark == "removed" else new)[-1] += size
    return old, new


def pairings(
    places: Iterable[Places], before: Sequence[PageStep], now: Sequence[PageStep], shared: SharedTexts
) -> list[Pairing]:
    """Nothing where every step is the same."""
    found = []
    for before_at, now_at in places:
        found.append(pairing := Pairing(before_at, now_at))
        if before_at is None or now_at is None:
            continue
        old, new = before[before_at], now[now_at]
        for label in old.texts | new.texts:
            if marks := word_marks(*(shared.text(step.texts.get(label, "")) for step in (old, new))):
                pairing.marks[label] = marks
        pairing.same = not pairing.marks and (old.name, old.problem) == (new.name, new.problem)
    return [] if all(pairing.same for pairing in found) else found


# Steps of a conversation that are equal in one of these ways match, the surest way first.
_LIKENESSES: tuple[Callable[[PageStep], str], ...] = (
    lambda step: to_json([step.kind, step.name, step.texts]),
    lambda step: to_json([step.kind, step.name, step.texts.get("arguments")]) if step.name else to_json(step.texts),
    lambda step: to_json([step.kind, step.name]),
)


def conversation_places(before: Sequence[PageStep], now: Sequence[PageStep], *, of_tools: bool) -> Iterator[Places]:
    """Of the tool calls alone, or of what was said alone. Order counts, unlike among an application's own steps."""
    old, new = ([at for at, step in enumerate(side) if (step.kind == "tool") == of_tools] for side in (before, now))
    for old_at, new_at in matched_in_order([before[at] for at in old], [now[at] for at in new], _LIKENESSES):
        yield None if old_at is None else old[old_at], None if new_at is None else new[new_at]


def inner_places(before: Sequence[Outline], now: Sequence[Outline], old: Outliner, new: Outliner) -> Iterator[Places]:
    earlier = {id(step): at for at, step in enumerate(before)}
    for match in align_steps(before, now, old, new):
        yield earlier.get(id(match.before)), match.number - 1 if match.now else None
