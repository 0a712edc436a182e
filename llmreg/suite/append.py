"""Adding cases to a suite's files as text, so that their comments and layout stay."""

import itertools
import json
import textwrap
from pathlib import Path
from typing import Any

import msgspec
import yaml

from llmreg.core.errors import UsageError
from llmreg.core.files import read_text
from llmreg.core.text import Written, to_json
from llmreg.suite.rows import YAML
from llmreg.suite.yamlfile import LOADER

INCIDENTS = "incidents.yaml"


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = None
        if "\n" in data:
            style = "|"
        elif data.startswith(tuple("-0123456789")):
            style = "'"  # llmreg reads 1e3 as a number, which PyYAML would leave unquoted
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    def represent_written(self, data: Written) -> yaml.ScalarNode:
        return self.represent_scalar(self.resolve(yaml.ScalarNode, data, (True, False)), str(data))

    def represent_list(self, data: Any) -> yaml.SequenceNode:
        return self.represent_sequence("tag:yaml.org,2002:seq", data, all(isinstance(item, str) for item in data))


_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_representer(Written, _Dumper.represent_written)
_Dumper.add_representer(list, _Dumper.represent_list)


def to_yaml(rows: list[dict[str, Any]]) -> str:
    return yaml.dump(rows, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10_000).removesuffix("...\n")


def edits_to_add(suite_file: Path, suite: str, cases: list[dict[str, Any]]) -> dict[Path, str]:
    """The new text of each file that has to change."""
    text = read_text(suite_file)
    node = _cases_node(text, suite_file, suite)
    items = node.value if isinstance(node, yaml.SequenceNode) else [node]
    last = suite_file.parent / items[-1].value if isinstance(items[-1], yaml.ScalarNode) else None
    if last and last.is_file() and last.suffix.lower() in (".jsonl", ".ndjson"):
        rows = ({key: value for key, value in case.items() if key != "vars"} | case.get("vars", {}) for case in cases)
        old = read_text(last)
        return {last: _insert(old, len(old), "".join(_one_line(row) + "\n" for row in rows))}
    if last and last.is_file() and last.suffix.lower() in YAML:
        listing = yaml.compose(own := read_text(last), LOADER)
        if isinstance(listing, yaml.SequenceNode):
            return {last: _extend(own, listing, cases)}
    if not last:
        return {suite_file: _extend(text, node, cases)}
    if last.is_dir():
        return {_unused(last / f"{cases[0]['id'].replace('/', '-')}.yaml"): to_yaml(cases)}
    # A spreadsheet is never rewritten: the cases go in a file beside it.
    new = _unused(suite_file.with_name(INCIDENTS))
    if isinstance(node, yaml.SequenceNode):
        return {new: to_yaml(cases), suite_file: _extend(text, node, [new.name])}
    start, end = node.start_mark.index, node.end_mark.index
    return {new: to_yaml(cases), suite_file: f"{text[:start]}[{json.dumps(node.value)}, {new.name}]{text[end:]}"}


def _cases_node(text: str, suite_file: Path, suite: str) -> Any:
    """What stands after the suite's `cases:`: a list, or the name of one file."""
    node: Any = yaml.compose(text, LOADER)
    for key in ("suites", suite, "cases"):
        node = next((value for name, value in node.value if name.value == key), None)
        if node is None or (key == "cases" and isinstance(node, yaml.MappingNode)):
            raise UsageError(
                f"cannot tell where the cases of '{suite}' are listed", "Write them as a list.", str(suite_file)
            )
    return node


def _one_line(value: Any) -> str:
    return msgspec.json.format(to_json(value), indent=0)


def _unused(path: Path) -> Path:
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(each for each in itertools.chain([path], numbered) if not each.exists())


def _extend(text: str, listing: yaml.SequenceNode, items: list[Any]) -> str:
    if listing.flow_style:
        added = ", ".join(_one_line(item) for item in items)
        if listing.value:
            at, added = listing.value[-1].end_mark.index, f", {added}"
        else:
            at = listing.end_mark.index - 1
        return text[:at] + added + text[at:]
    # The list runs up to the next line that is neither blank, a comment nor indented under it.
    start = text.rfind("\n", 0, text.rfind("-", 0, listing.value[-1].start_mark.index)) + 1
    lines = text[start:].splitlines(keepends=True)
    indent = _indent_of(lines[0])
    end = position = start
    for number, line in enumerate(lines):
        position += len(line)
        if line.strip() and (not number or _indent_of(line) > indent):
            end = position
        elif line.strip() and not line.lstrip().startswith("#"):
            break
    block = to_yaml(items) if isinstance(items[0], dict) else f"- {items[0]}\n"
    return _insert(text, end, textwrap.indent(block, " " * indent))


def _indent_of(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _insert(text: str, at: int, lines: str) -> str:
    lines = ("\n" if at and text[at - 1] != "\n" else "") + lines
    return text[:at] + (lines.replace("\n", "\r\n") if "\r\n" in text else lines) + text[at:]
