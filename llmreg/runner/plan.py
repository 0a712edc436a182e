"""What a run will do: its cases, its baseline and the endpoints that it may call. No call is made here."""

import datetime
import time
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from llmreg.baseline.reading import load_report
from llmreg.baseline.source import Reference, find_baseline, load_reference
from llmreg.checks.base import BaselineAnswer
from llmreg.core.errors import UsageError
from llmreg.providers.endpoint import Endpoint
from llmreg.results.labels import Label, apply_labels, labels_of
from llmreg.results.latest import is_report_of, latest_report
from llmreg.results.record import BaselineSource, Report, Weakening
from llmreg.runner.options import Observer, RunOptions
from llmreg.runner.shards import shard_of
from llmreg.suite.contest import load_contest
from llmreg.suite.load import load_project
from llmreg.suite.locate import suite_file
from llmreg.suite.project import Job, Project
from llmreg.suite.sampling import sample_of
from llmreg.suite.selection import Key, NothingSelected
from llmreg.targets.base import Target

if TYPE_CHECKING:
    from llmreg.runner.against import OldVersion

References = dict[Key, BaselineAnswer | None]


class Plan(Struct, frozen=True, kw_only=True):
    options: RunOptions
    project: Project
    jobs: list[Job]
    endpoints: list[Endpoint]
    labels: list[Label]
    baseline_source: BaselineSource | None
    baseline: Report | None
    references: References  # the answers that `not_worse` compares with
    started: datetime.datetime
    started_on_clock: float  # by `time.perf_counter`
    own_reference: bool = False  # whether an answer with no reference stands against itself
    least_repeats: int = 1
    sampled: tuple[int, int] | None = None  # how many cases --sample took, and of how many
    weakened: list[Weakening] = []  # against the ref, with no reason on record
    reference: Reference
    accepted_failures: frozenset[Key] = frozenset()  # held to the baseline, however the old version does
    old_side: "OldVersion | None" = None  # the session closes it

    @property
    def targets(self) -> list[Target]:
        return list(dict.fromkeys(job.target for job in self.jobs))

    def samples_of(self, job: Job) -> int:
        """How many samples are planned. Suspects get more."""
        return job.target.fixed_samples(job.case) or self.options.repeats or max(self.least_repeats, job.suite.repeats)


def make_plan(options: RunOptions, observer: Observer, with_baseline: bool = True) -> Plan:
    """Everything that can be wrong with the suite, the flags or the baseline is raised here."""
    started, started_on_clock = datetime.datetime.now(datetime.UTC), time.perf_counter()
    _require_compatible(options)
    project = project_for(options)
    options = replace(options, selection=project.with_exact_ids(options.selection))
    jobs, sampled = _sample(_select(project, options), options)
    source, reference = None, Reference()
    if with_baseline:
        source = find_baseline(project.path, options.baseline, options.baseline_ref or options.against)
        reference = load_reference(source, project)
    baseline = reference.baseline
    labels = labels_of(project.path) if options.mapping is None else []
    if baseline:
        apply_labels(baseline, labels)
    elif options.baseline_ref and with_baseline:
        observer.notice(f"There is no baseline at {options.baseline_ref} yet.")
    has_judges = any(suite.resources.judges for suite in project.suites.values())
    endpoints, old_side = _prepare(jobs), None
    if options.against:
        from llmreg.runner import against

        old_side = against.OldVersion(project, jobs, options)
        jobs, endpoints = old_side.jobs, endpoints + old_side.endpoints
    return Plan(
        old_side=old_side,
        accepted_failures=reference.accepted_failures() if old_side else frozenset(),
        options=options,
        project=project,
        jobs=jobs,
        endpoints=endpoints,
        labels=labels,
        sampled=sampled,
        # Compared models are held to each other. The baseline only gives `not_worse` its answers.
        baseline_source=None if options.models else source,
        baseline=None if options.models else baseline,
        reference=reference,
        weakened=reference.weakenings(options.selection),
        references=references_in(baseline, jobs) if baseline and has_judges else {},
        started=started,
        started_on_clock=started_on_clock,
    )


def project_for(options: RunOptions) -> Project:
    path = suite_file(options.config)
    if options.models:
        return load_contest(path, options.models, options.mapping)
    return load_project(path, options.model, mapping=options.mapping)


