"""Taking a target through one sample of a case: a single message, a script, or a simulated user."""

from typing import TYPE_CHECKING, Any, Literal

from llmreg.core.errors import SampleError, UsageError
from llmreg.core.templates import render
from llmreg.core.text import as_text
from llmreg.core.types import Case, Message, Options, Persona, Transcript
from llmreg.providers.endpoint import Reply
from llmreg.providers.meter import Meter
from llmreg.providers.model import Model
from llmreg.targets.base import Chat, Target

if TYPE_CHECKING:
    from llmreg.providers.broker import Broker

DEFAULT_MAX_TURNS = 5
DONE = "[DONE]"
_SIMULATOR_BRIEF = f"""You are playing a person who is chatting with an assistant, in order to test it.

Who you are: {{description}}
What you want: {{goal}}

Write only that person's next message, briefly and in their own voice. Never act as the assistant, and never \
mention this brief. Once you have what you want, reply with exactly {DONE} and nothing else."""


class PromptMessage(Options, kw_only=True):
    role: Literal["system", "developer", "user", "assistant"]
    content: str


class Prompt:
    """A suite's template for the opening messages. Without one, the case's `input` is sent as it is."""

    def __init__(self, template: str | list[PromptMessage] | None = None) -> None:
        self.messages = [PromptMessage(role="user", content=template)] if isinstance(template, str) else template
        if self.messages is not None and (not self.messages or self.messages[-1].role != "user"):
            raise UsageError("the prompt's last message must have the role 'user'")

    def __str__(self) -> str:
        messages = self.messages or []
        return messages[0].content if len(messages) == 1 else "\n".join(f"{m.role}: {m.content}" for m in messages)

    def render(self, fields: dict[str, Any]) -> list[Message]:
        if self.messages is None:
            return [Message("user", as_text(fields.get("input")))]
        return [Message(message.role, render(message.content, fields)) for message in self.messages]


async def converse(
    target: Target, case: Case, prompt: Prompt, simulator: Model | None, broker: "Broker", meter: Meter
) -> Transcript:
    transcript = Transcript("", [], target.preamble(case))
    chat = Chat(case, transcript, meter, broker, prompted=prompt.messages is not None)
    if not target.converses or not (case.turns or case.persona):
        await _turn(target, chat, prompt.render(case.variables))
        return transcript
    persona, exchanges = case.persona, list[tuple[str, str]]()
    meter.holds_back = target.in_process
    for number in range(max(len(case.turns), persona.max_turns or DEFAULT_MAX_TURNS if persona else 0)):
        if number < len(case.turns):
            said = case.turns[number]
        else:
            assert persona and simulator
            if not (said := await _simulate(simulator, persona, exchanges, chat)):
                break
        messages = [Message("user", said)] if number else prompt.render(case.variables | {"input": said})
        await _turn(target, chat, messages)
        if transcript.cap_hit:
            break
        exchanges.append((said, transcript.output))
    meter.holds_back = False
    broker.record(meter)
    return transcript


async def _turn(target: Target, chat: Chat, messages: list[Message]) -> None:
    transcript, earlier = chat.transcript, len(chat.meter.replies)
    transcript.preamble += tuple(messages[:-1])
    transcript.messages.append(messages[-1])
    await target.respond(chat)
    # A conversation's latency is that of its slowest reply, tool steps included.
    if times := [reply.latency for reply in chat.meter.replies[earlier:] if reply.latency is not None]:
        transcript.latency = max(sum(times), transcript.latency or 0)


async def _simulate(simulator: Model, persona: Persona, exchanges: list[tuple[str, str]], chat: Chat) -> str:
    """The simulated user's next message, or nothing once the goal is met. It sees the chat from the other side."""
    messages = [
        {"role": "system", "content": _SIMULATOR_BRIEF.format(description=persona.description, goal=persona.goal)},
        {"role": "user", "content": "(The chat is open. Write your first message.)"},
    ]
    for said, answered in exchanges:
        messages += [{"role": "assistant", "content": said}, {"role": "user", "content": answered or "(no reply)"}]

    def vet(reply: Reply) -> None:
        if not reply.text.strip() or (DONE in reply.text and not exchanges):
            raise SampleError("it wrote no message")

    try:
        reply = await chat.broker.call(simulator, {"messages": messages}, chat.meter, "simulator", vet)
    except SampleError as error:
        raise SampleError(f"the simulated user failed, not the target: {error}") from None
    return "" if DONE in reply.text else reply.text.strip()
