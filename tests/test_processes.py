"""The user's code runs in processes of its own."""

import os
import signal
import subprocess
import sys
import time
import venv

import pytest
from servers import Raw, Server

OK = [{"equals": "ok"}]
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="it needs signals or fork")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def cases(*names):
    return [{"id": name, "input": name} for name in names]


def errors(llmreg):
    samples = {(r["target"], r["case"]): r["samples"][0] for r in llmreg.report["results"]}
    return {key: sample["error"] for key, sample in samples.items() if sample.get("error")}


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    return os.path.exists(f"/proc/{pid}")


def test_a_crash_exit_or_hang_costs_one_sample(llmreg):
    llmreg.write(
        "app.py",
        """
        import asyncio, os, sys, threading, time
        lock = threading.Lock()
        def crashes(case):
            time.sleep(0.05 if case["id"] == "bad" else 0.1)
            if case["id"] == "bad":
                print("last words", os.environ["SHOP_API_KEY"])
                os._exit(0)
            return "ok"
        async def leave(): sys.exit()
        async def exits(case):
            await asyncio.gather(leave() if case["id"] == "bad" else asyncio.sleep(0.05))
            return "ok"
        async def blocks(case):
            time.sleep(600) if case["id"] == "bad" else await asyncio.sleep(0.05)
            return "ok"
        def holds_a_lock(case):
            with lock:
                time.sleep(600 if case["id"] == "bad" else 0.01)
            return "ok"
        """,
    )
    names = ("crashes", "exits", "blocks", "holds_a_lock")
    targets = {name: {"python": f"app.py:{name}", "timeout": 1, "retries": 0} for name in names}
    llmreg.suite(targets, cases("a", "b", "bad", "c", "d"), checks=OK)
    llmreg("run", code=3, env={"SHOP_API_KEY": "fake-abcdef1234567890"})
    assert errors(llmreg) == {
        ("crashes", "bad"): "crashes: its process ended with exit code 0, after printing: last words [redacted key]",
        ("exits", "bad"): "exits: SystemExit:",
        ("blocks", "bad"): "blocks: no answer within 1 s",
        ("holds_a_lock", "bad"): "holds_a_lock: no answer within 1 s",
    }


@linux_only
def test_with_a_concurrency_of_one_a_call_that_timed_out_is_dead_before_the_next(llmreg):
    llmreg.write(
        "app.py",
        """
        import os, pathlib, time
        def answer(case):
            if case["id"] == "bad":
                pathlib.Path("pid").write_text(str(os.getpid()))
                time.sleep(600)
            return "alive" if os.path.exists("/proc/" + pathlib.Path("pid").read_text()) else "ok"
        """,
    )
    llmreg.suite(
        {"python": "app.py:answer", "timeout": 0.5, "retries": 0, "concurrency": 1}, cases("bad", "a"), checks=OK
    )
    llmreg("run", code=3)
    assert llmreg.statuses == {"bad": "error", "a": "pass"}


@pytest.mark.parametrize("cache", [False, True])
def test_a_conversation_whose_process_died_starts_again(llmreg, cache):
    llmreg.write(
        "app.py",
        """
        import os, time
        heard = {}
        def answer(case):
            time.sleep(0.02)
            if (case["id"], case["input"]) == ("bad", "two") and os.environ.get("DIE"):
                os._exit(1)
            heard.setdefault(case["session"], []).append(case["input"])
            return " ".join(heard[case["session"]])
        """,
    )
    talks = [{"id": name, "turns": ["one", "two", "three"]} for name in ("a", "bad", "b")]
    llmreg.suite({"python": "app.py:answer", "cache": cache}, talks, checks=[{"equals": "one two three"}])
    llmreg("run", code=3, env={"DIE": "1"})
    assert llmreg.statuses == {"a": "pass", "bad": "error", "b": "pass"}
    llmreg("run")  # the cache may hold the first turn, which the new process has not heard


