"""One case in full."""

from collections.abc import Iterable, Iterator

from llmreg.compare.changes import document_ids, novelty, same_answer, tool_calls
from llmreg.compare.diff import Entry
from llmreg.compare.pairing import is_old_version, old_version_of, whole_tally
from llmreg.compare.verdict import Comparison
from llmreg.compare.wording import passes_in_words
from llmreg.core.text import count, dollars, excerpt
from llmreg.render.blocks import Block, Columns, Heading, Item, Line, Part, Quote, Tone
from llmreg.render.calls import call_lines
from llmreg.render.definitions import definition_in_words
from llmreg.render.differences import sample_diff
from llmreg.render.entries import change_parts, reason_parts, remark_on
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
            yield Line("calls " + "\n".join(call_lines(call)) + (f" [{trouble}]" if trouble else ""))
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


def show_blocks(results: list[Result], comparison: Comparison, report: Report) -> Iterator[Block]:
    """One case on each of its targets."""
    for suite in dict.fromkeys(result.suite for result in results):
        if len(own := [result for result in results if result.suite == suite]) > 1:
            yield from _side_by_side(own)
    wanted = {result.key for result in results}
    entries = {entry.key: entry for listing in comparison.tally for entry in listing.entries if entry.key in wanted}
    for result in results:
        yield from case_blocks(result, comparison.results[result.key][0], report, entries.get(result.key))


def _side_by_side(results: list[Result]) -> Iterator[Block]:
    """Of each target, a sample that ended as the case did."""
    samples = [next((s for s in each.samples if s.status == each.status), each.samples[0]) for each in results]
    rows = {"result": [_outcome(result) for result in results]}
    if any(map(tool_calls, samples)):
        numbered = (enumerate(tool_calls(sample), 1) for sample in samples)
        rows["tool calls"] = ["\n".join(f"{number}. {call.name}" for number, call in calls) for calls in numbered]
    if any(sample.retrieved for sample in samples):
        rows["documents"] = ["\n".join(document_ids(sample)) for sample in samples]
    rows["answer"] = [sample.error or sample.output for sample in samples]
    grades = [{c.name: f"{c.status}: {c.reason}".removesuffix(": ") for c in each.checks} for each in samples]
    for name in dict.fromkeys(name for each in grades for name in each):
        rows[f"check {name}"] = [each.get(name, "") for each in grades]
    yield Heading(f"{results[0].suite}/{results[0].case} on {len(results)} targets")
    yield Line(f"input: {excerpt(results[0].input, 300)}", "dim")
    yield Columns(["", *(result.target for result in results)], [[name, *cells] for name, cells in rows.items()])


def _outcome(result: Result) -> str:
    counts = passes_in_words(None, whole_tally(result)) if result.pass_rate is not None else ""
    return f"{result.status} ({counts})" if counts else result.status


def _opening(result: Result, before: Result | None, entry: Entry | None) -> Iterator[Block]:
    """Why it fails, and what differs from the old version or else from the baseline."""
    if entry:
        if remark := remark_on(entry):
            yield Line(remark)
        yield from reason_parts(entry)
    now = result.samples[(entry.after_sample or 0) if entry else 0]
    is_compared = entry is not None and entry.before_sample is not None
    beside_old = before is not None and is_old_version(before, result)
    if result.old_samples and not (is_compared and beside_old):
        yield from _difference("From the old version to now", result.old_samples, now)
    parts = list(change_parts(entry, before, result)) if entry else []
    if before and not (is_compared or beside_old):
        parts += _parts_since(before.samples, now)
    if parts and before:
        yield Heading(f"From the {'old version' if beside_old else 'baseline'} to now")
    yield from parts


def case_blocks(
    result: Result, before: Result | None, report: Report | None = None, entry: Entry | None = None
) -> Iterator[Block]:
    """`report` is the result's own, which holds its system prompts."""
    preamble = report.preamble(result) if report else ()
    yield Heading(f"{result.suite}/{result.case} on {result.target}: {result.status}")
    facts = {
        "from": result.file and f"{result.file}:{result.line}",
        "tags": ", ".join(result.tags),
        "note": result.note,
    }
    yield from (Line(f"{name}: {value}", "dim") for name, value in facts.items() if value)
    yield from _opening(result, before, entry)
    if variables := result.all_variables:
        yield Heading("Variables")
        for name, text in variables.items():
            yield from (Line(f"{name}:"), Quote(text)) if "\n" in text else [Line(f"{name}: {text}")]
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
    if against and (reason := against.cannot_run.get(result.suite, {}).get(result.target)):
        yield Line(f"This target cannot be run at {against.ref}: {reason}", "inconclusive")
    if before and not is_old_version(before, result):
        yield Heading("Baseline")
        yield from _sample_items(before.samples)
        if before.accepted:
            yield Line(f"Accepted on {before.accepted.at[:10]}: {before.accepted.reason}", "dim")
    if result.expects:
        yield Heading("Checks")
        for name, stored in result.expects.items():
            words = definition_in_words(stored)
            yield Line(words if words.startswith(f"{name}:") else f"{name}, which is {words}")


def _difference(title: str, before: list[Sample], now: Sample) -> Iterator[Block]:
    if parts := _parts_since(before, now):
        yield from (Heading(title), *parts)


def _parts_since(before: list[Sample], now: Sample) -> list[Part]:
    answered = [sample for sample in before if not sample.error]
    return list(sample_diff(novelty(answered, now)[0], now, answered)) if answered and not now.error else []
