"""Sends an application's model requests to llmreg, from the HTTP libraries that the SDKs are built on.

A request is only given a new address, on loopback, with the old one inside it. The address tells llmreg which sample
made the request. Each library is hooked when the application imports it.
"""

from __future__ import annotations

import asyncio
import contextvars
import functools
import importlib.util
import json
import sys
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from . import lineage
from .model_calls import api_of, may_be_model_call

# The address of the sample that the running code belongs to.
sample_address: contextvars.ContextVar[str | None] = contextvars.ContextVar("llmreg_sample", default=None)
# The addresses for a request that belongs to no sample: `import` while the application is imported, then `shared`.
_addresses: dict[str, str] = {}
_lasting_loops: set[object] = set()
_before_each_call: list[Callable[[], None]] = []


def install(addresses: dict[str, str], loop: asyncio.AbstractEventLoop, announce: Callable[[], None]) -> None:
    """`loop` lasts as long as the process. `announce` tells llmreg of new keys, before a reply can hold one."""
    _before_each_call.append(announce)
    _addresses.update(addresses)
    _lasting_loops.add(loop)
    lineage.install()
    sys.meta_path.insert(0, _HookOnImport())
    for name in _HOOKS.keys() & sys.modules.keys():
        _HOOKS[name](sys.modules[name])


def end_import() -> None:
    _addresses.pop("import", None)


def _is_for_model(path: str, headers: Any, body: Any) -> bool:
    if any(name.lower() == "content-encoding" for name in headers):
        return True  # only llmreg's server can unpack it, and that passes on what is not for a model
    try:
        fields = json.loads(body) if isinstance(body, (bytes, bytearray, str)) else body
    except ValueError:
        return False
    return api_of(path, fields) is not None


def _new_address(url: str, headers: Any, body: Any) -> str | None:
    """Where to send this request instead, if it is for a model."""
    parts = urlsplit(url)
    # One library may be built on another, and then the request has its new address already.
    if parts.netloc == urlsplit(_addresses["shared"]).netloc or not _is_for_model(parts.path, headers, body):
        return None
    lineage.note_model_call()
    for announce in _before_each_call:
        announce()
    host = parts.netloc.rpartition("@")[2]
    query = f"?{parts.query}" if parts.query else ""
    address = sample_address.get() or _addresses.get("import") or _addresses["shared"]
    return f"{address}/{parts.scheme}/{host}{parts.path}{query}"


def _hook_httpx(httpx: Any) -> None:
    send, send_async = httpx.HTTPTransport.handle_request, httpx.AsyncHTTPTransport.handle_async_request

    def is_candidate(transport: Any, request: Any) -> bool:
        over_unix_socket = getattr(getattr(transport, "_pool", None), "_uds", None)
        return may_be_model_call(request.method, request.url.path) and not over_unix_socket

    def readdressed(request: Any) -> Any:
        address = _new_address(str(request.url), request.headers, request.content)
        if address is None:
            return None
        timeout = {"timeout": request.extensions.get("timeout", {})}
        return httpx.Request("POST", address, headers=request.headers, content=request.content, extensions=timeout)

    def uses_proxy(transport: Any) -> bool:
        return any(getattr(getattr(transport, "_pool", None), name, None) for name in ("_proxy", "_proxy_url"))

    def whole(response: Any) -> Any:
        return httpx.Response(response.status_code, headers=response.headers, content=response.content)

    @functools.wraps(send)
    def handle_request(self: Any, request: Any) -> Any:
        if not is_candidate(self, request):
            return send(self, request)
        request.read()
        captured = readdressed(request)
        if captured is None or not uses_proxy(self):
            return send(self, captured or request)
        with httpx.HTTPTransport(verify=False) as direct:  # plain HTTP on loopback; loading certificates is slow
            response = send(direct, captured)
            response.read()
            return whole(response)

    @functools.wraps(send_async)
    async def handle_async_request(self: Any, request: Any) -> Any:
        if not is_candidate(self, request):
            return await send_async(self, request)
        await request.aread()
        captured = readdressed(request)
        # A connection belongs to the loop that opened it. One that a client kept after `asyncio.run` would fail.
        if captured is None or (asyncio._get_running_loop() in _lasting_loops and not uses_proxy(self)):
            return await send_async(self, captured or request)
        async with httpx.AsyncHTTPTransport(verify=False) as direct:
            response = await send_async(direct, captured)
            await response.aread()
            return whole(response)

    httpx.HTTPTransport.handle_request = handle_request
    httpx.AsyncHTTPTransport.handle_async_request = handle_async_request


def _hook_aiohttp(aiohttp: Any) -> None:
    send = aiohttp.ClientSession._request

    @functools.wraps(send)
    async def _request(self: Any, method: str, str_or_url: Any, **options: Any) -> Any:
        if method.upper() == "POST":
            url = self._build_url(str_or_url)
            headers = dict(options.get("headers") or {})
            body = options.get("data") or options.get("json")
            if may_be_model_call(method, url.path) and (address := _new_address(str(url), headers, body)):
                return await send(self, method, address, **{**options, "proxy": None, "server_hostname": None})
        return await send(self, method, str_or_url, **options)

    aiohttp.ClientSession._request = _request


def _hook_requests(requests: Any) -> None:
    send = requests.adapters.HTTPAdapter.send

    @functools.wraps(send)
    def send_captured(self: Any, request: Any, *arguments: Any, **options: Any) -> Any:
        is_candidate = may_be_model_call(request.method, urlsplit(request.url).path)
        if is_candidate and (address := _new_address(request.url, request.headers, request.body)):
            request = request.copy()
            request.url = address
            options["proxies"] = {}
        return send(self, request, *arguments, **options)

    requests.adapters.HTTPAdapter.send = send_captured


def _hook_thread_pools(threads: Any) -> None:
    """Work that is handed to a pool stays with its sample. A bare thread may serve many, so it has none."""
    submit = threads.ThreadPoolExecutor.submit

    @functools.wraps(submit)
    def submit_with_sample(self: Any, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        address = sample_address.get()

        def run() -> Any:
            token = sample_address.set(address)
            try:
                return function(*arguments, **options)
            finally:
                sample_address.reset(token)

        return submit(self, run)

    threads.ThreadPoolExecutor.submit = submit_with_sample


_HOOKS: dict[str, Callable[[Any], None]] = {
    "httpx": _hook_httpx,
    "httpx2": _hook_httpx,
    "aiohttp": _hook_aiohttp,
    "requests": _hook_requests,
    "concurrent.futures.thread": _hook_thread_pools,
}


class _HookOnImport:
    """A finder that lets the others find a library, and hooks it once it has run."""

    def __init__(self) -> None:
        self._finding: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _HOOKS or name in self._finding:
            return None
        self._finding.add(name)
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._finding.discard(name)
        if spec is not None and spec.loader is not None:
            spec.loader = _HookingLoader(spec.loader)
        return spec


class _HookingLoader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        try:
            _HOOKS[module.__name__](module)
        except AttributeError:  # the project's own file of that name, and not the library
            return
