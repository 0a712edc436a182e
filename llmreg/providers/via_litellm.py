"""The route through litellm. Importing this module takes seconds, so only a cache miss that needs it does."""

import contextlib
import functools
import json
import os
import ssl
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

# Without these, litellm downloads tables at import and reads a .env far from the working folder.
os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_OFFLINE_MODE="true", LITELLM_MODE="PRODUCTION")

import litellm
from litellm.types.utils import all_litellm_params

from llmreg.core.attachments import read_base64
from llmreg.core.messages import Original
from llmreg.core.text import as_text
from llmreg.formats import openai_chat, openai_responses
from llmreg.formats.base import ModelFormat, Request
from llmreg.providers.connection import NO_KEY, Connection
from llmreg.providers.failures import CallFailed, certificate_failure, http_failure
from llmreg.providers.hosts import ANTHROPIC_TOKEN_VARIABLE, openai_account_headers
from llmreg.providers.http import parse_json
from llmreg.providers.reply import Reply

litellm.suppress_debug_info = True

# These steer litellm itself (canned answers, fallbacks to other models, callbacks), not the model.
_CONTROLS = frozenset(all_litellm_params) - {"api_version", "allowed_openai_params", "base_model", "metadata"}
_FIND_THEIR_OWN_CREDENTIALS = ("bedrock", "sagemaker", "vertex_ai", "azure")
_responses: ContextVar[list[Any] | None] = ContextVar("responses", default=None)  # set only during one of our calls


def _watch(client: Any) -> None:
    """Keep the HTTP responses to our own calls, since litellm's version of them leaves things out.

    litellm also follows redirects, key and all, and has no setting for every provider. Other users are not affected.
    """
    send = client.send

    @functools.wraps(send)
    async def send_without_following(self: Any, request: Any, **options: Any) -> Any:
        if (seen := _responses.get()) is None:
            return await send(self, request, **options)
        seen.append(response := await send(self, request, **options | {"follow_redirects": False}))
        return response

    client.send = send_without_following


for _library in sys.modules.keys() & {"httpx", "httpx2"}:
    _watch(sys.modules[_library].AsyncClient)


class Answer(NamedTuple):
    format: ModelFormat
    body: Any
    latency: float | None
    translation: dict[str, Any] | None = None  # litellm's chat completion, where `body` is the provider's own reply

    def with_state_to_echo(self, reply: Reply) -> Reply:
        """litellm takes a turn's reasoning state back only in the form in which it gave it."""
        if self.translation:
            turns = (choice["message"] for choice in self.translation["choices"])
            calls = len(reply.message.tool_calls)
            turn = next((turn for turn in turns if len(turn.get("tool_calls") or ()) == calls), None)
            needed = turn and (calls or turn.get("reasoning_items"))
            reply.message.original = Original(openai_chat.NAME, turn) if needed else None
        return reply


async def complete(connection: Connection, request: Request) -> Answer:
    arguments = request.params | {"messages": openai_chat.write_messages(request.messages, read_base64)}
    if request.tools:
        arguments["tools"] = openai_chat.write_tools(request.tools)
    responses: list[Any] = []
    try:
        completion = await _call("acompletion", connection, arguments, responses)
    except CallFailed:
        # litellm gives up on some replies that are whole, such as one that was cut off before any text.
        if openai_responses.is_reply(original := _successful_body(responses)):
            return Answer(openai_responses, original, _latency(responses))
        raise
    original = _successful_body(responses)
    if openai_responses.is_reply(original):
        return Answer(openai_responses, original, _latency(responses), completion)
    _restore_ending(completion, original)
    return Answer(openai_chat, completion, _latency(responses))


async def embed(connection: Connection, arguments: dict[str, Any]) -> dict[str, Any]:
    return await _call("aembedding", connection, arguments, [])


def _restore_ending(completion: dict[str, Any], original: dict[str, Any]) -> None:
    for choice in completion.get("choices") or ():
        if original.get("done_reason") == "length":  # Ollama's
            choice["finish_reason"] = "length"
        ended_turn = "end_turn" in (original.get("stop_reason"), original.get("stopReason"))  # Anthropic's, Bedrock's
        if ended_turn and choice["message"].get("content") is None:
            choice["message"]["content"] = ""  # an answer of no words, and no fault


