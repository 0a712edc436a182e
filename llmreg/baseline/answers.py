"""A case's samples as the baseline keeps them: for each outcome, a count and one example."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Annotated

import msgspec
from msgspec.structs import replace

from llmreg.baseline.steps import KeptStep
from llmreg.compare.changes import answer_hash
from llmreg.compare.variation import variation_of
from llmreg.core.messages import Stop
from llmreg.core.shape import is_json, unfenced
from llmreg.core.text import to_json
from llmreg.core.transcript import Document, Step
from llmreg.core.types import CheckResult, Record, Status
from llmreg.results.definition import read_definition
from llmreg.results.labels import HUMAN, is_label_graded, output_id
from llmreg.results.messages import ShownMessage
from llmreg.results.outline import Outline, Outliner
from llmreg.results.record import NO_VARIATION, Result, Sample, Variation, with_own_draws

_MOST_SAMPLES = 100_000


class Answer(Record):
    """The samples that had one outcome. Where a field lists a value for each sample, the example's is the first."""

    count: Annotated[int, msgspec.Meta(ge=1, le=_MOST_SAMPLES)]
    status: Status
    failed: dict[str, str] | None = None  # check -> reason; the other checks passed
    errored: dict[str, str] | None = None
    values: dict[str, tuple[str, ...]] | None = None  # of the failed checks: the labels given, or the wrong fields
    output: str | None = None  # None where samples were only counted
    error: str = ""
    scores: dict[str, float | list[float]] | None = None  # one for all the samples, or one for each
    stop: Stop = "finished"
    messages: list[ShownMessage] | None = None
    retrieved: list[str] | None = None
    steps: tuple[KeptStep, ...] = ()
    others: Variation | None = None
    draws: str = ""  # of each sample that a later run may replay, with "-" for the rest
    output_ids: str = ""  # of each sample, where people's labels grade the case
    revision: str = ""


_NO_DRAW = "-"


def kept_answers(result: Result, outliner: Outliner) -> Iterator[tuple[Answer, tuple[Outline, ...]]]:
    """Each with its example's steps. The answer that `not_worse` compares with comes first."""
    planned = with_own_draws(result.planned)
    outlines = {id(sample): outliner.outline(result, sample) for sample in planned if not sample.stand_in}
    usual = _usual_sample(result, outlines)
    groups = _by_outcome(planned, outlines)
    for _, members in sorted(groups.items(), key=lambda item: _rank(item[0], item[1], usual)):
        example = usual if any(sample is usual for sample in members) else _typical(members, outlines)
        assert example
        rest = sorted((sample for sample in members if sample is not example), key=_sample_order)
        answer = _answer([example, *rest])
        if not result.expects or is_label_graded(result):
            ids = [output_id(sample) for sample in (example, *rest)]
            answer.output_ids = " ".join(ids) if example.stand_in or len(set(ids)) > 1 else ""
        yield answer, outlines.get(id(example), ())


def _by_outcome(samples: list[Sample], outlines: dict[int, tuple[Outline, ...]]) -> dict[str, list[Sample]]:
    """An outcome is the grades and how the answer came about. Reasons are no part: a judge words each one anew."""
    groups: dict[str, list[Sample]] = defaultdict(list)
    by_grades: dict[str, str] = {}
    by_example: dict[tuple[str, int], str] = {}
    for sample in sorted(samples, key=lambda sample: sample.stand_in):
        problems = sorted((check.name, check.status) for check in sample.checks if check.status != "pass")
        grades = to_json([sample.status, problems, sample.values_of_failures])
        # A stand-in that was read from a file shares its example's `variation`, and so finds its way back to it.
        origin = grades, id(sample.variation)
        if sample.stand_in:
            outcome = by_example.get(origin) or by_grades.get(grades, grades)
        else:
            route = sorted(step.setup for step in outlines[id(sample)])
            outcome = grades + to_json([sample.stop, bool(sample.error), is_json(unfenced(sample.output)), route])
            by_grades.setdefault(grades, outcome)
            by_example[origin] = outcome
        groups[outcome].append(sample)
    return groups


def _rank(outcome: str, members: list[Sample], usual: Sample | None) -> tuple[bool, int, str]:
    return all(sample is not usual for sample in members), -len(members), outcome


def _usual_sample(result: Result, outlines: dict[int, tuple[Outline, ...]]) -> Sample | None:
    answered = [sample for sample in result.planned if not (sample.error or sample.stand_in)]
    if not answered or answered[0].variation:
        return next(iter(answered), None)
    if any(read_definition(stored).compares_with_baseline for stored in result.expects.values()):
        usual = result.usual_answer
        answered = [sample for sample in answered if sample.as_baseline_answer() == usual]
    return _typical(answered, outlines)


