"""What Python and command targets share: their own model calls can be captured."""

from abc import abstractmethod
from functools import partial
from typing import TYPE_CHECKING

from llmreg.core.workspace import Workspace
from llmreg.providers.endpoint import Endpoint, Reply
from llmreg.providers.http import HttpClient
from llmreg.targets.application import AppEndpoint, Application, AppRequest
from llmreg.targets.capture.addresses import Resolver
from llmreg.targets.capture.attempt import Attempt
from llmreg.targets.capture.session import Capture
from llmreg.targets.capture.spec import CaptureSpec

if TYPE_CHECKING:
    from llmreg.targets.confinement import Confinement


class CapturingEndpoint(AppEndpoint):
    times_itself = True

    def __init__(self, name: str, spec: CaptureSpec, resolve: Resolver, workspace: Workspace) -> None:
        super().__init__(name, spec)
        self.captures = spec.capture
        self.capture = Capture(name, spec, resolve) if spec.capture else None
        self.confinement: Confinement | None = None
        if workspace.checkout:
            from llmreg.targets import confinement

            self.confinement = confinement.Confinement(workspace.checkout)
            if self.capture:
                self.capture.is_old = True

    @property
    def inner_endpoints(self) -> list[Endpoint]:
        return list(self.capture.models.values()) if self.capture else []

    async def send(self, request: AppRequest, http: HttpClient) -> Reply:
        if self.confinement is None:
            return await self._send(request)
        if request.case.attachments:
            self.confinement.allow(request.fields["files"])
        try:
            return await self._send(request)
        finally:
            if breach := self.unusable or self.confinement.breach():
                raise self.give_up(breach)

    async def _send(self, request: AppRequest) -> Reply:
        if self.capture is None:
            return await self.ask(request, None)
        return await self.capture.during_reply(request, partial(self.ask, request))

    @abstractmethod
    async def ask(self, request: AppRequest, attempt: Attempt | None) -> Reply:
        """Make one attempt, within the time-out. `attempt` is None if calls are not captured."""

    async def close(self) -> None:
        if self.capture:
            await self.capture.close()


class CapturingApplication(Application):
    endpoint: CapturingEndpoint

    def describe(self) -> dict[str, str]:
        capture = self.endpoint.capture
        return super().describe() | {"model": (capture and capture.swap_to) or ""}

    def swap_model(self, model: str) -> None:
        if self.endpoint.capture:
            self.endpoint.capture.swap_to = model

    @property
    def used_swapped_model(self) -> bool:
        return bool(self.endpoint.capture and self.endpoint.capture.swapped)

    @property
    def saw_every_call(self) -> bool:
        capture = self.endpoint.capture
        return bool(capture and capture.models and not capture.untied)

    def notes(self) -> list[str]:
        return self.endpoint.capture.notes() if self.endpoint.capture else []
