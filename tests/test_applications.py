"""Python, HTTP and command targets."""

import json
import sys
import time
from collections import defaultdict

import pytest
from servers import Raw, Server, error

NASTY = 'a "quote", \\ {{ braces }} ${HOME}\nand a line'
TOKEN = "tok-0123456789abcdef"


def test_a_python_target_may_be_async_and_return_a_mapping(llmreg):
    llmreg.write(
        "app.py",
        """
        async def answer(case):
            print("::error::from the app")
            if case["input"] == "raise":
                raise ValueError("boom")
            full = {"output": case["city"], "retrieved": [7], "usage": {"input_tokens": 3}, "cost": 0.5}
            return {"full": full, "none": None}[case["input"]]
        """,
    )
    listed = [{"id": name, "input": name, "vars": {"city": "Oslo"}} for name in ("full", "none", "raise")]
    llmreg.suite({"python": "app.py:answer"}, listed, checks=[{"not_contains": "x"}])
    assert "from the app" not in llmreg("run", code=3).out
    samples = {case: result["samples"][0] for case, result in llmreg.results.items()}
    assert [samples["full"][key] for key in ("output", "retrieved", "tokens_in", "cost")] == [
        "Oslo",
        [{"id": "7"}],
        3,
        0.5,
    ]
    assert "NoneType" in samples["none"]["error"]
    assert "ValueError: boom" in samples["raise"]["error"]


def test_a_cancelled_task_of_the_users_is_an_error(llmreg):
    llmreg.write(
        "app.py",
        """
        import asyncio
        async def cancelled(value):
            if value in ("check", {"input": "target", "id": "target"}):
                raise asyncio.CancelledError
            return value["input"] if isinstance(value, dict) else True
        """,
    )
    listed = [{"id": name, "input": name} for name in ("target", "check", "fine")]
    llmreg.suite({"python": "app.py:cancelled"}, listed, checks=[{"python": "app.py:cancelled"}])
    llmreg("run", code=3)
    assert llmreg.statuses == {"target": "error", "check": "error", "fine": "pass"}


def test_a_mistake_in_the_targets_file_is_exit_2(llmreg):
    llmreg.write("app.py", "def answer(case): ...\nimport nowhere\n")
    llmreg.suite({"python": "app.py:anser"}, [{"input": "a"}])
    assert "app.py:2: importing it raised ModuleNotFoundError" in llmreg("validate", code=2).err
    llmreg.edit("app.py", "import nowhere", "")
    assert "Did you mean 'answer'?" in llmreg("run", code=2).err


def test_blocked_user_code_stalls_no_other_call(llmreg):
    """The first case's target and check each wait for a later case. Run one after another, they would time out."""
    llmreg.write(
        "app.py",
        """
        import threading
        asked, graded = threading.Event(), threading.Event()
        def answer(case):
            if case["input"] == "hang":
                threading.Event().wait()
            asked.wait() if case["input"] == "first" else asked.set()
            return case["input"]
        def check(output):
            return graded.wait() if output == "first" else graded.set() or True
        """,
    )
    listed = [{"id": name, "input": name} for name in ("first", "hang", "last")]
    llmreg.suite(
        {"python": "app.py:answer", "timeout": 2, "retries": 0},
        listed,
        checks=[{"python": "app.py:check", "timeout": 5}],
    )
    llmreg("run", code=3)
    assert llmreg.statuses == {"first": "pass", "hang": "error", "last": "pass"}


def test_an_http_target_holds_a_session_with_a_stateful_app(llmreg):
    sessions, hiccups = defaultdict(list), [error(503)]

    def app(request):
        if request.headers["authorization"] != f"Bearer {TOKEN}":
            return error(401, request.headers["authorization"])
        if hiccups:
            return hiccups.pop()
        session = request.body["session"] or f"s{len(sessions)}"
        sessions[session].append(request.body["text"].removeprefix("> "))
        return Raw(
            body={"data": {"reply": f"turn {len(sessions[session])}", "sid": session, "docs": [{"id": 1}, {"id": 2}]}}
        )

    with Server(app) as web:
        target = {"http": f"{web.url}/chat", "headers": {"Authorization": "Bearer ${APP_AUTH}"}, "concurrency": 1}
        target |= {"body": {"text": "> {{ input }}", "session": "{{ session }}"}}
        target |= {"output": "$.data.reply", "retrieved": "$.data.docs[*].id", "session": "$.data.sid"}
        turns = [{"user": NASTY, "checks": [{"equals": "turn 1"}]}, "second"]
        llmreg.suite(target, [{"id": "a", "turns": turns}], checks=[{"equals": "turn 2"}], repeats=2)
        assert "APP_AUTH" in llmreg("run", code=2).err
        assert "wrong-secret" not in llmreg("run", code=2, env={"APP_AUTH": "wrong-secret"}).text
        llmreg("run", env={"APP_AUTH": TOKEN})
    assert list(sessions.values()) == [[NASTY, "second"]] * 2
    assert llmreg.results["a"]["samples"][0]["retrieved"] == [{"id": "1"}, {"id": "2"}]


