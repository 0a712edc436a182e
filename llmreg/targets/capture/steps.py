"""Turning an application's captured calls into the steps of its transcript."""

from collections.abc import Sequence
from typing import TypeVar

from msgspec.structs import replace

from llmreg.core.jsondata import same
from llmreg.core.messages import Message, Reasoning, Text, ToolResult, ToolUse, inserted_before_answer
from llmreg.core.text import shared_length
from llmreg.core.transcript import ModelStep, SharedInputs, Step, ToolStep, Transcript, tool_steps
from llmreg.providers.reply import CapturedCall, Reply
from llmreg.targets.base import Turn
from llmreg.targets.replies import hid_no_tool_calls, with_reply

Call = TypeVar("Call", ToolUse, ToolStep)


def with_captured_calls(turn: Turn, reply: Reply) -> Transcript:
    """The turn's transcript with the reply, whose calls become steps."""
    before = turn.transcript
    calls = reply.calls or []
    history = _with_tool_calls(reply.history or [], calls)
    transcript = with_reply(before, replace(reply, history=history), whole=not turn.case.is_conversation)
    transcript.shows_tool_calls = hid_no_tool_calls(before) and (reply.saw_every_call or reply.history is not None)
    at = len(transcript.messages)
    transcript.steps = _with_model_steps(transcript.steps, len(before.steps), calls, at, turn.shared_inputs)
    for step in transcript.steps[len(before.steps) :]:
        if isinstance(step, ModelStep):
            step.replayed |= reply.replayed
    return transcript


def _with_tool_calls(shown: list[Message], calls: Sequence[CapturedCall]) -> list[Message]:
    """Add the tool calls that the models asked for and that the application's own messages leave out."""
    last_question = max((n for n, message in enumerate(shown) if message.role == "user"), default=0)
    reported = [use for message in shown[last_question:] for use in message.tool_calls]
    added = []
    for number, call in enumerate(calls):
        output = call.step.output
        missing = [use for use in output.tool_calls if not _take_twin(use, reported)]
        if missing:
            added.append(Message("assistant", tuple(missing)))
            if results := _results(missing, output, calls[number + 1 :]):
                added.append(Message("tool", results))
    return inserted_before_answer(shown, added)


def _take_twin(use: ToolUse, others: list[Call]) -> Call | None:
    for index, other in enumerate(others):
        if other.name == use.name and ((use.id and other.id == use.id) or same(other.args, use.args)):
            return others.pop(index)
    return None


def _results(uses: list[ToolUse], output: Message, later: Sequence[CapturedCall]) -> tuple[ToolResult, ...]:
    """A result is in the reply itself if the provider ran the tool, and else in a later request."""
    places = [[output], *(call.step.input for call in later)]
    results = []
    for use in uses:
        found = (text for messages in places if (text := _result_in(messages, use)) is not None)
        if (text := next(found, None)) is not None:
            results.append(ToolResult(text, use.id, use.name))
    return tuple(results)


def _result_in(messages: list[Message], use: ToolUse) -> str | None:
    """By the call's id, or by its name and arguments where the framework made up an id of its own."""
    for message in reversed(messages):
        for part in message.parts:
            if isinstance(part, ToolResult) and use.id and part.id == use.id:
                return part.text
    twins = (step for step in reversed(tool_steps(messages)) if step.name == use.name and same(step.args, use.args))
    return next((step.result for step in twins), None)


def _with_model_steps(
    steps: list[Step], start: int, calls: Sequence[CapturedCall], at: int, shared_inputs: SharedInputs
) -> list[Step]:
    """Put each call before the tool steps that it asked for. Steps from `start` on are this turn's."""
    tools = [step for step in steps[start:] if isinstance(step, ToolStep)]
    merged = [*steps[:start], *(step for step in steps[start:] if not isinstance(step, ToolStep))]
    threads = _threads(merged)
    for call in calls:
        step = replace(call.step, at=at)
        step.preamble = shared_inputs.add_preamble(call.preamble)
        step.options = shared_inputs.add_options(call.options)
        thread = [*map(_gist, step.input)]
        _link(step, thread, threads)
        number = len(merged)
        merged.append(step)
        threads[number] = [*thread, _gist(step.output)]
        for use in step.output.tool_calls:
            if twin := _take_twin(use, tools):
                twin.parent = number
                step.at = min(step.at, twin.at)
                merged.append(twin)
    return [*merged, *tools]


def _gist(message: Message) -> object:
    """What stays the same when a framework sends a message back to the model."""
    others = [
        (part.name, part.args) if isinstance(part, ToolUse) else part
        for part in message.parts
        if not isinstance(part, Text | Reasoning)
    ]
    return message.role, message.content, others


def _threads(steps: list[Step]) -> dict[int, list[object]]:
    """For each model step, all that it sent and got back."""
    threads: dict[int, list[object]] = {}
    for number, step in enumerate(steps):
        if isinstance(step, ModelStep):
            inherited = [] if step.parent is None else threads[step.parent][: step.kept]
            threads[number] = [*inherited, *map(_gist, (*step.input, step.output))]
    return threads


def _link(step: ModelStep, thread: list[object], threads: dict[int, list[object]]) -> None:
    """Make it the child of the latest step that shares the most with it, and drop what they share from its input."""
    most = 1  # two calls that only open with the same question do not follow from each other
    for number, earlier in threads.items():
        shared = shared_length(earlier, thread)
        if shared > 1 and shared >= most:
            most = shared
            step.parent = number
            step.kept = None if shared == len(earlier) else shared
    if step.parent is not None:
        step.input = step.input[most:]