def _successful_body(responses: list[Any]) -> dict[str, Any]:
    if responses and responses[-1].is_success:
        with contextlib.suppress(CallFailed):
            if isinstance(body := parse_json(_text(responses[-1])), dict):
                return body
    return {}


def _latency(responses: list[Any]) -> float | None:
    """The time of the HTTP exchange alone, since litellm imports much of itself during its first call."""
    if len(responses) == 1 and responses[0].is_closed:
        return round(float(responses[0].elapsed.total_seconds()), 4)
    return None


def _text(response: Any) -> str:
    try:
        return str(response.text)
    except RuntimeError:  # it was read as a stream
        return ""


async def _call(
    operation: str, connection: Connection, arguments: dict[str, Any], responses: list[Any]
) -> dict[str, Any]:
    """Make one attempt, and add the HTTP responses that it gets to `responses`."""
    if controls := arguments.keys() & _CONTROLS:
        raise CallFailed(
            f"'{min(controls)}' is a litellm setting, not a parameter of the model. Remove it from 'params'.", "setup"
        )
    if connection.provider in ("ollama", "ollama_chat"):
        # litellm asks the server about a model that it does not list, and blocks every other call while it waits.
        listing = {"litellm_provider": connection.provider, "mode": "chat", "supports_function_calling": True}
        litellm.model_cost.setdefault(connection.spec.model, listing)
    token = _responses.set(responses)
    try:
        result = await getattr(litellm, operation)(**arguments | _settings(connection))
    except Exception as error:
        raise _failure(error, responses, connection.provider) from None
    finally:
        _responses.reset(token)
    body: dict[str, Any] = parse_json(json.dumps(result.model_dump(warnings=False), default=str))
    return body


def _settings(connection: Connection) -> dict[str, Any]:
    spec = connection.spec
    settings = {
        "model": spec.model,
        "api_base": connection.base,
        "api_key": _api_key(connection),
        "timeout": spec.timeout + 1,  # so that llmreg's own comes first
        "max_retries": 0,
    }
    headers = openai_account_headers() if connection.provider == "openai" else {}
    headers |= spec.params.get("extra_headers") or {}
    return settings | {"extra_headers": headers} if headers else settings


def _api_key(connection: Connection) -> str | None:
    if key := connection.key:
        # An auth token travels in another header, which litellm fills in itself.
        is_token = connection.provider == "anthropic" and key.variable == ANTHROPIC_TOKEN_VARIABLE
        return None if is_token else key.value
    if connection.base and connection.provider not in _FIND_THEIR_OWN_CREDENTIALS:
        return NO_KEY.value
    return None


def _failure(error: Any, responses: list[Any], provider: str) -> CallFailed:
    detail = f"{error} {as_text(getattr(error, 'body', None))}".strip()
    if any(response.is_redirect for response in responses):
        return http_failure(responses[-1].status_code, "redirects are not followed", {})
    if responses and responses[-1].is_error:
        return http_failure(responses[-1].status_code, _text(responses[-1]) or detail, responses[-1].headers)
    for cause in _causes(error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return certificate_failure(cause)
        if isinstance(cause, ImportError) and provider.startswith("vertex_ai"):
            return CallFailed("Vertex AI needs Google's packages. Run: pip install 'litellm[google]'", "setup")
    if isinstance(error, litellm.UnsupportedParamsError) or "LLM Provider NOT provided" in detail:
        return CallFailed(detail, "setup")
    if isinstance(error, litellm.Timeout):
        return CallFailed(detail, "timeout")
    status = getattr(error, "status_code", None)
    # 422 is litellm's own code for an error body that came with HTTP 200.
    if not isinstance(status, int) or status < 300 or (status == 422 and responses):
        status = 500
    return http_failure(status, detail, {})


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:  # litellm raises some errors from themselves
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


async def close() -> None:
    await litellm.close_litellm_async_clients()
