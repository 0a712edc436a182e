"""Loopback HTTP servers for the tests."""

import contextlib
import itertools
import json
import socket
import struct
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: dict
    at: float

    @property
    def model(self):
        return self.body["model"]

    @property
    def said(self):
        return _text(self.body["messages"][-1]["content"])

    @property
    def system(self):
        first = self.body["messages"][0]
        return _text(self.body.get("system") or (first["content"] if first["role"] == "system" else ""))


def _text(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or ())


@dataclass
class Raw:
    status: int = 200
    body: object = b""
    headers: dict = field(default_factory=dict)
    fault: str = ""  # "reset" drops the connection; "cut" sends half of the body


@dataclass
class Says:
    text: str | None = ""
    calls: tuple = ()  # (name, arguments); arguments that are text are sent as they are
    finish: str = "stop"
    served: str = ""
    tokens: tuple = (30, 90)


def error(status, message="no", headers=None, **fields):
    return Raw(status, {"error": {"message": message, "type": "error"} | fields}, headers or {})


def verdict(passed, reason="because"):
    return json.dumps({"reason": reason, "verdict": "pass" if passed else "fail"})


class Server:
    """Calls `respond(request)`, which returns a `Raw`."""

    def __init__(self, respond=None):
        self.respond, self.requests = respond, []
        self.in_flight = self.peak = 0
        self._lock = threading.Lock()
        outer = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

            def do_POST(self):
                with contextlib.suppress(ConnectionError):
                    outer._handle(self)

            do_GET = do_HEAD = do_PATCH = do_POST

            def log_message(self, *args):
                pass

        class Listener(ThreadingHTTPServer):
            request_queue_size = 256

            def handle_error(self, *args):
                import sys

                if not isinstance(sys.exception(), ConnectionError):
                    super().handle_error(*args)

        self._http = Listener(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *args):
        self._http.shutdown()
        self._http.server_close()

    def take(self):
        """The requests since the last time that this was called."""
        taken, self.requests = self.requests, []
        return taken

    def reply_to(self, request):
        return self.respond(request)

    def _handle(self, handler):
        body = json.loads(handler.rfile.read(int(handler.headers.get("content-length") or 0)) or b"{}")
        headers = {name.lower(): value for name, value in handler.headers.items()}
        request = Request(handler.command, handler.path, headers, body, time.monotonic())
        with self._lock:
            self.requests.append(request)
            self.in_flight += 1
            self.peak = max(self.peak, self.in_flight)
        try:
            reply = self.reply_to(request)
        finally:
            with self._lock:
                self.in_flight -= 1
        handler.close_connection = bool(reply.fault)
        if reply.fault == "reset":
            handler.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            return
        data = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        handler.send_response(reply.status)
        for name, value in ({"content-type": "application/json", "content-length": len(data)} | reply.headers).items():
            handler.send_header(name, str(value))
        handler.end_headers()
        if request.method != "HEAD":
            handler.wfile.write(data[: len(data) // 2] if reply.fault == "cut" else data)


class ModelServer(Server):
    """Speaks the OpenAI and Anthropic formats. `respond` may also return text or a `Says`; by default it echoes."""

    def __init__(self):
        super().__init__(lambda request: request.said)
        self._ids = itertools.count()

    def model(self, name="openai/local", **keys):
        return {"model": name, "api_base": self.url if name.startswith("anthropic/") else f"{self.url}/v1"} | keys

    def reply_to(self, request):
        reply = self.respond(request)
        if isinstance(reply, Raw):
            return reply
        says = reply if isinstance(reply, Says) else Says(reply)
        wire = self._anthropic if request.path.endswith("/messages") else self._openai
        return Raw(body={"id": f"id{next(self._ids)}", "model": says.served or request.model} | wire(says))

    def _openai(self, says):
        message = {"role": "assistant", "content": says.text}
        if says.calls:
            message["tool_calls"] = [
                {
                    "id": f"call_{next(self._ids)}",
                    "type": "function",
                    "function": {"name": name, "arguments": args if isinstance(args, str) else json.dumps(args)},
                }
                for name, args in says.calls
            ]
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if says.calls else says.finish}
        usage = {"prompt_tokens": says.tokens[0], "completion_tokens": says.tokens[1], "total_tokens": sum(says.tokens)}
        return {"object": "chat.completion", "created": 1, "choices": [choice], "usage": usage}

    def _anthropic(self, says):
        content = [{"type": "text", "text": says.text}] if says.text else []
        content += [
            {"type": "tool_use", "id": f"toolu_{next(self._ids)}", "name": n, "input": a} for n, a in says.calls
        ]
        stop = "tool_use" if says.calls else {"stop": "end_turn", "length": "max_tokens"}[says.finish]
        usage = {"input_tokens": says.tokens[0], "output_tokens": says.tokens[1]}
        return {"type": "message", "role": "assistant", "content": content, "stop_reason": stop, "usage": usage}
