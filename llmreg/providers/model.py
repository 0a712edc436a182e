"""A chat model as an endpoint."""

import contextlib
import sys
from functools import cached_property
from typing import Any

import msgspec

from llmreg.core.secrets import public_url
from llmreg.core.text import as_text, digest, to_json
from llmreg.formats.base import ModelFacts, ModelFormat, ReportedError, Request, TokenUsage, Unreadable, Unsupported
from llmreg.providers import catalogue
from llmreg.providers.connection import Connection
from llmreg.providers.endpoint import TYPICAL_OUTPUT_TOKENS, CallFailed, Endpoint, Reply, http_failure
from llmreg.providers.failures import FailureKind
from llmreg.providers.growth import first_width
from llmreg.providers.hosts import HOSTS
from llmreg.providers.http import HttpClient, import_client
from llmreg.providers.native import NativeRoute, native_route
from llmreg.providers.pricing import BYTES_PER_TOKEN, UNLISTED_OUTPUT_TOKENS, cost_of
from llmreg.providers.request_key import without_ids
from llmreg.providers.spec import ModelSpec as ModelSpec

LITELLM_MODULE = "llmreg.providers.via_litellm"


class Model(Endpoint):
    """Its requests are `Request`s. Each goes natively if it can, and otherwise through litellm."""

    grows = True
    depends_on: tuple[str, ...] = ()  # hashes of the files that decide what the server answers

    def __init__(self, spec: ModelSpec) -> None:
        self.spec = self.limits = spec
        self.name = spec.model
        self.connection = Connection(spec)
        self.default_concurrency = first_width(self.connection.address)
        self.setup_fix = self.connection.setup_fix()
        # The suite's `params` without the headers, which may hold keys.
        self.shown_params = {name: value for name, value in sorted(spec.params.items()) if name != "extra_headers"}

    @cached_property
    def lane(self) -> str:
        return f"{self.name} {self.connection.base}"

    @cached_property
    def resolved_name(self) -> str:
        """litellm resolves names such as `gpt-mini-latest` itself, and moves them between releases."""
        alias_of = catalogue.entry(self.name).get("alias_of") if "latest" in self.name else None
        return str(alias_of or self.name)

    @cached_property
    def identity(self) -> str:
        """A hash of the settings that can change an answer."""
        return digest(
            [self.resolved_name, self.connection.base, self.spec.transport, sorted(self.spec.params.items())], 16
        )

    @cached_property
    def _native(self) -> NativeRoute | None:
        return native_route(self.connection, self.resolved_name)

    @property
    def follows_schemas(self) -> bool:
        """Whether it can be asked for JSON that fits a schema."""
        host = HOSTS.get(self.connection.provider)
        if host and not host.takes_schemas:
            return False
        return bool(catalogue.entry(self.name).get("supports_response_schema"))

    def describe(self) -> dict[str, str]:
        """What a diff names when it changes."""
        shown = self.shown_params
        facts = {"model": self.resolved_name, "parameters": to_json(shown) if shown else ""}
        return facts | {"endpoint": public_url(self.spec.api_base) if self.spec.api_base else ""}

    def key(self, request: Request) -> str:
        return digest([self.identity, without_ids(request), *self.depends_on], 16)

    def missing_key(self) -> str | None:
        return self.connection.missing_key()

    def secrets(self) -> list[str]:
        return self.connection.secrets()

    def warm_up(self) -> None:
        import_client()

    def slow_import(self, request: Request) -> str | None:
        if self._native and self._native.can_send(self._with_params(request)):
            return None
        return LITELLM_MODULE

    def _with_params(self, request: Request) -> Request:
        return Request(request.messages, request.tools, self.shown_params | request.params)

    async def send(self, request: Request, http: HttpClient) -> Reply:
        request = self._with_params(request)
        if self._native:
            with contextlib.suppress(Unsupported):
                return self._read(*await self._native.send(request, http))
        from llmreg.providers import via_litellm

        answer = await via_litellm.complete(self.connection, request)
        reply = self._read(answer.format, answer.body)
        reply.latency = answer.latency
        return answer.with_state_to_echo(reply)

    def _read(self, wire_format: ModelFormat, body: Any) -> Reply:
        try:
            completion = wire_format.read_reply(body)
        except (ReportedError, Unreadable) as error:
            usage = wire_format.read_usage(body)
            failure = _as_failure(error, wire_format, billed=usage is not None)
            failure.billed = self._priced(Reply(), usage) if usage else None
            raise failure from None
        return self._priced(Reply(completion.message, served=sys.intern(completion.served)), completion.usage)

    def _priced(self, reply: Reply, usage: TokenUsage | None) -> Reply:
        if usage:
            reply.tokens_in, reply.tokens_out, reply.cost = usage.tokens_in, usage.tokens_out, self.cost(usage)
        elif self.cost(TokenUsage(1, 1)) == 0:
            reply.cost = 0
        return reply

    @property
    def has_price(self) -> bool:
        return self.cost(TokenUsage(1, 1)) is not None

    def cost(self, usage: TokenUsage) -> float | None:
        """The tier that the suite asks for counts, unless the reply names another."""
        if not usage.service_tier and (tier := self._parameter("service_tier")):
            usage = msgspec.structs.replace(usage, service_tier=as_text(tier))
        return cost_of(self.name, usage, self.spec.price)

    def estimate(self, request: Request) -> tuple[float | None, float | None]:
        size = len(msgspec.json.encode(request))
        attached = sum(attachment.tokens for message in request.messages for attachment in message.attachments)
        longest = self._longest_answer
        likely = TokenUsage(size // BYTES_PER_TOKEN + attached, min(longest, TYPICAL_OUTPUT_TOKENS))
        return self.cost(likely), self.cost(TokenUsage(size + attached, longest))

    @cached_property
    def _longest_answer(self) -> int:
        """The most tokens that a reply can be billed for."""
        for name in ("max_completion_tokens", "max_tokens", "max_output_tokens"):
            if isinstance(limit := self._parameter(name), int):
                return limit
        listed = catalogue.entry(self.name)
        if self.connection.provider == "anthropic":
            return _anthropic_max_tokens(self.shown_params, ModelFacts(self.name, "anthropic", listed))
        return int(listed.get("max_output_tokens") or UNLISTED_OUTPUT_TOKENS)

    def _parameter(self, name: str) -> Any:
        extra = self.spec.params.get("extra_body")
        if isinstance(extra, dict) and name in extra:
            return extra[name]
        return self.spec.params.get(name)

    async def close(self) -> None:
        if LITELLM_MODULE in sys.modules:
            await sys.modules[LITELLM_MODULE].close()


def _as_failure(error: ReportedError | Unreadable, wire_format: ModelFormat, billed: bool) -> CallFailed:
    # A garbled or empty reply may be a passing fault. One that was billed would only be billed again.
    kind: FailureKind = "final" if billed else "passing"
    if isinstance(error, Unreadable):
        return CallFailed(f"the reply is not in the {wire_format.NAME} format: {error}", kind)
    if error.status:
        return http_failure(error.status, str(error), {})
    return CallFailed(str(error), kind)


def _anthropic_max_tokens(params: dict[str, Any], model: ModelFacts) -> int:
    """The API requires a limit, so both routes send one where the suite sets none."""
    from llmreg.formats.anthropic_params import default_max_tokens, write_params

    try:
        return int(write_params(Request([], [], params), model)["max_tokens"])
    except Unsupported:
        return default_max_tokens(model)
