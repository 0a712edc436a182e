"""A test case."""

from typing import Any

from llmreg.core.messages import File, Image, Message
from llmreg.core.text import as_text
from llmreg.core.types import Options, Record

# Case fields that say what a good answer is. They are no part of what the target is asked.
EXPECTATION_FIELDS = frozenset({"expected", "note", "avoid", "relevant"})


class Persona(Options, kw_only=True):
    """Who a simulated user is and what they want."""

    description: str
    name: str = ""
    goal: str = ""
    max_turns: int | None = None


class Case(Record):
    id: str
    fields: dict[str, Any]
    tags: tuple[str, ...] = ()
    critical: bool = False
    file: str = ""
    line: int = 0
    turns: tuple[str, ...] = ()
    persona: Persona | None = None
    mocks: dict[str, Any] | None = None
    chat: tuple[Message, ...] = ()  # its `input`, where that is a list of chat messages
    attachments: tuple[Image | File, ...] = ()
    caught_by: tuple[str, ...] = ()  # the suite's checks that its bad answer failed, which so can show it fixed
    skipped_checks: tuple[str, ...] = ()  # those whose value this case leaves blank
    lacks_expectation: bool = False  # whether that left only checks that are the same for every case

    @property
    def where(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def is_conversation(self) -> bool:
        """Whether the user's side is a script or a simulated person, and not one message."""
        return bool(self.turns or self.persona)

    @property
    def asked(self) -> str:
        """Its input as reports show it."""
        asked = "\n".join(self.turns) or as_text(self.fields.get("input"))
        return asked or "\n".join(f"{name}: {as_text(value)}" for name, value in self.inputs.items())

    @property
    def variables(self) -> dict[str, Any]:
        """What a template or the user's code may name."""
        return self.fields | {"id": self.id}

    @property
    def visible_variables(self) -> dict[str, Any]:
        """What an application is told: neither what a good answer is, nor what a simulated user is after."""
        visible = self.inputs | {"id": self.id}
        if self.persona:
            visible.pop("goal", None)
        return visible

    @property
    def inputs(self) -> dict[str, Any]:
        return {name: value for name, value in self.fields.items() if name not in EXPECTATION_FIELDS}
