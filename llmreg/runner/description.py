"""The part of a report that says how the run was made."""

import datetime
import os
import time
from collections import defaultdict
from collections.abc import Iterable

from llmreg.core.text import count
from llmreg.core.version import VERSION
from llmreg.providers.broker import OLD_TARGET, Broker
from llmreg.providers.catalogue import retirement_date, retirement_notice
from llmreg.providers.meter import Tally
from llmreg.results.record import Against, Run, Setup, Usage
from llmreg.runner.plan import Plan
from llmreg.runner.sampler import Sampler
from llmreg.suite.project import Job


def new_run_id() -> str:
    return f"{datetime.datetime.now(datetime.UTC):%Y%m%dT%H%M%S%f}-{os.urandom(3).hex()}"


def describe_run(plan: Plan, sampler: Sampler) -> Run:
    """As it stands after the samples taken so far."""
    options, broker = plan.options, sampler.broker
    suites = {job.suite.name: job.suite for job in plan.jobs}
    notes = [note for suite in suites.values() for note in suite.notes]
    notes += (note for target in plan.targets for note in target.notes())
    today = datetime.date.today()
    captured = (inner for target in plan.targets if target.endpoint for inner in target.endpoint.inner_endpoints)
    notes += filter(None, (retirement_notice(endpoint.name, today) for endpoint in captured))
    if sampler.retaken:
        notes.append(f"llmreg took {count(sampler.retaken, 'sample')} once more after an error.")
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
        sampled=plan.sampled,
        models=list(options.models),
        retirements={model: str(day) for model in options.models if (day := retirement_date(model, today))},
        shard=options.shard,
        baseline=plan.baseline_source,
        weakened=plan.weakened,
        against=describe_old_side(plan, broker),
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
    own: list[tuple[tuple[str, str], Tally]] = []
    captured: dict[tuple[str, str], Tally] = defaultdict(Tally)  # one row for a model, whichever targets called it
    for (role, endpoint), tally in broker.tallies.items():
        for model, inner in tally.inner.items():
            captured[role, model].include(inner)
        if endpoint.inside_application:
            captured[role, endpoint.name].include(tally)
        elif tally.spent or tally.replayed or not (endpoint.inner_endpoints or tally.inner):
            own.append(((role, endpoint.name), tally))
    rows = (
        Usage(role, name, tally.calls, tally.replayed, tally.tokens_in, tally.tokens_out, tally.spent, tally.failed)
        for (role, name), tally in (*own, *captured.items())
    )
    return sorted(rows, key=lambda usage: (usage.role != "target", usage.role, usage.name))


def _setups(plan: Plan, broker: Broker) -> dict[str, dict[str, Setup]]:
    setups: dict[str, dict[str, Setup]] = {}
    for job in _one_job_each(plan):
        setups.setdefault(job.suite.name, {})[job.target.name] = _setup(job, broker, "target")
    return setups


def describe_old_side(plan: Plan, broker: Broker) -> Against | None:
    """As it stands: that an old target cannot be run may show only when it is asked."""
    if not plan.old_side:
        return None
    against = Against(plan.old_side.ref, plan.old_side.commit)
    for job in _one_job_each(plan):
        if problem := plan.old_side.problem(job):
            against.cannot_run.setdefault(job.suite.name, {})[job.target.name] = problem
        elif job.old:
            against.setups.setdefault(job.suite.name, {})[job.target.name] = _setup(job.old, broker, OLD_TARGET)
    return against


def _one_job_each(plan: Plan) -> Iterable[Job]:
    """Of each suite and target."""
    return {(job.suite.name, job.target): job for job in plan.jobs}.values()


def _setup(job: Job, broker: Broker, role: str) -> Setup:
    target = job.target
    endpoints = [target.endpoint, *target.endpoint.inner_endpoints] if target.endpoint else []
    tallies = filter(None, (broker.tallies.get((role, endpoint)) for endpoint in endpoints))
    served = sorted({version for tally in tallies for version in tally.served})
    return Setup(job.suite.setup(target), served, recorded=target.endpoint is None, observed=target.observed_files())


def _judges_served(broker: Broker) -> dict[str, list[str]]:
    versions: dict[str, list[str]] = {}
    for (role, endpoint), tally in broker.tallies.items():
        if role == "judge" and tally.served:
            versions[endpoint.name] = sorted({*tally.served, *versions.get(endpoint.name, ())})
    return versions
