"""The keys of the suite file. The JSON Schema for editors is generated from these types."""

from typing import Literal

from llmreg.core.convert import Amount, AtLeastOne, Count, Positive, Rate, Unparsed
from llmreg.core.types import Options

# What blocks: any case that broke, or only the rates and the rules that the suite file states.
GateMode = Literal["cases", "aggregate"]


class Rules(Options, kw_only=True):
    min_pass_rate: Rate | None = None
    max_drop: Rate | None = None
    max_newly_failing: Count | None = None
    min_case_pass_rate: Rate | None = None
    max_error_rate: Rate | None = None
    max_p95_latency: Positive | None = None
    max_cost: Amount | None = None


class ClassRules(Options, kw_only=True):
    min_recall: Rate | None = None
    min_precision: Rate | None = None


class FieldRules(Options, kw_only=True):
    min_pass_rate: Rate | None = None
    max_drop: Rate | None = None


class ScoreRules(Rules, kw_only=True):
    """The limits that any check may have."""

    min_score: float | None = None
    max_score_drop: Amount | None = None


class CheckRules(ScoreRules, kw_only=True):
    min_macro_f1: Rate | None = None
    classes: dict[str, ClassRules] = {}
    fields: dict[str, FieldRules] = {}

    def metric_limits(self) -> dict[tuple[str, str], float]:
        """Those of a `classify` or a `fields` check, by the class or field, if any, and the rule."""
        limits = {("", "min_macro_f1"): self.min_macro_f1}
        parts: dict[str, Options] = {**self.classes, **self.fields}
        for part, rules in parts.items():
            limits |= {(part, rule): getattr(rules, rule) for rule in rules.__struct_fields__}
        return {key: limit for key, limit in limits.items() if limit is not None}


class Thresholds(Rules, kw_only=True):
    tags: dict[str, Rules] = {}
    checks: dict[str, CheckRules] = {}


class Policy(Options, kw_only=True):
    """Every threshold and `gate` key in a suite file. It is kept apart, since editing it needs no rerun."""

    run: Thresholds | None = None
    suites: dict[str, Thresholds] = {}
    gate: GateMode = "cases"
    suite_gates: dict[str, GateMode] = {}  # of the suites that set their own

    def gate_of(self, suite: str) -> GateMode:
        return self.suite_gates.get(suite, self.gate)


class Scoring(Options, kw_only=True):
    """How a suite's targets are compared on the scorecard."""

    reference: str | None = None
    weights: dict[str, Amount] = {}
    margin: Rate = 0.05


class TurnSpec(Options, kw_only=True):
    user: str
    checks: Unparsed = None


class SuiteSpec(Scoring, kw_only=True):
    cases: Unparsed
    target: list[str] | None = None
    prompt: Unparsed = None
    repeats: AtLeastOne = 1
    checks: Unparsed = None
    columns: dict[str, str] = {}
    thresholds: Thresholds | None = None
    gate: GateMode | None = None
    judges: Unparsed = None
    allow_self_judging: bool = False
    simulator: Unparsed = None
    personas: Unparsed = None
    max_turns: AtLeastOne | None = None
    mocks: Unparsed = None


class FileSpec(Options, kw_only=True):
    targets: dict[str, Unparsed]
    suites: dict[str, SuiteSpec]
    judges: Unparsed = None
    allow_self_judging: bool = False
    simulator: Unparsed = None
    embeddings: Unparsed = None
    thresholds: Thresholds | None = None
    gate: GateMode = "cases"
    cache_days: Positive = 7

    @property
    def policy(self) -> Policy:
        suites = {name: suite.thresholds for name, suite in self.suites.items() if suite.thresholds}
        gates = {name: suite.gate for name, suite in self.suites.items() if suite.gate}
        return Policy(run=self.thresholds, suites=suites, gate=self.gate, suite_gates=gates)
