"""Reading and validating a suite file."""

import functools
from datetime import date
from pathlib import Path
from typing import Any

from llmreg.checks.base import Resources
from llmreg.core.convert import as_list, changed, convert, mistyped, place, struct_fields
from llmreg.core.errors import UsageError, unknown
from llmreg.core.secrets import redact
from llmreg.providers.catalogue import provider_of, retirement_notice
from llmreg.providers.embedding import embedder
from llmreg.providers.model import Model, ModelSpec
from llmreg.suite.cases import CaseReader
from llmreg.suite.checklist import bind_to_case, read_checks
from llmreg.suite.folder import SuiteFolder
from llmreg.suite.known_names import require_known_fields_in_options, require_known_names, require_one_spelling_of_tags
from llmreg.suite.mapping import as_loaded
from llmreg.suite.matrix import expand
from llmreg.suite.project import Project, Suite
from llmreg.suite.self_judging import self_judging_notes
from llmreg.suite.sendable import require_sendable
from llmreg.suite.spec import FileSpec, Scoring, SuiteSpec
from llmreg.suite.yamlfile import load_yaml
from llmreg.targets import KINDS
from llmreg.targets.base import Target
from llmreg.targets.model import ModelTarget
from llmreg.targets.prompt import Prompt, PromptMessage
from llmreg.targets.variables import dotenv_secrets


def read_spec(path: Path, mapping: Any = None) -> tuple[FileSpec, Any]:
    """The file's own keys, validated, and the mapping that knows their lines. No other file is opened."""
    written = load_yaml(path) if mapping is None else as_loaded(mapping)
    if isinstance(written, dict):
        # Keys that start with x- exist only to hold anchors.
        written = changed(written, {}, without=tuple(key for key in written if key.startswith("x-")))
    return convert(written, FileSpec, f"{path}:1" if mapping is None else str(path), "the suite file"), written


def load_project(
    path: Path,
    model: str | None = None,
    only_suite: str | None = None,
    folder: SuiteFolder | None = None,
    mapping: Any = None,
) -> Project:
    """`model` replaces the model of every model target. `only_suite` reads that suite's own checks and no cases.

    A `mapping` is read in place of the file.
    """
    if model == "":  # as from a variable that is not set: the suite's own model must not pass in its place
        raise UsageError("--model needs a model's name, and is empty", "Name one, or drop the flag.")
    redact.learn(dotenv_secrets([path.parent, Path()]))  # an application may load these for itself
    spec, written = read_spec(path, mapping)
    folder = folder or SuiteFolder(path.parent)
    suites = {}
    targets = {
        name: _read_targets(name, each, folder, place(written["targets"], name, str(path)), model)
        for name, each in spec.targets.items()
    }
    if model and not any("model" in target.setup for group in targets.values() for target in group):
        raise UsageError(
            "--model needs a model target, or an application whose model calls llmreg can see",
            "Add a target with 'model:', or set 'capture: true' on a Python or command target.",
            str(path),
        )
    if only_suite and only_suite not in spec.suites:
        raise unknown("suite", only_suite, spec.suites, str(path))
    for name in [only_suite] if only_suite else spec.suites:
        where = place(written["suites"], name, str(path))
        try:
            if name == "all":
                raise UsageError("a suite cannot be named 'all'", "--suite all selects every suite; rename this one.")
            suites[name] = _SuiteReader(name, spec, written, folder, where).read(targets, with_cases=not only_suite)
        except UsageError as error:
            raise error.at(where) from None
    if not suites:
        raise UsageError("the file has no suites", "Add one under 'suites:'.", str(path))
    if not only_suite:
        require_one_spelling_of_tags(list(suites.values()))
        require_known_names(spec.thresholds, written.get("thresholds"), list(suites.values()))
    return Project(path, folder, suites, spec.policy, spec.cache_days)


def _read_targets(name: str, written: Any, folder: SuiteFolder, where: str, model: str | None) -> list[Target]:
    if not isinstance(written, dict):
        raise mistyped(name, "a mapping such as {model: openai/gpt-5.4-mini}", written, where)
    try:
        return [read_target(label, each, folder, where, model) for label, each in expand(name, written, where).items()]
    except UsageError as error:
        raise error.at(where) from None


def read_target(
    name: str, written: dict[str, Any], folder: SuiteFolder, where: str, model: str | None = None
) -> Target:
    kinds = [key for key in written if key in KINDS]
    if len(kinds) != 1:
        valid = {key for kind in KINDS.values() for key in struct_fields(kind.Spec)} | {"prompt"}
        for key in written.keys() - valid:
            raise unknown("key", key, sorted(valid), place(written, key, where))
        raise UsageError(
            f"the target '{name}' needs exactly one of {', '.join(KINDS)}",
            "That key says what is tested, as in 'model: openai/gpt-5.4-mini' or 'python: app.py:answer'.",
        )
    included: dict[str, Any] = {
        key: folder.include(written[key], key == "tools") for key in ("system", "tools") if key in written
    }
    prompt = read_prompt(written.get("prompt"), folder, place(written, "prompt", where))
    written = changed(written, included, without=("prompt",))
    if model and kinds == ["model"] and model != written["model"]:
        # Another provider's model must not be sent to this one's endpoint, with this one's key.
        same_provider = provider_of(str(written["model"])) == provider_of(model)
        written = changed(
            written, {"model": model}, ("price",) if same_provider else ("price", "api_base", "api_key_env")
        )
    target = KINDS[kinds[0]](name, convert(written, KINDS[kinds[0]].Spec, where, name), folder)
    target.prompt = prompt if prompt.messages else None
    if model:
        target.swap_model(model)
    _ = target.setup  # working it out opens its files, so a missing one is found now
    return target


