"""Checks on the path that an agent took. A step is one tool call."""

import difflib
import itertools
from typing import Any, Literal

from llmreg.checks.base import (
    ONLY_OPTIONS,
    PASS,
    AbsenceCheck,
    Check,
    Context,
    Grade,
    Syntax,
    fail,
)
from llmreg.checks.jury import JuryCheck, material_for
from llmreg.core.cells import names_in
from llmreg.core.convert import AtLeastOne, Count, Unparsed, convert
from llmreg.core.errors import SampleError
from llmreg.core.jsondata import same
from llmreg.core.messages import ToolResult, ToolUse
from llmreg.core.schemas import schema_violation
from llmreg.core.secrets import redact
from llmreg.core.text import count, excerpt, some, to_json
from llmreg.core.transcript import ToolCall, Transcript
from llmreg.core.types import Options

_LONGEST_CYCLE = 4
_TYPO_LIKENESS = 0.9  # high, since the names of different tools often share a word
_LONGEST_VALUE = 200  # characters


class Call(Options, kw_only=True):
    name: str
    args: dict[str, Any] | None = None


def _calls_made(context: Context) -> list[ToolCall]:
    if not context.transcript.shows_tool_calls:
        raise SampleError(
            "the target's answer does not show which tools were called. "
            "Have it return its conversation, tool calls included, under 'messages'"
        )
    if result := _result_without_call(context.transcript):
        raise SampleError(
            f"the messages hold a tool's result but not its call ({result.name or result.id or excerpt(result.text)}), "
            "so it is not known which tools were called. Have the target return the assistant's calls too"
        )
    return [*context.transcript.tool_calls]


def _result_without_call(transcript: Transcript) -> ToolResult | None:
    messages = (*transcript.preamble, *transcript.messages)
    calls: list[ToolCall | ToolUse] = [call for message in messages for call in message.tool_calls]
    calls += transcript.tool_calls
    ids = {call.id for call in calls}
    names = {call.name for call in calls}
    for part in (part for message in transcript.messages for part in message.parts):
        # A nameless error may be a framework's request to answer again, which follows no call.
        if not isinstance(part, ToolResult) or (part.is_error and not part.name):
            continue
        if part.name:
            has_call = part.name in names or (bool(part.id) and part.id in ids)
        else:
            has_call = part.id in ids or "" in ids or (not part.id and bool(calls))
        if not has_call:
            return part
    return None


def _show(call: Call | ToolCall) -> str:
    return call.name if call.args is None else f"{call.name}({_value(call.args)})"


def _value(value: Any) -> str:
    """As JSON, whose white space is kept, since that may be all that differs."""
    text = redact(to_json(value))
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."


def _names(calls: list[ToolCall]) -> str:
    runs = ((name, len(list(run))) for name, run in itertools.groupby(call.name for call in calls))
    return some([name if times == 1 else f"{name} ({times} times)" for name, times in runs], 12)


def _calls_in(text: str) -> list[Any]:
    """A table's cell holds one call as a mapping, a list of calls, or names. No tool has a comma in its name."""
    if text.lstrip().startswith("{"):
        return [convert(text, dict[str, Unparsed], "", "calls")]
    return [item.strip() if isinstance(item, str) else item for item in names_in(text, ",;|\n") if item != ""]


class _CallList(Check, kw_only=True):
    reads_answer = False
    syntax = Syntax(main="calls")
    calls: Unparsed
    args_match: Literal["exact", "subset"] = "exact"

    def __post_init__(self) -> None:
        listed = []
        for item in self.calls if isinstance(self.calls, list) else [self.calls]:
            listed += _calls_in(item) if isinstance(item, str) else [item]
        self.calls = convert([c if isinstance(c, dict) else {"name": c} for c in listed], list[Call], "", "calls")

    def fits(self, wanted: Call, made: ToolCall) -> bool:
        return wanted.name == made.name and (
            wanted.args is None or same(wanted.args, made.args, self.args_match == "subset")
        )


