"""Which suite files a command works on, and what it selects in each."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from llmreg.baseline.source import find_baseline, load_reference
from llmreg.core.errors import UsageError
from llmreg.runner.options import RunOptions
from llmreg.runner.plan import project_for
from llmreg.suite.locate import looks_like_suite, suite_files, suite_id
from llmreg.suite.selection import Key, NothingSelected, Selection
from llmreg.suite.yamlfile import load_yaml


class NamedFile(NamedTuple):
    """A suite file, and what a command selects in it. With a `problem`, there is nothing to run."""

    path: Path
    selection: Selection = Selection()
    problem: UsageError | None = None


def named_files(configs: Sequence[Path]) -> list[NamedFile]:
    """Each file once, in the order in which they are named."""
    files: dict[str, NamedFile] = {}
    for config in configs:
        try:
            paths = suite_files(config)
            if paths != [config]:
                paths = [path for path in paths if not _is_data(path)] or paths
            found = [NamedFile(path) for path in paths]
        except UsageError as error:
            found = [NamedFile(config, problem=error)]
        for file in found:
            files.setdefault(suite_id(file.path), file)
    return list(files.values())


def _is_data(path: Path) -> bool:
    """A glob also meets lists of cases. Anything else may be a suite file with a mistake, and must be reported."""
    try:
        return not looks_like_suite(path.read_bytes()) and isinstance(load_yaml(path), list)
    except (OSError, UsageError):
        return False


def with_selections(files: list[NamedFile], options: RunOptions) -> list[NamedFile]:
    """A name must be known to some file. A file that has nothing selected is passed over."""
    wanted = options.selection
    if wanted == Selection():
        return files
    selected, known, all_were_read = [], set[tuple[str, str]](), True
    for file in files:
        try:
            if file.problem:
                raise file.problem
            rows = _known_cases(replace(options, config=file.path))
        except UsageError as error:
            selected.append(file._replace(problem=error))
            all_were_read = False
            continue
        own = wanted.matched_in(rows)
        known.update((kind, name) for kind, names in own.by_kind().items() for name in names)
        if any(wanted.covers(*key, tags) for key, tags in rows):
            selected.append(file._replace(selection=own))
        else:
            selected.append(file._replace(problem=NothingSelected("none of its cases is selected")))
    for kind, names in wanted.by_kind().items():
        for name in names:
            if all_were_read and (kind, name) not in known:
                raise UsageError(f"none of the suite files has the {kind} '{name}'", "Check its spelling.")
    return selected


def _known_cases(options: RunOptions) -> list[tuple[Key, tuple[str, ...]]]:
    """Those of the baseline too, so that taking a tag off every case cannot take a file out of the gate."""
    project = project_for(options)
    rows = [(job.key, job.case.tags) for job in project.jobs()]
    if options.models:
        return rows
    reference = load_reference(find_baseline(project.path, None, options.baseline_ref or options.against), project)
    for baseline in filter(None, (reference.own, reference.committed)):
        rows += [(result.key, result.tags) for result in baseline.results]
    if reference.terms_at_ref:
        for name, suite in reference.terms_at_ref.suites.items():
            rows += [((name, case, ""), tuple(terms.tags)) for case, terms in suite.cases.items()]
    return rows
