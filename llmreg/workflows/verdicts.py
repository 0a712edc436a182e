"""Verdicts on saved reports. No call is made."""

import contextlib
from pathlib import Path

from msgspec.structs import replace

from llmreg.baseline.ownership import baseline_file
from llmreg.baseline.reading import load_report, require_cases
from llmreg.baseline.source import find_baseline, load_reference
from llmreg.compare.findings import Finding, Kind
from llmreg.compare.verdict import decide
from llmreg.core.errors import UsageError
from llmreg.core.git import commit_of
from llmreg.results.labels import apply_labels, labels_of
from llmreg.results.latest import is_report_of, latest_report
from llmreg.results.record import BaselineSource, Report
from llmreg.runner.journal import has_unfinished_run
from llmreg.runner.staleness import UNFINISHED, mismatches, narrow
from llmreg.suite.load import load_project, read_spec
from llmreg.suite.locate import BASELINE, CURRENT, REPORTS, default_suite_file, journal_folder, siblings, suite_file
from llmreg.suite.mapping import MAPPING_PATH
from llmreg.suite.selection import Selection
from llmreg.suite.spec import Policy
from llmreg.workflows.outcome import Outcome

Source = Path | str
_NO_GATE = Finding(
    "inconclusive",
    Kind.STALE,
    "this report compares models with each other, and not with the baseline",
    "Run again with one --model, or none.",
)


def diff_reports(
    before: Source | Outcome, after: Source | Outcome, config: Source | None = None, ref: str | None = None
) -> Outcome:
    report, faults = (after.report, []) if isinstance(after, Outcome) else load_latest(after, config)
    require_cases(report)
    suite = own_suite(report, config)
    if config and after in (CURRENT, Path(CURRENT.name), str(CURRENT), CURRENT.name):
        faults += _of_another_file(report, latest_report(str(after), config), Path(config))
    if suite and str(before) == BASELINE:
        before = _baseline_meant(suite)
    if report.run.models:
        return _judge(report, None, suite, _policy(report, suite), [*faults, _NO_GATE])
    report = _for_comparison_with(before, ref, report)
    if isinstance(before, Outcome):
        baseline: Report | None = before.report
    elif report.run.config == str(MAPPING_PATH) and str(before) == BASELINE:  # its own is the one that it was given
        baseline = _held_to(report.run.baseline, report, None, faults)
    else:
        # A run that took its baseline from git is judged against that one, here as in the other commands.
        used = report.run.baseline
        if used and used.ref and ref is None and str(before) in (used.path, Path(used.path).name):
            baseline = _held_to(used, report, suite, faults)
        else:
            baseline = _held_to(find_baseline(suite or default_suite_file(), before, ref), report, suite, faults)
    return _judge(report, baseline, suite, _policy(report, suite), faults)


def _baseline_meant(suite: Path) -> Source:
    """A bare `baseline.json` is the suite file's own wherever that name would find another file's."""
    own, here = baseline_file(suite), Path(BASELINE)
    is_anothers = here.exists() and own.resolve() != here.resolve() and bool(siblings(here))
    return own if own.name != BASELINE or is_anothers else BASELINE


def _names_own_baseline(before: Source | Outcome, report: Report) -> bool:
    used = report.run.baseline
    if isinstance(before, Outcome) or not used:
        return False
    return str(before) == Path(used.path).name or Path(before).resolve() == Path(used.path).resolve()


def _names_own_ref(ref: str, report: Report) -> bool:
    used, against = report.run.baseline, report.run.against
    assert against
    if ref == against.ref or (used and ref == used.ref):
        return True
    return commit_of(ref, Path(used.path if used else "").parent) == against.commit


def _for_comparison_with(baseline: Source | Outcome | None, ref: str | None, report: Report) -> Report:
    """Whoever names another report or ref wants it compared with that one, so the run's old version excuses nothing."""
    if not report.run.against:
        return report
    if (not baseline or _names_own_baseline(baseline, report)) and (not ref or _names_own_ref(ref, report)):
        return report
    return without_old_side(report)


def without_old_side(report: Report) -> Report:
    results = [replace(result, old_side=None, old_samples=[]) for result in report.results]
    return Report(replace(report.run, against=None), results)


def check_report(
    name: Source | None,
    config: Source | None,
    selection: Selection,
    model: str | None = None,
    baseline: Source | None = None,
    ref: str | None = None,
) -> Outcome:
    """The gate: the report must be the latest, match the suite as it is now, and cover the selection."""
    suite = suite_file(config)
    report, faults, policy = _against_suite(name, suite, selection, model)
    report = _for_comparison_with(baseline, ref, report)
    used = report.run.baseline
    if baseline or ref is not None or not used:
        used = find_baseline(suite, baseline, ref)
    return _judge(report, _held_to(used, report, suite, faults), suite, policy, faults)


