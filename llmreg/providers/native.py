"""The native route: llmreg writes the provider's own format, and sends it itself."""

import importlib
import os
import re
from typing import Any, NamedTuple, cast
from urllib.parse import urlsplit

import msgspec

from llmreg.core.attachments import read_base64
from llmreg.formats.base import ModelFacts, ModelFormat, Request, Unsupported
from llmreg.providers import catalogue
from llmreg.providers.connection import NO_KEY, Connection
from llmreg.providers.hosts import HOSTS, FormatName, Host
from llmreg.providers.http import HttpClient, parse_json

# Settings that only litellm acts on, whatever the provider.
_LITELLM_VARIABLES = ("USE_LITELLM_PROXY", "SSL_VERIFY", "SSL_CERTIFICATE")
_GPT_VERSION = re.compile(r"gpt-([5-9])(?:\.(\d+))?(?!.*(?:chat|search))")


class _Address(NamedTuple):
    format: ModelFormat
    url: str


def native_route(connection: Connection, model: str) -> "NativeRoute | None":
    """None for a model that only litellm can call."""
    provider, host = connection.provider, HOSTS.get(connection.provider)
    if host is None or connection.spec.transport == "litellm" or not (base := connection.address):
        return None
    if any(map(os.environ.get, (*_LITELLM_VARIABLES, *host.litellm_variables))):
        return None
    name, listed = model.removeprefix(f"{provider}/"), catalogue.entry(model)
    mode = "responses" if name.startswith(catalogue.RESPONSES_PREFIX) else listed.get("mode", "chat")
    facts = ModelFacts(name.removeprefix(catalogue.RESPONSES_PREFIX), provider, listed)
    if mode == "responses" and provider == "openai":
        return NativeRoute(connection, host._replace(format="openai_responses"), base, facts)
    if mode == "chat" or (mode == "completion" and provider == "ollama"):
        return NativeRoute(connection, host, base, facts)
    return None


class NativeRoute:
    def __init__(self, connection: Connection, host: Host, base: str, model: ModelFacts) -> None:
        self._host, self._base, self._model = host, base, model
        self._addresses: dict[FormatName, _Address] = {}
        self._headers = {"content-type": "application/json", **host.headers(connection.key or NO_KEY)}
        for name, value in (connection.spec.params.get("extra_headers") or {}).items():
            self._headers[str(name).lower()] = str(value)

    def can_send(self, request: Request) -> bool:
        try:
            self._address(request).format.write_request(request, self._model, read_file=lambda attachment: "")
        except Unsupported:
            return False
        return True

    async def send(self, request: Request, http: HttpClient) -> tuple[ModelFormat, Any]:
        """The reply, and the format that it is in. Raises `Unsupported` before anything is sent."""
        address = self._address(request)
        body = msgspec.json.encode(address.format.write_request(request, self._model, read_base64))
        reply = await http.request("POST", address.url, self._headers, body)
        return address.format, parse_json(reply.body)

    def _address(self, request: Request) -> _Address:
        name = "openai_responses" if self._needs_responses(request) else self._host.format
        if name not in self._addresses:
            module = cast(ModelFormat, importlib.import_module(f"llmreg.formats.{name}"))
            self._addresses[name] = _Address(module, self._url(module.path(self._model)))
        return self._addresses[name]

    def _url(self, route: str) -> str:
        """As in litellm, a base may end with the route already."""
        parts = urlsplit(self._base)
        path = parts.path.rstrip("/")
        for ending in (route, *self._host.own_paths, self._host.version_path):
            path = path.removesuffix(ending)
        return parts._replace(path=path + self._host.version_path + route).geturl()

    def _needs_responses(self, request: Request) -> bool:
        """Whether OpenAI refuses this request as a chat completion. These are litellm's rules."""
        effort, listed = request.params.get("reasoning_effort"), self._model.listed
        if self._model.provider != "openai" or not (effort or request.tools):
            return False
        if not (match := _GPT_VERSION.search(self._model.name)):
            return False
        if isinstance(effort, dict):
            if effort.get("summary"):
                return True
            effort = effort.get("effort")
        version = int(match[1]), int(match[2] or 0)
        # Other servers that go by OpenAI's names may have no such API.
        at_openai = f".{urlsplit(self._base).hostname}".endswith(".api.openai.com")
        if effort == "max" and at_openai and listed.get("supports_max_reasoning_effort"):
            return True
        if not request.tools or effort == "none":
            return False
        if effort:
            return version >= (5, 4)
        return at_openai and version >= (5, 6) and listed.get("default_reasoning_effort") != "none"
