"""The `classify` and `fields` checks of a run, and the groups of cases by which their classes and fields are tested."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from llmreg.checks.part_names import INVENTED, field_name, label_key
from llmreg.compare.budget import CASE_BUDGET, METRIC_BUDGET
from llmreg.compare.groups import Group, threshold_for
from llmreg.compare.pairing import Pair
from llmreg.compare.parts import Aspect, Part, shared_part
from llmreg.results.metrics import ClassCounts, Graded, graded, measured_checks, spellings, wrong_fields
from llmreg.results.summary import mean
from llmreg.suite.spec import CheckRules, Policy, Rules

# A fall in one class's precision is nearly always a fall in another's recall too, so its test has less of the budget.
_WEIGHT_OF_PRECISION = 0.25
# Testing a precision takes every case of the other classes. It is worth that only where more cases are taken for the
# class than before: by at least this many, and by this many standard deviations of the earlier count.
_FEWEST_NEW_FALSE_HITS, _DEVIATIONS_OF_FALSE_HITS = 2, 1.5


class MeasuredCheck:
    """One check in one suite on one target. `scope` names it as the rates do."""

    def __init__(self, name: str, scope: str, cases: dict[Pair, Graded], policy: Policy) -> None:
        self.name, self.scope, self.cases, self._policy = name, scope, cases, policy
        first = next(iter(cases))
        self.suite, self.target, self.kind = first.now.suite, first.now.target, cases[first].expectation.kind
        self.rules = rules_for(policy, self.suite, name)

    @cached_property
    def labels(self) -> dict[str, str]:
        return spellings(case.expectation for case in self.cases.values())

    @cached_property
    def counts(self) -> ClassCounts:
        return ClassCounts(list(self.cases.values()), self.labels)

    def in_baseline(self, pair: Pair) -> Graded | None:
        name = (pair.renamed or {}).get(self.name, self.name)
        case = graded(pair.before.expects.get(name, ""), name, pair.before.planned) if pair.before else None
        return case if case and case.expectation.kind == self.kind else None

    @cached_property
    def expecting(self) -> dict[str, list[Pair]]:
        """The cases that expect each field, or each label, by its key."""
        members: dict[str, list[Pair]] = defaultdict(list)
        for pair, case in self.cases.items():
            names = case.expectation.names
            for name in names if self.kind == "fields" else dict.fromkeys(map(label_key, names)):
                members[name].append(pair)
        return dict(members) | ({INVENTED: list(self.cases)} if self.kind == "fields" else {})

    @property
    def weight(self) -> float:
        """Of all its tests, whether or not today's answers call for them."""
        return len(self.expecting) + (_WEIGHT_OF_PRECISION * len(self.labels) if self.kind == "classify" else 0)

    def field_limit(self, field: str, rule: str) -> float | None:
        limits = (
            getattr(own, rule)
            for rules in self.rules
            for name, own in rules.fields.items()
            if field_name(name) == field
        )
        return next((limit for limit in limits if limit is not None), None)

    def scope_of(self, measure: str, name: str) -> str:
        """`measure` is field, recall or precision."""
        return f"{self.scope}, field {name}" if measure == "field" else f"{self.scope}, {measure} of {name}"

    def _group(self, measure: str, name: str, part: Part, pairs: list[Pair], max_drop: float | None) -> Group:
        subject = f"the rate of the field {name}" if measure == "field" else f"the {measure} of {name}"
        group = Group("part", self.scope_of(measure, name), pairs, Rules(max_drop=max_drop), part)
        return group._replace(subject=f"{subject} ({self.scope})")

    def groups(self, budget: float) -> Iterator[Group]:
        """`budget` is that of one test. A class or a field that no answer gets wrong today cannot have fallen."""
        wrong = (
            (case.expectation, check) for case in self.cases.values() for check in case.checks if check.status != "pass"
        )
        if self.kind == "fields":
            for field in sorted({field for each in wrong for field in wrong_fields(*each)} & self.expecting.keys()):
                part, max_drop = shared_part(self.name, Aspect.FIELD, field), self.field_limit(field, "max_drop")
                yield self._group("field", field, part, self.expecting[field], max_drop)._replace(budget=budget)
            return
        aspect = Aspect.LABEL if self.counts.is_multi_label else Aspect.ONLY_LABEL
        for key in sorted({label_key(label) for expectation, _ in wrong for label in expectation.names}):
            part = shared_part(self.name, aspect, key)
            yield self._group("recall", self.labels[key], part, self.expecting[key], None)._replace(budget=budget)
        yield from self._precision_groups(budget * _WEIGHT_OF_PRECISION)

    def _precision_groups(self, budget: float) -> Iterator[Group]:
        """Each tests whether more cases of the other classes are taken for this one."""
        now = self.counts.false_hits
        if not (suspects := [key for key, label in self.labels.items() if now[label] >= _FEWEST_NEW_FALSE_HITS]):
            return
        recorded = [case for pair in self.cases if _record_holds(pair) and (case := self.in_baseline(pair))]
        before = ClassCounts(recorded, spellings(case.expectation for case in recorded) | self.labels).false_hits
        aspect = Aspect.NOT_LABEL if self.counts.is_multi_label else Aspect.NOT_ONLY_LABEL
        for key in suspects:
            label, own = self.labels[key], set(self.expecting.get(key, ()))
            noise = _DEVIATIONS_OF_FALSE_HITS * math.sqrt(before[label])
            if own and now[label] - before[label] >= max(_FEWEST_NEW_FALSE_HITS, noise):
                others = [pair for pair in self.cases if pair not in own]
                part, max_drop = shared_part(self.name, aspect, key), self._tolerated_false_hits(label) / len(others)
                yield self._group("precision", label, part, others, max_drop)._replace(budget=budget)

    def _tolerated_false_hits(self, label: str) -> float:
        """How many of today's it takes to lower the precision by as much as `max_drop` allows."""
        limits = (threshold_for(self._policy, pair.now, self.name, "max_drop") or 0 for pair in self.cases)
        if not (tolerated := mean(limits)):
            return 0
        hits, false_hits = self.counts.hits[label], self.counts.false_hits[label]
        return hits + false_hits - hits / (self.counts.of(label).precision + tolerated)


