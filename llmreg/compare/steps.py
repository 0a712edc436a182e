"""The first step at which a sample parted from the baseline, and why."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import msgspec

from llmreg.compare.alignment import Match, align_steps, similarity
from llmreg.compare.pairing import Pair
from llmreg.core.text import count, excerpt, quoted
from llmreg.core.transcript import CallOptions, ModelStep
from llmreg.core.types import Record
from llmreg.results.outline import Outline, Outliner, sorted_json
from llmreg.results.record import Report, Sample

What = Literal[
    "model", "system prompt", "parameters", "tools", "history", "input", "reply",
    "arguments", "result", "documents", "problem", "added", "missing", "code",
]  # fmt: skip
SETUP_PARTS: tuple[What, ...] = ("model", "system prompt", "parameters", "tools")

_COMPARED_SAMPLES = 10
_LONGEST_LABEL = 30  # characters; a longer reply is taken for prose, which differs on every call
_LONGEST_QUOTED = 60  # characters; longer texts are shown as a diff, and not in the sentence
_CONTEXT, _LONGEST_KEPT = 60, 1000  # characters of a text around its change, and in all
_LEAST_SIMILARITY = 0.8  # of a prompt and its edited self
_OUTPUT_NAMES: dict[str, What] = {"tool": "result", "retrieval": "documents"}


class Difference(Record):
    what: What
    before: str
    after: str

    @property
    def fits_in_sentence(self) -> bool:
        if self.what in ("model", "history", "added", "missing", "code"):
            return True
        short = all(len(text) <= _LONGEST_QUOTED and text == excerpt(text) for text in (self.before, self.after))
        return short and self.what not in ("system prompt", "tools")


class Parting(Record):
    number: int | None  # counted from 1; None where every step was the same
    text: str
    changes: list[Difference]


class StepDiff(NamedTuple):
    """How one step differs, apart from what it only took over from an earlier reply."""

    match: Match
    changes: list[Difference]

    @property
    def only_replied_otherwise(self) -> bool:
        return [change.what for change in self.changes] == ["reply"]

    @property
    def decided_otherwise(self) -> bool:
        """Whether the reply is another label or calls other tools, and is not just worded anew."""
        for change in self.changes:
            if change.what == "reply":
                old, new = (re.findall(r"\[calls .*", text) for text in (change.before, change.after))
                if old or new:
                    return old != new
                is_label = min(len(change.before), len(change.after)) <= _LONGEST_LABEL
                return is_label and _words(change.before) != _words(change.after)
        return False


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


class StepComparer:
    """Compares the steps of a run's samples with those of its baseline."""

    def __init__(self, current: Report, baseline: Report) -> None:
        self.new, self.old = Outliner(current), Outliner(baseline)
        self._option_changes: dict[tuple[str, str], list[Difference]] = {}

    @cached_property
    def setups_before(self) -> set[tuple[str, str, str, str, str]]:
        return _call_setups(self.old.report)

    @cached_property
    def setups_now(self) -> set[tuple[str, str, str, str, str]]:
        return _call_setups(self.new.report)

    @cached_property
    def _targets_with_calls(self) -> set[tuple[str, str]]:
        return {(suite, target) for suite, target, *_ in self.setups_now}

    def is_new_setup(self, pair: Pair, step: Outline) -> bool:
        """If the baseline has this model, prompt and options for any case, the sample merely took another branch."""
        assert pair.before
        return (pair.before.suite, pair.before.target, *step.setup) not in self.setups_before

    def nearest(self, pair: Pair, before: Sequence[Sample], now: Sample) -> tuple[Sample, list[StepDiff]] | None:
        """The baseline sample whose steps differ least, and how. None where either side's steps are unknown."""
        assert pair.before
        distinct = list({id(sample.steps): sample for sample in before if sample.steps}.values())
        if not distinct or now.error:
            return None
        steps = self.new.full_outline(now)
        if not steps and not self._made_no_call(pair, now):
            return None
        found = []
        for sample in distinct[:_COMPARED_SAMPLES]:
            if earlier := self.old.outline(pair.before, sample):
                diffs = [] if earlier == steps else list(self._diffs(earlier, steps))
                if not diffs and sample.output == now.output:
                    return sample, diffs
                found.append((sample, diffs))
        if len(found) == 1:
            return found[0]
        return min(found, key=lambda each: _distance(each[1]), default=None)

    def _made_no_call(self, pair: Pair, sample: Sample) -> bool:
        """As opposed to calls that were not seen."""
        has_calls = any(isinstance(step, ModelStep) for step in sample.steps)
        is_watched = (pair.now.suite, pair.now.target) in self._targets_with_calls
        return is_watched and not has_calls and sample.replayed_from is None

    def parting(self, pair: Pair, before: Sequence[Sample], now: Sample) -> Parting | None:
        if not (found := self.nearest(pair, before, now)):
            return None
        sample, diffs = found
        if not diffs:
            all_read = not any(isinstance(step, ModelStep) and step.problem for step in now.steps)
            if sample.output == now.output or not all_read:
                return None
            text = "the model calls were the same; the application's own code gave another answer"
            return Parting(None, text, [shortened(Difference("code", sample.output, now.output))])
        cause = self._cause(pair, diffs)
        changes = [shortened(change) for change in cause.changes]
        step = cause.match.now or cause.match.before
        assert step
        clauses = [_clause(change, step) for change in changes]
        if cause.only_replied_otherwise and cause is diffs[0]:
            clauses.insert(0, "the request was the same")
        if cause is not diffs[0]:
            clauses.append(f"before that, step {diffs[0].match.number} gave another reply to the same request")
        return Parting(cause.match.number, f"step {cause.match.number}: {'; '.join(clauses)}", changes)

    def _cause(self, pair: Pair, diffs: list[StepDiff]) -> StepDiff:
        """The first step that differs, unless it may just have been sampled anew and a later one really changed."""
        decision = None
        for diff in diffs:
            if diff.only_replied_otherwise:
                if decision is None and diff.decided_otherwise:
                    decision = diff
                continue
            setup_differs = any(change.what in SETUP_PARTS for change in diff.changes)
            if setup_differs and diff.match.now and not self.is_new_setup(pair, diff.match.now):
                return decision or diffs[0]
            if decision is None or (setup_differs and self.is_same_call(pair, diff.match)):
                return diff
        return decision or diffs[0]

    def is_same_call(self, pair: Pair, match: Match) -> bool:
        """After another decision, tells an edited call from that of another branch."""
        before, now = match.before, match.now
        if not (before and now) or (pair.now.suite, pair.now.target, *before.setup) in self.setups_now:
            return False
        old, new = self.old.prompt(before.preamble), self.new.prompt(now.preamble)
        return old in new or new in old or similarity(old, new) >= _LEAST_SIMILARITY

    def _diffs(self, before: Sequence[Outline], now: Sequence[Outline]) -> Iterator[StepDiff]:
        varied: list[tuple[str, str]] = []  # earlier replies that differ, as they were and are
        for match in align_steps(before, now, self.old, self.new):
            if match.before == match.now:
                continue
            if changes := list(self._changes(match, varied)):
                yield StepDiff(match, changes)
            if match.before and match.now and match.now.kind == "model":
                varied.append((match.before.output.strip(), match.now.output.strip()))

    def _changes(self, match: Match, varied: list[tuple[str, str]]) -> Iterator[Difference]:
        _, before, now = match
        if before is None or now is None:
            yield Difference("added" if now else "missing", _title(before), _title(now))
            return
        if before.name != now.name:
            yield Difference("model", before.name, now.name)
        if before.preamble != now.preamble:
            prompts = self.old.prompt(before.preamble), self.new.prompt(now.preamble)
            yield from _own_change("system prompt", *prompts, varied)
        if before.options != now.options:
            keys = before.options, now.options
            if keys not in self._option_changes:
                self._option_changes[keys] = list(_option_changes(self.old.options(keys[0]), self.new.options(keys[1])))
            yield from self._option_changes[keys]
        if before.history != now.history:
            yield Difference("history", count(before.history, "message"), count(now.history, "message"))
        yield from _own_change("arguments" if now.kind == "tool" else "input", before.input, now.input, varied)
        if before.problem != now.problem:
            yield Difference("problem", before.problem, now.problem)
        elif before.output != now.output:
            yield Difference(_OUTPUT_NAMES.get(now.kind, "reply"), before.output, now.output)


