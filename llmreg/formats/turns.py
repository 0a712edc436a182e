"""What Anthropic and Gemini share: instructions stand apart, and the user's side and the model's take turns."""

from collections.abc import Callable
from typing import Any

from llmreg.core.messages import INSTRUCTING_ROLES, Message, Reasoning, Text
from llmreg.formats.base import Request, Unsupported
from llmreg.formats.parts import tool_use
from llmreg.formats.reasoning import addressed_messages, ends_in_thought, split_reasoning

Block = dict[str, Any]

# What litellm gives a model to think with, in tokens, for each `reasoning_effort`.
THINKING_BUDGETS = {"low": 1024, "medium": 2048, "high": 4096}


def given_params(request: Request) -> dict[str, Any]:
    """The parameters that have a value. Where two set the same thing, litellm decides between them."""
    params = {name: value for name, value in request.params.items() if value is not None}
    for one, other in (("max_tokens", "max_completion_tokens"), ("thinking", "reasoning_effort")):
        if one in params and other in params:
            raise Unsupported(f"{one} with {other}")
    return params


def split_instructions(messages: list[Message]) -> tuple[list[str], list[Message]]:
    """The texts of the opening system and developer messages, and the conversation that follows them."""
    instructions: list[str] = []
    for index, message in enumerate(messages):
        if message.role not in INSTRUCTING_ROLES:
            return instructions, messages[index:]
        if message.attachments:
            raise Unsupported("a file in a system message")
        if message.content.strip():
            instructions.append(message.content)
    raise Unsupported("a request with no user message")


def alternate(messages: list[Message], write: Callable[[Message], list[Block]]) -> list[tuple[bool, list[Block]]]:
    """Join the neighbouring messages of each side. A turn is whether it is the model's, and its blocks."""
    turns: list[tuple[bool, list[Block]]] = []
    for message in messages:
        if message.role in INSTRUCTING_ROLES:
            raise Unsupported("a system message within the conversation")
        from_model, blocks = message.role == "assistant", write(message)
        if not blocks:
            if from_model:
                continue  # models give empty answers, and their APIs refuse to be sent one
            raise Unsupported("an empty message")
        if turns and turns[-1][0] == from_model:
            turns[-1][1].extend(blocks)
        else:
            turns.append((from_model, list(blocks)))
    if not turns or turns[-1][0]:
        raise Unsupported("an answer for the model to continue")
    return turns


def with_reasoning_apart(message: Message) -> Message:
    """A model may also think aloud in its text, between tags."""
    text = message.content
    answer, reasoning = split_reasoning(text)
    if answer == text:
        return message
    others = [part for part in message.parts if not isinstance(part, Text)]
    if not message.tool_calls:
        others += (tool_use(name, arguments) for name, arguments in addressed_messages(text))
    stop = message.stop
    if stop == "finished" and not answer and not message.tool_calls and ends_in_thought(text):
        stop = "length"
    return Message(message.role, (Reasoning(reasoning), Text(answer), *others), stop, message.original)
