"""A model that an application calls, as an endpoint of the broker."""

import math
import time
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import msgspec

from llmreg.core.attachments import IMAGE_TOKENS
from llmreg.core.errors import SampleError
from llmreg.core.jsondata import parse_json
from llmreg.core.text import as_text
from llmreg.formats.base import ReportedError, Request, TokenUsage, Unreadable
from llmreg.formats.events import is_server_sent, server_sent_events
from llmreg.providers import catalogue
from llmreg.providers.endpoint import TYPICAL_OUTPUT_TOKENS, CallFailed, Endpoint, Limits, Reply, http_failure
from llmreg.providers.growth import first_width
from llmreg.providers.http import HttpClient, HttpReply, import_client
from llmreg.providers.pricing import BYTES_PER_TOKEN, UNLISTED_OUTPUT_TOKENS, Price, cost_of
from llmreg.providers.reply import Verbatim
from llmreg.targets.capture.request import EMBEDDINGS, AppCall

_LIMIT_FIELDS = ("max_completion_tokens", "max_tokens", "max_output_tokens", "maxOutputTokens")
_ATTACHMENT_BYTES = IMAGE_TOKENS * BYTES_PER_TOKEN  # the text that an image counts as; its base64 is far longer
_UNKNOWN_FIELD_STATUSES = (400, 422)
_MOST_REPLY_BYTES = 256 * 2**20  # OpenAI's largest batch of embeddings is about 130 MB as JSON


class NoLongerAwaited(SampleError):
    """A call that failed is not tried again once the application has gone on without it."""


