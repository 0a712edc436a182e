"""Loopback HTTP servers for the tests."""

import contextlib
import gzip
import itertools
import json
import socket
import struct
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from streamed import as_stream


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: dict
    at: float

    @property
    def format(self):
        endings = {"/messages": "anthropic", "/responses": "responses", "enerateContent": "gemini"}
        path = self.path.partition("?")[0]
        return next((name for ending, name in endings.items() if path.endswith(ending)), "chat")

    @property
    def model(self):
        return self.body.get("model") or self.path.rpartition("/")[2].partition(":")[0]

    @property
    def turns(self):
        if isinstance(self.body.get("input"), str):
            return [{"role": "user", "content": self.body["input"]}]
        return self.body.get("messages") or self.body.get("input") or self.body["contents"]

    @property
    def said(self):
        return _text(self.turns[-1].get("content") or self.turns[-1].get("parts"))

    @property
    def system(self):
        if self.turns[0].get("role") == "system":
            return _text(self.turns[0]["content"])
        instruction = self.body.get("systemInstruction") or self.body.get("system_instruction") or {}
        return _text(self.body.get("system") or self.body.get("instructions") or instruction.get("parts"))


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
    finish: str = "stop"  # OpenAI's word; one that the other formats have no word for is sent as it is
    served: str = ""
    tokens: tuple = (30, 90)
    thought: str = "Let me see."  # sent only with a signature
    signature: str = ""  # reasoning state, which the provider wants back
    usage: dict = field(default_factory=dict)  # further fields of the usage, in the format's own names
    fields: dict = field(default_factory=dict)  # and of the whole reply


def error(status, message="no", headers=None, **fields):
    return Raw(status, {"error": {"message": message, "type": "error"} | fields}, headers or {})


def verdict(passed, reason="because"):
    return json.dumps({"reason": reason, "verdict": "pass" if passed else "fail"})


class Server:
    """Calls `respond(request)`, which returns a `Raw`."""

    def __init__(self, respond=None, tls=None):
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
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._http.server_port}"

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
        content = handler.rfile.read(int(handler.headers.get("content-length") or 0)) or b"{}"
        body = json.loads(gzip.decompress(content) if handler.headers.get("content-encoding") == "gzip" else content)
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
    """Speaks the four formats. `respond` may also return text or a `Says`; by default it echoes."""

    def __init__(self, tls=None):
        super().__init__(lambda request: request.said, tls)
        self._ids = itertools.count()

    def model(self, name="openai/local", **keys):
        at_root = name.startswith(("anthropic/", "ollama"))
        return {"model": name, "api_base": self.url if at_root else f"{self.url}/v1"} | keys

    def reply_to(self, request):
        reply = self.respond(request)
        if isinstance(reply, Raw):
            return reply
        says = reply if isinstance(reply, Says) else Says(reply)
        served, write = says.served or request.model, getattr(self, f"_{request.format}")
        if request.format == "gemini":
            body = {"responseId": f"id{next(self._ids)}", "modelVersion": served} | write(says)
        else:
            body = {"id": f"id{next(self._ids)}", "model": served} | write(says)
        if request.body.get("stream") or "streamGenerateContent" in request.path:
            return Raw(body=as_stream(body | says.fields, request), headers={"content-type": "text/event-stream"})
        return Raw(body=body | says.fields)

    def _chat(self, says):
        message = {"role": "assistant", "content": says.text}
        if says.signature:
            message["reasoning_content"] = says.thought
            message["reasoning_details"] = [{"type": "reasoning.encrypted", "data": says.signature}]
        if says.calls:
            message["tool_calls"] = [
                {"id": f"call_{next(self._ids)}", "type": "function", "function": _function(name, args)}
                for name, args in says.calls
            ]
        if says.calls and says.signature:
            message["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": says.signature}}
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if says.calls else says.finish}
        usage = {"prompt_tokens": says.tokens[0], "completion_tokens": says.tokens[1], "total_tokens": sum(says.tokens)}
        return {"object": "chat.completion", "created": 1, "choices": [choice], "usage": usage | says.usage}

    def _responses(self, says):
        output = []
        if says.signature:
            summary = [{"type": "summary_text", "text": says.thought}]
            reasoning = {"summary": summary, "encrypted_content": says.signature}
            output.append({"type": "reasoning", "id": f"rs_{next(self._ids)}", **reasoning})
        if says.text:
            output.append(output_message(says.text, "commentary" if says.calls else "final_answer"))
        for name, args in says.calls:
            ids = {"id": f"fc_{next(self._ids)}", "call_id": f"call_{next(self._ids)}"}
            output.append({"type": "function_call", "status": "completed", **ids, **_function(name, args)})
        reason = {"stop": None, "length": "max_output_tokens"}.get(says.finish, says.finish)
        usage = {
            "input_tokens": says.tokens[0],
            "output_tokens": says.tokens[1],
            "total_tokens": sum(says.tokens),
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        }
        return {
            "object": "response",
            "created_at": 1,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "status": "incomplete" if reason else "completed",
            "incomplete_details": reason and {"reason": reason},
            "output": output,
            "usage": usage | says.usage,
        }

    def _anthropic(self, says):
        content = []
        if says.signature:
            content.append({"type": "thinking", "thinking": says.thought, "signature": says.signature})
        if says.text:
            content.append({"type": "text", "text": says.text})
        for name, args in says.calls:
            content.append({"type": "tool_use", "id": f"toolu_{next(self._ids)}", "name": name, "input": args})
        stops = {"stop": "end_turn", "length": "max_tokens", "content_filter": "refusal"}
        stop = "tool_use" if says.calls else stops.get(says.finish, says.finish)
        usage = {"input_tokens": says.tokens[0], "output_tokens": says.tokens[1]} | says.usage
        return {"type": "message", "role": "assistant", "content": content, "stop_reason": stop, "usage": usage}

    def _gemini(self, says):
        parts = [{"text": says.text}] if says.text else []
        parts += [{"functionCall": {"name": name, "args": args}} for name, args in says.calls]
        if says.signature:
            parts[-1]["thoughtSignature"] = says.signature
            parts.insert(0, {"text": says.thought, "thought": True})
        stop = {"stop": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}.get(says.finish, says.finish)
        usage = {"promptTokenCount": says.tokens[0], "candidatesTokenCount": says.tokens[1]}
        return {
            "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": stop}],
            "usageMetadata": usage | {"totalTokenCount": sum(says.tokens)} | says.usage,
        }


def output_message(text, phase="final_answer"):
    """An item of OpenAI's Responses API."""
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {
        "type": "message",
        "id": "msg_1",
        "role": "assistant",
        "status": "completed",
        "phase": phase,
        "content": content,
    }


def _function(name, args):
    return {"name": name, "arguments": args if isinstance(args, str) else json.dumps(args)}
