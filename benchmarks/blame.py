"""How often the search of `llmreg blame` names the right edits among eight, and how many calls it makes.

It drives the real search with simulated answers, and counts every sample as a call, as if there were no cache.
Run `python benchmarks/blame.py [TRIALS]`; it prints the table in docs/blame.md.
"""

import random
import sys
from collections.abc import Callable
from typing import NamedTuple

from llmreg.compare.culprits import Search, Suspect, Undone

EDITS = tuple(range(8))
GATE_SAMPLES = 8  # about what the gate draws to confirm a break


class Cause(NamedTuple):
    """In terms of two edits that each trial picks at random."""

    is_broken: Callable[[bool, bool], bool]  # given whether each is in place
    answer: Callable[[int, int], set[Undone]]


ONE = Cause(lambda first, _: first, lambda first, _: {frozenset([first])})
TOGETHER = Cause(lambda first, second: first and second, lambda *pair: {frozenset([edit]) for edit in pair})
EITHER = Cause(lambda first, second: first or second, lambda *pair: {frozenset(pair)})
NONE = Cause(lambda *_: False, lambda *_: set())


class Scenario(NamedTuple):
    name: str
    cause: Cause
    cases: int
    whole: float  # a case's pass rate
    broken: float


SCENARIOS = [
    Scenario("One harmful edit", ONE, 1, 1, 0),
    Scenario("One harmful edit", ONE, 1, 0.95, 0.05),
    Scenario("One harmful edit", ONE, 1, 0.9, 0.1),
    Scenario("One harmful edit", ONE, 5, 0.9, 0.1),
    Scenario("One harmful edit", ONE, 10, 0.95, 0.05),
    Scenario("One harmful edit", ONE, 1, 0.95, 0.3),
    Scenario("One harmful edit", ONE, 1, 0.7, 0.05),
    Scenario("One harmful edit", ONE, 1, 0.8, 0.3),
    Scenario("Two that only break together", TOGETHER, 1, 0.95, 0.05),
    Scenario("Two that only break together", TOGETHER, 1, 0.9, 0.1),
    Scenario("Two that each break alone", EITHER, 1, 0.95, 0.05),
    Scenario("Two that each break alone", EITHER, 1, 0.9, 0.1),
    Scenario("No harmful edit: drift", NONE, 1, 0.05, 0.05),
    Scenario("No harmful edit: a flaky case", NONE, 1, 0.5, 0.5),
    Scenario("No harmful edit: bad luck", NONE, 1, 0.8, 0.8),
]


class Figures(NamedTuple):
    right: float  # the share of trials that named exactly the harmful edits
    wrong: float  # and that named a harmless one
    calls: float
    most_calls: int  # in 95% of the trials


def trial(scenario: Scenario, chance: random.Random) -> tuple[bool, bool, int]:
    first, second = chance.sample(EDITS, 2)

    def draw(undone: Undone, samples: int) -> list[bool]:
        is_broken = scenario.cause.is_broken(first not in undone, second not in undone)
        return [chance.random() < (scenario.broken if is_broken else scenario.whole) for _ in range(samples)]

    def seen_by_gate() -> list[bool]:
        """Where nothing broke, the worst is assumed: the gate saw only failures, and took them for a break."""
        if scenario.cause is NONE:
            return [False] * GATE_SAMPLES
        return [False, *draw(frozenset(), GATE_SAMPLES - 1)]

    search, calls = Search([Suspect(EDITS, confirmed_by=seen_by_gate()) for _ in range(scenario.cases)]), 0
    for wanted in search.steps():
        for case, numbers in wanted.samples.items():
            search.record(case, wanted.undone, wanted.series, draw(wanted.undone, len(numbers)))
            calls += len(numbers)
    named = {found.undone for sets in search.restored.values() for found in sets}
    answer = scenario.cause.answer(first, second)
    return named == answer, not set().union(*named) <= set().union(*answer), calls


def measure(scenario: Scenario, trials: int) -> Figures:
    chance = random.Random(0)
    right, wrong, calls = zip(*(trial(scenario, chance) for _ in range(trials)), strict=True)
    return Figures(sum(right) / trials, sum(wrong) / trials, sum(calls) / trials, sorted(calls)[int(0.95 * trials)])


def main(trials: int) -> None:
    print("| Cause | Cases | Pass rate | Right | Names a harmless edit | Mean calls | 95th percentile |")
    print("|---|---|---|---|---|---|---|")
    for scenario in SCENARIOS:
        found = measure(scenario, trials)
        rates = " to ".join(dict.fromkeys(f"{rate:.0%}" for rate in (scenario.whole, scenario.broken)))
        figures = f"{found.right:.1%} | {found.wrong:.1%} | {found.calls:.0f} | {found.most_calls}"
        print(f"| {scenario.name} | {scenario.cases} | {rates} | {figures} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000)
