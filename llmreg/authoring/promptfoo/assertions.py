"""promptfoo's assertions as checks with the same meaning."""

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from llmreg.authoring.promptfoo.cases import Test, Written
from llmreg.authoring.promptfoo.equivalents import FAITHFULNESS, RUBRICS, Check, equivalent, negation, text_of
from llmreg.authoring.promptfoo.keys import in_settings
from llmreg.authoring.promptfoo.nunjucks import js_text
from llmreg.authoring.promptfoo.python_code import PythonCode
from llmreg.authoring.promptfoo.source import FILE, Gap, NotCarried, Source, entries
from llmreg.core.convert import convert, place, plain
from llmreg.core.text import excerpt

_KEYS = ("type", "value", "threshold", "weight", "metric", "provider", "config", "assert", "description")


class Converted(NamedTuple):
    check: Check
    weight: float = 1


class Setting(NamedTuple):
    """What an assertion takes from its test."""

    render: Callable[[str], str]
    test: Test


def todo(gap: Gap) -> Check:
    return {"todo": str(gap)}


def group(members: list[Converted], threshold: float | None) -> Check:
    """The score is the weighted mean of the members'. Without a threshold, those that have any weight must pass."""
    weights = [member.weight for member in members]
    if threshold is None:
        check: Check = {"all_of": [standalone(member) for member in members]}
    else:
        check = {"all_of": [member.check for member in members], "threshold": threshold}
    if not any(weights):
        return check if not threshold else {"todo": "a threshold for assertions that all weigh 0"}
    return check | ({"weights": weights} if len(set(weights)) > 1 else {})


def standalone(converted: Converted) -> Check:
    """An assertion that weighs 0 is scored, and cannot fail."""
    if converted.weight or "todo" in converted.check:
        return converted.check
    return {"all_of": [converted.check], "threshold": 0}


class AssertionConverter:
    def __init__(self, source: Source, code: PythonCode, grader: Callable[[str, Any, str], None], parses_json: bool):
        """`grader` is told of each model that is to grade: the suite's key for it, the provider and the place."""
        self._source, self._code, self._grader, self._parses_json = source, code, grader, parses_json
        self.gaps: list[Gap] = []
        self.carried: dict[int, bool] = {}  # for each assertion as it is written, by its id()

    def convert(self, assertion: Written, setting: Setting) -> Converted:
        written, where = assertion
        is_set = isinstance(written, dict) and written.get("type") == "assert-set"
        try:
            converted = self._convert(written, where, setting)
        except NotCarried as error:
            self.gaps.append(Gap(place(written, "type", where) if isinstance(written, dict) else where, str(error)))
            self.carried[id(written)] = False
            return Converted(todo(self.gaps[-1]))
        if not is_set:
            self.carried.setdefault(id(written), True)
        return converted

    def _convert(self, written: Any, where: str, setting: Setting) -> Converted:
        if not isinstance(written, dict) or not isinstance(written.get("type"), str):
            raise NotCarried("an assertion with no 'type'")
        kind = written["type"].removeprefix("not-")
        if kind == "javascript":
            raise NotCarried(f"JavaScript, to be rewritten as 'expr' or 'python': {excerpt(str(written.get('value')))}")
        for key in written:
            if key not in _KEYS:
                raise NotCarried(f"the '{key}' of the assertion '{written['type']}'")
        if kind != "assert-set" and (setting.test.options.get("transform") or setting.test.options.get("postprocess")):
            raise NotCarried(f"the assertion '{written['type']}', whose test has a 'transform'")
        weight, threshold = (_number(written, key, where) for key in ("weight", "threshold"))
        negated = kind != written["type"]
        if written["type"] == "assert-set":
            if not (members := [self.convert(each, setting) for each in entries(written, "assert", where)]):
                raise NotCarried("an empty 'assert-set'")
            check = group(members, threshold)
        elif kind == "python":
            check = {"python": self._python(written, threshold, negated, where, setting)}
        else:
            if kind == FAITHFULNESS:
                _require_context(setting.test, negated)
            check = equivalent(kind, self._value(written.get("value"), where, setting), threshold, where)
            self._choose_grader(kind, written, where, setting)
            check = negation(check) if negated else check
        name = {"name": setting.render(str(written["metric"]))} if written.get("metric") else {}
        return Converted(name | check, 1 if weight is None else weight)

    def _value(self, written: Any, where: str, setting: Setting) -> Any:
        if isinstance(written, list):
            return [self._value(item, where, setting) if isinstance(item, str) else plain(item) for item in written]
        if not isinstance(value := plain(written), str):
            return value
        if value.startswith("package:"):
            raise NotCarried(f"a value that comes from {value}")
        return plain(self._source.included(value, where)) if value.startswith(FILE) else setting.render(value)

    def _python(self, written: Check, threshold: float | None, negated: bool, where: str, setting: Setting) -> str:
        # A number that is a key becomes text, so that the code is still valid once it is redacted.
        config = in_settings(plain(written.get("config")), lambda _name, text: text)
        options = {"threshold": threshold, "config": config, "negated": negated, "parse_json": self._parses_json}
        code = js_text(written.get("value"))
        if re.fullmatch(r"file://.*\.py(:[\w.]+)?", code):
            return self._code.file_assertion(code, options, where)
        return self._code.inline_assertion(text_of(self._value(code, where, setting)), options)

    def _choose_grader(self, kind: str, written: Check, where: str, setting: Setting) -> None:
        provider = written.get("provider") or setting.test.options.get("provider")
        by_kind = provider if isinstance(provider, dict) and provider.keys() & {"text", "embedding"} else None
        if kind in (*RUBRICS, FAITHFULNESS):
            if setting.test.options.get("rubricPrompt") or setting.test.options.get("factuality"):
                raise NotCarried(f"the assertion '{kind}', whose test sets how it is graded")
            self._grader("judges", by_kind.get("text") if by_kind else provider, where)
        elif kind.startswith("similar"):
            provider = by_kind.get("embedding") if by_kind else provider
            self._grader("embeddings", provider if by_kind or "embed" in str(provider) else None, where)


def _require_context(test: Test, negated: bool) -> None:
    if negated:  # a claim that the judges could not grade lowers the score, which would here count as a pass
        raise NotCarried(f"the assertion 'not-{FAITHFULNESS}'")
    if not test.fields.get("context"):
        raise NotCarried(f"the assertion '{FAITHFULNESS}', whose test has no variable 'context'")


def _number(written: Check, key: str, where: str) -> float | None:
    if written.get(key) is None:
        return None
    number = convert(written[key], float, place(written, key, where), key)
    if not 0 <= number < math.inf:
        raise NotCarried(f"a '{key}' of {number}")
    return int(number) if number.is_integer() else number
