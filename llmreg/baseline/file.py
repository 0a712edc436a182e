"""The baseline's file format: a run with all that would be noise in a pull request left out."""

from collections.abc import Iterator
from typing import Literal

import msgspec
from msgspec import Struct

from llmreg.baseline.steps import KeptStep, StepTables
from llmreg.core.hashes import Hashes
from llmreg.core.messages import Stop
from llmreg.core.text import digest
from llmreg.core.transcript import Document, Step
from llmreg.core.types import CheckResult, Record, Status
from llmreg.results.messages import ShownMessage
from llmreg.results.outline import Outline, Outliner
from llmreg.results.record import FORMAT, Acceptance, Removal, Report, Result, Run, Sample, Setup

_NO_CASES = b'\n "cases": []'


class Answer(Record):
    """The samples that had one output and one grade."""

    count: int
    status: Status
    output: str
    failed: dict[str, str] = {}  # check -> reason; the other checks passed
    errored: dict[str, str] = {}
    scores: dict[str, float] = {}
    stop: Stop = "finished"
    messages: list[ShownMessage] | None = None
    retrieved: list[str] | None = None
    draws: str = ""
    steps: list[KeptStep] = []  # of one of the samples; the others made the same calls, perhaps in other words


class Entry(Record):
    suite: str
    case: str
    target: str
    tags: tuple[str, ...] = ()
    input: str = ""
    files: dict[str, str] | None = None
    expected: str = ""
    expects: dict[str, str] = {}
    accepted: Acceptance | None = None
    answers: list[Answer] = []
    check_files: dict[str, str] = {}  # each Python check's key in the file's `check_files`


class BaselineFile(Struct, omit_defaults=True):
    format: int
    kind: Literal["baseline"]
    setups: dict[str, dict[str, Setup]]
    cases: list[msgspec.Raw]  # each an `Entry`, read and written one at a time to save memory
    judges_served: dict[str, list[str]] = {}
    removals: list[Removal] = []
    step_tables: StepTables | None = None
    check_files: dict[str, Hashes] = {}


def encode_baseline(report: Report) -> Iterator[bytes]:
    setups = {suite: dict(sorted(targets.items())) for suite, targets in sorted(report.run.setups.items())}
    removals = sorted(report.run.removals, key=lambda removal: (removal.suite, removal.case, removal.target))
    file = BaselineFile(FORMAT, "baseline", setups, [], dict(sorted(report.run.judges_served.items())), removals)
    outliner, tables = Outliner(report), StepTables()
    yield _indented(file).split(_NO_CASES)[0] + b'\n "cases": ['
    for index, result in enumerate(sorted(report.results, key=lambda result: result.key)):
        entry = _entry(result, outliner, tables)
        for check, files in (result.check_files or {}).items():
            if files:
                entry.check_files[check] = key = digest(sorted(files.items()), 6)
                file.check_files[key] = files
        yield b"," * bool(index) + (b"\n" + _indented(entry)).replace(b"\n", b"\n  ")
    file.step_tables = tables.in_order()  # it holds only what the entries above refer to
    yield b"\n ]" + _indented(file).split(_NO_CASES)[1] + b"\n"


def _indented(value: Struct) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=1)


def _entry(result: Result, outliner: Outliner, tables: StepTables) -> Entry:
    answers: dict[bytes, Answer] = {}
    steps: dict[bytes, tuple[Outline, ...]] = {}
    for sample in result.planned:
        answer = _answer(sample)
        # Reasons are left out of what makes two answers the same: a judge words each one anew.
        outline = [answer.output, answer.status, [*answer.failed], [*answer.errored], answer.scores, answer.messages]
        own_steps = outliner.outline(result, sample)
        route = sorted(step.setup for step in own_steps)
        key = msgspec.json.encode([outline, answer.retrieved, answer.stop, route])
        kept = answers.setdefault(key, answer)
        steps[key] = min(steps.get(key, own_steps), own_steps)  # whichever sample came first
        kept.count += 1
        if sample.stored:
            kept.draws = f"{kept.draws} {sample.draw}".lstrip()
    for key, answer in answers.items():
        answer.steps = [tables.keep(step, outliner, result.input, answer.output) for step in steps[key]]
    ordered = [answer for _, answer in sorted(answers.items(), key=lambda item: (-item[1].count, item[0]))]
    asked = result.tags, result.input, result.files
    return Entry(*result.key, *asked, result.expected, result.expects, result.accepted, ordered)


def _answer(sample: Sample) -> Answer:
    answer = Answer(0, sample.status, sample.output, stop=sample.stop)
    for check in sample.checks:
        if check.status != "pass":
            (answer.failed if check.status == "fail" else answer.errored)[check.name] = check.reason
        if check.score is not None and check.score != (check.status == "pass"):
            answer.scores[check.name] = check.score
    if sample.messages:
        answer.messages = [
            ShownMessage(m.role, m.content, tuple(msgspec.structs.replace(call, id="") for call in m.tool_calls))
            for m in sample.messages
        ]
    if sample.retrieved is not None:
        answer.retrieved = [document.id for document in sample.retrieved]
    return answer


def as_report(file: BaselineFile) -> Report:
    results, tables = [], file.step_tables or StepTables()
    for entry in map(msgspec.json.Decoder(Entry).decode, file.cases):
        samples = []
        for answer in entry.answers:
            samples += _samples(answer, entry.expects, tables.restore(answer.steps, entry.input, answer.output))
        result = Result(entry.suite, entry.case, entry.target, "unchecked", None, samples, tags=entry.tags)
        result.input, result.expected, result.expects = entry.input, entry.expected, entry.expects
        result.accepted, result.files = entry.accepted, entry.files
        result.check_files = {check: file.check_files.get(key, {}) for check, key in entry.check_files.items()} or None
        result.settle()
        results.append(result)
    run = Run(setups=file.setups, judges_served=file.judges_served, removals=file.removals)
    run.shared_inputs = tables.shared_inputs()
    return Report(run, results)


def _samples(answer: Answer, expects: dict[str, str], steps: tuple[Step, ...]) -> list[Sample]:
    checks = []
    for name in expects | answer.failed if answer.status != "unchecked" else ():
        if name in answer.errored:
            checks.append(CheckResult(name, "error", None, answer.errored[name]))
        elif name in answer.failed:
            checks.append(CheckResult(name, "fail", answer.scores.get(name, 0.0), answer.failed[name]))
        else:
            checks.append(CheckResult(name, "pass", answer.scores.get(name, 1.0), ""))
    retrieved = None if answer.retrieved is None else [Document(name) for name in answer.retrieved]
    sample = Sample(
        answer.output,
        answer.status,
        checks,
        stop=answer.stop,
        messages=answer.messages,
        retrieved=retrieved,
        steps=steps,
    )
    stored = [msgspec.structs.replace(sample, draw=draw, stored=True) for draw in answer.draws.split()]
    return stored + [sample] * min(answer.count - len(stored), 100_000)
