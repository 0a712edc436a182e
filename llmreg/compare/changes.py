"""How an answer changed, and what changed in the setup that gave it."""

import itertools
from collections.abc import Sequence

from msgspec import Struct

from llmreg.compare.pairing import Pair
from llmreg.core.hashes import differing
from llmreg.core.shape import is_json, layouts
from llmreg.core.text import count, digest, excerpt, some, to_json
from llmreg.core.transcript import ToolCall
from llmreg.results.record import Report, Sample, Setup

# Edit distance is slow on long texts and on many pairs, so only this much is compared.
_COMPARED_CHARACTERS, _COMPARED_SAMPLES = 2000, 10
_LEAST_ALLOWANCE, _MOST_ALLOWANCE = 0.02, 0.05  # added to the distance that a baseline's answers stray
_LONGEST_CALL = 150  # characters
_HASH_BYTES = 4  # a hash is only ever compared with those of its own case
_LEAST_LENGTH_CHANGE = 20  # characters; "No" growing into "Not yet" is no change of shape
_LAYOUT_WORDS = {"paragraph": "prose", "numbered": "a numbered list", "table": "a table"}


class Change(Struct, omit_defaults=True):
    what: str
    before: str
    after: str
    scope: str
    diff: str = ""  # of a file, in the unified format, where git has its earlier version

    @property
    def is_hashed(self) -> bool:
        """Whether `before` and `after` are only hashes."""
        return self.what.startswith("file ") or self.what == "request details"


def tool_calls(sample: Sample) -> list[ToolCall]:
    return [call for message in sample.messages or () for call in message.tool_calls]


def steps(sample: Sample) -> list[str]:
    """The tool calls, one line each."""
    calls = tool_calls(sample)
    return [f"{c.name}({to_json(dict(sorted(c.args.items())) if isinstance(c.args, dict) else c.args)})" for c in calls]


def first_other_call(before: Sample, now: Sample) -> str:
    """Where the tool calls part, in a sentence. Nothing if they are the same."""
    for number, sides in enumerate(itertools.zip_longest(steps(before), steps(now), fillvalue=""), 1):
        if sides[0] == sides[1]:
            continue
        old, new = (excerpt(side, _LONGEST_CALL) for side in sides)
        if not (old and new):
            return f"tool call {number} is {'new' if new else 'missing'}: {old or new}"
        if old == new:
            return f"tool call {number} has other arguments: {new}"
        return f"tool call {number} was {old}, and is now {new}"
    return ""


def turns(sample: Sample) -> list[tuple[str, str]]:
    return [(message.role, message.content) for message in sample.messages or () if message.content]


def document_ids(sample: Sample) -> list[str]:
    return [document.id for document in sample.retrieved or ()]


def answer_hash(sample: Sample) -> str:
    return digest([sample.output, steps(sample), turns(sample), document_ids(sample)], _HASH_BYTES)


def calls_hash(sample: Sample) -> str:
    return digest(steps(sample), _HASH_BYTES)


def documents_hash(sample: Sample) -> str:
    return digest(document_ids(sample), _HASH_BYTES)


def shape_of(text: str) -> str:
    return "JSON" if is_json(text) else " ".join(layouts(text))


def same_answer(first: Sample, second: Sample) -> bool:
    """A baseline's example also speaks for the other answers that had its outcome."""
    if first.variation and first.variation.answers and answer_hash(second) in first.variation.answers.split():
        return True
    if first.output != second.output:
        return False
    simple = not (first.messages or second.messages or first.retrieved or second.retrieved)
    return simple or all(part(first) == part(second) for part in (steps, turns, document_ids))


def parting_turn(before: Sample, now: Sample) -> tuple[int, str, str, str] | None:
    """Where two conversations part: the turn's number, who spoke, and what they said on each side."""
    old, new, number = turns(before), turns(now), 0
    if max(sum(role == "user" for role, _ in side) for side in (old, new)) < 2:
        return None
    for index in range(max(len(old), len(new))):
        role = (new if index < len(new) else old)[index][0]
        number += role == "user"
        if old[index : index + 1] != new[index : index + 1]:
            said_before, said_now = (side[index][1] if index < len(side) else "" for side in (old, new))
            return number, role, said_before, said_now
    return None


def distance(first: str, second: str) -> float:
    from rapidfuzz.distance import Indel

    return Indel.normalized_distance(first[:_COMPARED_CHARACTERS], second[:_COMPARED_CHARACTERS])


def _examples(samples: Sequence[Sample]) -> Sequence[Sample]:
    return [sample for sample in samples if not sample.stand_in] or samples


def novelty(before: Sequence[Sample], now: Sample) -> tuple[Sample, float, float]:
    """The nearest baseline sample, the distance to it (0 to 1), and how far the baseline's own samples stray."""
    examples = _examples(before)[:_COMPARED_SAMPLES]
    distinct = list({sample.output: sample for sample in examples}.values())
    nearest, least = min(((each, distance(each.output, now.output)) for each in distinct), key=lambda item: item[1])
    strays = [distance(first.output, second.output) for first, second in itertools.combinations(distinct, 2)]
    for example in examples:
        if example.variation and example.variation.distances:
            # An answer that was not kept may be nearer than the example, the more so the more the distances vary.
            closest, furthest = min(example.variation.distances), max(example.variation.distances)
            strays.append(furthest + min(max((furthest - closest) / 2, _LEAST_ALLOWANCE), _MOST_ALLOWANCE))
    return nearest, least, max(strays, default=0.0)


