"""All that has changed for each broken case, since a git ref or since the baseline."""

from typing import NamedTuple

from llmreg.providers.cache_folder import cache_folder
from llmreg.providers.model import Model
from llmreg.providers.spec import ModelSpec
from llmreg.results.blame import Part
from llmreg.results.record import Report, Setup
from llmreg.runner.file_parts import FileChange, files_at
from llmreg.runner.parts import CONNECTION, Settings, SettingsChange, SuiteFile, with_values
from llmreg.runner.past_files import History, OldFiles
from llmreg.runner.past_settings import past_settings
from llmreg.runner.plan import Plan
from llmreg.suite.locate import BASELINE, LABELS, REPORTS
from llmreg.suite.project import Job
from llmreg.targets.command import CommandTarget
from llmreg.targets.python import PythonTarget


class TargetChange(NamedTuple):
    """Of one target in one suite."""

    settings: SettingsChange
    files: list[FileChange]
    swapped_model: Part | None  # an application's, by `run --model`
    not_undone: list[str]

    @property
    def parts(self) -> list[Part]:
        of_files = (part for file in self.files for part in file.parts)
        return [*filter(None, [self.swapped_model]), *self.settings.parts, *of_files]


class Changes:
    """A target that cannot be run at the ref is compared with the baseline's setup."""

    def __init__(self, plan: Plan, baseline: Report | None) -> None:
        self._plan, self._baseline = plan, baseline
        self._suite_file = SuiteFile(plan.project.path)
        self._history = History(plan.project.path.parent)
        self._found: dict[tuple[str, str, int], TargetChange] = {}

    def of(self, job: Job) -> TargetChange:
        then = None if job.old else self._setup_in_baseline(job)
        key = job.suite.name, job.target.name, id(then)
        if key not in self._found:
            self._found[key] = self._since_ref(job, job.old) if job.old else self._since_baseline(job, then)
        return self._found[key]

    def _setup_in_baseline(self, job: Job) -> Setup | None:
        setups = self._baseline.run.setups.get(job.suite.name, {}) if self._baseline else {}
        usual = setups.get(job.target.name)
        if usual is None and len(setups) == len(job.suite.targets) == 1:  # it was renamed
            (usual,) = setups.values()
        return usual and next((each for each in usual.exceptions if job.case.id in each.cases), usual)

    def _since_ref(self, job: Job, old: Job) -> TargetChange:
        files: OldFiles = {}
        lost: list[str] = []
        if _runs_from_files(job) or _runs_from_files(old):
            assert self._plan.old_side
            assert self._plan.old_side.checkout
            suite = self._plan.project.path
            stored = [
                path for kind in (BASELINE, LABELS) for path in (suite.with_name(kind), *suite.parent.glob(f"*.{kind}"))
            ]
            own = [suite, *stored, REPORTS, cache_folder()]
            files, lost = files_at(self._plan.old_side.checkout, own)
        return self._change(job, Settings(old.target.spec, old.prompt), files, lost)

    def _since_baseline(self, job: Job, then: Setup | None) -> TargetChange:
        old_side, lost = self._plan.old_side, []
        if old_side:
            lost.append(f"the target '{job.target.name}' cannot be run at the ref: {old_side.problem(job)}")
        if then is None:
            lost.append(f"no baseline holds the setup of the target '{job.target.name}'")
            return TargetChange(self._settings(job, Settings(job.target.spec, job.prompt)), [], None, lost)
        settings, lost_settings = past_settings(job, then.facts)
        files: OldFiles = {}
        if _runs_from_files(job):
            files, lost_files = self._history.files_behind(then)
        else:
            lost_files = [f"{name}, since llmreg does not run it" for name in self._history.changed(then)[0]]
        return self._change(job, settings, files, [*lost, *lost_settings, *lost_files])

    def _change(self, job: Job, old: Settings, files: OldFiles, lost: list[str]) -> TargetChange:
        if problem := self._why_model_cannot_be_called(old.spec, job.target.spec):
            lost = [*lost, f"the model, since {problem}"]
            todays = {key: getattr(job.target.spec, key) for key in (*CONNECTION, "price")}
            old = Settings(with_values(old.spec, **todays), old.prompt)
        changed = (FileChange(path, content) for path, content in sorted(files.items()))
        model, swap = self._plan.options.model, None
        if model and _runs_from_files(job) and "model" in job.target.setup:
            swap = Part("model", "--model", None, "", model)
        return TargetChange(self._settings(job, old), [file for file in changed if file.parts], swap, lost)

    def _why_model_cannot_be_called(self, old: object, new: object) -> str:
        """The other edits can then still be tried, on today's model."""
        if not (isinstance(old, ModelSpec) and isinstance(new, ModelSpec)) or old.model == new.model:
            return ""
        model = Model(old)
        if variable := model.missing_key():
            return f"{model.name} needs {variable}, which is not set"
        if self._plan.options.max_cost is not None and not model.has_price:
            return f"{model.name} has no known price, and --max-cost could not be kept"
        return ""

    def _settings(self, job: Job, old: Settings) -> SettingsChange:
        return SettingsChange(old, job, self._suite_file)


def _runs_from_files(job: Job) -> bool:
    return isinstance(job.target, PythonTarget | CommandTarget)
