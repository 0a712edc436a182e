"""The tools that a target is offered."""

from typing import Any

import msgspec

from llmreg.core.errors import UsageError


def tool_definitions(tools: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """`{name, description, parameters}` for each tool, from the bare, OpenAI or Anthropic form."""
    definitions = []
    for tool in tools:
        definition = dict(tool["function"] if isinstance(tool.get("function"), dict) else tool)
        definition.pop("type", None)
        if not isinstance(definition.get("name"), str):
            raise UsageError("a tool has no 'name'", "Give each tool a name, a description and parameters.")
        definition.setdefault("parameters", definition.pop("input_schema", {"type": "object", "properties": {}}))
        from llmreg.core.schemas import require_schema

        require_schema(definition["parameters"])
        definitions.append(definition)
    return definitions


def describe_tools(tools: list[dict[str, Any]]) -> str:
    return msgspec.json.format(msgspec.json.encode(tools), indent=1).decode() if tools else ""
