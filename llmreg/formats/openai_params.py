"""A suite's `params` as OpenAI's two APIs and the compatible providers take them.

They must mean what they mean through litellm. Whatever litellm would refuse, or rewrite in a way that is not
reproduced here, raises `Unsupported`.
"""

import re
from collections.abc import Collection, Mapping
from typing import Any

from llmreg.formats.base import ModelFacts, Unsupported

# These are instructions to litellm, and no part of a request.
_CLIENT_PARAMS = {
    *("extra_headers", "drop_params", "additional_drop_params", "allowed_openai_params", "api_version", "metadata"),
    *("organization", "num_retries", "max_retries", "timeout"),
}
_LIMITS = ("max_tokens", "max_completion_tokens")
_BASIC = {*_LIMITS, "temperature", "top_p", "seed", "stop", "response_format", "extra_body"}
_TOOL_USE = {"tool_choice", "parallel_tool_calls"}
_PENALTIES = {"presence_penalty", "frequency_penalty"}
_LOGPROBS = {"logprobs", "top_logprobs"}
_STANDARD = _BASIC | _TOOL_USE | _PENALTIES | _LOGPROBS | {"logit_bias", "n", "service_tier"}
_OLLAMA = _BASIC - {"extra_body"}
_KNOWN = {
    "openrouter": {
        *_STANDARD,
        *("reasoning_effort", "reasoning", "provider", "models", "route", "transforms"),
        *("top_k", "top_a", "min_p", "repetition_penalty"),
    },
    "groq": _STANDARD | {"reasoning_effort"},
    "deepseek": _STANDARD | {"reasoning_effort", "thinking"},
    "mistral": _BASIC | _TOOL_USE,
    "xai": _BASIC | _TOOL_USE | _LOGPROBS | {"reasoning_effort", "user", "n"},
    "ollama": _OLLAMA,
    "ollama_chat": _OLLAMA,
}
_RESPONSES_AS_IS = {
    *("temperature", "top_p", "parallel_tool_calls", "service_tier", "store", "user"),
    *("prompt_cache_key", "prompt_cache_retention", "safety_identifier"),
}
_RESPONSES_REWRITTEN = {*_LIMITS, "reasoning_effort", "verbosity", "response_format", "tool_choice"}
_LEAST_OUTPUT_TOKENS = 16  # that the Responses API accepts


def is_o_series(model: ModelFacts) -> bool:
    return model.provider == "openai" and bool(model.listed) and model.name[:1] == "o" and model.name[1:2].isdigit()


def is_reasoning_model(model: ModelFacts) -> bool:
    """Whether it is one of OpenAI's own reasoning models, which take other parameters than the rest."""
    if model.provider != "openai" or "gpt-5-chat" in model.name or "gpt-oss" in model.name:
        return False
    return bool(model.listed.get("supports_reasoning") or is_o_series(model) or _version(model) >= (5, 0))


def _version(model: ModelFacts) -> tuple[int, int]:
    found = re.search(r"gpt-(\d)(?:\.(\d+))?(?!\d)", model.name)
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)


def chat_params(given: Mapping[str, Any], model: ModelFacts, has_tools: bool) -> dict[str, Any]:
    params = {name: value for name, value in given.items() if value is not None}
    if not params:
        return params
    _refuse(params, _CLIENT_PARAMS)
    if model.provider in _KNOWN:
        _refuse(params, params.keys() - _KNOWN[model.provider])
    if not isinstance(params.get("reasoning_effort", ""), str):
        raise Unsupported("reasoning_effort")
    match model.provider:
        case "openai" if is_reasoning_model(model):
            _check_for_reasoning_model(params, model)
            if has_tools and params.get("reasoning_effort", "none") != "none" and _version(model) >= (5, 4):
                raise Unsupported("reasoning_effort")  # these reason with tools only in the Responses API
            _rename(params, "max_tokens", "max_completion_tokens")
        case "openai":
            pass
        case "hosted_vllm":
            _refuse(params, {"thinking"})
        case "openrouter":
            if params.get("reasoning_effort") == "max":
                params["reasoning_effort"] = "xhigh"
        case "deepseek":
            _adapt_for_deepseek(params)
        case "mistral":
            _adapt_for_mistral(params, has_tools)
        case "groq" | "xai" | "ollama" | "ollama_chat":
            _check_against_table(params, model)
            _rename(params, "max_completion_tokens", "max_tokens")
        case _:
            _refuse(params, params)
    extra = params.pop("extra_body", {})
    if not isinstance(extra, dict):
        raise Unsupported("extra_body")
    return params | extra


