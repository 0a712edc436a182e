"""A web application."""

import re
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

from llmreg.core.case import Case
from llmreg.core.secret_rules import Naming, naming
from llmreg.core.secret_search import KeySearch
from llmreg.core.secrets import SECRET_HEADER, public_url
from llmreg.core.text import as_text, digest
from llmreg.core.workspace import Workspace
from llmreg.providers.endpoint import Reply
from llmreg.providers.http import import_client
from llmreg.targets.application import AppEndpoint, Application, AppRequest, refuse_hidden_variables
from llmreg.targets.http_request import build_request, render_parts
from llmreg.targets.http_spec import PARTS, HttpSpec
from llmreg.targets.variables import expand, first_unset, random_values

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
        if case.is_conversation:
            supplied["input"] = ""
        refuse_hidden_variables(case, lambda each: render_parts(self.spec, supplied | each.variables), "the request")


class HttpEndpoint(AppEndpoint):
    setup_fix = "Check the target's URL and headers."

    def __init__(self, name: str, spec: HttpSpec) -> None:
        super().__init__(name, spec)
        self.spec = spec

    def missing_key(self) -> str | None:
        return first_unset([self.spec.http, self.spec.headers, self.spec.body])

    def secrets(self) -> list[str]:
        spec = self.spec
        search = KeySearch()
        search.url(expand(spec.http))
        search.data(expand([spec.headers, spec.body]))
        past_host = re.sub(r"^(https?://)?[^/?]*", "", spec.http)  # answers may rightly name the host
        return [*search.found, *random_values([past_host, spec.headers, spec.body])]

    @cached_property
    def _expanded_settings(self) -> list[Any]:
        """What the facts leave out, though it can change an answer."""
        spec = self.spec
        headers = [value for name, value in spec.headers.items() if naming(name) is not Naming.SECRET]
        return [expand(settings) for settings in (spec.http, headers, spec.body)]

    def key(self, request: AppRequest) -> str:
        return digest([request.key, self._expanded_settings], 16)

    def warm_up(self) -> None:
        import_client()
        import_module("llmreg.targets.http_reply")

    async def send(self, request: AppRequest, http: "HttpClient") -> Reply:
        from llmreg.targets.http_reply import read_reply  # it brings every format with it

        response = await http.request(self.spec.method, *build_request(self.spec, request))
        reply = read_reply(response, self.spec)
        reply.session = reply.session or request.session
        return reply
