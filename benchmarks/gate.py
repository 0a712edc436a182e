"""How often the gate blocks, and what it spends, when each case's true pass rate is known.

    python benchmarks/gate.py [--runs 1000] [--jobs 2] [--seed 0] [NAME ...]

Every run goes through llmreg's own resampling, accumulated evidence and verdict. Only the samples are simulated: each
passes with its case's probability. `inconclusive` counts as blocked. Each run has its own seed.

A name such as `against-aged/noisy-sag` has a mode, a suite and a change. `stored` compares with a five-sample baseline.
`against` asks the old version too, and `aged` adds the evidence of ten green runs. `bare` has no baseline.
"""

import argparse
import asyncio
import itertools
import random
import statistics
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from functools import cache
from types import SimpleNamespace
from typing import NamedTuple

from llmreg.baseline.evidence import attach, fold_in, gather
from llmreg.compare.verdict import decide
from llmreg.core.types import CheckResult, combined
from llmreg.results.record import OldSide, Report, Result, Run, Sample
from llmreg.runner.confirm import confirm
from llmreg.runner.options import Observer
from llmreg.suite.spec import Policy

GREEN_RUNS = 10
RUNS_ON_ONE_BASELINE = 100  # for the false alarms of the unluckiest baselines
MOST_NIGHTS = 50
JUDGE_ERROR = 0.1
POLICY = Policy()


class Scenario(NamedTuple):
    shape: str
    size: int
    change: str = "none"
    mode: str = "stored"
    tags: int = 0
    checks: int = 1
    depth: int = 5


def true_rates(shape, size, rng):
    if shape == "steady":
        solid, flaky = int(0.8 * size), int(0.92 * size) - int(0.8 * size)
        return [0.995] * solid + [rng.uniform(0.3, 0.9) for _ in range(flaky)] + [0.02] * (size - solid - flaky)
    if shape == "noisy":
        return [0.995] * 6 + [rng.betavariate(0.62, 0.86) for _ in range(size - 12)] + [0.02] * 6
    if shape == "tau":  # fitted to pass^1 to pass^4 of Claude 3.5 Sonnet on tau-bench retail
        return [0.995] + [rng.betavariate(0.85, 0.38) for _ in range(size - 1)]
    centre = {"half": 0.5, "third": 0.33, "tenth": 0.1}[shape]
    return [rng.uniform(centre - 0.05, centre + 0.05) for _ in range(size)]


def sagged(rates, points):
    return [rate * (1 - points * len(rates) / sum(rates)) for rate in rates]


def versions(rates, change):
    """The true rates when the baseline was recorded, of the old version today, and of the new one."""
    if change == "sag":
        return rates, rates, sagged(rates, 0.1)
    if change == "drift":
        return rates, sagged(rates, 0.1), sagged(rates, 0.1)
    if change == "wrong":  # the baseline says that every case always passes
        return [1] * len(rates), rates, rates
    if change == "70to5":
        return [0.7, *rates[1:]], [0.7, *rates[1:]], [0.05, *rates[1:]]
    if change == "judge":
        return [[JUDGE_ERROR + (1 - 2 * JUDGE_ERROR) * rate for rate in each] for each in versions(rates, "one")]
    broken, fixed = {"none": ([], []), "unlucky": ([], []), "one": ([0.02], []), "to30": ([0.3], []),
                     "three": ([0.02] * 3, []), "swap": ([0.02] * 3, [0.995] * 3)}[change]  # fmt: skip
    return rates, rates, broken + rates[len(broken) : len(rates) - len(fixed)] + fixed


@cache
def graded(passed):
    return [CheckResult(f"c{n}", "pass" if ok else "fail", float(ok), "") for n, ok in enumerate(passed)]


@cache
def tags_of(case, tags):
    return tuple(f"t{tag}" for tag in random.Random(case).sample(range(tags), min(3, tags)))


