"""The messages that open a sample."""

from typing import Literal

from llmreg.core.case import Case
from llmreg.core.errors import UsageError
from llmreg.core.messages import Message, Text
from llmreg.core.templates import lone_variable, render
from llmreg.core.text import as_text
from llmreg.core.types import Options


class PromptMessage(Options, kw_only=True):
    role: Literal["system", "developer", "user", "assistant"]
    content: str


class Prompt:
    """A suite's template for the opening messages. Without one, the case's `input` is sent as it is."""

    def __init__(self, template: str | list[PromptMessage] | None = None) -> None:
        self.messages = [PromptMessage(role="user", content=template)] if isinstance(template, str) else template
        if self.messages is not None and (not self.messages or self.messages[-1].role != "user"):
            raise UsageError(
                "the prompt's last message must have the role 'user'",
                "End the list with a message such as {role: user, content: '{{ input }}'}.",
            )

    def __str__(self) -> str:
        messages = self.messages or []
        return messages[0].content if len(messages) == 1 else "\n".join(f"{m.role}: {m.content}" for m in messages)

    @property
    def sends_input_as_it_is(self) -> bool:
        return self.messages is None or lone_variable(self.messages[-1].content.strip()) == "input"

    def render(self, case: Case, said: str | None = None) -> list[Message]:
        """`said` is a conversation's first message, which takes the place of the case's `input`."""
        fields = case.variables if said is None else case.variables | {"input": said}
        if self.messages is None:
            opening = [*case.chat] or [Message.of("user", as_text(fields.get("input")))]
        else:
            opening = [Message.of(message.role, render(message.content, fields)) for message in self.messages]
            if case.chat and self.sends_input_as_it_is:
                opening[-1:] = case.chat
            elif case.chat and said is not None:
                opening[-1:-1] = case.chat[:-1]
        if case.attachments:
            text = [Text(opening[-1].content)] if opening[-1].content else []
            opening[-1] = Message("user", (*case.attachments, *text))
        return opening
