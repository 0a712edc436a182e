"""The contract that every check meets: its fields are its options, and one method grades."""

import time
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from llmreg.core.errors import SampleError, UsageError
from llmreg.core.secrets import REDACTED
from llmreg.core.types import Case, Options, Record, Status, Transcript, Vote
from llmreg.core.workspace import Workspace
from llmreg.providers.endpoint import Endpoint
from llmreg.providers.meter import Meter
from llmreg.providers.model import Model

if TYPE_CHECKING:
    import regex

    from llmreg.providers.broker import Broker

Scope = Literal["last", "every", "any"]
REGEX_SECONDS = 1.0


class Grade(NamedTuple):
    status: Status
    reason: str = ""
    score: float | None = None  # 1 for a pass and 0 for a failure, unless given
    votes: tuple[Vote, ...] = ()


PASS = Grade("pass")


def fail(reason: str) -> Grade:
    return Grade("fail", reason)


def unless_key_removed(text: str, grade: Grade) -> Grade:
    """Keys are taken out of a reply before it is graded, so a check that may be looking for one cannot clear it."""
    if grade.status == "pass" and REDACTED in text:
        return fail("the answer held a key from the environment, which was removed before this check could see it")
    return grade


class Setting(Record):
    """What a suite gives its checks."""

    workspace: Workspace
    judges: list[Model]
    embedder: Callable[[], Endpoint]


class Context(Record):
    """What a check may look at besides the text."""

    case: Case
    transcript: Transcript
    setting: Setting
    meter: Meter
    broker: "Broker"
    baseline: Transcript | None = None


class Check(Options, kw_only=True):
    """The first line of a subclass's docstring, and its `example`, are shown by `llmreg checks`."""

    example: ClassVar[str]
    main_option: ClassVar[str | None] = "value"  # receives what stands after the kind key
    main_is_mapping: ClassVar[bool] = False  # so a mapping there is that option, not a set of options
    from_case: ClassVar[dict[str, str]] = {}  # options that default to a case's field
    names_variable: ClassVar[bool] = False  # whether that is the name of a case's variable
    needs_from_case: ClassVar[tuple[str, ...]] = ()  # those of them that it cannot do without
    default_scope: ClassVar[Scope] = "last"
    strict_by_default: ClassVar[bool] = False
    stage: ClassVar[str] = ""
    waits: ClassVar[bool] = False  # whether it implements `grade_async`
    calls_models: ClassVar[bool] = False
    needs_baseline: ClassVar[bool] = False

    @classmethod
    def option_for(cls, value: Any) -> str | None:
        """The option that a value after the kind key sets; None if the value only switches the check on."""
        return None if value is True and cls.main_option in cls.from_case else cls.main_option

    @classmethod
    def case_defaults(cls, options: dict[str, Any]) -> dict[str, str]:
        return {option: field for option, field in cls.from_case.items() if option not in options}

    def default_name(self) -> str | None:
        return None

    def grade(self, text: str, context: Context) -> Grade:
        raise NotImplementedError

    async def grade_async(self, text: str, context: Context) -> Grade:
        raise NotImplementedError

    def endpoints(self, setting: Setting) -> list[Endpoint]:
        return []

    def standard(self, setting: Setting) -> Any:
        """Whatever decides the grade besides the options. Changing it changes the expectation."""
        return None

    def variables_read(self, setting: Setting) -> set[str]:
        """The case's variables that it may read for itself. Their values are part of the expectation."""
        return set()

    def prepare(self, setting: Setting) -> None:
        """Load what only a run needs."""
        return


@cache
def pattern(source: str, ignore_case: bool = False) -> "regex.Pattern[str]":
    import regex

    try:
        return regex.compile(source, regex.IGNORECASE if ignore_case else 0)
    except (regex.error, RecursionError, OverflowError) as error:
        fix = "Write it in single quotes, so that YAML leaves its backslashes alone."
        raise UsageError(f"bad regex '{source}': {error}", fix) from None


def matches(source: str, text: str, ignore_case: bool = False) -> "Iterator[regex.Match[str]]":
    deadline = time.monotonic() + REGEX_SECONDS
    try:
        for match in pattern(source, ignore_case).finditer(text, timeout=REGEX_SECONDS):
            yield match
            if time.monotonic() > deadline:
                raise TimeoutError
    except (TimeoutError, MemoryError):
        raise SampleError(f"the regex '{source}' ran for over {REGEX_SECONDS:g} s; simplify it") from None


def first_match(source: str, text: str, ignore_case: bool = False) -> "regex.Match[str] | None":
    return next(matches(source, text, ignore_case), None)


def require_text(*values: str) -> None:
    if not values or not all(values):
        raise UsageError("the check has an empty value, so it would test nothing", "Give it a value, or remove it.")
