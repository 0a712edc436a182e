"""Adding the reply of an application, or a recorded one, to a transcript."""

from msgspec.structs import replace

from llmreg.core.messages import INSTRUCTING_ROLES, Message
from llmreg.core.transcript import RetrievalStep, Transcript, tool_steps
from llmreg.providers.endpoint import Reply


def with_reply(before: Transcript, reply: Reply, whole: bool) -> Transcript:
    """With `whole`, the reply's own messages may be the entire conversation, and not only its latest turn."""
    answer = reply.message
    shown = reply.history or []
    preamble = before.preamble
    earlier = before.messages
    added = [message for message in shown if message.role not in INSTRUCTING_ROLES]
    user_turns = [index for index, message in enumerate(added) if message.role == "user"]
    if whole and user_turns:
        preamble += tuple(message for message in shown if message.role in INSTRUCTING_ROLES and message not in preamble)
        earlier = []
        added = _without_echoed_preamble(added, before.preamble)
    elif user_turns:
        added = _after_question(added, user_turns, before.messages)
    added = _ending_with(added, answer)
    steps = [*before.steps, *tool_steps(added, after=len(earlier))]
    if reply.retrieved is not None:
        latest_question = max(n for n, message in enumerate([*earlier, *added], 1) if message.role == "user")
        steps.insert(len(before.steps), RetrievalStep(reply.retrieved, at=latest_question))
    return replace(
        before,
        output=answer.content,
        messages=[*earlier, *added],
        preamble=preamble,
        steps=steps,
        stop=answer.stop,
        only_retrieved=reply.only_retrieved,
        cap_hit=reply.cap_hit,
        reasoning=answer.reasoning,
        shows_tool_calls=reply.history is not None and hid_no_tool_calls(before),
    )


def hid_no_tool_calls(transcript: Transcript) -> bool:
    """Whether every reply so far showed its tool calls. One turn's messages do not speak for another's."""
    return transcript.shows_tool_calls or not any(message.role == "assistant" for message in transcript.messages)


def _after_question(shown: list[Message], user_turns: list[int], earlier: list[Message]) -> list[Message]:
    """This turn's part of a conversation. A later message in the user's role is the application's own prompting."""
    questions = [message.content for message in earlier if message.role == "user"]
    holding_it = [index for index in user_turns if questions[-1] in shown[index].content]
    if equal := [index for index in holding_it if shown[index].content == questions[-1]]:
        start = equal[-1]
    elif len(holding_it) == 1:
        start = holding_it[0]
    else:  # it was reworded, so go by its place in the whole conversation, or else in this turn alone
        start = user_turns[len(questions) - 1] if len(user_turns) >= len(questions) else user_turns[0]
    return [replace(each, role="developer") if each.role == "user" else each for each in shown[start + 1 :]]


def _without_echoed_preamble(messages: list[Message], preamble: tuple[Message, ...]) -> list[Message]:
    """Examples and earlier turns that the case supplied are not the application's own replies."""
    supplied = [(each.role, each.content) for each in preamble if each.role not in INSTRUCTING_ROLES]
    start = [(each.role, each.content) for each in messages[: len(supplied)]]
    rest = messages[len(supplied) :]
    return rest if start == supplied and any(each.role == "user" for each in rest) else messages


def _ending_with(messages: list[Message], answer: Message) -> list[Message]:
    """The answer is added unless the latest turn holds it already. Either way it keeps its stop reason."""
    # A streamed answer is the texts of all the turn's steps.
    said = "\n\n".join(each.content for each in messages if each.role == "assistant" and each.content)
    for index in reversed(range(len(messages))):
        message = messages[index]
        if message.role == "user":
            break
        if message.role == "assistant" and answer.content in (message.content, said or message.content):
            return [*messages[:index], replace(message, stop=answer.stop), *messages[index + 1 :]]
    return [*messages, answer]