def _call_setups(report: Report) -> set[tuple[str, str, str, str, str]]:
    return {
        (result.suite, result.target, step.model, step.preamble, step.options)
        for result in report.results
        for sample in result.samples
        for step in sample.steps
        if isinstance(step, ModelStep)
    }


def _distance(diffs: list[StepDiff]) -> tuple[int, int, float]:
    changes = [change for diff in diffs for change in diff.changes]
    replies = [change for change in changes if change.what == "reply"]
    wording = sum(1 - similarity(reply.before, reply.after) for reply in replies)
    return len(changes) - len(replies), len(replies), wording


def _own_change(what: What, before: str, after: str, varied: list[tuple[str, str]]) -> Iterator[Difference]:
    """An earlier reply that was passed on is no change of this step, so the old text gets the new reply."""
    if before == after:
        return
    for old_reply, new_reply in varied:
        if old_reply and new_reply in after:
            # Where the application's own words hold the reply too, only one of the places is the reply.
            head, _, tail = before.rpartition(old_reply)
            if after in (before.replace(old_reply, new_reply, 1), head + new_reply + tail):
                return
            if after.count(old_reply) == after.count(new_reply) * new_reply.count(old_reply):
                before = before.replace(old_reply, new_reply)
    if before != after:
        yield Difference(what, before, after)


