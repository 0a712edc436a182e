"""The address rule is tested as a pure function; everything else on this test's own loopback servers."""

import asyncio
import socket
import time

import pytest
from servers import Raw, Server

from llmreg.checks.links import find_urls
from llmreg.providers.links import LinkChecker, is_public


@pytest.mark.parametrize(
    "address",
    ["127.0.0.1", "10.1.2.3", "192.168.0.1", "172.16.0.1", "169.254.1.1", "100.64.0.1", "0.0.0.0", "224.0.0.1", "240.0.0.1",
     "::1", "::", "fe80::1%eth0", "fc00::1", "fec0::1", "ff02::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"],
)  # fmt: skip
def test_addresses_that_are_not_public(address):
    assert not is_public(address)


def test_addresses_that_are_public():
    assert all(map(is_public, ["93.184.216.34", "2606:2800:220:1::1", "::ffff:93.184.216.34"]))


@pytest.mark.parametrize(
    ("text", "urls"),
    [
        ("See https://a.test/x.", ["https://a.test/x"]),
        ("(see https://a.test/x_(y)), ok", ["https://a.test/x_(y)"]),
        ('[a](https://a.test/1 "title")[b](https://a.test/2)', ["https://a.test/1", "https://a.test/2"]),
        ("[https://a.test/1](https://a.test/2)", ["https://a.test/1", "https://a.test/2"]),
        ("**https://a.test/?q=1&r=2**, <http://b.test>", ["https://a.test/?q=1&r=2", "http://b.test"]),
        ("www.a.test/x! me@www.b.test https://a.test/y。好", ["https://www.a.test/x", "https://a.test/y"]),
    ],
)
def test_finding_urls(text, urls):
    assert find_urls(text) == urls


def site(request):
    kind, _, rest = request.path[1:].partition("/")
    if kind == "to":
        return Raw(302, headers={"location": rest or request.path})
    if kind == "slow":
        time.sleep(float(rest.partition("?")[0]))
    if kind == "nohead":
        return Raw(405) if request.method == "HEAD" else Raw(headers={"content-length": 10**12})
    return Raw(int(kind) if kind.isdecimal() else 200)


def test_links(llmreg):
    with Server(site) as web, Server(site) as private:
        table = {
            "ok": ("{0}/ok and {0}/ok#part", "pass", ""),
            "again": ("[x]({0}/ok)", "pass", ""),
            "moved": ("{0}/to//fine", "pass", ""),
            "no head": ("{0}/nohead", "pass", ""),
            "gone": ("{0}/to//404", "fail", "HTTP 404"),
            "loop": ("{0}/to/", "fail", "too many redirects"),
            "walled": ("{0}/403 {0}/slow/3", "pass", "unverified"),
            "too walled": ("{0}/403 {0}/429 {0}/503", "fail", "at most 2 unverified"),
            "private": ("{1}/x", "fail", "private address"),
            "private hop": ("{0}/to/{1}/x", "fail", "private address"),
            "file hop": ("{0}/to/file:///nothing", "fail", "not an http"),
            "none": ("no link", "fail", "at least 1 link"),
            "many": (" ".join(f"{{0}}/slow/0.05?{n}" for n in range(20)), "pass", ""),
        }
        check = {"links": {"min": 1, "timeout": 1.5, "allow_hosts": [web.url.removeprefix("http://")]}}
        llmreg.recorded({name: row[0].format(web.url, private.url) for name, row in table.items()}, [check])
        llmreg("run", code=1)
    for name, (_, status, words) in table.items():
        assert (llmreg.statuses[name], words in llmreg.check(name)["reason"]) == (status, True), name
    assert [request.path for request in web.requests].count("/ok") == 1
    assert web.peak <= 5  # four at a time, and one that llmreg has given up on
    assert not private.requests


def test_domains_and_sources(llmreg):
    with Server(site) as web:
        retrieved = [{"id": "d", "text": f"Read {web.url}/real."}]
        outputs = {name: {"output": f"{web.url}/{name}", "retrieved": retrieved} for name in ("real", "invented")}
        allowed = {"allow_hosts": ["127.0.0.1"]}
        llmreg.recorded(
            outputs, [{"links": allowed | {"from_sources": True}}, {"links": allowed | {"domains": ["a.test"]}}]
        )
        llmreg("run", code=1)
    assert [llmreg.check(name, n)["status"] for n in (0, 1) for name in outputs] == ["pass", "fail", "fail", "fail"]


def test_a_link_that_dies_is_caught_though_the_answer_is_a_replay(llmreg, server):
    with Server(lambda request: Raw()) as web:
        llmreg.suite(server.model(), [{"input": web.url}], checks=[{"links": {"allow_hosts": ["127.0.0.1"]}}])
        llmreg("baseline")
        web.respond = lambda request: Raw(404)
        llmreg("run", code=1)


@pytest.mark.parametrize(("online", "state"), [(True, "broken"), (False, "error")])
def test_a_dead_domain_fails_but_a_dead_network_is_an_error(online, state):
    async def lookup(host):
        if online and host != "gone.test":
            return ["127.0.0.1"]
        raise socket.gaierror(socket.EAI_NONAME, "unknown")

    async def visit():
        checker = LinkChecker(lookup)
        try:
            return await checker.status("https://gone.test/", (), 1)
        finally:
            await checker.close()

    assert asyncio.run(visit()).state == state


def test_a_url_ends_at_a_dash_an_ellipsis_or_the_next_url():
    text = 'http://a.test/1—more, http://a.test/2… http://a.test/3,http://a.test/4 <a href="http://a.test/5?x&amp;y">'
    assert find_urls(text) == [f"http://a.test/{end}" for end in (1, 2, 3, 4, "5?x&y")]
