"""Times each feature at a usual size and at ten times that, to find what grows faster than its input.

    python benchmarks/features.py [FEATURE ...]

Needs GNU time, git, and the `test` extra.
"""

import io
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from paths import WORDS, cases_of, measure, model_server, write_rows, write_suite

# With no SDK, whose own time would hide llmreg's. It sends the whole conversation each time, as agents do.
AGENT = """
import os, httpx

client = httpx.Client(base_url=os.environ["OPENAI_BASE_URL"])

def ask(messages):
    reply = client.post("/chat/completions", json={"model": "fast", "messages": messages})
    return reply.json()["choices"][0]["message"]

def answer(case):
    messages = [{"role": "system", "content": open("prompt.txt").read()}, {"role": "user", "content": case["input"]}]
    for step in range(int(case.get("steps", 1))):
        messages += [ask(messages), {"role": "user", "content": f"Go on with step {step}."}]
    return messages[2]["content"]
"""
# It leaves its journal behind, because one case ends in an error.
FAILING_AGENT = AGENT + "\ndef or_fail(case):\n    assert case['input'] != 'fail'\n    return answer(case)\n"


def model(url, **keys):
    return {"model": "openai/fast", "api_base": url} | keys


def sentence(rng, words):
    return " ".join(rng.choices(WORDS, k=words))


def commit():
    for words in ("init -q", "add -A", "-c user.name=a -c user.email=a@example.com commit -qm Start"):
        subprocess.run(["git", *words.split()], check=True)


def capture(url, scale):
    Path("app.py").write_text(AGENT)
    Path("prompt.txt").write_text("Be brief. " * 200)
    write_rows("cases.jsonl", (case | {"steps": 3} for case in cases_of(100 * scale)))
    write_suite({"python": "app.py:answer"})
    measure(f"capture, {100 * scale} cases of 3 calls, cold", "run")
    measure("  warm", "run")


def long_agent(url, scale):
    Path("app.py").write_text(FAILING_AGENT)
    Path("prompt.txt").write_text("Be brief. " * 200)
    cases = [case | {"steps": 20 * scale} for case in cases_of(2)]
    write_rows("cases.jsonl", [*cases, {"input": "fail", "order": "A"}])
    write_suite({"python": "app.py:or_fail", "retries": 0})
    measure(f"capture, 2 agents of {20 * scale} calls", "run")
    for name, pattern in (("report", "current.json"), ("journal", ".journal-*")):
        print(f"  {name}: {sum(path.stat().st_size for path in Path('reports').glob(pattern)) / 1000:,.0f} kB")
    measure("  --resume", "run", "--resume")
    measure("  view", "view")


def against_and_blame(url, scale):
    rng = random.Random(0)
    lines = [sentence(rng, 12) for _ in range(20)]
    Path("system.md").write_text("\n\n".join(lines))
    Path("prompt.md").write_text("{{ input }}")
    write_rows("cases.jsonl", cases_of(100 * scale))
    write_suite(model(url, system={"file": "system.md"}), prompt={"file": "prompt.md"})
    commit()
    Path("system.md").write_text("\n\n".join(line.upper() if n % 4 else line for n, line in enumerate(lines)))
    measure(f"--against, {100 * scale} cases, none broken", "run", "--against", "HEAD")
    Path("prompt.md").write_text("{% if order is endingwith '7' %}A refund. {% endif %}{{ input }}")
    measure("  a tenth broken", "run", "--against", "HEAD")
    measure("  blame", "blame")
    measure("  view", "view")


def monitor(url, scale):
    rng = random.Random(0)
    for name in ("today.jsonl", "before.jsonl"):
        rows = ({"input": sentence(rng, 15), "output": sentence(rng, 80)} for _ in range(1000 * scale))
        write_rows(name, rows)
    write_suite(model(url), [{"input": "q"}], checks=["no_pii", {"max_words": 100}, {"not_contains": "late late"}])
    measure(f"monitor, {1000 * scale} traces against as many", "monitor", "today.jsonl", "--against", "before.jsonl")


