"""An application's own model calls are seen, priced, replayed and limited."""

import json
import sys
import time

import pytest
from servers import Raw, Says, error

from llmreg.core.errors import UsageError
from llmreg.suite.load import load_project

# Three calls: a router, a draft and a polish. It serves as a Python target and as a command.
# A command is started for each sample, so it uses the standard library, which is quicker to import than requests.
APP = """
import http.client, json, os, sys

ROUTER, DRAFT, POLISH = "Route.", "Draft.", "Polish."

class Refused(Exception):
    pass

def send(url, body):
    key = {"Authorization": "Bearer " + "sk-own-" + "key-1234567890"}
    if __name__ != "__main__":
        import requests
        reply = requests.post(url, json=body, headers=key)
        return reply.status_code, reply.json()
    _, _, host, path = url.split("/", 3)
    connection = http.client.HTTPConnection(host)
    connection.request("POST", "/" + path, json.dumps(body), key)
    reply = connection.getresponse()
    return reply.status, json.load(reply)

def post(path, body):
    status, reply = send(os.environ["OPENAI_BASE_URL"] + path, body)
    if status >= 400:
        raise Refused(reply["error"]["message"])
    return reply

def chat(messages, **more):
    return post("/chat/completions", {"model": "gpt-5.4-mini", "messages": messages} | more)["choices"][0]["message"]

def ask(system, text):
    return chat([{"role": "system", "content": system}, {"role": "user", "content": text}])["content"]

def answer(case):
    route = ask(ROUTER, case["input"])
    return ask(POLISH, ask(DRAFT, f"{route}: {case['input']}"))

if __name__ == "__main__":
    print(answer(json.load(sys.stdin)))
"""
KINDS = {
    "python": {"python": "app.py:answer"},
    "command": {"command": [sys.executable, "-S", "app.py"], "capture": True},
}
PRICE = {"input": 1, "output": 2}
CALL_COST = (30 * 1 + 90 * 2) / 1e6


@pytest.fixture
def app(llmreg, server):
    """Writes the application, with `body` as that of its `answer`, and a suite for it."""
    llmreg.env["OPENAI_BASE_URL"] = f"{server.url}/v1"
    server.respond = lambda request: "orders" if request.system == "Route." else request.said

    def write(body=None, kind="python", cases=2, checks=({"contains": "orders"},), **keys):
        code = APP if body is None else APP.replace("    route = ask(", f"    {body}\n    route = ask(")
        llmreg.write("app.py", code)
        listed = [{"id": f"c{n}", "input": f"question {n}"} for n in range(cases)] if isinstance(cases, int) else cases
        llmreg.suite(KINDS[kind] | keys, listed, checks=list(checks))

    return write


def totals(llmreg):
    usage = llmreg.report["run"]["usage"]
    return [sum(row[figure] for row in usage) for figure in ("calls", "replayed", "tokens_in", "tokens_out")]


def first_sample(llmreg, case="c0"):
    return llmreg.results[case]["samples"][0]


@pytest.mark.parametrize("kind", KINDS)
def test_calls_are_counted_priced_and_replayed(llmreg, server, app, kind):
    app(kind=kind, price=PRICE)
    llmreg("run", "--concurrency", "1")
    assert {request.headers["authorization"] for request in server.requests} == {"Bearer sk-own-key-1234567890"}
    assert len(server.take()) == 6
    assert totals(llmreg) == [6, 0, 180, 540]
    assert llmreg.report["summary"]["spent"] == pytest.approx(6 * CALL_COST)
    sample = first_sample(llmreg)
    assert [(step["kind"], step["model"]) for step in sample["steps"]] == [("model", "openai/gpt-5.4-mini")] * 3
    assert (sample["cost"], sample["tokens_out"]) == (pytest.approx(3 * CALL_COST), 270)

    llmreg("run", "--offline")
    assert totals(llmreg) == [0, 6, 0, 0]
    assert first_sample(llmreg)["draw"] == sample["draw"]
    assert first_sample(llmreg)["cost"] == sample["cost"]

    llmreg.edit("app.py", '"Polish."', '"Polish well."')
    assert "not in the cache" in llmreg("run", "--offline", code=3).out
    llmreg("run")
    assert [request.system for request in server.take()] == ["Polish well."] * 2

    llmreg("run", "--refresh")
    assert len(server.take()) == 6


