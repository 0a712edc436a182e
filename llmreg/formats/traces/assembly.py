"""Joining the spans of one trace into a transcript."""

from collections.abc import Iterator
from typing import NamedTuple

from llmreg.core.errors import SampleError
from llmreg.core.messages import CUT_OFF, INSTRUCTING_ROLES, Message, ToolResult, ToolUse
from llmreg.core.text import to_json
from llmreg.core.transcript import ModelStep, RetrievalStep, Step, Transcript, tool_steps
from llmreg.formats.traces import payloads
from llmreg.formats.traces.failures import lasting_failure
from llmreg.formats.traces.span import Span, Trace, ancestors


class _Call(NamedTuple):
    span: Span
    sent: list[Message]
    said: list[Message]  # nothing, if it failed


def assemble(trace_id: str, spans: list[Span]) -> Trace:
    """The spans may come in any order, and more than once."""
    by_id = {span.id: span for span in sorted(spans, key=lambda span: (span.start or 0, span.end or 0))}
    problem = lasting_failure(by_id)
    try:
        assembly = _Assembly(by_id)
        transcript = assembly.transcript()
    except SampleError as error:
        return Trace(trace_id, problem=problem or str(error))
    context = payloads.context_of(assembly.outer) if assembly.outer else ""
    return Trace(trace_id, transcript, problem or lack_of_answer(transcript), context)


def lack_of_answer(transcript: Transcript) -> str:
    """An empty answer cannot be told from one that was not recorded, and would pass every ban."""
    if transcript.output.strip() or transcript.stop in CUT_OFF:
        return ""
    if transcript.messages and transcript.messages[-1].role != "user" and transcript.tool_calls:
        return "it has tool calls but no answer"
    return "its answer is empty, or was not recorded"


