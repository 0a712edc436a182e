"""A suite's `params` and tools as the fields of an Anthropic request, with the meaning that litellm gives them."""

import re
from typing import Any

from llmreg.formats.base import ModelFacts, Request, Unsupported
from llmreg.formats.schemas import Schema, response_schema, rewrite_schema
from llmreg.formats.turns import THINKING_BUDGETS, given_params

IDENTIFIER = re.compile(r"[a-zA-Z0-9_-]{1,128}")  # what the API takes as a tool's name or a call's id

_UNLISTED_MAX_TOKENS = 128_000
_ANSWER_TOKENS = 4096  # allowed beyond a thinking budget, where no limit is set
_BUDGETS = {"minimal": 1024, **THINKING_BUDGETS, "xhigh": 8192, "max": 16384}
_TOOL_CHOICES = {"auto": "auto", "required": "any", "none": "none"}
_SERVICE_TIERS = {"auto": "auto", "default": "standard_only", "standard_only": "standard_only"}

# Structured output refuses these limits, so the model is told of them in the description.
_LIMITS_IN_WORDS = {
    "minItems": "minimum number of items: {}",
    "maxItems": "maximum number of items: {}",
    "minimum": "minimum value: {}",
    "maximum": "maximum value: {}",
    "minLength": "minimum length: {}",
    "maxLength": "maximum length: {}",
}
_ACCEPTED_KEYWORDS = {
    *("type", "title", "description", "default", "enum", "const", "format", "pattern"),
    *("properties", "required", "additionalProperties", "items", "minItems", "anyOf"),
}


def default_max_tokens(model: ModelFacts) -> int:
    """The limit that is sent where `params` set none and give no thinking budget. The API requires one."""
    return int(model.listed.get("max_output_tokens") or model.listed.get("max_tokens") or _UNLISTED_MAX_TOKENS)


def write_params(request: Request, model: ModelFacts) -> dict[str, Any]:
    params = given_params(request)
    fields: dict[str, Any] = {}
    if request.tools:
        fields["tools"] = [_tool(tool) for tool in request.tools]
    for name, value in params.items():
        match name, value:
            case "max_tokens" | "max_completion_tokens", int():
                fields["max_tokens"] = value
            case "temperature" | "top_p" | "top_k", _ if _takes_sampling(model, name, value):
                fields[name] = value
            case "stop", str():
                fields["stop_sequences"] = [value]
            case "stop", [_, *_]:
                fields["stop_sequences"] = value
            case "service_tier", str() if value in _SERVICE_TIERS:
                fields["service_tier"] = _SERVICE_TIERS[value]
            case "tool_choice" | "parallel_tool_calls", _ if request.tools:
                fields["tool_choice"] = _tool_choice(params, model)
            case "response_format", {"type": "text"}:
                pass
            case "response_format", _ if model.listed.get("supports_native_structured_output"):
                schema = rewrite_schema(response_schema(value), _output_schema)
                fields.setdefault("output_config", {})["format"] = {"type": "json_schema", "schema": schema}
            case "thinking", {"type": str(kind)} if _takes_thinking(model, kind) and value.get("display") != "updates":
                fields["thinking"] = value
            case "reasoning_effort", str() if model.listed.get("supports_reasoning"):
                _set_effort(fields, value, model)
            case _:
                raise Unsupported(name)
    if "max_tokens" not in fields:
        budget = fields.get("thinking", {}).get("budget_tokens")
        fields["max_tokens"] = budget + _ANSWER_TOKENS if isinstance(budget, int) else default_max_tokens(model)
    return fields


def _tool(tool: dict[str, Any]) -> dict[str, Any]:
    schema = {"type": "object", "properties": {}, **(tool.get("parameters") or {})}
    # litellm renames such a tool, and rewrites such a schema, into what the API accepts.
    if not IDENTIFIER.fullmatch(tool["name"]):
        raise Unsupported(f"the tool name {tool['name']!r}")
    if schema["type"] != "object" or schema.keys() & {"anyOf", "oneOf", "allOf", "$ref", "definitions"}:
        raise Unsupported(f"the parameters of the tool {tool['name']!r}")
    written = {"name": tool["name"], "input_schema": schema}
    if tool.get("description"):
        written["description"] = tool["description"]
    return written


def _takes_sampling(model: ModelFacts, name: str, value: Any) -> bool:
    if name == "temperature" and value == 1:
        return True
    # litellm judges a model that it does not list by its name.
    return bool(model.listed.get("supports_sampling_params", bool(model.listed)))


def _tool_choice(params: dict[str, Any], model: ModelFacts) -> dict[str, Any]:
    choice: dict[str, Any]
    match params.get("tool_choice", "auto"):
        case str(word) if word in _TOOL_CHOICES:
            choice = {"type": _TOOL_CHOICES[word]}
        case {"function": {"name": str(name)}}:
            choice = {"type": "tool", "name": name}
        case _:
            raise Unsupported("tool_choice")
    if choice["type"] in ("any", "tool") and model.listed.get("supports_forced_tool_use") is False:
        raise Unsupported("tool_choice")
    if "parallel_tool_calls" in params and choice["type"] != "none":
        choice["disable_parallel_tool_use"] = not params["parallel_tool_calls"]
    return choice


def _takes_thinking(model: ModelFacts, kind: str) -> bool:
    """Whether the model takes this type of `thinking` as it is written. litellm converts the others."""
    listed = model.listed
    if not listed.get("supports_reasoning"):
        return False
    adaptive = bool(listed.get("supports_adaptive_thinking"))
    if kind == "enabled":
        return not adaptive or bool(listed.get("supports_legacy_thinking"))
    if kind == "disabled":
        return not listed.get("thinking_always_on")
    return kind == "adaptive" and adaptive


def _set_effort(fields: dict[str, Any], effort: str, model: ModelFacts) -> None:
    listed = model.listed
    if effort == "none" and not listed.get("thinking_always_on"):
        if listed.get("thinking_on_by_default"):
            fields["thinking"] = {"type": "disabled"}
    elif effort not in _BUDGETS:
        raise Unsupported("reasoning_effort")
    elif not listed.get("supports_adaptive_thinking"):
        fields["thinking"] = {"type": "enabled", "budget_tokens": _BUDGETS[effort]}
    elif effort == "xhigh" and not listed.get("supports_xhigh_reasoning_effort"):
        raise Unsupported("reasoning_effort")
    else:
        fields["thinking"] = {"type": "adaptive", "display": "summarized"}
        fields.setdefault("output_config", {})["effort"] = "low" if effort == "minimal" else effort


def _output_schema(schema: Schema) -> Schema:
    notes = []
    for keyword, words in _LIMITS_IN_WORDS.items():
        enforced = keyword == "minItems" and schema.get(keyword) in (0, 1)
        if keyword in schema and not enforced:
            notes.append(words.format(schema.pop(keyword)))
    if notes:
        schema["description"] = f"{schema.get('description', '')} Note: {', '.join(notes)}.".lstrip()
    if not schema.keys() <= _ACCEPTED_KEYWORDS or ("enum" in schema and isinstance(schema.get("type"), list)):
        raise Unsupported("this schema in response_format")
    if "properties" in schema or "object" in str(schema.get("type")):
        if not schema.get("properties") or schema.get("additionalProperties", False) is not False:
            raise Unsupported("an object with any keys in response_format")
        schema["additionalProperties"] = False
    return schema
