"""The functions that `import llmreg` offers."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack

from llmreg.api.blocking import run_blocking
from llmreg.core.envfile import load_dotenv
from llmreg.runner.options import Observer, RunOptions
from llmreg.suite.mapping import MAPPING_PATH
from llmreg.suite.selection import Selection
from llmreg.workflows.outcome import Outcome
from llmreg.workflows.running import run_suite
from llmreg.workflows.verdicts import diff_reports


class RunArguments(TypedDict, total=False):
    """The flags of `llmreg run`. With `save`, the reports and the history are written as the command writes them."""

    suite: str | Sequence[str]
    tag: str | Sequence[str]
    case: str | Sequence[str]
    target: str | Sequence[str]
    sample: int
    seed: int
    model: str | Sequence[str]
    repeats: int
    concurrency: int
    refresh: bool
    no_cache: bool
    offline: bool
    max_cost: float
    baseline: Path | str
    baseline_ref: str
    against: str
    save: bool


class _Warner(Observer):
    def notice(self, text: str) -> None:
        import logging

        logging.getLogger("llmreg").warning(text)


async def arun(config: Path | str | Mapping[str, Any] | None = None, **arguments: Unpack[RunArguments]) -> Outcome:
    """Run a suite and compare it with its baseline. A bad suite, file or key raises `UsageError`."""
    load_dotenv()
    rest = dict(arguments)
    if isinstance(config, Mapping):
        rest["mapping"], config = config, MAPPING_PATH
    selection = Selection.of(*(rest.pop(name, None) for name in ("suite", "tag", "case", "target")))  # type: ignore[arg-type]
    save = bool(rest.pop("save", False))
    rest.pop("model", None)
    options = RunOptions(config=config, selection=selection, **rest)  # type: ignore[arg-type]
    options.use_models(arguments.get("model"))
    return await run_suite(options, _Warner(), save)


def run(config: Path | str | Mapping[str, Any] | None = None, **arguments: Unpack[RunArguments]) -> Outcome:
    """`arun`, for code that is not async."""
    return run_blocking(arun(config, **arguments))


def diff(before: Path | str | Outcome, after: Path | str | Outcome, config: Path | str | None = None) -> Outcome:
    """Compare two reports, baselines or outcomes. No call is made."""
    return diff_reports(before, after, config)
