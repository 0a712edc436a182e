"""CPU seconds of `llmreg run` on 10,000 recorded answers and their baseline, with `classify` and with `fields`."""

import datetime
import json
import random
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

CASES = 10_000
LABELS = ["billing", "shipping", "returns", "other", "fraud"]


def labelled(case, is_right):
    return LABELS[case % 5], {"label": LABELS[(case + (not is_right)) % 5]}


def invoice(case, is_right):
    """The answer writes the date another way, and has the items in another order."""
    due, items = datetime.date(2010, 1, 1) + datetime.timedelta(case), [{"sku": f"s{n}", "count": n} for n in range(3)]
    expected = {"vendor": {"name": f"Vendor {case}"}, "due": str(due), "total": case / 100, "items": items}
    return expected, expected | {"due": f"{due:%d %B %Y}", "total": case / 100 + (not is_right), "items": items[::-1]}


CHECKS = {
    "json_path": (labelled, {"json_path": "$.label", "equals": "{{ expected }}"}),
    "classify": (labelled, {"classify": "{{ expected }}", "path": "$.label"}),
    "fields": (invoice, {"fields": "{{ expected }}", "tolerance": {"total": 0.01}, "unordered": True}),
}


def cpu_seconds(folder, command, make, share_right):
    rng = random.Random(command)
    rows = [make(case, rng.random() < share_right) for case in range(CASES)]
    cases = ({"id": n, "input": n, "expected": expected} for n, (expected, _) in enumerate(rows))
    answers = ({"id": n, "output": json.dumps(answer)} for n, (_, answer) in enumerate(rows))
    for name, lines in (("cases.jsonl", cases), ("out.jsonl", answers)):
        Path(folder, name).write_text("".join(json.dumps(line) + "\n" for line in lines))
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run([sys.executable, "-m", "llmreg", command], cwd=folder, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main():
    for name, (make, check) in CHECKS.items():
        with tempfile.TemporaryDirectory() as folder:
            suites = {"s": {"cases": "cases.jsonl", "checks": [check], "gate": "aggregate"}}
            file = {"targets": {"t": {"recorded": "out.jsonl"}}, "suites": suites}
            Path(folder, "test_suite.yaml").write_text(json.dumps(file))
            cpu_seconds(folder, "baseline", make, 0.9)
            print(f"{name:10} {cpu_seconds(folder, 'run', make, 0.85):.1f} s", flush=True)


if __name__ == "__main__":
    main()
