"""What a run found. These types are the format of `reports/current.json`."""

import re
import sys
from functools import lru_cache
from typing import Literal, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from llmreg.checks.base import BaselineAnswer, Said
from llmreg.core.hashes import Hashes
from llmreg.core.messages import CUT_OFF, Message, Stop, Text
from llmreg.core.text import excerpt, quoted, to_json
from llmreg.core.transcript import Document, ModelStep, SharedInputs, Step
from llmreg.core.types import CheckResult, Record, Status
from llmreg.results.messages import ShownMessage
from llmreg.suite.selection import Key, Selection
from llmreg.suite.spec import Policy, Scoring

FORMAT = 2
Number = TypeVar("Number", int, float)


# Most results repeat the same few grades and tags. Holding each once halves the memory of a large run.
@lru_cache(1024)
def _shared_checks(*checks: CheckResult) -> list[CheckResult]:
    return list(checks)


@lru_cache(1024)
def _shared_tags(*tags: str) -> tuple[str, ...]:
    return tags


@lru_cache(64)
def _shared_definition(definition: str) -> str:
    return definition


@lru_cache(4096, typed=True)
def _shared_bounds(*bounds: Number) -> tuple[Number, ...]:
    return bounds


def _share_texts(steps: tuple[Step, ...], asked: str, answered: str) -> None:
    """Steps repeat the input and the answer, and reading a file makes a copy of each."""
    for step in steps:
        if isinstance(step, ModelStep):
            step.model, step.served = sys.intern(step.model), sys.intern(step.served)
            for messages, text in ((step.input, asked), ((step.output,), answered)):
                for message in messages:
                    for part in message.parts:
                        if isinstance(part, Text) and part.text == text:
                            part.text = text


class Variation(Record):
    """What a baseline knows of the samples that had the same outcome as an example, but another answer."""

    answers: str = ""  # a hash of each
    distances: tuple[float, ...] = ()  # the least and the greatest between two of them, the example included
    lengths: tuple[int, ...] = ()  # the least and the greatest
    shapes: tuple[str, ...] = ()  # those that the example lacks
    calls: str = ""  # a hash of each other sequence of tool calls
    documents: str = ""  # a hash of each other list of retrieved documents
    fields: tuple[str, ...] = ()  # the JSON Pointer of each field that varied

    def __post_init__(self) -> None:
        self.distances, self.lengths = _shared_bounds(*self.distances), _shared_bounds(*self.lengths)


NO_VARIATION = Variation()


class Sample(Record):
    output: str
    status: Status
    checks: list[CheckResult]
    confirming: bool = False  # drawn to settle a suspicion, so no part of any rate
    error: str = ""  # why the target gave no answer
    draw: str = ""
    stored: bool = False  # a later run may replay this draw
    replayed_from: float | None = None
    latency: float | None = None
    cost: float | None = None
    other_costs: dict[str, float | None] | None = None
    tokens_in: int | None = None
    tokens_out: int | None = None
    first_token: float | None = None
    stop: Stop = "finished"
    truncated: bool = False  # whether any of its replies was cut off at the token limit
    reasoning: str = ""
    messages: list[ShownMessage] | None = None  # only where there is more than one message and one answer
    retrieved: list[Document] | None = None
    steps: tuple[Step, ...] = ()
    # Of a baseline, which keeps one example for each outcome:
    variation: Variation | None = None
    stand_in: bool = False  # only its grades and its draw are its own; any text is the example's
    shared_draws: str = ""  # where one stand-in is listed many times to save memory, the draw of each
    output_id: str = ""  # that of its own answer, which a person's label names

    def __post_init__(self) -> None:
        self.checks = _shared_checks(*self.checks)

    def as_baseline_answer(self) -> BaselineAnswer:
        return BaselineAnswer(self.output, [Said(m.role, m.content) for m in self.messages or () if m.content])

    @property
    def values_of_failures(self) -> dict[str, tuple[str, ...]]:
        """A check that passed read just what it expects, so only these have to be kept."""
        failed = (check for check in self.checks if check.status == "fail")
        return dict(sorted((check.name, check.value) for check in failed if check.value is not None))

    @property
    def calls_models(self) -> bool:
        return any(isinstance(step, ModelStep) for step in self.steps)

    @property
    def cut_off(self) -> str:
        """How the answer was cut off, in words, or nothing."""
        if self.stop in CUT_OFF:
            return CUT_OFF[self.stop]
        return CUT_OFF["length"] if self.truncated else ""

    @property
    def has_error(self) -> bool:
        return self.status == "error" or (self.status == "fail" and any(c.status == "error" for c in self.checks))


def with_own_draws(samples: list[Sample]) -> list[Sample]:
    """A baseline's samples, with a `draw` in each stand-in that has one."""
    left: dict[str, list[str]] = {}
    separate = []
    for sample in samples:
        if sample.shared_draws:
            draw = left.setdefault(sample.shared_draws, sample.shared_draws.split()).pop(0)
            sample = replace(sample, draw=draw, stored=True, shared_draws="")
        separate.append(sample)
    return separate


