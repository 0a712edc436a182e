"""One case in full."""

from collections.abc import Iterable, Iterator

from llmreg.compare.changes import novelty, same_answer
from llmreg.compare.pairing import is_old_version, old_version_of
from llmreg.core.text import count, dollars, to_json
from llmreg.render.blocks import Block, Heading, Item, Line, Quote, Tone
from llmreg.render.entries import Part, sample_diff
from llmreg.render.steps import step_parts
from llmreg.results.messages import ShownMessage
from llmreg.results.outline import Outline, Outliner
from llmreg.results.record import Report, Result, Sample

_TONES: dict[str, Tone] = {"pass": "pass", "fail": "fail"}


def message_parts(messages: Iterable[ShownMessage]) -> Iterator[Part]:
    for message in messages:
        if message.content or not message.tool_calls:
            yield from (Line(f"{message.role}:", "dim"), Quote(message.content))
        for call in message.tool_calls:
            trouble = f"injected fault: {call.fault}" if call.fault else call.problem
            yield Line(f"calls {call.name}({to_json(call.args)})" + (f" [{trouble}]" if trouble else ""))
            if call.result is not None:
                yield Quote(call.result)


def answer_parts(sample: Sample) -> Iterator[Part]:
    if sample.error:
        yield Line(sample.error, "inconclusive")
        return
    for document in sample.retrieved or ():
        yield Line(f"retrieved {document.id}" + (f": {document.text}" if document.text else ""), "dim")
    yield from message_parts(sample.messages) if sample.messages else [Quote(sample.output)]
    if sample.cut_off:
        yield Line(sample.cut_off, "inconclusive")


def _check_parts(sample: Sample) -> Iterator[Part]:
    for check in () if sample.error else sample.checks:
        score = f" (score {check.score:.3f})" if check.score not in (None, 0, 1) else ""
        text = f"{check.status} {check.name}{score}" + (f": {check.reason}" if check.reason else "")
        yield Line(text, _TONES.get(check.status, "inconclusive"))
        if len(check.votes) > 1:
            for vote in check.votes:
                yield Line(f"  {vote.judge}{vote.about and f' on {vote.about}'}: {vote.status}. {vote.reason}", "dim")


def _sample_items(samples: list[Sample]) -> Iterator[Item]:
    """Samples that are alike are shown once."""
    groups: list[list[Sample]] = []
    for sample in samples:
        twins = next((g for g in groups if g[0].status == sample.status and same_answer(g[0], sample)), None)
        if twins is None:
            groups.append([sample])
        else:
            twins.append(sample)
    for first, *rest in groups:
        facts = [count(1 + len(rest), "sample"), f"{first.latency:.3f} s" if first.latency is not None else ""]
        if first.variation and first.variation.answers:
            facts.append("of which this is one example")
        facts += [dollars(first.cost) if first.cost else "", "replayed" if first.replayed_from else ""]
        thinking: list[Part] = (
            [Line("reasoning (not graded):", "dim"), Quote(first.reasoning), Line("answer:", "dim")]
            if first.reasoning
            else []
        )
        yield Item(
            first.status, ", ".join(filter(None, facts)), [*thinking, *answer_parts(first), *_check_parts(first)]
        )


def _step_items(result: Result, outliner: Outliner) -> Iterator[Item]:
    """Samples with the same steps are shown once, with the figures of the first."""
    numbers: dict[tuple[Outline, ...], list[int]] = {}
    for number, sample in enumerate(result.samples, 1):
        if outline := outliner.outline(result, sample):
            numbers.setdefault(outline, []).append(number)
    for outline, (first, *rest) in numbers.items():
        sample = result.samples[first - 1]
        remark = sample.status + (f", and {count(len(rest), 'more sample')} with the same steps" if rest else "")
        yield Item(f"sample {first}", remark, list(step_parts(sample.steps, outline, outliner)))


def case_blocks(result: Result, before: Result | None, report: Report | None = None) -> Iterator[Block]:
    """`report` is the result's own, which holds its system prompts."""
    preamble = report.preamble(result) if report else ()
    yield Heading(f"{result.suite}/{result.case} on {result.target}: {result.status}")
    facts = {
        "from": result.file and f"{result.file}:{result.line}",
        "tags": ", ".join(result.tags),
        "note": result.note,
    }
    yield from (Line(f"{name}: {value}", "dim") for name, value in facts.items() if value)
    yield Heading("Sent")
    sent = [ShownMessage(message.role, message.content) for message in preamble]
    sent.append(ShownMessage("user", result.input if result.prompt is None else result.prompt))
    yield from message_parts(sent)
    for name, sha256 in (result.files or {}).items():
        yield Line(f"attached {name} (SHA-256 {sha256[:12]})", "dim")
    if result.expected:
        yield from (Heading("Expected"), Quote(result.expected))
    yield Heading("Came back")
    yield from _sample_items(result.samples)
    if report and (steps := list(_step_items(result, Outliner(report)))):
        yield Heading("Steps")
        yield from steps
    against = report.run.against if report else None
    if against and result.old_samples:
        yield Heading(f"Old version, at {against.ref}")
        yield from _sample_items(result.old_samples)
        if report and (steps := list(_step_items(old_version_of(result), Outliner(report)))):
            yield Heading("Steps of the old version")
            yield from steps
        yield from _difference("From the old version to now", result.old_samples, result.samples[0])
    if against and (reason := against.cannot_run.get(result.suite, {}).get(result.target)):
        yield Line(f"This target cannot be run at {against.ref}: {reason}", "inconclusive")
    if before and not is_old_version(before, result):
        yield Heading("Baseline")
        yield from _sample_items(before.samples)
        if before.accepted:
            yield Line(f"Accepted on {before.accepted.at[:10]}: {before.accepted.reason}", "dim")
        yield from _difference("From the baseline to now", before.samples, result.samples[0])


def _difference(title: str, before: list[Sample], now: Sample) -> Iterator[Block]:
    answered = [sample for sample in before if not sample.error]
    if answered and not now.error and (parts := list(sample_diff(novelty(answered, now)[0], now, answered))):
        yield from (Heading(title), *parts)