def narrowed(plan: Plan, jobs: list[Job]) -> Plan:
    """The plan for some of its jobs. It needs no key that only the others use."""
    return replace(plan, jobs=jobs, endpoints=_endpoints(jobs))


def references_in(baseline: Report, jobs: list[Job]) -> References:
    """The answers for `not_worse`. Where the target's name is new, any target's answer serves."""
    entries = {result.key: result for result in baseline.results}
    by_case = {key[:2]: entry for key, entry in entries.items()}
    return {
        job.key: entry.usual_answer
        for job in jobs
        if needs_reference(job) and (entry := entries.get(job.key) or by_case.get(job.key[:2]))
    }


def needs_reference(job: Job) -> bool:
    return any(check.needs.baseline for check in job.checks)


def _require_compatible(options: RunOptions) -> None:
    if options.offline and (options.refresh or options.no_cache):
        raise UsageError("--offline reads only the cache, so it cannot go with --refresh or --no-cache")
    if options.failed and options.refresh:
        cause = "--failed cannot go with --refresh: a lucky second try would replace the failure in the cache"
        raise UsageError(cause, "Use --no-cache to see fresh answers without keeping them.")
    for flag, ref in (("--against", options.against), ("--baseline-ref", options.baseline_ref)):
        if ref == "":
            raise UsageError(f"{flag} needs a git ref, and is empty", "Name one, such as origin/main.")
    if options.mapping is not None and options.against:
        raise UsageError("'against' reads the old suite from git, and a mapping is not there", "Put it in a file.")
    if options.mapping is not None and options.baseline_ref and not options.baseline:
        raise UsageError("a suite that is a mapping has no baseline of its own at a ref", "Name one with 'baseline'.")
    if options.seed is not None and options.sample is None:
        raise UsageError("--seed chooses the cases of a sample, so it needs --sample")
    if options.sample is not None and options.shard:
        raise UsageError("--sample cannot go with --shard, since the shards could not be merged")
    if options.models and (options.against or options.baseline_ref or options.shard or options.failed):
        cause = "a comparison of models cannot go with --against, --baseline-ref, --shard or --failed"
        raise UsageError(cause, "Give --model once to hold one model to the gate.")
    for name in ("repeats", "concurrency", "sample"):
        if (value := getattr(options, name)) is not None and value < 1:
            raise UsageError(f"--{name} must be 1 or more")
    options.require_valid_max_cost()


def _select(project: Project, options: RunOptions) -> list[Job]:
    jobs = project.select(options.selection)
    if options.failed:
        path = latest_report(None, project.path)
        last = load_report(path)
        if not is_report_of(last.run.config, path, project.path):
            raise UsageError(f"the last run was of {last.run.config}, not {project.path}", "Run without --failed.")
        failed = {result.key for result in last.results if any(s.status in ("fail", "error") for s in result.planned)}
        jobs = [job for job in jobs if job.key in failed]
        if not jobs:
            raise NothingSelected("no selected case failed or errored in the last run", "Run without --failed.")
    if options.shard:
        number, shards = options.shard
        jobs = [job for job in jobs if shard_of(job, shards) == number]
    return jobs


def _sample(jobs: list[Job], options: RunOptions) -> tuple[list[Job], tuple[int, int] | None]:
    """A sample that holds every case is a full run."""
    if options.sample is None or options.sample >= (cases := len({job.key[:2] for job in jobs})):
        return jobs, None
    return sample_of(jobs, options.sample, options.seed or 0), (options.sample, cases)


def _prepare(jobs: list[Job]) -> list[Endpoint]:
    """Get the jobs' targets and checks ready, and list the endpoints that they use."""
    for target in dict.fromkeys(job.target for job in jobs):
        target.prepare()
    for suite in {job.suite.name: job.suite for job in jobs}.values():
        suite.prepare()
    return _endpoints(jobs)


def _endpoints(jobs: list[Job]) -> list[Endpoint]:
    endpoints = [target.endpoint for target in dict.fromkeys(job.target for job in jobs)]
    for suite in {job.suite.name: job.suite for job in jobs}.values():
        endpoints += [*suite.graders, suite.simulator]
    return [endpoint for endpoint in dict.fromkeys(endpoints) if endpoint]