@linux_only
@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGKILL] if sys.platform == "linux" else [])
def test_nothing_is_left_running(llmreg, ending):
    llmreg.write(
        "app.py",
        """
        import os, pathlib, re, subprocess
        def answer(case):
            children = [subprocess.Popen(["sleep", "60"], start_new_session=apart).pid for apart in (False, True)]
            pathlib.Path("draft").write_text(" ".join(map(str, [os.getpid(), os.getppid(), *children])))
            os.rename("draft", "pids")
            if os.environ["HANG"]:
                re.match("(a+)+b", "a" * 60)  # it never lets go of the GIL
            return "ok"
        """,
    )
    llmreg.suite({"python": "app.py:answer"}, cases("a"), checks=OK)
    with llmreg.start("run", env={"HANG": "1" if ending else ""}) as child:
        wait_until((llmreg.path / "pids").exists)
        if ending:
            child.send_signal(ending)
        child.communicate(timeout=30)
    applications = llmreg.read("pids").split()
    keeper = applications.pop(1)  # with llmreg gone, it may be waiting for init to collect it
    wait_until(lambda: not any(map(is_running, applications)))
    assert ending == signal.SIGKILL or not is_running(keeper)


def test_what_it_prints_is_kept_apart_without_keys_and_it_ends_as_a_program_does(llmreg):
    llmreg.write(
        "app.py",
        """
        import atexit, os, subprocess, sys
        os.environ["OWN_API_KEY"] = "own-abcdef1234567890"
        notes = open("notes.txt", "w")
        atexit.register(lambda: open("goodbye.txt", "w").write("bye"))
        def answer(case):
            notes.write("unflushed")
            print("::error::chatter", os.environ["OWN_API_KEY"])
            os.write(1, b"raw chatter \\xff\\n")
            subprocess.run([sys.executable, "-c", "import os; print('child', os.environ.get('SHOP_API_KEY'))"])
            os.chdir("..")
            atexit.register(os.chdir, os.path.dirname(__file__))
            return "ok" + sys.stdin.read()
        def quiet(case): return "ok"
        """,
    )
    llmreg.suite({"python": "app.py:answer"}, cases("a"), checks=OK)
    done = llmreg("run", env={"SHOP_API_KEY": "fake-abcdef1234567890"})
    assert "chatter" not in done.text
    assert done.err.count("printed.log") == 1
    log = llmreg.read("reports/printed.log")
    assert log.splitlines()[1:] == ["::error::chatter [redacted key]", "raw chatter \ufffd", "child [redacted key]"]
    assert (llmreg.read("notes.txt"), llmreg.read("goodbye.txt")) == ("unflushed", "bye")
    (llmreg.path / "reports").rename(llmreg.path / "earlier")
    assert "printed.log" in llmreg("baseline", "--repeats", "1").err
    assert "chatter" in llmreg.read("reports/printed.log")
    llmreg.edit("test_suite.yaml", "app.py:answer", "app.py:quiet")
    assert "printed" not in llmreg("run").text
    assert not (llmreg.path / "reports/printed.log").exists()


