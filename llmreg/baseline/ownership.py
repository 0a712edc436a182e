"""Which file holds a suite file's baseline. Several suite files in a folder can have only one `baseline.json`."""

import contextlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

import msgspec

from llmreg.baseline.conflicts import read_resolved
from llmreg.baseline.file import HEADING_END
from llmreg.core.errors import UsageError
from llmreg.results.record import Report
from llmreg.suite.load import load_project
from llmreg.suite.locate import BASELINE, SUITE_FILES, named_for, siblings, takes_plain_names
from llmreg.suite.project import Project

LONGEST_HEADING = 4096  # bytes


class _Heading(msgspec.Struct):
    suite_file: str = ""


def owner_named_in(start: bytes) -> str:
    """The suite file that a baseline's first line names. Format 1 names none."""
    heading = start.removeprefix(b"\xef\xbb\xbf").partition(HEADING_END)[0]
    try:
        return msgspec.json.decode(heading + b"}", type=_Heading).suite_file
    except ValueError:
        return ""


def owner_of(baseline: Path) -> str:
    if not baseline.is_file():
        return ""
    with baseline.open("rb") as file:
        return owner_named_in(file.read(LONGEST_HEADING))


def baseline_file(suite: Path) -> Path:
    """It need not exist yet."""
    own, plain = named_for(suite, BASELINE), suite.with_name(BASELINE)
    if own.exists():
        return own
    if not plain.exists():
        return plain if takes_plain_names(suite) else own
    owner = owner_of(plain)
    if owner and (suite.parent / owner).is_file():
        return plain if (suite.parent / owner).samefile(suite) else own
    rivals = [each for each in siblings(suite) if not named_for(each, BASELINE).exists()]
    if not rivals:
        return plain
    baseline = read_resolved(plain, set()).baseline
    is_own = baseline is None or fits_best(
        suite, rivals, baseline, lambda path: contextlib.nullcontext(load_project(path))
    )
    return plain if is_own else own


def fits_best(
    suite: Path, rivals: list[Path], baseline: Report, opened: Callable[[Path], AbstractContextManager[Project]]
) -> bool:
    """Whether a baseline that names no suite file is this one's, going by what it holds."""
    fits: dict[Path, tuple[int, ...]] = {}
    for path in (suite, *rivals):
        with contextlib.suppress(UsageError), opened(path) as project:
            fits[path] = _fit(project, baseline)
    if suite not in fits:
        return True  # nothing shows that it is another's, and the suite's own error is about to be reported
    best = [path for path, fit in fits.items() if fit == max(fits.values())]
    if suite not in best:
        return False
    if default := [path for path in best if path.name == SUITE_FILES[0].name]:
        return suite in default
    if len(best) > 1 and any(fits[suite]):
        cause = f"this baseline could belong to {' or '.join(path.name for path in best)}"
        fix = f"Rename it for the file that it was recorded from, such as {named_for(suite, BASELINE).name}."
        raise UsageError(cause, fix, str(suite.with_name(BASELINE)))
    return any(fits[suite])


def _fit(project: Project, baseline: Report) -> tuple[int, ...]:
    """How much the two share. The earlier counts decide first."""
    recorded = {result.key: result for result in baseline.results}
    recorded_cases = {key[:2] for key in recorded}
    jobs = list(project.jobs())
    cases = {job.key[:2] for job in jobs} & recorded_cases
    suites = project.suites.keys() & {key[0] for key in recorded}
    entries = [(job, recorded[job.key]) for job in jobs if job.key in recorded]
    inputs = sum(entry.input == job.case.fields.get("input") for job, entry in entries)
    checks = sum(entry.expects == {check.name: check.definition for check in job.checks} for job, entry in entries)
    setups = {(job.suite.name, job.target): (job, entry) for job, entry in entries}.values()
    facts = sum(len(job.suite.setup(job.target).items() & baseline.setup(entry).facts.items()) for job, entry in setups)
    return len(cases), len(suites), len(entries), inputs, facts + checks