def recorded(label, size, answer, expected, check):
    write_rows("cases.jsonl", ({"id": f"c{n}", "input": f"q{n}", "expected": expected(n)} for n in range(size)))
    for command in ("baseline", "run"):
        write_rows("answers.jsonl", ({"id": f"c{n}", "output": answer(n)} for n in range(size)))
        write_suite({"recorded": "answers.jsonl"}, checks=[check])
        measure(f"{label}: {command}", command)


def classify(url, scale):
    rng, classes = random.Random(0), 10 * scale

    def answer(n):
        return f"class {n % classes if rng.random() < 0.9 else rng.randrange(classes)}"

    label = f"classify, {300 * scale} cases in {classes} classes"
    recorded(label, 300 * scale, answer, lambda n: f"class {n % classes}", {"classify": "{{ expected }}"})


def fields(url, scale):
    rng = random.Random(0)

    def invoice(n):
        return {"total": n, "items": [{"sku": f"s{n}-{line}", "count": line} for line in range(10 * scale)]}

    def answer(n):
        given = invoice(n)
        rng.shuffle(given["items"])
        given["items"][0]["count"] += rng.random() < 0.2
        return json.dumps(given)

    check = {"fields": "{{ expected }}", "unordered": ["items"]}
    recorded(f"fields, 50 invoices of {10 * scale} shuffled lines", 50, answer, invoice, check)


def attachments(url, scale):
    from PIL import Image

    rng = random.Random(0)
    for n in range(20 * scale):
        Image.frombytes("RGB", (300, 300), rng.randbytes(270_000)).save(picture := io.BytesIO(), "png")
        Path(f"c{n}.png").write_bytes(picture.getvalue())
    write_rows("cases.jsonl", (case | {"files": [f"{case['id']}.png"]} for case in cases_of(20 * scale)))
    write_suite(model(url))
    measure(f"attachments, {20 * scale} images of 270 kB, cold", "run")
    measure("  warm", "run")
    measure("  view", "view")


def api_and_pytest(url, scale):
    write_rows("cases.jsonl", cases_of(200 * scale))
    write_suite(model(url))
    call = ("-c", "import llmreg; assert llmreg.run()")
    measure(f"llmreg.run, {200 * scale} cases, cold", program=call)
    measure("  warm", program=call)
    measure("  warm, in pytest", "-q", "--llmreg", "test_suite.yaml", program=("-m", "pytest"))


def several_files(url, scale):
    write_rows("cases.jsonl", cases_of(30))
    for n in range(3 * scale):
        write_suite(model(url, system=f"You are agent {n}."))
        Path("test_suite.yaml").rename(f"suite{n}.yaml")
    measure(f"{3 * scale} suite files of 30 cases, cold", "run", "-c", "suite*.yaml")
    measure("  warm", "run", "-c", "suite*.yaml")


def promptfoo(url, scale):
    checks = [{"type": "contains", "value": "{{order}}"}, {"type": "javascript", "value": "output.length < 900"}]
    tests = [{"vars": case, "assert": checks} for case in cases_of(200 * scale)]
    config = {"prompts": ["{{input}}"], "providers": ["openai:gpt-4o-mini"], "tests": tests}
    Path("promptfooconfig.yaml").write_text(json.dumps(config, indent=1))
    measure(f"init from promptfoo, {200 * scale} tests", "init", "--from", "promptfooconfig.yaml")


FEATURES = (
    capture, long_agent, against_and_blame, monitor, classify, fields, attachments, api_and_pytest, several_files,
    promptfoo,
)  # fmt: skip


def main():
    with model_server() as url:
        os.environ["OPENAI_BASE_URL"] = url
        for feature in FEATURES:
            for scale in (1, 10) if feature.__name__ in sys.argv or len(sys.argv) == 1 else ():
                with tempfile.TemporaryDirectory() as folder:
                    os.chdir(folder)
                    feature(url, scale)


if __name__ == "__main__":
    main()
