"""Time and peak memory of `llmreg monitor` on an OTLP export of a given number of traces.

    python benchmarks/monitor.py 1000 100000 [--document] [--sample N]

Each trace is the recorded one of a tool-calling agent, with four spans. The roots of all traces come last in the file.
One in twenty fails a check. `--document` writes one JSON document in place of one a line.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

RECORDED = Path(__file__).parent.parent / "tests/traces/genai.jsonl"
SUITE = """
targets: {app: {model: openai/unused}}
suites:
  s:
    cases: [{input: q}]
    checks: [no_pii, {not_contains: guarantee}, {max_words: 100}, {not_tool_calls: [refund]}]
    thresholds: {min_pass_rate: 0.9}
"""


def batches(traces: int) -> Iterator[str]:
    rows = [json.loads(line)["resourceSpans"][0] for line in RECORDED.read_text().splitlines()[:4]]
    recorded_id = rows[0]["scopeSpans"][0]["spans"][0]["traceId"]
    for part in (rows[:3], rows[3:]):
        template = json.dumps(part)[1:-1]
        for number in range(traces):
            text = template.replace(recorded_id, f"{number:032x}").replace("A1", f"A{number}")
            yield text if number % 20 else text.replace("has shipped", "has a guarantee")


def measure(traces: int, as_document: bool, flags: list[str]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        export = Path(folder, "traces.json")
        Path(folder, "test_suite.yaml").write_text(SUITE)
        with export.open("w") as file:
            if as_document:
                file.write('{"resourceSpans": [')
                file.writelines("," * bool(index) + batch for index, batch in enumerate(batches(traces)))
                file.write("]}")
            else:
                file.writelines(f'{{"resourceSpans": [{batch}]}}\n' for batch in batches(traces))
        started = time.perf_counter()
        command = [sys.executable, "-m", "llmreg", "monitor", export.name, *flags]
        child = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        assert status == 0, "the traces should pass"
        times = f"{time.perf_counter() - started:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s of CPU"
        return (
            f"{traces:,} traces in {export.stat().st_size / 1e6:,.0f} MB: {times}, peak {usage.ru_maxrss / 1024:.0f} MB"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", type=int, nargs="+")
    parser.add_argument("--document", action="store_true")
    options, flags = parser.parse_known_args()
    for size in options.traces:
        print(measure(size, options.document, flags), flush=True)