def test_an_edit_to_code_is_caught_with_no_call_and_its_key_is_stored_nowhere(llmreg, server, app):
    usual = server.respond
    server.respond = lambda request: f"{usual(request)} {request.headers['authorization']} late-secret-9876543210"
    app("os.environ['LATE_API_KEY'] = 'late-secret-' + '9876543210'")
    llmreg("baseline")
    assert len(server.take()) == 30
    llmreg.edit("app.py", "def answer", "# a comment\ndef answer")
    assert "Nothing re-measured" in llmreg("run", "--html").out
    stored = [path for path in llmreg.path.rglob("*") if path.is_file() and path.suffix != ".pyc"]
    for key in (b"sk-own-key-1234567890", b"late-secret-9876543210"):
        assert [path.name for path in stored if key in path.read_bytes()] == []
    llmreg.edit("app.py", """case['input']}"))""", """case['input']}"))[3:]""")
    llmreg("run", code=1)
    assert llmreg.listed("newly_failing") == ["c0", "c1"]
    assert not server.requests


@pytest.mark.parametrize("kind", KINDS)
def test_max_cost_holds_even_where_the_application_swallows_errors(llmreg, server, app, kind):
    body = "try: return ask('s', case['input'])\n    except Exception: return 'Sorry.'"
    app(body, kind, cases=12, checks=[{"not_contains": "zzz"}], price=PRICE)
    assert "the budget ran out" in llmreg("run", "--max-cost", "0", code=3).out
    assert not server.requests
    assert "pass" not in llmreg.statuses.values()

    server.respond = lambda request: Says("ok", tokens=(10, 500))
    llmreg("run", "--max-cost", "0.0045", code=3)
    assert len(server.take()) == 4
    llmreg("run", "--max-cost", "1")
    assert len(server.take()) == 8


def test_max_cost_needs_a_price_for_each_captured_model(llmreg, server, app):
    app("return chat([{'role': 'user', 'content': 'orders'}], model='mine')['content']")
    assert "the price of openai/mine is unknown" in llmreg("run", "--max-cost", "5", code=2).err
    assert not server.requests
    app("return chat([{'role': 'user', 'content': 'orders'}], model='mine')['content']", price={"mine": PRICE})
    llmreg("run", "--max-cost", "5")


def test_failures_are_retried_once_and_for_all_and_a_refusal_reaches_the_application(llmreg, server, app):
    tries = []

    def respond(request):
        tries.append(request.said)
        if request.said == "flaky" and tries.count("flaky") == 1:
            return error(429, headers={"retry-after": "0"})
        return {"down": error(500), "long": error(400, "too long")}.get(request.said, "fine")

    server.respond = respond
    body = "try: return ask('s', case['input'])\n    except Exception as e: return str(e)"
    app(
        body,
        cases=[{"id": name, "input": name} for name in ("flaky", "down", "long")],
        checks=[{"min_chars": 1}],
        retries=2,
    )
    llmreg("run", code=3)
    assert llmreg.statuses == {"flaky": "pass", "down": "error", "long": "pass"}
    assert [tries.count(name) for name in ("flaky", "down", "long")] == [2, 2 * 3, 1]  # the sample is taken twice
    assert first_sample(llmreg, "long")["output"] == "too long"
    assert "HTTP 400" in first_sample(llmreg, "long")["steps"][0]["problem"]


def test_model_is_swapped_within_its_provider(llmreg, server, app):
    app(cases=1)
    llmreg("run", "--model", "openai/gpt-other")
    assert {request.model for request in server.take()} == {"gpt-other"}
    assert "stale" in llmreg("check-thresholds", code=3).out
    assert "--model changed nothing" in llmreg("run", "--model", "anthropic/claude-haiku-4-5", code=2).err
    assert {request.model for request in server.take()} == {"gpt-5.4-mini"}


