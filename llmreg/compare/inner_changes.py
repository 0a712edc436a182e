"""What changed in the prompts, models, parameters and tools inside an application, once for the run."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from llmreg.compare.changes import Change
from llmreg.compare.pairing import Pair
from llmreg.compare.shared_edits import shared_edit
from llmreg.compare.steps import SETUP_PARTS, Difference, StepComparer
from llmreg.core.text import some
from llmreg.results.outline import Outline

_OPENING = 16  # characters; calls whose prompts start alike are taken to come from one template
_MOST_BRANCHES = 8  # with more different prompts than this at one place, they may be filled in for each case
_MOST_VARIANTS = 3  # of one change; with more, those of a single case are its own data


class _Call(NamedTuple):
    """One place in an application that calls a model, as far as the baseline can tell them apart."""

    suite: str
    target: str
    model: str
    opening: str
    rank: int  # among a sample's prompts with this opening, in alphabetical order


class _Seen(NamedTuple):
    case: str
    number: int
    change: Difference


def inner_changes(comparer: StepComparer, pairs: list[Pair]) -> list[Change]:
    pairs = [
        pair
        for pair in pairs
        if pair.before
        and any(each.steps for each in pair.before.samples)
        and not comparer.new.is_model_target(pair.now)
    ]
    seen: dict[tuple[_Call, str], list[_Seen]] = defaultdict(list)
    prompts: dict[_Call, dict[str, str]] = defaultdict(dict)  # each case's system prompt in the baseline
    for pair in pairs:
        assert pair.before
        now = next((sample for sample in pair.now.samples if not sample.error), None)
        if now is None or not (found := comparer.nearest(pair, pair.before.samples, now)):
            continue
        calls = _calls(comparer, pair, comparer.old.outline(pair.before, found[0]))
        for step, call in calls.items():
            prompts[call][pair.now.case] = step.preamble
        rerouted = False
        for diff in found[1]:
            number, before, after = diff.match
            if before in calls and after:
                is_edited = comparer.is_new_setup(pair, after)
                is_edited = is_edited and (not rerouted or comparer.is_same_call(pair, diff.match))
                has_same_input = not rerouted and pair.before.input == pair.now.input
                for change in diff.changes:
                    if (change.what in SETUP_PARTS and is_edited) or (change.what == "input" and has_same_input):
                        seen[calls[before], change.what].append(_Seen(pair.now.case, number, change))
            rerouted = rerouted or diff.decided_otherwise
    several_targets = len({(pair.now.suite, pair.now.target) for pair in pairs}) > 1
    return _as_changes(_edits(*_with_scattered_joined(seen, prompts)), several_targets)


def _calls(comparer: StepComparer, pair: Pair, steps: tuple[Outline, ...]) -> dict[Outline, _Call]:
    texts = {s: comparer.old.prompt(s.preamble) or s.input for s in steps if s.kind in ("model", "embedding")}
    distinct, calls = set(texts.values()), {}
    for step, text in texts.items():
        opening = text[:_OPENING]
        rank = sum(other < text and other.startswith(opening) for other in distinct)
        calls[step] = _Call(pair.now.suite, pair.now.target, step.name, opening, rank)
    return calls


_Sightings = dict[tuple[_Call, str], list[_Seen]]
_Prompts = dict[_Call, dict[str, str]]
_Edit = tuple[_Call, Difference, list[_Seen]]


def _with_scattered_joined(seen: _Sightings, prompts: _Prompts) -> tuple[_Sightings, _Prompts]:
    """A template that starts with a case's data opens differently each time. Such calls are taken as one."""
    lone = [call for call, cases in prompts.items() if len(cases) == 1]
    sizes = Counter(call._replace(opening="") for call in lone)
    joined = {call: call._replace(opening="") for call in lone}
    joined_prompts: _Prompts = defaultdict(dict)
    for call, cases in prompts.items():
        joined_prompts[call] = cases
        if call in joined:
            joined_prompts[joined[call]] |= cases
    joined_seen: _Sightings = defaultdict(list)
    for (call, what), sightings in seen.items():
        is_scattered = call in joined and (what != "system prompt" or sizes[joined[call]] > _MOST_BRANCHES)
        joined_seen[joined[call] if is_scattered else call, what] += sightings
    return joined_seen, joined_prompts


def _edits(seen: _Sightings, prompts: _Prompts) -> Iterator[_Edit]:
    for (call, what), sightings in seen.items():
        cases = prompts[call]
        is_filled_in = len(cases) > 1 and len(set(cases.values())) > len(cases) / 2
        variants: dict[tuple[str, str], list[_Seen]] = defaultdict(list)
        for each in sightings:
            variants[each.change.before, each.change.after].append(each)
        if what == "input" or (what == "system prompt" and (is_filled_in or len(variants) > 1)):
            first_of_case = {each.case: (each.change.before, each.change.after) for each in reversed(sightings)}
            if edit := shared_edit(list(first_of_case.values()), len(cases)):
                yield call, Difference(sightings[0].change.what, *edit), sightings
                continue
            if what == "input" or is_filled_in:
                continue
        for same in variants.values():
            if len(variants) <= _MOST_VARIANTS or len({each.case for each in same}) > 1:
                yield call, same[0].change, same


def _as_changes(edits: Iterator[_Edit], several_targets: bool) -> list[Change]:
    """The same edit is listed once, whatever steps and targets it reaches."""
    numbers: dict[tuple[str, str, str], set[int]] = defaultdict(set)
    scopes: dict[tuple[str, str, str], dict[str, None]] = defaultdict(dict)
    for call, change, sightings in edits:
        key: tuple[str, str, str] = change.what, change.before, change.after
        numbers[key].update(each.number for each in sightings)
        scopes[key][f"{call.suite}/{call.target}"] = None
    changes = []
    for key in sorted(numbers, key=lambda key: min(numbers[key])):
        what, before, after = key
        steps = f"step{'s' if len(numbers[key]) > 1 else ''} {some([str(n) for n in sorted(numbers[key])])}"
        changes.append(Change(f"{what} of {steps}", before, after, ", ".join(scopes[key]) if several_targets else ""))
    return changes
