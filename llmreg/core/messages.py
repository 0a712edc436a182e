"""Messages and their parts, in no provider's format."""

from typing import Any, Literal

from llmreg.core.types import Record

# Why an answer ended. `length` and `filtered` mean that it was cut off; `cap` is one of llmreg's own limits on agents.
Stop = Literal["finished", "length", "filtered", "refused", "cap"]
Role = Literal["system", "developer", "user", "assistant", "tool"]
INSTRUCTING_ROLES = ("system", "developer")  # their messages are no part of the conversation

CUT_OFF: dict[Stop, str] = {"length": "cut off at the token limit", "filtered": "cut off by the provider's filter"}


class Text(Record, tag="text"):
    text: str


class Attachment(Record):
    """What is known of an image or a file. Its bytes are never in the record."""

    name: str = ""  # a case's path as it is written, or the URL, file name or file id that a message gave
    media_type: str = ""
    sha256: str = ""  # of the content, where that was seen
    tokens: int = 0  # roughly what it counts as in a model's input


class Image(Attachment, tag="image"):
    pass


class File(Attachment, tag="file"):
    pass


class ToolUse(Record, tag="tool_use"):
    name: str
    args: Any  # a mapping, or the text itself where that is not valid JSON
    id: str = ""
    problem: str | None = None  # why the arguments could not be read, or the call not be answered
    fault: str | None = None  # the fault that a mock injected


class ToolResult(Record, tag="tool_result"):
    """It answers the latest unanswered call with its `id` or, where it has none, with its `name`."""

    text: str
    id: str = ""
    name: str = ""
    is_error: bool = False


class Reasoning(Record, tag="reasoning"):
    """What the model wrote on its way to the answer. It is kept, and never graded."""

    text: str


Part = Text | Image | File | ToolUse | ToolResult | Reasoning


class Original(Record):
    """A model's turn as its provider sent it. Providers want their signatures and reasoning state back unchanged."""

    format: str
    data: Any


class Message(Record):
    """Results of tools that the application ran have the role `tool`, whatever role their format gave them."""

    role: Role
    parts: tuple[Part, ...]
    stop: Stop = "finished"
    original: Original | None = None

    @classmethod
    def of(cls, role: Role, text: str, stop: Stop = "finished") -> "Message":
        return cls(role, (Text(text),), stop)

    @property
    def content(self) -> str:
        """The text that a user would see."""
        parts = self.parts
        if len(parts) == 1 and type(parts[0]) is Text:
            return parts[0].text
        return "".join(part.text for part in parts if isinstance(part, Text))

    @property
    def reasoning(self) -> str:
        return "\n\n".join(part.text for part in self.parts if isinstance(part, Reasoning) and part.text)

    @property
    def tool_calls(self) -> list[ToolUse]:
        return [part for part in self.parts if isinstance(part, ToolUse)]

    @property
    def attachments(self) -> list[Image | File]:
        return [part for part in self.parts if isinstance(part, Image | File)]


def inserted_before_answer(messages: list[Message], added: list[Message]) -> list[Message]:
    """The messages with more added: at the end, or before the last if that is the assistant's final answer."""
    if messages and messages[-1].role == "assistant" and not messages[-1].tool_calls:
        return [*messages[:-1], *added, messages[-1]]
    return [*messages, *added]
