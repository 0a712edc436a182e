"""A config's prompts, as templates that send the same messages for every test."""

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from llmreg.authoring.promptfoo.cases import Test
from llmreg.authoring.promptfoo.csv_tests import read_csv
from llmreg.authoring.promptfoo.names import slug, unused
from llmreg.authoring.promptfoo.nunjucks import in_texts, js_json, rendered, translated, variables_in
from llmreg.authoring.promptfoo.source import FILE, Gap, NotCarried, Source, entries
from llmreg.core.convert import convert, plain
from llmreg.core.errors import UsageError
from llmreg.core.files import read_text
from llmreg.core.templates import render

Sent = str | list[dict[str, str]]  # one message of the user's, or a chat
_NAMES_A_FILE = r"[^\s{}]+\.(txt|md|j2|jsonl?|ya?ml|csv|py|[cm]?[jt]s|sh|rb)(:[\w.]+)?|[^\s{}]*/\*+"
_ROLES = ("system", "developer", "user", "assistant")


class Prompt(NamedTuple):
    name: str
    text: str
    where: str

    @property
    def builds_a_chat(self) -> bool:
        """Whether loops or conditions may decide which messages it has."""
        return self.text.lstrip().startswith(("[", "- role:")) and "{%" in self.text


def read_prompts(source: Source, gaps: list[Gap]) -> list[Prompt]:
    listed = entries(source.config, "prompts", source.where) or [("{{prompt}}", source.where)]
    if isinstance(by_path := source.config.get("prompts"), dict):
        listed = [({"id": path, "label": label}, listed[0][1]) for path, label in by_path.items()]
    prompts: dict[str, Prompt] = {}
    for written, where in listed:
        options = written if isinstance(written, dict) else {"raw": written}
        gaps += (Gap(where, f"the prompt's '{key}'") for key in options if key not in ("id", "raw", "label"))
        try:
            for stem, text in _texts(
                source, convert(options.get("raw") or options.get("id"), str, where, "prompts"), where
            ):
                name = unused(slug(str(options.get("label") or stem)) or "prompt", prompts)
                prompts[name] = Prompt(name, text, where)
        except NotCarried as error:
            gaps.append(Gap(where, str(error)))
    return list(prompts.values())


def _texts(source: Source, raw: str, where: str) -> Iterator[tuple[str, str]]:
    if raw.startswith(("exec:", "portkey://", "langfuse://", "helicone://")):
        raise NotCarried(f"the prompt {raw}")
    if not (raw.startswith(FILE) or re.fullmatch(_NAMES_A_FILE, raw)):
        yield "prompt", raw
        return
    if re.search(r"\.(py|[cm]?[jt]s|sh|rb)(:[\w.]+)?$", raw):
        raise NotCarried(f"the prompt that the code in {raw} makes")
    for path in source.files(raw, where):
        yield from ((path.stem, text) for text in _texts_in_file(source, path, where))


def _texts_in_file(source: Source, path: Path, where: str) -> list[str]:
    text = read_text(path)
    match path.suffix:
        case ".txt":
            parts = re.split(r"(?m)^[ \t]*---[ \t]*$", text.replace("\r\n", "\n"))
            return [part.strip() for part in parts if part.strip()]
        case ".jsonl":
            return [line for line in text.splitlines() if line.strip()]
        case ".csv" if (rows := read_csv(path)) and "prompt" in rows[0][1]:
            return [row["prompt"].strip() for _, row in rows if row["prompt"].strip()]
        case ".md" | ".j2":
            return [text]
        case ".json" | ".yaml" | ".yml":
            try:
                data = json.loads(text) if path.suffix == ".json" else plain(source.load(path))
            except (ValueError, UsageError):  # it is a template, which only becomes data once it is rendered
                return [text]
            return [js_json(in_texts(data, lambda each: _with_file_read(source, each, where)))]
    raise NotCarried(f"the prompts in {path}")


def _with_file_read(source: Source, text: str, where: str) -> Any:
    if text.startswith(FILE) and text.endswith((".txt", ".md", ".j2")):
        return read_text(source.files(text, where)[0])
    return plain(source.included(text, where))


