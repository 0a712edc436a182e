"""The run's one HTTP session, opened when it is first needed."""

import json
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

import msgspec

from llmreg.core.secrets import public_url
from llmreg.core.text import well_formed
from llmreg.providers.endpoint import MAX_REPLY_BYTES, CallFailed, http_failure

if TYPE_CHECKING:
    import aiohttp


def import_client() -> None:
    import aiohttp  # noqa: F401


@cache
def proxy_for(url: str) -> str | None:
    """The environment's proxy. aiohttp's own look-up costs a thread switch a request, and reads .netrc."""
    import urllib.parse
    import urllib.request

    parts = urllib.parse.urlsplit(url)
    return None if urllib.request.proxy_bypass(parts.netloc) else urllib.request.getproxies().get(parts.scheme)


def parse_json(body: bytes | str) -> Any:
    """A reply's JSON. Models do emit lone surrogates, which strict parsers refuse."""
    try:
        return msgspec.json.decode(body)
    except (ValueError, RecursionError):
        pass
    try:
        return json.loads(well_formed(json.dumps(json.loads(body), ensure_ascii=False)))
    except (ValueError, RecursionError):
        text = body if isinstance(body, str) else body.decode(errors="replace")
        raise CallFailed(f"the reply is not JSON: {text}") from None


class HttpClient:
    def __init__(self) -> None:
        self._session: aiohttp.ClientSession | None = None

    async def request(self, method: str, url: str, headers: Mapping[str, str], body: bytes | None) -> tuple[bytes, str]:
        """The body and content type of a 2xx reply. Redirects are refused: they lead to hosts nobody configured."""
        import aiohttp

        if self._session is None:
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0),
                timeout=aiohttp.ClientTimeout(),
                cookie_jar=aiohttp.DummyCookieJar(),
            )
        try:
            async with self._session.request(
                method, url, data=body, headers=headers, allow_redirects=False, proxy=proxy_for(url)
            ) as response:
                content = bytearray()
                while chunk := await response.content.readany():
                    content += chunk
                    if len(content) > MAX_REPLY_BYTES:
                        raise CallFailed(f"the reply is over the limit of {MAX_REPLY_BYTES >> 20} MB", "final")
        except ValueError as error:
            raise CallFailed(f"cannot request {public_url(url)}: {type(error).__name__}", "setup") from None
        except (aiohttp.ClientError, ConnectionError) as error:
            cause = getattr(error, "strerror", None) or type(error).__name__
            raise CallFailed(f"no reply from {public_url(url)}: {cause}") from None
        if response.status >= 300:
            raise http_failure(response.status, content.decode(errors="replace"), response.headers)
        return bytes(content), response.content_type

    async def close(self) -> None:
        if self._session:
            await self._session.close()
