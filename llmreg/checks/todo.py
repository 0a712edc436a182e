"""A check that stands for work which is still to be done."""

from llmreg.checks.base import Check, Context, Grade, require_text


class Todo(Check, kw_only=True):
    """Always an error, with this text as its reason. It holds the place of a check that is yet to be written."""

    reads_answer = False
    example = "todo: Check the total against the order."
    value: str

    def __post_init__(self) -> None:
        require_text(self.value)

    def grade(self, text: str, context: Context) -> Grade:
        return Grade("error", f"still to do: {self.value}")
