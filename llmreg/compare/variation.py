"""What a baseline remembers of the answers that it does not keep."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from llmreg.compare.changes import answer_hash, calls_hash, distance, documents_hash, shape_of
from llmreg.core.jsondata import parse_strictly
from llmreg.core.shape import is_json, unfenced
from llmreg.core.text import to_json
from llmreg.results.record import NO_VARIATION, Sample, Variation

_COMPARED_ANSWERS = 10  # edit distance is slow on many pairs


def variation_of(example: Sample, others: Iterable[Sample]) -> Variation:
    """How the other samples of an outcome differ from its example, with all that they remember themselves."""
    own_hash = answer_hash(example)
    others = [sample for sample in others if sample is not example and not sample.stand_in]
    distinct = {answer_hash(sample): sample for sample in others}
    distinct.pop(own_hash, None)
    known = [sample.variation for sample in (example, *others) if sample.variation]
    if not distinct and len(known) < 2:
        return known[0] if known else NO_VARIATION
    samples = [example, *(sample for _, sample in sorted(distinct.items()))]
    texts = list(dict.fromkeys(sample.output for sample in samples))
    distances = [round(distance(*pair), 2) for pair in itertools.combinations(texts[:_COMPARED_ANSWERS], 2)]
    distances += (figure for each in known for figure in each.distances)
    lengths = [*map(len, texts), *(length for each in known for length in each.lengths)]
    shapes = {*map(shape_of, texts), *(shape for each in known for shape in each.shapes)}
    return Variation(
        answers=_joined(distinct, (each.answers for each in known), own_hash),
        distances=(min(distances), max(distances)) if distances else (),
        lengths=(min(lengths), max(lengths)) if min(lengths) < max(lengths) else (),
        shapes=tuple(sorted(shapes - {shape_of(example.output)})),
        calls=_joined(map(calls_hash, samples), (each.calls for each in known), calls_hash(example)),
        documents=_joined(map(documents_hash, samples), (each.documents for each in known), documents_hash(example)),
        fields=tuple(sorted(varied_fields(samples).union(*(each.fields for each in known)))),
    )


def _joined(hashes: Iterable[str], remembered: Iterable[str], of_example: str) -> str:
    return " ".join(sorted({*hashes, *" ".join(remembered).split()} - {of_example}))


def varied_fields(samples: Sequence[Sample]) -> set[str]:
    """The fields that differ among the JSON answers, or that only some have. No other field ever varied."""
    answers = [fields for text in {sample.output for sample in samples} if (fields := fields_of(text))]
    varied = {
        pointer
        for pointer in {pointer for fields in answers for pointer in fields}
        if len({fields.get(pointer) for fields in answers}) > 1
    }
    return varied.union(*(sample.variation.fields for sample in samples if sample.variation))


def fields_of(answer: str) -> dict[str, str]:
    """Each innermost value of a JSON answer, as JSON, under its JSON Pointer. Other answers have none."""
    text = unfenced(answer)
    return dict(_leaves(parse_strictly(text), "")) if is_json(text) else {}


def _leaves(value: Any, pointer: str) -> Iterator[tuple[str, str]]:
    if not (value and isinstance(value, dict | list)):
        yield pointer, to_json(value)
        return
    for name, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _leaves(item, f"{pointer}/{str(name).replace('~', '~0').replace('/', '~1')}")
