"""Carrying out a plan: its samples, and the further ones that the gate asks for."""

from pathlib import Path
from typing import TYPE_CHECKING, Self

from llmreg.baseline.evidence import attach
from llmreg.baseline.evidence_file import read_evidence
from llmreg.compare.pairing import answer_id
from llmreg.core.errors import RunStopped
from llmreg.providers.broker import Broker
from llmreg.providers.budget import Budget
from llmreg.results.labels import apply_labels
from llmreg.results.record import Report, Run
from llmreg.results.redaction import remove_keys
from llmreg.runner import spending
from llmreg.runner.confirm import confirm
from llmreg.runner.description import describe_run
from llmreg.runner.journal import MemoryJournal
from llmreg.runner.old_side import mark_old_sides
from llmreg.runner.options import Forecast, Observer
from llmreg.runner.plan import Plan, references_in
from llmreg.runner.sampler import Sampler, blank_result
from llmreg.runner.usercode import UserCode

if TYPE_CHECKING:
    from llmreg.providers.cache import ReplyCache


class Session:
    """Use it with `async with`, which closes its processes, its connections and its cache."""

    def __init__(
        self, plan: Plan, observer: Observer, journal: MemoryJournal | None = None, log: Path | None = None
    ) -> None:
        """`log` is the file for what the user's code prints."""
        options = plan.options
        self.plan, self.observer = plan, observer
        self.broker = Broker(plan.endpoints, _open_cache(plan, observer), journal, options.concurrency, options.offline)
        if options.max_cost is not None:
            self.broker.budget = Budget(options.max_cost, firm=True)
        self._sampler = Sampler(self.broker, observer, plan.references, plan.own_reference)
        self._user_code = UserCode(plan.project, plan.jobs, self.broker, log)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.observer.end()
        self.observer.charge(self.broker.budget.spent)
        try:
            await self._user_code.stop()
        finally:
            await self.broker.close()
            if self.plan.old_side:
                self.plan.old_side.close()
        if (log := self._user_code.log).is_written:
            self.observer.notice(f"What your code printed is in {log.path}.")

    async def forecast(self) -> Forecast:
        expected = await spending.forecast(self.plan, self.broker)
        expected.old_side = await spending.forecast_old_side(self.plan, self.broker)
        return expected

    async def authorise(self) -> None:
        """Raises `UsageError` if a key is missing, or if a large bill is not approved."""
        if raised := await spending.approve_spending(self.plan, self.broker, self.observer):
            self.broker.budget = raised

    async def sample(self) -> Report:
        """Take the planned samples."""
        await self._user_code.start()
        plan, references = self.plan, self._sampler.references
        results = [blank_result(job) for job in plan.jobs]
        for job, result in zip(plan.jobs, results, strict=True):
            result.check_files = self._user_code.check_files(job)
        if plan.baseline:
            plan.baseline.share_with(results)
        draws = [
            (job, result, number)
            for job, result in zip(plan.jobs, results, strict=True)
            for number in range(plan.samples_of(job))
        ]
        self.observer.begin("Sampling", len(draws))
        await self._sampler.take(draws)
        self._require_model_used()
        for job, result, number in draws:
            sample = result.samples[number]
            if sample.cost is None and job.target.saw_every_call and not (sample.error or sample.calls_models):
                sample.cost = 0
        for result in results:
            result.settle()
            if references and (reference := references.get(result.key)):
                result.compared_with = answer_id(reference)
        report = Report(self.describe(), results)
        self._remove_keys(report)
        apply_labels(report, plan.labels)
        return report

    def _require_model_used(self) -> None:
        """Else the old model's results would pass for the new one's."""
        options = self.plan.options
        swapped = [target for target in self.plan.targets if "model" in target.setup]
        if options.resume or not swapped:
            return
        groups = [(options.model, swapped)] if options.model else []
        if options.models:  # a single target that kept its model would show the two as equal
            groups = [(target.setup["model"], [target]) for target in swapped]
        for model, targets in groups:
            # An answer that is replayed whole was given under the same flag, and the application did not run.
            if not any(each.used_swapped_model or (each.endpoint and each.endpoint.cacheable) for each in targets):
                who = f"the target {targets[0].name} was not" if options.models else "no target was"
                cause = f"--model changed nothing: {who} seen to call the provider of {model}."
                self.broker.dispatcher.stop(RunStopped(f"{cause}\nName a model of the provider in use.", misuse=True))

    async def sample_against(self, baseline: Report) -> Report:
        """Take the planned samples again, with `not_worse` comparing them with this baseline's answers."""
        self._sampler.references = references_in(baseline, self.plan.jobs)
        return await self.sample()

    async def confirm(self, report: Report) -> None:
        """Resample the suspects, and bring the record up to date."""
        plan = self.plan
        if (plan.baseline or plan.old_side) and not plan.options.shard:
            await self._user_code.start()
            if plan.old_side:
                plan.old_side.give_up_if_by_products_are_read(report)
                mark_old_sides(plan.jobs, report, plan.baseline, plan.accepted_failures)
                plan.old_side.forget_looks()
            if plan.baseline and not plan.options.no_cache:
                self._prepare_evidence(report, plan.baseline)
            await confirm(self._sampler, plan.jobs, report, plan.baseline, plan.project.policy)
        report.run = self.describe()
        self._remove_keys(report)

    def _prepare_evidence(self, report: Report, baseline: Report) -> None:
        """Add what earlier runs left. This run's samples will count only for a case that asks the same question."""
        if evidence := read_evidence(self.plan.project.path, self.observer.notice):
            attach(evidence, report, baseline)
        for job, result in zip(self.plan.jobs, report.results, strict=True):
            if result.samples[0].replayed_from is None or result.samples[-1].replayed_from is None:
                result.question = job.question()

    def _remove_keys(self, report: Report) -> None:
        """From the baseline too, which was read before the application could load keys of its own."""
        remove_keys(report)
        if self.plan.baseline:
            remove_keys(self.plan.baseline)

    def describe(self) -> Run:
        return describe_run(self.plan, self._sampler)


def _open_cache(plan: Plan, observer: Observer) -> "ReplyCache | None":
    if plan.options.no_cache or not any(endpoint.cacheable or endpoint.captures for endpoint in plan.endpoints):
        return None
    from llmreg.providers.cache import ReplyCache

    return ReplyCache(observer.notice, plan.project.cache_days, plan.options.refresh)
