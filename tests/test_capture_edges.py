"""Capture where an application waits, gives up, shares work between samples, or chooses its own host."""

import sys
import time

import pytest
from servers import Raw, Says, Server

from llmreg.targets.capture.addresses import base_variables, route_by_variable
from llmreg.targets.capture.gateway import Incoming

APP = """
import asyncio, gzip, json, os, httpx
client, base = httpx.AsyncClient(verify=False, timeout=60), os.environ["OPENAI_BASE_URL"]

async def ask(text, model="m"):
    body = {"model": model, "messages": [{"role": "user", "content": text}]}
    return (await client.post(base + "/chat/completions", json=body)).json()["choices"][0]["message"]["content"]
"""
COMMAND = """
import json, os, socket, sys, urllib.request
settings = dict(line.strip().split("=") for line in open("bot/.env")) | dict(os.environ)
body = json.dumps({"model": "m", "messages": [{"role": "user", "content": json.load(sys.stdin)["input"]}]})
key = {"Authorization": "Bearer " + settings["OPENAI_API_KEY"]}
for rest in (b"Content-Length: 9\\r\\n\\r\\n{", b"no header\\r\\n\\r\\n"):  # what a dying program may leave
    address = urllib.parse.urlsplit(settings["OPENAI_BASE_URL"])
    if "-" in address.path:
        with socket.create_connection((address.hostname, address.port)) as line:
            line.sendall(f"POST {address.path}/responses HTTP/1.1\\r\\nHost: h\\r\\n".encode() + rest)
for _ in range(2):
    request = urllib.request.Request(settings["OPENAI_BASE_URL"] + "/chat/completions", body.encode(), key)
    reply = json.load(urllib.request.urlopen(request))
print(reply["choices"][0]["message"]["content"])
"""
PRICE = {"input": 1, "output": 2}
ECHO = [{"equals": "{{input}}"}]


def cases(names):
    return [{"id": name, "input": name} for name in names]


@pytest.fixture
def app(llmreg, server):
    def write(code, names, checks=ECHO, **keys):
        llmreg.env["OPENAI_BASE_URL"] = f"{server.url}/v1"
        llmreg.write("app.py", APP + code)
        llmreg.suite({"python": "app.py:answer", "price": PRICE} | keys, cases(names), checks=checks)

    return write


def total(llmreg, figure):
    return sum(row[figure] for row in llmreg.report["run"]["usage"])


def test_waiting_for_a_turn_is_no_time_out(llmreg, server, app):
    code = "async def answer(case): return [await ask(case['input']) for _ in range(4)][0]"
    app(code, "abcd", rpm=300, timeout=1.5, retries=0)
    llmreg("run", "--no-cache")
    assert len(server.requests) == 16


def test_a_call_that_is_given_up_is_paid_for_decides_nothing_and_is_as_late_in_a_replay(llmreg, server, app):
    def respond(request):
        if request.model == "m":
            return request.said
        time.sleep(1)
        return Says(None, [("refund", {})]) if request.said == "late" else Raw(500, {})

    server.respond = respond
    code = """
async def answer(case):
    await ask("warm up " + case["input"])
    try:
        return await asyncio.wait_for(ask(case["input"], "slow"), 0.3)
    except TimeoutError:
        return await ask(case["input"])
"""
    app(code, ["late", "down"], [*ECHO, {"not_tool_calls": "refund"}])
    llmreg("run")
    assert (len(server.take()), total(llmreg, "calls")) == (6, 5)
    llmreg("run", "--offline", "--case", "late")


def test_calls_in_flight_when_a_sample_fails_are_counted(llmreg, server, app):
    server.respond = lambda request: time.sleep(0.3 * (request.said == "slow")) or "ok"
    code = """
async def broken(): raise ValueError(await ask("quick"))
async def answer(case): await asyncio.gather(ask("slow"), broken())
"""
    app(code, "a")
    llmreg("run", code=3)
    assert len(server.requests) == total(llmreg, "calls") == 2


def test_a_task_that_serves_many_samples_lends_none_the_calls_of_another(llmreg, server, app):
    code = """
jobs, workers = asyncio.Queue(), []
async def do(text, result): result.set_result(await ask(text))
async def serve():
    while True:
        workers.append(asyncio.create_task(do(*await jobs.get())))
async def answer(case):
    if not workers:
        workers.append(asyncio.create_task(serve()))
    await jobs.put((case["input"], result := asyncio.Future()))
    return await result
"""
    server.respond = lambda request: time.sleep(0.1) or request.said
    app(code, "abc")
    assert "belongs to no sample" in llmreg("run").out
    assert total(llmreg, "calls") == 3
    assert [{"steps", "cost"} & result["samples"][0].keys() for result in llmreg.report["results"]] == [set()] * 3


