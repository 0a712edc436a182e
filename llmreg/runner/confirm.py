"""Resampling until the gate's suspicions are settled. It goes in rounds, so timing never changes what is drawn."""

from collections.abc import Awaitable, Callable

from llmreg.compare.evidence import flips
from llmreg.compare.findings import Kind
from llmreg.compare.gate import Gate
from llmreg.compare.pairing import Pair
from llmreg.results.record import Report
from llmreg.runner.sampler import Sampler
from llmreg.suite.project import Job
from llmreg.suite.spec import Policy

# Once the verdict is `fail` whatever comes, this many suspects are still worth naming as broken or flaky.
WORTH_FINISHING = 10


async def confirm(sampler: Sampler, jobs: list[Job], report: Report, baseline: Report, policy: Policy) -> None:
    """Suspects come first, since they cost a few calls each; the whole suite is widened only after them."""
    if all(result.pass_rate == 1 for result in report.results):
        return
    by_key = {job.key: job for job in jobs}

    async def draw(what: str, wanted: dict[Pair, int]) -> None:
        draws = [(by_key[p.now.key], p.now, len(p.now.samples) + n) for p, more in wanted.items() for n in range(more)]
        sampler.observer.begin(what, len(draws))
        await sampler.take(draws, confirming=True)

    while not sampler.broker.stopped:
        gate = Gate(report, baseline, policy)
        certain, drew = any(gate.failures(settled_only=True)), False
        # Errors that the thresholds tolerate are resampled like failures: else they would keep the gate undecided.
        erring = any(sample.has_error for pair in gate.troubled for sample in pair.now.planned)
        hopeless = erring and any(finding.kind is Kind.ERRORS for finding in gate.doubts())
        gates = [gate, Gate(report, baseline, policy, errors_fail=True)] if erring and not hopeless else [gate]
        for each in gates:
            drew |= await _settle_suspects(each, certain, draw, sampler)
        if certain:
            return
        if not drew:
            wanted = {} if hopeless else next(filter(None, (each.tests.wanted() for each in gates)), {})
            if not wanted:
                return
            await draw("The rate looks down; sampling wider", wanted)


async def _settle_suspects(gate: Gate, certain: bool, draw: Callable[..., Awaitable[None]], sampler: Sampler) -> bool:
    suspects, drew = gate.troubled, False
    while not sampler.broker.stopped:
        wanted = {}
        for pair in suspects:
            found, (fails, more) = flips(pair, gate.level, gate.errors_fail), gate.must_pass(pair)
            if (fails and not more) or any(flip.evidence == "confirmed" for flip in found):
                certain |= not gate.errors_fail
            elif more := max([more, *(flip.wanted for flip in found)]):
                wanted[pair] = more
        if not wanted or (certain and len(wanted) > WORTH_FINISHING):
            break
        await draw("Resampling suspects", wanted)
        suspects, drew = list(wanted), True
    return drew