def _record_holds(pair: Pair) -> bool:
    return not (pair.edits or (pair.now.old_side and pair.now.old_side.newer_than_baseline))


def rules_for(policy: Policy, suite: str, check: str) -> list[CheckRules]:
    """The suite's own, and then the file's."""
    levels = (policy.suites.get(suite), policy.run)
    return [level.checks[check] for level in levels if level and check in level.checks]


def measured_in(pairs: list[Pair], policy: Policy) -> list[MeasuredCheck]:
    cases: dict[tuple[str, str, str, str], dict[Pair, Graded]] = defaultdict(dict)
    for pair in pairs:
        for name, case in measured_checks(pair.now):
            cases[pair.now.suite, name, pair.now.target, case.expectation.kind][pair] = case
    several_suites = len({pair.now.suite for pair in pairs}) > 1 if cases else False
    checks = []
    for (suite, name, target, _), members in sorted(cases.items()):
        scope = f"{suite}: check {name}" if several_suites else f"check {name}"
        if any(key[0] == suite and key[2] != target for key in cases):
            scope += f" on {target}"
        checks.append(MeasuredCheck(name, scope, members, policy))
    return checks


def part_groups(checks: list[MeasuredCheck], cases_can_block: bool) -> list[Group]:
    """Where no single case can block, its share of false alarms is free, and goes to the classes and fields."""
    budget = METRIC_BUDGET if cases_can_block else METRIC_BUDGET + CASE_BUDGET
    weight = sum(check.weight for check in checks)
    return [group for check in checks for group in check.groups(budget / weight)] if weight else []
