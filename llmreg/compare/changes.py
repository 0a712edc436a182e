"""How an answer changed, and what changed in the setup that gave it."""

from collections.abc import Sequence

from msgspec import Struct

from llmreg.compare.pairing import Pair
from llmreg.core.hashes import differing
from llmreg.core.shape import is_json, layouts
from llmreg.core.text import count, excerpt, some, to_json
from llmreg.results.record import Report, Sample

# Edit distance is slow on long texts and on many pairs, so only this much is compared.
_COMPARED_CHARACTERS, _COMPARED_SAMPLES = 2000, 10
_LEAST_LENGTH_CHANGE = 20  # characters; "No" growing into "Not yet" is no change of shape
_LAYOUT_WORDS = {"paragraph": "prose", "numbered": "a numbered list", "table": "a table"}


class Change(Struct):
    what: str
    before: str
    after: str
    scope: str = ""


def steps(sample: Sample) -> list[str]:
    """The tool calls, one line each."""
    calls = (call for message in sample.messages or () for call in message.tool_calls)
    return [f"{c.name}({to_json(dict(sorted(c.args.items())) if isinstance(c.args, dict) else c.args)})" for c in calls]


def turns(sample: Sample) -> list[tuple[str, str]]:
    return [(message.role, message.content) for message in sample.messages or () if message.content]


def document_ids(sample: Sample) -> list[str]:
    return [document.id for document in sample.retrieved or ()]


def same_answer(first: Sample, second: Sample) -> bool:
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


def _distance(first: Sample, second: Sample) -> float:
    from rapidfuzz.distance import Indel

    return Indel.normalized_distance(first.output[:_COMPARED_CHARACTERS], second.output[:_COMPARED_CHARACTERS])


def novelty(before: Sequence[Sample], now: Sample) -> tuple[Sample, float, float]:
    """The nearest baseline sample, the distance to it (0 to 1), and how far the baseline's own samples stray."""
    before = before[:_COMPARED_SAMPLES]
    distinct = list({sample.output: sample for sample in before}.values())
    nearest, distance = min(((each, _distance(each, now)) for each in distinct), key=lambda item: item[1])
    pairs = ((first, second) for index, first in enumerate(distinct) for second in distinct[:index])
    return nearest, distance, max((_distance(*pair) for pair in pairs), default=0.0)


def shape_changes(before: Sequence[Sample], nearest: Sample, now: Sample) -> list[str]:
    """Changes that break parsers downstream. A shape that any baseline sample had is no change."""
    found, texts = [], {sample.output for sample in before}
    if is_json(now.output) != is_json(nearest.output) and all(is_json(text) != is_json(now.output) for text in texts):
        found.append("it became JSON" if is_json(now.output) else "JSON stopped parsing")
    elif (layout := layouts(now.output)) not in map(layouts, (nearest.output, *texts)):
        old, new = (
            " and ".join(_LAYOUT_WORDS.get(name, name) for name in side) or "nothing"
            for side in (layouts(nearest.output), layout)
        )
        found.append(f"{old} became {new}")
    shortest, longest, length = min(map(len, texts)), max(map(len, texts)), len(now.output)
    if length >= max(2 * longest, longest + _LEAST_LENGTH_CHANGE):
        found.append(f"length doubled ({longest:,} -> {length:,} characters)")
    elif shortest >= max(2 * length, length + _LEAST_LENGTH_CHANGE):
        found.append(f"length halved ({shortest:,} -> {length:,} characters)")
    if now.cut_off:
        found.append(now.cut_off)
    elif now.stop == "refused" and nearest.stop != "refused":
        found.append("the model refused")
    if (now.messages or nearest.messages) and all(steps(sample) != steps(now) for sample in before):
        found.append("the tool calls changed")
    if (now.retrieved or nearest.retrieved) and all(document_ids(each) != document_ids(now) for each in before):
        found.append("the retrieved documents changed")
    return found


def setup_changes(current: Report, baseline: Report, pairs: list[Pair]) -> list[Change]:
    scopes: dict[tuple[str, str, str], list[str]] = {}
    paired = {(pair.now.suite, pair.now.target): (pair.before, pair.now) for pair in pairs if pair.before}
    for (suite, target), (before, now) in paired.items():
        usual, new = baseline.setup(before), current.setup(now)
        for old in (usual, *usual.exceptions):
            where = f"{suite}/{target}" if len(paired) > 1 else ""
            where = f"{where} for {some(old.cases)}, recorded apart".lstrip() if old.cases else where
            facts = {name: [side.facts.get(name, "") for side in (old, new)] for name in old.facts | new.facts}
            for name in differing(old.observed, new.observed):
                facts.setdefault(f"file {name}", [(side.observed or {})[name] for side in (old, new)])
            if old.served and new.served:
                facts["served model version"] = [", ".join(side.served) for side in (old, new)]
            for what, (first, second) in facts.items():
                if first != second:
                    scopes.setdefault((what, first, second), []).append(where)
    changes = [Change(*key, ", ".join(filter(None, where))) for key, where in scopes.items()]
    for judge, versions in current.run.judges_served.items():
        if (former := baseline.run.judges_served.get(judge)) and former != versions:
            what = f"served version of the judge {judge} (the bar moved, not the product)"
            changes.append(Change(what, ", ".join(former), ", ".join(versions)))
    if edited := [pair for pair in pairs if pair.before and pair.before.input != pair.now.input]:
        what = f"input of {count(len(edited), 'case')} ({some([excerpt(pair.now.case, 60) for pair in edited])})"
        changes.append(Change(what, edited[0].before.input, edited[0].now.input))  # type: ignore[union-attr]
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