@posix_only
def test_an_interpreter_without_llmreg_and_files_named_like_other_modules(llmreg):
    venv.create(llmreg.path / "evals/.venv", symlinks=True)
    names = ("queue", "types", "html", "json", "objects", "server")
    for name in names:
        llmreg.write(f"evals/{name}.py", "MINE = True")
    llmreg.write(
        "evals/app.py",
        f"""
        import {", ".join(names)}, http.server, importlib.util, os, sys
        assert all(module.MINE for module in [{", ".join(names)}])
        assert not importlib.util.find_spec("llmreg")
        def answer(case): return os.path.relpath(sys.prefix)
        """,
    )
    llmreg.suite(
        {"python": "app.py:answer", "interpreter": ".venv/bin/python"}, cases("a"), checks=[{"equals": "evals/.venv"}]
    )
    (llmreg.path / "test_suite.yaml").rename(llmreg.path / "evals/test_suite.yaml")
    llmreg("run")
    assert set(llmreg.report["run"]["setups"]["s"]["t"]["observed"]) == {"app.py", *(f"{name}.py" for name in names)}
    llmreg.edit("evals/test_suite.yaml", ".venv/bin", "missing/bin")
    assert "Check 'interpreter'" in llmreg("validate", code=2).err


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        ("validate", "x = 1\nimport missing_thing", "app.py:2: importing it raised ModuleNotFoundError"),
        ("run", "\n\nraise SystemExit(0)", "app.py:3: importing it raised SystemExit"),
        ("run", "import os\nos._exit(0)", "app.py: while it was being imported, its process ended with exit code 0"),
        ("run --dry-run", "1 / 0", "app.py:1: importing it raised ZeroDivisionError"),
        ("run", "def answers(case): pass", "Did you mean 'answers'?"),
    ],
)
def test_code_that_cannot_be_imported_is_a_usage_error(llmreg, command, code, message):
    llmreg.write("app.py", code.encode())
    llmreg.suite({"python": "app.py:answer"}, cases("a"), checks=OK)
    assert message in llmreg(*command.split(), code=2).err


def test_threads_share_their_event_loop_and_asyncio_run_stays_in_its_thread(llmreg):
    llmreg.write(
        "app.py",
        """
        import asyncio, contextvars, sqlite3
        slots, name = asyncio.Semaphore(2), contextvars.ContextVar("name")
        async def work():
            async with slots:
                await asyncio.sleep(0.01)
            return name.get()
        async def query(database):
            return database.execute("select ?", [name.get()]).fetchone()[0]
        def answer(case):
            name.set(case["id"])
            return asyncio.get_event_loop().run_until_complete(work()) + asyncio.run(query(sqlite3.connect(":memory:")))
        """,
    )
    llmreg.suite({"python": "app.py:answer", "timeout": 10}, cases(*"abcdefgh"), checks=[{"equals": "{{id}}{{id}}"}])
    llmreg("run")


def test_when_every_call_hangs_they_are_not_all_tried_one_by_one(llmreg):
    llmreg.write(
        "app.py",
        """
        import os, time
        def answer(case):
            open("processes", "a", buffering=1).write(f"{os.getpid()}\\n")
            time.sleep(600)
        """,
    )
    llmreg.suite({"python": "app.py:answer", "timeout": 0.2, "retries": 1}, cases(*"abcdefghijklmnop"), checks=OK)
    llmreg("run", code=3)
    assert list(errors(llmreg).values()) == ["t: no answer within 0.2 s"] * 16
    assert len(set(llmreg.read("processes").split())) < 10  # one by one, it would take 33


def test_no_application_is_told_what_is_expected_or_a_simulated_users_goal(llmreg, server):
    llmreg.write("app.py", "def answer(case): return ' '.join(sorted(case))")
    echo = [sys.executable, "-c", "import json, sys; print(*sorted(json.load(sys.stdin)))"]
    hidden = {"expected": "x", "note": "x", "avoid": "x", "relevant": ["x"], "goal": "x"}
    case = {"id": "a", "input": "q", "persona": "shy", "max_turns": 1} | hidden
    with Server(
        lambda request: Raw(body=" ".join(sorted(request.body)).encode(), headers={"content-type": "text/plain"})
    ) as web:
        targets = {"py": {"python": "app.py:answer"}, "cmd": {"command": echo}, "web": {"http": web.url}}
        top = {"simulator": server.model()}
        llmreg.suite(targets, [case], top, checks=[{"equals": "id input max_turns messages session"}])
        llmreg("run")
    llmreg.suite({"http": "http://127.0.0.1:9", "body": {"q": "{{goal}}"}}, [case], top)
    assert "the request uses 'goal', which an application is never told" in llmreg("validate", code=2).err
    llmreg.suite({"python": "app.py:answer"}, [case], top, prompt="{{input}} {{expected | default('')}}")
    assert "the prompt uses 'expected'" in llmreg("validate", code=2).err


