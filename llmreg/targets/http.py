"""A web application."""

import os
import re
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote

import msgspec

from llmreg.core.case import Case
from llmreg.core.jsondata import compiled_path, query
from llmreg.core.secrets import SECRET_HEADER, header_secrets, looks_like_key, public_url
from llmreg.core.templates import is_template, render, render_value
from llmreg.core.text import as_text, digest, to_json
from llmreg.core.workspace import Workspace
from llmreg.providers.connection import url_secrets
from llmreg.providers.endpoint import CallFailed, Reply
from llmreg.providers.http import import_client, parse_json
from llmreg.providers.spec import require_url
from llmreg.targets.answer_fields import READ_KEYS
from llmreg.targets.answers import read_answer
from llmreg.targets.application import AppEndpoint, Application, ApplicationSpec, AppRequest, history_for_application

if TYPE_CHECKING:
    from llmreg.providers.http import HttpClient

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SIGNALS = ("ping", "heartbeat", "keepalive", "keep-alive", "start", "done", "end", "close")  # events with no text
_PARTS = ("output", "retrieved", "messages", "session")


class HttpSpec(ApplicationSpec, kw_only=True):
    http: str
    method: Literal["POST", "PUT", "GET"] = "POST"
    headers: dict[str, str] = {}
    body: Any = None
    output: str | None = None
    retrieved: str | None = None
    messages: str | None = None
    session: str | None = None

    def __post_init__(self) -> None:
        if not self.http.startswith("${"):
            require_url(self.http, "http")
        for path in filter(None, (getattr(self, part) for part in _PARTS)):
            compiled_path(path)


def _expand(text: str) -> str:
    return _VARIABLE.sub(lambda match: os.environ.get(match[1], "").strip(), text)


def _has_our_shape(name: str, value: Any) -> bool:
    if name in ("messages", "retrieved") and isinstance(value, list):
        key = "role" if name == "messages" else "id"
        return all(key in item if isinstance(item, dict) else name == "retrieved" for item in value)
    return isinstance(value, {"usage": dict, "cost": int | float, "truncated": bool}.get(name, ()))


class HttpTarget(Application):
    Spec = HttpSpec
    spec: HttpSpec
    endpoint: "HttpEndpoint"

    def __init__(self, name: str, spec: HttpSpec, workspace: Workspace) -> None:
        super().__init__(name, spec, workspace, HttpEndpoint(name, spec))

    def describe(self) -> dict[str, str]:
        spec = self.spec
        # A hash, since the query and the headers may hold keys.
        plain_headers = {name: value for name, value in spec.headers.items() if not SECRET_HEADER.search(name)}
        details = digest([spec.http, spec.method, plain_headers, [getattr(spec, part) for part in _PARTS]])
        url = spec.http.partition("?")[0] if spec.http.startswith("${") else public_url(spec.http)
        return super().describe() | {"URL": url, "request body": as_text(spec.body), "request details": details}

    def validate(self, case: Case) -> None:
        supplied = {"messages": [], "session": "", "prompt": ""}
        self.endpoint.render(supplied | ({"input": ""} if case.is_conversation else {}) | case.variables)


