"""The change to a target's settings and its suite's prompt, as parts that can be undone in any mix."""

import copy
import re
from collections.abc import Callable, Container
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import asdict

from llmreg.compare.hunks import Hunk, TextChange
from llmreg.core.convert import place
from llmreg.core.files import read_source
from llmreg.core.secret_search import REDACTED, KeySearch
from llmreg.core.secrets import redact
from llmreg.core.text import as_text
from llmreg.results.blame import Part
from llmreg.suite.load import read_spec
from llmreg.suite.matrix import expand
from llmreg.suite.project import Job
from llmreg.suite.yamlfile import load_yaml
from llmreg.targets import KINDS
from llmreg.targets.prompt import Prompt, PromptMessage
from llmreg.targets.tools import describe_tools, tool_definitions

Undone = Container[Part]

# These go together, so that no key is sent to another provider's endpoint.
CONNECTION = ("model", "api_base", "api_key_env", "transport")
# These say how a target is called and counted, and do not change its answers.
_NO_EFFECT = ("price", "concurrency", "rpm", "retries", "cache", "deterministic", "depends_on")
_LONG_WORD = r"[\w-]{16,}"  # it may be a key, with no name beside it to say so
_RECOGNISABLE_LENGTH = 30  # characters of a hunk that are looked for in the suite file


class Settings(NamedTuple):
    """All that the suite file says of a target's answers."""

    spec: Any
    prompt: Prompt


def with_values(spec: Any, **values: Any) -> Any:
    """Unlike `msgspec.structs.replace`, it does not read the spec's values again as if they were still YAML."""
    spec = copy.copy(spec)
    for key, value in values.items():
        setattr(spec, key, value)
    return spec


def masked(text: str) -> str:
    """An old version may hold a key that nothing has met yet."""
    search = KeySearch()
    text = re.sub(_LONG_WORD, lambda word: search.named("", word[0]), search.text(redact(text)))
    for key in search.found:
        text = text.replace(key, REDACTED)
    return text


class TextParts:
    """A text's hunks. `line_of` says where a hunk starts in the file."""

    def __init__(self, what: str, file: str, before: str, after: str, line_of: Callable[[Hunk], int]) -> None:
        self._change = TextChange(before, after)
        self._parts: dict[Hunk, Part] = {}
        for hunk in self._change.hunks:
            first = line_of(hunk)
            lines = first, first + hunk.after.removesuffix("\n").count("\n")
            shown = (masked(text.rstrip(" ") or text) for text in (hunk.before, hunk.after))
            self._parts[hunk] = Part(what, file, lines, next(shown), next(shown), hunk.position)
        self.parts = list(self._parts.values())

    def text(self, undone: Undone) -> str:
        return self._change.text(lambda hunk: self._parts[hunk] in undone)


class SuiteFile:
    """Today's suite file, for saying where a setting stands."""

    def __init__(self, path: Path) -> None:
        self.path, self.written = path, read_spec(path)[1]
        self._lines = read_source(path).split("\n")

    def target(self, name: str) -> dict[str, Any]:
        groups = (expand(each, written, "") for each, written in self.written["targets"].items())
        return next(group[name] for group in groups if name in group)

    def line(self, container: Any, key: Any, otherwise: int = 1) -> int:
        return int(place(container, key, f":{otherwise}").rpartition(":")[2])

    def included(self, value: Any) -> str | None:
        """The path that `{file: PATH}` names."""
        if isinstance(value, dict) and value.keys() == {"file"}:
            return (self.path.parent / as_text(value["file"])).as_posix()
        return None

    def text_parts(self, what: str, before: str, after: str, written: Any, line: int) -> TextParts:
        if file := self.included(written):
            return TextParts(what, file, before, after, lambda hunk: hunk.line)
        return TextParts(what, self.path.as_posix(), before, after, lambda hunk: self._line_of(hunk, line))

    def _line_of(self, hunk: Hunk, key_line: int) -> int:
        """Only a `|` block keeps a text's lines as they are. In other styles the hunk is looked for below its key."""
        _, _, value = self._lines[key_line - 1].partition(":")
        if value.lstrip().startswith("|"):
            return key_line + hunk.line
        start = hunk.after.strip().partition("\n")[0][:_RECOGNISABLE_LENGTH]
        below = enumerate(self._lines[key_line - 1 :], key_line)
        return next((number for number, text in below if start in text), key_line)


