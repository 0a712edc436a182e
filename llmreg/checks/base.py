"""The contract that every check meets: its fields are its options, and one method grades."""

import math
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, ClassVar, Literal, NamedTuple

import msgspec

from llmreg.core.case import Case
from llmreg.core.convert import plain
from llmreg.core.errors import UsageError
from llmreg.core.secrets import REDACTED
from llmreg.core.transcript import Transcript
from llmreg.core.types import Options, Record, Status, Vote
from llmreg.core.workspace import Workspace
from llmreg.providers.endpoint import Endpoint
from llmreg.providers.entailment import EntailmentModel
from llmreg.providers.model import Model

Scope = Literal["last", "every", "any"]


class Grade(NamedTuple):
    status: Status
    reason: str = ""
    score: float | None = None  # 1 for a pass and 0 for a failure, unless given
    votes: tuple[Vote, ...] = ()
    value: tuple[str, ...] | None = None  # as in `CheckResult`


PASS = Grade("pass")


def fail(reason: str) -> Grade:
    return Grade("fail", reason)


def reaches(score: float, threshold: float) -> bool:
    """A score that falls short only by rounding reaches it too."""
    return score >= threshold or math.isclose(score, threshold)


def unless_key_removed(text: str, grade: Grade) -> Grade:
    """Keys are taken out of a reply before it is graded, so a check that may be looking for one cannot clear it."""
    if grade.status == "pass" and REDACTED in text:
        return fail("the answer held a key from the environment, which was removed before this check could see it")
    return grade


class Said(Record):
    role: str
    content: str


class BaselineAnswer(Record):
    output: str
    messages: list[Said]  # may be empty for a single answer

    @classmethod
    def of(cls, transcript: Transcript) -> "BaselineAnswer":
        spoken = (message for message in transcript.messages if message.role != "tool" and message.content)
        return cls(transcript.output, [Said(message.role, message.content) for message in spoken])


class Context(Record):
    """What a check may look at besides the text. The transcript ends with the reply that is being graded."""

    case: Case
    transcript: Transcript
    baseline: BaselineAnswer | None = None  # given to the checks that need it
    allow_cut_off: bool = False
    cost: float | None = None  # of the whole sample, in dollars


class Resources(Record):
    """The files and models that a suite has for its checks."""

    workspace: Workspace
    judges: list[Model]
    embedder: Callable[[], Endpoint]
    entailment: Endpoint = msgspec.field(default_factory=EntailmentModel)


class Needs(NamedTuple):
    """What a check depends on besides its options."""

    endpoints: tuple[Endpoint, ...] = ()  # the models that it calls
    functions: tuple[str, ...] = ()  # the user's code that it runs, as `file.py:name`
    baseline: bool = False  # whether it compares with the baseline's answer
    facts: Mapping[str, Any] = {}  # whatever else decides its grade; a change to one changes the expectation
    variables: frozenset[str] = frozenset()  # those of the case's that it reads, which count likewise


NOTHING = Needs()


class Syntax(NamedTuple):
    """How a check is written in a suite file."""

    main: str | None = "value"  # the option that receives what stands after the kind's key
    main_is_mapping: bool = False  # so a mapping there is that option, and not a set of options
    main_is_optional: bool = False  # so `true` there only switches the check on
    main_names_variable: bool = False
    takes_columns: bool = False  # its main option is an object, whose values may be a table's cells
    fraction_sets: str | None = None  # another option, which a fraction after the kind's key sets
    from_case: Mapping[str, str] = {}  # options that default to a field of the case
    required_from_case: tuple[str, ...] = ()  # those of them that the check cannot do without
    from_case_only_with: Mapping[str, str] = {}  # the options under which those defaults apply
    text_files: tuple[str, ...] = ()  # options that may be `{file: PATH}`, read as text
    yaml_files: tuple[str, ...] = ()  # the same, read as YAML or JSON

    def option_for(self, value: Any) -> str | None:
        """The option that a value after the kind's key sets; None if the value only switches the check on."""
        if self.fraction_sets and isinstance(plain(value), float):
            return self.fraction_sets
        return None if value is True and self.main_is_optional else self.main

    def case_defaults(self, options: Mapping[str, Any]) -> dict[str, str]:
        """Each option that is left to the case, and the field that gives it."""
        if any(options.get(name) != value for name, value in self.from_case_only_with.items()):
            return {}
        return {option: field for option, field in self.from_case.items() if option not in options}


ONLY_OPTIONS = Syntax(main=None)


class Check(Options, kw_only=True):
    """The first line of a subclass's docstring, and its `example`, are shown by `llmreg checks`."""

    example: ClassVar[str]
    syntax: ClassVar[Syntax] = Syntax()
    default_scope: ClassVar[Scope] = "last"
    strict_by_default: ClassVar[bool] = False
    reads_answer: ClassVar[bool] = True  # false for a check that can grade a retriever, which gives no answer
    stage: ClassVar[str] = ""  # "retrieval" for the checks that grade the retriever

    def grade(self, text: str, context: Context) -> Grade | Awaitable[Grade]:
        """Plain, or async if it has to wait. Whatever it raises is this check's error."""
        raise NotImplementedError

    def needs(self, resources: Resources) -> Needs:
        return NOTHING

    @property
    def passes_on_absence(self) -> bool:
        """Whether it passes on what the answer lacks, which an answer that was cut off cannot show."""
        return False

    @property
    def default_name(self) -> str | None:
        """Its name in reports, where that should not be its kind."""
        return None


class AbsenceCheck(Check, kw_only=True):
    """A ban or an upper limit."""

    @property
    def passes_on_absence(self) -> bool:
        return True


def require_text(*values: str) -> None:
    if not values or not all(values):
        raise UsageError("the check has an empty value, so it would test nothing", "Give it a value, or remove it.")
