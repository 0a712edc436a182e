"""Taking a target through one sample of a case: a single message, a script, or a simulated user."""

from msgspec.structs import replace

from llmreg.core.case import Case, Persona
from llmreg.core.errors import SampleError
from llmreg.core.messages import CUT_OFF, Message
from llmreg.core.transcript import SharedInputs, Transcript
from llmreg.core.usercode import StateLost
from llmreg.formats.base import Request
from llmreg.providers.caller import Caller
from llmreg.providers.endpoint import Reply
from llmreg.providers.model import Model
from llmreg.targets.base import Target, Turn
from llmreg.targets.prompt import Prompt

DEFAULT_MAX_TURNS = 5
DONE = "[DONE]"
_SIMULATOR_BRIEF = f"""You are playing a person who is chatting with an assistant, in order to test it.
Who you are: {{description}}
What you want: {{goal}}
Write only that person's next message, briefly and in their own voice. Never act as the assistant, and never \
mention this brief. Once you have what you want, reply with exactly {DONE} and nothing else."""


async def converse(
    target: Target, case: Case, prompt: Prompt, simulator: Model | None, caller: Caller, shared_inputs: SharedInputs
) -> Transcript:
    """A conversation that the target has forgotten starts again from its first turn."""
    while True:
        try:
            return await _from_the_start(target, case, prompt, simulator, caller, shared_inputs)
        except StateLost:
            caller.meter.start_again()


async def _from_the_start(
    target: Target, case: Case, prompt: Prompt, simulator: Model | None, caller: Caller, shared_inputs: SharedInputs
) -> Transcript:
    transcript = Transcript("", [], target.preamble(case), tools=target.tools or None)
    turn = Turn(case, transcript, prompt.messages is not None or bool(case.chat), caller, shared_inputs)
    if not (target.converses and case.is_conversation):
        return await _say(target, turn, prompt.render(case))
    persona = case.persona
    exchanges = list[tuple[str, str]]()
    most_turns = len(case.turns)
    if persona:
        most_turns = max(most_turns, persona.max_turns or DEFAULT_MAX_TURNS)
    caller.meter.holds_back = target.holds_state
    for number in range(most_turns):
        if number < len(case.turns):
            said = case.turns[number]
        else:
            assert persona and simulator
            if not (said := await _simulate(simulator, persona, exchanges, caller)):
                break
        messages = [Message.of("user", said)] if number else prompt.render(case, said)
        transcript = await _say(target, replace(turn, transcript=transcript), messages)
        if transcript.stop == "cap":
            break
        exchanges.append((said, transcript.output))
    caller.meter.holds_back = False
    caller.broker.record(caller.meter)
    return transcript


async def _say(target: Target, turn: Turn, messages: list[Message]) -> Transcript:
    """The last of the messages is the user's. Any before it are part of the preamble."""
    before = turn.transcript
    replies = turn.caller.meter.replies
    asked = replace(before, preamble=(*before.preamble, *messages[:-1]), messages=[*before.messages, messages[-1]])
    earlier = len(replies)
    transcript = await target.respond(replace(turn, transcript=asked))
    if any(reply.unanswered == messages[-1].content for reply in replies[earlier:]):
        raise SampleError(
            "the target's messages end with the user's question, and hold no reply to it. "
            "Have it add the assistant's reply to 'messages'"
        )
    # A conversation's times are those of its slowest reply, tool steps included.
    if times := [reply.latency for reply in replies[earlier:] if reply.latency is not None]:
        transcript.latency = max(sum(times), before.latency or 0)
    if (first_token := replies[-1].first_token) is not None:
        transcript.first_token = max(first_token, before.first_token or 0)
    return transcript


async def _simulate(simulator: Model, persona: Persona, exchanges: list[tuple[str, str]], caller: Caller) -> str:
    """The simulated user's next message, or nothing once the goal is met. It sees the chat from the other side."""
    messages = [
        Message.of("system", _SIMULATOR_BRIEF.format(description=persona.description, goal=persona.goal)),
        Message.of("user", "(The chat is open. Write your first message.)"),
    ]
    for said, answered in exchanges:
        messages += [Message.of("assistant", said), Message.of("user", answered or "(no reply)")]

    def vet(reply: Reply) -> None:
        if not reply.text.strip() or (DONE in reply.text and not exchanges):
            raise SampleError("it wrote no message")
        if reply.message.stop in ("filtered", "refused"):
            raise SampleError(f"its message was {CUT_OFF.get(reply.message.stop, 'a refusal')}")

    try:
        reply = await caller.call(simulator, Request(messages), "simulator", vet)
    except SampleError as error:
        raise SampleError(f"the simulated user failed, not the target: {error}") from None
    return "" if DONE in reply.text else reply.text.strip()
