"""Finding missing keys and large bills before the first call."""

from llmreg.compare.gate import old_sample_cap
from llmreg.core.errors import UsageError
from llmreg.core.text import dollars
from llmreg.providers.broker import Broker, DryRunBroker
from llmreg.providers.budget import DEFAULT_LIMIT, Budget
from llmreg.providers.dispatcher import missing_key_message, unpriced_error
from llmreg.providers.endpoint import Endpoint
from llmreg.runner.description import usage_of
from llmreg.runner.old_side import is_same_model
from llmreg.runner.options import Forecast, Observer, OldSideForecast
from llmreg.runner.plan import Plan
from llmreg.runner.sampler import Sampler, blank_result
from llmreg.suite.project import Job

# A first, rough forecast looks at about this many jobs. If it comes to less than this share of the default limit, the
# whole suite is not gone through.
_ROUGH_FORECAST_JOBS = 100
_SAFELY_UNDER_LIMIT = 0.25
# An approved run may spend this many times its forecast, which guesses the length of answers and leaves out suspects.
_APPROVED_OVERRUN = 2
_UNCACHED_SLOT = -1  # no sample has this number, as the old version's are drawn anew


async def forecast(plan: Plan, broker: Broker) -> Forecast:
    expected, _ = await _dry_run(plan, broker, plan.jobs)
    return expected


async def forecast_old_side(plan: Plan, broker: Broker) -> OldSideForecast | None:
    if not (plan.old_side and plan.old_side.checkout):
        return None
    jobs = [job.old for job in plan.jobs if job.old and not is_same_model(job, job.old)]
    dry_broker = DryRunBroker(broker)
    sampler = Sampler(dry_broker, Observer(), plan.references)
    for job in jobs:
        await sampler.take_one(job, _UNCACHED_SLOT)
    cap = old_sample_cap(sum(job.old is not None for job in plan.jobs))
    return OldSideForecast(plan.old_side.ref, _counted(len(jobs), dry_broker)[0], cap, plan.old_side.problems)


async def approve_spending(plan: Plan, broker: Broker, observer: Observer) -> Budget | None:
    """The budget for an approved bill above the default limit. A run that only replays needs neither key nor price."""
    has_own_limit = plan.options.max_cost is not None
    endpoints = [endpoint for endpoint in plan.endpoints if not endpoint.is_old]  # an old one gives up instead
    billed = [endpoint for endpoint in endpoints if endpoint.billed]
    unpriced = [endpoint for endpoint in billed if has_own_limit and not endpoint.has_price]
    may_be_refused = unpriced or any(endpoint.missing_key() for endpoint in endpoints)
    if not may_be_refused and (has_own_limit or not billed or await _is_clearly_cheap(plan, broker)):
        return None

    expected, to_be_called = await _dry_run(plan, broker, plan.jobs)
    for endpoint in to_be_called:
        if variable := endpoint.missing_key():
            raise UsageError(missing_key_message(endpoint, variable))
        if endpoint in unpriced:
            raise unpriced_error(endpoint)
    if has_own_limit or expected.known_cost <= DEFAULT_LIMIT:
        return None
    if not observer.approves(expected):
        cause = f"this would cost more than the default limit of {dollars(DEFAULT_LIMIT)}. {expected}"
        raise UsageError(cause, "Allow it with --max-cost DOLLARS.")
    return Budget(_APPROVED_OVERRUN * expected.known_cost, firm=False)


async def _is_clearly_cheap(plan: Plan, broker: Broker) -> bool:
    stride = max(1, len(plan.jobs) // _ROUGH_FORECAST_JOBS) | 1  # odd, so that it meets each of two targets
    part, _ = await _dry_run(plan, broker, plan.jobs[::stride])
    return part.known_cost * stride < DEFAULT_LIMIT * _SAFELY_UNDER_LIMIT


async def _dry_run(plan: Plan, broker: Broker, jobs: list[Job]) -> tuple[Forecast, list[Endpoint]]:
    """What the planned samples of these jobs would take, and the endpoints that would get a new call."""
    dry_broker = DryRunBroker(broker)
    sampler = Sampler(dry_broker, Observer(), plan.references, plan.own_reference)
    results = [(job, blank_result(job)) for job in jobs]
    draws = [(job, result, number) for job, result in results for number in range(plan.samples_of(job))]
    await sampler.take(draws)
    return _counted(len(draws), dry_broker)


def _counted(samples: int, dry_broker: DryRunBroker) -> tuple[Forecast, list[Endpoint]]:
    called = [endpoint for (_, endpoint), tally in dry_broker.tallies.items() if tally.calls]
    return Forecast(samples, usage_of(dry_broker), [each.name for each in called if each.captures]), called
