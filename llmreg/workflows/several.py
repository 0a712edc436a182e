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
from llmreg.suite.project import Key, NothingSelected, Selection
from llmreg.suite.yamlfile import load_yaml


class Part(NamedTuple):
    """One suite file's share of a command. With a `problem`, there is nothing to run."""

    path: Path
    selection: Selection = Selection()
    problem: UsageError | None = None


def named_files(configs: Sequence[Path]) -> list[Part]:
    """Each file once, in the order in which they are named."""
    parts: dict[str, Part] = {}
    for config in configs:
        try:
            paths = suite_files(config)
            if paths != [config]:
                paths = [path for path in paths if not _is_data(path)] or paths
            found = [Part(path) for path in paths]
        except UsageError as error:
            found = [Part(config, problem=error)]
        for part in found:
            parts.setdefault(suite_id(part.path), part)
    return list(parts.values())


def _is_data(path: Path) -> bool:
    """A glob also meets lists of cases. Anything else may be a suite file with a mistake, and must be reported."""
    try:
        return not looks_like_suite(path.read_bytes()) and isinstance(load_yaml(path), list)
    except (OSError, UsageError):
        return False


def with_selections(parts: list[Part], options: RunOptions) -> list[Part]:
    """A name must be known to some file. A file that has nothing selected is passed over."""
    wanted = options.selection
    if wanted == Selection():
        return parts
    selected, known, all_were_read = [], set[tuple[str, str]](), True
    for part in parts:
        try:
            if part.problem:
                raise part.problem
            rows = _known_cases(replace(options, config=part.path))
        except UsageError as error:
            selected.append(part._replace(problem=error))
            all_were_read = False
            continue
        own = wanted.matched_in(rows)
        known.update((kind, name) for kind, names in own.by_kind().items() for name in names)
        if any(wanted.covers(*key, tags) for key, tags in rows):
            selected.append(part._replace(selection=own))
        else:
            selected.append(part._replace(problem=NothingSelected("none of its cases is selected")))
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
