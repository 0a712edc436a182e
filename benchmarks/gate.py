"""How often the gate blocks, and what it spends, when each case's true pass rate is known.

    python benchmarks/gate.py [--runs 1000] [--jobs 2] [NAME ...]

Every run goes through llmreg's own sampler, checks, confirmation and verdict. Only the target is simulated: it
answers rightly with the case's probability. `inconclusive` counts as blocked. Each run has its own seed.
"""

import argparse
import asyncio
import json
import random
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from llmreg.compare.verdict import decide
from llmreg.core.messages import Message
from llmreg.providers.broker import Broker
from llmreg.providers.endpoint import Reply
from llmreg.results.record import Report, Run
from llmreg.runner.confirm import confirm
from llmreg.runner.options import Observer
from llmreg.runner.sampler import Sampler, blank_result
from llmreg.suite.load import load_project
from llmreg.targets.base import Target
from llmreg.targets.replies import with_reply


class Scenario(NamedTuple):
    shape: str
    size: int
    change: str = "none"
    tags: int = 0
    checks: int = 1
    depth: int = 5


def true_rates(shape, size, rng):
    if shape == "steady":
        solid, flaky = int(0.8 * size), int(0.92 * size) - int(0.8 * size)
        return [0.995] * solid + [rng.uniform(0.3, 0.9) for _ in range(flaky)] + [0.02] * (size - solid - flaky)
    if shape == "noisy":
        return [0.995] * 6 + [rng.betavariate(0.62, 0.86) for _ in range(size - 12)] + [0.02] * 6
    centre = {"half": 0.5, "third": 0.33, "tenth": 0.1}[shape]
    return [rng.uniform(centre - 0.05, centre + 0.05) for _ in range(size)]


def changed(rates, change):
    if change == "sag":
        return [rate * (1 - 0.1 * len(rates) / sum(rates)) for rate in rates]
    broken, fixed = {"none": ([], []), "one": ([0.02], []), "to30": ([0.3], []), "three": ([0.02] * 3, []),
                     "swap": ([0.02] * 3, [0.995] * 3)}[change]  # fmt: skip
    return broken + rates[len(broken) : len(rates) - len(fixed)] + fixed


class Coin(Target):
    """Says each check's word, independently, so that the case as a whole passes at its true rate."""

    def __init__(self, checks):
        self.name, self.deterministic, self.endpoint, self.checks = "coin", False, None, checks
        self.tools, self.allow_cut_off = [], False

    def describe(self):
        return {}

    async def respond(self, turn):
        self.calls += 1
        chance = self.rates[int(turn.case.id)] ** (1 / self.checks)
        words = " ".join(f"w{n}" for n in range(self.checks) if self.rng.random() < chance)
        reply = Reply(Message.of("assistant", words))
        turn.caller.meter.add("target", reply)
        return with_reply(turn.transcript, reply, whole=False)


@cache
def suite_for(size, tags, checks):
    rng = random.Random(0)
    cases = [
        {"id": n, "input": n, "tags": [f"t{t}" for t in rng.sample(range(tags), min(3, tags))]} for n in range(size)
    ]
    suite = {"cases": cases, "checks": [{"contains": f"w{n}"} for n in range(checks)]}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "test_suite.yaml")
        path.write_text(json.dumps({"targets": {"coin": {"model": "openai/unused"}}, "suites": {"s": suite}}))
        project = load_project(path)
    project.suites["s"].targets = [Coin(checks)]
    jobs = list(project.jobs())
    return project, jobs, [blank_result(job) for job in jobs], Sampler(Broker(concurrency=1), Observer())


async def one_run(scenario, seed):
    project, jobs, blanks, sampler = suite_for(scenario.size, scenario.tags, scenario.checks)
    coin = jobs[0].target

    async def sample(rates, repeats):
        coin.rates, coin.calls = rates, 0
        results = [msgspec.structs.replace(blank, samples=[]) for blank in blanks]
        await sampler.take(
            [(job, result, n) for job, result in zip(jobs, results, strict=True) for n in range(repeats)]
        )
        for result in results:
            result.settle()
        return Report(Run(), results)

    coin.rng = random.Random(f"{scenario} {seed}")
    rates = true_rates(scenario.shape, scenario.size, coin.rng)
    baseline = await sample(rates, scenario.depth)
    report = await sample(changed(rates, scenario.change), 1)
    await confirm(sampler, jobs, report, baseline, project.policy)
    return decide(report, baseline, project.policy).verdict != "pass", coin.calls / scenario.size


def measure(scenario, seeds):
    async def all_runs():
        return [await one_run(scenario, seed) for seed in seeds]

    return asyncio.run(all_runs())


CHANGES = ("none", "one", "three", "swap", "sag", "to30")
SCENARIOS = {
    **{f"steady-{change}": Scenario("steady", 100, change) for change in CHANGES},
    **{f"noisy-{change}": Scenario("noisy", 50, change) for change in CHANGES},
    "steady-to30-depth10": Scenario("steady", 100, "to30", depth=10),
    "noisy-to30-depth10": Scenario("noisy", 50, "to30", depth=10),
    "size10-none": Scenario("steady", 10),
    "size40-none": Scenario("steady", 40),
    "tags30-none": Scenario("noisy", 100, tags=30),
    "checks4-none": Scenario("noisy", 50, checks=4),
    "half10-none": Scenario("half", 10),
    "half100-none": Scenario("half", 100),
    "third100-none": Scenario("third", 100),
    "tenth100-none": Scenario("tenth", 100),
    "size2000-none": Scenario("steady", 2000),
    "size2000-one": Scenario("steady", 2000, "one"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="only the scenarios whose names contain one of these")
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="the first run's seed")
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    shares = [range(args.seed + n, args.seed + args.runs, args.jobs) for n in range(args.jobs)]
    with ProcessPoolExecutor(args.jobs) as pool:
        for name, scenario in SCENARIOS.items():
            if not args.names or any(part in name for part in args.names):
                runs = [run for share in pool.map(measure, [scenario] * args.jobs, shares) for run in share]
                blocked, calls = (sum(column) / len(runs) for column in zip(*runs, strict=True))
                print(f"{name:22} blocked {blocked:6.1%}   calls a case {calls:.2f}", flush=True)


if __name__ == "__main__":
    main()
