"""What a Python target's own process, and the capture of its model calls, add to a run.

    python benchmarks/capture.py

The application times its own calls, made one after another with the openai SDK, so start-up is in no figure.
"""

import json
import os
import statistics
import tempfile
from pathlib import Path

from paths import measure, model_server, write_rows

CALLS = 300
APP = f"""
import statistics, time
from openai import OpenAI

client = OpenAI(api_key="none")

def answer(case):
    times = []
    for number in range({CALLS}):
        messages = [{{"role": "system", "content": "Be brief. " * 100}}, {{"role": "user", "content": str(number)}}]
        started = time.perf_counter()
        client.chat.completions.create(model="fast", messages=messages)
        times.append(time.perf_counter() - started)
    return str(statistics.median(times) * 1000)
"""


def write_suite(target, cases):
    suite = {"cases": cases, "checks": [{"min_chars": 1}]}
    Path("test_suite.yaml").write_text(json.dumps({"targets": {"t": target}, "suites": {"s": suite}}))


def milliseconds_a_call(capture, *flags):
    write_suite({"python": "app.py:answer", "capture": capture}, [{"input": "q"}])
    figures = []
    for _ in range(5):
        measure("", "run", *flags)
        figures.append(
            float(json.loads(Path("reports/current.json").read_text())["results"][0]["samples"][0]["output"])
        )
    return statistics.median(figures)


def main():
    with model_server() as url, tempfile.TemporaryDirectory() as folder:
        os.environ["OPENAI_BASE_URL"] = url
        os.chdir(folder)
        Path("app.py").write_text(APP)
        print(f"A call, not captured  {milliseconds_a_call(False):6.2f} ms")
        print(f"A call, captured      {milliseconds_a_call(True, '--refresh'):6.2f} ms")
        print(f"A call, replayed      {milliseconds_a_call(True):6.2f} ms")

        Path("trivial.py").write_text("def answer(case): return case['input']")
        write_rows("cases.jsonl", ({"id": f"c{n}", "input": f"question {n}"} for n in range(10_000)))
        write_suite({"python": "trivial.py:answer"}, "cases.jsonl")
        measure("10,000 cases on a trivial Python target", "run", runs=5)


if __name__ == "__main__":
    main()
