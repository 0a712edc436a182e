"""Matching each step of a sample with its earlier self, in whatever order parallel calls came."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from llmreg.results.outline import Outline, Outliner

_COMPARED_CHARACTERS = 1000

# Steps that are equal in one of these ways match, the surest way first.
_SAME: tuple[Callable[[Outline], Hashable], ...] = (
    lambda step: step,
    lambda step: (step.kind, step.setup, step.history, step.input),
)


class Match(NamedTuple):
    """One side is None for a step that was added or is missing."""

    number: int  # its place in the current sample, from 1
    before: Outline | None
    now: Outline | None


def similarity(first: str, second: str) -> float:
    """From 0 to 1."""
    if first == second:
        return 1
    from rapidfuzz.distance import Indel

    return Indel.normalized_similarity(first[:_COMPARED_CHARACTERS], second[:_COMPARED_CHARACTERS])


def align_steps(before: Sequence[Outline], now: Sequence[Outline], old: Outliner, new: Outliner) -> list[Match]:
    """In the current sample's order. A missing step follows the one that it used to follow."""
    earlier = _equal_steps(before, now)
    taken = set(earlier.values())
    candidates = [
        (before_at, now_at)
        for now_at, step in enumerate(now)
        if now_at not in earlier
        for before_at, other in enumerate(before)
        if before_at not in taken and step.kind == other.kind and (step.kind != "tool" or step.name == other.name)
    ]

    def unlikeness(places: tuple[int, int]) -> tuple[float, int]:
        first, second = before[places[0]], now[places[1]]
        prompts = similarity(old.prompt(first.preamble), new.prompt(second.preamble))
        # A call is known by its system prompt above all, since every call may get the same input.
        likeness = 2 * prompts + similarity(first.input, second.input) + (first.history == second.history)
        return -likeness, abs(places[0] - places[1])

    for before_at, now_at in sorted(candidates, key=unlikeness) if len(candidates) > 1 else candidates:
        if now_at not in earlier and before_at not in taken:
            earlier[now_at] = before_at
            taken.add(before_at)

    def missing_from(start: int, number: int) -> Iterator[Match]:
        while start < len(before) and start not in taken:
            yield Match(number, before[start], None)
            start += 1

    matches = list(missing_from(0, 1))
    for now_at, step in enumerate(now):
        if now_at in earlier:
            matches.append(Match(now_at + 1, before[earlier[now_at]], step))
            matches += missing_from(earlier[now_at] + 1, now_at + 2)
        else:
            matches.append(Match(now_at + 1, None, step))
    return matches


def _equal_steps(before: Sequence[Outline], now: Sequence[Outline]) -> dict[int, int]:
    """The index of a current step -> that of its earlier self."""
    earlier: dict[int, int] = {}
    for identity in _SAME:
        taken, waiting = set(earlier.values()), defaultdict(list)
        for before_at, step in enumerate(before):
            if before_at not in taken:
                waiting[identity(step)].append(before_at)
        for now_at, step in enumerate(now):
            if now_at not in earlier and (twins := waiting.get(identity(step))):
                earlier[now_at] = twins.pop(0)
    return earlier