def test_one_client_in_many_loops_a_packed_request_and_a_large_reply(llmreg, server, app):
    vectors = {"data": [{"embedding": "A" * 17 * 2**20}], "usage": {"prompt_tokens": 7}}
    server.respond = lambda request: Raw(body=vectors) if "embeddings" in request.path else request.said
    code = """
asyncio.run(ask("at import"))
async def packed():
    body = gzip.compress(json.dumps({"model": "e", "input": "text"}).encode())
    reply = await client.post(base + "/embeddings", content=body, headers={"Content-Encoding": "gzip"})
    return "p" * len(reply.json()["data"])
def answer(case): return asyncio.run(packed() if case["id"] == "p" else ask(case["input"]))
"""
    app(code, "abp", concurrency=1, retries=0)
    llmreg("run", "--no-cache")
    assert len(server.requests) == total(llmreg, "calls") == 4


def test_an_answer_that_is_resumed_or_cached_whole_counts_its_calls_and_their_versions(llmreg, server, app):
    server.respond = lambda request: Says(request.said, served="v1")
    code = """
async def answer(case):
    assert case["id"] != os.environ.get("BROKEN")
    return [await ask(case["input"]) for _ in range(3)][0]
"""
    app(code, "ab", cache=True, deterministic=True)
    assert "The model calls that t makes are not counted" in llmreg("run", "--dry-run").out
    llmreg("run", code=3, env={"BROKEN": "b"})
    llmreg("run", "--resume")
    assert len(server.take()) == 6
    assert [(row["name"], row["calls"]) for row in llmreg.report["run"]["usage"]] == [("openai/m", 6)]
    llmreg("baseline", "--repeats", "1")
    server.respond = lambda request: Says(request.said, served="v2")
    llmreg("run", "--refresh")
    changes = [(each["what"], each["before"], each["after"]) for each in llmreg.report["diff"]["changes"]]
    assert changes == [("served model version", "v1", "v2")]


def test_a_commands_key_goes_only_to_the_host_that_it_chose(llmreg, server):
    llmreg.write("bot/bot.py", COMMAND)
    llmreg.write("bot/.env", f"OPENAI_BASE_URL={server.url}/v1\nOPENAI_API_KEY=own-key-1234567890")
    target = {"command": [sys.executable, "-S", "bot/bot.py"], "capture": True, "price": PRICE, "retries": 0}
    llmreg.suite(target, cases("a"), checks=ECHO)
    with Server(lambda request: Raw(502)) as proxy:  # so that nothing can leave this machine
        llmreg.env["HTTPS_PROXY"] = proxy.url
        llmreg("run")
        assert len(server.take()) == total(llmreg, "calls") == 2
        assert "Set OPENAI_BASE_URL" in llmreg("run", code=2, env={"OPENAI_API_KEY": "other-key-1234567890"}).err
        llmreg.edit("bot/bot.py", "| dict(os.environ)", "")
        assert "No model call of t was captured" in llmreg("run").out


OWN_FILE = {"OPENAI_BASE_URL": "http://own.invalid/v1", "OPENAI_API_KEY": "own"}


@pytest.mark.parametrize(
    ("environment", "files", "key", "host"),
    [
        ({}, [], "sk-proj-abc", "api.openai.com"),
        ({}, [], "sk-or-v1-abc", None),
        ({}, [], "", None),
        ({}, [OWN_FILE], "own", "own.invalid"),
        ({}, [OWN_FILE], "sk-proj-own", None),
        ({}, [OWN_FILE, OWN_FILE | {"OPENAI_BASE_URL": "http://other.invalid"}], "own", None),
        ({"OPENAI_BASE_URL": "http://set.invalid"}, [OWN_FILE], "own", "set.invalid"),
        ({"OPENAI_API_BASE": "http://set.invalid"}, [], "sk-proj-abc", None),
    ],
)
def test_where_a_commands_request_may_go(monkeypatch, environment, files, key, host):
    for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE"):
        monkeypatch.setenv(name, environment.get(name, ""))
    incoming = Incoming("POST", "OPENAI_BASE_URL/responses", {"authorization": f"Bearer {key}"}, b"", lambda: True)
    route = route_by_variable(files, incoming)
    assert (None if route.objection else route.url.split("/")[2]) == host
    assert ("OPENAI_API_BASE" in base_variables("gateway")) != ("OPENAI_BASE_URL" in environment)
