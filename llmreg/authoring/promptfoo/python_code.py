"""The Python files that tie a config's own providers and assertions to llmreg."""

import ast
import os
import re
import textwrap
from importlib import resources
from pathlib import Path
from typing import Any

from llmreg.authoring.promptfoo.names import unused
from llmreg.authoring.promptfoo.source import NotCarried, Source

_ADAPTER = "promptfoo_adapter.py"
_CHECKS, _TARGETS = "promptfoo_checks.py", "promptfoo_targets.py"


class PythonCode:
    """Each method returns a reference for the suite, as `file.py:name`."""

    def __init__(self, source: Source, folder: Path) -> None:
        self._source, self._folder = source, folder
        self._definitions: dict[str, dict[str, str]] = {_CHECKS: {}, _TARGETS: {}}  # each name, by its code

    def inline_assertion(self, code: str, options: dict[str, Any]) -> str:
        body = textwrap.indent(code.rstrip() if "\n" in code else f"return {code.strip()}", "    ")
        try:
            ast.parse(f"def check(output, context):\n{body}")
        except (SyntaxError, ValueError):
            raise NotCarried("a Python assertion that is not valid Python") from None
        decorator = f"@assertion({', '.join(['VARIABLES', *_arguments(options)])})"
        return self._define(_CHECKS, "check", f"{decorator}\ndef \0(output, context):\n{body}")

    def file_assertion(self, reference: str, options: dict[str, Any], where: str) -> str:
        stem, loading = self._loading(reference, "get_assert", where)
        decorator = f"assertion({', '.join(['VARIABLES', *_arguments(options)])})"
        return self._define(_CHECKS, f"check_{stem}", f"\0 = {decorator}({loading})")

    def provider(self, reference: str, config: dict[str, Any], where: str) -> str:
        stem, loading = self._loading(reference, "call_api", where)
        arguments = ", ".join([loading, "VARIABLES", *_arguments({"id": reference, "config": config})])
        return self._define(_TARGETS, f"call_{stem}", f"\0 = provider({arguments})")

    def echo(self) -> str:
        return self._define(_TARGETS, "echo", "\0 = provider(lambda prompt, *_: {'output': prompt}, VARIABLES)")

    def missing_target(self) -> str:
        code = "def \0(case):\n    raise NotImplementedError('write a target; see the todo checks in the suite')"
        return self._define(_TARGETS, "missing", code)

    def files(self, renamed: dict[str, str], numbers: list[str], referring: str) -> dict[str, str]:
        """Only with the functions that the text `referring` names."""
        files = {}
        original_names = {new: old for old, new in renamed.items()}
        for file, definitions in self._definitions.items():
            used = [
                code.replace("\0", name)
                for code, name in definitions.items()
                if re.search(rf"{file}:{name}\b", referring)
            ]
            if used:
                imports = "import json\nimport math\n\n" if file == _CHECKS else ""
                wrapper = "assertion" if file == _CHECKS else "provider"
                head = f"{imports}from {Path(_ADAPTER).stem} import Variables, {wrapper}, load\n\n"
                head += f"VARIABLES = Variables(renamed={original_names!r}, numbers={numbers!r})"
                files[file] = "\n\n\n".join([head, *used]) + "\n"
        if files:
            files[_ADAPTER] = (resources.files("llmreg") / "templates" / _ADAPTER).read_text(encoding="utf-8")
        return files

    def _loading(self, reference: str, usual_name: str, where: str) -> tuple[str, str]:
        file, _, name = reference.removeprefix("python:").partition(".py")
        path = self._source.files(f"{file}.py", where)[0]
        relative = Path(os.path.relpath(path, self._folder)).as_posix()
        return re.sub(r"\W", "_", path.stem), f"load({relative!r}, {name.removeprefix(':') or usual_name!r})"

    def _define(self, file: str, stem: str, code: str) -> str:
        """A NUL in the code stands for its name."""
        definitions = self._definitions[file]
        if code not in definitions:
            definitions[code] = unused(stem, set(definitions.values()), "_")
        return f"{file}:{definitions[code]}"


def _arguments(options: dict[str, Any]) -> list[str]:
    return [f"{name}={value!r}" for name, value in options.items() if value not in (None, {}) and value is not False]
