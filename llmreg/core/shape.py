"""The layout of an answer: prose, a list, a table, code or JSON."""

import re

from llmreg.core.jsondata import parse_strictly

_FENCED = re.compile(r"^ {0,3}(`{3,}|~{3,})[^\n`]*\n(.*?)(?:^ {0,3}\1[`~]*[ \t\r]*$|\Z)", re.MULTILINE | re.DOTALL)
_MARKERS = {
    "table": re.compile(r"\|[^\n|]*\n(?=[^\n]*\|)(?=[^\n]*--)[ \t|:-]+\r?$", re.MULTILINE),
    "numbered": re.compile(r"^[ \t]*(?:\*\*)?\d{1,3}(?:[.)](?:\*\*)?[^\S\n]+\S|[．、）] ?[^\s\d])", re.MULTILINE),
    # A line of nothing but marks, such as * * *, is a rule.
    "bullets": re.compile(r"^[ \t]*(?:[-*+‑–][^\S\n]+(?![-* ]+$)|[•・●◦▪‣][^\S\n]*)\S", re.MULTILINE),
}


def layouts(text: str) -> list[str]:
    """Every layout that the text uses, or just "paragraph"."""
    prose = _FENCED.sub("", text) if "```" in text or "~~~" in text else text
    found = ["code"] if prose != text else []
    search = re.Pattern.search if "\n" in prose else re.Pattern.match  # searching a long line is the slow part
    found += [name for name, marker in _MARKERS.items() if search(marker, prose)]
    if not found and text.strip():
        return ["paragraph"]
    return found


def without_code(text: str) -> str:
    """The text with its fenced and inline code left out."""
    return re.sub(r"(?<!`)(`++)[^\n]+?(?<!`)\1(?!`)", " ", _FENCED.sub("", text))


def unfenced(text: str) -> str:
    """The content of a code fence, if the text is just that."""
    match = _FENCED.fullmatch(text.strip())
    return match[2] if match else text


def is_json(text: str) -> bool:
    """Whether the text is a JSON object or array."""
    if not text.lstrip().startswith(("{", "[")):
        return False
    try:
        parse_strictly(text)
    except ValueError:
        return False
    return True