def _option_changes(before: CallOptions, now: CallOptions) -> Iterator[Difference]:
    """Only the parameters and tools that differ. The order of either is no difference."""
    old, new = (
        {name: value for name, value in own.items() if name not in other or other[name] != value}
        for own, other in ((before.params, now.params), (now.params, before.params))
    )
    if old or new:
        yield Difference("parameters", sorted_json(old), sorted_json(new))
    old_tools, new_tools = ({sorted_json(tool) for tool in side.tools} for side in (before, now))
    if old_tools != new_tools:
        yield Difference("tools", _listed(old_tools - new_tools), _listed(new_tools - old_tools))


def _listed(tools: set[str]) -> str:
    return "\n".join(msgspec.json.format(tool, indent=0) for tool in sorted(tools))


def shortened(change: Difference) -> Difference:
    """Only the part that differs, since thousands of entries may each hold the same long prompt."""
    texts = [change.before, change.after]
    if max(map(len, texts)) <= 2 * _CONTEXT:
        return change
    from rapidfuzz.distance import Postfix, Prefix

    same_start = Prefix.similarity(*texts)
    same_end = Postfix.similarity(*(text[same_start:] for text in texts))
    start, end = max(0, same_start - _CONTEXT), max(0, same_end - _CONTEXT)

    def cut(text: str) -> str:
        part = text[start : len(text) - end][:_LONGEST_KEPT]
        return ("..." if start else "") + part + ("..." if start + len(part) < len(text) else "")

    return Difference(change.what, cut(change.before), cut(change.after))


def _title(step: Outline | None) -> str:
    if step is None:
        return ""
    if step.kind == "retrieval":
        return "a retrieval"
    return f"a call to {'the tool ' if step.kind == 'tool' else ''}{excerpt(step.name, _LONGEST_QUOTED)}"


def _clause(change: Difference, step: Outline) -> str:
    if change.what == "added":
        return f"{change.after} was added"
    if change.what == "missing":
        return f"{change.before} is missing"
    if change.what == "problem":
        if change.after:
            return f"{_title(step)} had a problem: {excerpt(change.after)}"
        return f"{_title(step)} no longer has a problem"
    subject = f"the {change.what}"
    if step.kind == "tool":
        subject += f" of the tool {excerpt(step.name, _LONGEST_QUOTED)}"
    if not change.fits_in_sentence:
        return f"{subject} changed"
    if change.what in ("model", "history", "parameters", "arguments"):
        return f"{subject} went from {change.before} to {change.after}"
    return f"{subject} went from {quoted(change.before)} to {quoted(change.after)}"
