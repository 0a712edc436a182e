"""Building the request to a web application."""

import re
from typing import Any
from urllib.parse import parse_qs, quote, urlencode

import msgspec

from llmreg.core.templates import is_template, render, render_value
from llmreg.core.text import as_text
from llmreg.providers.endpoint import CallFailed
from llmreg.targets.application import AppRequest, history_for_application
from llmreg.targets.http_spec import HttpSpec
from llmreg.targets.variables import expand_template

_SESSION_OR_ID = re.compile(r"\{\{\s*(session|id)\s*\}\}")


def render_parts(spec: HttpSpec, fields: dict[str, Any]) -> tuple[str, dict[str, str], Any]:
    """The URL, headers and body. Variables from the environment go in first, so that a case can never name one."""
    url = expand_template(spec.http)
    if is_template(url):
        url = render(url, {name: quote(as_text(value), safe="") for name, value in fields.items()})
    headers = {name: render(expand_template(value), fields) for name, value in spec.headers.items()}
    return url, headers, render_value(expand_template(spec.body), fields)


def build_request(spec: HttpSpec, request: AppRequest) -> tuple[str, dict[str, str], bytes | None]:
    """The URL, the headers and the payload."""
    messages = request.transcript.messages
    # Where the application hands out the session id, there is none before its first reply.
    session = "" if spec.session and request.opens_session else request.session
    defaults = {"messages": history_for_application(messages), "prompt": messages[-1].content}
    url, headers, body = render_parts(spec, defaults | request.fields | {"session": session})
    if any(re.search("[\r\n\0]", value) for value in headers.values()):
        fix = "Check the variables under 'headers', and send text of several lines in 'body'."
        raise CallFailed(f"a header would contain a line break. {fix}", "final")
    headers = {"Content-Type": "application/json"} | headers
    if spec.method != "GET":
        return url, headers, msgspec.json.encode(request.fields if body is None else body)
    if body is None and not _url_holds_the_case(spec):
        taken = parse_qs(url.partition("?")[2], keep_blank_values=True)
        body = {name: value for name, value in request.fields.items() if name not in taken}
    return _with_query(url, body or {}), headers, None


def _url_holds_the_case(spec: HttpSpec) -> bool:
    return is_template(_SESSION_OR_ID.sub("", spec.http))


def _with_query(url: str, parameters: dict[str, Any]) -> str:
    if not parameters:
        return url
    url = url.partition("#")[0]
    query = urlencode({name: as_text(value) for name, value in parameters.items()}, quote_via=quote)
    return f"{url}&{query}" if "?" in url else f"{url}?{query}"
