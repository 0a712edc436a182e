"""What the user's code depends on is observed."""

import base64
import queue
import re
import threading

import pytest
from servers import Says

from llmreg.baseline.reading import load_report

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
)
OK = [{"equals": "ok"}]
CASES = [{"id": "a", "input": "a"}, {"id": "b", "input": "b"}]
APP = """
import os, pathlib, sqlite3, json, yaml
import bot
open("imports.log", "a").write("x")
def answer(case):
    if case["id"] == "b":
        import late
    for path in [".env", *case.get("files", [])]:
        open(path, "rb").read()
    pathlib.Path("state.txt").write_text(os.urandom(4).hex())
    pathlib.Path("state.txt").read_text()
    with sqlite3.connect("memory.db", timeout=30) as database:
        database.execute("create table if not exists seen (id)")
        database.execute("insert into seen values (1)")
    os.listdir("docs")
    return bot.reply(case["id"]) + pathlib.Path("docs/suffix.txt").read_text()
"""


@pytest.fixture
def project(llmreg):
    files = {
        "app.py": APP,
        "bot.py": "def reply(id): return 'ok'",
        "late.py": "",
        "unused.py": "",
        "docs/suffix.txt": "",
    }
    for name, content in (files | {".env": "", "attached.png": PNG}).items():
        llmreg.write(name, content)
    llmreg.suite({"python": "app.py:answer"}, [CASES[0] | {"files": ["attached.png"]}, CASES[1]], checks=OK)
    return llmreg


def observed(llmreg, file="reports/current.json"):
    return list(load_report(llmreg.path / file).run.setups["s"]["t"].observed)


def changes(llmreg):
    return [change["what"] for change in llmreg.report["diff"].get("changes", [])]


def test_the_projects_own_inputs_are_observed_and_an_edit_is_named(project):
    everything = ["app.py", "bot.py", "docs/", "docs/suffix.txt", "late.py"]
    project("baseline")
    assert observed(project, "baseline.json") == everything
    project("baseline", "--case", "a")
    assert observed(project, "baseline.json") == everything
    project("run", "--case", "a")
    assert (observed(project), changes(project)) == (everything[:-1], [])
    project("run")
    project.write("unused.py", "# edited")
    project("check-thresholds")
    imports = project.read("imports.log")
    for name in ("late.py", "docs/new.txt"):
        project.write(name, "# edited")
    assert "changed since: file docs/, file late.py" in project("check-thresholds", code=3).text
    assert project.read("imports.log") == imports
    assert "file late.py changed" in " ".join(project("run").out.split())
    assert changes(project) == ["file docs/", "file late.py"]


def test_a_cached_answer_lasts_as_long_as_its_files_and_needs_no_import(project):
    project.edit("test_suite.yaml", '"python"', '"cache": true, "python"')
    project("run")
    project("run")
    assert project.read("imports.log") == "x"
    assert "late.py" in observed(project)
    project.write("docs/suffix.txt", "!")
    project("run", code=1)
    project.write("bot.py", "1 / 0")
    assert "app.py:2: importing it raised ZeroDivisionError" in project("run", code=2).err


def test_a_resumed_run_keeps_only_answers_whose_files_are_unchanged(project):
    project.suite({"python": "app.py:answer"}, [*CASES, {"id": "c", "input": "c"}], checks=OK)
    project.write("bot.py", "def reply(id): return {'a': 'ok', 'c': 'ok'}[id]")
    project("run", code=3)
    project("run", "--resume", code=3)
    assert project.read("imports.log") == "xx"
    draws = {case: result["samples"][0].get("draw") for case, result in project.results.items()}
    project("run", "--resume", code=3)
    assert {case: result["samples"][0].get("draw") for case, result in project.results.items()} == draws
    project.write("bot.py", "def reply(id): return 'broken' if id == 'c' else 'ok'")
    project("run", "--resume", code=1)
    assert project.statuses == {"a": "pass", "b": "pass", "c": "fail"}