class Team:
    """One suite with its baseline and evidence. It stands in for the sampler, and tosses a coin for each check."""

    broker, observer = SimpleNamespace(stopped=None), Observer()

    def __init__(self, scenario, seed):
        self.scenario, self.rng, self.draws = scenario, random.Random(f"{scenario} {seed}"), itertools.count()
        self.expects = {f"c{n}": f"check {n}" for n in range(scenario.checks)}
        self.jobs = [SimpleNamespace(key=("s", f"{n:04}", "t"), old=None) for n in range(scenario.size)]
        self.rates = true_rates(scenario.shape, scenario.size, self.rng)
        self.baseline, self.evidence, self.calls = None, {}, 0

    def sample(self, rate, confirming=False):
        self.calls += 1
        chance = rate ** (1 / len(self.expects))
        checks = graded(tuple(self.rng.random() < chance for _ in self.expects))
        return Sample("", combined(checks), checks, confirming, draw=str(next(self.draws)))

    async def take(self, draws, confirming):
        for _, result, _ in draws:
            result.samples.append(self.sample(self.new[int(result.case)], confirming))

    async def take_old(self, draws):
        for _, result, _ in draws:
            result.old_samples.append(self.sample(self.old[int(result.case)]))

    def planned(self, rates, repeats):
        results = []
        for job, rate in zip(self.jobs, rates, strict=True):
            samples, tags = [self.sample(rate) for _ in range(repeats)], tags_of(job.key[1], self.scenario.tags)
            results.append(Result(*job.key, "unchecked", None, samples, tags=tags, expects=self.expects))
            results[-1].settle()
        return Report(Run(), results)

    async def run(self, old, new, against=False):
        """The report, whether it is blocked, and its calls a case."""
        self.old, self.new, self.calls = old, new, 0
        report = self.planned(new, 1)
        for result in report.results if against else ():
            result.old_side = OldSide()
        if self.evidence:
            attach(self.evidence, report, self.baseline)
        await confirm(self, self.jobs, report, self.baseline, POLICY)
        return report, decide(report, self.baseline, POLICY).verdict != "pass", self.calls / len(new)

    async def record(self, rates):
        mode = self.scenario.mode
        if "bare" not in mode:
            self.baseline = self.planned(rates, self.scenario.depth)
        # These runs are taken to be green, as about 98% are. Judging each would make the benchmark ten times slower.
        if "aged" in mode:
            gather(self.evidence, self.planned(rates, GREEN_RUNS), self.baseline)


async def pull_requests(scenario, seed):
    """The share of one team's runs that are blocked, and their calls a case."""
    team = Team(scenario, seed)
    recorded, old, new = versions(team.rates, scenario.change)
    await team.record(recorded)
    runs = RUNS_ON_ONE_BASELINE if scenario.change == "unlucky" else 1
    found = [(await team.run(old, new, "against" in scenario.mode))[1:] for _ in range(runs)]
    return [statistics.mean(column) for column in zip(*found, strict=True)]


async def slow_fall(scenario, seed):
    """Every case sags by one point a night. Whether a nightly run caught that, and on which night."""
    team = Team(scenario, seed)
    await team.record(team.rates)
    for night in range(1, MOST_NIGHTS + 1):
        rates = sagged(team.rates, night / 100)
        report, blocked, _ = await team.run(rates, rates)
        if blocked:
            return True, night
        if scenario.mode != "stored":
            gather(team.evidence, report, team.baseline)
        if scenario.mode == "folded":  # someone runs `llmreg baseline` every day
            fold_in(team.evidence, team.baseline, {job.key for job in team.jobs})
    return False, MOST_NIGHTS


def measure(scenario, seeds):
    async def all_runs():
        return [await (slow_fall if scenario.change == "nightly" else pull_requests)(scenario, seed) for seed in seeds]

    return asyncio.run(all_runs())


def all_scenarios():
    suites = {"steady": 100, "noisy": 50, "tau": 40}
    changes = ("none", "one", "to30", "70to5", "sag", "judge", "three", "swap", "unlucky")
    found = {}
    for shape, size in suites.items():
        for mode in ("stored", "stored-aged", "against", "against-aged", "against-bare"):
            for change in (*changes, "drift", "wrong") if mode == "against-aged" else changes:
                found[f"{mode}/{shape}-{change}"] = Scenario(shape, size, change, mode)
        for mode in ("stored", "against"):
            found[f"{mode}/{shape}-depth10"] = Scenario(shape, size, "to30", mode, depth=10)
        for mode in ("stored", "gathered", "folded"):
            found[f"{mode}/{shape}-nightly"] = Scenario(shape, size, "nightly", mode)
    others = {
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
    for mode in ("stored", "against"):
        found |= {f"{mode}/{name}": scenario._replace(mode=mode) for name, scenario in others.items()}
    return found


def line(scenario, runs):
    blocked, spent = zip(*runs, strict=True)
    text = f"blocked {statistics.mean(blocked):6.1%}   "
    if scenario.change == "nightly":
        return text + f"on night {statistics.mean(spent):.1f} on average, and {max(spent)} at the latest"
    if scenario.change == "unlucky":
        text += f"95th percentile of baselines {statistics.quantiles(blocked, n=20)[-1]:.1%}   "
    return text + f"calls a case {statistics.mean(spent):.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="only the scenarios whose names match one of these, as in 'stored/*'")
    parser.add_argument("--runs", type=int, default=1000, help="for `unlucky`, the number of baselines")
    parser.add_argument("--seed", type=int, default=0, help="the first run's seed")
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    shares = [range(args.seed + n, args.seed + args.runs, args.jobs) for n in range(args.jobs)]
    with ProcessPoolExecutor(args.jobs) as pool:
        for name, scenario in all_scenarios().items():
            if not args.names or any(fnmatch(name, pattern) for pattern in args.names):
                runs = [run for share in pool.map(measure, [scenario] * args.jobs, shares) for run in share]
                print(f"{name:28} {line(scenario, runs)}", flush=True)


if __name__ == "__main__":
    main()
