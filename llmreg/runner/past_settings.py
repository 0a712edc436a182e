"""A target's settings as they were when the baseline was recorded, as far as its facts tell."""

import json
import re
from typing import Any

from msgspec import convert

from llmreg.core.secrets import REDACTED
from llmreg.providers.catalogue import provider_of
from llmreg.runner.parts import Settings, with_values
from llmreg.suite.project import Job
from llmreg.targets.model import ModelTarget
from llmreg.targets.prompt import Prompt, PromptMessage
from llmreg.targets.python import PythonTarget

_NO_PART_OF_A_TARGET = ("judges", "simulator")
_NO_EFFECT = ("deterministic",)


def past_settings(job: Job, facts: dict[str, str]) -> tuple[Settings, list[str]]:
    """Also says what changed and cannot be put back. Files are left to `past_files`."""
    today = job.suite.setup(job.target)
    changed = [name for name in facts | today if facts.get(name) != today.get(name)]
    spec, prompt, lost = job.target.spec, job.prompt, []
    for name in changed:
        was = facts.get(name, "")
        is_swapped = name == "model" and not (was or isinstance(job.target, ModelTarget))  # by `run --model`
        if name.startswith("file ") or name in _NO_EFFECT or is_swapped:
            continue
        if name in _NO_PART_OF_A_TARGET:
            lost.append(f"the {name}, since every version is tested with today's")
        elif name == "model" and "endpoint" in changed:
            lost.append("the model, since its endpoint changed too")
        elif (values := _old_values(job, name, was)) is None:
            lost.append(f"the {name}, which the baseline does not hold in full")
        elif name == "prompt":
            prompt = values["prompt"]
        else:
            spec = with_values(spec, **values)
    return Settings(spec, prompt), lost


def _old_values(job: Job, name: str, was: str) -> dict[str, Any] | None:
    """The keys of the target that one fact stands for."""
    spec = job.target.spec
    if name == "parameters" and isinstance(job.target, ModelTarget):
        return _old_parameters(job, was)
    if REDACTED in was:
        return None
    if name == "prompt":
        return {"prompt": _old_prompt(was, job.prompt)}
    if name == "tools":
        return {"tools": json.loads(was or "[]")}
    if name == "allow_cut_off":
        return {name: bool(was)}
    if name == "function" and was and isinstance(job.target, PythonTarget):
        return {"python": was}
    if not isinstance(job.target, ModelTarget):
        return None
    if name == "system prompt":
        return {"system": was or None}
    if name == "model" and was:
        if provider_of(was) == provider_of(spec.model):
            return {"model": was, "price": None}
        # Another provider must not be sent this one's key.
        return None if spec.api_base else {"model": was, "price": None, "api_key_env": None}
    if name == "caps":
        steps = re.match(r"(\d+) steps", was)  # it is there only while the target has tools
        return {"max_steps": int(steps[1])} if steps else {}
    return None


def _old_parameters(job: Job, was: str) -> dict[str, Any] | None:
    old, real = json.loads(was or "{}"), job.target.spec.params
    shown = json.loads(job.suite.setup(job.target).get("parameters", "{}"))
    # The facts mask keys and leave out headers, so whatever looks unchanged is taken from today's.
    old |= {name: value for name, value in real.items() if name not in shown or shown[name] == old.get(name, ...)}
    return None if REDACTED in json.dumps(old) else {"params": old}


def _old_prompt(was: str, today: Prompt) -> Prompt:
    """The fact is the one message, or else each message after its role."""
    before_first, *pieces = re.split(r"(?:\A|\n)(system|developer|user|assistant): ", was)
    roles, contents = pieces[::2], pieces[1::2]
    if before_first or len(roles) < 2 or roles[-1] != "user" or (len(today.messages or ()) == 1 and roles[0] == "user"):
        return Prompt(was or None)
    messages = [{"role": role, "content": content} for role, content in zip(roles, contents, strict=True)]
    return Prompt(convert(messages, list[PromptMessage]))
