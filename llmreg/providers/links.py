"""Following URLs that a model wrote, without letting it reach private addresses."""

import asyncio
import errno
import ipaddress
import socket
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Any, Literal, NamedTuple

import aiohttp
from yarl import URL

from llmreg.core.version import VERSION

_PER_HOST, _IN_ALL, _MOST_REDIRECTS = 4, 32, 10
_WALLED = (401, 403, 407, 408, 429, 451, 503, 999)
_NO_SUCH_NAME = (socket.EAI_NONAME, getattr(socket, "EAI_NODATA", socket.EAI_NONAME))
_ALWAYS_RESOLVES = "a.root-servers.net"  # looked up, never contacted, to tell a dead domain from a dead network
_WRAPS_IPV4 = [
    ipaddress.ip_network(block) for block in ("::/96", "64:ff9b::/96", "64:ff9b:1::/48", "2002::/16", "2001::/32")
]

Lookup = Callable[[str], Awaitable[list[str]]]


class LinkStatus(NamedTuple):
    state: Literal["ok", "broken", "unverified", "error"]
    detail: str = ""


def _link_status(http_status: int) -> LinkStatus:
    detail = f"HTTP {http_status}"
    if 200 <= http_status < 300:
        return LinkStatus("ok", detail)
    return LinkStatus("unverified" if http_status in _WALLED else "broken", detail)


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(ip, ipaddress.IPv6Address):
        if ip.ipv4_mapped:
            return is_public(str(ip.ipv4_mapped))
        if ip.is_site_local or any(ip in block for block in _WRAPS_IPV4):
            return False
    return ip.is_global and not (ip.is_multicast or ip.is_reserved)


async def system_lookup(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


class _Pinned(aiohttp.abc.AbstractResolver):
    """Connections go to the addresses that were vetted, so a second look-up cannot swap them."""

    def __init__(self) -> None:
        self.addresses: dict[str, list[str]] = {}

    async def resolve(self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET) -> list[Any]:
        common = {"hostname": host, "port": port, "proto": 0, "flags": socket.AI_NUMERICHOST}
        addresses = self.addresses[host.rstrip(".")]
        return [common | {"host": a, "family": socket.AF_INET6 if ":" in a else socket.AF_INET} for a in addresses]

    async def close(self) -> None:
        return


class LinkChecker:
    """Visits each URL once in a run."""

    def __init__(self, lookup: Lookup = system_lookup) -> None:
        self._lookup, self._pinned = lookup, _Pinned()
        self._visits: dict[tuple[str, tuple[str, ...]], asyncio.Task[LinkStatus]] = {}
        self._hosts: dict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(_PER_HOST))
        self._all = asyncio.Semaphore(_IN_ALL)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(resolver=self._pinned, limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": f"llmreg/{VERSION} (link check)"},
        )

    async def status(self, url: str, allow_hosts: tuple[str, ...], timeout: float) -> LinkStatus:
        key = url.partition("#")[0], allow_hosts
        if key not in self._visits:
            self._visits[key] = asyncio.create_task(self._follow(*key, timeout))
        return await asyncio.shield(self._visits[key])

    async def _follow(self, start: str, allow_hosts: tuple[str, ...], timeout: float) -> LinkStatus:
        try:
            url = URL(start)
            for _ in range(_MOST_REDIRECTS + 1):
                if refusal := await self._vet(url, allow_hosts):
                    return refusal
                async with self._hosts[url.host or ""], self._all, asyncio.timeout(timeout):
                    status, location = await self._visit(url)
                if not (300 <= status < 400 and location):
                    return _link_status(status)
                url = url.join(URL(location))
        except TimeoutError:
            return LinkStatus("unverified", "timed out")
        except ValueError:
            return LinkStatus("broken", "not a valid URL")
        except (aiohttp.ClientError, OSError) as error:
            if getattr(error, "errno", None) in (errno.ENETUNREACH, errno.ENETDOWN):
                return LinkStatus("error", "there is no network")
            if isinstance(error, aiohttp.ClientConnectorError):
                return LinkStatus("broken", f"cannot connect ({type(error).__name__})")
            return LinkStatus("unverified", "the server hung up")
        return LinkStatus("broken", "too many redirects")

    async def _visit(self, url: URL) -> tuple[int, str | None]:
        """Many servers mishandle HEAD, so GET has the last word. Its body is never read."""
        try:
            async with self._session.head(url, allow_redirects=False) as response:
                if response.status < 400 or response.status == 429:
                    return response.status, response.headers.get("Location")
        except aiohttp.ServerDisconnectedError:
            pass
        async with self._session.get(url, allow_redirects=False) as response:
            return response.status, response.headers.get("Location")

    async def _vet(self, url: URL, allow_hosts: tuple[str, ...]) -> LinkStatus | None:
        host = (url.raw_host or "").rstrip(".")
        if url.scheme not in ("http", "https") or not host:
            return LinkStatus("broken", "not an http or https URL")
        if host not in self._pinned.addresses:
            try:
                self._pinned.addresses.setdefault(host, await self._lookup(host))
            except socket.gaierror as error:
                if not await self._is_online():
                    return LinkStatus("error", "there is no network")
                if error.errno in _NO_SUCH_NAME:
                    return LinkStatus("broken", "the domain does not exist")
                return LinkStatus("unverified", "its name server failed")
        allowed = host in allow_hosts or f"{host}:{url.port}" in allow_hosts
        if allowed or all(map(is_public, self._pinned.addresses[host])):
            return None
        return LinkStatus("broken", f"{host} is a private address, and not in allow_hosts")

    async def _is_online(self) -> bool:
        try:
            return bool(await self._lookup(_ALWAYS_RESOLVES))
        except socket.gaierror:
            return False

    async def close(self) -> None:
        for visit in self._visits.values():
            visit.cancel()
        await self._session.close()
