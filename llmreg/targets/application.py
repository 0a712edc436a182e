"""What Python, HTTP and command targets share: the user's own application, called through the broker."""

import os
from collections.abc import Callable, Iterable
from typing import Any

from msgspec.structs import replace

from llmreg.core.attachments import path_of, read_base64
from llmreg.core.case import Case
from llmreg.core.convert import plain
from llmreg.core.errors import UsageError
from llmreg.core.messages import File, Image, Message
from llmreg.core.text import digest
from llmreg.core.transcript import Transcript
from llmreg.core.types import Record
from llmreg.core.workspace import Workspace
from llmreg.formats import openai_chat
from llmreg.providers.caller import Caller
from llmreg.providers.endpoint import Endpoint, Limits
from llmreg.targets.base import Target, Turn
from llmreg.targets.capture.steps import with_captured_calls
from llmreg.targets.replies import with_reply
from llmreg.targets.tools import describe_tools, tool_definitions


class ApplicationSpec(Limits, kw_only=True):
    cache: bool = False
    deterministic: bool = False
    allow_cut_off: bool = False
    depends_on: list[str] = []
    tools: list[dict[str, Any]] = []


class AppRequest(Record):
    """One message to an application."""

    key: str  # a hash of all that can change the answer
    case: Case
    transcript: Transcript  # it ends with the message
    fields: dict[str, Any]  # a copy of what it may see of the case. In a conversation, `input` is the latest message
    session: str
    opens_session: bool
    caller: Caller


class AppEndpoint(Endpoint):
    """The way to an application. Its requests are `AppRequest`s."""

    billed = False

    def __init__(self, name: str, spec: ApplicationSpec) -> None:
        self.name = name
        self.limits = spec
        self.cacheable = spec.cache

    def key(self, request: AppRequest) -> str:
        return request.key


class Application(Target):
    is_application = True
    endpoint: AppEndpoint

    def __init__(self, name: str, spec: ApplicationSpec, workspace: Workspace, endpoint: AppEndpoint) -> None:
        super().__init__(name, spec, workspace)
        self.endpoint = endpoint
        self.tools = tool_definitions(spec.tools)

    def describe(self) -> dict[str, str]:
        return {"tools": describe_tools(self.tools)}

    async def respond(self, turn: Turn) -> Transcript:
        case, transcript = turn.case, turn.transcript
        session = transcript.session or os.urandom(16).hex()
        fields = _fields(turn, session)
        request = AppRequest(self._key(turn), case, transcript, fields, session, not transcript.session, turn.caller)
        reply = await turn.caller.call(self.endpoint, request, "target")
        # A replayed turn brings back its own session, which the application may still know.
        if reply.calls:
            answered = with_captured_calls(turn, reply)
            turn.caller.meter.cacheable |= turn.caller.broker.cache is not None
        else:
            answered = with_reply(transcript, reply, whole=not case.is_conversation)
        answered.session = reply.session or session
        return answered

    def _key(self, turn: Turn) -> str:
        case, transcript = turn.case, turn.transcript
        said = [(message.role, message.content) for message in (*transcript.preamble, *transcript.messages)]
        # The whole script is in the key: the application may hold state from the earlier turns.
        script = [case.id, case.fields, case.attachments, case.turns, case.persona, case.mocks]
        # Two versions may differ in files that the setup does not know of.
        version = [self.workspace.version] if self.workspace.version else []
        return digest([self.name, self.setup, script, said, *version], 16)


def refuse_hidden_variables(case: Case, render: Callable[[Case], object], template: str) -> None:
    """Raise `UsageError` if a template would tell an application what it must not know."""
    full = render(case)
    visible = case.visible_variables
    for name in sorted(case.fields.keys() - visible.keys()):
        try:
            is_used = render(replace(case, fields={k: v for k, v in case.fields.items() if k != name})) != full
        except UsageError:
            is_used = True
        if is_used:
            fix = "If it is meant as an input, give the variable another name."
            raise UsageError(f"{template} uses '{name}', which an application is never told", fix)


def _fields(turn: Turn, session: str) -> dict[str, Any]:
    case, transcript = turn.case, turn.transcript
    fields: dict[str, Any] = plain(case.visible_variables)
    if case.attachments:
        fields["files"] = [str(path_of(attachment)) for attachment in case.attachments]
    if case.is_conversation:
        fields |= {"input": transcript.messages[-1].content, "session": session}
    if turn.prompted:
        fields["prompt"] = transcript.messages[-1].content
    if case.is_conversation or turn.prompted:
        fields["messages"] = history_for_application((*transcript.preamble, *transcript.messages))
    return fields


def history_for_application(messages: Iterable[Message]) -> list[dict[str, Any]]:
    """Messages in the OpenAI format. Attachments are left out: an application is given their paths."""
    without_files = (
        replace(message, parts=tuple(part for part in message.parts if not isinstance(part, Image | File)))
        for message in messages
    )
    return openai_chat.write_messages(without_files, read_base64)