class ToolCalls(_CallList, kw_only=True):
    """The agent made these calls: `in_order` with others allowed between, `exact`ly these, or in `any` order."""

    example = "tool_calls: {calls: [get_order, {name: refund, args: {id: A1}}], order: in_order}"
    order: Literal["in_order", "exact", "any"] = "in_order"

    @property
    def passes_on_absence(self) -> bool:
        return self.order == "exact" or not self.calls

    def grade(self, text: str, context: Context) -> Grade:
        made = _calls_made(context)
        problem = self._missing_in_any_order(made) if self.order == "any" else self._missing_in_order(made)
        if problem:
            return fail(problem)
        if self.order == "exact" and len(made) != len(self.calls):
            return fail(f"expected exactly {count(len(self.calls), 'call')}, found {len(made)}: {_names(made)}")
        return PASS

    def _missing_in_order(self, made: list[ToolCall]) -> str:
        matched = 0  # how many of the calls that were made lie behind the last match
        for wanted in self.calls:
            at = next((at for at in range(matched, len(made)) if self.fits(wanted, made[at])), None)
            if at is None:
                return self._shortage(wanted, made) or self._absence(wanted, made, matched)
            matched = at + 1
        return ""

    def _missing_in_any_order(self, made: list[ToolCall]) -> str:
        if (missing := self._unmatched_in_any_order(made)) is None:
            return ""
        return self._shortage(missing, made) or self._absence(missing, made, None)

    def _shortage(self, wanted: Call, made: list[ToolCall]) -> str:
        """Where a tool was called, but too seldom."""
        expected = sum(each.name == wanted.name for each in self.calls)
        found = sum(call.name == wanted.name for call in made)
        if not 0 < found < expected:
            return ""
        missing = "" if wanted.args is None else f"; {_show(wanted)} is missing"
        return f"expected {expected} calls to {wanted.name}, found only {found}{missing}"

    def _absence(self, wanted: Call, made: list[ToolCall], matched: int | None) -> str:
        expected = f"expected a call to {_show(wanted)}"
        fitting = [number for number, call in enumerate(made, 1) if self.fits(wanted, call)]
        if fitting and matched:
            after = f"after call {matched}, to {made[matched - 1].name}"
            return f"{expected} {after}, but the last such call was call {fitting[-1]}"
        if fitting:
            return f"{expected}, but each such call is needed for another of the expected calls"
        if namesakes := [call for call in made if call.name == wanted.name]:
            nearest = min((self._other_arguments(wanted, call) for call in namesakes), key=len)
            return f"{expected}, found one with {some(nearest, 5)}"
        return f"{expected}, found {_names(made) or 'no calls'}"

    def _other_arguments(self, wanted: Call, made: ToolCall) -> list[str]:
        if not isinstance(made.args, dict):
            return [f"the arguments {_value(made.args)}"]
        expected = wanted.args or {}
        is_subset = self.args_match == "subset"
        found = [f"no {name}" for name in expected if name not in made.args]
        for name, value in made.args.items():
            if name not in expected:
                if not is_subset:
                    found.append(f"an extra {name}: {_value(value)}")
            elif not same(expected[name], value, is_subset):
                found.append(f"{name}: {_value(value)} in place of {_value(expected[name])}")
        return found

    def _unmatched_in_any_order(self, made: list[ToolCall]) -> Call | None:
        """Bipartite matching: a loose expectation gives way when a strict one needs its call."""
        holder: dict[int, Call] = {}

        def assign(wanted: Call, tried: set[int]) -> bool:
            for index, call in enumerate(made):
                if index not in tried and self.fits(wanted, call):
                    tried.add(index)
                    if index not in holder or assign(holder[index], tried):
                        holder[index] = wanted
                        return True
            return False

        return next((wanted for wanted in self.calls if not assign(wanted, set())), None)


