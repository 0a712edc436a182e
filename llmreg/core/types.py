"""The bases of llmreg's values, and the result of a check."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

Status = Literal["pass", "fail", "error", "unchecked"]


class Record(Struct, omit_defaults=True, gc=False):
    """Base of the values that llmreg stores."""


class Options(Struct, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    """Base of the mappings that users write. The fields are the valid keys."""


class Vote(Struct, frozen=True, gc=False, omit_defaults=True):
    judge: str
    status: Status
    reason: str
    about: str = ""  # which fact or claim, for a check that asks about several


class CheckResult(Struct, frozen=True, gc=False, omit_defaults=True):
    name: str
    status: Status
    score: float | None
    reason: str
    votes: tuple[Vote, ...] = ()
    strict: bool = False
    stage: str = ""  # "retrieval" for the checks that grade the retriever
    value: tuple[str, ...] | None = None  # the labels that `classify` read, or the fields that `fields` found wrong


def combined(checks: Iterable[CheckResult]) -> Status:
    """A sample's status. A known failure stays a failure beside an error."""
    status: Status = "unchecked"
    for check in checks:
        if check.status == "fail":
            return "fail"
        if status != "error":
            status = check.status
    return status


def total(costs: Iterable[float | None]) -> float | None:
    """A sum that is unknown if any of its parts is."""
    result = 0.0
    for cost in costs:
        if cost is None:
            return None
        result += cost
    return result
