"""Where the default threshold of `similar` comes from, and how long the local model takes.

    python benchmarks/similarity.py

The answers in similarity_pairs.csv were written and labelled by a model, in the style of a support bot.
"""

import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def grade(folder, pairs):
    """Each pair's score, and the seconds that the whole command took."""
    rows = [{"id": n, "expected": expected, "output": output} for n, (expected, output) in enumerate(pairs)]
    Path(folder, "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    suite = {
        "targets": {"t": {"recorded": "rows.jsonl"}},
        "suites": {"s": {"cases": "rows.jsonl", "checks": ["similar"]}},
    }
    Path(folder, "test_suite.yaml").write_text(json.dumps(suite))
    started = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "llmreg", "run", "--report-only"], cwd=folder, check=True, capture_output=True
    )
    seconds = time.perf_counter() - started
    results = json.loads(Path(folder, "reports/current.json").read_text())["results"]
    return [result["samples"][0]["checks"][0]["score"] for result in results], seconds


def main():
    os.environ.pop("LLMREG_CACHE_DIR", None)
    with Path(__file__).with_name("similarity_pairs.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    with tempfile.TemporaryDirectory() as folder:
        kinds = ("paraphrase", "other_answer", "negation")
        scores = {kind: grade(folder, [(row["expected"], row[kind]) for row in rows])[0] for kind in kinds}
        for kind, values in scores.items():
            print(f"{kind:13} median {statistics.median(values):.2f}, from {min(values):.2f} to {max(values):.2f}")
        for threshold in (0.4, 0.45, 0.5, 0.55, 0.6, 0.7, 0.8):
            passing = (f"{kind} {sum(v >= threshold for v in values)}/{len(rows)}" for kind, values in scores.items())
            print(f"passing at {threshold:.2f}: {', '.join(passing)}")
        texts = [" ".join(row[kind] for kind in ("expected", *kinds)) for row in rows]
        many = [(f"{rows[n % len(rows)]['expected']} ({n})", f"{texts[n % len(rows)]} ({n})") for n in range(1000)]
        words = statistics.mean(len(output.split()) for _, output in many)
        cold, warm = (grade(folder, many)[1] for _ in range(2))
        print(f"1,000 answers of {words:.0f} words: {cold:.1f} s, then {warm:.1f} s cached")


if __name__ == "__main__":
    main()
