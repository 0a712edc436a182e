"""How one JSON answer differs from another, field by field."""

from collections.abc import Sequence

from llmreg.compare.variation import fields_of, varied_fields
from llmreg.core.types import Record
from llmreg.results.record import Sample


class FieldChange(Record):
    field: str  # such as items[2].price
    before: str | None = None  # as JSON, so a null is "null". None where the answer lacks the field
    after: str | None = None
    varies: bool = False  # the baseline's own samples differ in it


def field_changes(before: str, after: str, baseline: Sequence[Sample] = ()) -> tuple[FieldChange, ...]:
    """Nothing unless both are JSON. The fields that never varied among the baseline's samples come first."""
    if before == after or not ((old := fields_of(before)) and (new := fields_of(after))):
        return ()
    varied = varied_fields(baseline)
    changes = [
        FieldChange(_readable(pointer), old.get(pointer), new.get(pointer), pointer in varied)
        for pointer in old | new
        if old.get(pointer) != new.get(pointer)
    ]
    return tuple(sorted(changes, key=lambda change: change.varies))


def _readable(pointer: str) -> str:
    keys = (key.replace("~1", "/").replace("~0", "~") for key in pointer.split("/")[1:])
    return "".join(f"[{key}]" if key.isdecimal() else f".{key}" for key in keys).removeprefix(".") or "$"
