import contextlib
import os
import pickle
import sqlite3
import time

import pytest
from servers import Says

CASES = [{"id": "a", "input": "a"}]
CHECKS = [{"min_chars": 1}]
DATABASE = ".llmreg/cache/cache.db"


def alter(llmreg, statement, *values):
    with contextlib.closing(sqlite3.connect(llmreg.path / DATABASE)) as database, database:
        database.execute(statement, values)


def calls(llmreg, server, *flags, **options):
    llmreg("run", *flags, **options)
    return len(server.take())


def test_each_repeat_is_its_own_entry(llmreg, server):
    llmreg.suite(server.model(), CASES, checks=CHECKS)
    assert [calls(llmreg, server, "--repeats", n) for n in (5, 5, 7)] == [5, 0, 2]
    assert "5 of 7 answers replayed" in llmreg.read("reports/current.md")


def test_the_key_holds_what_changes_the_answer_and_nothing_else(llmreg, server):
    def after(**keys):
        llmreg.suite(server.model() | keys, CASES, checks=CHECKS)
        return calls(llmreg, server)

    assert after(params={"a": 1, "b": 2}) == 1
    assert after(params={"b": 2, "a": 1}, timeout=5, retries=1, concurrency=2) == 0
    assert after(params={"a": 1, "b": 3}) == 1
    assert after(params={"a": 1, "b": 3}, api_base=f"{server.url}/other") == 1
    assert after(system="Be brief.") == 1
    assert calls(llmreg, server, "--model", "openai/another") == 1


def test_a_requests_samples_refresh_together(llmreg, server):
    llmreg.suite(server.model(), CASES, checks=CHECKS)
    assert calls(llmreg, server, "--repeats", 3) == 3
    assert calls(llmreg, server, "--no-cache") == 1
    assert calls(llmreg, server, "--repeats", 3) == 0
    assert calls(llmreg, server, "--refresh") == 1
    assert calls(llmreg, server, "--repeats", 3) == 2


def test_entries_expire(llmreg, server):
    llmreg.suite(server.model(), CASES, checks=CHECKS)
    llmreg("run")
    llmreg.suite(server.model(), CASES, {"cache_days": 1e-9}, checks=CHECKS)
    assert calls(llmreg, server) == 2


def test_a_replay_keeps_its_latency_and_cost(llmreg, server):
    server.respond = lambda request: time.sleep(0.2) or Says("x")
    llmreg.suite(server.model("openai/gpt-4o-mini"), CASES, checks=[{"max_latency": 0.1}])
    samples = []
    for _ in range(2):
        llmreg("run", code=1)
        samples.append(llmreg.results["a"]["samples"][0])
    assert samples[1].pop("replayed_from")
    assert samples[1]["steps"][0].pop("replayed")
    assert samples[0] == samples[1]
    assert llmreg.report["summary"]["spent"] == 0


def test_a_python_target_is_cached_only_on_request_and_edits_are_misses(llmreg):
    llmreg.write("app.py", "def answer(case):\n    open('calls', 'a').write('.')\n    return 'v1'\n")
    llmreg.write("index/a.txt", "one")

    def calls_after(cases=CASES, **keys):
        llmreg.suite({"python": "app.py:answer", "depends_on": ["index/"]} | keys, cases, checks=CHECKS)
        llmreg.write("calls", "")
        llmreg("run")
        return len(llmreg.read("calls"))

    assert [calls_after(), calls_after(), calls_after(cache=True), calls_after(cache=True)] == [1, 1, 1, 0]
    llmreg.edit("app.py", "v1", "v2")
    assert calls_after(cache=True) == 1
    assert llmreg.results["a"]["samples"][0]["output"] == "v2"
    llmreg.write("index/b.txt", "two")
    assert calls_after(cache=True) == 1
    assert calls_after([CASES[0] | {"vars": {"x": 1}}], cache=True) == 1


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


@pytest.mark.parametrize(
    "change",
    [
        ("UPDATE Cache SET mode = 4, value = ?", pickle.dumps(MakesAFolder())),
        ("UPDATE Cache SET mode = 2, filename = '../../precious'",),
        ("UPDATE Cache SET value = x'00ff'",),
        ("INSERT INTO Settings VALUES ('get', 1)",),
        ("INSERT INTO Settings VALUES ('disk_surprise', 1)",),
        ("ALTER TABLE Cache DROP COLUMN tag",),
    ],
)
def test_an_altered_cache_is_a_miss_and_touches_nothing(llmreg, server, change):
    llmreg.suite(server.model(), CASES, checks=CHECKS)
    llmreg.write("precious", "keep")
    calls(llmreg, server)
    alter(llmreg, *change)
    assert [calls(llmreg, server), calls(llmreg, server)] == [1, 0]
    assert llmreg.read("precious") == "keep"
    assert not (llmreg.path / "unpickled").exists()


def test_a_corrupt_or_linked_database_is_rebuilt(llmreg, server):
    llmreg.suite(server.model(), CASES, checks=CHECKS)
    llmreg.write(DATABASE, b"not a database" * 500)
    assert "rebuilt" in llmreg("run").err
    (llmreg.path / DATABASE).unlink()
    (llmreg.path / DATABASE).symlink_to(llmreg.write("precious", ""))
    assert "rebuilt" in llmreg("run").err
    assert llmreg.read("precious") == ""


def test_an_unusable_cache_does_not_stop_the_run(llmreg, server):
    llmreg.suite(server.model(), CASES, checks=CHECKS)
    llmreg.write(".llmreg", "a file where the folder should be")
    assert "cannot be used" in llmreg("run").err


def test_four_runs_at_once_share_one_cache(llmreg, server):
    llmreg.suite(server.model(), [{"input": f"q{n}"} for n in range(200)], checks=CHECKS)
    children = [llmreg.start("run", "--repeats", n) for n in (1, 2, 3, 4)]
    for child in children:
        errors = child.communicate(timeout=120)[1].decode()
        assert child.returncode == 0, errors
        assert "cache" not in errors
    server.take()
    assert calls(llmreg, server, "--repeats", 4) == 0


def test_info_and_clear(llmreg, server):
    assert "0 requests" in llmreg("cache", "info").out
    llmreg.suite(server.model(), CASES, checks=CHECKS)
    calls(llmreg, server)
    assert "1 request," in llmreg("cache", "info").out
    llmreg("cache", "clear")
    assert calls(llmreg, server) == 1
