"""The part of a report that says how the run was made."""

import datetime
import os
import time

from llmreg.core.version import VERSION
from llmreg.providers.broker import Broker
from llmreg.results.record import Run, Setup, Usage
from llmreg.runner.plan import Plan
from llmreg.runner.sampler import Sampler


def new_run_id() -> str:
    return f"{datetime.datetime.now(datetime.UTC):%Y%m%dT%H%M%S%f}-{os.urandom(3).hex()}"


def describe_run(plan: Plan, sampler: Sampler) -> Run:
    """As it stands after the samples taken so far."""
    options, broker = plan.options, sampler.broker
    suites = {job.suite.name: job.suite for job in plan.jobs}
    notes = [note for suite in suites.values() for note in suite.notes]
    notes += (note for target in plan.targets for note in target.notes())
    return Run(
        started=plan.started.isoformat(timespec="seconds"),
        seconds=round(time.perf_counter() - plan.started_on_clock, 3),
        llmreg=VERSION,
        config=plan.project.path.as_posix(),
        model=options.model,
        repeats=options.repeats,
        refresh=options.refresh,
        no_cache=options.no_cache,
        selection=options.selection,
        left_out=plan.project.left_out(plan.jobs) if options.selection.tags or options.selection.suites else {},
        failed_only=options.failed,
        shard=options.shard,
        baseline=plan.baseline_source,
        stopped=str(broker.stopped or ""),
        setups=_setups(plan, broker),
        judges_served=_judges_served(broker),
        thresholds=plan.project.policy,
        scoring={name: suite.scoring for name, suite in suites.items() if len(suite.targets) > 1},
        usage=usage_of(broker),
        shared_inputs=sampler.shared_inputs,
        notes=list(dict.fromkeys(notes)),
    )


def usage_of(broker: Broker) -> list[Usage]:
    """Targets come first. An application whose own calls were counted has no row, unless it states a cost besides."""
    rows = (
        Usage(role, endpoint.name, tally.calls, tally.replayed, tally.tokens_in, tally.tokens_out, tally.spent)
        for (role, endpoint), tally in broker.tallies.items()
        if tally.spent or tally.replayed or not endpoint.inner_endpoints
    )
    return sorted(rows, key=lambda usage: (usage.role != "target", usage.role, usage.name))


def _setups(plan: Plan, broker: Broker) -> dict[str, dict[str, Setup]]:
    setups: dict[str, dict[str, Setup]] = {}
    for (name, target), suite in {(job.suite.name, job.target): job.suite for job in plan.jobs}.items():
        endpoints = [target.endpoint, *target.endpoint.inner_endpoints] if target.endpoint else []
        tallies = filter(None, (broker.tallies.get(("target", endpoint)) for endpoint in endpoints))
        served = sorted({version for tally in tallies for version in tally.served})
        setups.setdefault(name, {})[target.name] = Setup(
            suite.setup(target), served, recorded=target.endpoint is None, observed=target.observed_files()
        )
    return setups


def _judges_served(broker: Broker) -> dict[str, list[str]]:
    versions: dict[str, list[str]] = {}
    for (role, endpoint), tally in broker.tallies.items():
        if role == "judge" and tally.served:
            versions[endpoint.name] = sorted({*tally.served, *versions.get(endpoint.name, ())})
    return versions
