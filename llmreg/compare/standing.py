"""Which cases the gate holds against the change, for reports that have one test for each case."""

from collections import defaultdict
from typing import Literal

from msgspec import Struct

from llmreg.compare.diff import Entry
from llmreg.compare.findings import Finding, Kind
from llmreg.compare.verdict import Comparison
from llmreg.compare.wording import passes_in_words
from llmreg.suite.selection import Key

_WHY_HELD = {
    Kind.STRICT: "a strict check failed",
    Kind.CRITICAL: "a critical case failed",
    Kind.UNCOVERED: "it fails, and no baseline or threshold covers it",
    Kind.REGRESSION: "it broke",
    Kind.THRESHOLD: "it misses min_case_pass_rate",
    Kind.UNCONFIRMED: "it newly fails, which may be chance",
    Kind.EXPECTATION: "its expectation changed, with no reason on record",
    Kind.UNLABELLED: "its output changed since a person labelled it",
    Kind.UNCHECKED: "it is critical, and nothing checks its answer",
    Kind.ERRORS: "it ended in an error",
    Kind.MASKED: "its errors may hide a failure",
    Kind.STALE: "it was compared with another baseline's answer",
}


class Standing(Struct, frozen=True):
    """`accepted` is a failure or an error that does not block by itself. It still counts towards the rates."""

    state: Literal["passed", "unchecked", "accepted", "failed", "inconclusive"]
    explanation: str = ""

    @property
    def is_held(self) -> bool:
        return self.state in ("failed", "inconclusive")


def standings(comparison: Comparison) -> dict[Key, Standing]:
    """A case is held exactly when a finding names it, so none is held under a green gate."""
    against: dict[Key, list[Finding]] = defaultdict(list)
    for finding in comparison.findings:
        for key in finding.cases:
            against[key].append(finding)
    failures = (*comparison.fails_on_old_too, *comparison.failing, *comparison.newly_failing)
    failed = {entry.key: _failure(entry) for entry in failures}
    errored = {entry.key: f"error: {entry.reason}" for entry in comparison.errored}
    found = {}
    for key, (_, result) in comparison.results.items():
        seen = [texts[key] for texts in (failed, errored) if key in texts]
        if findings := against.get(key):
            if not seen:  # most of its samples pass
                checks = (check for sample in result.samples for check in sample.checks if check.status == "fail")
                seen = [f"{check.name}: {check.reason}" for check in checks][:1]
            advice = dict.fromkeys(finding.advice for finding in findings if finding.advice)
            why = "; ".join(dict.fromkeys(_WHY_HELD.get(finding.kind, finding.text) for finding in findings))
            text = "\n".join([f"{why}: {seen[0]}" if seen else why, *seen[1:], *advice])
            found[key] = Standing("failed" if findings[0].verdict == "fail" else "inconclusive", text)
        elif seen:
            found[key] = Standing("accepted", "\n".join(seen))
        elif result.status == "unchecked":
            found[key] = Standing("unchecked", "no checks")
        else:
            found[key] = Standing("passed")
    return found


def _failure(entry: Entry) -> str:
    if entry.fails_on_old:
        return f"fails on the old version too: {entry.reason}"
    if entry.evidence and entry.passes_now:
        counts = passes_in_words(entry.passes_before, entry.passes_now)
        return f"{counts}; {entry.evidence}: {entry.reason}\n{entry.failing_step}".rstrip()
    return f"fails in the baseline too: {entry.reason}" if entry.known else entry.reason