class CapturedModel(Endpoint):
    """Its requests are `AppCall`s. Each goes to the application's own URL, with its own headers."""

    inside_application = grows = True
    setup_fix = (
        "The application made this call: check the model, address and key that it uses. "
        "If it needs its own proxy or certificates, set 'capture: false'."
    )

    def __init__(self, name: str, url: str, limits: Limits, price: Price | None) -> None:
        self.name = name
        self.limits = limits
        self._origin = urlsplit(url).netloc
        self._price = price
        self.default_concurrency = first_width(url)
        self._gives_stream_usage = True

    @property
    def lane(self) -> str:
        return f"{self.name} {self._origin}"

    def key(self, request: AppCall) -> str:
        return request.key

    def warm_up(self) -> None:
        import_client()

    @property
    def has_price(self) -> bool:
        return self._cost(TokenUsage(1, 1)) is not None

    def _cost(self, usage: TokenUsage) -> float | None:
        return cost_of(self.name, usage, self._price)

    def estimate(self, request: AppCall) -> tuple[float | None, float | None]:
        asked = request.request
        size = len(request.content)
        longest = 0
        if request.api != EMBEDDINGS:
            params = asked.params if isinstance(asked, Request) else request.body
            limits = (params[name] for name in _LIMIT_FIELDS if isinstance(params.get(name), int))
            longest = next(limits, catalogue.entry(self.name).get("max_output_tokens") or UNLISTED_OUTPUT_TOKENS)
            if isinstance(asked, Request) and (attached := sum(len(each.attachments) for each in asked.messages)):
                size = len(msgspec.json.encode(asked)) + attached * _ATTACHMENT_BYTES
        likely = TokenUsage(size // BYTES_PER_TOKEN, min(longest, TYPICAL_OUTPUT_TOKENS))
        return self._cost(likely), self._cost(TokenUsage(size, longest))

    async def send(self, request: AppCall, http: HttpClient) -> Reply:
        if request.objection:
            raise CallFailed(request.objection, "setup")
        if request.was_sent and not request.is_awaited:
            raise NoLongerAwaited(f"{self.name}: the application stopped waiting before the provider had answered")
        started = time.perf_counter()
        request.refusal = None
        request.tries.append((started, math.inf))
        try:
            response, asked_for_usage = await self._post(request, http)
        except CallFailed as failure:
            request.refusal = failure.response
            request.refused_for_good = failure.kind == "final" and failure.response is not None
            raise
        finally:
            request.tries[-1] = started, time.perf_counter()
        text = response.body.decode(errors="replace")
        reply = self._read(request, text)
        reply.verbatim = Verbatim(response.content_type, _without_usage_event(text) if asked_for_usage else text)
        if not (request.is_connected() or request.has_lost_sample):
            reply.verbatim.late_by = time.perf_counter() - request.made_at
        return reply

    async def _post(self, call: AppCall, http: HttpClient) -> tuple[HttpReply, bool]:
        """A chat stream says what it used only on request, so that is added where the server allows it."""
        post = partial(http.request, "POST", call.url, call.headers, most_bytes=_MOST_REPLY_BYTES)
        is_silent = call.api == "openai_chat" and call.body.get("stream") and "stream_options" not in call.body
        if is_silent and self._gives_stream_usage:
            content = msgspec.json.encode(call.body | {"stream_options": {"include_usage": True}})
            try:
                return await post(content), True
            except CallFailed as failure:
                if not failure.response or failure.response[0] not in _UNKNOWN_FIELD_STATUSES:
                    raise
            response = await post(call.content)
            self._gives_stream_usage = False
            return response, False
        return await post(call.content), False

    def _read(self, call: AppCall, text: str) -> Reply:
        reply = Reply()
        body = None
        try:
            body = _whole_body(call, text)
            if call.api != EMBEDDINGS:
                completion = call.format.read_reply(body)
                reply.message = msgspec.structs.replace(completion.message, original=None)
                reply.served = completion.served
        except ReportedError as error:
            failure = http_failure(error.status, str(error), {}) if error.status else CallFailed(str(error))
            failure.billed = self._priced(Reply(), usage) if (usage := _usage(call, body)) else None
            raise failure from None
        except Unreadable as error:  # the application may well understand it, so it is passed on
            reply.problem = f"the reply was not understood: {error}"
        return self._priced(reply, _usage(call, body))

    def _priced(self, reply: Reply, usage: TokenUsage | None) -> Reply:
        if usage:
            reply.tokens_in = usage.tokens_in
            reply.tokens_out = usage.tokens_out
            reply.cost = self._cost(usage)
        elif self._cost(TokenUsage(1, 1)) == 0:
            reply.cost = 0
        return reply


def _whole_body(call: AppCall, text: str) -> Any:
    """The reply, or the one that a stream adds up to. What is neither is never kept for a replay."""
    try:
        if call.api != EMBEDDINGS and is_server_sent(text):
            return call.format.join_stream(event.fields for event in server_sent_events(text) if event.fields)
        body = parse_json(text)
    except ValueError:
        raise CallFailed(f"the reply is not JSON: {text}") from None
    if call.api == "gemini" and isinstance(body, list):  # its stream, where server-sent events are not asked for
        return call.format.join_stream(body)
    if call.api == EMBEDDINGS and isinstance(body, dict) and body.get("error"):
        raise ReportedError(as_text(body["error"]))
    return body


def _usage(call: AppCall, body: Any) -> TokenUsage | None:
    if call.api != EMBEDDINGS:
        return call.format.read_usage(body)
    match body:
        case {"usage": {"prompt_tokens": int(tokens)} | {"total_tokens": int(tokens)}}:
            return TokenUsage(tokens, 0)
        case {"usageMetadata": {"promptTokenCount": int(tokens)}}:
            return TokenUsage(tokens, 0)
    return None


def _without_usage_event(stream: str) -> str:
    """The application did not ask for it, and may take `choices[0]` of every event."""
    kept = []
    start = 0
    if is_server_sent(stream):
        for event in server_sent_events(stream):
            if event.fields.get("choices") or not event.fields.get("usage"):
                kept.append(stream[start : event.end])
            start = event.end
    return "".join(kept) + stream[start:]
