"""Naming the edits that broke a run's cases."""

from collections import defaultdict
from contextlib import AsyncExitStack
from pathlib import Path

import msgspec
from msgspec.structs import replace

from llmreg.compare.culprits import TODAY, Doubt, Search, Suspect, Undone, Wanted, usual_samples
from llmreg.compare.pairing import status_on
from llmreg.core.errors import UsageError
from llmreg.core.files import write_atomic
from llmreg.core.secrets import redact
from llmreg.core.text import count, digest, dollars, excerpt
from llmreg.core.types import total
from llmreg.providers.budget import DEFAULT_LIMIT, Budget
from llmreg.results.blame import Blame, Counts, Culprit, Unexplained
from llmreg.results.record import Result, Sample, Usage
from llmreg.results.summary import mean
from llmreg.runner.changes import Changes, TargetChange
from llmreg.runner.description import usage_of
from llmreg.runner.options import Forecast, Observer, RunOptions
from llmreg.runner.parts import masked
from llmreg.runner.plan import Plan, make_plan, needs_reference
from llmreg.runner.sampler import Sampler
from llmreg.runner.session import Session
from llmreg.runner.usercode import UserCode
from llmreg.runner.versions import Bench, Unusable
from llmreg.suite.locate import FINDINGS
from llmreg.workflows.broken_cases import BrokenCases, broken_cases

_LONGEST_PROBLEM = 400  # characters
_TRIES = 3  # a sample that is an error this often shows a mix that cannot be run
_APPROVED_OVERRUN = 3  # the forecast is for one clear break, and a noisy one takes more


async def find_culprits(options: RunOptions, against: str | None, observer: Observer) -> Blame:
    found = await broken_cases(options, against, observer)
    blame = Blame(run=found.run, against=found.ref)
    usage = found.usage
    if found.cases:
        plan = make_plan(found.options, observer)
        async with Session(plan, observer) as session:
            await _Inquiry(plan, found, session, observer).fill_in(blame)
        usage = [*usage, *usage_of(session.broker)]
    blame.calls, blame.cache_hits = sum(each.calls for each in usage), sum(each.replayed for each in usage)
    blame.spent = total(each.spent for each in usage)
    blame = redact.record(blame)
    _save(blame, FINDINGS, observer)
    return blame


def _save(blame: Blame, path: Path, observer: Observer) -> None:
    try:
        write_atomic(path, msgspec.json.format(msgspec.json.encode(blame)) + b"\n")
    except UsageError as error:  # the findings are paid for, and must still be shown
        observer.notice(f"{error.where}: {error.cause}.")


