"""A suite's `params` and tools as the fields of a Gemini request, with the meaning that litellm gives them."""

import re
from typing import Any

from llmreg.formats.base import ModelFacts, Request, Unsupported
from llmreg.formats.schemas import Schema, response_schema, rewrite_schema
from llmreg.formats.turns import THINKING_BUDGETS, given_params

_BEFORE_GEMINI_3 = re.compile(r"gemma-|gemini-(?:[12](?:\.\d+)?|exp|(?:pro|flash)(?!-(?:lite-)?latest$))(?:-|$)")
_TAKES_JSON_SCHEMA = re.compile(r"gemini-(?!1[.-])\d|gemini-.*-latest$")
_TOOL_NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_.:-]{0,63}")
_SAMPLING = {"temperature": "temperature", "top_p": "topP", "top_k": "topK"}
_PENALTIES = {"frequency_penalty": "frequencyPenalty", "presence_penalty": "presencePenalty"}
_TOOL_MODES = {"auto": "AUTO", "required": "ANY", "none": "NONE"}
_SMALLEST_BUDGETS = {"gemini-2.5-flash-lite": 512, "gemini-2.5-pro": 128, "gemini-2.5-flash": 1}


def has_trait(model: ModelFacts, trait: str) -> bool:
    """Whether a model has something that came with Gemini 3. litellm's table overrules the model's name."""
    return bool(model.listed.get(trait, not _BEFORE_GEMINI_3.match(model.name)))


def write_params(request: Request, model: ModelFacts) -> dict[str, Any]:
    params = given_params(request)
    fields: dict[str, Any] = {}
    config: dict[str, Any] = {}
    if request.tools:
        fields["tools"] = [{"functionDeclarations": [_declaration(tool) for tool in request.tools]}]
    for name, value in params.items():
        match name, value:
            case "max_tokens" | "max_completion_tokens", int():
                config["maxOutputTokens"] = value
            case _ if name in _SAMPLING and model.listed.get("supports_sampling_params", True):
                config[_SAMPLING[name]] = value
            case _ if name in _PENALTIES and _takes_penalties(model):
                config[_PENALTIES[name]] = value
            case "seed", int():
                config["seed"] = value
            case "stop", str():
                config["stopSequences"] = [value]
            case "stop", [_, *_]:
                config["stopSequences"] = value
            case "response_format", _:
                config.update(_response_format(value, model))
            case "reasoning_effort", str() if model.listed.get("supports_reasoning"):
                config["thinkingConfig"] = _effort(value, model)
            case "thinking", _ if model.listed.get("supports_reasoning"):
                config["thinkingConfig"] = _thinking(value, model)
            case "tool_choice", _ if request.tools:
                fields["toolConfig"] = {"functionCallingConfig": _tool_choice(value, request.tools)}
            case "parallel_tool_calls", True:
                pass  # the API has no such setting, and always allows them
            case "safety_settings", list():
                fields["safetySettings"] = value
            case _:
                raise Unsupported(name)
    if request.tools and config.get("responseMimeType") == "application/json":
        raise Unsupported("response_format with tools")
    if config:
        fields["generationConfig"] = config
    return fields


def _takes_penalties(model: ModelFacts) -> bool:
    return bool(model.listed.get("gemini_supports_penalty_parameters", _BEFORE_GEMINI_3.match(model.name)))


def _declaration(tool: dict[str, Any]) -> dict[str, Any]:
    if not _TOOL_NAME.fullmatch(tool["name"]):
        raise Unsupported(f"the tool name {tool['name']!r}")
    declaration = {"name": tool["name"]}
    if tool.get("description"):
        declaration["description"] = tool["description"]
    if tool.get("parameters"):
        # `parameters` would take only a part of JSON Schema.
        declaration["parametersJsonSchema"] = rewrite_schema({"type": "object", **tool["parameters"]}, _const_as_enum)
    return declaration


def _const_as_enum(schema: Schema) -> Schema:
    """Gemini passes over `const`, but keeps to an `enum` of strings or numbers."""
    kind = {str: "string", int: "integer", float: "number"}.get(type(schema.get("const")))
    if kind:
        schema["enum"] = [schema.pop("const")]
        schema.setdefault("type", kind)
    return schema


def _tool_choice(choice: Any, tools: list[dict[str, Any]]) -> dict[str, Any]:
    match choice:
        case str() if choice in _TOOL_MODES:
            return {"mode": _TOOL_MODES[choice]}
        case {"function": {"name": name}} if any(tool["name"] == name for tool in tools):
            return {"mode": "ANY", "allowedFunctionNames": [name]}
    raise Unsupported("tool_choice")


def _response_format(value: Any, model: ModelFacts) -> dict[str, Any]:
    if value == {"type": "text"}:
        return {"responseMimeType": "text/plain"}
    if value == {"type": "json_object"}:
        return {"responseMimeType": "application/json"}
    takes_json_schema = model.listed.get("gemini_supports_response_json_schema", _TAKES_JSON_SCHEMA.match(model.name))
    if not takes_json_schema or not model.listed.get("supports_response_schema"):
        raise Unsupported("response_format")
    schema = rewrite_schema(response_schema(value), _const_as_enum)
    return {"responseMimeType": "application/json", "responseJsonSchema": schema}


def _effort(effort: str, model: ModelFacts) -> dict[str, Any]:
    thinks = effort not in ("none", "disable")
    if has_trait(model, "gemini_uses_thinking_level"):
        return {"thinkingLevel": _thinking_level(effort if thinks else "minimal", model), "includeThoughts": thinks}
    return {"thinkingBudget": _thinking_budget(effort, model) if thinks else 0, "includeThoughts": thinks}


def _thinking_level(effort: str, model: ModelFacts) -> str:
    if effort == "minimal":
        return "minimal" if model.listed.get("supports_minimal_reasoning_effort", "flash" in model.name) else "low"
    if effort in ("low", "medium", "high"):
        return effort
    raise Unsupported("reasoning_effort")


def _thinking_budget(effort: str, model: ModelFacts) -> int:
    if effort in THINKING_BUDGETS:
        return THINKING_BUDGETS[effort]
    for family, budget in _SMALLEST_BUDGETS.items():
        if effort == "minimal" and family in model.name:
            return budget
    raise Unsupported("reasoning_effort")


def _thinking(thinking: Any, model: ModelFacts) -> dict[str, Any]:
    match thinking:
        case {"type": "enabled", "budget_tokens": int(budget), **others} if not others:
            if not has_trait(model, "gemini_uses_thinking_level"):
                return {"thinkingBudget": budget, "includeThoughts": True} if budget else {"thinkingBudget": 0}
    raise Unsupported("thinking")
