"""A suite file as pytest sees it: an item for each case on each target, and one for the gate."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pytest
from msgspec.structs import replace

from llmreg.api.pytest_run import Ruling, as_the_command, rule, rule_once
from llmreg.core.errors import UsageError
from llmreg.core.secrets import redact
from llmreg.core.text import printable
from llmreg.runner.options import RunOptions
from llmreg.suite.load import load_project
from llmreg.suite.project import Job
from llmreg.suite.selection import Key, Selection

MARK = "llmreg"
VERDICT_PROPERTY = "llmreg"
_NO_CASE = "No case is selected, so there is no verdict."


class SuiteRun:
    """One for each suite file, however often pytest collects that file."""

    def __init__(self, options: RunOptions, folder: Path, shared: Path | None) -> None:
        self._options, self.folder, self._shared = options, folder, shared
        self._tags: dict[Key, tuple[str, ...]] = {}
        self._ruling: Ruling | None = None
        self.is_invalid = False

    def load(self) -> list[Job]:
        try:
            with as_the_command(self.folder):
                jobs = list(load_project(Path(str(self._options.config)), self._options.model).jobs())
        except UsageError as error:
            self.is_invalid = True
            raise pytest.Collector.CollectError(printable(redact(str(error)))) from None
        self._tags = {job.key: job.case.tags for job in jobs}
        return jobs

    def selection(self, session: pytest.Session) -> Selection | None:
        """None if the user's filters leave no case. A gate that is asked for alone stands for every case."""
        items = [item for item in session.items if isinstance(item, CaseItem) and item.run is self]
        option = session.config.option
        if not (items or option.keyword or option.markexpr or option.deselect):
            return Selection()
        keys = frozenset(item.key for item in items if not item.get_closest_marker("skip"))
        if not keys:
            return None
        if keys == self._tags.keys():
            return Selection()
        # As --tag, where that is the same, so that the gate also misses a case that had the tag and is gone.
        named = option.markexpr.split(" or ")
        tags = sorted({tag for tags in self._tags.values() for tag in tags if _mark_name(tag) in named})
        if keys == {key for key, own in self._tags.items() if any(tag in tags for tag in own)}:
            return Selection(tags=tags)
        return Selection(keys=keys)

    def ruling(self, session: pytest.Session) -> Ruling:
        if self._ruling is None:
            self._ruling = self._rule(self.selection(session))
        return self._ruling

    def _rule(self, selection: Selection | None) -> Ruling:
        if selection is None:
            return Ruling(False, _NO_CASE, ["Select a case, or leave out --llmreg to run only the other tests."])
        options = replace(self._options, selection=selection)
        return rule_once(options, self.folder, self._shared) if self._shared else rule(options, self.folder)


class SuiteFile(pytest.File):
    def __init__(self, *, run: SuiteRun, **node: Any) -> None:
        super().__init__(**node)
        self.run = run
        self.add_marker(MARK)
        self.extra_keyword_matches.add(self.nodeid)  # so that -k can tell files of one name apart

    def collect(self) -> Iterator[pytest.Item]:
        jobs = self.run.load()
        for name in sorted({_mark_name(tag) for job in jobs for tag in job.case.tags}):
            self.config.addinivalue_line("markers", f"{name}: a tag of llmreg cases")
        for job in jobs:
            suite, case, target = map(_escaped, job.key)
            name = f"{suite.replace('/', '%2F')}/{case}[{target}]"
            # Given as text, since pytest would not otherwise match the brackets with an id that --last-failed stored.
            yield CaseItem.from_parent(self, name=name, nodeid=f"{self.nodeid}::{name}", run=self.run, job=job)
        yield self.gate()

    def gate(self) -> "GateItem":
        return GateItem.from_parent(self, name="gate", run=self.run)


class SuiteItem(pytest.Item):
    def __init__(self, *, run: SuiteRun, **node: Any) -> None:
        super().__init__(**node)
        self.run = run

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        """pytest takes the message of its summary and of JUnit from its own form of a failure."""
        if isinstance(excinfo.value, pytest.fail.Exception):
            return excinfo.getrepr(style="value", chain=False)
        return super().repr_failure(excinfo, style)


class CaseItem(SuiteItem):
    def __init__(self, *, job: Job, **node: Any) -> None:
        super().__init__(**node)
        self.key, self._file, self._line = job.key, job.case.file, job.case.line
        for tag in job.case.tags:
            self.add_marker(_mark_name(tag))
        self._tag_marks = list(self.own_markers)

    def drop_tags(self, names: set[str]) -> None:
        own = [mark for mark in self._tag_marks if mark.name in names]
        self.own_markers[:] = [mark for mark in self.own_markers if not any(mark is each for each in own)]

    def runtest(self) -> None:
        standing = self.run.ruling(self.session).cases.get(self.key)
        if standing is None:
            pytest.skip("llmreg has no result for this case; the gate says why")
        text = printable(standing.explanation)
        if standing.is_held:
            pytest.fail(f"{text}\n{printable(self._file)}:{self._line}", pytrace=False)
        if standing.state == "accepted":
            pytest.xfail(text)
        if standing.state == "unchecked":
            pytest.skip(text)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.run.folder / self._file, max(self._line - 1, 0), self.name  # pytest counts lines from 0


class GateItem(SuiteItem):
    def runtest(self) -> None:
        runs = {item.run for item in self.session.items if isinstance(item, GateItem)}
        selected = {run for run in runs if run.selection(self.session) is not None}
        if selected and self.run not in selected:  # the user is after the cases of another file
            self.user_properties.append((VERDICT_PROPERTY, _NO_CASE))
            pytest.skip(_NO_CASE)
        ruling = self.run.ruling(self.session)
        text = printable("\n".join([ruling.headline, *ruling.details]))
        self.user_properties.append((VERDICT_PROPERTY, text))
        if not ruling.passed:
            pytest.fail(text, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


def _escaped(name: str) -> str:
    """As in a URL, for what pytest would take as the structure of a node id, and what cannot be typed."""
    name = re.sub(r"[%\[\]]|::+|^:", lambda match: quote(match[0]), name)
    return "".join(letter if letter.isprintable() else quote(letter, errors="replace") for letter in name)


def _mark_name(tag: str) -> str:
    """One that pytest can register, and that `-m` can name."""
    name = re.sub(r"[^\w.+/-]", "_", tag)
    return f"tag{name}" if name.startswith("_") else name