class Acceptance(Record):
    """Why a baseline took in a regression or a changed expectation."""

    reason: str
    at: str
    waived: tuple[str, ...] = ()  # a hash of each demand that the case's record gave up for it


class OldSide(Record):
    """With --against, how a target that can be run at the ref relates to today's, and to the baseline's."""

    # `alike` is an application in which no difference was seen. Only a model's setup is known in full.
    likeness: Literal["different", "alike", "identical"] = "different"
    newer_than_baseline: bool = False  # the baseline recorded another setup than the ref's


class Seen(Record):
    """Samples of one case that failed the same checks."""

    count: int
    failed: tuple[str, ...] = ()


class Accumulated(Record):
    """What earlier runs of the baseline's own setup add to a case's record."""

    entry: tuple[int, int]  # the passes and samples of the baseline entry that it adds to
    seen: list[Seen]


def is_own_id(case: str) -> bool:
    """Whether an id is a name that someone chose, and not a hash of the case's input."""
    return not re.match(r"[0-9a-f]{12}(/|$)", case)


class Result(Record):
    suite: str
    case: str
    target: str
    status: Status
    pass_rate: float | None
    samples: list[Sample]
    flaky: bool = False
    tags: tuple[str, ...] = ()
    critical: bool = False
    input: str = ""
    files: dict[str, str] | None = None  # each attachment's name, and the hash of its content
    preamble: str = ""  # what was sent before the input, as a key of the run's `shared_inputs.preambles`
    prompt: str | None = None  # the first message as it was sent, where that is not the input itself
    variables: dict[str, str] | None = None  # the case's other fields. In a large suite, long ones are cut
    context: str = ""
    avoid: str = ""
    expected: str = ""
    note: str = ""
    expects: dict[str, str] = {}  # each check's name and definition
    fingerprint: str = ""
    question: str = ""  # in a baseline, a hash of all that the case puts to its target
    compared_with: str = ""  # a hash of the baseline answer that `not_worse` was given
    file: str = ""
    line: int = 0
    accepted: Acceptance | None = None
    skipped_checks: tuple[str, ...] = ()  # those whose value the case leaves blank
    lacks_expectation: bool = False  # whether that left only checks that are the same for every case
    check_files: dict[str, Hashes] | None = None  # for each Python check, the project's files that it used
    old_samples: list[Sample] = []  # with --against, those of the target as it is at the ref
    old_side: OldSide | None = None
    accumulated: Accumulated | None = None
    has_labels: bool = False  # whether it has no checks, and a person has labelled some output of it

    def __post_init__(self) -> None:
        self.suite = sys.intern(self.suite)
        self.target = sys.intern(self.target)
        self.file = sys.intern(self.file)
        self.tags = _shared_tags(*self.tags)
        if self.samples:  # so it was read from a file
            self.expects.update({name: _shared_definition(definition) for name, definition in self.expects.items()})
        for sample in self.samples:
            if sample.steps and not sample.stand_in:
                _share_texts(sample.steps, self.input, sample.output)

    @property
    def key(self) -> Key:
        return self.suite, self.case, self.target

    @property
    def all_variables(self) -> dict[str, str]:
        named = {"context": self.context, "avoid": self.avoid}
        return (self.variables or {}) | {name: text for name, text in named.items() if text}

    def files_of(self, check: str) -> Hashes:
        return self.check_files.get(check, {}) if self.check_files else {}

    @property
    def has_own_id(self) -> bool:
        return is_own_id(self.case)

    @property
    def title(self) -> str:
        """Its id, and the start of its input where the id says nothing."""
        return excerpt(self.case, 60) if self.has_own_id or not self.input else f"{self.case} {quoted(self.input, 40)}"

    @property
    def planned(self) -> list[Sample]:
        """Confirming samples come last, so most results need no new list."""
        if self.samples and self.samples[-1].confirming:
            return [sample for sample in self.samples if not sample.confirming]
        return self.samples

    @property
    def usual_answer(self) -> BaselineAnswer | None:
        """The commonest answer or conversation: the one that `not_worse` compares with."""
        answered = [sample for sample in self.planned if not (sample.error or sample.stand_in)]
        if answered and answered[0].variation:  # a baseline's file has it first
            return answered[0].as_baseline_answer()
        answers = [sample.as_baseline_answer() for sample in answered]
        return min(answers, key=lambda answer: (-answers.count(answer), to_json(answer)), default=None)

    @property
    def mostly_errors(self) -> bool:
        return 2 * sum(sample.has_error for sample in self.planned) >= len(self.planned)

    def settle(self) -> None:
        """Set the status and the rate from the planned samples."""
        statuses = [sample.status for sample in self.planned if sample.status != "unchecked"]
        passes = statuses.count("pass")
        errors = statuses.count("error")
        size = len(statuses)
        self.pass_rate = passes / size if size and (self.expects or errors < size) else None
        self.flaky = 0 < passes < size - errors
        if not size:
            self.status = "unchecked"
        elif passes * 2 > size:
            self.status = "pass"
        elif (passes + errors) * 2 > size:  # it would have passed, had the errors been passes
            self.status = "error"
        else:
            self.status = "fail"
        if self.lacks_expectation and self.status == "pass":  # the general checks can fail it, but prove nothing
            self.status = "unchecked"
            self.pass_rate = None