class _Assembly:
    def __init__(self, spans: dict[str, Span]) -> None:
        self._spans = spans
        self._calls = [
            _Call(span, payloads.sent_to_model(span), [] if span.error else payloads.said_by_model(span))
            for span in self._of_kind("model")
        ]
        # A model that a tool calls is not speaking to the user.
        direct = [call for call in self._calls if all(each.kind != "tool" for each in ancestors(call.span, spans))]
        self._own_calls = direct or self._calls
        self.outer = self._outer_span(self._own_calls[-1].span if self._own_calls else None)

    def _of_kind(self, kind: str) -> list[Span]:
        return [span for span in self._spans.values() if span.kind == kind]

    def transcript(self) -> Transcript:
        own, outer = self._own_calls, self.outer
        returned = []
        if outer and outer.output is not None:
            returned = payloads.said_by_application(outer, [message for call in own for message in call.said])
        answering = [call for call in own if call.said and returned and call.said[-1].content == returned[-1].content]
        main = next(reversed(answering or own), None)

        history, turn = _split_after_question([*main.sent, *main.said] if main else returned)
        history = self._as_the_user_asked(history, outer)
        if not history and not turn:
            raise SampleError(payloads.NOT_RECORDED)
        if main and returned and not answering:  # the application changed what its model said
            final = turn.pop() if turn and turn[-1].role == "assistant" and not turn[-1].tool_calls else None
            if final and final.stop in CUT_OFF:
                returned[-1].stop = final.stop
            turn.append(returned[-1])
        answer = turn.pop() if turn and turn[-1].role == "assistant" and not turn[-1].tool_calls else None
        turn += self._other_calls(turn)
        turn += self._tools_that_ran(turn)
        preamble = tuple(each for each in history if each.role in INSTRUCTING_ROLES)
        messages = [each for each in history if each not in preamble] + turn + ([answer] if answer else [])

        transcript = Transcript(answer.content if answer else "", messages, preamble)
        if last := answer or (main.said[-1] if main and main.said else None):
            transcript.stop, transcript.reasoning = last.stop, last.reasoning
        transcript.steps = self._steps(messages)
        transcript.shows_tool_calls = bool(main or transcript.tool_calls or len(returned) > 1)
        transcript.tools = payloads.tools_offered(main.span) if main else None
        self._time(transcript, main)
        return transcript

    def _outer_span(self, last_call: Span | None) -> Span | None:
        """The span of the application's own function, which has what the user sent and saw."""
        if last_call:
            candidates = ancestors(last_call, self._spans)
        else:
            candidates = [span for span in self._spans.values() if span.parent not in self._spans]
        candidates = [span for span in candidates if span.kind == "other"]
        # An inner chain's result is a step on the way, unless the spans round it record nothing at all.
        return next((span for span in candidates if span.input is not None or span.output is not None), None)

    def _as_the_user_asked(self, history: list[Message], outer: Span | None) -> list[Message]:
        """A model may have been sent the question inside a longer prompt."""
        asked = payloads.asked_of_application(outer) if outer else ""
        if isinstance(asked, list):
            chat, _ = _split_after_question(asked)
            instructions = [each for each in history if each.role in INSTRUCTING_ROLES and each not in chat]
            return instructions + chat if chat else history
        prompts = (message.content for call in self._calls for message in call.sent)
        if asked and (not history or any(asked in prompt for prompt in prompts)):
            return history if history and history[-1].content == asked else [*history[:-1], Message.of("user", asked)]
        return history

    def _other_calls(self, turn: list[Message]) -> Iterator[Message]:
        """Tool calls that the last model call was not reminded of, such as those of another agent."""
        seen = {_identity(use) for message in turn for use in message.tool_calls}
        for index, call in enumerate(self._calls):
            for use in (use for message in call.said for use in message.tool_calls if _identity(use) not in seen):
                seen.add(_identity(use))
                yield Message("assistant", (use,))
                later = (part for each in self._calls[index + 1 :] for message in each.sent for part in message.parts)
                if result := next((p for p in later if isinstance(p, ToolResult) and p.id and p.id == use.id), None):
                    yield Message("tool", (result,))

    def _tools_that_ran(self, turn: list[Message]) -> list[Message]:
        """The calls and results that only the tools' own spans show."""
        unmatched, added = tool_steps(turn), []
        for span in self._of_kind("tool"):
            use, result = payloads.call_of_tool(span), span.error or payloads.result_of_tool(span)
            namesakes = [step for step in unmatched if step.name == use.name]
            alike = [step for step in namesakes if (step.id == use.id if use.id else step.args == use.args)]
            if step := next(iter(alike or namesakes), None):
                unmatched.remove(step)
            else:
                added.append(Message("assistant", (use,)))
            if result is not None and not (step and step.result is not None):
                added.append(Message("tool", (ToolResult(result, (step or use).id, use.name, bool(span.error)),)))
        return added

    def _steps(self, messages: list[Message]) -> list[Step]:
        asked = len(_split_after_question(messages)[0])
        steps: list[Step] = []
        for span in self._of_kind("retrieval"):
            if (documents := payloads.documents_of(span)) is not None:
                steps.append(RetrievalStep(documents, payloads.query_of(span), asked, latency=span.latency))
        previous: list[Message] = []
        parent, at = None, asked
        for span, sent, said in self._calls:
            output = said[-1] if said else Message("assistant", ())
            places = (n for n, each in enumerate(messages[at:], at + 1) if _gist(each) == _gist(output))
            at = next(places, at)
            step = ModelStep(span.model, sent, output, at=at, latency=span.latency, problem=span.error or None)
            step.tokens_in, step.tokens_out = _count(span.tokens_in), _count(span.tokens_out)
            if previous and list(map(_gist, sent[: len(previous)])) == list(map(_gist, previous)):
                step.parent, step.input = parent, sent[len(previous) :]
            previous, parent = [*sent, output], len(steps)
            steps.append(step)
        return _in_order([*steps, *tool_steps(messages)])

    def _time(self, transcript: Transcript, main: _Call | None) -> None:
        starts = [span.start for span in self._spans.values() if span.start]
        ends = [span.end for span in self._spans.values() if span.end]
        if starts and ends:
            transcript.latency = round(max(ends) - min(starts), 6)
        if starts and main and main.span.first_token:
            transcript.first_token = round(main.span.first_token - min(starts), 6)


def _in_order(steps: list[Step]) -> list[Step]:
    order = sorted(range(len(steps)), key=lambda index: steps[index].at)
    places = {index: place for place, index in enumerate(order)}
    for step in steps:
        if step.parent is not None:
            step.parent = places[step.parent]
    return [steps[index] for index in order]


def _split_after_question(messages: list[Message]) -> tuple[list[Message], list[Message]]:
    """Up to the user's last message, and what came after it. A prompt may also be instructions alone."""
    places = [place for place, each in enumerate(messages, 1) if each.role == "user"]
    places = places or [place for place, each in enumerate(messages, 1) if each.role in INSTRUCTING_ROLES]
    end = max(places, default=0)
    return messages[:end], messages[end:]


def _identity(use: ToolUse) -> tuple[str, str, str]:
    return use.id, use.name, to_json(use.args)


def _gist(message: Message) -> tuple[str, str, list[str]]:
    return message.role, message.content, [use.name for use in message.tool_calls]


def _count(tokens: object) -> int | None:
    return tokens if isinstance(tokens, int) else None
