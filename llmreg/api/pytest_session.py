"""The hooks of a pytest run that was given `--llmreg`."""

import os
import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from llmreg.api.pytest_items import MARK, VERDICT_PROPERTY, CaseItem, GateItem, SuiteFile, SuiteRun
from llmreg.runner.options import RunOptions

_SHARED_FOLDER = "llmreg_shared_folder"  # a key of what xdist tells its workers
# Marks that make a test behave differently, besides those that are registered with arguments.
_ACTING_MARKS = {"skip", "skipif", "xfail", "xdist_group", "asyncio", "anyio", "forked"}


class SuitesPlugin:
    def __init__(self, config: pytest.Config, flags: dict[str, Any]) -> None:
        self._config, self._folder = config, config.invocation_params.dir
        self._runs: dict[Path, SuiteRun] = {}
        self._files: dict[SuiteRun, SuiteFile] = {}
        self._verdicts: dict[str, str] = {}
        self._shared_folder = getattr(config, "workerinput", {}).get(_SHARED_FOLDER)
        if "max_cost" in flags:
            flags["max_cost"] = _dollars(flags["max_cost"])
        for number, name in enumerate(config.getoption("--llmreg")):
            if not (path := self._absolute(name)).is_file():
                raise pytest.UsageError(f"--llmreg: there is no file {name}")
            shared = Path(self._shared_folder, str(number)) if self._shared_folder else None
            self._runs.setdefault(path, SuiteRun(RunOptions(config=name, **flags), self._folder, shared))
        config.addinivalue_line("markers", f"{MARK}: a case or the gate of an llmreg suite")

    def _absolute(self, name: str) -> Path:
        return Path(os.path.abspath(self._folder / name))

    def _named_paths(self) -> set[Path]:
        return {self._absolute(argument.partition("::")[0]) for argument in self._config.args}

    def _wanted(self) -> dict[Path, SuiteRun]:
        """Whoever names single tests and nothing else, as an editor does, wants no suite file but theirs."""
        arguments = self._config.args
        if arguments and all("::" in argument for argument in arguments):
            return {path: run for path, run in self._runs.items() if path in self._named_paths()}
        return self._runs

    def _file(self, path: Path, parent: pytest.Collector) -> SuiteFile:
        run = self._runs[path]
        # pytest would leave the path out of the id of a file that is outside its root folder.
        nodeid = Path(os.path.relpath(path, self._config.rootpath)).as_posix()
        self._files[run] = SuiteFile.from_parent(parent, path=path, nodeid=nodeid, run=run)
        return self._files[run]

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        if not self._shared_folder:
            folder = tempfile.TemporaryDirectory(prefix="llmreg-pytest-")
            self._config.add_cleanup(folder.cleanup)
            self._shared_folder = folder.name
        node.workerinput[_SHARED_FOLDER] = self._shared_folder

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> SuiteFile | None:
        return self._file(file_path, parent) if file_path in self._runs else None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        # These lie outside `testpaths` or the named folders, or in one that pytest does not enter.
        collected = {item.run for item in items if isinstance(item, CaseItem | GateItem)}
        wanted = self._wanted()
        for path, run in wanted.items():
            if run not in collected and not run.is_invalid:
                items += session.genitems(self._file(path, session))
        gates = {item.run: item for item in items if isinstance(item, GateItem)}
        yield
        # A tag such as `skip` serves to select cases, and must not do what the mark of that name does.
        signatures = (line.partition(":")[0] for line in self._config.getini("markers"))
        acting = _ACTING_MARKS | {signature.partition("(")[0] for signature in signatures if "(" in signature}
        for item in items:
            if isinstance(item, CaseItem):
                item.drop_tags(acting)
        kept = {item.run for item in items if isinstance(item, GateItem)}
        for run in wanted.values():
            if run not in kept and not run.is_invalid:
                items.append(gates.get(run) or self._files[run].gate())

    @pytest.hookimpl(tryfirst=True)
    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        """A gate is put back, so it must not be counted."""
        if isinstance(items, list):
            items[:] = [item for item in items if not isinstance(item, GateItem)]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for name, text in report.user_properties:
            if name == VERDICT_PROPERTY:
                self._verdicts[report.location[0]] = str(text)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        lines = [f"{file}: {text}" for file, text in self._verdicts.items()]
        left_out = self._runs.keys() - self._wanted().keys()
        lines += [
            f"{os.path.relpath(path, self._folder)}: not run, as only other tests were named" for path in left_out
        ]
        if lines:
            terminalreporter.section("llmreg")
            terminalreporter.line("\n".join(lines))


def _dollars(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise pytest.UsageError(f"--llmreg-max-cost must be a number of dollars, but is '{text}'.") from None