def _typical(samples: list[Sample], outlines: dict[int, tuple[Outline, ...]]) -> Sample:
    """The example that is already kept, or else the shortest of the commonest answers."""
    real = [sample for sample in samples if not sample.stand_in]
    if len(real) < 2:
        return (real or samples)[0]
    hashes = {id(sample): answer_hash(sample) for sample in real}
    counts = Counter(hashes.values())

    def rank(sample: Sample) -> tuple[object, ...]:
        answer = hashes[id(sample)]
        return (
            not sample.variation,
            -counts[answer],
            len(sample.output),
            answer,
            outlines[id(sample)],
            _sample_order(sample),
        )

    return min(real, key=rank)


def _sample_order(sample: Sample) -> tuple[bool, str, str, list[float]]:
    """The same whichever sample ended first."""
    draw = sample.draw if sample.stored else ""
    return not draw, draw, output_id(sample) if _is_labelled(sample) else "", [c.score or 0 for c in sample.checks]


def _is_labelled(sample: Sample) -> bool:
    return all(check.name == HUMAN for check in sample.checks)


def _answer(samples: list[Sample]) -> Answer:
    example = samples[0]
    answer = Answer(len(samples), example.status, scores=_scores(samples))
    answer.failed = {check.name: check.reason for check in example.checks if check.status == "fail"} or None
    answer.errored = {check.name: check.reason for check in example.checks if check.status == "error"} or None
    answer.values = example.values_of_failures or None
    draws = (sample.draw if sample.stored and sample.draw else _NO_DRAW for sample in samples)
    answer.draws = " ".join(draws).rstrip(f" {_NO_DRAW}")
    if example.stand_in:
        return answer
    answer.output, answer.error, answer.stop = example.output, example.error, example.stop
    if example.messages:
        answer.messages = [
            ShownMessage(each.role, each.content, tuple(replace(call, id="") for call in each.tool_calls))
            for each in example.messages
        ]
    if example.retrieved is not None:
        answer.retrieved = [document.id for document in example.retrieved]
    if (variation := variation_of(example, samples)) != NO_VARIATION:
        answer.others = variation
    return answer


def _scores(samples: list[Sample]) -> dict[str, float | list[float]] | None:
    """Only those that say more than pass or fail."""
    scores: dict[str, float | list[float]] = {}
    by_sample = [{check.name: check.score for check in sample.checks} for sample in samples]
    for check in samples[0].checks:
        implied = float(check.status == "pass")
        listed = [implied if (score := each.get(check.name)) is None else score for each in by_sample]
        if len(set(listed)) > 1:
            scores[check.name] = listed
        elif listed[0] != implied:
            scores[check.name] = listed[0]
    return scores or None


def samples_of(
    answer: Answer, expects: dict[str, str], restore_steps: Callable[[Answer], tuple[Step, ...]] | None
) -> list[Sample]:
    """Without `restore_steps` the answer is of format 1, where all its samples were alike in every way."""
    example = Sample(answer.output or "", answer.status, _checks(answer, expects, 0), error=answer.error)
    example.stop, example.messages = answer.stop, answer.messages
    if answer.retrieved is not None:
        example.retrieved = [Document(name) for name in answer.retrieved]
    if restore_steps:
        example.steps, example.stand_in = restore_steps(answer), answer.output is None
        example.variation = answer.others or Variation()
    stand_in = replace(example, stand_in=restore_steps is not None)
    samples = [example, *[stand_in] * (answer.count - 1)]
    if any(isinstance(score, list) for score in (answer.scores or {}).values()):
        samples = [replace(sample, checks=_checks(answer, expects, at)) for at, sample in enumerate(samples)]
    for at, name in enumerate(answer.output_ids.split()[: answer.count]):
        samples[at] = replace(samples[at], output_id=name)
    draws = answer.draws.split()[: answer.count]
    is_listed_as_one = stand_in.stand_in and all(sample is stand_in for sample in samples[1:])
    if len(draws) == answer.count and _NO_DRAW not in draws and is_listed_as_one:
        stand_in.shared_draws, draws = " ".join(draws[1:]), draws[:1]
    for at, draw in enumerate(draws):
        if draw != _NO_DRAW:
            samples[at] = replace(samples[at], draw=draw, stored=True)
    return samples


def _checks(answer: Answer, expects: dict[str, str], sample: int) -> list[CheckResult]:
    if answer.status == "unchecked":
        return []
    failed, errored, checks = answer.failed or {}, answer.errored or {}, []
    for name in expects | failed:
        score = (answer.scores or {}).get(name, float(name not in failed))
        if isinstance(score, list):
            if len(score) != answer.count:
                raise ValueError(f"the check {name} has {len(score)} scores for {answer.count} samples")
            score = score[sample]
        if name in errored:
            checks.append(CheckResult(name, "error", None, errored[name]))
        else:
            status: Status = "fail" if name in failed else "pass"
            checks.append(CheckResult(name, status, score, failed.get(name, ""), value=(answer.values or {}).get(name)))
    return checks
