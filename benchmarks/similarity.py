"""How often `similar` is right with its default settings, and how long the local models take.

    python benchmarks/similarity.py [accuracy | speed]

Both data files were written and labelled by a model. The method and its thresholds were chosen on
similarity_pairs.csv. similarity_held_out.csv was written afterwards: tune nothing on it.
"""

import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path


def read(name):
    with Path(__file__).with_name(name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def grade(folder, pairs, check="similar"):
    """The check's result for each pair of an expected text and an answer."""
    rows = [{"id": n, "expected": expected, "output": output} for n, (expected, output) in enumerate(pairs)]
    Path(folder, "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    suite = {"targets": {"t": {"recorded": "rows.jsonl"}}, "suites": {"s": {"cases": "rows.jsonl", "checks": [check]}}}
    Path(folder, "test_suite.yaml").write_text(json.dumps(suite))
    subprocess.run(
        [sys.executable, "-m", "llmreg", "run", "--report-only"], cwd=folder, check=True, capture_output=True
    )
    results = json.loads(Path(folder, "reports/current.json").read_text())["results"]
    return [result["samples"][0]["checks"][0] for result in results]


def accuracy(folder):
    tuned = [
        {"kind": kind, "should": "pass" if kind == "paraphrase" else "fail", "answer": row[kind], **row}
        for kind in ("paraphrase", "other_answer", "negation")
        for row in read("similarity_pairs.csv")
    ]
    for title, rows in (("Used for tuning", tuned), ("Held out", read("similarity_held_out.csv"))):
        pairs = [(row["expected"], row["answer"]) for row in rows]
        results = grade(folder, pairs)
        unguarded = grade(folder, pairs, {"similar": {"contradictions": "ignore"}})
        kinds = [f"{row['kind']} (should {row['should']})" for row in rows]
        seen = Counter((kind, result["status"]) for kind, result in zip(kinds, results, strict=True))
        near = Counter(kind for kind, result in zip(kinds, unguarded, strict=True) if result["status"] == "pass")
        print(title)
        for kind, size in Counter(kinds).items():
            print(
                f"  {kind}: {seen[kind, 'pass']}/{size} pass, {seen[kind, 'error']} errors; {near[kind]} by embeddings"
            )
        for row, result in zip(rows, results, strict=True):
            if result["status"] != row["should"]:
                print(f"  wrong {result['status']}: {result.get('reason') or (row['expected'], row['answer'])}")


def speed(folder):
    """Every answer is different, and most are near enough to need both models."""
    rows = read("similarity_pairs.csv")
    pairs = []
    for number in range(1000):
        row = rows[number % len(rows)]
        answer = f"{row['expected']} {row['paraphrase']} {row['other_answer']} Your ticket is number {number}."
        pairs.append((row["expected"], answer))
    print(f"1,000 answers of {statistics.mean(len(answer.split()) for _, answer in pairs):.0f} words")
    for label in ("new", "cached"):
        started, used = time.perf_counter(), cpu_seconds()
        passes = sum(result["status"] == "pass" for result in grade(folder, pairs))
        print(f"  {label}: {time.perf_counter() - started:.1f} s, {cpu_seconds() - used:.1f} s of CPU, {passes} pass")


def cpu_seconds():
    times = os.times()
    return times.children_user + times.children_system


if __name__ == "__main__":
    os.environ.pop("LLMREG_CACHE_DIR", None)
    for part in (accuracy, speed):
        if sys.argv[1:] in ([], [part.__name__]):
            with tempfile.TemporaryDirectory() as temporary:
                part(temporary)
