"""The user's own function as a check."""

import re
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from llmreg.checks import services
from llmreg.checks.base import (
    Check,
    Context,
    Grade,
    Needs,
    Resources,
    unless_key_removed,
)
from llmreg.core.convert import Positive, plain
from llmreg.core.errors import SampleError
from llmreg.core.messages import Message
from llmreg.core.text import as_text, digest, excerpt
from llmreg.core.transcript import Transcript
from llmreg.core.usercode import Crashed, Raised, TimedOut

# Besides their fields, a check's function sees these properties of the record.
_PROPERTIES: dict[type, tuple[str, ...]] = {
    Transcript: ("tool_calls", "retrievals", "retrieved", "truncated"),
    Message: ("content", "reasoning", "tool_calls", "attachments"),
}


class Python(Check, kw_only=True):
    """Your own function of (output, case) returns true, or a mapping with `pass`, `score` and `reason`."""

    reads_answer = False
    example = "python: checks.py:is_polite"
    value: str
    timeout: Positive = 120

    def needs(self, resources: Resources) -> Needs:
        source = resources.workspace.function_source(self.value)
        variables = quoted_names(source) - {"id", "input", "expected", "note"}
        return Needs(functions=(self.value,), facts={"code": digest(source)}, variables=variables)

    async def grade(self, text: str, context: Context) -> Grade:
        async def give_transcript(_topic: str, _data: Any) -> Any:
            return _as_objects(context.transcript)

        arguments = {"output": text, "case": plain(context.case.variables)}
        try:
            returned = await services.user_functions().call(
                "check", self.value, arguments, self.timeout, give_transcript
            )
        except TimedOut:
            raise SampleError(f"{self.value} did not finish within {self.timeout:g} s") from None
        except Crashed as error:
            raise SampleError(f"{self.value} did not finish: {error}") from None
        except Raised as error:
            if "AssertionError" in error.classes:
                return Grade("fail", error.text or f"an assertion in {self.value} failed")
            return Grade("error", f"{self.value} raised {error.classes[0]}: {excerpt(services.redact(error.text))}")
        return unless_key_removed(text, self._read(returned.value))

    def _read(self, result: dict[str, Any]) -> Grade:
        if "unreadable" in result:
            wanted = "true, false, (passed, reason) or {pass, score, reason}"
            found = excerpt(services.redact(result["unreadable"]))
            raise SampleError(f"{self.value} must return {wanted}, but returned {found}")
        reason = as_text(result["reason"])
        if result["pass"]:
            return Grade("pass", reason, result["score"])
        return Grade("fail", reason or f"{self.value} returned false", result["score"])


def quoted_names(source: str) -> frozenset[str]:
    """The words that stand in quotes in some code, any of which may be a key that it reads from the case."""
    return frozenset(re.findall(r"""['"](\w+)['"]""", source))


def _as_objects(value: Any) -> Any:
    """JSON data, from which the function's process makes objects with the same attributes."""
    from llmreg.targets.worker.calls import OBJECT

    if isinstance(value, list | tuple):
        return [_as_objects(item) for item in value]
    if not isinstance(value, Struct):
        return value
    attributes = asdict(value) | {name: getattr(value, name) for name in _PROPERTIES.get(type(value), ())}
    return {OBJECT: {name: _as_objects(each) for name, each in attributes.items()}}
