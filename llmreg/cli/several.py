"""Carrying out a command for each suite file that is named, and ending with the worst verdict."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, NoReturn

from click.exceptions import Exit
from msgspec.structs import replace

from llmreg.cli.errors import explain
from llmreg.core.errors import UsageError
from llmreg.core.files import write_atomic
from llmreg.core.secrets import redact
from llmreg.render import github, terminal
from llmreg.render.blocks import Heading
from llmreg.render.markdown import to_markdown
from llmreg.render.overview import EXIT_CODES, Ending, Status, overview_blocks, overview_page, worst_of
from llmreg.render.progress import ConsoleObserver
from llmreg.results.latest import own_report
from llmreg.runner.options import RunOptions
from llmreg.suite.locate import CURRENT, REPORTS
from llmreg.suite.selection import NothingSelected
from llmreg.workflows.outcome import COMMENT_BYTES, Outcome
from llmreg.workflows.several import NamedFile, named_files, with_selections


class Done(NamedTuple):
    """How the work on one file ended."""

    status: Status
    remark: str
    outcome: Outcome | None = None

    @classmethod
    def of(cls, outcome: Outcome) -> "Done":
        return cls(outcome.verdict, outcome.headline, outcome)


Work = Callable[[RunOptions, ConsoleObserver], Done]


def files_named(configs: Sequence[Path] | None, options: RunOptions) -> list[NamedFile]:
    """Empty unless there are several. A single file goes into `options`."""
    files = named_files(configs or [])
    if len(files) > 1:
        if options.baseline:
            raise UsageError("--baseline names one file's baseline", "Drop it: each suite file has its own.")
        return files
    for file in files:
        if file.problem:
            raise file.problem
        options.config = file.path
    return []


class Batch:
    """Works through the files in turn. One that goes wrong is reported, and the rest go on."""

    def __init__(self, files: list[NamedFile], options: RunOptions, work: Work, is_quiet: bool = False) -> None:
        self.done: dict[str, Done] = {}
        self._is_quiet = is_quiet
        observer = ConsoleObserver()
        for file in with_selections(files, options):
            name = file.path.as_posix()
            own = replace(options, config=file.path, selection=file.selection, is_alone=False)
            if options.max_cost and observer.spent:
                own.max_cost = max(0, options.max_cost - observer.spent)
            try:
                if not (is_quiet or isinstance(file.problem, NothingSelected)):
                    terminal.show([Heading(f"==> {name}")])
                if file.problem:
                    raise file.problem
                self.done[name] = work(own, observer)
            except NothingSelected as reason:
                self.done[name] = Done("skipped", f"{reason.cause.capitalize()}.")
            except Exception as error:
                status: Status = "error" if explain(error) == EXIT_CODES["error"] else "bug"
                self.done[name] = Done(status, redact(str(error)))
        self.endings = [Ending(name, each.status, each.remark) for name, each in self.done.items()]
        self._outcomes = {name: each.outcome for name, each in self.done.items() if each.outcome is not None}
        if worst_of(self.endings) == "skipped":
            raise UsageError("no case is selected in any of the suite files", "Drop one of the flags that select.")

    def write_markdown(self) -> None:
        """All the files in one comment, in which each has the same room."""
        pages = [to_markdown(overview_blocks(self.endings), COMMENT_BYTES // 2)]
        room = (COMMENT_BYTES - len(pages[0].encode())) // max(1, len(self._outcomes))
        pages += [to_markdown([Heading(name), *outcome.blocks()], room) for name, outcome in self._outcomes.items()]
        write_atomic(CURRENT.with_suffix(".md"), "\n".join(pages))

    def write_index(self) -> None:
        pages = {name: own_report(Path(name)).with_suffix(".html").relative_to(REPORTS) for name in self._outcomes}
        path = CURRENT.with_suffix(".html")
        write_atomic(path, overview_page(self.endings, {name: page.as_posix() for name, page in pages.items()}))
        terminal.write(f"Wrote {path}")

    def publish(self, junit: Path | None) -> None:
        if junit:
            self._write_junit(junit)
        if github.in_actions():
            errors = [f"{each.file}: {each.remark}" for each in self.endings if each.status in ("error", "bug")]
            run_ids = [outcome.report.run.id for outcome in self._outcomes.values()]
            github.publish_overview(overview_blocks(self.endings), run_ids, errors)
            for index, (name, outcome) in enumerate(self._outcomes.items()):
                github.publish(outcome.report, outcome.diff, outcome.blocks(200), name, len(self._outcomes) - index)

    def _write_junit(self, path: Path) -> None:
        from llmreg.render.junit import joined_junit

        runs = {name: (outcome.report, outcome.diff) for name, outcome in self._outcomes.items()}
        files = (
            (each.file, runs.get(each.file), "error" if EXIT_CODES[each.status] else "skipped", each.remark)
            for each in self.endings
        )
        write_atomic(path, joined_junit(files))

    def end(self, report_only: bool = False) -> NoReturn:
        if not self._is_quiet:
            terminal.show(overview_blocks(self.endings))
        worst = worst_of(self.endings)
        raise Exit(0 if report_only and worst in ("fail", "inconclusive") else EXIT_CODES[worst])
