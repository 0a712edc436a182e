"""The setup that each case of a baseline was recorded under."""

from collections import defaultdict
from collections.abc import Iterable

from llmreg.core.hashes import differing, united
from llmreg.results.record import Report, Result, Setup
from llmreg.suite.selection import Key

Setups = dict[str, dict[str, Setup]]  # by suite and target


class CaseSetups:
    """Looks up a case's own setup, which may be an exception to that of its suite and target."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self.apart: dict[Key, Setup] = {
            (suite, case, target): exception
            for suite, targets in report.run.setups.items()
            for target, usual in targets.items()
            for exception in usual.exceptions
            for case in exception.cases
        }

    def of(self, result: Result) -> Setup:
        return self.apart.get(result.key) or self._report.setup(result)


def gathered(cases: Iterable[tuple[Key, Setup]], old: Report | None) -> Setups:
    used: dict[tuple[str, str], list[tuple[str, Setup]]] = defaultdict(list)
    for (suite, case, target), setup in cases:
        used[suite, target].append((case, setup))
    setups: Setups = {}
    for (suite, target), members in used.items():
        former = old.run.setups.get(suite, {}).get(target) if old else None
        setups.setdefault(suite, {})[target] = _usual_setup(members, former)
    return setups


def _usual_setup(cases: list[tuple[str, Setup]], former: Setup | None) -> Setup:
    """The other setups become its exceptions. It stays while any case has it, so that their entries do not change."""
    distinct: list[Setup] = []
    for case, setup in cases:
        twin = next((each for each in distinct if _are_alike(each, setup)), None)
        if twin is None:
            distinct.append(twin := Setup(setup.facts, setup.served, setup.recorded))
        twin.cases.append(case)
        twin.observed = united(twin.observed, setup.observed)
    usual, *others = sorted(distinct, key=lambda setup: (not (former and _are_alike(setup, former)), -len(setup.cases)))
    return Setup(usual.facts, usual.served, usual.recorded, exceptions=others, observed=usual.observed)


def _are_alike(first: Setup, second: Setup) -> bool:
    """Runs of different cases may need different files, and still be of one setup."""
    has_same_files = (first.observed is None) == (second.observed is None) and not differing(
        first.observed, second.observed
    )
    return (first.facts, first.served) == (second.facts, second.served) and has_same_files


def either_of(setups: list[Setup]) -> Setup:
    """For two branches that each recorded a setup and were merged. Where those differ, it matches no real one."""
    observed = [setup.observed for setup in setups if setup.observed is not None]
    names = dict.fromkeys(name for setup in setups for name in setup.facts)
    joined = Setup({name: _either(setup.facts.get(name, "") for setup in setups) for name in names})
    joined.served = sorted({version for setup in setups for version in setup.served})
    joined.recorded = setups[0].recorded
    if observed:
        files = sorted({name for each in observed for name in each})
        joined.observed = {name: _either(each[name] for each in observed if name in each) for name in files}
    return joined


def _either(values: Iterable[str]) -> str:
    return " or ".join(sorted(set(values)))
