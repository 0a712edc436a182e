"""The loopback server to which an application's requests come. Only the secret in a request's path lets it in."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from llmreg.core.secrets import public_url
from llmreg.core.text import to_json
from llmreg.providers.http import proxy_for

if TYPE_CHECKING:
    from aiohttp import ClientSession, web

# These describe one connection, and are set anew for the next.
_CONNECTION_HEADERS = frozenset(
    {"host", "connection", "keep-alive", "content-length", "transfer-encoding", "accept-encoding", "content-encoding"}
    | {"expect", "te", "upgrade", "proxy-authorization"}
)


class Incoming(NamedTuple):
    method: str
    path: str  # what follows the secret, with the query
    headers: dict[str, str]  # with lower-case names
    content: bytes
    is_connected: Callable[[], bool]  # whether the application is still waiting for the reply


class Outgoing(NamedTuple):
    status: int
    content: bytes
    headers: Mapping[str, str]


def error_reply(status: int, message: str) -> Outgoing:
    """In a shape that each provider's SDK shows. llmreg has retried already, so the SDK is asked not to."""
    body = {"type": "error", "error": {"type": "llmreg_error", "code": status, "message": message}}
    return refusal(status, to_json(body))


def refusal(status: int, body: str) -> Outgoing:
    return Outgoing(status, body.encode(), {"content-type": "application/json", "x-should-retry": "false"})


Handler = Callable[[Incoming], Awaitable[Outgoing]]


class Gateway:
    def __init__(self) -> None:
        self.origin = ""
        self._handlers: dict[str, Handler] = {}
        self._starting = asyncio.Lock()
        self._listener: asyncio.Server | None = None
        self._server: web.Server | None = None
        self._session: ClientSession | None = None

    async def start(self) -> None:
        async with self._starting:
            if self._listener is None:
                loop = asyncio.get_running_loop()
                self._listener = await loop.create_server(self._new_connection, "127.0.0.1", 0, backlog=1024)
                self.origin = f"http://127.0.0.1:{self._listener.sockets[0].getsockname()[1]}"

    def open_address(self, handler: Handler, within: str = "") -> str:
        """Once an address `within` another is closed, its requests go to that other one."""
        secret = f"{within.rpartition('/')[2]}-{os.urandom(16).hex()}".lstrip("-")
        self._handlers[secret] = handler
        return f"{self.origin}/{secret}"

    def close_address(self, address: str) -> None:
        del self._handlers[address.rpartition("/")[2]]

    def _new_connection(self) -> Any:
        """aiohttp is imported only now, since many applications call no model."""
        from aiohttp import web

        self._server = self._server or web.Server(self._handle, access_log=None, logger=_quiet_logger())
        return self._server()

    async def _handle(self, request: "web.BaseRequest") -> "web.Response":
        from aiohttp import web

        secret, _, path = request.raw_path.removeprefix("/").partition("/")
        if handler := self._handlers.get(secret) or self._handlers.get(secret.partition("-")[0]):
            try:
                headers = _end_to_end(request.headers)
                content = await request.content.read()
            except (ConnectionError, web.RequestPayloadError):  # as when the application dies while it sends
                return web.Response(status=400, text="the request's body is cut short or cannot be unpacked")
            reply = await handler(Incoming(request.method, path, headers, content, lambda: bool(request.transport)))
        else:
            reply = error_reply(403, "this address belongs to no sample that is running")
        return web.Response(status=reply.status, body=reply.content, headers=reply.headers)

    async def pass_on(self, url: str, incoming: Incoming) -> Outgoing:
        """Send a request that is for no model to where it would have gone."""
        import aiohttp

        self._session = self._session or aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(), cookie_jar=aiohttp.DummyCookieJar()
        )
        try:
            async with self._session.request(
                incoming.method,
                url,
                headers=incoming.headers,
                data=incoming.content or None,
                allow_redirects=False,
                proxy=proxy_for(url),
            ) as response:
                return Outgoing(response.status, await response.read(), _end_to_end(response.headers))
        except (aiohttp.ClientError, ConnectionError) as error:
            return error_reply(502, f"no reply from {public_url(url)}: {type(error).__name__}")

    async def close(self) -> None:
        if self._listener:
            self._listener.close()
        if self._server:
            self._server.pre_shutdown()
            await self._server.shutdown(timeout=0.1)
        if self._session:
            await self._session.close()


def _quiet_logger() -> logging.Logger:
    """A request that is not valid HTTP gets an error reply. Its traceback must not mix with llmreg's output."""
    logger = logging.getLogger(__name__)
    logger.addHandler(logging.NullHandler())
    return logger


def _end_to_end(headers: Mapping[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items() if name.lower() not in _CONNECTION_HEADERS}
