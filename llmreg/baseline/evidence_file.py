"""The file of accumulated evidence. It lies in the cache's folder, which may come from CI, so it is not trusted."""

import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from llmreg.baseline.evidence import Evidence, gather
from llmreg.core.errors import UsageError
from llmreg.core.files import write_atomic
from llmreg.core.locking import locked
from llmreg.core.text import digest
from llmreg.providers.cache_folder import DAY, cache_folder, make_cache_folder
from llmreg.results.record import Report
from llmreg.suite.locate import is_default, suite_id

# An entry's evidence is dropped this long after its last sample, by when its baseline has probably been replaced.
_DAYS_KEPT = 90


def evidence_file(suite: Path) -> Path:
    return cache_folder() / ("evidence.json" if is_default(suite) else f"evidence-{digest(suite_id(suite))}.json")


def delete_evidence() -> None:
    for path in cache_folder().glob("evidence*.json"):
        path.unlink(missing_ok=True)


def read_evidence(suite: Path, notify: Callable[[str], None]) -> Evidence:
    """The gate works without it, so a file that cannot be used is only mentioned."""
    path = evidence_file(suite)
    if path.is_symlink() or not path.is_file():
        return {}
    try:
        evidence = msgspec.json.decode(path.read_bytes(), type=Evidence)
    except (OSError, ValueError, RecursionError) as error:
        notify(f"{path} cannot be used ({error}), so evidence accumulates afresh.")
        return {}
    oldest = time.time() - _DAYS_KEPT * DAY
    return {entry: gathered for entry, gathered in evidence.items() if gathered.updated >= oldest}


def keep_evidence(report: Report, baseline: Report, notify: Callable[[str], None]) -> None:
    """Add what this run shows. Runs that end at once take turns."""
    if not gather({}, report, baseline):
        return
    suite = Path(report.run.config)
    path = evidence_file(suite)
    try:
        make_cache_folder(path.parent)
        if path.is_symlink():
            path.unlink()
        with locked(path):
            evidence = read_evidence(suite, lambda _: None)  # any damage was mentioned when the run began
            if gather(evidence, report, baseline):
                write_atomic(path, msgspec.json.encode(evidence))
    except (OSError, UsageError) as error:
        notify(f"This run's samples could not be kept as evidence ({error}).")