def test_a_check_cannot_hang_move_or_end_llmreg(llmreg):
    llmreg.write(
        "checks.py",
        """
        import os, sys, time
        async def check(output, transcript):
            os.chdir("..")
            if output == "hangs": time.sleep(600)
            if output == "exits": sys.exit()
            if output == "crashes": os._exit(0)
            assert [(m.role, m.content) for m in transcript.messages] == [("user", "q"), ("assistant", output)]
            return (transcript.output, transcript.stop, transcript.tool_calls, transcript.retrieved) == (output, "finished", [], None)
        """,
    )
    llmreg.recorded(
        {name: name for name in ("a", "hangs", "exits", "crashes", "b")}, [{"python": "checks.py:check", "timeout": 1}]
    )
    llmreg("run", code=3)
    assert [case for case, status in llmreg.statuses.items() if status == "pass"] == ["a", "b"]
    assert llmreg.check("hangs")["reason"] == "checks.py:check did not finish within 1 s"


@posix_only
def test_a_guard_keeps_its_process_honours_its_timeout_and_survives_a_fork(llmreg):
    llmreg.write(
        "checks.py", "import os, time\ndef check(output):\n    time.sleep(float(output))\n    return True, os.getpid()"
    )
    llmreg.suite({"model": "openai/unused"}, cases("a"), checks=[{"python": "checks.py:check", "timeout": 1}])
    program = """
import asyncio, os, llmreg
guard = llmreg.Guard.from_suite("test_suite.yaml", "s")
worker = lambda: guard.check("0").checks[0].reason
first = worker()
assert first == worker() == asyncio.run(guard.acheck("0")).checks[0].reason
if not (child := os.fork()):
    os._exit(0 if worker().isdecimal() and worker() != first else 1)
assert os.waitpid(child, 0)[1] == 0 and worker() == first
assert guard.check("600").reasons == ["python: checks.py:check did not finish within 1 s"]
assert guard.check("0") and worker() != first
"""
    done = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", program], cwd=llmreg.path, capture_output=True, timeout=60
    )
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_mock_shares_the_applications_process_and_keeps_its_own_neighbours(llmreg):
    llmreg.write("src/words.py", "WORD = 'app'")
    llmreg.write("mocks/words.py", "WORD = 'mock'")
    llmreg.write("mocks/tools.py", "import app, words\ndef find(day): return [words.WORD, day.year, app.seen]")
    llmreg.write(
        "src/app.py",
        """
        import datetime, words
        seen = []
        async def answer(case, tools):
            import words as again
            seen.append(again.WORD)
            return "found " + tools.call("find", {"day": datetime.date(2020, 1, 2)})
        """,
    )
    case = {"input": "q", "mocks": {"find": [{"python": "mocks/tools.py:find"}]}}
    llmreg.suite({"python": "src/app.py:answer"}, [case], checks=[{"equals": 'found ["mock",2020,["app"]]'}])
    llmreg("run")


def test_the_application_has_the_import_path_of_the_program_that_runs_it(llmreg):
    llmreg.write("src/shop.py", "WORD = 'ok'")
    llmreg.write("app.py", "import shop\ndef answer(case): return shop.WORD")
    llmreg.suite({"python": "app.py:answer"}, cases("a"), checks=OK)
    program = "import sys, llmreg; sys.path.append('src'); assert llmreg.run()"
    subprocess.run([sys.executable, "-c", program], cwd=llmreg.path, check=True, timeout=60)


def test_files_named_like_standard_modules_do_not_confuse_llmreg(llmreg):
    for name in ("html", "queue", "random", "logging"):
        llmreg.write(f"{name}.py", "X = 1")
    llmreg.write("app.py", "def answer(case): return 'ok'")
    llmreg.suite({"python": "app.py:answer"}, cases("a"), checks=OK)
    llmreg("run", "--html")
