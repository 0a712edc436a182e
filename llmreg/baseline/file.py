"""The baseline's file: JSON whose lines are laid out so that git can merge two branches' changes.

Git reports a conflict where two branches change lines that touch, or insert lines at the same place. So:

- The list of entries is divided into numbered slots, and a case's name decides its slot.
- An entry's first and last lines never change, not even when its case is removed.
- Two changes to one entry always touch, so git never builds an entry from parts of both.
- What entries share is on lines of its own, which are added and removed but never edited.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal

import msgspec
from msgspec import Struct

from llmreg.baseline.answers import Answer, kept_answers, samples_of
from llmreg.baseline.setups import CaseSetups, Setups, either_of
from llmreg.baseline.steps import StepReader, StepWriter
from llmreg.baseline.templates import Templates
from llmreg.core.hashes import Hashes
from llmreg.core.text import digest
from llmreg.core.transcript import Step
from llmreg.core.types import Record
from llmreg.results.outline import Outliner
from llmreg.results.record import (
    FORMAT,
    Acceptance,
    Layout,
    Removal,
    Report,
    Result,
    Run,
    Sample,
    Setup,
    Template,
    Weakening,
)
from llmreg.suite.selection import Key

SLOTS = 499  # a prime
HEADING_END = b',"entries":['
_ID_BYTES = 4
_LOST = "not on record, since a merge removed it"
_encode = msgspec.json.encode


class Details(Record, kw_only=True):
    input: str = ""
    files: dict[str, str] | None = None
    expected: str = ""
    tags: tuple[str, ...] = ()
    expects: dict[str, str] | None = None  # the name and definition of each check that is not shared
    checks: str = ""  # the id of each `SharedCheck`
    check_files: dict[str, str] | None = None  # for each Python check, the id of its `SharedFiles`
    setup: str = ""  # the id of a `SharedSetup`, where it is not the usual one
    question: str = ""
    accepted: Acceptance | None = None
    removed: Acceptance | None = None


class Entry(Details, kw_only=True):
    suite: str
    case: str
    target: str
    answers: tuple[Answer, ...] = ()


class Shared(Record, tag_field="shared"):
    pass


class SharedSetup(Shared, tag="setup"):
    id: str
    suite: str
    target: str
    usual: bool
    setup: Setup


class SharedCheck(Shared, tag="check"):
    id: str
    name: str
    definition: str


class SharedFiles(Shared, tag="files"):
    id: str
    files: Hashes


class SharedTemplate(Shared, tag="template"):
    template: Template


class SharedJudge(Shared, tag="judge"):
    name: str
    served: list[str]


class SharedReason(Shared, tag="reason"):
    weakening: Weakening


_AnyShared = SharedSetup | SharedCheck | SharedFiles | SharedTemplate | SharedJudge | SharedReason


class BaselineFile(Struct):
    format: int
    kind: Literal["baseline"]
    entries: list[int | Entry | tuple[_AnyShared]]  # a number starts a slot


class FirstFormat(Struct):
    setups: Setups
    cases: list[msgspec.Raw]  # each an `Entry`, read one at a time to save memory
    judges_served: dict[str, list[str]] = {}
    removals: list[Removal] = []


def slot_of(suite: str, case: str) -> int:
    """The name is read as a decimal number, so names that differ in one letter or a serial number share no slot."""
    slot = 0
    for character in f"{suite}/{case}":
        slot = (slot * 10 + ord(character)) % SLOTS
    return slot


def checks_in_common(results: Iterable[Result]) -> set[tuple[str, str]]:
    uses = Counter(check for result in results for check in result.expects.items())
    return {check for check, times in uses.items() if times > 1}


def encode_baseline(report: Report, suite_file: str = "") -> Iterator[bytes]:
    """`suite_file` is the name of the one that it belongs to."""
    writer = _Writer(report)
    entries: dict[int, dict[Key, bytes]] = defaultdict(dict)
    for removal in report.run.removals:
        key = removal.suite, removal.case, removal.target
        entries[slot_of(*key[:2])][key] = _entry_lines(key, Details(removed=removal.accepted), [])
    for result in sorted(report.results, key=lambda result: result.key):
        entries[slot_of(result.suite, result.case)][result.key] = writer.entry(result)
    shared: dict[int, set[bytes]] = defaultdict(set)
    for row in writer.shared():
        shared[_slot_of_shared(row)].add(_encode([row]) + b",\n")
    owner = b',"suite_file":' + _encode(suite_file) if suite_file else b""
    yield b'{"format":%d,"kind":"baseline"%b%b\n' % (FORMAT, owner, HEADING_END)
    for slot in range(SLOTS):
        yield b"%d,\n" % slot
        yield from sorted(shared[slot])
        yield from (lines for _, lines in sorted(entries[slot].items()))
    yield b"%d\n]}\n" % SLOTS


def _slot_of_shared(row: _AnyShared) -> int:
    if isinstance(row, SharedTemplate):  # beside its case, so that adding the case inserts lines at one place
        return slot_of(row.template.suite, row.template.case)
    return int(digest(row), 16) % SLOTS


def _entry_lines(key: Key, details: Details, answers: list[Answer]) -> bytes:
    name = _encode(dict(zip(("suite", "case", "target"), key, strict=True)))[:-1]
    lines = [name + b","]
    if members := _encode(details)[1:-1]:
        lines.append(b" " + members + b",")
    if len(answers) > 1:  # with more than two lines inside, a change to any has to change them all
        revision = digest([details, answers], _ID_BYTES)
        answers = [msgspec.structs.replace(answer, revision=revision) for answer in answers]
    lines.append(b' "answers":[' + b",\n  ".join(map(_encode, answers)) + b"]")
    return b"\n".join(lines) + b"\n},\n"


class _Writer:
    """Writes entries, and gathers what they share."""

    def __init__(self, report: Report) -> None:
        self._report, self._outliner = report, Outliner(report)
        layout = report.run.layout or Layout(checks_in_common(report.results))
        self._shareable = layout.checks
        self._checks: dict[tuple[str, str], SharedCheck] = {}
        self._files: dict[str, SharedFiles] = {}
        self._templates = Templates(layout.templates)
        self._steps = StepWriter(self._outliner, self._templates)
        self._apart = CaseSetups(report).apart
        self._setups = {
            (id(setup), suite, target): _shared_setup(suite, target, setup, setup is usual)
            for suite, targets in report.run.setups.items()
            for target, usual in targets.items()
            for setup in (usual, *usual.exceptions)
        }

    def entry(self, result: Result) -> bytes:
        details = Details(input=result.input, files=result.files, expected=result.expected, tags=result.tags)
        details.question, details.accepted = result.question, result.accepted
        checks = sorted(result.expects.items())
        details.expects = dict(check for check in checks if check not in self._shareable) or None
        details.checks = " ".join(self._check_id(check) for check in checks if check in self._shareable)
        used_files = sorted((result.check_files or {}).items())
        details.check_files = {name: self._files_id(files) for name, files in used_files if files} or None
        if exception := self._apart.get(result.key):
            details.setup = self._setups[id(exception), result.suite, result.target].id
        answers = []
        for answer, steps in kept_answers(result, self._outliner):
            answer.steps = tuple(self._steps.keep(step, result, answer.output) for step in steps)
            answers.append(answer)
        return _entry_lines(result.key, details, answers)

    def _check_id(self, check: tuple[str, str]) -> str:
        if check not in self._checks:
            self._checks[check] = SharedCheck(digest(check, _ID_BYTES), *check)
        return self._checks[check].id

    def _files_id(self, files: Hashes) -> str:
        name = digest(sorted(files.items()), _ID_BYTES)
        return self._files.setdefault(name, SharedFiles(name, files)).id

    def shared(self) -> Iterator[_AnyShared]:
        """Call it after the last entry: it gives only what the entries use."""
        run = self._report.run
        yield from itertools.chain(self._setups.values(), self._checks.values(), self._files.values())
        yield from map(SharedTemplate, self._templates.used.values())
        yield from itertools.starmap(SharedJudge, run.judges_served.items())
        yield from map(SharedReason, run.weakened)


def _shared_setup(suite: str, target: str, setup: Setup, usual: bool) -> SharedSetup:
    alone = msgspec.structs.replace(setup, cases=[], exceptions=[])
    return SharedSetup(digest([suite, target, alone], _ID_BYTES), suite, target, usual, alone)


def as_report(file: BaselineFile) -> Report:
    """It empties `file`, so that a large baseline is never in memory twice."""
    reader = _Reader([row[0] for row in file.entries if isinstance(row, tuple)])
    results = []
    while file.entries:
        entry = file.entries.pop()
        if not isinstance(entry, Entry):
            continue
        if entry.removed:
            reader.run.removals.append(Removal(entry.suite, entry.case, entry.target, entry.removed))
        else:
            results.append(reader.result(entry))
    results.sort(key=lambda result: result.key)
    for targets in reader.run.setups.values():
        for usual in targets.values():
            for exception in usual.exceptions:
                exception.cases.sort()
    return Report(reader.run, results)


class _Reader:
    """Reads entries. After a merge, one may name something shared that the other branch has removed."""

    def __init__(self, shared: list[_AnyShared]) -> None:
        self._checks = {row.id: (row.name, row.definition) for row in shared if isinstance(row, SharedCheck)}
        self._files = {row.id: row.files for row in shared if isinstance(row, SharedFiles)}
        self._setups = {row.id: row.setup for row in shared if isinstance(row, SharedSetup)}
        self._exceptions: dict[tuple[str, str, str], Setup] = {}
        self._expects: dict[str, dict[str, str]] = {}
        templates = [row.template for row in shared if isinstance(row, SharedTemplate)]
        self._steps = StepReader({template.id: template.text for template in templates})
        self.run = Run(layout=Layout(set(self._checks.values()), templates), shared_inputs=self._steps.shared_inputs)
        usual: dict[tuple[str, str], list[Setup]] = defaultdict(list)
        for row in shared:
            if isinstance(row, SharedSetup) and row.usual:
                usual[row.suite, row.target].append(row.setup)
            elif isinstance(row, SharedJudge):
                self.run.judges_served[row.name] = sorted({*row.served, *self.run.judges_served.get(row.name, ())})
            elif isinstance(row, SharedReason):
                self.run.weakened.append(row.weakening)
        for (suite, target), setups in usual.items():
            self.run.setups.setdefault(suite, {})[target] = either_of(setups)

    def result(self, entry: Entry) -> Result:
        expects = self._shared_expects(entry.checks)
        if entry.expects:
            expects = expects | entry.expects
        check_files = {}
        for check, name in (entry.check_files or {}).items():
            if name in self._files:
                check_files[check] = self._files[name]
            else:  # then nothing shows that the check is still the same
                expects = expects | {check: _LOST}

        def restore_steps(answer: Answer) -> tuple[Step, ...]:
            return self._steps.restore(answer.steps, entry.input, answer.output or "")

        samples = [sample for answer in entry.answers for sample in samples_of(answer, expects, restore_steps)]
        if entry.setup:
            self._exception(entry).cases.append(entry.case)
        result = _result(entry, expects, samples)
        result.check_files = check_files or None
        return result

    def _shared_expects(self, ids: str) -> dict[str, str]:
        if ids not in self._expects:
            self._expects[ids] = dict(self._checks.get(name, (name, _LOST)) for name in ids.split())
        return self._expects[ids]

    def _exception(self, entry: Entry) -> Setup:
        key = entry.suite, entry.target, entry.setup
        if key not in self._exceptions:
            known = self._setups.get(entry.setup) or Setup({"setup": _LOST})
            self._exceptions[key] = msgspec.structs.replace(known, cases=[])
            usual = self.run.setups.setdefault(entry.suite, {}).setdefault(entry.target, Setup({}))
            usual.exceptions.append(self._exceptions[key])
        return self._exceptions[key]


def _result(entry: Entry, expects: dict[str, str], samples: list[Sample]) -> Result:
    result = Result(entry.suite, entry.case, entry.target, "unchecked", None, samples, tags=entry.tags)
    result.input, result.expected, result.expects = entry.input, entry.expected, expects
    result.accepted, result.files, result.question = entry.accepted, entry.files, entry.question
    result.settle()
    return result


def first_format_as_report(file: FirstFormat) -> Report:
    results = []
    for entry in map(msgspec.json.Decoder(Entry).decode, file.cases):
        expects = entry.expects or {}
        samples = [sample for answer in entry.answers for sample in samples_of(answer, expects, None)]
        results.append(_result(entry, expects, samples))
    return Report(Run(setups=file.setups, judges_served=file.judges_served, removals=file.removals), results)
