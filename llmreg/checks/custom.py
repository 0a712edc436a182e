"""The user's own function as a check."""

import copy
import inspect
import math
import re
from typing import Any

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
from llmreg.core.text import as_text, digest, excerpt


class Python(Check, kw_only=True):
    """Your own function of (output, case) returns true, or a mapping with `pass`, `score` and `reason`."""

    example = "python: checks.py:is_polite"
    value: str
    timeout: Positive = 120

    def needs(self, resources: Resources) -> Needs:
        source = resources.workspace.function_source(self.value)
        quoted_names = frozenset(re.findall(r"""['"](\w+)['"]""", source))
        variables = quoted_names - {"id", "input", "expected", "note"}
        return Needs(functions=(self.value,), facts={"code": digest(source)}, variables=variables)

    async def grade(self, text: str, context: Context) -> Grade:
        import asyncio

        from llmreg.core import usercode

        function = services.user_function(self.value)
        names = list(inspect.signature(function).parameters)
        extra = {"transcript": copy.deepcopy(context.transcript)} if "transcript" in names else {}
        arguments = [text, plain(context.case.variables)] if len(names) - len(extra) > 1 else [text]
        try:
            async with asyncio.timeout(self.timeout):
                result, _ = await usercode.call(function, *arguments, **extra)
        except TimeoutError:
            raise SampleError(f"{self.value} did not finish within {self.timeout:g} s") from None
        except usercode.UserCodeFailed as error:
            return self._raised(error.original)
        return unless_key_removed(text, self._read(result))

    def _raised(self, error: BaseException) -> Grade:
        if isinstance(error, AssertionError):
            return Grade("fail", str(error) or f"an assertion in {self.value} failed")
        return Grade("error", f"{self.value} raised {type(error).__name__}: {excerpt(services.redact(str(error)))}")

    def _read(self, result: Any) -> Grade:
        if isinstance(result, tuple) and len(result) == 2:
            result = {"pass": result[0], "reason": result[1]}
        found = result if isinstance(result, dict) else {"pass": result}
        passed, score = found.get("pass"), found.get("score")
        # Only a real boolean counts: the text "no" and the score 0.1 are both truthy. numpy's type is named bool too.
        if type(passed).__name__ != "bool" or not (score is None or _is_number(score)):
            wanted = "true, false, (passed, reason) or {pass, score, reason}"
            raise SampleError(f"{self.value} must return {wanted}, but returned {excerpt(repr(result))}")
        reason = as_text(found.get("reason")) or ("" if passed else f"{self.value} returned false")
        return Grade("pass" if passed else "fail", reason, None if score is None else float(score))


def _is_number(value: Any) -> bool:
    return hasattr(value, "__float__") and math.isfinite(value)