def test_server_sent_events_and_the_default_body(llmreg):
    streams = {
        "json": ': ping\r\n\r\ndata: {"delta": "Hel"}\r\n\r\ndata: {"other": 1}\r\n\r\ndata:{"delta": "lo"}\r\n\r\ndata: [DONE]\r\n\r\n',
        "broken": 'data: {"delta": "Hello"}\n\nevent: error\ndata: overloaded\n\n',
        "silent": 'data: {"other": 1}\n\n',
    }
    with Server(
        lambda r: Raw(body=streams[r.body["input"]].encode(), headers={"content-type": "text/event-stream"})
    ) as web:
        listed = [{"id": name, "input": name, "expected": "Hello"} for name in streams]
        llmreg.suite(
            {"http": web.url, "output": "$.delta", "retries": 0}, listed, checks=[{"equals": "{{ expected }}"}]
        )
        llmreg("run", code=3)
    assert llmreg.statuses == {"json": "pass", "broken": "error", "silent": "error"}
    assert all(request.body.keys() == {"id", "input"} for request in web.requests)


def test_a_command_gets_json_and_no_shell_and_is_ended_on_time_out(llmreg):
    llmreg.write(
        "bot.py",
        """
        import json, subprocess, sys, time
        case = json.load(sys.stdin)
        if case["input"] == "hang":
            subprocess.Popen([sys.executable, "-c", "import time; time.sleep(4); open('survived', 'w')"])
            time.sleep(60)
        if case["input"] == "crash":
            sys.exit("it broke")
        print(json.dumps([sys.argv[1], case["input"], len(case.get("messages", []))]))
        """,
    )
    listed = [
        {"id": "chat", "turns": ["hi", NASTY]},
        {"id": "hang", "input": "hang"},
        {"id": "crash", "input": "crash"},
    ]
    llmreg.suite(
        {"command": [sys.executable, "bot.py", "$(id); *"], "timeout": 2, "retries": 0}, listed, checks=["json"]
    )
    llmreg("run", code=3)
    samples = {case: result["samples"][0] for case, result in llmreg.results.items()}
    assert json.loads(samples["chat"]["output"]) == ["$(id); *", NASTY, 3]
    assert "exit code 1: it broke" in samples["crash"]["error"]
    assert "no answer within 2 s" in samples["hang"]["error"]
    time.sleep(3)
    assert not (llmreg.path / "survived").exists()


@pytest.mark.parametrize(
    ("paths", "body", "status"),
    [
        ({}, {"output": "", "error": "database is down"}, "error"),
        ({"retrieved": "$.sources"}, {"detail": "down"}, "error"),
        ({"retrieved": "$.sources[*].id"}, {"detail": "down"}, "error"),
        ({"retrieved": "$.sources[*].id"}, {"sources": [], "output": "none found"}, "pass"),
        ({"messages": "$.trace"}, {"output": "done", "steps": []}, "error"),
        ({}, {"output": "done", "error": None}, "pass"),
    ],
)
def test_an_http_reply_that_holds_no_answer_is_an_error(llmreg, paths, body, status):
    with Server(lambda request: Raw(body=body)) as web:
        llmreg.suite({"http": web.url} | paths, [{"id": "a", "input": "q"}], checks=[{"not_contains": "sorry"}])
        llmreg("run", code=None)
    assert llmreg.statuses == {"a": status}


def test_plain_events_are_joined_without_their_keep_alives(llmreg):
    stream = "\ufeffdata: Hel\n\nevent: ping\ndata: alive\n\nevent: token\ndata: lo\n\nevent: done\ndata: end\n\n"
    with Server(lambda request: Raw(body=stream.encode(), headers={"content-type": "text/event-stream"})) as web:
        llmreg.suite({"http": web.url}, [{"input": "q"}], checks=[{"equals": "Hello"}])
        llmreg("run")