class SettingsChange:
    def __init__(self, old: Settings, job: Job, file: SuiteFile) -> None:
        self.old, self.new = old, Settings(job.target.spec, job.prompt)
        self.parts: list[Part] = []
        self._file, self._written = file, file.target(job.target.name)
        self._target_line = min(getattr(self._written, "lines", {}).values(), default=1)
        self._system: TextParts | None = None
        self._messages: list[TextParts] = []
        self._whole_prompt: Part | None = None
        self._whole_target: Part | None = None
        self._keys: dict[Part, tuple[str, ...]] = {}
        self._parameters: dict[Part, str] = {}
        self._tools: dict[Part, str] = {}
        self._tool_order: Part | None = None
        if type(old.spec) is type(self.new.spec):
            self._split_target(asdict(old.spec), asdict(self.new.spec))
        else:
            self._whole_target = self._add("kind of target", self._target_line, _kind(old.spec), _kind(self.new.spec))
        self._split_prompt(file.written["suites"][job.suite.name], file.line(file.written["suites"], job.suite.name))

    def settings(self, undone: Undone) -> Settings:
        return Settings(self.old.spec if self._whole_target in undone else self._spec(undone), self._prompt(undone))

    def _add(self, what: str, line: int, before: str, after: str, file: str | None = None) -> Part:
        self.parts.append(Part(what, file or self._file.path.as_posix(), (line, line), masked(before), masked(after)))
        return self.parts[-1]

    def _line(self, key: str) -> int:
        return self._file.line(self._written, key, self._target_line)

    def _split_target(self, old: dict[str, Any], new: dict[str, Any]) -> None:
        changed = [key for key in new if old[key] != new[key] and key not in _NO_EFFECT]
        if connection := [key for key in changed if key in CONNECTION]:
            sides = (_as_yaml({key: side[key] for key in connection}) for side in (old, new))
            part = self._add("model", self._line(connection[0]), next(sides), next(sides))
            self._keys[part] = tuple(key for key in (*CONNECTION, "price") if key in new)
        for key in changed:
            if key == "system":
                texts = old[key] or "", new[key] or ""
                self._system = self._file.text_parts("system prompt", *texts, self._written.get(key), self._line(key))
                self.parts += self._system.parts
            elif key == "params":
                self._split_parameters(old[key], new[key])
            elif key == "tools":
                self._split_tools(_by_name(old[key]), _by_name(new[key]))
            elif key not in CONNECTION:
                part = self._add(key, self._line(key), _as_yaml({key: old[key]}), _as_yaml({key: new[key]}))
                self._keys[part] = (key,)

    def _split_parameters(self, old: dict[str, Any], new: dict[str, Any]) -> None:
        for name in new | old:
            before, after = ({name: side[name]} if name in side else {} for side in (old, new))
            if before != after:
                line = self._file.line(self._written.get("params"), name, self._line("params"))
                self._parameters[self._add(f"parameter {name}", line, _as_yaml(before), _as_yaml(after))] = name

    def _split_tools(self, old: dict[str, Any], new: dict[str, Any]) -> None:
        written = self._written.get("tools")
        file = self._file.included(written)
        start = 1 if file else self._line("tools")
        if file:
            written = load_yaml(Path(file))
        lines = {name: self._file.line(written, index, start) for index, name in enumerate(new)}
        for name in new | old:
            if old.get(name) != new.get(name):
                before, after = (describe_tools([side[name]] if name in side else []) for side in (old, new))
                before, after = (text.removeprefix("[\n").removesuffix("\n]") for text in (before, after))
                self._tools[self._add(f"tool {name}", lines.get(name, start), before, after, file)] = name
        if [name for name in old if name in new] != [name for name in new if name in old]:
            self._tool_order = self._add("order of the tools", start, ", ".join(old), ", ".join(new), file)

    def _split_prompt(self, suite: dict[str, Any], suite_line: int) -> None:
        old, new = self.old.prompt.messages or [], self.new.prompt.messages or []
        owner = self._written if self._written.get("prompt") else suite
        written, line = owner.get("prompt"), self._file.line(owner, "prompt", suite_line)
        if [message.role for message in old] != [message.role for message in new]:
            self._whole_prompt = self._add("prompt", line, str(self.old.prompt), str(self.new.prompt))
            return
        for index, (before, after) in enumerate(zip(old, new, strict=True)):
            source = written
            if isinstance(written, list):
                source, line = written[index]["content"], self._file.line(written[index], "content", line)
            self._messages.append(self._file.text_parts("prompt", before.content, after.content, source, line))
            self.parts += self._messages[-1].parts

    def _spec(self, undone: Undone) -> Any:
        old, new = self.old.spec, self.new.spec
        values = {key: getattr(old, key) for part, keys in self._keys.items() if part in undone for key in keys}
        if self._system:
            values["system"] = self._system.text(undone) or None
        if names := [name for part, name in self._parameters.items() if part in undone]:
            values["params"] = _mixed(old.params, new.params, names, old_order=False)
        names = [name for part, name in self._tools.items() if part in undone]
        if names or self._tool_order in undone:
            old_order = self._tool_order is None or self._tool_order in undone
            values["tools"] = list(_mixed(_by_name(old.tools), _by_name(new.tools), names, old_order).values())
        return with_values(new, **values)

    def _prompt(self, undone: Undone) -> Prompt:
        if not self._messages:
            return self.old.prompt if self._whole_prompt in undone else self.new.prompt
        texts = zip(self.new.prompt.messages or (), self._messages, strict=True)
        return Prompt([PromptMessage(role=message.role, content=parts.text(undone)) for message, parts in texts])


