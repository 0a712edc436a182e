"""The baseline that a run is held to, from a file or from git, and the rules that stand at a git ref."""

import os
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from llmreg.baseline.overlay import is_newer, overlay
from llmreg.baseline.ownership import baseline_file
from llmreg.baseline.reading import decode_report, load_report, require_cases
from llmreg.compare.weakening import Terms, Weakenings, terms_of, under_new_ids
from llmreg.core.errors import UsageError
from llmreg.results.labels import labels_of
from llmreg.results.record import BaselineSource, Report, Result, Weakening
from llmreg.suite.load import load_project
from llmreg.suite.locate import BASELINE, report_file
from llmreg.suite.mapping import MAPPING_PATH
from llmreg.suite.project import Project
from llmreg.suite.selection import Key, Selection

if TYPE_CHECKING:
    from llmreg.core.commit import Commit


class Reference(Struct):
    """What a run is held to. Without a ref there is only `baseline`, which is `own`."""

    baseline: Report | None = None
    own: Report | None = None  # the file in the working tree
    committed: Report | None = None  # the file at the ref
    terms: tuple[Terms, Terms] | None = None  # the suite's, at the ref and now
    unreadable: Weakening | None = None  # where the suite at the ref is not valid, nothing shows that it asked no more
    is_edited: Callable[[str], bool] | None = None  # since the ref, for a file's name from the suite's folder

    @property
    def terms_at_ref(self) -> Terms | None:
        return self.terms[0] if self.terms else None

    def accepted_failures(self) -> frozenset[Key]:
        """The cases whose failures the branch has put on record with a reason of its own."""
        if not (self.own and self.baseline):
            return frozenset()
        earlier = {entry.key: entry.accepted for entry in self.committed.results} if self.committed else {}
        return frozenset(
            entry.key
            for entry in self.baseline.results
            if entry.pass_rate != 1 and is_newer(entry.accepted, earlier.get(entry.key))
        )

    def weakenings(self, selection: Selection, every_dropped_tag: bool = False) -> list[Weakening]:
        """Those in the suite for which the branch has recorded no reason."""
        found = [self.unreadable] if self.unreadable else []
        if self.terms:
            found += Weakenings(*self.terms, self.committed, selection).find(every_dropped_tag)
        return self._without_reason(found)

    def edits_to_check_files(self, results: Iterable[Result]) -> list[Weakening]:
        """The further ones that these results show."""
        if not (self.terms and self.is_edited):
            return []
        weakenings = Weakenings(*self.terms, self.committed, Selection())
        return self._without_reason(list(weakenings.in_check_files(results, self.is_edited)))

    def _without_reason(self, found: list[Weakening]) -> list[Weakening]:
        """A reason that the ref has too was for an earlier edit."""
        if not (found and self.own):
            return found
        earlier = {each.text: each.accepted for each in self.committed.run.weakened} if self.committed else {}
        excused = {each.text for each in self.own.run.weakened if is_newer(each.accepted, earlier.get(each.text))}
        old_removals = self.committed.run.removals if self.committed else []
        known = {(each.suite, each.case, each.target, each.accepted.at) for each in old_removals}
        removals = [r for r in self.own.run.removals if (r.suite, r.case, r.target, r.accepted.at) not in known]
        # An entry's removal is a reason for the loss of its case or its target only if no entry of that is left.
        gone = {name for each in removals for name in ((each.suite, each.case, ""), (each.suite, "", each.target))}
        gone -= {
            name for each in self.own.results for name in ((each.suite, each.case, ""), (each.suite, "", each.target))
        }
        return [
            each
            for each in found
            if each.text not in excused and not (each.is_removal and (each.suite, each.case, each.target) in gone)
        ]


def find_baseline(suite: Path | None, path: Path | str | None, ref: str | None) -> BaselineSource | None:
    """The one that is named, or else the one beside the suite file. With `ref`, it need not be on disk."""
    if ref == "":
        raise UsageError("--baseline-ref needs a git ref, and is empty", "Name one, such as origin/main.")
    if suite == MAPPING_PATH:  # it has only the one that is named: any other belongs to some suite file
        if not path:
            return None
        return BaselineSource((Path(path) if ref else report_file(path, suite)).as_posix(), ref, True)
    default = baseline_file(suite or Path("test_suite.yaml"))
    rules = suite.as_posix() if suite and ref else ""
    if path and not (ref and str(path) in (default.name, BASELINE)):
        return BaselineSource((Path(path) if ref else report_file(path, suite)).as_posix(), ref, True, rules)
    return BaselineSource(default.as_posix(), ref, suite=rules) if ref or default.exists() else None


def load_reference(source: BaselineSource | None, project: Project | None = None) -> Reference:
    """`project` saves reading the suite again."""
    if source is None:
        return Reference()
    path = Path(source.path)
    return reference_for(load_report(path) if path.exists() or not source.ref else None, source, project)


def reference_for(own: Report | None, source: BaselineSource | None, project: Project | None) -> Reference:
    if own:
        require_cases(own)
    if source is None or source.ref is None:
        return Reference(own, own)
    from llmreg.baseline.committed import baseline_at, terms_at
    from llmreg.core.commit import Commit
    from llmreg.suite.moved import former_suite_file

    path, suite = Path(source.path), Path(source.suite)
    commit = Commit(source.ref, next(filter(Path.is_dir, path.absolute().parents)))
    reference, places = Reference(own=own), [path.resolve()]
    former = None
    if source.suite and suite.is_file() and (former := former_suite_file(commit, suite)):
        # The baseline may have moved with the suite. One that is named must not hide the one beside the suite.
        places += [former.with_name(path.name)]
        now = terms_of(project or load_project(suite), labels_of(suite))
        reference.is_edited = cache(lambda name: commit.is_edited(suite.parent / name))
        try:
            reference.terms = under_new_ids(terms_at(commit, former), now), now
        except UsageError as error:
            reference.unreadable = Weakening(
                f"its rules are unknown, since the suite is not valid there: {error.cause}"
            )
    if source.suite and not (source.named and any(place in commit.files for place in places)):
        # A file of the same name there may be another suite file's.
        places = list(filter(None, [baseline_at(commit, former or suite.resolve())]))
    place = next((place for place in places if place in commit.files), None)
    committed = reference.committed = _read(commit, place) if place else _moved_baseline(commit, path, own)
    reference.baseline = overlay(committed, own, reference.terms_at_ref) if own else committed
    return reference


def _read(commit: "Commit", path: Path) -> Report:
    return decode_report(commit.read(path), f"{commit.ref}:./{Path(os.path.relpath(path)).as_posix()}")


def _moved_baseline(commit: "Commit", path: Path, own: Report | None) -> Report | None:
    """One that the branch lacks, and that has some of its cases."""
    if own is None:
        return None
    cases = {result.case for result in own.results}
    deleted = (_read(commit, each) for each in commit.deleted if each.name == path.name)
    return next((old for old in deleted if any(result.case in cases for result in old.results)), None)