class PromptWriter:
    """Adds to the tests' `fields` whatever its templates need."""

    def __init__(self, tests: list[Test], renamed: dict[str, str], for_models: bool) -> None:
        self._tests, self._renamed, self._for_models = tests, renamed, for_models
        self._lists = frozenset(name for t in tests for name, value in t.variables.items() if isinstance(value, list))
        self.notes: list[str] = []

    def convert(self, prompt: Prompt) -> Sent:
        wanted = [self._sent_by_promptfoo(prompt.text, test) for test in self._tests]
        with contextlib.suppress(NotCarried, UsageError, ValueError):
            template, additions = self._template(prompt.text)
            fields = [added | test.fields for added, test in zip(additions, self._tests, strict=True)]
            if wanted == [self._render(template, each) for each in fields]:
                for test, each in zip(self._tests, fields, strict=True):
                    test.fields |= each
                return template
        return self._as_variable(prompt, wanted)

    def _render(self, template: Sent, fields: dict[str, Any]) -> Any:
        as_loaded = {name: js_json(value) if type(value) in (int, float) else value for name, value in fields.items()}
        return in_texts(template, lambda text: render(text, as_loaded))

    def _sent_by_promptfoo(self, text: str, test: Test) -> Sent:
        text = f"{test.options.get('prefix') or ''}{text}{test.options.get('suffix') or ''}"
        try:
            data = in_texts(json.loads(text), lambda each: rendered(each, test.variables))
            return self._messages(json.dumps(data, indent=2, ensure_ascii=False))
        except ValueError:
            return self._messages(rendered(text, test.variables))

    def _messages(self, text: str) -> Sent:
        try:
            data = yaml.safe_load(text) if text.lstrip().startswith("- role:") else json.loads(text)
        except (ValueError, yaml.YAMLError):
            if self._for_models and re.fullmatch(r'(?s)\s*(- role:.*|\[\s*\{\s*"role".*\])\s*', text):
                raise NotCarried("a chat prompt that is not valid once it is rendered") from None
            return text
        if isinstance(data, list) and data and all(map(_is_text_message, data)) and data[-1]["role"] == "user":
            return data
        if self._for_models and isinstance(data, dict | list):
            raise NotCarried("a JSON prompt that is not a list of text messages ending with the user's")
        return text

    def _template(self, text: str) -> tuple[Sent, list[dict[str, Any]]]:
        """Also gives, for each test, the variables that promptfoo would take as blank, and its prefix and suffix."""
        if text.lstrip().startswith("["):
            text = re.sub(r"\{\{\s*([\w.]+)\s*\|\s*dump\s*\}\}", r'"{{ \1 }}"', text)
        template, used = self._messages(text), set[str]()
        in_texts(template, lambda each: used.update(variables_in(each)))
        if "{%" in text and any(
            type(test.variables.get(name)) in (int, float) for test in self._tests for name in used
        ):
            raise NotCarried("a condition that may need a number, where a case's variables are text")
        template = in_texts(template, lambda each: translated(each, self._renamed, self._lists))
        additions = [{self._renamed.get(name, name): "" for name in sorted(used)} for _ in self._tests]
        for end in ("prefix", "suffix"):
            if isinstance(template, str) and any(test.options.get(end) for test in self._tests):
                template = "{{ prompt_prefix }}" + template if end == "prefix" else template + "{{ prompt_suffix }}"
                for added, test in zip(additions, self._tests, strict=True):
                    added[f"prompt_{end}"] = rendered(str(test.options.get(end) or ""), test.variables)
        return template, additions

    def _as_variable(self, prompt: Prompt, wanted: list[Sent]) -> str:
        """Where no template of llmreg's says the same, each case holds what promptfoo would send for it."""
        taken = {name for test in self._tests for name in test.fields}
        name = unused("rendered_" + re.sub(r"\W", "_", prompt.name), taken, "_")
        if any(isinstance(each, list) for each in wanted):
            if "input" in taken:
                raise NotCarried("a second input, since this prompt's messages depend on the test")
            name = "input"
        for test, sent in zip(self._tests, wanted, strict=True):
            test.fields[name] = sent
        self.notes.append(f"{prompt.where}: the prompt '{prompt.name}' is written out in each case, as '{name}'.")
        return f"{{{{ {name} }}}}"


def _is_text_message(message: Any) -> bool:
    if not isinstance(message, dict) or message.keys() != {"role", "content"}:
        return False
    return message["role"] in _ROLES and isinstance(message["content"], str)