def read_model(written: Any, where: str, key: str) -> Model:
    return Model(convert(written if isinstance(written, dict) else {"model": written}, ModelSpec, where, key))


def read_prompt(written: Any, folder: SuiteFolder, where: str) -> Prompt:
    try:
        if isinstance(written, list):
            for message in written:
                if isinstance(message, dict) and "content" in message:
                    message["content"] = folder.include(message["content"])
            return Prompt(convert(written, list[PromptMessage], where, "prompt"))
        return Prompt(None if written is None else convert(folder.include(written), str, where, "prompt"))
    except UsageError as error:
        raise error.at(where) from None


class _SuiteReader:
    def __init__(self, name: str, file: FileSpec, written: Any, folder: SuiteFolder, where: str) -> None:
        self._name = name
        self._file = file
        self._folder = folder
        self._where = where
        self._spec: SuiteSpec = file.suites[name]
        self._top = written
        self._written = written["suites"][name]

    def _at(self, key: str) -> str:
        return place(self._written, key, place(self._top, key, self._where))

    def _models(self, key: str) -> list[Model]:
        """A suite's own, or else the file's."""
        listed = self._written.get(key, self._top.get(key))
        items = as_list(listed)
        return [read_model(item, place(listed, index, self._at(key)), key) for index, item in enumerate(items)]

    def read(self, defined: dict[str, list[Target]], with_cases: bool) -> Suite:
        spec = self._spec
        judges = self._models("judges")
        if len({(judge.lane, str(judge.spec.params)) for judge in judges}) < len(judges):
            raise UsageError("a judge is listed twice, so its vote would count twice", "Keep one.", self._at("judges"))
        embeddings = functools.cache(lambda: embedder(next(iter(self._models("embeddings")), None)))
        resources = Resources(self._folder, judges, embeddings)
        scoring = Scoring(reference=spec.reference, weights=spec.weights, margin=spec.margin)
        simulator = next(iter(self._models("simulator")), None)
        shared = read_checks(spec.checks, resources, self._at("checks"))
        suite = Suite(
            name=self._name,
            targets=self._targets(defined),
            prompt=read_prompt(spec.prompt, self._folder, self._at("prompt")),
            repeats=spec.repeats,
            resources=resources,
            scoring=scoring,
            shared_checks=shared,
        )
        if not with_cases:
            return suite
        self._add_cases(suite, simulator)
        suite.graders = list(dict.fromkeys(each for check in suite.all_checks for each in check.needs.endpoints))
        suite.notes += _retirement_notices(suite)
        may_judge_itself = spec.allow_self_judging or self._file.allow_self_judging
        suite.notes += self_judging_notes(suite, may_judge_itself, self._at("judges"))
        self._require_known_names(suite)
        return suite

    def _add_cases(self, suite: Suite, simulator: Model | None) -> None:
        reader = CaseReader(self._spec, self._folder, suite.resources, self._at("cases"))
        for case, own in reader.read():
            try:
                suite.cases.append((case, bind_to_case(suite.shared_checks, own, case)))
                require_sendable(suite, case)
            except UsageError as error:
                error.cause += f" (case '{case.id}'" + (f", {case.where})" if error.where else ")")
                raise error.at(case.where) from None
            if case.persona:
                suite.simulator = simulator
                if not simulator and any(target.converses for target in suite.targets):
                    raise UsageError(
                        "a persona needs a model to play it", "Add 'simulator: MODEL' to the suite.", case.where
                    )
        suite.notes += reader.notes

    def _targets(self, defined: dict[str, list[Target]]) -> list[Target]:
        choices = {target.name: [target] for group in defined.values() for target in group} | defined
        if not self._spec.target and len(defined) != 1:
            raise UsageError(f"the suite '{self._name}' has no 'target'", f"Add one of: {', '.join(defined)}.")
        names = self._spec.target or list(defined)
        for name in names:
            if name not in choices:
                raise unknown("target", name, choices, self._at("target"))
        return list(dict.fromkeys(target for name in names for target in choices[name]))

    def _require_known_names(self, suite: Suite) -> None:
        require_known_names(self._spec.thresholds, self._written.get("thresholds"), [suite])
        require_known_fields_in_options(suite.all_checks, self._at("checks"))
        if suite.scoring.reference not in (None, *(target.name for target in suite.targets)):
            raise unknown("target", suite.scoring.reference, (t.name for t in suite.targets), self._at("reference"))
        if weights := suite.scoring.weights:
            names = {check.name for check in suite.all_checks}
            for name in weights.keys() - names:
                raise unknown("check", name, sorted(names), self._at("weights"))


def _retirement_notices(suite: Suite) -> list[str]:
    models = [target.model for target in suite.targets if isinstance(target, ModelTarget)]
    endpoints = (*models, *suite.graders, *filter(None, [suite.simulator]))
    return [notice for endpoint in endpoints if (notice := retirement_notice(endpoint.name, date.today()))]