def responses_params(given: Mapping[str, Any], model: ModelFacts) -> dict[str, Any]:
    params = {name: value for name, value in given.items() if value is not None}
    _refuse(params, params.keys() - _RESPONSES_AS_IS - _RESPONSES_REWRITTEN)
    reasons = is_reasoning_model(model)
    if reasons:
        _check_for_reasoning_model(params, model)
    body = {name: value for name, value in params.items() if name in _RESPONSES_AS_IS}
    _rename(params, "max_tokens", "max_completion_tokens")
    if (limit := params.get("max_completion_tokens")) is not None:
        if not isinstance(limit, int) or limit < _LEAST_OUTPUT_TOKENS:
            raise Unsupported("max_tokens")
        body["max_output_tokens"] = limit
    if effort := params.get("reasoning_effort"):
        body["reasoning"] = effort if isinstance(effort, dict) else {"effort": effort}
    if "response_format" in params:
        body["text"] = {"format": _text_format(params["response_format"])}
    if "verbosity" in params:
        body.setdefault("text", {})["verbosity"] = params["verbosity"]
    if "tool_choice" in params:
        body["tool_choice"] = _responses_tool_choice(params["tool_choice"])
    if (reasons or effort) and not body.setdefault("store", False):
        body["include"] = ["reasoning.encrypted_content"]  # so that the next request can hand the reasoning back
    return body


def _refuse(params: Mapping[str, Any], names: Collection[str]) -> None:
    for name in params:
        if name in names:
            raise Unsupported(name)


def _rename(params: dict[str, Any], old: str, new: str) -> None:
    if old in params:
        if new in params:
            raise Unsupported(old)
        params[new] = params.pop(old)


def _check_for_reasoning_model(params: Mapping[str, Any], model: ModelFacts) -> None:
    listed = model.listed
    effort = params.get("reasoning_effort")
    if isinstance(effort, dict):
        effort = effort.get("effort")
    if effort is not None and not _takes_effort(listed, effort):
        raise Unsupported("reasoning_effort")
    _refuse(params, _PENALTIES)
    if is_o_series(model):
        _refuse(params, {"verbosity"})
        if not listed.get("supports_parallel_function_calling"):
            _refuse(params, {"parallel_tool_calls"})
    else:
        _refuse(params, {"stop", "logit_bias", "modalities", "prediction", "audio"})
    reasoning_is_off = (effort or listed.get("default_reasoning_effort")) == "none"
    if not (reasoning_is_off and listed.get("supports_none_reasoning_effort")):
        _refuse(params, {"top_p", *_LOGPROBS})
        if params.get("temperature", 1) != 1:
            raise Unsupported("temperature")


def _takes_effort(listed: Mapping[str, Any], effort: Any) -> bool:
    if levels := listed.get("reasoning_effort_levels"):
        return effort in levels
    return bool(listed.get(f"supports_{effort}_reasoning_effort", effort != "xhigh"))


def _check_against_table(params: Mapping[str, Any], model: ModelFacts) -> None:
    if not model.listed.get("supports_reasoning"):
        _refuse(params, {"reasoning_effort"})
    if model.provider == "xai":
        _refuse(params, {"stop"})  # only some of its models take it
    wants_schema = isinstance(params.get("response_format"), dict) and "json_schema" in params["response_format"]
    if model.provider == "groq" and wants_schema and not model.listed.get("supports_response_schema"):
        raise Unsupported("response_format")  # litellm imitates it with a tool


def _adapt_for_deepseek(params: dict[str, Any]) -> None:
    effort = params.get("reasoning_effort")
    if "thinking" in params:
        if effort or params["thinking"] not in ({"type": "enabled"}, {"type": "disabled"}):
            raise Unsupported("thinking")
    elif effort == "none":
        del params["reasoning_effort"]
        params["thinking"] = {"type": "disabled"}
    elif effort in ("minimal", "low", "medium", "high", "xhigh", "max"):
        params["thinking"] = {"type": "enabled"}
    elif effort is not None:
        raise Unsupported("reasoning_effort")


def _adapt_for_mistral(params: dict[str, Any], has_tools: bool) -> None:
    _rename(params, "max_completion_tokens", "max_tokens")
    _rename(params, "seed", "random_seed")
    if not has_tools:
        params.pop("tool_choice", None)
    elif params.get("tool_choice") == "required":
        params["tool_choice"] = "any"


def _text_format(response_format: Any) -> dict[str, Any]:
    match response_format:
        case {"type": "json_schema", "json_schema": {"schema": _} as schema}:
            return {"type": "json_schema", "name": "response_schema", "strict": False, **schema}
        case {"type": "json_object" | "text" as kind} if len(response_format) == 1:
            return {"type": kind}
    raise Unsupported("response_format")


def _responses_tool_choice(choice: Any) -> Any:
    match choice:
        case "auto" | "none" | "required":
            return choice
        case {"type": "function", "function": {"name": name}}:
            return {"type": "function", "name": name}
    raise Unsupported("tool_choice")