def _mixed(old: dict[str, Any], new: dict[str, Any], undone: list[str], old_order: bool) -> dict[str, Any]:
    """The new entries, with those that are named as they were. What only one side has keeps its place there."""
    order, other = (list(old), list(new)) if old_order else (list(new), list(old))
    for index, name in enumerate(other):
        if name not in order:
            order.insert(order.index(other[index - 1]) + 1 if index else 0, name)
    sides = {name: old if name in undone else new for name in order}
    return {name: side[name] for name, side in sides.items() if name in side}


def _by_name(tools: list[dict[str, Any]]) -> dict[str, Any]:
    return {tool["name"]: tool for tool in tool_definitions(tools)}


def _kind(spec: Any) -> str:
    return next(_as_yaml({key: getattr(spec, key)}) for key, kind in KINDS.items() if kind.Spec is type(spec))


def _as_yaml(values: dict[str, Any]) -> str:
    """With any key masked, and no header's value shown."""
    search = KeySearch()
    shown: dict[str, Any] = {}
    for name, value in values.items():
        if name.endswith("headers") and isinstance(value, dict):
            shown[name] = dict.fromkeys(search.data(value), "...")
        elif name == "command" and isinstance(value, list):
            shown[name] = search.arguments(list(map(as_text, value)))
        elif name in ("api_base", "http") and value:
            shown[name] = search.url(value)
        elif value is not None:
            shown[name] = value if name == "api_key_env" else search.data(value, name)
    redact.learn(search.found)
    return "\n".join(f"{name}: {as_text(value)}" for name, value in shown.items())