class HttpEndpoint(AppEndpoint):
    setup_fix = "Check the target's URL and headers."

    def __init__(self, name: str, spec: HttpSpec) -> None:
        super().__init__(name, spec)
        self.spec = spec

    @cached_property
    def _variables(self) -> list[str]:
        return _VARIABLE.findall(" ".join((self.spec.http, *self.spec.headers.values())))

    def missing_key(self) -> str | None:
        return next((name for name in self._variables if not os.environ.get(name)), None)

    def secrets(self) -> list[str]:
        headers = {name: _expand(value) for name, value in self.spec.headers.items()}
        past_host = re.sub(r"^(https?://)?[^/?]*", "", self.spec.http)  # answers may rightly name the host
        values = (os.environ.get(n, "") for n in _VARIABLE.findall(" ".join((past_host, *self.spec.headers.values()))))
        from_environment = (value for value in values if looks_like_key(value) and "://" not in value)
        return [*from_environment, *header_secrets(headers), *url_secrets(_expand(self.spec.http))]

    def key(self, request: AppRequest) -> str:
        plain = [_expand(value) for name, value in self.spec.headers.items() if not SECRET_HEADER.search(name)]
        return digest([request.key, _expand(self.spec.http), plain], 16)

    def render(self, fields: dict[str, Any]) -> tuple[str, dict[str, str], Any]:
        """Variables from the environment go in first, so that a case's text can never name one."""
        url = _expand(self.spec.http)
        if is_template(url):
            url = render(url, {name: quote(as_text(value), safe="") for name, value in fields.items()})
        headers = {name: render(_expand(value), fields) for name, value in self.spec.headers.items()}
        return url, headers, render_value(self.spec.body, fields)

    def warm_up(self) -> None:
        import_client()

    async def send(self, request: AppRequest, http: "HttpClient") -> Reply:
        fields, transcript = request.fields, request.transcript
        # Where the application hands out the session id, there is none before its first reply.
        session = "" if self.spec.session and request.opens_session else request.session
        defaults = {"messages": history_for_application(transcript.messages), "prompt": transcript.messages[-1].content}
        url, headers, body = self.render(defaults | fields | {"session": session})
        if any(re.search("[\r\n\0]", value) for value in headers.values()):
            raise CallFailed("a header would contain a line break", "final")
        body = request.visible_fields if body is None else body
        payload = None if self.spec.method == "GET" else msgspec.json.encode(body)
        response = await http.request(self.spec.method, url, {"Content-Type": "application/json"} | headers, payload)
        content, kind = response.body, response.content_type
        if kind == "text/event-stream":
            parts = self._from_events(content.decode("utf-8-sig", "replace"))
        elif "json" in kind or self.spec.output:
            parts = self._parts(parse_json(content))
        else:
            parts = {"output": content.decode(errors="replace")}
        if missing := self._missing(parts):
            raise CallFailed(f"nothing at {missing} in the reply: {content.decode(errors='replace')}", "final")
        reply = read_answer({key: value for key, value in parts.items() if key in READ_KEYS})
        reply.session = (self.spec.session and as_text(parts.get("session"))) or request.session
        return reply

    def _missing(self, parts: dict[str, Any]) -> str | None:
        """The path of a part without which the reply would be graded as an empty answer, or as one with no calls."""
        if self.spec.messages and "messages" not in parts:
            return self.spec.messages
        if "output" not in parts and (self.spec.output or not (parts.get("messages") or "retrieved" in parts)):
            return self.spec.output or "$.output (set 'output' to the JSONPath of the answer)"
        return None

    def _parts(self, document: Any) -> dict[str, Any]:
        """Parts without a path are read from the keys that a Python target would use."""
        parts = dict(document) if isinstance(document, dict) else {"output": document}
        if parts.get("error") and "error" not in (self.spec.output or ""):
            raise CallFailed(f"the application reported an error: {to_json(parts['error'])}", "final")
        if self.spec.output:  # then its other keys are its own, and a `cost` or `messages` may mean something else
            parts = {name: value for name, value in parts.items() if _has_our_shape(name, value)}
        for part in _PARTS:
            if path := getattr(self.spec, part):
                found = query(path, document)
                if part in ("retrieved", "messages"):
                    # An empty list is an answer; a reply that has no such list is not.
                    listed = found or query(re.split(r"\[[*?]|\.\*|\.\.", path)[0], document)
                    items = found[0] if len(found) == 1 and isinstance(found[0], list) else found
                    parts[part] = items if listed else None
                else:
                    parts[part] = found[0] if len(found) == 1 else "".join(map(as_text, found)) or None
        return {part: value for part, value in parts.items() if value is not None}

    def _from_events(self, stream: str) -> dict[str, Any]:
        """Join the output and messages of server-sent events; for the rest, the last event that has one wins."""
        parts: dict[str, Any] = {}
        pieces = []
        for event in re.sub(r"\r\n?", "\n", stream).split("\n\n"):
            lines = [
                (name, value.removeprefix(" ")) for name, _, value in (x.partition(":") for x in event.split("\n"))
            ]
            data = "\n".join(value for name, value in lines if name == "data")
            if ("event", "error") in lines:
                raise CallFailed(f"the stream reported an error: {data}")
            if not data or data == "[DONE]":
                continue
            found: dict[str, Any] = {"output": data}
            if data.strip()[:1] + data.strip()[-1:] in (("{}", '""') if self.spec.output else ("{}",)):
                found = self._parts(parse_json(data))
            elif self.spec.output or any(name == "event" and value in _SIGNALS for name, value in lines):
                continue
            if "output" in found:
                pieces.append(as_text(found["output"]))
            if (earlier := parts.get("messages")) and found.get("messages", earlier)[: len(earlier)] != earlier:
                found["messages"] = earlier + found["messages"]
            parts |= {part: value for part, value in found.items() if value != [] or part not in parts}
        return parts | {"output": "".join(pieces)} if pieces else parts
