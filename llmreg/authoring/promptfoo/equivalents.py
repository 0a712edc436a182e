"""For each type of promptfoo's assertions, the check with the same meaning."""

import re
from typing import Any

from llmreg.authoring.promptfoo.csv_tests import comma_separated
from llmreg.authoring.promptfoo.nunjucks import js_json, js_text
from llmreg.authoring.promptfoo.source import NotCarried
from llmreg.checks import KINDS
from llmreg.checks.judged import PRESETS
from llmreg.checks.patterns import CHARACTER_CLASS, pattern
from llmreg.core.convert import as_list, convert
from llmreg.core.errors import UsageError
from llmreg.core.schemas import require_answer_schema
from llmreg.core.text import excerpt
from llmreg.suite.yamlfile import parse_yaml

Check = dict[str, Any]
FAITHFULNESS = "context-faithfulness"
RUBRICS = ("llm-rubric", "model-graded-closedqa", "factuality", "model-graded-factuality")
_USUAL_EDITS = 5
_USUAL_THRESHOLDS = {"rouge-n": 0.75, "bleu": 0.5, "similar": 0.75, "similar:cosine": 0.75, FAITHFULNESS: 0.5}
_FACTUALITY = "The answer does not disagree with this expert's answer, though it may say more or less: "
_NEAREST = {
    "answer-relevance": "relevant_answer",
    "context-recall": "recall",
    "context-relevance": "precision",
    "rouge-l": "rouge",
    "rouge-s": "rouge",
    "g-eval": "judge",
    "is-refusal": "judge",
    "is-valid-openai-tools-call": "valid_tool_args",
    "is-valid-openai-function-call": "valid_tool_args",
}
# Python gives these a meaning that JavaScript does not, or the other way round.
_FOREIGN_REGEX = r"\\[AZzGKNPpRUXachkmM]|\(\?[^:=!<]|\[\^?\]|\[:\w+:\]|\{,|[*+?}]\+"


def equivalent(kind: str, value: Any, threshold: float | None, where: str) -> Check:
    if contains := re.fullmatch(r"(i?)contains(-all|-any)?", kind):
        return _contains(value, ignore_case=bool(contains[1]), mode=contains[2])
    if kind in RUBRICS:
        return _judge(kind, value, threshold)
    if kind in _USUAL_THRESHOLDS:
        return _scored(kind, value, _USUAL_THRESHOLDS[kind] if threshold is None else threshold)
    match kind:
        case "equals" if isinstance(value, dict | list):
            return {"json_schema": {"const": value}}
        case "equals" if value is not None:
            return {"equals": js_text(value), "exact": True, "trim": False}
        case "starts-with":
            return {"starts_with": text_of(value), "exact": True}
        case "regex":
            return {"regex": _python_regex(text_of(value)), "exact": True}
        case "is-json":
            return {"json_schema": _schema(value, where)} if value else {"json": True}
        case "contains-json":
            return {"contains_json": _schema(value, where) if value else True, "lenient": True}
        case "levenshtein":
            edits = _USUAL_EDITS if threshold is None else int(threshold)
            return {"edit_distance": text_of(value), "max": edits, "exact": True}
        case "cost" if threshold is not None:
            return {"max_cost": threshold}
        case "latency" if threshold:
            return {"max_latency": threshold / 1000}
        case "word-count":
            return _word_count(value, where)
    nearest = f". The nearest check is '{_NEAREST[kind]}'" if kind in _NEAREST else ""
    raise NotCarried(f"the assertion '{kind}'{nearest}")


def _judge(kind: str, value: Any, threshold: float | None) -> Check:
    if threshold is not None:
        raise NotCarried(f"the 'threshold' of '{kind}', since a 'judge' says pass or fail and gives no score")
    rubric = js_json(value) if isinstance(value, dict | list) else text_of(value)
    if rubric in PRESETS:  # the bare word would name one of llmreg's own rubrics
        rubric += "."
    return {"judge": _FACTUALITY + rubric if kind.endswith("factuality") else rubric}


def _scored(kind: str, value: Any, threshold: float) -> Check:
    if threshold > 1:
        raise NotCarried("a 'threshold' above 1, which no score can reach")
    if kind == FAITHFULNESS:  # by itself, `faithful` needs every claim to be supported
        return {"all_of": [{"faithful": True}], "threshold": threshold}
    if kind == "rouge-n":
        return {"rouge": text_of(value), "threshold": threshold, "exact": True}
    references = [text_of(each) for each in as_list(value) or [""]]
    if kind == "bleu":
        return {"bleu": _one_or_list(references), "threshold": threshold, "exact": True}
    checks = [{"similar": each, "threshold": threshold, "contradictions": "ignore"} for each in references]
    return checks[0] if len(checks) == 1 else {"any_of": checks}


def text_of(value: Any) -> str:
    if isinstance(value, dict | list) or not js_text(value):
        raise NotCarried("an assertion whose value is empty or is not text")
    return js_text(value)


def _one_or_list(texts: list[str]) -> str | list[str]:
    return texts[0] if len(texts) == 1 else texts


def _contains(value: Any, ignore_case: bool, mode: str | None) -> Check:
    if mode and isinstance(value, str):
        value = comma_separated(value)
    texts = [text_of(each) for each in value] if mode and value and isinstance(value, list) else [text_of(value)]
    check: Check = {"contains_any" if mode == "-any" else "contains": _one_or_list(texts)}
    return check | ({"ignore_case": True} if ignore_case else {}) | {"exact": True}


def negation(check: Check) -> Check:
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
