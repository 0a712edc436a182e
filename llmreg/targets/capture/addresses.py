"""Where a request to the gateway was meant to go."""

import os
import re
from collections.abc import Callable
from typing import NamedTuple

from llmreg.providers.hosts import KEY_VARIABLES
from llmreg.targets.capture.gateway import Incoming
from llmreg.targets.variables import value_of


class Route(NamedTuple):
    url: str
    objection: str = ""  # why nothing may be sent there; a replay needs only the URL


Resolver = Callable[[Incoming], Route | None]


class _Provider(NamedTuple):
    base: str
    variables: tuple[str, ...]  # by which a program is given another base: its own SDK's, then those of frameworks
    key_form: str  # of the keys that it issues


_ANTHROPIC = _Provider(
    "https://api.anthropic.com", ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL"), r"\bsk-ant-"
)
_PROVIDERS = (
    _Provider("https://api.openai.com/v1", ("OPENAI_BASE_URL", "OPENAI_API_BASE"), r"\bsk-(proj|svcacct)-|T3BlbkFJ"),
    _Provider("https://generativelanguage.googleapis.com", ("GOOGLE_GEMINI_BASE_URL",), r"\bAIza|\bAQ\."),
    _ANTHROPIC,
)
_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key")


def route_inside(incoming: Incoming) -> Route | None:
    """For a Python target, whose requests carry their own address as `SCHEME/HOST/PATH`."""
    scheme, _, rest = incoming.path.partition("/")
    return Route(f"{scheme}://{rest}") if scheme in ("http", "https") else None


def route_by_variable(dotenv_files: list[dict[str, str]], incoming: Incoming) -> Route | None:
    """For a command, whose requests come as `VARIABLE/PATH`. They go where that variable pointed before.

    Setting a variable that was unset hides what the program would have chosen: a `.env` file, or a default of its own.
    The request then goes only where its key is known to belong.
    """
    variable, _, path = incoming.path.partition("/")
    provider = next((each for each in _PROVIDERS if variable in each.variables), None)
    if provider is None:
        return None
    if base := value_of(variable):
        return Route(_joined(provider, base, path))
    credentials = " ".join([*(incoming.headers.get(name, "") for name in _KEY_HEADERS), path.partition("?")[2]])
    files_with_key = [file for file in dotenv_files if _holds_key(file, credentials)]
    if len(beside_key := _bases(provider, files_with_key)) == 1:
        return Route(_joined(provider, beside_key.pop(), path))
    url = _joined(provider, provider.base, path)
    others = _bases(provider, [dict(os.environ), *dotenv_files])
    if re.search(provider.key_form, credentials) and others <= {provider.base}:
        return Route(url)
    objection = (
        f"nothing was sent, because llmreg cannot tell which host the command's key is meant for. "
        f"Set {provider.variables[0]} in llmreg's environment to the address that it uses, such as {provider.base}"
    )
    return Route(url, objection)


def _holds_key(variables: dict[str, str], credentials: str) -> bool:
    keys = (value for name, value in variables.items() if name.upper().endswith(("KEY", "TOKEN")))
    return any(re.search(rf"(^|[ =]){re.escape(key)}($|[ &])", credentials) for key in keys)


def _bases(provider: _Provider, settings: list[dict[str, str]]) -> set[str]:
    return {each.get(name, "").strip().rstrip("/") for each in settings for name in provider.variables} - {""}


def _joined(provider: _Provider, base: str, path: str) -> str:
    base = base.rstrip("/")
    if provider is _ANTHROPIC:  # some clients take a base that has the version in it, and some add the version
        return f"{base.removesuffix('/v1')}/v1/{path.removeprefix('v1/')}"
    return f"{base}/{path}"


def base_variables(address: str) -> dict[str, str]:
    """The environment that points a command's SDKs at the gateway."""
    names = []
    for provider in _PROVIDERS:
        # A framework prefers its own variable, so setting that would hide the SDK's.
        names += [provider.variables[0], *(list(filter(value_of, provider.variables)) or provider.variables)]
    return {name: f"{address}/{name}" for name in names}


def placeholder_keys() -> dict[str, str]:
    """An SDK refuses to start without a key, even where every call will be replayed."""
    keys = (variables for variables in KEY_VARIABLES.values() if not any(map(os.environ.get, variables)))
    return {variables[0]: "offline" for variables in keys}


def without_proxy_for_loopback() -> dict[str, str]:
    """The environment that keeps requests to the gateway, and so their keys, away from a proxy."""
    if not any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") and os.environ[name] for name in os.environ):
        return {}
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    return dict.fromkeys(("no_proxy", "NO_PROXY"), exempt if exempt == "*" else f"{exempt},127.0.0.1".lstrip(","))
