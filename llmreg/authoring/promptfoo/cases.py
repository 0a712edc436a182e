"""A config's tests and scenarios, as one flat list with `defaultTest` applied and list variables expanded."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from llmreg.authoring.promptfoo.csv_tests import tests_in_csv
from llmreg.authoring.promptfoo.nunjucks import js_json, rendered, variables_in
from llmreg.authoring.promptfoo.source import (
    FILE,
    STRUCTURED,
    Gap,
    NotCarried,
    Source,
    entries,
    mapping_at,
    merged,
    start_of,
)
from llmreg.core.convert import convert, mistyped, place, plain
from llmreg.core.errors import UsageError
from llmreg.core.files import read_text
from llmreg.core.templates import is_template
from llmreg.suite.yamlfile import parse_yaml

_TEST_KEYS = ("description", "vars", "assert", "options", "threshold", "metadata")
_OPTIONS = ("prefix", "suffix", "provider", "disableVarExpansion", "disableDefaultAsserts", "runSerially")
_OPTIONS_OF_ASSERTIONS = ("transform", "postprocess", "rubricPrompt", "factuality")  # each assertion reports these
_NOT_TEXT = r"\.(py|[cm]?[jt]s|pdf|png|jpe?g|gif|webp|bmp|svg|tiff?|mp[34]|m4a|wav|ogg|webm|mov|flac)(:\w+)?$"
_MOST_COMBINATIONS = 10_000
_MOST_NESTED_VARIABLES = 5
Written = tuple[Any, str]  # a part of the config, and its place


@dataclass
class Test:
    where: str
    description: str
    variables: dict[str, Any]
    assertions: list[Written]  # its own
    options: dict[str, Any]
    threshold: float | None
    metadata: dict[str, Any]
    gaps: list[Gap]
    fields: dict[str, Any] = field(default_factory=dict)  # the variables of its case, under llmreg's names


class TestReader:
    def __init__(self, source: Source) -> None:
        self._source, config = source, source.config
        self.gaps: list[Gap] = []
        where = place(config, "defaultTest", source.where)
        self._default = next((test for test, _ in self._tests_in(config, "defaultTest")), {})
        self._default_variables = self._variables_of(self._default, where, source.folder)
        self.default_assertions = entries(self._default, "assert", where)

    def read(self) -> list[Test]:
        config = self._source.config
        written = [*self._tests_in(config, "tests"), *self._scenario_tests()]
        if not written and not self.gaps and (config.get("tests") or config.get("scenarios")):
            raise UsageError("the config's files hold no tests", where=place(config, "tests", self._source.where))
        return [test for each, folder in written or [({}, self._source.folder)] for test in self._expand(each, folder)]

    def _tests_in(self, owner: Any, key: str) -> Iterator[tuple[dict[str, Any], Path]]:
        """Each with the folder that its paths start from."""
        for item, where in entries(owner, key, self._source.where):
            try:
                yield from self._tests_of(item, where)
            except NotCarried as error:
                self.gaps.append(Gap(where, str(error)))

    def _tests_of(self, item: Any, where: str) -> Iterator[tuple[dict[str, Any], Path]]:
        if isinstance(item, dict) and "path" not in item:
            yield item, self._source.folder
            return
        name = convert(item["path"] if isinstance(item, dict) else item, str, where, "tests")
        if "://" in name.removeprefix(FILE) or re.search(r"\.(py|[cm]?[jt]s|xlsx?)([:#].*)?$", name):
            raise NotCarried(f"the tests in {name.partition('?')[0]}")
        for path in self._source.files(name, where):
            for test in self._read_file(path):
                if not isinstance(test, dict):
                    raise mistyped("a test", "a mapping", test, str(path))
                yield test, path.parent

    def _read_file(self, path: Path) -> list[Any]:
        if path.suffix == ".csv":
            return tests_in_csv(path)
        if path.suffix == ".jsonl":
            lines = enumerate(read_text(path).split("\n"), 1)
            return [parse_yaml(text, str(path), line) for line, text in lines if text.strip()]
        if path.suffix not in STRUCTURED:
            raise NotCarried(f"the tests in {path}")
        found = self._source.load(path)
        return found if isinstance(found, list) else [found]

    def _scenario_tests(self) -> Iterator[tuple[dict[str, Any], Path]]:
        for scenario, _ in self._tests_in(self._source.config, "scenarios"):
            where = start_of(scenario, self._source.where)
            for key in sorted(scenario.keys() - {"config", "tests", "description"}):
                self.gaps.append(Gap(place(scenario, key, where), f"the scenario's '{key}'"))
            tests = [*self._tests_in(scenario, "tests")] or [({}, self._source.folder)]
            for (setting, setting_folder), (test, folder) in itertools.product(
                self._tests_in(scenario, "config"), tests
            ):
                joined = {
                    key: merged(mapping_at(setting, key, where), mapping_at(test, key, where))
                    for key in ("options", "metadata")
                }
                variables = self._variables_of(setting, where, setting_folder) | self._variables_of(test, where, folder)
                assertions = [assertion for each in (setting, test) for assertion, _ in entries(each, "assert", where)]
                yield merged(setting, test, joined, {"vars": variables, "assert": assertions}), folder

    def _variables_of(self, test: dict[str, Any], where: str, folder: Path) -> dict[str, Any]:
        variables: dict[str, Any] = {}
        for item, at in entries(test, "vars", where):
            files = self._source.files(item, at, folder) if isinstance(item, str) else []
            for found in map(self._source.load, files) if files else [item]:
                variables |= convert(found, dict[str, Any], at, "vars")
        return variables

    def _expand(self, own: dict[str, Any], folder: Path) -> Iterator[Test]:
        where, test = start_of(own, self._source.where), merged(self._default, own)
        options = merged(mapping_at(self._default, "options", where), mapping_at(own, "options", where))
        metadata = plain(mapping_at(self._default, "metadata", where) | mapping_at(own, "metadata", where))
        gaps = [Gap(place(test, key, where), f"the test's '{key}'") for key in test if key not in _TEST_KEYS]
        for key in options:
            if key not in (*_OPTIONS, *_OPTIONS_OF_ASSERTIONS):
                gaps.append(Gap(place(options, key, where), f"the option '{key}'"))
        threshold = None if test.get("threshold") is None else convert(test["threshold"], float, where, "threshold")
        variables = self._default_variables | self._variables_of(own, where, folder)
        choices = [self._choices(value, options, where) for value in variables.values()]
        if math.prod(map(len, choices)) > _MOST_COMBINATIONS:
            raise UsageError(f"the test's lists make over {_MOST_COMBINATIONS:,} combinations", where=where)
        description, assertions = str(own.get("description") or ""), entries(own, "assert", where)
        for values in itertools.product(*choices):
            expanded = Test(where, description, {}, assertions, options, threshold, metadata, [*gaps])
            self._fill_in(expanded, dict(zip(variables, values, strict=True)))
            yield expanded

    def _choices(self, value: Any, options: dict[str, Any], where: str) -> list[Any]:
        """A list of texts, or a glob, stands for one test each."""
        if options.get("disableVarExpansion"):
            return [value]
        if isinstance(value, str) and value.startswith(FILE) and "*" in value and "{{" not in value:
            return [f"{FILE}{path.absolute()}" for path in self._source.files(value, where)]
        return value if isinstance(value, list) and value and isinstance(value[0], str) else [value]

    def _fill_in(self, test: Test, variables: dict[str, Any]) -> None:
        for name, value in variables.items():
            test.variables[name] = value
            try:
                if isinstance(value, str):
                    test.variables[name] = self._text_of(value, test.where).removesuffix("\n")
            except NotCarried as error:
                test.gaps.append(Gap(test.where, f"the variable '{name}', which is {error}"))
        for _ in range(_MOST_NESTED_VARIABLES):
            for name, value in test.variables.items():
                try:
                    if isinstance(value, str) and is_template(value) and variables_in(value) <= variables.keys():
                        test.variables[name] = rendered(value, test.variables)
                except NotCarried as error:
                    test.gaps.append(Gap(test.where, f"the variable '{name}', which has {error}"))

    def _text_of(self, value: str, where: str) -> str:
        if value.startswith("package:") or (value.startswith(FILE) and re.search(_NOT_TEXT, value, re.IGNORECASE)):
            raise NotCarried(f"made from {value}")
        if not value.startswith(FILE):
            return value
        path = self._source.files(value, where)[0]
        return js_json(plain(self._source.load(path))) if path.suffix in (".yaml", ".yml") else read_text(path).strip()
