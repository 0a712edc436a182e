"""Resolving a baseline's merge conflict, case by case."""

import re
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from llmreg.baseline.demands import scores_lower
from llmreg.baseline.overlay import reason_covers
from llmreg.baseline.reading import MAX_REPORT_BYTES, decode_report
from llmreg.baseline.setups import CaseSetups, gathered
from llmreg.baseline.steps import shared_inputs_of
from llmreg.core.errors import UsageError
from llmreg.core.files import read_bytes
from llmreg.core.hashes import differing
from llmreg.results.definition import read_definition
from llmreg.results.record import Layout, Report, Result, Run, Setup
from llmreg.suite.selection import Key

_MARKER = re.compile(rb"(<{7,}|\|{7,}|={7,}|>{7,})(?:\s|$)")


class Resolution(NamedTuple):
    baseline: Report | None
    # Where neither side's record of a case is as strict as the other's, the second. New samples are held to both.
    rivals: Report | None = None
    had_conflict: bool = False


def read_resolved(path: Path, cases: set[Key]) -> Resolution:
    """`cases` are those of the suite as it is now."""
    if not path.exists():
        return Resolution(None)
    data = read_bytes(path, MAX_REPORT_BYTES)
    if b"\n<<<<<<<" not in b"\n" + data:
        return Resolution(decode_report(data, str(path)))
    try:
        ours, theirs = (decode_report(side, str(path)) for side in _sides(data))
    except UsageError:
        fix = f"If it was edited by hand, 'git checkout --merge {path}' brings the conflict back as git wrote it."
        raise UsageError(
            "it has a merge conflict, and a side of that is not a whole baseline", fix, str(path)
        ) from None
    return resolve(ours, theirs, cases)


def _sides(data: bytes) -> tuple[bytes, bytes]:
    """Ours and theirs. The diff3 styles show the ancestor too, whose own conflicts have longer markers."""
    ours, theirs = [], []
    section, width = b">", 0
    for line in data.splitlines(keepends=True):
        marker = _MARKER.match(line)
        if marker and (section == b">" or len(marker[1]) == width):
            section, width = line[:1], len(marker[1])
            continue
        if section in b"><":
            ours.append(line)
        if section in b">=":
            theirs.append(line)
    return b"".join(ours), b"".join(theirs)


def resolve(ours: Report, theirs: Report, cases: set[Key]) -> Resolution:
    kept: dict[Key, tuple[Result, Setup]] = {}
    rivals = []
    for side in (ours, theirs):
        setups = CaseSetups(side)
        for result in side.results:
            other = kept.get(result.key, (None,))[0]
            if other is None or (not _prevails(other, result) and _prevails(result, other)):
                kept[result.key] = result, setups.of(result)
            elif not _prevails(other, result) and result.key in cases:
                rivals.append(result)
    removals = {(each.suite, each.case, each.target): each for each in (*theirs.run.removals, *ours.run.removals)}
    for key in removals.keys() & kept.keys():  # one side removed the case, and the merged suite says who is right
        if key in cases:
            del removals[key]
        else:
            del kept[key]
    run = Run(removals=list(removals.values()), judges_served=theirs.run.judges_served | ours.run.judges_served)
    run.weakened = [*ours.run.weakened, *(each for each in theirs.run.weakened if each not in ours.run.weakened)]
    run.setups = gathered(((key, setup) for key, (_, setup) in kept.items()), ours)
    run.shared_inputs = shared_inputs_of(ours, theirs)
    if layouts := [side.run.layout for side in (ours, theirs) if side.run.layout]:
        checks = {check for layout in layouts for check in layout.checks}
        run.layout = Layout(checks, [template for layout in layouts for template in layout.templates])
    second = Report(replace(theirs.run, removals=[]), rivals) if rivals else None
    return Resolution(Report(run, [result for result, _ in kept.values()]), second, had_conflict=True)


def _prevails(first: Result, second: Result) -> bool:
    """Whether nothing is hidden by dropping the second."""
    if reason_covers(first, second, set()):
        return True
    if reason_covers(second, first, set()):
        return False
    keeps_checks = second.expects.items() <= first.expects.items() and second.expected in ("", first.expected)
    keeps_files = not any(differing(second.files_of(name), first.files_of(name)) for name in second.expects)
    has_reference = any(read_definition(stored).compares_with_baseline for stored in second.expects.values())
    keeps_reference = not has_reference or first.usual_answer == second.usual_answer
    return keeps_checks and keeps_files and keeps_reference and not scores_lower(first, second)