class _Inquiry:
    """The search, with its cases and edits numbered, and the samples that it asks for."""

    def __init__(self, plan: Plan, found: BrokenCases, session: Session, observer: Observer) -> None:
        self._plan, self._broker, self._observer, self._cases = plan, session.broker, observer, found.cases
        self._spent_before = sum(each.spent or 0 for each in found.usage)
        jobs = {job.key: job for job in plan.jobs}
        self._jobs = [jobs[case.result.key] for case in self._cases]
        changes = Changes(plan, found.baseline)
        self._changes = [changes.of(job) for job in self._jobs]
        distinct = {id(change): change for change in self._changes}
        self._parts = list(dict.fromkeys(part for change in distinct.values() for part in change.parts))
        numbers = {part: number for number, part in enumerate(self._parts)}
        edits = {key: tuple(dict.fromkeys(numbers[part] for part in each.parts)) for key, each in distinct.items()}
        self._search = Search(
            [
                Suspect(edits[id(change)] if job.target.endpoint else (), job.target.deterministic, case.confirmed_by)
                for case, job, change in zip(self._cases, self._jobs, self._changes, strict=True)
            ]
        )
        self._problems: dict[tuple[int, Undone], str] = {}

    async def fill_in(self, blame: Blame) -> None:
        if samples := usual_samples(self._search.suspects):
            self._state_cost(samples)
            self._observer.begin("Undoing edits", samples)
            await self._run_search()
        if (stopped := self._broker.stopped) and stopped.misuse and not self._search.restored:
            raise UsageError(str(stopped))
        blame.culprits, blame.parts, blame.stopped = self._culprits(), len(self._parts), str(stopped or "")
        blame.not_undone = list(dict.fromkeys(text for change in self._changes for text in change.not_undone))
        for number, case in enumerate(self._cases):
            if doubt := self._search.doubt(number):
                blame.unexplained.append(Unexplained(*case.result.key, doubt.value, self._explain(number, doubt)))

    def _state_cost(self, samples: int) -> None:
        """Priced as the run's own samples of these cases were. Raises `UsageError` if a large bill is not approved."""
        prices = [_price(case.result) for case in self._cases]
        cost = None if None in prices else samples * (mean(price or 0 for price in prices) or 0)
        own_limit = self._plan.options.max_cost
        limit = DEFAULT_LIMIT if own_limit is None else own_limit
        self._observer.notice(
            f"{count(len(self._parts), 'edit')} to try on {count(len(self._cases), 'broken case')}: about "
            f"{count(samples, 'sample')} if one edit did it, and more if several did or the cases are noisy. "
            f"Estimated cost: {dollars(cost)}. Limit on priced calls: {dollars(limit)}."
        )
        if own_limit is None and cost and self._spent_before + cost > DEFAULT_LIMIT:
            if not self._observer.approves(Forecast(samples, [Usage("target", "", samples, 0, 0, 0, cost)])):
                cause = f"this would cost more than the default limit of {dollars(DEFAULT_LIMIT)}"
                raise UsageError(cause, "Allow it with --max-cost DOLLARS, or choose fewer cases with --case.")
            self._broker.budget = Budget(self._spent_before + _APPROVED_OVERRUN * cost, firm=False)
        self._broker.budget.spent = self._spent_before

    async def _run_search(self) -> None:
        plan, jobs, references = self._plan, self._jobs, dict(self._plan.references)
        for (result, *_), job in zip(self._cases, jobs, strict=True):
            if needs_reference(job) and result.old_samples and not references.get(job.key):
                references[job.key] = replace(result, samples=result.old_samples).usual_answer
        sampler = Sampler(self._broker, self._observer, references)
        async with AsyncExitStack() as stack:
            user_code = UserCode(plan.project, [replace(job, old=None) for job in jobs], self._broker)
            stack.push_async_callback(user_code.stop)
            await user_code.start()
            # Today's version is run just as the mixes are, so that only the undone edits tell them apart.
            today, mixes = (Bench(plan, jobs, self._broker, sampler) for _ in range(2))
            stack.push_async_callback(today.close)
            stack.push_async_callback(mixes.close)
            for wanted in self._search.steps():
                groups: dict[int, list[int]] = defaultdict(list)
                for case in wanted.samples:
                    groups[id(self._changes[case])].append(case)
                for cases in groups.values():
                    await self._take(mixes if wanted.undone else today, self._changes[cases[0]], wanted, cases)
                if self._broker.stopped:
                    return

    async def _take(self, bench: Bench, change: TargetChange, wanted: Wanted, cases: list[int]) -> None:
        undone = frozenset(self._parts[number] for number in wanted.undone)
        draws = [(case, self._slot(case, wanted.series, number)) for case in cases for number in wanted.samples[case]]
        samples: dict[tuple[int, int], Sample] = {}
        missing = draws
        try:
            for _ in range(_TRIES):
                if missing and not self._broker.stopped:
                    taken = await bench.sample(change, undone, [(self._jobs[case], n) for case, n in missing])
                    samples.update(zip(missing, taken, strict=True))
                    missing = [draw for draw in missing if self._says_nothing(draw[0], samples[draw])]
            problems = {draw[0]: bench.as_shown(_error_of(samples[draw])) for draw in missing if draw in samples}
        except Unusable as error:
            problems = dict.fromkeys(cases, str(error))
        if self._broker.stopped:
            return
        for case, problem in problems.items():
            self._problems[case, wanted.undone] = problem
            self._search.record_unusable(case, wanted.undone)
        for (case, _), sample in samples.items():
            if case not in problems:
                passed = status_on(sample, self._cases[case].checks) == "pass"
                self._search.record(case, wanted.undone, wanted.series, [passed])

    def _slot(self, case: int, series: int, number: int) -> int:
        """The number under which a sample is cached.

        Series 0 shares the run's numbers. The others follow from the run's first answer and replay only while it does,
        since the answers of an earlier search would blame an edit for the provider's drift.
        """
        if not series:
            return number
        return int(digest([self._cases[case].result.samples[0].draw, series, number], 6), 16)

    def _says_nothing(self, number: int, sample: Sample) -> bool:
        """An error is no wrong answer, unless an error is what broke the case."""
        case = self._cases[number]
        return status_on(sample, case.checks) == "error" and case.result.status != "error"

    def _culprits(self) -> list[Culprit]:
        """Those with the most cases come first."""
        counts: dict[Undone, list[Counts]] = defaultdict(list)
        partners: dict[Undone, set[Undone]] = defaultdict(set)
        not_narrowed = set()
        for case, sets in sorted(self._search.restored.items()):
            for found in sets:
                today, without = ((side.passes, side.samples) for side in (found.today, found.without))
                counts[found.undone].append(Counts(*self._cases[case].result.key, today, without))
                partners[found.undone].update(other.undone for other in sets if other is not found)
                if not found.is_smallest:
                    not_narrowed.add(found.undone)
        order = sorted(counts, key=lambda undone: (-len(counts[undone]), sorted(undone)))
        culprits = []
        for undone in order:
            parts = [self._parts[number] for number in sorted(undone)]
            cases = list(dict.fromkeys(each.case for each in counts[undone]))
            only_with = sorted(map(order.index, partners[undone]))
            change = "\n".join(part.diff for part in parts)
            culprits.append(Culprit(change, parts, cases, counts[undone], only_with, undone not in not_narrowed))
        return culprits

    def _explain(self, case: int, doubt: Doubt) -> str:
        everything = frozenset(self._search.suspects[case].edits)
        today, old = (self._search.tally(case, side) for side in (TODAY, everything))
        is_whole = bool(self._jobs[case].old) and not self._changes[case].not_undone
        match doubt:
            case Doubt.NO_EDITS if is_whole:
                return "Its target has not changed, so no edit of yours broke it."
            case Doubt.NO_EDITS:
                return f"No edit that can be undone reaches it. {self._elsewhere(case)}"
            case Doubt.PASSES_TODAY:
                return f"It passes {today} today, so it is flaky or too rarely broken to trace."
            case Doubt.OLD_FAILS if is_whole:
                return f"The old version fails too: it passes {old}. The provider may have drifted, or the case is new."
            case Doubt.OLD_FAILS:
                return f"Nothing restores it: with every edit undone it passes {old}. {self._elsewhere(case)}"
            case Doubt.DOES_NOT_LOAD:
                side, name = (TODAY, "Today's") if (case, TODAY) in self._problems else (everything, "The old")
                return f"{name} version cannot be run: {excerpt(masked(self._problems[case, side]), _LONGEST_PROBLEM)}"
            case Doubt.TOO_NOISY:
                return f"It passes {old} with every edit undone and {today} today, but no set of edits was confirmed."
            case Doubt.STOPPED:
                return "The search stopped before a culprit was confirmed."

    def _elsewhere(self, case: int) -> str:
        if self._changes[case].not_undone:
            return "The cause may be among the changes that could not be undone."
        return "The cause may be the provider, the case itself, or a file that the baseline does not know of."


def _price(result: Result) -> float | None:
    """Of one sample, with its grading."""
    samples = [sample for sample in result.samples if not sample.error]
    cost = total(cost for sample in samples for cost in (sample.cost, *(sample.other_costs or {}).values()))
    return None if cost is None or not samples else cost / len(samples)


def _error_of(sample: Sample) -> str:
    return sample.error or "; ".join(check.reason for check in sample.checks if check.status == "error")
