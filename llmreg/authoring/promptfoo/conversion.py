"""A whole config as the data of a suite file, with a list of what could not be carried over."""

import contextlib
import functools
from pathlib import Path
from typing import Any

from llmreg.authoring.promptfoo.assertions import AssertionConverter, Converted, Setting, group, standalone, todo
from llmreg.authoring.promptfoo.cases import Test, TestReader, Written
from llmreg.authoring.promptfoo.equivalents import Check
from llmreg.authoring.promptfoo.keys import learn_keys, redacted
from llmreg.authoring.promptfoo.names import renamed_variables, slug, unused
from llmreg.authoring.promptfoo.nunjucks import escaped, in_texts, js_text, rendered, translated, variables_in
from llmreg.authoring.promptfoo.prompts import PromptWriter, Sent, read_prompts
from llmreg.authoring.promptfoo.providers import ProviderReader
from llmreg.authoring.promptfoo.python_code import PythonCode
from llmreg.authoring.promptfoo.source import Gap, NotCarried, Source, mapping_at
from llmreg.checks import KINDS
from llmreg.checks.grading import CAP_CHECK
from llmreg.core.case import EXPECTATION_FIELDS
from llmreg.core.convert import as_list, place, plain
from llmreg.core.errors import UsageError
from llmreg.core.secret_rules import Naming, naming
from llmreg.core.templates import is_template, render
from llmreg.core.text import to_json

_READ = ("prompts", "providers", "targets", "tests", "scenarios", "defaultTest", "env")
_RUN_OPTIONS = ("evaluateOptions", "commandLineOptions")
# These say where results go or how fast they come, or hold parts that others refer to.
_DECIDE_NO_RESULT = ("description", "outputPath", "sharing", "writeLatestResults", "tags", "metadata", "$schema")
_HOLD_PARTS = ("assertionTemplates", "definitions")
_HARMLESS_RUN_OPTIONS = ("showProgressBar", "cache", "delay", "verbose", "share", "table", "write", "progressBar")
_USUAL_GRADERS = {"judges": "openai:gpt-6-sol", "embeddings": "openai:embedding:text-embedding-3-large"}
_SET_FOR_APPLICATIONS = ("prompt", "messages", "session", *EXPECTATION_FIELDS)


