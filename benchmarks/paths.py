"""Times every command as a whole process, and reports its peak memory.

    python benchmarks/paths.py commands [SIZE ...]   each command on suites of these sizes
    python benchmarks/paths.py calls                 juries, conversations, tools, rate limits and the litellm route
    python benchmarks/paths.py guard                 one Guard call

Needs GNU time, and openpyxl.
"""

import contextlib
import csv
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path
from typing import NamedTuple

CHECKS = [{"contains": "{{ order }}"}, {"regex": "^Reply"}, {"not_contains": "refund"}]
WORDS = "parcel order late size return shoe box card address today week please help sent wrong colour pair".split()  # noqa: SIM905
BARE_LITELLM = """
import asyncio, os, sys
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
import litellm
async def main():
    todo = iter(range(int(sys.argv[2])))
    async def work():
        for n in todo:
            messages = [{"role": "user", "content": f"Order A{n}"}]
            await litellm.acompletion("openai/fast", messages, api_base=sys.argv[1], api_key="x", max_retries=0)
    await asyncio.gather(*(work() for _ in range(64)))
asyncio.run(main())
"""


class Figure(NamedTuple):
    seconds: float
    megabytes: float
    cpu_seconds: float


def run_once(command, variables=None, codes=(0, 1, 3)):
    """GNU time measures the memory, since a child of this process would count this one's peak as its own."""
    with open("log.txt", "w") as log:
        timed = ["time", "--quiet", "--format=%M %U %S", "--output=usage.txt", *map(str, command)]
        started = time.perf_counter()
        code = subprocess.call(timed, env=variables, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        seconds = time.perf_counter() - started
    if code not in codes:
        sys.exit(Path("log.txt").read_text())
    kilobytes, user, system = map(float, Path("usage.txt").read_text().split())
    return Figure(seconds, kilobytes / 1024, user + system)


def measure(label, *arguments, runs=1, program=("-m", "llmreg")):
    figures = [run_once([sys.executable, *program, *arguments]) for _ in range(runs)]
    seconds = statistics.median(figure.seconds for figure in figures)
    cpu_seconds = statistics.median(figure.cpu_seconds for figure in figures)
    if label:
        print(f"{label:58} {seconds:7.2f} s {cpu_seconds:7.2f} s of CPU {figures[-1].megabytes:5.0f} MB", flush=True)


@contextlib.contextmanager
def model_server():
    command = [sys.executable, Path(__file__).with_name("server.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        yield child.stdout.readline().strip()


def write_rows(name, rows):
    with open(name, "w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def write_suite(target, cases="cases.jsonl", **keys):
    suite = {"targets": {"t": target}, "suites": {"s": {"cases": cases, "checks": CHECKS} | keys}}
    Path("test_suite.yaml").write_text(json.dumps(suite))


def cases_of(size):
    rng = random.Random(size)
    for n in range(size):
        asked = f"Order A{n}: {' '.join(rng.choices(WORDS, k=12))}?"
        yield {"id": f"c{n}", "input": asked, "order": f"A{n}", "tags": f"t{n % 7}"}


def write_case_files(size):
    import openpyxl

    write_rows("cases.jsonl", cases_of(size))
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    with open("cases.csv", "w", newline="") as table, open("cases.yaml", "w") as listing:
        for add in (sheet.append, csv.writer(table).writerow):
            add(["id", "input", "order", "tags"])
            for case in cases_of(size):
                add(list(case.values()))
        entry = "- id: {id}\n  input: '{input}'\n  vars: {{order: {order}}}\n  tags: [{tags}]\n"
        listing.writelines(entry.format(**case) for case in cases_of(size))
    book.save("cases.xlsx")


def commands(url, size):
    """The baseline has five samples a case. Every answer's text differs."""
    runs, model = 5 if size <= 1000 else 1, {"model": "openai/fast", "api_base": url}
    write_case_files(size)
    measure(f"{size}: --help", "--help", runs=runs)
    for kind in ("yaml", "csv", "xlsx", "jsonl"):
        write_suite(model, f"cases.{kind}")
        measure(f"{size}: validate, {kind}", "validate", runs=runs)
    measure(f"{size}: run, cold", "run", "--concurrency", 64)
    measure(f"{size}: run, warm", "run", runs=runs)
    measure(f"{size}: baseline", "baseline", "--concurrency", 64)
    measure(f"{size}: run with a baseline, cold", "run", "--refresh", "--concurrency", 64)
    measure(f"{size}: run with a baseline, warm", "run", runs=runs)
    for command in ("diff", "check-thresholds", "view", "history"):
        measure(f"{size}: {command}", command, runs=runs)


def calls(url):
    def model(name, **keys):
        return {"model": f"openai/{name}", "api_base": url} | keys

    def timed(label, size, *flags):
        write_rows("cases.jsonl", cases_of(size))
        measure(label, "run", "--refresh", "--concurrency", 64, *flags, runs=3)

    write_suite(model("second"))
    write_rows("cases.jsonl", cases_of(1000))
    measure("1,000 cases at 1 s, with no concurrency set", "run", "--refresh")
    write_suite(model("single"))
    write_rows("cases.jsonl", cases_of(50))
    measure("50 cases at 200 ms, one at a time (floor 10 s)", "run", "--refresh")
    results = json.loads(Path("reports/current.json").read_text())["results"]
    latencies = [result["samples"][0]["latency"] for result in results]
    print(f"  their latency: median {statistics.median(latencies):.2f} s, longest {max(latencies):.2f} s")
    write_suite(model("slow"))
    timed("1,000 cases at 200 ms (floor 3.2 s)", 1000)
    write_suite(
        model("slow"), simulator=model("slow"), personas=[{"name": "a", "description": "A buyer.", "goal": "Ask."}]
    )
    timed("200 five-turn conversations at 200 ms (floor 5.6 s)", 200)
    write_suite(model("fast"), checks=[{"judge": "Kind."}], judges=[model(f"judge{n}") for n in range(3)])
    timed("1,000 cases with a jury of three (4,000 calls)", 1000)
    write_suite(model("agent", tools=[{"name": "get"}]), checks=["no_loops"], mocks={"get": {"result": "ok"}})
    timed("1,000 agents of three steps (4,000 calls)", 1000)
    write_suite(model("slots"))
    timed("4,000 cases, 20 in flight allowed (floor 10 s)", 4000)
    timed("the same, with --concurrency 20 set by hand", 4000, "--concurrency", 20)
    write_suite(model("bucket"))
    timed("2,000 cases, 200 a second allowed (floor 10 s)", 2000)
    write_suite(model("fast", transport="litellm"))
    timed("1,000 cases through litellm", 1000)
    measure("the same, warm", "run", runs=3)
    measure("a bare litellm loop", url, 1000, runs=3, program=("-c", BARE_LITELLM))


def guard():
    from llmreg import Guard

    answer = "Reply to A1: you can return them within 30 days of delivery, and the refund takes 5 days. " * 5
    for checks in (
        CHECKS,
        [{"max_words": 200}, {"format": "paragraph"}],
        ["no_pii"],
        [{"number": 30, "extract": r"(\d+) days of"}],
    ):
        write_suite({"model": "openai/unused"}, checks=checks)
        check = Guard.from_suite("test_suite.yaml", "s").check
        seconds = min(timeit.repeat(lambda check=check: check(answer, order="A1"), number=2000, repeat=3)) / 2000
        print(f"{seconds / len(checks) * 1e6:5.0f} microseconds a check: {json.dumps(checks)}")


def main():
    what, sizes = sys.argv[1], [int(size) for size in sys.argv[2:]]
    with model_server() as url:
        for size in sizes or [100]:
            with tempfile.TemporaryDirectory() as folder:
                os.chdir(folder)
                {"commands": lambda size=size: commands(url, size), "calls": lambda: calls(url), "guard": guard}[what]()


if __name__ == "__main__":
    main()
