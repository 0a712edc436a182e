"""A chat model: its key, its price and the route to it."""

import importlib
import json
import os
import re
import sys
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import parse_qsl, urlsplit

import msgspec

from llmreg.core.convert import Amount
from llmreg.core.errors import UsageError
from llmreg.core.messages import Message, ToolResult, ToolUse
from llmreg.core.secrets import header_secrets, public_url
from llmreg.core.text import digest, to_json
from llmreg.core.types import Options
from llmreg.formats.base import Request
from llmreg.providers import catalogue
from llmreg.providers.endpoint import TYPICAL_OUTPUT_TOKENS, CallFailed, Endpoint, Limits, Reply
from llmreg.providers.http import import_client, parse_json
from llmreg.providers.wire import parse_completion, read_usage, to_wire

if TYPE_CHECKING:
    from llmreg.providers.http import HttpClient

_LITELLM = "llmreg.providers.via_litellm"
_LONG_ANSWER_TOKENS = 16_384  # what a spending limit allows for, where max_tokens is not set
_NO_KEY = "no-key"  # given none at all, litellm would fall back on OPENAI_API_KEY

# Hosted providers and the variables that hold their keys.
KEY_VARIABLES = {
    "openai": ("OPENAI_API_KEY",),
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "mistral": ("MISTRAL_API_KEY",),
    "groq": ("GROQ_API_KEY",),
    "openrouter": ("OPENROUTER_API_KEY", "OR_API_KEY"),
    "deepseek": ("DEEPSEEK_API_KEY",),
    "xai": ("XAI_API_KEY",),
}
# These have no public endpoint: their own key is meant for whichever `api_base` the suite names.
_OWN_ENDPOINT = ("azure", "azure_ai", "hosted_vllm", "litellm_proxy", "ollama", "ollama_chat", "lm_studio")
_SIGNED_REQUESTS = ("bedrock", "sagemaker", "vertex_ai")
_RESERVED_PARAMS = ("model", "messages", "stream", "n", "api_key", "api_base", "base_url", "timeout", "mock_response")
_CLIENT_PARAMS = {"extra_body", "extra_headers", "drop_params", "allowed_openai_params", "api_version", "metadata"}
_REASONING_NAME = re.compile(r"(^|[/:])o\d|gpt-([5-9]|\d\d)|codex|^responses/")


class Price(Options, kw_only=True):
    """Dollars for a million tokens."""

    input: Amount
    output: Amount = 0


class ModelSpec(Limits, kw_only=True):
    model: str
    api_base: str | None = None
    api_key_env: str | None = None
    params: dict[str, Any] = {}
    transport: Literal["auto", "litellm"] = "auto"
    price: Price | None = None

    def __post_init__(self) -> None:
        for name in self.params:
            if name in _RESERVED_PARAMS:
                raise UsageError(f"'{name}' cannot be set under 'params'", "llmreg sets it; remove it.")
        if self.api_base is not None:
            require_url(self.api_base, "api_base")
        if self.api_key_env and not re.fullmatch(r"[A-Za-z_]\w{0,63}", self.api_key_env):
            raise UsageError("'api_key_env' must be a variable's name, not the key", "Put the key itself in .env.")


def require_url(url: str, key: str) -> None:
    if not re.match(r"https?://[^\s/\[\]]+(/|$)|https?://\[[\da-fA-F:.]+\]", url):
        raise UsageError(f"'{key}' must be a URL that starts with http:// or https://")


def url_secrets(url: str) -> list[str]:
    parts = urlsplit(url)
    named = (value for name, value in parse_qsl(parts.query) if re.search("key|token|secret|sig|code", name, re.I))
    return [parts.password or "", *named]


def provider_of(model: str) -> str:
    prefix, slash, _ = model.partition("/")
    return prefix if slash else str(catalogue.entry(model).get("litellm_provider", ""))


