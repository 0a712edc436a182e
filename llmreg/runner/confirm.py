"""Resampling until the gate's suspicions are settled. It goes in rounds, so timing never changes what is drawn."""

from llmreg.compare.drops import Wanted
from llmreg.compare.findings import Kind
from llmreg.compare.gate import Gate
from llmreg.compare.pairing import Pair
from llmreg.results.record import Report
from llmreg.runner.old_side import drop_if_unusable, give_up_on_errors
from llmreg.runner.sampler import Draw, Sampler
from llmreg.suite.project import Job
from llmreg.suite.spec import Policy

# Once the verdict is `fail` whatever comes, this many suspects are still worth naming as broken or flaky.
WORTH_FINISHING = 10
_WIDER = "The rate looks down; sampling wider"


async def confirm(sampler: Sampler, jobs: list[Job], report: Report, baseline: Report | None, policy: Policy) -> None:
    """Suspects come first, since they cost a few calls each; the whole suite is widened only after them."""
    if all(result.pass_rate == 1 and not result.old_side for result in report.results):
        return
    resampler = _Resampler(sampler, jobs)
    while not sampler.broker.stopped:
        gate = Gate(report, baseline, policy)
        sure_to_fail = any(gate.failures(settled_only=True))
        has_errors = any(sample.has_error for pair in gate.not_all_passing for sample in pair.now.planned)
        too_many_errors = has_errors and any(finding.kind is Kind.ERRORS for finding in gate.uncertainties())
        rates_matter = not (sure_to_fail or too_many_errors)
        gates = [gate]
        if (has_errors or gate.old_side_has_errors) and not too_many_errors:
            # Errors that the thresholds tolerate are resampled like failures: else they would keep the gate undecided.
            gates.append(Gate(report, baseline, policy, errors_fail=True))
        # With many suspects, one old sample of every case may settle the verdict for less than they would cost.
        many_suspects = len(gate.with_evidence("unconfirmed")) > WORTH_FINISHING
        rates_first = rates_matter and many_suspects and gate.tests.wanted.old
        if rates_first and await resampler.draw(gate, _WIDER, gate.tests.wanted):
            continue
        drew = False
        for each in gates:
            drew |= await resampler.settle_suspects(each, sure_to_fail)
        if sure_to_fail:
            return
        if drew:
            continue
        wanted = next(filter(None, (each.tests.wanted for each in gates)), None)
        if not (rates_matter and wanted and await resampler.draw(gate, _WIDER, wanted)):
            return


class _Resampler:
    def __init__(self, sampler: Sampler, jobs: list[Job]) -> None:
        self._sampler = sampler
        self._jobs = {job.key: job for job in jobs}

    async def draw(self, gate: Gate, what: str, wanted: Wanted) -> bool:
        """Whether any sample was drawn. `what` describes those of the new version."""
        new = [draw for pair, more in wanted.new.items() for draw in self._draws(pair, len(pair.now.samples), more)]
        old = [draw for pair, more in wanted.old.items() for draw in self._draws(pair, len(pair.now.old_samples), more)]
        if new:
            self._sampler.observer.begin(what, len(new))
            await self._sampler.take(new, confirming=True)
        if old := old and old[: max(0, gate.old_samples_left)]:
            self._sampler.observer.begin("Asking the old version", len(old))
            await self._sampler.take_old(old)
            give_up_on_errors([(self._jobs[pair.now.key], pair.now) for pair in gate.live])
            for pair in gate.live:
                drop_if_unusable(self._jobs[pair.now.key], pair.now)
        return bool(new or old)

    def _draws(self, pair: Pair, drawn: int, more: int) -> list[Draw]:
        return [(self._jobs[pair.now.key], pair.now, number) for number in range(drawn, drawn + more)]

    async def settle_suspects(self, gate: Gate, sure_to_fail: bool) -> bool:
        """Whether any sample was drawn."""
        suspects, drew = gate.not_all_passing, False
        while not self._sampler.broker.stopped:
            wanted, still_open = Wanted({}, {}), []
            for pair in suspects:
                found = gate.flips(pair)
                fails, more = gate.must_pass(pair)
                if fails and not more:
                    sure_to_fail |= not gate.errors_fail
                    if not pair.is_live:  # else the report is still to say whether this change did it
                        continue
                if any(flip.evidence == "confirmed" for flip in found):
                    sure_to_fail |= gate.blocks_alone(pair) and not gate.errors_fail
                    found = []
                    more = 0 if gate.blocks_alone(pair) else more
                if more := max([more, *(flip.wanted for flip in found)]):
                    wanted.new[pair] = more
                if more_old := max((flip.wanted_old for flip in found), default=0):
                    wanted.old[pair] = more_old
                if more or more_old:
                    still_open.append(pair)
            if sure_to_fail and len(still_open) > WORTH_FINISHING:
                # One old sample each still shows which of them fail there too.
                unasked = {pair: 1 for pair in still_open if pair.is_live and not pair.now.old_samples}
                return await self.draw(gate, "", Wanted({}, unasked)) or drew
            if not await self.draw(gate, "Resampling suspects", wanted):
                break
            suspects, drew = still_open, True
        return drew
