"""Resampling until the gate's suspicions are settled. It goes in rounds, so timing never changes what is drawn."""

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
    resampler = _Resampler(sampler, jobs)
    while not sampler.broker.stopped:
        gate = Gate(report, baseline, policy)
        sure_to_fail = any(gate.failures(settled_only=True))
        has_errors = any(sample.has_error for pair in gate.not_all_passing for sample in pair.now.planned)
        too_many_errors = has_errors and any(finding.kind is Kind.ERRORS for finding in gate.uncertainties())
        gates = [gate]
        if has_errors and not too_many_errors:
            # Errors that the thresholds tolerate are resampled like failures: else they would keep the gate undecided.
            gates.append(Gate(report, baseline, policy, errors_fail=True))
        drew = False
        for each in gates:
            drew |= await resampler.settle_suspects(each, sure_to_fail)
        if sure_to_fail:
            return
        if drew:
            continue
        if too_many_errors:
            return
        wanted = next(filter(None, (each.tests.wanted() for each in gates)), None)
        if not wanted:
            return
        await resampler.draw("The rate looks down; sampling wider", wanted)


class _Resampler:
    def __init__(self, sampler: Sampler, jobs: list[Job]) -> None:
        self._sampler = sampler
        self._jobs = {job.key: job for job in jobs}

    async def draw(self, what: str, wanted: dict[Pair, int]) -> None:
        draws = [
            (self._jobs[pair.now.key], pair.now, len(pair.now.samples) + offset)
            for pair, more in wanted.items()
            for offset in range(more)
        ]
        self._sampler.observer.begin(what, len(draws))
        await self._sampler.take(draws, confirming=True)

    async def settle_suspects(self, gate: Gate, sure_to_fail: bool) -> bool:
        """Whether any sample was drawn."""
        suspects, drew = gate.not_all_passing, False
        while not self._sampler.broker.stopped:
            wanted = {}
            for pair in suspects:
                found = flips(pair, gate.level, gate.errors_fail)
                fails, more = gate.must_pass(pair)
                if (fails and not more) or any(flip.evidence == "confirmed" for flip in found):
                    sure_to_fail |= not gate.errors_fail
                elif more := max([more, *(flip.wanted for flip in found)]):
                    wanted[pair] = more
            if not wanted or (sure_to_fail and len(wanted) > WORTH_FINISHING):
                break
            await self.draw("Resampling suspects", wanted)
            suspects, drew = list(wanted), True
        return drew
