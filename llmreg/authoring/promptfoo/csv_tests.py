"""Tests in a CSV file, whose columns that start with two underscores hold assertions and settings."""

import csv
import io
import re
from pathlib import Path
from typing import Any

from llmreg.core.convert import Mapping, convert
from llmreg.core.errors import UsageError
from llmreg.core.files import MAX_FILE_BYTES, read_text

# Every type that a cell can name. Any other cell is the text that the answer must equal.
_TYPES = (
    r"i?contains(?:-all|-any)?|(?:contains|is)-(?:json|html|sql|xml)|equals|regex|starts-with|levenshtein|rouge-[nls]"
    r"|bleu|gleu|meteor|cost|latency|word-count|finish-reason|similar(?::(?:cosine|dot|euclidean))?|javascript|python"
    r"|ruby|(?:llm|agent|search)-rubric|factuality|model-graded-(?:closedqa|factuality)|g-eval|pi|classifier|webhook"
    r"|answer-relevance|context-(?:faithfulness|recall|relevance)|conversation-relevance|moderation|guardrails"
    r"|perplexity(?:-score)?|is-refusal|is-valid-[a-z-]+-call|tool-call-f1|skill-used|trace-[a-z-]+|trajectory:[a-z-]+"
)
_TYPED_CELL = re.compile(rf"(?s)((?:not-)?({_TYPES}))(?:\((\d+(?:\.\d+)?)\))?(?::(.*))?")
_ALIASES = {"fn:": "javascript", "eval:": "javascript", "grade:": "llm-rubric"}
_DEFAULT_THRESHOLDS = dict.fromkeys(("cost", "latency", "levenshtein", "rouge-n"), 0.75) | {"similar": 0.8}
_LISTED_VALUE = re.compile(r'[\s,]*(?:"((?:\\["\\]|""|[^"])*)"|([^,\s][^,]*))')


def comma_separated(text: str) -> list[str]:
    found = _LISTED_VALUE.findall(text)
    return [bare.strip() or re.sub(r'\\(["\\])|"(")', r"\1\2", quoted) for quoted, bare in found]


def read_csv(path: Path) -> list[tuple[int, dict[str, str]]]:
    """Each row with its line. Headers and cells stay as they are written."""
    csv.field_size_limit(MAX_FILE_BYTES)
    reader = csv.reader(io.StringIO(read_text(path), newline=""))
    header, rows = [name.strip() for name in next(reader, [])], []
    line = reader.line_num + 1
    for cells in reader:
        if cells and len(cells) != len(header):
            raise UsageError(f"the row has {len(cells)} cells, and the header {len(header)}", where=f"{path}:{line}")
        if cells:
            rows.append((line, dict(zip(header, cells, strict=True))))
        line = reader.line_num + 1
    return rows


def located(values: dict[str, Any], path: Path, line: int) -> Mapping:
    mapping = Mapping(values)
    mapping.file, mapping.lines = str(path), dict.fromkeys(values, line)
    return mapping


def tests_in_csv(path: Path) -> list[Mapping]:
    return [located(_test(row, path, line), path, line) for line, row in read_csv(path)]


def _test(row: dict[str, str], path: Path, line: int) -> dict[str, Any]:
    assertions = [
        _assertion(cell.strip()) for name, cell in row.items() if name.startswith("__expected") and cell.strip()
    ]
    test: dict[str, Any] = {"vars": {}, "options": {}, "metadata": {}}
    for name, cell in row.items():
        if not name.startswith("__"):
            test["vars"][name] = cell
        elif name.startswith("__expected") or not cell.strip():
            continue
        elif name in ("__prefix", "__suffix"):
            test["options"][name[2:]] = cell
        elif name == "__metric":
            assertions = [assertion | {"metric": cell} for assertion in assertions]
        elif name.startswith("__metadata:"):
            key = name.removeprefix("__metadata:")
            items = [item.strip().replace("\\,", ",") for item in re.split(r"(?<!\\),", cell)]
            test["metadata"][key.removesuffix("[]")] = items if key.endswith("[]") else cell
        elif setting := re.fullmatch(r"__config:__expected([1-9]\d*)?:threshold", name):
            for assertion in assertions[int(setting[1] or 1) - 1 :][:1]:
                assertion["threshold"] = convert(cell.strip(), float, f"{path}:{line}", name)
        elif name in ("__description", "__threshold", "__providerOutput"):
            test[name[2:]] = cell.strip()
        else:
            test["vars"][name] = cell
    return test | {"assert": [located(assertion, path, line) for assertion in assertions]}


def _assertion(cell: str) -> dict[str, Any]:
    for prefix, kind in _ALIASES.items():
        if cell.startswith(prefix):
            return {"type": kind, "value": cell.removeprefix(prefix).strip()}
    if script := re.fullmatch(r"file://.*\.(py|[cm]?[jt]s)(:\w+)?", cell):
        return {"type": "python" if script[1] == "py" else "javascript", "value": cell}
    if not (typed := _TYPED_CELL.fullmatch(cell)):
        return {"type": "equals", "value": cell}
    kind, base, threshold, value = typed.groups()
    assertion: dict[str, Any] = {"type": kind, "value": value and value.strip()}
    if threshold or base in _DEFAULT_THRESHOLDS:
        assertion["threshold"] = float(threshold or _DEFAULT_THRESHOLDS[base])
    return assertion
