"""Splitting a suite for `run --shard`, and joining the shards' reports."""

from msgspec.structs import replace

from llmreg.core.errors import UsageError
from llmreg.core.hashes import united
from llmreg.core.text import digest
from llmreg.core.types import total
from llmreg.results.record import Report, Run, Usage
from llmreg.runner.options import RunOptions
from llmreg.suite.project import Job


def shard_of(job: Job, shards: int) -> int:
    """Counted from 1. It depends on the case alone, so adding a case moves no other."""
    return int(digest([job.suite.name, job.case.id]), 16) % shards + 1


def require_whole_set(shards: dict[str, Report]) -> Run:
    """The first shard's record, once every shard is there exactly once and all were run alike."""
    first_name, first = next(iter(shards.items()))
    seen: dict[int, str] = {}
    for name, report in shards.items():
        run = report.run
        if not run.shard or not first.run.shard:
            raise UsageError("this is not the report of a shard", "Make it with llmreg run --shard I/N.", name)
        for what in ("selection", "model", "commit", "repeats", "refresh", "no_cache"):
            if getattr(run, what) != getattr(first.run, what):
                raise UsageError(f"its {what} differs from that of {first_name}", "Run every shard alike.", name)
        if (run.against and run.against.commit) != (first.run.against and first.run.against.commit):
            raise UsageError(f"its --against differs from that of {first_name}", "Run every shard alike.", name)
        if _chosen_baseline(run) != _chosen_baseline(first.run):
            cause = f"its --baseline or --baseline-ref differs from that of {first_name}"
            raise UsageError(cause, "Run every shard alike.", name)
        if run.shard[1] != first.run.shard[1]:
            raise UsageError(
                f"it is one of {run.shard[1]} shards, but {first_name} is one of {first.run.shard[1]}", where=name
            )
        if seen.setdefault(run.shard[0], name) != name:
            raise UsageError(f"shard {run.shard[0]} is repeated: it is also in {seen[run.shard[0]]}", where=name)
    assert first.run.shard
    if missing := [str(number) for number in range(1, first.run.shard[1] + 1) if number not in seen]:
        raise UsageError(f"shard {', '.join(missing)} of {first.run.shard[1]} is missing", "Name every shard's report.")
    return first.run


def _chosen_baseline(run: Run) -> tuple[str | None, str | None]:
    """What --baseline and --baseline-ref were."""
    if run.baseline is None:
        return None, None
    return run.baseline.path if run.baseline.named else None, run.baseline.ref


def with_baseline_of(run: Run, options: RunOptions) -> RunOptions:
    """The shards' baseline and ref stand, unless `merge` is given its own."""
    path, ref = _chosen_baseline(run)
    if run.against and ref == run.against.ref:  # --against brings its own
        ref = None
    return replace(options, baseline=options.baseline or path, baseline_ref=options.baseline_ref or ref)


def add_shard_records(run: Run, shards: list[Run]) -> None:
    """Add what the shards spent and were served to the record of the run that joins them."""
    usage: dict[tuple[str, str], Usage] = {}
    for part in (*shards, run):
        run.stopped = run.stopped or part.stopped
        run.failed_only |= part.failed_only
        if run.shared_inputs and part.shared_inputs:
            run.shared_inputs.update(part.shared_inputs)
        for row in part.usage:
            summed = usage.setdefault((row.role, row.name), Usage(row.role, row.name, 0, 0, 0, 0, 0))
            for figure in ("calls", "replayed", "failed", "tokens_in", "tokens_out"):
                setattr(summed, figure, getattr(summed, figure) + getattr(row, figure))
            summed.spent = total((summed.spent, row.spent))
        for judge, versions in part.judges_served.items():
            run.judges_served[judge] = sorted({*versions, *run.judges_served.get(judge, ())})
        for suite, targets in part.setups.items():
            for target, setup in targets.items():
                joined = run.setups[suite][target]
                joined.served = sorted({*setup.served, *joined.served})
                joined.observed = united(joined.observed, setup.observed)
    run.usage = list(usage.values())
