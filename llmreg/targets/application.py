"""What Python, HTTP and command targets share: the user's own application as an endpoint."""

import os
from abc import abstractmethod
from typing import TYPE_CHECKING, Any

from llmreg.core.convert import plain
from llmreg.core.text import digest
from llmreg.core.types import EXPECTATION_FIELDS
from llmreg.core.workspace import Workspace
from llmreg.providers.endpoint import Endpoint, Limits, Reply
from llmreg.providers.wire import to_wire
from llmreg.targets.answers import absorb
from llmreg.targets.base import Chat, Target
from llmreg.targets.model import describe_tools, tool_definitions

if TYPE_CHECKING:
    from llmreg.providers.http import HttpClient


class ApplicationSpec(Limits, kw_only=True):
    cache: bool = False
    deterministic: bool = False
    depends_on: list[str] = []
    tools: list[dict[str, Any]] = []


class Application(Target, Endpoint):
    """Its requests are chats."""

    billed = False

    def __init__(self, name: str, spec: ApplicationSpec, workspace: Workspace) -> None:
        super().__init__(name, spec, workspace)
        self.endpoint, self.limits, self.cacheable = self, spec, spec.cache
        self.tools = tool_definitions(spec.tools)

    def describe(self) -> dict[str, str]:
        return {"tools": describe_tools(self.tools)}

    def key(self, request: Chat) -> str:
        case, transcript = request.case, request.transcript
        said = [(message.role, message.content) for message in (*transcript.preamble, *transcript.messages)]
        # The whole script is in the key: the application may hold state from the earlier turns.
        return digest([self.name, self.setup, case.id, case.fields, case.turns, case.persona, case.mocks, said], 16)

    def fields(self, chat: Chat) -> dict[str, Any]:
        """A copy of the case, as the application sees it. In a conversation, `input` is the latest message."""
        case, transcript = chat.case, chat.transcript
        fields: dict[str, Any] = plain(case.variables)
        if converses := bool(case.turns or case.persona):
            fields |= {"input": transcript.messages[-1].content, "session": chat.session}
        if chat.prompted:
            fields["prompt"] = transcript.messages[-1].content
        if converses or chat.prompted:
            fields["messages"] = to_wire((*transcript.preamble, *transcript.messages))
        return fields

    def visible_fields(self, chat: Chat) -> dict[str, Any]:
        """The same for another process, which is never told the expected answer."""
        return {name: value for name, value in self.fields(chat).items() if name not in EXPECTATION_FIELDS}

    async def respond(self, chat: Chat) -> None:
        chat.session = chat.session or os.urandom(16).hex()
        reply = await chat.broker.call(self, chat, chat.meter, "target")
        chat.session = reply.session or chat.session
        chat.transcript.tools = self.tools or None
        chat.transcript.cap_hit = (reply.echo or {}).get("cap_hit", "")
        absorb(chat, reply, whole=not (chat.case.turns or chat.case.persona))

    async def send(self, request: Chat, http: "HttpClient") -> Reply:
        reply = await self.ask(request, http)
        reply.session = reply.session or request.session
        return reply

    @abstractmethod
    async def ask(self, chat: Chat, http: "HttpClient") -> Reply: ...
