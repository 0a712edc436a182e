"""promptfoo's assertions as checks with the same meaning."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from llmreg.authoring.promptfoo.cases import Written
from llmreg.authoring.promptfoo.csv_tests import comma_separated
from llmreg.authoring.promptfoo.nunjucks import js_json, js_text
from llmreg.authoring.promptfoo.python_code import PythonCode
from llmreg.authoring.promptfoo.source import FILE, Gap, NotCarried, Source, entries
from llmreg.checks import KINDS
from llmreg.checks.judged import PRESETS
from llmreg.checks.patterns import CHARACTER_CLASS, pattern
from llmreg.core.convert import as_list, convert, place, plain
from llmreg.core.errors import UsageError
from llmreg.core.schemas import require_answer_schema
from llmreg.core.text import excerpt
from llmreg.suite.yamlfile import parse_yaml

Check = dict[str, Any]
_KEYS = ("type", "value", "threshold", "weight", "metric", "provider", "config", "assert", "description")
_JUDGED = ("llm-rubric", "model-graded-closedqa", "factuality", "model-graded-factuality")
_FACTUALITY = "The answer does not disagree with this expert's answer, though it may say more or less: "
_NEAREST = {
    "javascript": "expr",
    "answer-relevance": "relevant_answer",
    "context-faithfulness": "faithful",
    "context-recall": "recall",
    "context-relevance": "precision",
    "g-eval": "judge",
    "is-refusal": "judge",
    "is-valid-openai-tools-call": "valid_tool_args",
    "is-valid-openai-function-call": "valid_tool_args",
}
# Python gives these a meaning that JavaScript does not, or the other way round.
_FOREIGN_REGEX = r"\\[AZzGKNPpRUXachkmM]|\(\?[^:=!<]|\[\^?\]|\[:\w+:\]|\{,|[*+?}]\+"


class Converted(NamedTuple):
    check: Check
    weight: float = 1


class Setting(NamedTuple):
    """What an assertion takes from its test."""

    render: Callable[[str], str]
    options: dict[str, Any]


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
            self.gaps.append(Gap(place(written, "type", where), str(error)))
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
        if kind != "assert-set" and (setting.options.get("transform") or setting.options.get("postprocess")):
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
            check = self._check(kind, self._value(written.get("value"), where, setting), threshold, where)
            self._choose_grader(kind, written, where, setting)
            check = _negation(check) if negated else check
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
        options = {"threshold": threshold, "config": plain(written.get("config")), "negated": negated}
        options["parse_json"] = self._parses_json
        code = js_text(written.get("value"))
        if re.fullmatch(r"file://.*\.py(:[\w.]+)?", code):
            return self._code.file_assertion(code, options, where)
        return self._code.inline_assertion(_text(self._value(code, where, setting)), options)

    def _choose_grader(self, kind: str, written: Check, where: str, setting: Setting) -> None:
        provider = written.get("provider") or setting.options.get("provider")
        by_kind = provider if isinstance(provider, dict) and provider.keys() & {"text", "embedding"} else None
        if kind in _JUDGED:
            if setting.options.get("rubricPrompt") or setting.options.get("factuality"):
                raise NotCarried(f"the assertion '{kind}', whose test sets how it is graded")
            self._grader("judges", by_kind.get("text") if by_kind else provider, where)
        elif kind.startswith("similar"):
            provider = by_kind.get("embedding") if by_kind else provider
            self._grader("embeddings", provider if by_kind or "embed" in str(provider) else None, where)

    def _check(self, kind: str, value: Any, threshold: float | None, where: str) -> Check:
        if contains := re.fullmatch(r"(i?)contains(-all|-any)?", kind):
            return _contains(value, ignore_case=bool(contains[1]), mode=contains[2])
        match kind:
            case "equals" if isinstance(value, dict | list):
                return {"json_schema": {"const": value}}
            case "equals" if value is not None:
                return {"equals": js_text(value), "exact": True, "trim": False}
            case "starts-with":
                return {"starts_with": _text(value), "exact": True}
            case "regex":
                return {"regex": _python_regex(_text(value)), "exact": True}
            case "is-json":
                return {"json_schema": _schema(value, where)} if value else {"json": True}
            case "contains-json":
                return {"contains_json": _schema(value, where) if value else True, "lenient": True}
            case "levenshtein":
                return {"edit_distance": _text(value), "max": 5 if threshold is None else int(threshold), "exact": True}
            case "rouge-n":
                return {"rouge": _text(value), "threshold": _fraction(threshold, 0.75), "exact": True}
            case "bleu":
                references = _one_or_list([_text(each) for each in as_list(value) or [""]])
                return {"bleu": references, "threshold": _fraction(threshold, 0.5), "exact": True}
            case "cost" if threshold is not None:
                return {"max_cost": threshold}
            case "latency" if threshold:
                return {"max_latency": threshold / 1000}
            case "word-count":
                return _word_count(value, where)
            case "similar" | "similar:cosine":
                options = {"threshold": _fraction(threshold, 0.75), "contradictions": "ignore"}
                checks = [{"similar": _text(each)} | options for each in as_list(value) or [""]]
                return checks[0] if len(checks) == 1 else {"any_of": checks}
            case _ if kind in _JUDGED and threshold is not None:
                raise NotCarried(f"the 'threshold' of '{kind}', since a 'judge' says pass or fail and gives no score")
            case _ if kind in _JUDGED:
                rubric = js_json(value) if isinstance(value, dict | list) else _text(value)
                if rubric in PRESETS:  # the bare word would name one of llmreg's own rubrics
                    rubric += "."
                return {"judge": _FACTUALITY + rubric if kind.endswith("factuality") else rubric}
        nearest = f". The nearest check is '{_NEAREST[kind]}'" if kind in _NEAREST else ""
        raise NotCarried(f"the assertion '{kind}'{nearest}")


def _number(written: Check, key: str, where: str) -> float | None:
    if written.get(key) is None:
        return None
    if (number := convert(written[key], float, place(written, key, where), key)) < 0:
        raise NotCarried(f"a negative '{key}'")
    return int(number) if number.is_integer() else number


def _fraction(threshold: float | None, usual: float) -> float:
    if threshold is not None and threshold > 1:
        raise NotCarried("a 'threshold' above 1, which no score can reach")
    return usual if threshold is None else threshold


def _text(value: Any) -> str:
    if isinstance(value, dict | list) or not js_text(value):
        raise NotCarried("an assertion whose value is empty or is not text")
    return js_text(value)


def _one_or_list(texts: list[str]) -> str | list[str]:
    return texts[0] if len(texts) == 1 else texts


def _contains(value: Any, ignore_case: bool, mode: str | None) -> Check:
    if mode and isinstance(value, str):
        value = comma_separated(value)
    texts = [_text(each) for each in value] if mode and value and isinstance(value, list) else [_text(value)]
    check: Check = {"contains_any" if mode == "-any" else "contains": _one_or_list(texts)}
    return check | ({"ignore_case": True} if ignore_case else {}) | {"exact": True}


def _negation(check: Check) -> Check:
    (kind, value), *options = check.items()
    means_not_all = kind == "contains" and isinstance(value, list)
    if f"not_{kind}" in KINDS and not means_not_all:
        return {f"not_{kind}": value, **dict(options)}
    return {"none_of": [check]}


def _python_regex(source: str) -> str:
    """In JavaScript `$` is the very end, and `\\d`, `\\w` and `\\b` know only ASCII."""
    if re.search(_FOREIGN_REGEX, re.sub(r"\\\W", "_", source)):
        raise NotCarried(f"the regex /{excerpt(source)}/, which JavaScript and Python read differently")
    knows_only_ascii = re.search(r"\\[dDwWbB]", source)
    replacements = {"$": r"\Z"} | ({r"\s": r"(?u:\s)", r"\S": r"(?u:\S)"} if knows_only_ascii else {})
    source = re.sub(rf"\\.|{CHARACTER_CLASS}|\$", lambda piece: replacements.get(piece[0], piece[0]), source)
    try:
        pattern(source)
    except UsageError as error:
        raise NotCarried(f"a {error.cause}") from None
    return f"(?a){source}" if knows_only_ascii else source


def _schema(value: Any, where: str) -> dict[str, Any]:
    try:
        schema = convert(parse_yaml(value, where) if isinstance(value, str) else value, dict[str, Any], where, "schema")
        require_answer_schema(schema)
    except UsageError as error:
        raise NotCarried(f"a schema that llmreg refuses: {error.cause}") from None
    return schema


def _word_count(value: Any, where: str) -> Check:
    limits = value if isinstance(value, dict) else {"exactly": value}
    signs = {"min": ">=", "max": "<=", "exactly": "=="}
    if not limits or limits.keys() - signs.keys():
        raise NotCarried("a 'word-count' that is neither a number nor 'min' and 'max'")
    terms = (f"output.split() | length {signs[key]} {convert(limit, int, where, key)}" for key, limit in limits.items())
    return {"expr": " and ".join(terms), "exact": True}
