"""The providers that llmreg calls itself: where they are, what they speak and how they take a key."""

import os
from collections.abc import Callable
from typing import Literal, NamedTuple

FormatName = Literal["openai_chat", "openai_responses", "anthropic", "gemini"]  # modules of llmreg.formats

ANTHROPIC_TOKEN_VARIABLE = "ANTHROPIC_AUTH_TOKEN"
_ANTHROPIC_OAUTH_PREFIX = "sk-ant-oat"


class Key(NamedTuple):
    value: str
    variable: str  # where it came from


def _bearer(key: Key) -> dict[str, str]:
    return {"authorization": f"Bearer {key.value}"}


def openai_account_headers() -> dict[str, str]:
    headers = {
        "openai-organization": os.environ.get("OPENAI_ORGANIZATION") or os.environ.get("OPENAI_ORG_ID"),
        "openai-project": os.environ.get("OPENAI_PROJECT_ID"),
    }
    return {name: value.strip() for name, value in headers.items() if value}


def _openai(key: Key) -> dict[str, str]:
    return _bearer(key) | openai_account_headers()


def _anthropic(key: Key) -> dict[str, str]:
    version = {"anthropic-version": "2023-06-01"}
    if key.value.startswith(_ANTHROPIC_OAUTH_PREFIX):
        return version | _bearer(key) | {"anthropic-beta": "oauth-2025-04-20"}
    if key.variable == ANTHROPIC_TOKEN_VARIABLE:
        return version | _bearer(key)
    return version | {"x-api-key": key.value}


def _gemini(key: Key) -> dict[str, str]:
    return {"x-goog-api-key": key.value}


class Host(NamedTuple):
    base: str | None  # None where the user has to name one
    key_variables: tuple[str, ...] = ()  # none where the user runs the server
    format: FormatName = "openai_chat"
    headers: Callable[[Key], dict[str, str]] = _bearer
    version_path: str = ""  # added to a base that does not end with it
    own_paths: tuple[str, ...] = ()  # of its other API, which a base may end with
    litellm_variables: tuple[str, ...] = ()  # settings that only litellm acts on
    takes_schemas: bool = True  # False where it refuses `json_schema`, whatever litellm's table says


_OLLAMA = Host("http://localhost:11434", version_path="/v1", own_paths=("/api/chat", "/api/generate"))

HOSTS = {
    "openai": Host(
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        headers=_openai,
        litellm_variables=("LITELLM_ROUTE_ALL_CHAT_OPENAI_TO_RESPONSES",),
    ),
    "anthropic": Host(
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY", ANTHROPIC_TOKEN_VARIABLE),
        "anthropic",
        _anthropic,
        litellm_variables=("LITELLM_ANTHROPIC_DISABLE_URL_SUFFIX",),
    ),
    "gemini": Host(
        "https://generativelanguage.googleapis.com/v1beta", ("GEMINI_API_KEY", "GOOGLE_API_KEY"), "gemini", _gemini
    ),
    "mistral": Host(
        "https://api.mistral.ai",
        ("MISTRAL_API_KEY",),
        version_path="/v1",
        litellm_variables=("MISTRAL_AZURE_API_BASE",),
    ),
    "groq": Host("https://api.groq.com/openai/v1", ("GROQ_API_KEY",)),
    "openrouter": Host("https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY", "OR_API_KEY")),
    "deepseek": Host("https://api.deepseek.com/beta", ("DEEPSEEK_API_KEY",), takes_schemas=False),
    "xai": Host("https://api.x.ai/v1", ("XAI_API_KEY",)),
    "ollama": _OLLAMA,
    "ollama_chat": _OLLAMA,
    "hosted_vllm": Host(None),
}
KEY_VARIABLES = {provider: host.key_variables for provider, host in HOSTS.items() if host.key_variables}
