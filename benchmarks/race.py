"""Times llmreg and other tools on the same work, each as a whole process.

    python benchmarks/race.py --cases 20 1000 10000 --peers ENV

ENV is a virtual environment made with `pip install evalproof pydantic-evals openai anthropic google-genai`. Without it,
only llmreg runs. Each case is one model call and three text checks, with 64 calls in flight and the results written to
disk. A cold run has an empty cache, and a warm one has the cache that the cold one left. The tools take turns, and a
run counts only if every case passed and, when cold, made exactly one call.

Some tools report usage even when told not to, so the race runs in a network namespace that has only loopback. That
needs Linux, with `unshare` and `ip`.
"""

import argparse
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import urllib.request
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from paths import model_server, run_once, write_rows

IN_FLIGHT = 64
MOST_DOLLARS = 1000  # at list prices, 10,000 cases would pass llmreg's default limit
PROVIDERS = {
    "OpenAI": "openai/gpt-4o-mini",
    "OpenAI, reasoning": "openai/gpt-5-mini",
    "Anthropic": "anthropic/claude-haiku-4-5",
    "Gemini": "gemini/gemini-2.5-flash",
}
OPENING, FORBIDDEN = "^Reply", "refund"


class Work(NamedTuple):
    provider: str  # as the prefix of a model's name
    model: str
    server: str

    @property
    def base(self):
        return self.server if self.provider == "anthropic" else f"{self.server}/v1"


def read_json(name):
    return json.loads(Path(name).read_bytes())


class Llmreg:
    name = "llmreg"

    def prepare(self, work):
        """Write the tool's files in the working folder, and give its command. None if it lacks the provider."""
        target = {"model": f"{work.provider}/{work.model}", "api_base": work.base, "api_key_env": "OPENAI_API_KEY"}
        checks = [{"contains": "{{ order }}"}, {"regex": OPENING}, {"not_contains": FORBIDDEN}]
        suite = {"targets": {"t": target}, "suites": {"s": {"cases": "cases.jsonl", "checks": checks}}}
        Path("test_suite.yaml").write_text(json.dumps(suite))
        return [sys.executable, "-m", "llmreg", "run", "--concurrency", IN_FLIGHT, "--max-cost", MOST_DOLLARS]

    def passes(self):
        return [result["status"] for result in read_json("reports/current.json")["results"]].count("pass")


class Evalproof:
    name = "evalproof"

    def __init__(self, environment):
        self.program = environment / "bin/evalproof"

    def prepare(self, work):
        if work.provider == "gemini":
            return None
        scorers = {
            "order": ("contains", {"all_of_field": "order"}),
            "opening": ("regex", {"pattern": OPENING}),
            "forbidden": ("regex", {"pattern": ".", "none_of": [FORBIDDEN]}),
        }
        suite = {
            "name": "s",
            "dataset": "cases.jsonl",
            "concurrency": IN_FLIGHT,
            "system": {"target": f"{work.provider}:{work.model}", "base_url": work.base},
            "scorers": [{"name": name, "type": kind, "params": params} for name, (kind, params) in scorers.items()],
        }
        Path("evalproof.yaml").write_text(json.dumps(suite))
        return [self.program, "run", "evalproof.yaml", "--quiet", "--out", "results.json"]

    def passes(self):
        scores = (result["scores"].values() for result in read_json("results.json")["results"])
        return sum(all(score["passed"] for score in each) for each in scores)


class PydanticEvals:
    name = "pydantic-evals"

    def __init__(self, environment):
        self.program = environment / "bin/python"

    def prepare(self, work):
        script = Path(__file__).with_name("race_pydantic_evals.py")
        return [self.program, script, work.provider, work.model, work.server, IN_FLIGHT, OPENING, FORBIDDEN]

    def passes(self):
        return sum(result["passed"] for result in read_json("results.json"))


def calls_so_far(server):
    with urllib.request.urlopen(f"{server}/calls") as reply:
        return int(reply.read())


def cold_and_warm(tool, work, size):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        cases = ({"id": f"c{n}", "input": f"Order A{n}: has it been sent?", "order": f"A{n}"} for n in range(size))
        write_rows("cases.jsonl", cases)
        if (command := tool.prepare(work)) is None:
            return {}
        keys = dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY"), "not-a-key")
        figures = {}
        for mode in ("cold", "warm"):
            before = calls_so_far(work.server)
            figures[mode] = run_once(command, {"PATH": os.defpath, "HOME": folder, **keys}, codes=(0,))
            calls = calls_so_far(work.server) - before
            if tool.passes() != size or (mode == "cold" and calls != size):
                sys.exit(f"{tool.name}, {mode}: {tool.passes()} of {size} cases passed, with {calls} calls")
        return figures


def race(tools, work, size, runs):
    """The cells of one row of the table."""
    seconds, megabytes = defaultdict(lambda: defaultdict(list)), []
    for _ in range(runs):
        for tool in tools:
            for mode, figure in cold_and_warm(tool, work, size).items():
                seconds[tool.name][mode].append(figure.seconds)
                if tool.name == "llmreg":
                    megabytes.append(figure.megabytes)
    medians = {name: [statistics.median(each) for each in modes.values()] for name, modes in seconds.items()}
    cells = [f"{name} {cold:.2f} / {warm:.2f}" for name, (cold, warm) in medians.items()]
    own = medians.pop("llmreg")
    if medians:
        fastest = map(min, zip(*medians.values(), strict=True))
        cells.append(" / ".join(f"{theirs / ours:.1f}x" for theirs, ours in zip(fastest, own, strict=True)))
    return [*cells, f"{max(megabytes):.0f} MB"]


def leave_the_network():
    """Start again in a new namespace, unless this is one."""
    if [name for _, name in socket.if_nameindex()] == ["lo"]:
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    elif "RACE_RESTARTED" in os.environ:
        sys.exit("The new network namespace has more than loopback, so nothing was run.")
    else:
        command = ["unshare", "--net", "--map-root-user", sys.executable, *sys.argv]
        os.execvpe(command[0], command, os.environ | {"RACE_RESTARTED": "1"})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", type=int, nargs="+", default=[20, 1000])
    parser.add_argument("--providers", nargs="+", choices=PROVIDERS, default=list(PROVIDERS))
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--peers", type=lambda name: Path(name).absolute(), metavar="ENV")
    parser.add_argument("--without", choices=["evalproof", "pydantic-evals"], help="leave this tool out, to save time")
    asked = parser.parse_args()
    leave_the_network()
    tools = [Llmreg(), Evalproof(asked.peers), PydanticEvals(asked.peers)] if asked.peers else [Llmreg()]
    tools = [tool for tool in tools if tool.name != asked.without]
    with model_server() as server:
        for label in asked.providers:
            work = Work(*PROVIDERS[label].split("/"), server)
            for size in asked.cases:
                print(" | ".join([label, f"{size:,}", *race(tools, work, size, asked.runs)]), flush=True)


if __name__ == "__main__":
    main()
