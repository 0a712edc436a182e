"""Telling the gate which cases have an old version to ask, and what is known of it beforehand."""

from collections import defaultdict

from msgspec.structs import replace

from llmreg.baseline.setups import CaseSetups
from llmreg.core.hashes import current_hash
from llmreg.providers.endpoint import Endpoint
from llmreg.results.record import OldSide, Report, Result, Setup
from llmreg.suite.project import Job
from llmreg.suite.selection import Key
from llmreg.targets.model import ModelTarget


def mark_old_sides(jobs: list[Job], report: Report, baseline: Report | None, accepted: frozenset[Key]) -> None:
    """A failure that the branch has `accepted` is known to be its doing, so the old version is not asked."""
    entries = {entry.key[:2]: entry for entry in baseline.results} if baseline else {}
    entries_by_target = {entry.key: entry for entry in baseline.results} if baseline else {}
    setups = CaseSetups(baseline) if baseline else None
    found: dict[tuple[str, str, int], OldSide] = {}
    for job, result in zip(jobs, report.results, strict=True):
        if not job.old or job.old.target.unusable or job.key in accepted:
            continue
        entry = entries_by_target.get(job.key) or entries.get(job.key[:2])
        recorded = setups.of(entry) if setups and entry else None
        key = result.suite, result.target, id(recorded)
        if key not in found:
            found[key] = _compare(job, job.old, report.setup(result), recorded)
        result.old_side = found[key]
        if entry and entry.pass_rate != 1 and entry.question not in ("", job.question()):
            # Its failures were on other variables or mocks, which says nothing of the old version on today's.
            result.old_side = replace(found[key], newer_than_baseline=True)


def _compare(job: Job, old: Job, today: Setup, recorded: Setup | None) -> OldSide:
    side = OldSide(newer_than_baseline=recorded is not None and not _describes(recorded, old))
    if _describes(today, old):
        if is_same_model(job, old):
            side.likeness = "identical"
        elif today.observed:
            side.likeness = "alike"
    return side


def is_same_model(job: Job, old: Job) -> bool:
    """Whether the two send the same requests to the same model."""
    if not (isinstance(job.target, ModelTarget) and job.target.spec == old.target.spec):
        return False
    return job.suite.setup(job.target) == old.suite.setup(old.target)


def _describes(setup: Setup, old: Job) -> bool:
    folder = old.target.workspace.folder
    same_files = all(current_hash(folder, name) == then for name, then in (setup.observed or {}).items())
    return same_files and setup.facts == old.suite.setup(old.target)


def give_up_on_errors(asked: list[tuple[Job, Result]]) -> None:
    """An old version that has not given one answer cannot be run, as when a command fails to import something."""
    errors: dict[Endpoint, list[str]] = defaultdict(list)
    for job, result in asked:
        if job.old and job.old.target.endpoint:
            errors[job.old.target.endpoint] += (sample.error for sample in result.old_samples)
    for endpoint, found in errors.items():
        if found and all(found):
            endpoint.give_up(f"it gave only errors, such as {found[0]}")


def drop_if_unusable(job: Job, result: Result) -> None:
    """That an old version cannot be run may show only when it is asked. The baseline then stands in for it."""
    if result.old_side and job.old and job.old.target.unusable:
        result.old_side, result.old_samples = None, []