class Setup(Record):
    """How one target was configured in one suite."""

    facts: dict[str, str]
    served: list[str] = []
    recorded: bool = False
    cases: list[str] = []  # of an exception
    exceptions: "list[Setup]" = []  # in a baseline, the setups under which a few cases were recorded apart
    observed: Hashes | None = None  # the project's files that a Python target used

    @property
    def deterministic(self) -> bool:
        return "deterministic" in self.facts


class Usage(Struct, omit_defaults=True):
    """One endpoint's calls in one role. Tokens and cost are those of new calls."""

    role: str
    name: str
    calls: int
    replayed: int
    tokens_in: int
    tokens_out: int
    spent: float | None
    failed: int = 0  # further calls, which gave no usable answer and no figures


class BaselineSource(Record):
    path: str
    ref: str | None = None
    named: bool = False  # by --baseline
    suite: str = ""  # with `ref`, the suite file, whose rules are read from there too


class Removal(Record):
    suite: str
    case: str
    target: str
    accepted: Acceptance


class Against(Record):
    """The old side of `run --against`. Each target that was selected is in `setups` or in `cannot_run`."""

    ref: str
    commit: str
    setups: dict[str, dict[str, Setup]] = {}  # by today's names of the suite and the target
    cannot_run: dict[str, dict[str, str]] = {}  # why not

    def setup(self, result: Result) -> Setup | None:
        """None where the old version cannot be run. Any old samples then count for nothing."""
        return self.setups.get(result.suite, {}).get(result.target)


class Weakening(Record):
    """One way in which the suite asks less than it did at a git ref."""

    text: str
    suite: str = ""
    case: str = ""
    target: str = ""
    is_removal: bool = False  # of that case or target
    accepted: Acceptance | None = None


class Template(Record):
    """A text of some step, which a baseline's other texts refer to."""

    id: str
    suite: str
    case: str  # the one that it was taken from
    purpose: str
    rank: int  # older ones have lower ranks
    text: str


class Layout(Record):
    """What a baseline's file holds once for many cases. It is kept, so that an entry changes only with its case."""

    checks: set[tuple[str, str]] = set()  # each one's name and definition
    templates: list[Template] = []


class Run(Record):
    id: str = ""
    started: str = ""
    seconds: float = 0
    llmreg: str = ""
    commit: str = ""
    uncommitted: bool = False  # whether tracked files differed from the commit
    config: str = ""
    traces: str = ""  # the export that `monitor` graded, in which case each result is a trace
    model: str | None = None
    selection: Selection | None = None
    left_out: dict[str, list[str]] = {}  # cases that exist but are outside the selected suites and tags
    repeats: int | None = None
    refresh: bool = False
    no_cache: bool = False
    failed_only: bool = False
    sampled: tuple[int, int] | None = None  # with --sample, how many cases were run, and of how many
    models: list[str] = []  # those that were compared; the first is the one in use
    retirements: dict[str, str] = {}  # the dates that are near or past, for those models
    shard: tuple[int, int] | None = None
    baseline: BaselineSource | None = None
    against: Against | None = None
    stopped: str = ""  # why the run could not take every sample that it wanted
    setups: dict[str, dict[str, Setup]] = {}
    shared_inputs: SharedInputs | None = None
    judges_served: dict[str, list[str]] = {}
    thresholds: Policy | None = None
    scoring: dict[str, Scoring] = {}
    usage: list[Usage] = []
    notes: list[str] = []
    weakened: list[Weakening] = []  # of a run, those that have no reason; of a baseline, those that have one
    removals: list[Removal] = []  # of a baseline
    layout: Layout | None = None  # of a baseline


class Report(Struct, gc=False):
    run: Run
    results: list[Result]

    @property
    def has_several_targets(self) -> bool:
        """In one suite, so that a case's id does not say which result is meant."""
        return any(len(targets) > 1 for targets in self.run.setups.values())

    def share_with(self, results: list[Result]) -> None:
        """Hold once what these results and this report's have alike, to save memory."""
        own = {result.key: result for result in self.results}
        for result in results:
            if (twin := own.get(result.key)) and (twin.input, twin.expects) == (result.input, result.expects):
                twin.case = result.case
                twin.input = result.input
                twin.expects = result.expects

    def preamble(self, result: Result) -> tuple[Message, ...]:
        """The system prompt and any examples that were sent before a case's input."""
        return self.run.shared_inputs.preambles.get(result.preamble, ()) if self.run.shared_inputs else ()

    def setup(self, result: Result) -> Setup:
        return self.run.setups.get(result.suite, {}).get(result.target) or Setup({})
