"""Writing a suite as a person would lay it out."""

import re
from typing import Any

import yaml

_LONGEST_INLINE = 90  # characters of a list or a mapping that is kept on one line
_NO_FOLDING = 10**6
_ONE_A_LINE = ("checks", "cases", "targets", "suites", "all_of", "any_of", "matrix", "prompt", "main")


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


def suite_text(data: dict[str, Any]) -> str:
    sections = (_node({key: value}, may_be_inline=False) for key, value in data.items())
    return "\n".join(yaml.serialize(node, Dumper=_Dumper, allow_unicode=True, width=_NO_FOLDING) for node in sections)


def _node(value: Any, may_be_inline: bool = True, items_may_be_inline: bool = True) -> yaml.Node:
    if isinstance(value, str):
        return yaml.ScalarNode("tag:yaml.org,2002:str", str(value), style=_style(value))
    if not isinstance(value, dict | list):
        return yaml.representer.SafeRepresenter().represent_data(value)
    inline = may_be_inline and len(shown := repr(value)) <= _LONGEST_INLINE and "\\n" not in shown
    if isinstance(value, list):
        items = [_node(item, items_may_be_inline) for item in value]
        return yaml.SequenceNode("tag:yaml.org,2002:seq", items, flow_style=inline)
    pairs = [(_node(key), _node(item, key not in _ONE_A_LINE, key != "cases")) for key, item in value.items()]
    return yaml.MappingNode("tag:yaml.org,2002:map", pairs, flow_style=inline)


def _style(text: str) -> str | None:
    if re.search("[\x85\u2028\u2029]", text):  # YAML takes these for line ends
        return '"'
    if "\n" in text:
        return "|"
    return "'" if re.fullmatch(r"[-+\d.eE]+", text) else None  # PyYAML would leave 1e3 bare
