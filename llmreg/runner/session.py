"""One run, from loading the suite to the finished record."""

import datetime
import os
import time

from llmreg.baseline.reading import load_report
from llmreg.baseline.source import find_baseline, load_baseline
from llmreg.core.errors import UsageError
from llmreg.core.text import digest, dollars
from llmreg.core.version import VERSION
from llmreg.providers.broker import Broker, Rehearsal, missing_key_message
from llmreg.providers.budget import DEFAULT_LIMIT, Budget
from llmreg.providers.endpoint import Endpoint
from llmreg.results.labels import apply_labels, read_labels
from llmreg.results.record import Report, Run, Setup, Usage
from llmreg.runner.confirm import confirm
from llmreg.runner.options import Forecast, Observer, RunOptions
from llmreg.runner.sampler import Sampler, blank_result
from llmreg.suite.load import load_project
from llmreg.suite.locate import labels_file, report_file, suite_file
from llmreg.suite.project import Job

_FORECAST_FROM = 100  # cases of each target that a first, rough forecast looks at


def new_run_id() -> str:
    return f"{datetime.datetime.now(datetime.UTC):%Y%m%dT%H%M%S%f}-{os.urandom(3).hex()}"


def shard_of(job: Job, shards: int) -> int:
    return int(digest([job.suite.name, job.case.id]), 16) % shards + 1