def test_shards_keep_what_each_observed(project):
    for number in (1, 2):
        project("run", "--shard", f"{number}/2")
        project.write(f"shard{number}.json", project.read("reports/current.json").encode())
    project("merge", "shard1.json", "shard2.json")
    assert {"bot.py", "late.py"} <= set(observed(project))
    project.write("late.py", "# edited")
    assert "file late.py" in project("merge", "shard1.json", "shard2.json", code=2).err


def test_what_a_check_imports_or_reads_is_part_of_its_expectation(llmreg):
    llmreg.write("rules.py", "def ok(output): return output == 'ok'")
    llmreg.write("words.txt", "ok")
    llmreg.write(
        "checks.py",
        """
        import rules
        def imports(output): return rules.ok(output)
        def reads(output): return output in open("words.txt").read()
        """,
    )
    llmreg.recorded({"a": "ok"}, [{"python": f"checks.py:{name}", "name": name} for name in ("imports", "reads")])
    llmreg("baseline")
    llmreg.write("checks.py", llmreg.read("checks.py") + "def unrelated(): pass\n")
    llmreg("run")
    llmreg.write("rules.py", "def ok(output): return True")
    assert "file rules.py" in llmreg("check-thresholds", code=3).text
    shown = llmreg("run", code=3).out
    assert "check imports" in shown
    assert "rules.py" in shown
    assert "check reads was" not in shown
    assert "--reason" in llmreg("baseline", code=None).text
    llmreg("baseline", "--reason", "looser")
    llmreg("run")
    llmreg.write("words.txt", "ok or not")
    assert "words.txt" in llmreg("run", code=3).out

    # As it was written before files were observed.
    llmreg.write("baseline.json", re.sub(r'"check_files":\{.*?\},', "", llmreg.read("baseline.json")))
    llmreg("run")


def test_a_file_that_another_program_writes_is_no_input(llmreg):
    llmreg.write(
        "app.py",
        """
        import os
        def answer(case):
            open("count.txt").read()
            os.system("echo x >> count.txt; echo x >> made.txt; echo prompt.txt")
            open("made.txt").read()
            return open("prompt.txt").read()
        """,
    )
    for name in ("count.txt", "prompt.txt"):
        llmreg.write(name, "ok")
    llmreg.suite({"python": "app.py:answer", "concurrency": 1}, CASES, checks=OK)
    llmreg("run")
    assert observed(llmreg) == ["app.py", "prompt.txt"]


def test_what_a_models_python_mock_imports_is_observed(llmreg, server):
    server.respond = lambda request: request.said if len(request.turns) > 1 else Says(None, [("find", {})])
    llmreg.write("stock.py", "WORD = 'ok'")
    llmreg.write("mocks.py", "import stock\ndef find(): return stock.WORD")
    case = CASES[0] | {"mocks": {"find": [{"python": "mocks.py:find"}]}}
    llmreg.suite(server.model(tools=[{"name": "find"}]), [case], checks=OK)
    llmreg("run")
    llmreg.write("stock.py", "WORD = 'gone'")
    assert "file stock.py" in llmreg("check-thresholds", code=3).text


def test_depends_on_counts_in_a_models_cache_key(llmreg, server):
    llmreg.write("Modelfile", "one")
    llmreg.suite(server.model() | {"depends_on": ["Modelfile"]}, CASES[:1], checks=[{"min_chars": 1}])
    calls = []
    for content in ("one", "one", "two"):
        llmreg.write("Modelfile", content)
        llmreg("run")
        calls.append(llmreg.report["run"]["usage"][0]["calls"])
    assert calls == [1, 0, 1]


def test_watch_follows_observed_files(project):
    project.write("bot.py", "1 / 0")
    lines = queue.Queue()
    with project.start("run", "--watch") as child:
        threading.Thread(target=lambda: [lines.put(line) for line in child.stderr], daemon=True).start()

        def next_run():
            while not lines.get(timeout=60).startswith(b"Watching"):
                pass

        try:
            next_run()
            project.write("bot.py", "def reply(id): return 'ok'")
            next_run()
            assert project.statuses["a"] == "pass"
            project.write("docs/suffix.txt", "!")
            next_run()
            assert project.statuses["a"] == "fail"
        finally:
            child.kill()
