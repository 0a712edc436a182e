"""Environment variables in a target's settings, and in the dotenv files that its application may load."""

import contextlib
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from llmreg.core.envfile import DOTENV_NAME
from llmreg.core.jsondata import map_texts
from llmreg.core.secret_rules import is_uuid, looks_random
from llmreg.core.secrets import variable_secrets

_VARIABLE = re.compile(r"\$(\$?)\{(\w+)\}")  # $${NAME} stands for the text ${NAME}
_NOT_A_KEY = r"(?i).*(id|host|url|model|version|name|path|dir|sha|commit)"
_EXAMPLE_FILE = r"(?i)example|sample|template|\.dist"  # their values are stand-ins, which answers may quote


def expand(value: Any) -> Any:
    """Put the variables into every string of a structure."""
    return _substitute(value, lambda text: text)


def expand_template(value: Any) -> Any:
    """The same, before rendering: so a case's text can never name a variable, and a value is never a template."""
    return _substitute(value, lambda text: text.replace("{", '{{ "{" }}'))


def _substitute(value: Any, escape: Callable[[str], str]) -> Any:
    def replacement(match: re.Match[str]) -> str:
        is_literal, name = match.groups()
        return match[0][1:] if is_literal else escape(value_of(name))

    return map_texts(value, lambda text: _VARIABLE.sub(replacement, text) if "${" in text else text)


def value_of(name: str) -> str:
    return os.environ.get(name, "").strip()


def variables_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from variables_in(item)
    elif isinstance(value, str):
        yield from (name for is_literal, name in _VARIABLE.findall(value) if not is_literal)


def first_unset(settings: Any) -> str | None:
    return next((name for name in variables_in(settings) if not value_of(name)), None)


def random_values(settings: Any) -> list[str]:
    """A random value that was kept out of the suite file is taken for a key, unless it is named as something else."""
    values = (value_of(name) for name in variables_in(settings) if not re.fullmatch(_NOT_A_KEY, name))
    return [value for value in values if looks_random(value) and not is_uuid(value) and not re.search("[.:]", value)]


def dotenv_secrets(folders: Iterable[Path]) -> list[str]:
    """The keys in these folders' dotenv files."""
    return [secret for lines in _dotenv_lines(folders) for secret in variable_secrets(lines)]


def dotenv_settings(folders: Iterable[Path]) -> list[dict[str, str]]:
    """What each of these folders' dotenv files would set."""
    return list(map(dict, _dotenv_lines(folders)))


def _dotenv_lines(folders: Iterable[Path]) -> Iterator[list[tuple[str, str]]]:
    for path in _dotenv_files(folders):
        from dotenv.parser import parse_stream  # unlike dotenv_values, it logs nothing about a line that it cannot read

        with contextlib.suppress(OSError):  # then the application cannot read it either
            lines = parse_stream(io.StringIO(path.read_text(encoding="utf-8-sig", errors="replace")))
            yield [(line.key, line.value) for line in lines if line.key and line.value]


def _dotenv_files(folders: Iterable[Path]) -> Iterator[Path]:
    for folder in {each.resolve() for each in folders}:
        for path in folder.glob("*env*"):
            if re.fullmatch(DOTENV_NAME, path.name) and not re.search(_EXAMPLE_FILE, path.name) and path.is_file():
                yield path