def shape_changes(before: Sequence[Sample], nearest: Sample, now: Sample) -> list[str]:
    """Changes that break parsers downstream. A shape that any baseline sample had is no change."""
    before = _examples(before)
    if nearest.stand_in:  # no answer was kept to compare with
        return [now.cut_off] if now.cut_off else []
    found, texts = [], {sample.output for sample in before}
    others = [sample.variation for sample in before if sample.variation]
    shapes = {*map(shape_of, texts), *(shape for each in others for shape in each.shapes)}
    if is_json(now.output) and "JSON" not in shapes:
        found.append("it became JSON")
    elif not is_json(now.output) and shapes == {"JSON"}:
        found.append("JSON stopped parsing")
    elif shape_of(now.output) not in shapes and layouts(now.output) != layouts(nearest.output):
        old, new = (
            " and ".join(_LAYOUT_WORDS.get(name, name) for name in layouts(side.output)) or "nothing"
            for side in (nearest, now)
        )
        found.append(f"{old} became {new}")
    lengths = [*map(len, texts), *(length for each in others for length in each.lengths)]
    shortest, longest, length = min(lengths), max(lengths), len(now.output)
    if length >= max(2 * longest, longest + _LEAST_LENGTH_CHANGE):
        found.append(f"length doubled ({longest:,} -> {length:,} characters)")
    elif shortest >= max(2 * length, length + _LEAST_LENGTH_CHANGE):
        found.append(f"length halved ({shortest:,} -> {length:,} characters)")
    if now.cut_off:
        found.append(now.cut_off)
    elif now.stop == "refused" and nearest.stop != "refused":
        found.append("the model refused")
    if now.messages or nearest.messages:
        seen = {*map(calls_hash, before), *(name for each in others for name in each.calls.split())}
        if calls_hash(now) not in seen:
            found.append("the tool calls changed")
    if now.retrieved or nearest.retrieved:
        seen = {*map(documents_hash, before), *(name for each in others for name in each.documents.split())}
        if documents_hash(now) not in seen:
            found.append("the retrieved documents changed")
    return found


def setup_changes(current: Report, baseline: Report | None, pairs: list[Pair]) -> list[Change]:
    """From the old version where that can be run, and else from the baseline."""
    earlier: dict[tuple[str, str], tuple[Setup, Setup]] = {}
    for pair in pairs:
        old = current.run.against.setup(pair.now) if current.run.against else None
        if old is None and baseline and pair.before:
            old = baseline.setup(pair.before)
        if old:
            earlier[pair.now.suite, pair.now.target] = old, current.setup(pair.now)
    scopes: dict[tuple[str, str, str], list[str]] = {}
    for (suite, target), (usual, new) in earlier.items():
        for old in (usual, *usual.exceptions):
            where = f"{suite}/{target}" if len(earlier) > 1 else ""
            where = f"{where} for {some(old.cases)}, recorded apart".lstrip() if old.cases else where
            for difference in _differences(old, new):
                scopes.setdefault(difference, []).append(where)
    changes = [Change(*key, ", ".join(filter(None, where))) for key, where in scopes.items()]
    return changes + _changes_since(baseline, current, pairs) if baseline else changes


def _differences(old: Setup, new: Setup) -> list[tuple[str, str, str]]:
    facts = {name: [side.facts.get(name, "") for side in (old, new)] for name in old.facts | new.facts}
    for name in differing(old.observed, new.observed):
        facts.setdefault(f"file {name}", [(side.observed or {})[name] for side in (old, new)])
    if old.served and new.served:
        facts["served model version"] = [", ".join(side.served) for side in (old, new)]
    return [(what, first, second) for what, (first, second) in facts.items() if first != second]


def _changes_since(baseline: Report, current: Report, pairs: list[Pair]) -> list[Change]:
    """What only a baseline can show, since an old version that is run live shares it with the new one."""
    changes = []
    for judge, versions in current.run.judges_served.items():
        if (former := baseline.run.judges_served.get(judge)) and former != versions:
            what = f"served version of the judge {judge} (the bar moved, not the product)"
            changes.append(Change(what, ", ".join(former), ", ".join(versions), ""))
    if edited := [pair for pair in pairs if pair.before and pair.before.input != pair.now.input]:
        what = f"input of {count(len(edited), 'case')} ({some([excerpt(pair.now.case, 60) for pair in edited])})"
        changes.append(Change(what, edited[0].before.input, edited[0].now.input, ""))  # type: ignore[union-attr]
    return changes + _attachment_changes(pairs)


def _attachment_changes(pairs: list[Pair]) -> list[Change]:
    cases: dict[tuple[str, str, str], dict[str, None]] = {}
    for pair in pairs:
        if pair.before and pair.before.files != pair.now.files:
            old, new = pair.before.files or {}, pair.now.files or {}
            for name in old | new:
                if old.get(name) != new.get(name):
                    cases.setdefault((f"file {name}", old.get(name, ""), new.get(name, "")), {})[pair.now.case] = None
    return [Change(*change, f"attached to {some(list(names))}") for change, names in cases.items()]