def _against_suite(
    name: Source | None, suite: Path, selection: Selection, model: str | None
) -> tuple[Report, list[Finding], Policy]:
    """A function of its own, so that the suite's cases are freed before the baseline is read."""
    report, faults = load_for_gate(name, suite)  # first, so that its file's bytes are freed before the cases are read
    project = load_project(suite, model)
    selection = project.with_exact_ids(selection)
    jobs = project.select(selection)
    faults += mismatches(report, jobs, selection)
    if selection != (report.run.selection or Selection()):
        narrow(report, project, jobs, selection)
    return report, faults, project.policy


def open_report(name: Source | None, config: Source | None, baseline: Source | None = None) -> Outcome:
    """A report with the baseline that it was run against, for reading."""
    report, faults = load_latest(name, config)
    suite, used = own_suite(report, config), report.run.baseline
    if baseline or (suite and not (used and (used.ref or used.named))):
        used = find_baseline(suite, baseline, None)
    if report.run.traces or (used and not used.ref and not Path(used.path).exists()):
        used = None
    return _judge(report, _held_to(used, report, suite, faults), suite, _policy(report, suite), faults)


def check_freshness(outcome: Outcome, config: Source | None) -> list[Finding]:
    """Why an opened report may no longer speak for its suite."""
    run, faults = outcome.report.run, [finding for finding in outcome.diff.findings if finding is UNFINISHED]
    if run.models:
        return [*faults, _NO_GATE]
    if (suite := own_suite(outcome.report, config)) and run.traces:
        from llmreg.workflows.monitoring import changed_checks

        faults += changed_checks(outcome.report, suite)
    elif suite:
        selection = run.selection or Selection()
        faults += mismatches(outcome.report, load_project(suite, run.model).select(selection), selection)
    return faults


def load_latest(name: Source | None, config: Source | None) -> tuple[Report, list[Finding]]:
    path = latest_report(name, config)
    report = load_report(path)
    folder = path.parent
    if report.run.config and folder.resolve().is_relative_to(REPORTS.resolve()):
        folder = journal_folder(Path(report.run.config))
    return report, [UNFINISHED] if path.name == CURRENT.name and has_unfinished_run(folder) else []


def load_for_gate(name: Source | None, suite: Path) -> tuple[Report, list[Finding]]:
    """With the reasons why it cannot speak for this suite file, whatever its cases."""
    report, faults = load_latest(name, suite)
    if report.run.models:
        faults.append(_NO_GATE)
    return report, faults + _of_another_file(report, latest_report(name, suite), suite)


def _of_another_file(report: Report, path: Path, suite: Path) -> list[Finding]:
    if not report.run.config or is_report_of(report.run.config, path, suite):
        return []
    text = f"the report is of {report.run.config}, not of {suite.as_posix()}"
    return [Finding("inconclusive", Kind.STALE, text, "Run this file, or name the other with --config.")]


def own_suite(report: Report, config: Source | None) -> Path | None:
    """The suite file that was named, or else the one that the report came from, if it is still there."""
    if config:
        return Path(config)
    if not report.run.config:  # a baseline
        return default_suite_file()
    return Path(report.run.config) if Path(report.run.config).is_file() else None


def _policy(report: Report, suite: Path | None) -> Policy:
    return read_spec(suite)[0].policy if suite else report.run.thresholds or Policy()


def _held_to(source: BaselineSource | None, report: Report, suite: Path | None, faults: list[Finding]) -> Report | None:
    """The baseline. Against a ref the rules are compared anew, since thresholds may be edited after a run."""
    if source and source.ref and source is report.run.baseline:
        if (ref := _ref_as_it_was(source, report)) is None:
            text = f"the run was compared with {source.ref}, which git does not have here, so it is shown by itself"
            faults.append(Finding("inconclusive", Kind.STALE, text, "Open it in a clone that has that commit."))
            return None
        source = replace(source, ref=ref)
    if not (source and source.ref and suite):
        return load_reference(source).baseline
    report.run.baseline = replace(source, suite=suite.as_posix())
    reference = load_reference(report.run.baseline)
    report.run.weakened = reference.weakenings(report.run.selection or Selection())
    report.run.weakened += reference.edits_to_check_files(report.results)
    return reference.baseline


def _ref_as_it_was(source: BaselineSource, report: Report) -> str | None:
    """A name such as HEAD may have moved since the run. None where the report was made in another clone."""
    assert source.ref
    folder, against = next(filter(Path.is_dir, Path(source.path).absolute().parents)), report.run.against
    commit = against.commit if against and against.ref == source.ref else ""
    for ref in filter(None, (source.ref, commit)):
        with contextlib.suppress(UsageError):
            if commit_of(ref, folder) == commit or not commit:
                return ref
    return None


def _judge(
    report: Report, baseline: Report | None, suite: Path | None, policy: Policy, faults: list[Finding]
) -> Outcome:
    if baseline:
        baseline.share_with(report.results)
    if suite and (labels := labels_of(suite)):
        for each in filter(None, (report, baseline)):
            apply_labels(each, labels)
    if report.run.traces:  # it leaves out most passing traces, and the earlier period
        faults = [*faults, Finding("inconclusive", Kind.STALE, "these are traces, whose verdict llmreg monitor gives")]
    return Outcome(report, baseline, decide(report, baseline, policy, faults))
