"""Lets llmreg call providers and assertions that were written for promptfoo."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import importlib.util
import inspect
import json
import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

Function = Callable[..., Any]
_NOT_SUPPLIED = ("provider", "providerResponse", "logProbs", "metadata", "trace", "assert", "options", "description")


class Variables(NamedTuple):
    """How a case's variables differ from the test's: llmreg keeps some names for itself, and reads numbers as text."""

    renamed: dict[str, str]
    numbers: list[str]

    def of(self, case: dict[str, Any], added: Sequence[str]) -> dict[str, Any]:
        variables = {self.renamed.get(name, name): value for name, value in case.items() if name not in added}
        for name in self.numbers:
            with contextlib.suppress(KeyError, TypeError, ValueError):
                variables[name] = json.loads(variables[name])
        return variables


class Context(dict[str, Any]):
    """Asking for what only promptfoo knows is an error, since a default in its place could let a check pass."""

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self or key in _NOT_SUPPLIED else default


def load(file: str, name: str) -> Function:
    function: Function = functools.reduce(getattr, name.split("."), _module((Path(__file__).parent / file).resolve()))
    return function


@functools.cache
def _module(path: Path) -> Any:
    sys.path.insert(0, str(path.parent))
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec
    assert spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(path.stem, module)
    spec.loader.exec_module(module)
    return module


def provider(function: Function, variables: Variables, id: str = "", config: Any = None) -> Function:
    """`function(prompt, options, context)` as a target. In `config`, `${NAME}` is an environment variable."""

    def arguments(case: dict[str, Any]) -> tuple[Any, ...]:
        prompt = case["prompt"] if len(case["messages"]) == 1 else json.dumps(case["messages"])
        settings = re.sub(r"\$\{(\w+)\}", lambda name: json.dumps(os.environ[name[1]])[1:-1], json.dumps(config or {}))
        given = variables.of(case, added=("id", "prompt", "messages"))
        return prompt, {"id": id, "config": json.loads(settings)}, Context(vars=given, test=Context(vars=given))

    async def async_target(case: dict[str, Any]) -> dict[str, Any]:
        return _answer(await function(*arguments(case)))

    def target(case: dict[str, Any]) -> dict[str, Any]:
        return _answer(function(*arguments(case)))

    return async_target if inspect.iscoroutinefunction(function) else target


def _answer(result: dict[str, Any]) -> dict[str, Any]:
    if result.get("error") or result.get("output") is None:
        raise RuntimeError(result.get("error") or "the provider returned no 'output'")
    output, usage = result["output"], result.get("tokenUsage") or {}
    if not isinstance(output, str):
        output = json.dumps(output, ensure_ascii=False, separators=(",", ":"))
    answer = {"output": output, "cost": result.get("cost"), "stop": result.get("finishReason")}
    if "prompt" in usage and "completion" in usage:
        answer["usage"] = {"input_tokens": usage["prompt"], "output_tokens": usage["completion"]}
    return {key: value for key, value in answer.items() if value is not None}


def assertion(
    variables: Variables,
    threshold: float | None = None,
    config: Any = None,
    negated: bool = False,
    parse_json: bool = False,
) -> Callable[[Function], Function]:
    """Makes `function(output, context)` a check."""

    def decorate(function: Function) -> Function:
        def check(output: str, case: dict[str, Any], transcript: Any) -> dict[str, Any]:
            sent = [{"role": m.role, "content": m.content} for m in (*transcript.preamble, transcript.messages[0])]
            prompt = sent[0]["content"] if len(sent) == 1 else json.dumps(sent)
            given = variables.of(case, added=("id",))
            context = Context(prompt=prompt, vars=given, test=Context(vars=given), config=config or {})
            result = function(json.loads(output) if parse_json else output, context)
            passed, score, reason = _verdict(asyncio.run(result) if inspect.iscoroutine(result) else result, threshold)
            if negated and transcript.stop in ("length", "filtered"):
                return {"pass": False, "reason": "the answer was cut off, so it cannot pass on what it lacks"}
            return {"pass": passed != negated, "score": score, "reason": reason}

        return check

    return decorate


def _verdict(result: Any, threshold: float | None) -> tuple[bool, float | None, str | None]:
    if isinstance(result, str):
        result = json.loads(result if result.startswith("{") else result.lower())
    if isinstance(result, bool):
        return result, None, None
    if isinstance(result, (int, float)):
        return (result > 0 if threshold is None else result >= threshold), result, f"the score is {result:g}"
    fields = result if isinstance(result, dict) else getattr(result, "__dict__", {})
    passed, score = fields.get("pass", fields.get("pass_")), fields.get("score")
    if not isinstance(passed, bool) or score is None:
        raise TypeError(f"an assertion must return a boolean, a number or pass, score and reason, not {result!r}")
    return passed and (threshold is None or score >= threshold), score, fields.get("reason")
