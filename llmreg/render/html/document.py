"""One HTML file that holds its own style, script and data, and may load nothing else."""

import base64
import hashlib
import html
from collections.abc import Iterator, Sequence
from importlib.resources import files
from string import Template
from typing import Any

from llmreg.core.jsondata import json_pieces
from llmreg.core.text import printable

_STYLES = ("theme.css", "layout.css", "cases.css")
_BASIC_SCRIPTS = ("dom.js", "storage.js", "text.js", "transcript.js", "sent.js", "labels.js")
_POLICY = (
    "default-src 'none'; script-src {script}; style-src {style}; img-src data:; base-uri 'none'; form-action 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)


def document(title: str, body: str, scripts: Sequence[str], data: dict[str, Any], **texts: str) -> Iterator[bytes]:
    """`body` and `scripts` name files in `page/`. `texts` fill the body's gaps, which need no script."""
    style = "\n".join(map(_read, _STYLES))
    script = "\n".join(['"use strict";', *map(_read, (*_BASIC_SCRIPTS, *scripts))])
    page = Template(_read("page.html")).substitute(
        policy=_POLICY.format(script=_source_hash(script), style=_source_hash(style)),
        title=html.escape(title),
        body=Template(_read(body)).substitute({name: html.escape(printable(text)) for name, text in texts.items()}),
        style=style,
        script=script,
        data="\0",
    )
    before_data, after_data = page.encode().split(b"\0")
    yield before_data
    for piece in json_pieces(data):
        # JSON has "<" only within strings. Without it, no text can close the element or open a comment.
        yield piece.replace(b"<", rb"\u003c")
    yield after_data


def _read(name: str) -> str:
    return (files("llmreg.render") / "page" / name).read_text(encoding="utf-8")


def _source_hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