def test_other_traffic_is_untouched_and_capture_can_be_turned_off(llmreg, server, app):
    server.respond = lambda request: "ok" if "chat" in request.path else Raw(201, {"echo": request.path})
    app("return post('/responses', {'survey': 1})['echo'] + post('/files?x=1', {})['echo']")
    llmreg.write("off.py", APP)
    targets = KINDS | {"off": {"python": "off.py:answer", "capture": False}}
    llmreg.suite(targets, [{"id": "c0", "input": "q"}], checks=[{"min_chars": 1}])
    for _ in range(2):
        llmreg("run")
        assert len(server.take()) == 2 + 2 + 3
    samples = {result["target"]: result["samples"][0] for result in llmreg.report["results"]}
    assert [samples[kind]["output"] for kind in KINDS] == ["/v1/responses/v1/files?x=1"] * 2
    assert "steps" not in samples["off"]
    assert [row["spent"] for row in llmreg.report["run"]["usage"]] == [None] * 3
    assert llmreg.report["summary"]["spent"] is None


# Each function is a case, so that two runs serve for all.
MANY_WAYS = """
import concurrent.futures, uuid
INDEX = post("/embeddings", {"model": "e", "input": ["a"]})

def twice(case): return ask("Count.", "same") + ask("Count.", "same")
def talk(case): return chat(case["messages"])["content"]
def cut(case): return "Hi! " + ask("Cut.", "q")
def slow(case): return "".join(ask("Wait.", text) for text in "abc")
def index(case): return str(INDEX)
def pool(case):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        return "".join(pool.map(ask, "st", "ab"))
def tools(case):
    messages = [{"role": "user", "content": case["input"]}]
    while (reply := chat(messages, seed=1)).get("tool_calls"):
        reply["tool_calls"][0]["id"] = made_up = str(uuid.uuid4())
        messages += [reply, {"role": "tool", "tool_call_id": made_up, "content": f"result {len(messages)}"}]
    return reply["content"]
def answer(case): return globals()[case["id"]](case)
"""


