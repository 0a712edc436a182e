"""The check that a reply's links work."""

import re
from urllib.parse import urlsplit

from llmreg.checks import services
from llmreg.checks.base import (
    ONLY_OPTIONS,
    Check,
    Context,
    Grade,
    fail,
)
from llmreg.core.convert import Count, Positive
from llmreg.core.errors import SampleError
from llmreg.core.text import as_text, count, some

MOST_LINKS = 100
_URL = re.compile(
    r"""(?:https?://|(?<![\w@./-])www\.(?=\w))(?:(?!\]\(|[,;]https?://)[^\s<>"`|\\“”‘’«»—…\u3000-\u303f\uff00-\uffef])+""",
    re.I,
)
_CLOSERS = {")": "(", "]": "[", "}": "{"}


def find_urls(text: str) -> list[str]:
    """Each URL once, without the punctuation and brackets of the sentence round it."""
    urls = []
    position = 0
    while match := _URL.search(text, position):
        depth = dict.fromkeys(_CLOSERS.values(), 0)
        url = match[0]
        for index, character in enumerate(url):
            if character in depth:
                depth[character] += 1
            elif character in _CLOSERS:
                depth[_CLOSERS[character]] -= 1
                if depth[_CLOSERS[character]] < 0:
                    url = url[:index]
                    break
        position = match.start() + len(url)
        url = url.rstrip(".,;:!?'*_~").replace("&amp;", "&")
        urls.append(f"https://{url}" if url.lower().startswith("www.") else url)
    return list(dict.fromkeys(urls))


class Links(Check, kw_only=True):
    """Every URL in the replies gives a 2xx after redirects. Private addresses are refused unless in `allow_hosts`."""

    example = "links: {min: 1, domains: [example.com], from_sources: false, max_unverified: 2}"
    syntax = ONLY_OPTIONS
    min: Count = 0
    domains: list[str] = []
    from_sources: bool = False
    allow_hosts: list[str] = []
    max_unverified: Count = 2
    timeout: Positive = 10

    @property
    def passes_on_absence(self) -> bool:
        return True  # a broken link may be in what is missing

    async def grade(self, text: str, context: Context) -> Grade:
        earlier = [message.content for message in context.transcript.messages[:-1] if message.role == "assistant"]
        urls = find_urls("\n".join([*earlier, text]))
        if not self.min <= len(urls) <= MOST_LINKS:
            wanted = f"at least {count(self.min, 'link')}" if len(urls) < self.min else f"at most {MOST_LINKS} links"
            return fail(f"expected {wanted}, found {len(urls)}")
        if self.domains and (strays := [url for url in urls if not self._in_domains(url)]):
            return fail(f"expected links to {', '.join(self.domains)}, found {some(strays)}")
        if self.from_sources and (invented := _not_in_sources(urls, context)):
            return fail(f"expected only links that a tool or the retriever returned, found {some(invented)}")
        return await self._visit(urls) if urls else Grade("pass")

    def _in_domains(self, url: str) -> bool:
        try:
            host = (urlsplit(url).hostname or "").rstrip(".")
        except ValueError:
            return False
        return any(f".{host}".endswith(f".{domain.lower()}") for domain in self.domains)

    async def _visit(self, urls: list[str]) -> Grade:
        statuses = await services.link_statuses(urls, tuple(host.lower() for host in self.allow_hosts), self.timeout)
        broken, errors, unverified = (
            [f"{url} ({status.detail})" for url, status in zip(urls, statuses, strict=True) if status.state == state]
            for state in ("broken", "error", "unverified")
        )
        if broken:
            return fail(f"expected working links, found {some(broken)}")
        if errors:
            raise SampleError(f"cannot check {some(errors)}")
        if len(unverified) > self.max_unverified:
            return fail(f"expected at most {count(self.max_unverified, 'unverified link')}, found {some(unverified)}")
        return Grade("pass", f"unverified: {some(unverified)}" if unverified else "")


def _not_in_sources(urls: list[str], context: Context) -> list[str]:
    transcript = context.transcript
    sources = [call.result or "" for call in transcript.tool_calls] + [as_text(context.case.fields.get("context"))]
    sources += [f"{document.id}\n{document.text}" for step in transcript.retrievals for document in step.documents]
    known = {url.partition("#")[0].rstrip("/") for url in find_urls("\n".join(sources).replace("\\/", "/"))}
    return [url for url in urls if url.partition("#")[0].rstrip("/") not in known]
