"""Whether a report still speaks for the suite as it stands."""

from collections.abc import Iterator
from pathlib import Path

from llmreg.compare.findings import Finding, Kind
from llmreg.core.hashes import current_hash
from llmreg.core.text import count, some
from llmreg.results.record import Report
from llmreg.suite.project import Job, Project
from llmreg.suite.selection import Key, Selection

UNFINISHED = Finding(
    "inconclusive",
    Kind.UNFINISHED,
    "a later run started and did not finish, so this report is left over from before it",
    "Run again; --resume keeps the calls that it made.",
)


def narrow(report: Report, project: Project, jobs: list[Job], selection: Selection) -> None:
    """Make it the report that a run of just these jobs would have given."""
    keys = {job.key for job in jobs}
    report.results = [result for result in report.results if result.key in keys]
    report.run.selection, report.run.left_out = selection, project.left_out(jobs)


def used_files(report: Report, keys: set[Key] | None = None) -> set[tuple[str, str]]:
    """The name and hash of each file that the Python targets and checks of these results were seen to use."""
    results = [result for result in report.results if keys is None or result.key in keys]
    setups = {(result.suite, result.target): result for result in results}
    used = {item for result in setups.values() for item in (report.setup(result).observed or {}).items()}
    for result in results:
        for files in (result.check_files or {}).values():
            used.update(files.items())
    return used


def changed_files(report: Report, folder: Path, keys: set[Key] | None = None) -> list[str]:
    return sorted({name for name, then in used_files(report, keys) if current_hash(folder, name) != then})


def mismatches(report: Report, jobs: list[Job], selection: Selection) -> Iterator[Finding]:
    """How the report differs from what a run of these jobs would cover today."""
    results = {result.key: result for result in report.results}
    changed: dict[str, None] = {}
    for (name, target), suite in {(job.suite.name, job.target): job.suite for job in jobs}.items():
        if then := report.run.setups.get(name, {}).get(target.name):
            now = suite.setup(target)
            changed |= dict.fromkeys(what for what in then.facts | now if then.facts.get(what) != now.get(what))
    if jobs:
        edited_files = changed_files(report, jobs[0].suite.resources.workspace.folder, {job.key for job in jobs})
        changed |= dict.fromkeys(f"file {name}" for name in edited_files)
    if edited := [j.case.id for j in jobs if j.key in results and results[j.key].fingerprint != j.fingerprint()]:
        changed[f"{count(len(edited), 'case')} or their checks ({some(edited)})"] = None
    keys = {job.key for job in jobs}
    if gone := [key[1] for key, result in results.items() if key not in keys and selection.covers(*key, result.tags)]:
        changed[f"the list of cases (without {some(gone)})"] = None
    if changed:
        advice = (
            f"It was made with --model {report.run.model}." if report.run.model and "model" in changed else "Run again."
        )
        yield Finding("inconclusive", Kind.STALE, f"the report is stale; changed since: {', '.join(changed)}", advice)
    if missing := [job.case.id for job in jobs if job.key not in results]:
        text = f"the report does not cover {count(len(missing), 'case')} ({some(missing)})"
        yield Finding(
            "inconclusive", Kind.UNCOVERED, text, "Run them, or give the same --suite, --tag and --case as the run had."
        )
