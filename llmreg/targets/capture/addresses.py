"""Where a request to the gateway was meant to go."""

import os
from collections.abc import Callable

from llmreg.providers.hosts import KEY_VARIABLES

Resolver = Callable[[str], str | None]  # from what follows the secret in a request's path, to a URL

# For each provider: its own address, and the variables by which its SDKs and the frameworks are given another.
_BASES = {
    "openai": ("https://api.openai.com/v1", ("OPENAI_BASE_URL", "OPENAI_API_BASE")),
    "anthropic": ("https://api.anthropic.com", ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL")),
    "gemini": ("https://generativelanguage.googleapis.com", ("GOOGLE_GEMINI_BASE_URL",)),
}


def url_inside(path: str) -> str | None:
    """For a Python target, whose requests carry their own address as `SCHEME/HOST/PATH`."""
    scheme, _, rest = path.partition("/")
    return f"{scheme}://{rest}" if scheme in ("http", "https") else None


def url_by_provider(path: str) -> str | None:
    """For a command, whose requests come as `PROVIDER/PATH`. They go where the variables pointed before."""
    provider, _, rest = path.partition("/")
    if provider not in _BASES:
        return None
    own, variables = _BASES[provider]
    base = next(filter(None, (os.environ.get(name, "").strip() for name in variables)), own).rstrip("/")
    if provider == "anthropic":  # some clients take a base that has the version in it, and some add the version
        return f"{base.removesuffix('/v1')}/v1/{rest.removeprefix('v1/')}"
    return f"{base}/{rest}"


def base_variables(address: str) -> dict[str, str]:
    """The environment that points a command's SDKs at the gateway."""
    return {name: f"{address}/{provider}" for provider, (_, variables) in _BASES.items() for name in variables}


def placeholder_keys() -> dict[str, str]:
    """An SDK refuses to start without a key, even where every call will be replayed."""
    keys = (variables for variables in KEY_VARIABLES.values() if not any(map(os.environ.get, variables)))
    return {variables[0]: "offline" for variables in keys}


def without_proxy_for_loopback() -> dict[str, str]:
    """The environment that keeps requests to the gateway, and so their keys, away from a proxy."""
    if not any(name.lower() in ("http_proxy", "all_proxy") and value for name, value in os.environ.items()):
        return {}
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    return dict.fromkeys(("no_proxy", "NO_PROXY"), exempt if exempt == "*" else f"{exempt},127.0.0.1".lstrip(","))
