"""What the gate follows inside one check: a field of `fields`, or a class of `classify`."""

from enum import StrEnum
from functools import cache
from typing import Self

from llmreg.checks.part_names import INVENTED, label_key
from llmreg.core.types import CheckResult, Status
from llmreg.results.metrics import expectation_in
from llmreg.results.record import Result, Sample


class Aspect(StrEnum):
    FIELD = "field"  # it passes where the field is right
    ONLY_LABEL = "only label"  # where the answer is this label alone
    LABEL = "label"  # where the answer has this label, among any others
    NOT_ONLY_LABEL = "not only label"
    NOT_LABEL = "not label"


class Part(str):
    """It stands wherever a check's name may, so every test of a check serves for a part of one too."""

    check: str
    aspect: Aspect
    name: str  # the field's, or the label's key

    def __new__(cls, check: str, aspect: Aspect, name: str) -> Self:
        part = super().__new__(cls, f"{check} ({aspect} {name})")
        part.check, part.aspect, part.name = check, aspect, name
        return part

    def status(self, sample: Sample) -> Status:
        for result in sample.checks:
            if result.name == self.check:
                return "pass" if result.status == "fail" and self._holds_in(result) else result.status
        return "unchecked"

    def _holds_in(self, failed: CheckResult) -> bool:
        if self.aspect is Aspect.FIELD:
            return self.name == INVENTED if failed.value is None else self.name not in failed.value
        labels = [label_key(label) for label in failed.value or ()]
        is_given = self.name in labels if self.aspect in (Aspect.LABEL, Aspect.NOT_LABEL) else labels == [self.name]
        return is_given == (self.aspect in (Aspect.LABEL, Aspect.ONLY_LABEL))


shared_part = cache(Part)


def check_of(subject: str | None) -> str | None:
    """The check that it is, or is a part of."""
    return subject.check if isinstance(subject, Part) else subject


def parts_of(result: Result, check: str) -> list[Part]:
    """Those that can break in a case while the rest of the check already fails."""
    if not (expectation := expectation_in(result.expects.get(check, ""))):
        return []
    if expectation.kind == "fields":
        return [shared_part(check, Aspect.FIELD, name) for name in (*expectation.names, INVENTED)]
    labels = expectation.names if expectation.is_multi_label else ()
    return [shared_part(check, Aspect.LABEL, label_key(label)) for label in labels]
