"""The litellm transport. Importing this module takes seconds, so only a cache miss that needs it does."""

import functools
import os
import sys
from contextvars import ContextVar
from typing import Any

# Without these, litellm downloads tables at import and reads a .env far from the working folder.
os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_OFFLINE_MODE="true", LITELLM_MODE="PRODUCTION")

import litellm
from litellm.types.utils import all_litellm_params

from llmreg.core.text import as_text
from llmreg.providers.endpoint import CallFailed, http_failure

litellm.suppress_debug_info = True

# These steer litellm itself (canned answers, fallbacks to other models, callbacks), not the model.
_CONTROLS = frozenset(all_litellm_params) - {"api_version", "allowed_openai_params", "base_model", "metadata"}
_redirects: ContextVar[list[int] | None] = ContextVar("redirects", default=None)  # set only during one of our calls


def _refuse_redirects(client: Any) -> None:
    """litellm follows redirects, key and all, and has no setting for every provider. Other users are not affected."""
    send = client.send

    @functools.wraps(send)
    async def send_without_following(self: Any, request: Any, **options: Any) -> Any:
        if (seen := _redirects.get()) is None:
            return await send(self, request, **options)
        response = await send(self, request, **options | {"follow_redirects": False})
        seen += [response.status_code] * response.is_redirect
        return response

    client.send = send_without_following


for _library in sys.modules.keys() & {"httpx", "httpx2"}:
    _refuse_redirects(sys.modules[_library].AsyncClient)


async def call(operation: str, request: dict[str, Any], **connection: Any) -> dict[str, Any]:
    """Make one attempt at `acompletion` or `aembedding`, and return the reply in the OpenAI format."""
    if controls := request.keys() & _CONTROLS:
        raise CallFailed(f"'{min(controls)}' is a litellm setting, not a parameter of the model", "setup")
    redirects: list[int] = []
    token = _redirects.set(redirects)
    try:
        response = await getattr(litellm, operation)(**request, **connection, max_retries=0)
    except Exception as error:
        raise (http_failure(redirects[0], "redirects are not followed", {}) if redirects else _failure(error)) from None
    finally:
        _redirects.reset(token)
    body: dict[str, Any] = response.model_dump(warnings=False)
    return body


def _failure(error: Any) -> CallFailed:
    detail = f"{error} {as_text(getattr(error, 'body', None))}".strip()
    if isinstance(error, litellm.UnsupportedParamsError) or "LLM Provider NOT provided" in detail:
        return CallFailed(detail, "setup")
    if isinstance(error, litellm.Timeout):
        return CallFailed(detail, "timeout")
    headers = getattr(error, "litellm_response_headers", None) or {}
    status = getattr(error, "status_code", None)
    if status == 422 and not headers:  # litellm's own code for an error body that came with HTTP 200
        status = 500
    lowered = {name.lower(): value for name, value in headers.items()}
    return http_failure(status if isinstance(status, int) and status >= 300 else 500, detail, lowered)


async def close() -> None:
    await litellm.close_litellm_async_clients()