class Session:
    """Everything that can be wrong with the suite, the flags or the baseline is raised on construction."""

    def __init__(self, options: RunOptions, observer: Observer) -> None:
        self._began, self._started = time.perf_counter(), datetime.datetime.now(datetime.UTC)
        _require_compatible(options)
        self.options, self.observer = options, observer
        self.least_repeats = 1
        self.project = load_project(suite_file(options.config), options.model)
        self.jobs = self._select()
        self.baseline_source = find_baseline(self.project.path, options.baseline, options.baseline_ref)
        self.baseline = load_baseline(self.baseline_source)
        labels = labels_file(self.project.path)
        self.labels = read_labels(labels) if labels.exists() else []
        if self.baseline:
            apply_labels(self.baseline, self.labels)
        elif options.baseline_ref:
            observer.notice(f"There is no baseline at {options.baseline_ref} yet.")
        endpoints = self._prepare()
        cache = None
        if not options.no_cache and any(endpoint.cacheable for endpoint in endpoints):
            from llmreg.providers.cache import ReplyCache

            cache = ReplyCache(observer.notice, self.project.cache_days, options.refresh)
        self.broker = Broker(endpoints, cache, None, options.concurrency, options.offline)
        self.sampler = Sampler(self.broker, observer)
        if self.baseline and any(suite.resources.judges for suite in self.project.suites.values()):
            self.refer_to(self.baseline)

    def _select(self) -> list[Job]:
        options = self.options
        jobs = self.project.select(options.selection)
        if options.failed:
            last = load_report(report_file(None)).results
            bad = {result.key for result in last if any(s.status in ("fail", "error") for s in result.planned)}
            if not (jobs := [job for job in jobs if job.key in bad]):
                raise UsageError("no selected case failed or errored in the last run", "Run without --failed.")
        return [job for job in jobs if shard_of(job, options.shard[1]) == options.shard[0]] if options.shard else jobs

    def _prepare(self) -> list[Endpoint]:
        endpoints: dict[Endpoint | None, None] = {}
        for target in dict.fromkeys(job.target for job in self.jobs):
            target.prepare()
            endpoints[target.endpoint] = None
        for suite in {job.suite.name: job.suite for job in self.jobs}.values():
            suite.prepare()
            endpoints |= dict.fromkeys([*suite.graders, suite.simulator])
        return [endpoint for endpoint in endpoints if endpoint]

    def refer_to(self, baseline: Report) -> None:
        """Give `not_worse` its answers. Where the target's name is new, any target's answer serves."""
        entries = {result.key: result for result in baseline.results}
        by_case = {key[:2]: entry for key, entry in entries.items()}
        self.sampler.references = {
            job.key: entry.usual_answer
            for job in self.jobs
            if any(bound.needs.baseline for bound in job.checks)
            if (entry := entries.get(job.key) or by_case.get(job.key[:2]))
        }

    def _planned(self, job: Job) -> int:
        return job.target.fixed_samples(job.case) or self.options.repeats or max(self.least_repeats, job.suite.repeats)

    async def forecast(self, jobs: list[Job] | None = None) -> Forecast:
        rehearsal = Sampler(Rehearsal(self.broker), Observer())
        rehearsal.references, rehearsal.own_reference = self.sampler.references, self.sampler.own_reference
        draws = [(job, blank_result(job), self._planned(job)) for job in jobs or self.jobs]
        await rehearsal.take([(job, result, number) for job, result, size in draws for number in range(size)])
        self._needed = [endpoint for (_, endpoint), tally in rehearsal.broker.tallies.items() if tally.calls]
        return Forecast(sum(size for _, _, size in draws), _usage(rehearsal.broker))

    def limit_spending(self) -> None:
        if self.options.max_cost is not None:
            self.broker.budget = Budget(self.options.max_cost, firm=True)

    async def authorise(self) -> None:
        """Find missing keys and large bills before the first call. A warm run needs neither key nor price."""
        limit, endpoints = self.options.max_cost, self.broker.endpoints
        self.limit_spending()
        unpriced = [e for e in endpoints if e.billed and e.estimate("")[0] is None] if limit is not None else []
        if not (unpriced or any(endpoint.missing_key() for endpoint in endpoints)):
            if limit is not None or not any(endpoint.billed for endpoint in endpoints):
                return
            stride = max(1, len(self.jobs) // _FORECAST_FROM) | 1  # odd, so that it meets each of two targets
            if (await self.forecast(self.jobs[::stride])).known_cost * stride < DEFAULT_LIMIT / 4:
                return
        forecast = await self.forecast()
        for endpoint in self._needed:
            if variable := endpoint.missing_key():
                raise UsageError(missing_key_message(endpoint, variable))
            if endpoint in unpriced:
                fix = "Give it a 'price: {input: X, output: Y}', in dollars a million tokens (0 for a local model)."
                raise UsageError(f"--max-cost cannot be enforced: the price of {endpoint.name} is unknown", fix)
        if limit is None and forecast.known_cost > DEFAULT_LIMIT:
            if not self.observer.approves(forecast):
                cause = f"this would cost more than the default limit of {dollars(DEFAULT_LIMIT)}. {forecast}"
                raise UsageError(cause, "Allow it with --max-cost DOLLARS.")
            self.broker.budget = Budget(2 * forecast.known_cost, firm=False)

    async def sample(self) -> Report:
        """Take the planned samples."""
        results = [blank_result(job) for job in self.jobs]
        if self.baseline:
            self.baseline.share_with(results)
        draws = [
            (job, result, n) for job, result in zip(self.jobs, results, strict=True) for n in range(self._planned(job))
        ]
        self.observer.begin("Sampling", len(draws))
        await self.sampler.take(draws)
        for result in results:
            result.settle()
            if self.sampler.references and (reference := self.sampler.references.get(result.key)):
                result.compared_with = digest(reference, 6)
        report = Report(self.describe(), results)
        apply_labels(report, self.labels)
        return report

    async def confirm(self, report: Report) -> None:
        """Resample the suspects, and bring the record up to date."""
        if self.baseline and not self.options.shard:
            await confirm(self.sampler, self.jobs, report, self.baseline, self.project.policy)
        report.run = self.describe()

    def describe(self) -> Run:
        options, tallies = self.options, self.broker.tallies
        suites = {job.suite.name: job.suite for job in self.jobs}
        run = Run(
            started=self._started.isoformat(timespec="seconds"),
            seconds=round(time.perf_counter() - self._began, 3),
            llmreg=VERSION,
            config=self.project.path.as_posix(),
            model=options.model,
            repeats=options.repeats,
            refresh=options.refresh,
            no_cache=options.no_cache,
            selection=options.selection,
            failed_only=options.failed,
            shard=options.shard,
            baseline=self.baseline_source,
            stopped=str(self.broker.stopped or ""),
            thresholds=self.project.policy,
            scoring={name: suite.scoring for name, suite in suites.items() if len(suite.targets) > 1},
            usage=_usage(self.broker),
            shared_inputs=self.sampler.shared_inputs,
            notes=list(dict.fromkeys(note for suite in suites.values() for note in suite.notes)),
        )
        for name, target in dict.fromkeys((job.suite.name, job.target) for job in self.jobs):
            tally = tallies.get(("target", target.endpoint)) if target.endpoint else None
            setup = Setup(suites[name].setup(target), sorted(tally.served) if tally else [], target.endpoint is None)
            run.setups.setdefault(name, {})[target.name] = setup
        for (role, endpoint), tally in tallies.items():
            if role == "judge" and tally.served:
                run.judges_served[endpoint.name] = sorted({*tally.served, *run.judges_served.get(endpoint.name, ())})
        if options.selection.tags or options.selection.suites:
            run.left_out = self.project.left_out(self.jobs)
        return run

    async def close(self) -> None:
        self.observer.end()
        await self.broker.close()


def _usage(broker: Broker) -> list[Usage]:
    rows = (
        Usage(role, endpoint.name, tally.calls, tally.replayed, tally.tokens_in, tally.tokens_out, tally.spent)
        for (role, endpoint), tally in broker.tallies.items()
    )
    return sorted(rows, key=lambda usage: (usage.role != "target", usage.role, usage.name))


def _require_compatible(options: RunOptions) -> None:
    if options.offline and (options.refresh or options.no_cache):
        raise UsageError("--offline reads only the cache, so it cannot go with --refresh or --no-cache")
    if options.failed and options.refresh:
        cause = "--failed cannot go with --refresh: a lucky second try would replace the failure in the cache"
        raise UsageError(cause, "Use --no-cache to see fresh answers without keeping them.")
    for name in ("repeats", "concurrency"):
        if (value := getattr(options, name)) is not None and value < 1:
            raise UsageError(f"--{name} must be 1 or more")
    if options.max_cost is not None and not options.max_cost >= 0:
        raise UsageError("--max-cost must be 0 or more")