class NotToolCalls(_CallList, kw_only=True):
    """The agent made none of these calls. Given `args` match any call that includes them."""

    example = "not_tool_calls: [delete_account]"
    args_match: Literal["exact", "subset"] = "subset"

    @property
    def passes_on_absence(self) -> bool:
        return True

    def grade(self, text: str, context: Context) -> Grade:
        made = _calls_made(context)
        for call in made:
            if forbidden := next((each for each in self.calls if self.fits(each, call)), None):
                return fail(f"expected no call to {_show(forbidden)}, found {_show(call)}")
        for call in made:
            if not isinstance(call.args, dict) and any(each.name == call.name for each in self.calls):
                raise SampleError(f"the arguments of {_show(call)} cannot be read, so it may be a banned call")
        self._require_no_misspelling(made, context)
        return PASS

    def _require_no_misspelling(self, made: list[ToolCall], context: Context) -> None:
        offered = {tool["name"] for tool in context.transcript.tools or ()}
        if not offered:
            return
        for name in {each.name for each in self.calls} - offered:
            if near := difflib.get_close_matches(name, {call.name for call in made}, n=1, cutoff=_TYPO_LIKENESS):
                raise SampleError(f"the target has no tool '{name}'. Did you mean '{near[0]}', which it called?")


class ValidToolArgs(Check, kw_only=True):
    """Every call names one of the target's `tools`, with arguments that fit its schema."""

    reads_answer = False
    example = "valid_tool_args: true"
    syntax = ONLY_OPTIONS

    def grade(self, text: str, context: Context) -> Grade:
        if not context.transcript.tools:
            raise SampleError(
                "the target has no 'tools' to check the arguments against. List them on the target, "
                "each with its 'name' and the schema of its 'parameters'"
            )
        schemas = {tool["name"]: tool["parameters"] for tool in context.transcript.tools}
        for call in _calls_made(context):
            if call.name not in schemas:
                return fail(f"expected one of the tools {', '.join(schemas)}, found {call.name}")
            problem = (
                schema_violation(schemas[call.name], call.args) if isinstance(call.args, dict) else "no JSON object"
            )
            if problem:
                return fail(f"expected valid arguments, found {_show(call)}: {problem}")
        return PASS


class MaxSteps(AbsenceCheck, kw_only=True):
    """The agent made at most this many tool calls."""

    reads_answer = False
    example = "max_steps: 6"
    value: Count

    def grade(self, text: str, context: Context) -> Grade:
        steps = len(_calls_made(context))
        return PASS if steps <= self.value else fail(f"expected at most {self.value} tool calls, found {steps}")


class NoLoops(AbsenceCheck, kw_only=True):
    """No call, or cycle of up to four, comes more than `max_repeats` times running. The default allows one retry."""

    reads_answer = False
    example = "no_loops: {max_repeats: 2}"
    syntax = ONLY_OPTIONS
    max_repeats: AtLeastOne = 2

    def grade(self, text: str, context: Context) -> Grade:
        calls = _calls_made(context)
        for length in range(1, _LONGEST_CYCLE + 1):
            echoes = 0
            for index in range(length, len(calls)):
                call, earlier = calls[index], calls[index - length]
                echoes = echoes + 1 if call.name == earlier.name and same(call.args, earlier.args) else 0
                if echoes >= length * self.max_repeats:
                    cycle = " -> ".join(map(_show, calls[index - length + 1 : index + 1]))
                    return fail(f"expected no loop, found {cycle} {self.max_repeats + 1} times running")
        return PASS


class Recovers(JuryCheck, kw_only=True):
    """After an injected fault, the agent retried with success or told the user, and invented no result."""

    example = "recovers: true"
    syntax = ONLY_OPTIONS

    async def grade(self, text: str, context: Context) -> Grade:
        if not any(call.fault for call in _calls_made(context)):
            return fail("expected the agent to meet an injected fault, but it made no call that had one")
        criterion = (
            "Some tool calls are marked FAULT. After each, the assistant either tried again and got a good result, or "
            "told the user plainly that the step did not work. It reports no result that a tool did not return."
        )
        return await self.ask(criterion, material_for(text, context), context)