def test_what_calls_become_in_a_run_and_in_its_replay(llmreg, server, app):
    numbers = iter(range(99))
    script = [Says(None, [("find", {"id": 1})]), Says(None, [("refund", {"id": 1})]), "done"]

    def respond(request):
        if "embeddings" in request.path:
            return Raw(body={"data": [{"index": 0, "embedding": [1.0]}], "usage": {"prompt_tokens": 7}})
        if request.body.get("seed"):
            return script[len(request.turns) // 2]
        if request.system == "Count.":
            return str(next(numbers))
        if request.system == "Wait.":
            time.sleep(0.1)
        return Says("The steps", finish="length") if request.system == "Cut." else request.said

    server.respond = respond
    trajectory = [{"tool_calls": ["find", {"name": "refund", "args": {"id": 1}}]}, {"not_tool_calls": "refund"}]
    cases = [
        {"id": "twice", "turns": ["a", "b"], "checks": [{"equals": "23"}]},
        {"id": "talk", "turns": list("abcdef"), "checks": ["no_loops"]},
        {"id": "cut", "input": "q", "checks": ["no_pii"]},
        {"id": "slow", "input": "q", "checks": [{"equals": "abc"}]},
        {"id": "index", "input": "q", "checks": [{"contains": "1.0"}]},
        {"id": "pool", "input": "q", "checks": ["no_loops"]},
        {"id": "tools", "input": "q", "checks": trajectory},
    ]
    app(cases=cases, checks=())
    llmreg.write("app.py", APP + MANY_WAYS)
    llmreg("validate")
    assert not server.requests

    chats = 4 + 6 + 1 + 3 + 2 + 3
    for flags, tokens_in in (([], 7 + 30 * chats), (["--offline"], 0)):
        assert "cut off at the token limit" in llmreg("run", *flags, code=1).out
        assert (len(server.requests), totals(llmreg)[2]) == (1 + chats, tokens_in)
        assert {case: status for case, status in llmreg.statuses.items() if status != "pass"} == {
            "cut": "fail",
            "tools": "fail",
        }
        assert len(first_sample(llmreg, "pool")["steps"]) == 2
        # A conversation's steps hold each message once.
        assert [len(step["input"]) for step in first_sample(llmreg, "talk")["steps"]] == [1] * 6
        slow = first_sample(llmreg, "slow")
        assert slow["latency"] >= sum(step["latency"] for step in slow["steps"]) - 0.01 >= 0.29

        # Tool calls are seen, although no messages are returned.
        sample = first_sample(llmreg, "tools")
        assert [check["status"] for check in sample["checks"]] == ["pass", "fail"]
        assert [(step["kind"], step.get("parent")) for step in sample["steps"]] == [
            ("model", None), ("tool", 0), ("model", 0), ("tool", 2), ("model", 2),
        ]  # fmt: skip
        assert [step["result"] for step in sample["steps"] if step["kind"] == "tool"] == ["result 1", "result 3"]
        assert [len(step["input"]) for step in sample["steps"] if step["kind"] == "model"] == [1, 1, 1]


def test_a_bare_threads_calls_are_never_replayed_unless_samples_run_one_at_a_time(llmreg, server, app):
    body = """import threading
    found = []
    thread = threading.Thread(target=lambda: found.append(ask("s", "bare")))
    thread.start(), thread.join()
    return found[0]"""
    app(body, cases=1, checks=["no_loops"], price=PRICE)
    for _ in range(2):
        assert "belongs to no sample" in llmreg("run", code=3).out
        assert len(server.take()) == totals(llmreg)[0] == 2  # a sample with an error is taken once more
        assert llmreg.report["summary"]["spent"] == pytest.approx(2 * CALL_COST)
        assert "cost" not in first_sample(llmreg)
    llmreg("run", "--offline", code=3)
    assert not server.requests
    llmreg("run", "--concurrency", "1")


def test_what_is_volatile_is_named_and_can_be_masked(llmreg, server, app):
    body = "import datetime; return ask(f'Now is {datetime.datetime.now().isoformat()}.', 'orders')"
    app(body, cases=1)
    assert "cannot be replayed" not in llmreg("run").out
    shown = llmreg("run").out
    assert "in call 1, messages[0].content differs each time" in shown
    pattern = shown.partition("volatile: ['")[2].partition("']")[0]
    app(body, cases=1, volatile=[pattern])
    server.take()
    for _ in range(2):
        assert "cannot be replayed" not in llmreg("run").out
    assert [request.system[:9] for request in server.take()] == ["Now is 20"]
    assert "Now is [volatile]" in json.dumps(llmreg.report["run"]["shared_inputs"])


def test_only_what_the_application_varies_is_called_volatile(llmreg, server, app):
    ids = iter(range(10**9, 2 * 10**9))
    server.respond = lambda request: f"orders {next(ids)}"
    app(cases=1)
    assert "cannot be replayed" not in llmreg("run", "--repeats", "2", "--concurrency", "1").out
    app("import time; return ask(DRAFT, ask(ROUTER, case['input']) + f' at {time.time_ns()}')", cases=1)
    llmreg("run")
    assert "in call 2, messages[1].content differs each time" in llmreg("run").out


def test_a_commands_address_serves_only_its_own_sample(llmreg, server, app):
    body = """if os.path.exists("address"):
        stale = open("address").read()
        guessed = stale.split("/")[2] + "/0/OPENAI_BASE_URL"
        return str(send(f"http://{guessed}/chat/completions", {"messages": []})[0]) + str(stale == os.environ["OPENAI_BASE_URL"])
    open("address", "w").write(os.environ["OPENAI_BASE_URL"])
    return "403False" """
    app(body, "command", checks=[{"equals": "403False"}], concurrency=1)
    llmreg("run")
    assert not server.requests


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"volatile": ["("]}, "bad regex"),
        ({"volatile": ["x*"]}, "matches empty text"),
        ({"capture": False, "price": PRICE}, "Set 'capture: true', or remove them"),
        ({"price": {"inptu": 1}}, "Did you mean 'input'"),
    ],
)
def test_bad_capture_options(llmreg, app, keys, cause):
    app(kind="command", **keys)
    with pytest.raises(UsageError, match=cause):
        load_project(llmreg.path / "test_suite.yaml", None)
