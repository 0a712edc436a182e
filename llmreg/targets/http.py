"""A web application."""

import os
import re
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

from llmreg.core.case import Case
from llmreg.core.secrets import SECRET_HEADER, header_secrets, looks_like_key, public_url
from llmreg.core.text import as_text, digest
from llmreg.core.workspace import Workspace
from llmreg.providers.connection import url_secrets
from llmreg.providers.endpoint import Reply
from llmreg.providers.http import import_client
from llmreg.targets.application import AppEndpoint, Application, AppRequest
from llmreg.targets.http_request import VARIABLE, build_request, expand, render_parts
from llmreg.targets.http_spec import PARTS, HttpSpec

if TYPE_CHECKING:
    from llmreg.providers.http import HttpClient


class HttpTarget(Application):
    Spec = HttpSpec
    spec: HttpSpec
    endpoint: "HttpEndpoint"

    def __init__(self, name: str, spec: HttpSpec, workspace: Workspace) -> None:
        super().__init__(name, spec, workspace, HttpEndpoint(name, spec))

    def describe(self) -> dict[str, str]:
        spec = self.spec
        # A hash, since the query and the headers may hold keys.
        plain_headers = {name: value for name, value in spec.headers.items() if not SECRET_HEADER.search(name)}
        details: list[Any] = [spec.http, spec.method, plain_headers, [getattr(spec, part) for part in PARTS]]
        if spec.events or spec.snapshots is not None:  # left out otherwise, so that stored hashes still match
            details.append([spec.events, spec.snapshots])
        url = spec.http.partition("?")[0] if spec.http.startswith("${") else public_url(spec.http)
        return super().describe() | {"URL": url, "request body": as_text(spec.body), "request details": digest(details)}

    def validate(self, case: Case) -> None:
        supplied = {"messages": [], "session": "", "prompt": ""}
        render_parts(self.spec, supplied | ({"input": ""} if case.is_conversation else {}) | case.variables)


class HttpEndpoint(AppEndpoint):
    setup_fix = "Check the target's URL and headers."

    def __init__(self, name: str, spec: HttpSpec) -> None:
        super().__init__(name, spec)
        self.spec = spec

    @cached_property
    def _variables(self) -> list[str]:
        return VARIABLE.findall(" ".join((self.spec.http, *self.spec.headers.values())))

    def missing_key(self) -> str | None:
        return next((name for name in self._variables if not os.environ.get(name)), None)

    def secrets(self) -> list[str]:
        headers = {name: expand(value) for name, value in self.spec.headers.items()}
        past_host = re.sub(r"^(https?://)?[^/?]*", "", self.spec.http)  # answers may rightly name the host
        values = (os.environ.get(n, "") for n in VARIABLE.findall(" ".join((past_host, *self.spec.headers.values()))))
        from_environment = (value for value in values if looks_like_key(value) and "://" not in value)
        return [*from_environment, *header_secrets(headers), *url_secrets(expand(self.spec.http))]

    def key(self, request: AppRequest) -> str:
        plain = [expand(value) for name, value in self.spec.headers.items() if not SECRET_HEADER.search(name)]
        return digest([request.key, expand(self.spec.http), plain], 16)

    def warm_up(self) -> None:
        import_client()
        import_module("llmreg.targets.http_reply")

    async def send(self, request: AppRequest, http: "HttpClient") -> Reply:
        from llmreg.targets.http_reply import read_reply  # it brings every format with it

        response = await http.request(self.spec.method, *build_request(self.spec, request))
        reply = read_reply(response, self.spec)
        reply.session = reply.session or request.session
        return reply