def test_two_copies_of_an_application_each_get_their_own_modules(llmreg):
    for version in ("v1", "v2"):
        llmreg.write(f"{version}/prompts.py", f"WORD = '{version}'")
        llmreg.write(f"{version}/app.py", "import prompts\ndef answer(case): return prompts.WORD")
    llmreg.suite({v: {"python": f"{v}/app.py:answer"} for v in ("v1", "v2")}, [{"input": "q"}], checks={"min_chars": 1})
    llmreg("run")
    assert [result["samples"][0]["output"] for result in llmreg.report["results"]] == ["v1", "v2"]
    llmreg.write("v1/app.py", "def answer(case):\n    import prompts\n    return prompts.WORD")
    llmreg("run")
    assert [result["samples"][0]["output"] for result in llmreg.report["results"]] == ["v1", "v2"]


@pytest.mark.parametrize(
    ("entry", "files"),
    [
        ("app.py", {"app.py": "from lib.words import WORD", "lib/words.py": "WORD = VERSION"}),
        (
            "bot/app.py",
            {"bot/__init__.py": "", "bot/app.py": "from .words import WORD", "bot/words.py": "WORD = VERSION"},
        ),
        (
            "bot/bot.py",
            {"bot/__init__.py": "", "bot/bot.py": "from bot.words import WORD", "bot/words.py": "WORD = VERSION"},
        ),
        (
            "app.py",
            {
                "app.py": "try:\n    from words import WORD\nexcept ImportError:\n    pass",
                "words.py": "WORD = VERSION",
                "unused.py": "def late():\n    import words",
            },
        ),
    ],
)
def test_copies_of_a_package_are_kept_apart(llmreg, entry, files):
    for version in ("v1", "v2"):
        for name, code in files.items():
            answer = "\ndef answer(case): return WORD" * (name == entry)
            llmreg.write(f"{version}/{name}", code.replace("VERSION", repr(version)) + answer)
    llmreg.suite(
        {v: {"python": f"{v}/{entry}:answer"} for v in ("v1", "v2")}, [{"input": "q"}], checks={"min_chars": 1}
    )
    llmreg("run")
    assert [result["samples"][0]["output"] for result in llmreg.report["results"]] == ["v1", "v2"]


def test_an_applications_own_keys_do_not_get_in_the_way(llmreg):
    body = {"answer": "ok", "steps": [], "cost": {"usd": 1}, "retrieved": 3}
    with Server(lambda request: Raw(body=body)) as web:
        target = {"http": web.url, "output": "$.answer", "messages": "$.steps"}
        llmreg.suite(target, [{"input": "q"}], checks=[{"equals": "ok"}])
        llmreg("run")


def test_a_tool_call_in_any_event_counts(llmreg):
    steps = [
        {"role": "assistant", "tool_calls": [{"function": {"name": "wipe"}}]},
        {"role": "assistant", "content": "ok"},
    ]
    stream = "".join(f"data: {json.dumps({'step': step})}\n\n" for step in steps)
    with Server(lambda request: Raw(body=stream.encode(), headers={"content-type": "text/event-stream"})) as web:
        llmreg.suite({"http": web.url, "messages": "$.step"}, [{"input": "q"}], checks=[{"not_tool_calls": "wipe"}])
        llmreg("run", code=1)


def test_a_secret_in_a_urls_path_is_not_stored(llmreg):
    with Server(lambda request: error(400, f"bad {request.path}")) as web:
        llmreg.suite({"http": web.url + "/hook/${HOOK}"}, [{"input": "q"}], checks=[{"min_chars": 1}])
        llmreg("run", env={"HOOK": "a1b2c3d4e5f6"}, code=3)
    assert "bad /hook/[redacted key]" in llmreg.read("reports/current.json")
    assert "a1b2c3d4e5f6" not in llmreg.read("reports/current.json")


def test_a_host_from_the_environment_is_no_secret(llmreg):
    with Server(lambda request: Raw(body={"output": f"See {request.headers['host']}/help"})) as web:
        host = web.url.removeprefix("http://")
        llmreg.suite({"http": "http://${HOST}/chat"}, [{"id": "a", "input": "q"}], checks=[{"not_contains": "sorry"}])
        llmreg("run", env={"HOST": host})
    assert llmreg.results["a"]["samples"][0]["output"] == f"See {host}/help"
