"""Killed runs, full disks and shards."""

import shutil
import signal
import threading

import pytest
from servers import error

resource = pytest.importorskip("resource", reason="needs POSIX limits and signals")

CASES = [{"id": f"c{n}", "input": f"c{n}"} for n in range(30)]
CHECKS = [{"regex": "^c"}]


def outcomes(llmreg):
    return [(r["case"], r["status"], [s["output"] for s in r["samples"]]) for r in llmreg.report["results"]]


def interrupt(llmreg, server, after, how, *flags):
    """Stop a run while its call number `after` + 1 is in flight."""
    reached, released, answer = threading.Event(), threading.Event(), server.respond

    def respond(request):
        if len(server.requests) > after:
            reached.set()
            released.wait(30)
        return answer(request)

    server.take()
    server.respond = respond
    with llmreg.start("run", "--concurrency", 1, *flags) as child:
        assert reached.wait(60)
        child.send_signal(how)
        assert b"Traceback" not in child.communicate(timeout=30)[1]
    released.set()
    server.respond = answer
    server.take()
    return child.returncode


@pytest.mark.parametrize(("how", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, 130)])
def test_resume_repeats_no_finished_call_even_in_mid_conversation(llmreg, server, how, code):
    llmreg.suite(server.model(), [{"id": c["id"], "turns": [c["input"], "c again"]} for c in CASES], checks=CHECKS)
    llmreg("run", "--no-cache")
    whole = outcomes(llmreg)
    assert interrupt(llmreg, server, 13, how, "--no-cache") == code
    assert "did not finish" in llmreg("check-thresholds", code=3).out
    with next((llmreg.path / "reports").glob(".journal-*")).open("ab") as journal:
        journal.write(b'["half a li')
    interrupt(llmreg, server, 10, how, "--no-cache", "--resume")
    llmreg("run", "--no-cache", "--resume")
    assert len(server.take()) == 60 - 23
    assert outcomes(llmreg) == whole
    llmreg("check-thresholds")
    llmreg("run", "--no-cache", "--resume")
    assert len(server.take()) == 60


def test_a_killed_runs_calls_are_in_the_cache(llmreg, server):
    llmreg.suite(server.model(), CASES, checks=CHECKS)
    interrupt(llmreg, server, 20, signal.SIGKILL)
    llmreg("run")
    assert len(server.requests) == 10


def test_a_full_disk_loses_nothing(llmreg):
    llmreg.write("app.py", "def answer(case):\n    open('calls', 'a').write('.')\n    return 'c'")
    llmreg.suite({"python": "app.py:answer"}, CASES, checks=CHECKS)
    llmreg("run")
    earlier = llmreg.read("reports/current.json")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(earlier) * 3 // 4,) * 2)  # room for the journal, not the report

    no_bytecode = {"PYTHONDONTWRITEBYTECODE": "1"}
    assert "current.json: cannot write" in llmreg("run", code=2, preexec_fn=limit_file_size, env=no_bytecode).err
    assert llmreg.read("reports/current.json") == earlier
    llmreg("check-thresholds", code=3)
    llmreg("run", "--resume")
    assert len(llmreg.read("calls")) == 60
    assert sorted(path.name for path in (llmreg.path / "reports").iterdir()) == [
        "current.json",
        "current.md",
        "history.jsonl",
    ]


def test_an_unwritable_reports_folder_is_found_before_any_call(llmreg, server):
    llmreg.suite(server.model(), CASES, checks=CHECKS)
    llmreg.write("reports", "a file, which not even root can write into")
    assert "cannot write" in llmreg("run", code=2).err
    assert not server.requests


@pytest.mark.parametrize("flag", ["--refresh", "--no-cache"])
def test_merge_asks_again_where_its_shards_did(llmreg, server, flag):
    llmreg.suite(server.model(), CASES, checks=CHECKS)
    llmreg("baseline", "--no-cache")
    llmreg("run", "--repeats", 5)
    shutil.copytree(llmreg.path / ".llmreg/cache", llmreg.path / "older")
    server.respond = lambda request: request.said.replace("c7", "no")
    llmreg("run", flag, "--shard", "1/1")
    shutil.copy(llmreg.path / "reports/current.json", llmreg.path / "1.json")
    llmreg("merge", "1.json", code=1, env={"LLMREG_CACHE_DIR": "older"})


def test_a_second_try_has_no_verdict_when_it_is_merged(llmreg, server):
    llmreg.suite(server.model(), CASES[:1], checks=CHECKS)
    server.respond = lambda request: "broken"
    llmreg("run", "--no-cache", code=1)
    server.respond = lambda request: request.said
    llmreg("run", "--no-cache", "--failed", "--shard", "1/1")
    shutil.copy(llmreg.path / "reports/current.json", llmreg.path / "1.json")
    assert "a second try proves nothing" in llmreg("merge", "1.json", code=3).out


