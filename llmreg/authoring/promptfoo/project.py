"""`llmreg init --from promptfooconfig.yaml`."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from llmreg.authoring.promptfoo.conversion import Conversion
from llmreg.authoring.promptfoo.yaml_text import suite_text
from llmreg.authoring.scaffold import FOLDER, add_ignore_rules, try_out
from llmreg.authoring.starter import Starter
from llmreg.core.convert import as_list
from llmreg.core.errors import UsageError
from llmreg.core.files import write_atomic
from llmreg.core.secrets import redact
from llmreg.core.text import count, printable, to_json
from llmreg.providers.hosts import KEY_VARIABLES
from llmreg.suite.locate import default_suite_file

_SUITE = "test_suite.yaml"
_HEAD = "# yaml-language-server: $schema=llmreg.schema.json\n# Imported from {source}.\n"
_ABOUT_TODO = "# Each 'todo' is an error until you replace or delete it.\n"


class _ImportedStarter(Starter):
    def __init__(self, config: Path) -> None:
        super().__init__(None, None, None)
        self.conversion = Conversion(config, FOLDER, None if os.environ.get("OPENAI_API_KEY") else self.judge)
        self.keys, self.has_smoke_cases = _key_variables(self.conversion), False
        head = _HEAD.format(source=printable(redact(config.as_posix()))) + (_ABOUT_TODO if self.conversion.gaps else "")
        self.own_files = {_SUITE: f"{head}\n{suite_text(self.conversion.data)}", **self.conversion.python_files}

    def files(self, folder: Path) -> dict[Path, str]:
        return {folder / name: text for name, text in self.own_files.items()} | self.supporting_files(folder)


def _key_variables(conversion: Conversion) -> list[str]:
    data = conversion.data
    names = re.findall(r"\$\{(\w+)\}", to_json([data["targets"], conversion.python_files.get("promptfoo_targets.py")]))
    for each in (*data["targets"].values(), *data.get("judges", ()), *as_list(data.get("embeddings"))):
        model = each if isinstance(each, dict) else {"model": each}
        if "api_key_env" in model:
            names.append(model["api_key_env"])
        elif "api_base" not in model:
            names += KEY_VARIABLES.get(model.get("model", "").partition("/")[0], ())[:1]
    return list(dict.fromkeys(names))


def import_config(config: Path) -> Iterator[str]:
    """Does each step as it is asked for the line that reports it."""
    starter = _ImportedStarter(config)
    for path in (default_suite_file(), *(FOLDER / name for name in starter.own_files)):
        if path and os.path.lexists(path):
            fix = "Move it away, or run this in another folder."
            raise UsageError(f"nothing was written: {path} is already there", fix)
    notes = try_out(starter)
    for path, text in starter.files(FOLDER).items():
        if os.path.lexists(path):
            yield f"kept   {path}"
        else:
            write_atomic(path, text)
            yield f"wrote  {path}"
    yield from add_ignore_rules()
    yield from map(redact, _summary(starter.conversion, notes))


def _summary(conversion: Conversion, notes: list[str]) -> Iterator[str]:
    carried, cases = conversion.carried_assertions, conversion.data["suites"]["main"]["cases"]
    yield f"\nImported {count(len(cases), 'case')}, with {sum(carried)} of {count(len(carried), 'assertion')}."
    yield from dict.fromkeys([*conversion.notes, *notes])
    if gaps := conversion.gaps:
        yield "\nThese were not carried over. Each is a 'todo' check, which is an error until you deal with it:"
        yield from (f"  {gap}" for gap in gaps)
    yield f"\nNext: llmreg run. Then llmreg baseline, and commit {FOLDER}/."