class Conversion:
    def __init__(self, path: Path, folder: Path, usual_judge: str | None) -> None:
        """`folder` is where the suite will be. `usual_judge` grades where the config names no model for that."""
        self._source = source = Source(path)
        self._code = PythonCode(source, folder)
        self._providers = ProviderReader(source, self._code)
        self._usual_judge = usual_judge
        self._graders: dict[str, Any] = {}
        self._grader_sources: dict[str, Any] = {}
        self._gaps: list[Gap] = []  # those that concern every case
        self.notes: list[str] = []
        reader = TestReader(source)
        self._tests, self._defaults = reader.read(), reader.default_assertions
        self._gaps += reader.gaps
        self.targets = self._providers.targets()
        if not (self.targets or self._providers.gaps):
            raise UsageError("the config has no providers", "Add one under 'providers:'.", source.where)
        self._prompts = self._convert_prompts()
        learn_keys([self._prompts, [[test.variables, test.assertions] for test in self._tests]])
        self._assertions = AssertionConverter(source, self._code, self._use_grader, self._answers_are_parsed())
        self.data = self._suite_file()
        numbers = {
            name for test in self._tests for name, value in test.variables.items() if type(value) in (int, float)
        }
        self.python_files = self._code.files(self._renamed, sorted(numbers), to_json(self.data))
        self._remove_keys()
        self.notes += self._providers.notes

    @property
    def gaps(self) -> list[Gap]:
        of_tests = (gap for test in self._tests for gap in test.gaps)
        return list(dict.fromkeys([*self._gaps, *self._providers.gaps, *of_tests, *self._assertions.gaps]))

    @property
    def carried_assertions(self) -> list[bool]:
        return list(self._assertions.carried.values())

    def _convert_prompts(self) -> dict[str, Sent]:
        prompts = read_prompts(self._source, self._gaps)
        reserved = ["id", *(["input"] if any(prompt.builds_a_chat for prompt in prompts) else [])]
        if any("model" not in target for target in self.targets.values()):
            reserved += _SET_FOR_APPLICATIONS
        self._renamed = renamed_variables({name for test in self._tests for name in test.variables}, reserved)
        self.notes += (f"The variable '{old}' is now '{new}'." for old, new in self._renamed.items())
        for test in self._tests:
            test.fields = {self._renamed.get(name, name): value for name, value in test.variables.items()}
        writer = PromptWriter(self._tests, self._renamed, any("model" in each for each in self.targets.values()))
        converted = {}
        for prompt in prompts:
            try:
                converted[prompt.name] = writer.convert(prompt)
            except NotCarried as error:
                self._gaps.append(Gap(prompt.where, f"the prompt '{prompt.name}', which has {error}"))
        if not (prompts or self._gaps):
            raise UsageError("the config's prompts are empty", where=self._source.where)
        self.notes += writer.notes
        return converted

    def _answers_are_parsed(self) -> bool:
        """promptfoo hands an assertion the parsed answer where the model was given a schema."""
        formats = [target.get("params", {}).get("response_format") for target in self.targets.values()]
        return bool(formats) and all(isinstance(each, dict) and each.get("type") == "json_schema" for each in formats)

    def _use_grader(self, key: str, provider: Any, where: str) -> None:
        if key in self._graders:
            if self._grader_sources[key] != provider:
                raise NotCarried("an assertion with a grader of its own, since a suite's checks share theirs")
            return
        if key == "judges" and not provider and self._usual_judge:
            model: Any = {"model": self._usual_judge}
        else:
            model = self._providers.grader(provider or _USUAL_GRADERS[key], where)
        model = model if len(model) > 1 else model["model"]
        self._graders[key], self._grader_sources[key] = [model] if key == "judges" else model, provider
        if key == "judges":
            self._graders["allow_self_judging"] = True
            self.notes.append("Judges get your rubrics in llmreg's own words round them, so close calls may differ.")

    def _suite_file(self) -> dict[str, Any]:
        run_options = self._run_options()
        shared, for_each_case = self._split_default_assertions()
        cases: dict[str, dict[str, Any]] = {}
        for test in self._tests:
            case = self._case(test, for_each_case, shared)
            name = unused(slug(test.description or self._telling_values(test)) or "test", cases)
            cases[name] = {"id": name} | case
        targets = self._targets_with_prompts(run_options.get("maxConcurrency"))
        shared += (escaped(todo(gap)) for gap in dict.fromkeys([*self._gaps, *self._providers.gaps]))
        if not shared and (unchecked := sum("checks" not in case for case in cases.values())):
            self.notes.append(f"Tests with no assertion are 'unchecked' here, and never pass: {unchecked} of them.")
        prompt = next(iter(self._prompts.values())) if len(self._prompts) == 1 else None
        suite = {"target": list(targets), "prompt": prompt, "repeats": run_options.get("repeat"), "checks": shared}
        suite = {key: value for key, value in suite.items() if value} | {"cases": list(cases.values())}
        return {"targets": targets, **self._graders, "suites": {"main": suite}}

    def _telling_values(self, test: Test) -> str:
        """Those of its variables that set it apart from other tests, for a name."""
        own = (value for name, value in test.variables.items() if name not in self._same_in_all)
        return " ".join(js_text(value) for value in own if not isinstance(value, dict | list))

    @functools.cached_property
    def _same_in_all(self) -> set[str]:
        first, *others = (test.variables for test in self._tests)
        return {name for name in first if others and all(other.get(name) == first[name] for other in others)}

    def _run_options(self) -> dict[str, Any]:
        config, where, options = self._source.config, self._source.where, {}
        known = (*_READ, *_RUN_OPTIONS, *_DECIDE_NO_RESULT, *_HOLD_PARTS, *self._source.referred_to)
        for key in config:
            if key not in known and not key.startswith("x-"):
                self._gaps.append(Gap(place(config, key, where), f"the key '{key}'"))
        for section in (mapping_at(config, name, where) for name in _RUN_OPTIONS):
            for key, value in section.items():
                if key in ("repeat", "maxConcurrency"):
                    options[key] = plain(value)
                elif key not in _HARMLESS_RUN_OPTIONS:
                    self._gaps.append(Gap(place(section, key, where), f"the option '{key}'"))
        for name in (variables := mapping_at(config, "env", where)):
            at = place(variables, name, where)
            if naming(name) is Naming.SECRET:
                self.notes.append(f"{at}: the key was not copied. Put it in .env as {name}.")
            else:
                self._gaps.append(Gap(at, f"the environment variable {name}. Set it in .env"))
        return options

    def _targets_with_prompts(self, concurrency: int | None) -> dict[str, dict[str, Any]]:
        if not (self.targets and self._prompts):  # no model is to be paid for answering nothing
            self.targets = {"missing": {"python": self._code.missing_target()}}
        in_requests = {old: new for old, new in self._renamed.items() if old != "prompt"}
        for target in self.targets.values():
            if "http" in target:
                target |= in_texts(target, lambda text: self._request_template(text, in_requests))
            if concurrency:
                target["concurrency"] = concurrency
            if len(self._prompts) > 1:
                target["matrix"] = {"prompt": self._prompts}
        return self.targets

    def _request_template(self, text: str, renamed: dict[str, str]) -> str:
        try:
            for name in sorted(variables_in(text) - {"prompt"}):
                if any(name not in test.variables for test in self._tests):
                    raise NotCarried(f"the variable '{name}', which some tests lack")
        except NotCarried as error:
            where = place(self._source.config, "providers", self._source.where)
            self._gaps.append(Gap(where, f"an HTTP request with {error}"))
            return str(escaped(text))
        return translated(text, renamed)

    def _for_test(self, assertion: Written, test: Test) -> Converted:
        setting = Setting(functools.partial(rendered, variables=test.variables), test)
        return self._assertions.convert(assertion, setting)

    def _split_default_assertions(self) -> tuple[list[Check], list[Written]]:
        """The checks that the suite can hold for all cases, and the assertions that each case needs its own form of."""
        if any(test.threshold is not None or test.options.get("disableDefaultAsserts") for test in self._tests):
            return [], self._defaults
        shared, others = [], []
        for assertion in self._defaults:
            checks = [standalone(self._for_test(assertion, test)) for test in self._tests]
            if all(check == checks[0] for check in checks):
                shared.append(escaped(checks[0]))
            elif template := self._as_template(assertion, checks):
                shared.append(template)
            else:
                others.append(assertion)
        return _named_apart(shared, []), others

    def _as_template(self, assertion: Written, checks: list[Check]) -> Check | None:
        """One check that stands for all of these. llmreg would skip a blank value, and read `[...]` as a list."""
        values: list[str] = []

        def fill_in(text: str, test: Test) -> str:
            values.append(render(text, test.fields).strip())
            return render(text, test.fields)

        trial = AssertionConverter(self._source, self._code, self._use_grader, parses_json=False)
        setting = Setting(lambda text: translated(text, self._renamed), self._tests[0])
        with contextlib.suppress(UsageError):
            template = standalone(trial.convert(assertion, setting))
            filled = [in_texts(template, functools.partial(fill_in, test=test)) for test in self._tests]
            are_plain = all(value and not value.startswith("[") for value in values)
            if filled == checks and are_plain and not is_template(template.get("name")):
                return template
        return None

    def _case(self, test: Test, defaults: list[Written], shared: list[Check]) -> dict[str, Any]:
        assertions = [*([] if test.options.get("disableDefaultAsserts") else defaults), *test.assertions]
        converted = [self._for_test(assertion, test) for assertion in assertions]
        checks = [standalone(each) for each in converted]
        if test.threshold is not None and converted:
            checks = [group(converted, test.threshold)]
        if not (converted or self._defaults) and test.options.keys() & {"transform", "postprocess"}:
            test.gaps.append(Gap(place(test.options, "transform", test.where), "the test's 'transform'"))
        checks += map(todo, dict.fromkeys(test.gaps))
        variables = {name: "" if value is None else value for name, value in test.fields.items()}
        case = {"input": variables.pop("input")} if variables.get("input") else {}
        tags = {f"{slug(key)}:{slug(js_text(each))}" for key, value in test.metadata.items() for each in as_list(value)}
        case |= {"vars": variables, "tags": sorted(tags), "checks": _named_apart(escaped(checks), shared)}
        return {key: value for key, value in case.items() if value}

    def _remove_keys(self) -> None:
        """One may stand anywhere, as in a prompt, a variable or a Python assertion."""
        data, files = redacted(self.data), redacted(self.python_files)
        if (data, files) != (self.data, self.python_files):
            self._gaps.append(Gap(self._source.where, "a key in a prompt, a variable or an assertion, now redacted"))
            data["suites"]["main"].setdefault("checks", []).append(todo(self._gaps[-1]))
        self.data, self.python_files = data, files


def _named_apart(checks: list[Check], others: list[Check]) -> list[Check]:
    """Assertions may share a metric, but each check of a case needs a name of its own."""
    taken = {CAP_CHECK, *KINDS, *(check.get("name", "") for check in others)}
    for check in checks:
        if "name" in check:
            check["name"] = unused(check["name"], taken)
            taken.add(check["name"])
        for kind in ("all_of", "any_of", "none_of"):
            _named_apart(check.get(kind, []), [])
    return checks
