"""The sets of results that rates are given for and thresholds apply to."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from llmreg.compare.pairing import Pair
from llmreg.compare.parts import check_of
from llmreg.results.record import Result
from llmreg.suite.spec import Policy, Rules, Thresholds


class Group(NamedTuple):
    kind: Literal["run", "suite", "tag", "check", "part"]
    label: str
    pairs: list[Pair]
    rules: Rules | None
    check: str | None = None
    has_scores: bool = False  # whether the check gives more than pass or fail
    # Of a class or a field, for which `check` is a `Part`:
    budget: float = 0  # of false alarms
    subject: str = ""  # as a finding names it

    def by_target(self) -> "list[Group]":
        """Where targets are compared side by side, a good one must not hide a bad one."""
        suites: dict[str, str] = {}
        if all(suites.setdefault(pair.now.suite, pair.now.target) == pair.now.target for pair in self.pairs):
            return [self]
        split = defaultdict(list)
        for pair in self.pairs:
            split[pair.now.target].append(pair)
        return [self._replace(label=f"{self.label} on {name}", pairs=pairs) for name, pairs in sorted(split.items())]


def groups_of(pairs: list[Pair], policy: Policy) -> list[Group]:
    """The run, each suite, tag and check, and whatever else a threshold names, even if it is empty."""
    suites = defaultdict(list)
    for pair in pairs:
        suites[pair.now.suite].append(pair)
    top = policy.run or Thresholds()
    groups = [Group("run", "all", pairs, policy.run), *_by_tag(pairs, top, "", every=True)]
    groups += _by_check(pairs, top, "", every=False)
    for name in sorted(suites.keys() | policy.suites.keys()):
        own, members = policy.suites.get(name), suites.get(name, [])
        prefix = f"{name}: " if len(suites) > 1 or not members else ""
        if own or len(suites) > 1:
            groups.append(Group("suite", f"suite {name}", members, own))
        groups += _by_tag(members, own or Thresholds(), f"{name}: ", every=False)
        groups += _by_check(members, own or Thresholds(), prefix, every=True)
    return sorted(groups, key=lambda group: ("run", "suite", "tag", "check").index(group.kind))


def _by_tag(pairs: list[Pair], thresholds: Thresholds, prefix: str, every: bool) -> Iterator[Group]:
    members: dict[str, list[Pair]] = {tag: [] for tag in thresholds.tags}
    if every or members:
        for pair in pairs:
            for tag in pair.now.tags:
                if every or tag in members:
                    members.setdefault(tag, []).append(pair)
    return (Group("tag", f"{prefix}tag {tag}", members[tag], thresholds.tags.get(tag)) for tag in sorted(members))


def _by_check(pairs: list[Pair], thresholds: Thresholds, prefix: str, every: bool) -> Iterator[Group]:
    members: dict[str, list[Pair]] = {name: [] for name in thresholds.checks}
    if every or members:
        for pair in pairs:
            for name in pair.now.expects:
                if every or name in members:
                    members.setdefault(name, []).append(pair)
    rules = thresholds.checks
    scored = _scored_checks(pairs) if members else set()
    for name in sorted(members):
        yield Group("check", f"{prefix}check {name}", members[name], rules.get(name), name, name in scored)


def _scored_checks(pairs: list[Pair]) -> set[str]:
    sides = (side for pair in pairs for side in (pair.now, pair.before) if side)
    distinct = {id(sample.checks): sample.checks for side in sides for sample in side.samples}
    checks = (check for each in distinct.values() for check in each)
    return {check.name for check in checks if check.score is not None and check.score != (check.status == "pass")}


def threshold_for(policy: Policy, result: Result, check: str | None, *names: str) -> float | None:
    """The most specific value of any of these thresholds that applies to a result, or to one of its checks."""
    levels = [each for each in (policy.suites.get(result.suite), policy.run) if each]
    check = check_of(check)
    candidates: list[Rules | None] = [each.checks.get(check) for each in levels] if check else []
    candidates += [each.tags.get(tag) for each in levels for tag in result.tags]
    for rules in (*candidates, *levels):
        for name in names:
            if (value := getattr(rules, name, None)) is not None:
                return float(value)
    return None
