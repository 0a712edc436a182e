"""The file of accumulated evidence. It lies in the cache's folder, which may come from CI, so it is not trusted."""

import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from llmreg.baseline.evidence import Evidence, gather
from llmreg.core.errors import UsageError
from llmreg.core.files import write_atomic
from llmreg.core.locking import locked
from llmreg.providers.cache_folder import DAY, cache_folder, make_cache_folder
from llmreg.results.record import Report

# An entry's evidence is dropped this long after its last sample, by when its baseline has probably been replaced.
_DAYS_KEPT = 90


def evidence_file() -> Path:
    return cache_folder() / "evidence.json"


def read_evidence(notify: Callable[[str], None]) -> Evidence:
    """The gate works without it, so a file that cannot be used is only mentioned."""
    path = evidence_file()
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
    path = evidence_file()
    try:
        make_cache_folder(path.parent)
        if path.is_symlink():
            path.unlink()
        with locked(path):
            evidence = read_evidence(lambda _: None)  # any damage was mentioned when the run began
            if gather(evidence, report, baseline):
                write_atomic(path, msgspec.json.encode(evidence))
    except (OSError, UsageError) as error:
        notify(f"This run's samples could not be kept as evidence ({error}).")