class Model(Endpoint):
    """Its requests are `Request`s."""

    def __init__(self, spec: ModelSpec) -> None:
        self.spec = self.limits = spec
        self.name = spec.model
        self.bare_name, self.provider = spec.model.partition("/")[2] or spec.model, provider_of(spec.model)
        variables = (f"{self.provider.removesuffix('_chat').upper()}_{end}" for end in ("API_BASE", "BASE_URL"))
        from_environment = [os.environ.get(name) for name in sorted(variables, reverse=self.provider == "openai")]
        self.base = next((url.strip().rstrip("/") for url in (spec.api_base, *from_environment) if url), None)
        key_name = spec.api_key_env or KEY_VARIABLES.get(self.provider, ("the provider's key",))[0]
        if spec.api_base and not spec.api_key_env:
            key_name = "'api_key_env' (no key is sent to a suite's own 'api_base' without it)"
        self.setup_fix = f"Check the model's name, its endpoint and {key_name}."

    @cached_property
    def lane(self) -> str:
        return f"{self.name} {self.base}"

    @cached_property
    def resolved_name(self) -> str:
        """litellm resolves names such as `gpt-mini-latest` itself, and moves them between releases."""
        alias_of = catalogue.entry(self.name).get("alias_of") if "latest" in self.name else None
        return str(alias_of or self.name)

    @cached_property
    def _identity(self) -> str:
        return digest([self.resolved_name, self.base, sorted(self.spec.params.items())], 16)

    @cached_property
    def shown_params(self) -> dict[str, Any]:
        return {name: value for name, value in sorted(self.spec.params.items()) if name != "extra_headers"}

    @property
    def follows_schemas(self) -> bool:
        """Whether it can be asked for JSON that fits a schema."""
        return bool(catalogue.entry(self.name).get("supports_response_schema"))

    def describe(self) -> dict[str, str]:
        """What a diff names when it changes."""
        shown = self.shown_params
        facts = {"model": self.resolved_name, "parameters": to_json(shown) if shown else ""}
        return facts | {"endpoint": public_url(self.spec.api_base) if self.spec.api_base else ""}

    def key(self, request: Any) -> str:
        if isinstance(request, Request) and request.tools:
            request = Request([*map(_without_ids, request.messages)], request.tools, request.params)
        return digest([self._identity, request], 16)

    @cached_property
    def _key_variables(self) -> tuple[str, ...]:
        if self.spec.api_key_env:
            return (self.spec.api_key_env,)
        if self.provider in _OWN_ENDPOINT:
            return (f"{self.provider.removesuffix('_chat').upper()}_API_KEY",)
        return () if self.spec.api_base else KEY_VARIABLES.get(self.provider, ())

    @cached_property
    def _api_key(self) -> str:
        return next(filter(None, (os.environ.get(name, "").strip() for name in self._key_variables)), "")

    def missing_key(self) -> str | None:
        needed = self.spec.api_key_env or (not self.base and self.provider in KEY_VARIABLES)
        return self._key_variables[0] if needed and not self._api_key else None

    def secrets(self) -> list[str]:
        headers = self.spec.params.get("extra_headers") or {}
        return [self._api_key, *header_secrets(headers), *url_secrets(self.base or "")]

    @cached_property
    def _direct(self) -> bool:
        """Whether litellm would pass this model's requests on unchanged."""
        if self.spec.transport == "litellm" or self.spec.params.keys() & _CLIENT_PARAMS:
            return False
        if self.provider == "hosted_vllm":
            return bool(self.base)
        known = catalogue.entry(self.name)
        rewritten = known.get("supports_reasoning") or "alias_of" in known or known.get("mode", "chat") != "chat"
        return self.provider == "openai" and not rewritten and not _REASONING_NAME.search(self.bare_name)

    def warm_up(self) -> None:
        if self._direct:
            import_client()
        else:
            importlib.import_module(_LITELLM)

    async def send(self, asked: Request, http: "HttpClient") -> Reply:
        request = self.spec.params | asked.params | {"messages": to_wire(asked.messages)}
        if asked.tools:
            request["tools"] = [{"type": "function", "function": tool} for tool in asked.tools]
        if self._direct:
            headers = {"Authorization": f"Bearer {self._api_key or _NO_KEY}", "Content-Type": "application/json"}
            url = f"{self.base or 'https://api.openai.com/v1'}/chat/completions"
            payload = msgspec.json.encode({"model": self.bare_name} | request)
            body = parse_json((await http.request("POST", url, headers | self._organisation, payload)).body)
        else:
            body = await self.through_litellm("acompletion", request)
        try:
            return self._priced(parse_completion(body), body)
        except CallFailed as failure:
            failure.billed = self._priced(Reply(), body) if read_usage(body) else None
            raise

    def _priced(self, reply: Reply, body: Any) -> Reply:
        if usage := read_usage(body):
            reply.tokens_in, reply.tokens_out, reply.cost = usage[0], usage[1], self.price(*usage)
        elif self.price(1, 1) == 0:
            reply.cost = 0
        return reply

    @cached_property
    def _organisation(self) -> dict[str, str]:
        name = os.environ.get("OPENAI_ORGANIZATION")
        return {"OpenAI-Organization": name} if name and self.provider == "openai" else {}

    async def through_litellm(self, operation: str, request: dict[str, Any]) -> Any:
        from llmreg.providers import via_litellm

        key: str | None = self._api_key or None
        if not key and self.base and self.provider not in (*_SIGNED_REQUESTS, "azure"):
            key = _NO_KEY
        if (
            self._key_variables == KEY_VARIABLES["anthropic"]
            and not os.environ.get("ANTHROPIC_API_KEY")
            and self._api_key
        ):
            key = None  # an auth token travels in another header, which litellm fills in itself
        body = await via_litellm.call(
            operation, request, model=self.name, api_base=self.base, api_key=key, timeout=self.limits.timeout + 1
        )
        return parse_json(json.dumps(body, default=str))

    def price(self, tokens_in: int, tokens_out: int, cache_read: int = 0, cache_written: int = 0) -> float | None:
        if price := self.spec.price:
            return (tokens_in * price.input + tokens_out * price.output) / 1e6
        return catalogue.cost(self.name, tokens_in, tokens_out, cache_read, cache_written)

    def estimate(self, request: Any) -> tuple[float | None, float | None]:
        size = len(msgspec.json.encode(request))
        limit = self.spec.params.get("max_completion_tokens") or self.spec.params.get("max_tokens")
        if not isinstance(limit, int):
            limit = _LONG_ANSWER_TOKENS
        return self.price(size // 4, min(limit, TYPICAL_OUTPUT_TOKENS)), self.price(size, limit)

    async def close(self) -> None:
        if _LITELLM in sys.modules:
            await sys.modules[_LITELLM].close()


def _without_ids(message: Message) -> Message:
    """Providers make up new call ids every time; they must not defeat the cache."""
    parts = (
        msgspec.structs.replace(part, id="") if isinstance(part, ToolUse | ToolResult) else part
        for part in message.parts
    )
    return Message(message.role, tuple(parts))
