"""How often the gate blocks a classifier whose true behaviour is known, and what it spends.

    python benchmarks/classes.py [--runs 300] [--jobs 2] [--seed 0] [PATTERN ...]

The suite has 200 cases in five classes, of which 10 are fraud. Every answer is graded by the real `classify` check, and
every run goes through llmreg's own resampling and verdict. `inconclusive` counts as blocked.

A name such as `aggregate/stored/even/fall` has the gate, the reference, the suite and the change. `stored` compares
with a five-sample baseline, `against` asks the old version too, and `bare` has only the old version. In an `even` suite
every case is right 90% of the time. In a `steady` one, nine cases in ten nearly always are, and the rest nearly never.
`fall` takes fraud's recall from 0.9 to 0.4. `hidden` does too, while the other classes improve by as many cases.
`moved` is harmless: it gives the steady suite's mistakes to other cases, drawn at random.
"""

import argparse
import asyncio
import itertools
import random
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from functools import cache
from types import SimpleNamespace

from llmreg.checks.classify import Classify
from llmreg.compare.verdict import decide
from llmreg.core.text import to_json
from llmreg.core.types import CheckResult
from llmreg.results.record import OldSide, Report, Result, Run, Sample
from llmreg.runner.confirm import confirm
from llmreg.runner.options import Observer
from llmreg.suite.spec import Policy

SIZES = {"fraud": 10, "billing": 70, "shipping": 60, "returns": 40, "other": 20}
LABELS = [label for label, size in SIZES.items() for _ in range(size)]
RARE = SIZES["fraud"]
ALWAYS, NEVER = 0.995, 0.045  # nine of the first and one of the second make 0.9


def true_rates(suite, change, rng):
    """Each case's chance of the right label, before and after."""
    before = [0.9 if suite == "even" else (ALWAYS, NEVER)[n % 10 == 9] for n in range(len(LABELS))]
    if change == "moved":
        return [rng.sample(before, len(before)) for _ in range(2)]
    after = list(before)
    if change != "none":
        after[:RARE] = [0.4] * RARE if suite == "even" else [NEVER] * 5 + [0.9325] * 4 + [NEVER]
    if change == "hidden" and suite == "even":
        after[RARE:] = [0.9 + 0.5 * RARE / (len(LABELS) - RARE)] * (len(LABELS) - RARE)
    elif change == "hidden":
        after[19:60:10] = [ALWAYS] * 5
    return before, after


@cache
def graded(expected, answer):
    grade = Classify(value=expected).grade(answer, None)
    return [CheckResult("intent", grade.status, float(grade.status == "pass"), grade.reason, value=grade.value)]


class Classifier:
    """It stands in for the sampler."""

    broker, observer = SimpleNamespace(stopped=None), Observer()

    def __init__(self, old, new, seed):
        self.old, self.new, self.rng, self.draws = old, new, random.Random(seed), itertools.count()
        self.jobs = [SimpleNamespace(key=("s", f"{n:04}", "t"), old=None) for n in range(len(LABELS))]

    def sample(self, rates, case, confirming=False):
        answer = expected = LABELS[case]
        if self.rng.random() > rates[case]:
            answer = self.rng.choice([label for label in SIZES if label != expected])
        checks = graded(expected, answer)
        return Sample(answer, checks[0].status, checks, confirming, draw=str(next(self.draws)))

    async def take(self, draws, confirming):
        for _, result, _ in draws:
            result.samples.append(self.sample(self.new, int(result.case), confirming))

    async def take_old(self, draws):
        for _, result, _ in draws:
            result.old_samples.append(self.sample(self.old, int(result.case)))

    def planned(self, rates, repeats):
        results = []
        for case, job in enumerate(self.jobs):
            samples = [self.sample(rates, case) for _ in range(repeats)]
            expects = {"intent": to_json({"classify": LABELS[case]})}
            results.append(Result(*job.key, "unchecked", None, samples, expects=expects))
            results[-1].settle()
        return Report(Run(), results)


async def one_run(name, seed):
    """Whether it is blocked, whether the fall in fraud's recall is named, and the calls a case."""
    gate, reference, suite, change = name.split("/")
    old, new = true_rates(suite, change, random.Random(seed))
    classifier, policy = Classifier(old, new, f"{name} {seed}"), Policy(gate=gate)
    baseline = None if reference == "bare" else classifier.planned(old, 5)
    report = classifier.planned(new, 1)
    for result in report.results if reference != "stored" else ():
        result.old_side = OldSide()
    await confirm(classifier, classifier.jobs, report, baseline, policy)
    comparison = decide(report, baseline, policy)
    named = any(fall.name == "fraud" and fall.measure == "recall" for fall in comparison.metrics[0].fell)
    calls = sum(len(result.samples) + len(result.old_samples) for result in report.results)
    return comparison.verdict != "pass", named, calls / len(LABELS)


def measure(name, seeds):
    async def all_runs():
        return [await one_run(name, seed) for seed in seeds]

    return asyncio.run(all_runs())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'aggregate/*/none'")
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0, help="the first run's seed")
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    parts = (
        ("aggregate", "cases"),
        ("stored", "against", "bare"),
        ("even", "steady"),
        ("none", "moved", "fall", "hidden"),
    )
    shares = [range(args.seed + n, args.seed + args.runs, args.jobs) for n in range(args.jobs)]
    with ProcessPoolExecutor(args.jobs) as pool:
        for name in map("/".join, itertools.product(*parts)):
            if any(fnmatch(name, pattern) for pattern in args.patterns):
                runs = [run for share in pool.map(measure, [name] * args.jobs, shares) for run in share]
                blocked, named, calls = (sum(column) / len(runs) for column in zip(*runs, strict=True))
                print(f"{name:34} blocked {blocked:6.1%}   named {named:6.1%}   calls a case {calls:.2f}", flush=True)


if __name__ == "__main__":
    main()
