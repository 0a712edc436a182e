"""The run's one HTTP session, opened when it is first needed."""

import time
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from llmreg.core import jsondata
from llmreg.core.secrets import public_url
from llmreg.core.types import Record
from llmreg.providers.failures import CallFailed, certificate_failure, http_failure
from llmreg.providers.reply import MAX_REPLY_BYTES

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
    proxies = urllib.request.getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(parts.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def parse_json(body: bytes | str) -> Any:
    try:
        return jsondata.parse_json(body)
    except ValueError:
        text = body if isinstance(body, str) else body.decode(errors="replace")
        raise CallFailed(f"the reply is not JSON: {text}") from None


class HttpReply(Record):
    status: int
    content_type: str
    charset: str | None
    body: bytes
    arrivals: list[tuple[int, float]]  # for each chunk, the bytes so far and the seconds since the request was sent


class HttpClient:
    def __init__(self) -> None:
        self._session: aiohttp.ClientSession | None = None

    async def request(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None, most_bytes: int = MAX_REPLY_BYTES
    ) -> HttpReply:
        """A 2xx reply. Redirects are refused: they lead to hosts nobody configured."""
        import aiohttp

        if self._session is None:
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0),
                timeout=aiohttp.ClientTimeout(),
                cookie_jar=aiohttp.DummyCookieJar(),
            )
        started, arrivals = time.perf_counter(), []
        try:
            async with self._session.request(
                method, url, data=body, headers=headers, allow_redirects=False, proxy=proxy_for(url)
            ) as response:
                content = bytearray()
                while chunk := await response.content.readany():
                    content += chunk
                    arrivals.append((len(content), time.perf_counter() - started))
                    if len(content) > most_bytes:
                        raise CallFailed(f"the reply is over the limit of {most_bytes >> 20} MB", "final")
        except aiohttp.ClientConnectorCertificateError as error:
            raise certificate_failure(error.certificate_error) from None
        except ValueError as error:
            fix = "Check that the URL, the headers and any proxy's address are well formed."
            raise CallFailed(f"cannot request {public_url(url)}: {type(error).__name__}. {fix}", "setup") from None
        except (aiohttp.ClientError, ConnectionError) as error:
            cause = getattr(error, "strerror", None) or type(error).__name__
            raise CallFailed(f"no reply from {public_url(url)}: {cause}") from None
        if response.status >= 300:
            raise http_failure(response.status, content.decode(errors="replace"), response.headers)
        return HttpReply(response.status, response.content_type, response.charset, bytes(content), arrivals)

    async def close(self) -> None:
        if self._session:
            await self._session.close()