def test_merged_shards_give_the_verdict_of_an_unsharded_run(llmreg, server):
    llmreg.suite(server.model(), CASES, checks=CHECKS)
    llmreg("baseline")
    server.respond = lambda request: request.said.replace("c7", "no")
    llmreg("run", "--no-cache", code=1)
    whole, headline = outcomes(llmreg), llmreg.report["diff"]["headline"]
    server.take()
    for name, shard in {"1": "1/3", "2": "2/3", "3": "3/3", "half": "1/2"}.items():
        llmreg("run", "--no-cache", "--shard", shard)
        shutil.copy(llmreg.path / "reports/current.json", llmreg.path / f"{name}.json")
        if name == "3":
            assert len(server.take()) == 30
    llmreg("check-thresholds", code=3)
    shutil.copy(llmreg.path / "2.json", llmreg.path / "again.json")
    for names, words in [("1 2", "shard 3 of 3 is missing"), ("1 2 again 3", "repeated"), ("half 2 3", "one of 2")]:
        assert words in llmreg("merge", *(f"{name}.json" for name in names.split()), code=2).err
    llmreg("merge", "3.json", "1.json", "2.json", "--no-cache", code=1)
    assert (outcomes(llmreg), llmreg.report["diff"]["headline"]) == (whole, headline)
    llmreg("check-thresholds", code=1)
    llmreg.edit("test_suite.yaml", "^c", "^")
    assert "does not match the suite" in llmreg("merge", "1.json", "2.json", "3.json", code=2).err


def test_resume_takes_only_the_calls_of_the_run_that_was_cut_short(llmreg, server):
    llmreg.suite(server.model(retries=0), CASES, checks=CHECKS)
    server.respond = lambda request: error(500) if request.said == "c0" else request.said
    llmreg("run", "--no-cache", code=3)
    server.respond = lambda request: "broken"
    interrupt(llmreg, server, 5, signal.SIGINT, "--no-cache")
    llmreg("run", "--case", "misspelt", code=2)
    llmreg("run", "--max-cost", 1, code=2)
    assert "Resuming with 5 finished calls" in llmreg("run", "--no-cache", "--resume", code=1).err
    assert (len(server.requests), set(llmreg.statuses.values())) == (25, {"fail"})


def test_a_run_that_finishes_leaves_a_live_runs_journal_alone(llmreg, server):
    llmreg.suite(server.model(), CASES, checks=CHECKS)
    reached, released = threading.Event(), threading.Event()
    server.respond = lambda request: (
        (request.said == "c29" and (reached.set() or released.wait(60)) and "") or request.said
    )
    with llmreg.start("run", "--no-cache", "--concurrency", 1) as child:
        assert reached.wait(60)
        llmreg("run", "--no-cache", "--case", "c0")
        child.kill()
    released.set()
    server.take()
    llmreg("run", "--no-cache", "--resume")
    assert [request.said for request in server.requests] == ["c29"]


def test_a_python_targets_unfinished_conversation_starts_again(llmreg):
    llmreg.write(
        "app.py",
        """
        import os
        heard = {}
        def answer(case):
            if case["input"] == "two" and os.environ.get("DIE"):
                os._exit(9)
            heard.setdefault(case["session"], []).append(case["input"])
            return " ".join(heard[case["session"]])
        """,
    )
    llmreg.suite({"python": "app.py:answer"}, [{"turns": ["one", "two"]}], checks=[{"equals": "one two"}])
    llmreg("run", env={"DIE": "1"}, code=3)
    llmreg("run", "--resume")


def test_a_spot_check_leaves_a_killed_run_to_be_resumed(llmreg, server):
    llmreg.suite(server.model(), CASES, checks=CHECKS)
    interrupt(llmreg, server, 29, signal.SIGKILL, "--no-cache")
    llmreg("run", "--no-cache", "--case", "c29")
    assert "29 finished calls" in llmreg("run", "--no-cache", "--resume").err
    assert "0 finished calls" in llmreg("run", "--no-cache", "--resume").err


def test_merge_refuses_shards_of_another_commit(llmreg):
    llmreg.recorded({"a": "c"}, CHECKS)
    llmreg.git("init")
    llmreg.git("commit", "--allow-empty", "-m", "One")
    llmreg("run", "--shard", "1/1")
    llmreg.git("commit", "--allow-empty", "-m", "Two")
    assert "but the checkout is at" in llmreg("merge", "reports/current.json", code=2).err
