"""One request that an application made of a model."""

import importlib
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, cast
from urllib.parse import parse_qsl, urlsplit

import msgspec

from llmreg.core.errors import SampleError
from llmreg.core.jsondata import map_leaves
from llmreg.core.messages import Message, ToolResult, ToolUse
from llmreg.core.secrets import SECRET_HEADER, header_secrets, public_url, url_secrets
from llmreg.core.text import as_text, digest, excerpt, to_json
from llmreg.formats.base import ModelFormat, Request
from llmreg.providers.hosts import HOSTS

MASK = "[volatile]"
EMBEDDINGS = "embeddings"

# These say who is asking and how the bytes travel. They differ from call to call, and change no answer.
_INCIDENTAL_HEADER = re.compile(
    "^(accept|content-|user-agent|x-stainless-|x-goog-api-client|x-server-timeout|sec-fetch-|baggage|x-datadog-|x-b3-)"
    "|idempotency|trace|request-id|session|correlation|^openai-(organization|project)$"
)
_INCIDENTAL_FIELDS = frozenset({"user", "metadata", "labels", "safety_identifier", "prompt_cache_key"})
_TRANSPORT_FIELDS = frozenset({"stream", "stream_options"})
_SHORTEST_GENERATED_ID = 12  # a shorter id might also be an argument's value
_MODEL_IN_PATH = re.compile(r"(?<=/models/)[^/:]+(?=:\w+$)")
_PROVIDER_BY_API = {"anthropic": "anthropic", "gemini": "gemini"}
_EMBEDDED_TEXTS_KEPT = 3


class AppCall:
    """`headers` have lower-case names. `volatile` are the patterns of text that must not tell two requests apart."""

    def __init__(
        self,
        api: str,
        url: str,
        headers: Mapping[str, str],
        content: bytes,
        body: dict[str, Any],
        volatile: Sequence[re.Pattern[str]],
    ) -> None:
        self.api = api
        self.url = url
        self.headers = headers
        self.content = content
        self.body = body
        self._volatile = volatile
        self.key = ""
        self.made_at = time.perf_counter()
        self.objection = ""  # why it must not be sent
        self.tries: list[tuple[float, float]] = []  # when each began and ended; the end is infinite until it comes
        self.is_connected: Callable[[], bool] = lambda: True
        self.has_lost_sample = False  # to a crash, a time-out or an exception
        self.refused_for_good = False  # by the provider, for what this request holds
        self.refusal: tuple[int, str] | None = None  # the provider's last error: its status and its body

    @property
    def was_sent(self) -> bool:
        return bool(self.tries)

    @property
    def is_awaited(self) -> bool:
        return self.is_connected() and not self.has_lost_sample

    @property
    def format(self) -> ModelFormat:
        return cast(ModelFormat, importlib.import_module(f"llmreg.formats.{self.api}"))

    @cached_property
    def provider(self) -> str:
        """By the host, or else by the format."""
        parts = urlsplit(self.url)
        if known := _providers_by_host().get(parts.netloc):
            return known
        if (parts.hostname or "").endswith(".openai.azure.com"):
            return "azure"
        return "gemini" if _MODEL_IN_PATH.search(parts.path) else _PROVIDER_BY_API.get(self.api, "openai")

    @property
    def model(self) -> str:
        """As a model target would name it."""
        in_path = _MODEL_IN_PATH.search(urlsplit(self.url).path)
        return f"{self.provider}/{in_path[0] if in_path else as_text(self.body.get('model'))}"

    def use_model(self, name: str) -> None:
        """`name` is without the provider's prefix."""
        parts = urlsplit(self.url)
        if _MODEL_IN_PATH.search(parts.path):
            self.url = parts._replace(path=_MODEL_IN_PATH.sub(lambda _: name, parts.path)).geturl()
        else:
            self.body = self.body | {"model": name}
            self.content = msgspec.json.encode(self.body)

    def secrets(self) -> list[str]:
        return [*header_secrets(self.headers), *url_secrets(self.url)]

    @cached_property
    def significant(self) -> dict[str, Any]:
        """All of the request that can change the answer, with what is volatile masked."""
        secrets = url_secrets(self.url)
        parts = {
            "URL": public_url(self.url),
            "query": {name: value for name, value in parse_qsl(urlsplit(self.url).query) if value not in secrets},
            "headers": {name: value for name, value in sorted(self.headers.items()) if _is_significant(name)},
            "body": {name: value for name, value in self.body.items() if name not in _INCIDENTAL_FIELDS},
        }
        return cast(dict[str, Any], map_leaves(parts, self._masked)) if self._volatile else parts

    def _masked(self, value: Any) -> Any:
        """A number is masked as its text, and stays a number if that is left as it was."""
        if isinstance(value, bool) or value is None:
            return value
        text = str(value)
        for pattern in self._volatile:
            text = pattern.sub(MASK, text)
        return value if text == str(value) else text

    @cached_property
    def request(self) -> Request | SampleError:
        """What was asked, or why that cannot be read."""
        body = {name: value for name, value in self.significant["body"].items() if name not in _TRANSPORT_FIELDS}
        if self.api == EMBEDDINGS:
            return _embedding_request(body)
        try:
            return self.format.read_request(body)
        except SampleError as error:
            return error

    @cached_property
    def identity(self) -> str:
        """Ids of tool calls count by their order alone, since some frameworks make up new ones on every run."""
        text = to_json(self.significant)
        for number, call_id in enumerate(dict.fromkeys(self._call_ids())):
            text = text.replace(to_json(call_id), f'"call {number}"')
        return digest(text, 16)

    def _call_ids(self) -> Iterator[str]:
        if isinstance(self.request, Request):
            for message in self.request.messages:
                for part in message.parts:
                    if isinstance(part, ToolUse | ToolResult) and len(part.id) >= _SHORTEST_GENERATED_ID:
                        yield part.id


def _is_significant(header: str) -> bool:
    return not (_INCIDENTAL_HEADER.search(header) or SECRET_HEADER.search(header))


@cache
def _providers_by_host() -> dict[str, str]:
    return {urlsplit(host.base).netloc: name for name, host in reversed(HOSTS.items()) if host.base}


def _embedding_request(body: dict[str, Any]) -> Request:
    """An index may be built from thousands of texts, so only the start of the first few is kept."""
    given = body.get("input") or body.get("requests") or body.get("content")
    texts = given if isinstance(given, list) else [given]
    shown = [excerpt(as_text(text), 300) for text in texts[:_EMBEDDED_TEXTS_KEPT]]
    if len(texts) > len(shown):
        shown.append(f"... and {len(texts) - len(shown):,} more")
    params = {name: value for name, value in body.items() if name not in ("model", "input", "requests", "content")}
    return Request([Message.of("user", "\n".join(shown))], params=params)
