"""Turning a jury's verdicts and people's labels into data on which a cheaper judge can be tuned."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, cast

from llmreg.checks.base import Context
from llmreg.checks.grading import BoundCheck, grade_all
from llmreg.checks.jury import JuryCheck
from llmreg.checks.services import Services
from llmreg.compare.calibration import labelled_checks
from llmreg.core.case import Case
from llmreg.core.errors import UsageError
from llmreg.core.files import write_atomic
from llmreg.core.messages import Message, Role
from llmreg.core.text import digest, to_json
from llmreg.core.transcript import RetrievalStep, Step, ToolStep, Transcript
from llmreg.core.types import CheckResult, Status, Vote
from llmreg.formats.base import Request
from llmreg.providers.broker import Broker
from llmreg.providers.caller import Caller
from llmreg.providers.endpoint import Endpoint, Reply
from llmreg.providers.meter import Meter
from llmreg.results.labels import Label, output_id
from llmreg.results.record import Report, Result, Sample
from llmreg.suite.live_checks import LiveChecks, case_of_trace
from llmreg.suite.project import Project, Suite

HELD_OUT_SHARE = 0.2
_REASON_OF_A_LABEL = {"pass": "The answer meets the criterion.", "fail": "The answer does not meet the criterion."}


class Exported(NamedTuple):
    files: tuple[Path, Path, Path]  # to train on, held out, and the labels of the held-out part
    training: int
    held_out: int
    from_people: int
    left_out: int


class _Example(NamedTuple):
    """One check on one output. It has a chat for each question that the check puts to a judge."""

    output: str
    label: Label
    chats: list[str]
    is_from_person: bool


async def export_training(report: Report, project: Project, labels: list[Label], path: Path) -> Exported:
    files = path, path.with_name(f"{path.stem}.held-out.jsonl"), path.with_name(f"{path.stem}.held-out-labels.jsonl")
    for file in files:
        if file.suffix != ".jsonl" or file.exists():
            fix = "A judge may have been tuned on an existing one."
            raise UsageError("--export-training needs the name of a new .jsonl file", fix, str(file))
    given = {
        (label.case, output_id(sample), check.name): label.label
        for label, sample, check in labelled_checks(report, labels)[0]
    }
    examples: dict[tuple[str, ...], _Example | None] = {}
    for suite, result, case, checks in _with_cases(report, project):
        for sample in result.planned:
            for graded in (each for each in sample.checks if each.votes):
                key = result.case, output_id(sample), graded.name
                bound = next((check for check in checks if check.name == graded.name), None)
                prompts = await _prompts(suite, bound, Context(case, _transcript(result, sample))) if bound else {}
                example = _example(result, sample, graded, bound, prompts, given.get(key))
                examples[result.suite, *key] = example or examples.get((result.suite, *key))
    usable = [example for example in examples.values() if example]
    outputs = sorted({example.output for example in usable}, key=digest)
    if len(outputs) < 2:
        fix = "Run a suite with a 'judge' check, or monitor traces with one."
        raise UsageError("the report has under two different judged outputs, so none can be held out", fix)
    held = set(outputs[: math.ceil(HELD_OUT_SHARE * len(outputs))])
    training = dict.fromkeys(chat for each in usable if each.output not in held for chat in each.chats)
    held_out = dict.fromkeys(chat for each in usable if each.output in held for chat in each.chats)
    training = dict.fromkeys(chat for chat in training if chat not in held_out)  # two answers can share a claim
    held_labels = [to_json(each.label) for each in usable if each.output in held]
    for file, lines in zip(files, (training, held_out, held_labels), strict=True):
        write_atomic(file, "".join(f"{line}\n" for line in lines))
    from_people = sum(example.is_from_person for example in usable)
    return Exported(files, len(training), len(held_out), from_people, len(examples) - len(usable))


def _with_cases(report: Report, project: Project) -> Iterator[tuple[Suite, Result, Case, list[BoundCheck]]]:
    """The report must be known to match the suite."""
    if report.run.traces:
        live = {name: LiveChecks(project.suites[name]) for name in {result.suite for result in report.results}}
        for result in report.results:
            if not result.samples[0].error:
                case = case_of_trace(result.case, result.input, result.context)
                yield project.suites[result.suite], result, case, live[result.suite].bound_to(case)
        return
    jobs = {job.key: job for job in project.jobs()}
    for result in report.results:
        if job := jobs.get(result.key):
            yield job.suite, result, job.case, job.checks


def _transcript(result: Result, sample: Sample) -> Transcript:
    """As much of the sample as a judge is shown."""
    steps: list[Step] = [] if sample.retrieved is None else [RetrievalStep(sample.retrieved)]
    asked = result.input if result.prompt is None else result.prompt
    messages = [] if sample.messages else [Message.of("user", asked), Message.of("assistant", sample.output)]
    for at, shown in enumerate(sample.messages or (), 1):
        messages.append(Message.of(cast(Role, shown.role), shown.content))
        steps += [ToolStep(c.name, c.args, c.id, c.result, c.problem, c.fault, at) for c in shown.tool_calls]
    return Transcript(sample.output, messages, steps=steps, shows_tool_calls=True)


class _PromptRecorder(Broker):
    """Calls no judge. Each vote gets, as its reason, the number of the prompt that asked for it."""

    def __init__(self) -> None:
        self.redact = lambda text: text  # type: ignore[assignment]
        self.prompts: list[list[Message]] = []

    async def call(self, endpoint: Endpoint, request: Request, meter: Meter, role: str, vet: Any = None) -> Reply:
        if request.messages not in self.prompts:
            self.prompts.append(request.messages)
        verdict = {"reason": str(self.prompts.index(request.messages)), "verdict": "pass"}
        return Reply(Message.of("assistant", to_json(verdict)))


async def _prompts(suite: Suite, bound: BoundCheck, context: Context) -> dict[str, list[Message]]:
    """What the check asks a judge, by the fact or claim that it is about. The check itself is run to find out."""
    if not isinstance(bound.check, JuryCheck) or bound.needs.baseline or context.case.attachments:
        return {}
    recorder = _PromptRecorder()
    graded, *_ = await grade_all([bound], context, Services(suite.resources, Caller(recorder, Meter())))
    prompts = {vote.about: recorder.prompts[int(vote.reason)] for vote in graded.votes if vote.status == "pass"}
    # With more prompts, several replies were judged, and the report has the votes on only one of them.
    return prompts if len(prompts) == len(recorder.prompts) else {}


def _example(
    result: Result,
    sample: Sample,
    graded: CheckResult,
    bound: BoundCheck | None,
    prompts: dict[str, list[Message]],
    label: Status | None,
) -> _Example | None:
    """None unless every question has a verdict."""
    if not (bound and isinstance(bound.check, JuryCheck)) or prompts.keys() != {vote.about for vote in graded.votes}:
        return None
    votes = {about: [vote for vote in graded.votes if vote.about == about] for about in prompts}
    verdicts = {about: bound.check.tally(own).status for about, own in votes.items()}
    if label == "pass" or (label and len(prompts) == 1):
        verdicts = dict.fromkeys(verdicts, label)
    overall: Status = "fail" if "fail" in verdicts.values() else "pass"
    if "error" in verdicts.values() or label not in (None, overall):  # a person's fail does not say which fact failed
        return None
    chats = [_chat(prompts[about], verdict, votes[about]) for about, verdict in verdicts.items()]
    held = Label(result.case, graded.name, "pass" if overall == "pass" else "fail", result.suite)
    held.output_id = output_id(sample)
    return _Example(" ".join(sample.output.casefold().split()), held, chats, label is not None)


def _chat(prompt: list[Message], verdict: Status, votes: list[Vote]) -> str:
    """The reason is that of a judge who agrees, so that it never argues against its own verdict."""
    reason = next((vote.reason for vote in votes if vote.status == verdict), _REASON_OF_A_LABEL[verdict])
    messages = [*prompt, Message.of("assistant", to_json({"reason": reason, "verdict": verdict}))]
    return to_json({"messages": [{"role": each.role, "content": each.content} for each in messages]})
