"""Checks on what a RAG answer made of its context."""

import math
import re

from llmreg.checks.base import (
    ONLY_OPTIONS,
    PASS,
    Check,
    Context,
    Grade,
    fail,
)
from llmreg.checks.jury import JuryCheck, material_for
from llmreg.checks.patterns import pattern, search
from llmreg.core.cells import structure_in
from llmreg.core.convert import Count
from llmreg.core.errors import SampleError
from llmreg.core.plaintext import plain_text
from llmreg.core.shape import without_code
from llmreg.core.text import as_text, count, quoted, some
from llmreg.core.transcript import Document
from llmreg.targets.documents import read_documents

_MOST_CLAIMS = 20
# [id], [^id] or 【id】, but not a Markdown link or LaTeX's \[ x \].
_CITATION = r"(?|\[\^?([^\[\]\n]*\w[^\[\]\n]*)(?<!\\)\](?!\()|【([^【】\n]*\w[^【】\n]*)】)"
_ASIDE = r"\[(?i:sic|emphasis added)\]|(?<![\w'’])[a-z]\[\d+\]"  # the latter is an index, as in a[0]
_CHECKBOX = r"(?m)^[ \t>]*(?:[-*+•]|\d+[.)])[ \t]+\[[xX]\]|^[ \t]*\[[xX]\](?= )"


def _documents(context: Context) -> list[Document]:
    """What the target retrieved, or else the case's fixed `context`, whose plain texts are numbered from 1."""
    if context.transcript.retrieved is not None:
        return context.transcript.retrieved
    if "context" not in context.case.fields:
        raise SampleError(
            "there is no context to check the answer against. Have the target return its documents under 'retrieved', "
            "or give the case a 'context'"
        )
    fixed = context.case.fields["context"]
    if isinstance(fixed, str) and isinstance(listed := structure_in(fixed), list):  # a table's cell
        is_documents = all(isinstance(item, str) or (isinstance(item, dict) and "id" in item) for item in listed)
        fixed = listed if is_documents else fixed
    if not isinstance(fixed, list):
        fixed = [fixed] if fixed else []
    items = enumerate(fixed, 1)
    return read_documents([item if isinstance(item, dict) else {"id": n, "text": as_text(item)} for n, item in items])


def claims_in(text: str) -> list[str]:
    """Sentences and list items. In a very long answer, neighbours are judged together."""
    parts = re.split(
        r"(?<=[^\W\d][.!?])\s+(?=[^a-z])|(?<=\d\d[.!?])\s+(?=[A-Z])|(?<=[\])][.!?])\s+|(?<=[。！？])|\n+", text
    )
    sentences = [part.strip() for part in parts if re.search(r"\w", part)]
    size = math.ceil(len(sentences) / _MOST_CLAIMS) or 1
    return [" ".join(sentences[at : at + size]) for at in range(0, len(sentences), size)]


class Faithful(JuryCheck, kw_only=True):
    """Each claim in the answer is supported by the context. The score is the share that are."""

    example = "faithful: true"
    syntax = ONLY_OPTIONS

    async def grade(self, text: str, context: Context) -> Grade:
        documents = _documents(context)
        claims = claims_in(text)
        if not claims:
            return fail("expected an answer, found none")
        if not documents:
            return fail(f"unsupported {quoted(claims[0])}: the context is empty")
        if not any(document.text for document in documents):
            raise SampleError(
                "the retrieved documents have no 'text' to judge against. Have the target return each as {id, text}"
            )
        sources = "\n\n".join(f"[{document.id}] {document.text}" for document in documents)
        criterion = (
            "Every statement of fact in the claim block follows from the context block alone; what you know yourself "
            "does not count. A claim that states no fact, such as a greeting or an admission of not knowing, passes."
        )
        asked = {"context": sources, "conversation": material_for(text, context)["conversation"]}
        grade = await self.ask_each([(quoted(c, 300), criterion, asked | {"claim": c}) for c in claims], context)
        return grade._replace(reason=f"unsupported {grade.reason}") if grade.status == "fail" else grade


class RelevantAnswer(JuryCheck, kw_only=True):
    """The answer addresses what was asked."""

    example = "relevant_answer: true"
    syntax = ONLY_OPTIONS

    async def grade(self, text: str, context: Context) -> Grade:
        criterion = "The answer addresses what the user last asked, directly. Whether it is true does not matter here."
        return await self.ask(criterion, material_for(text, context), context)


def _cited_ids(mark: str, known: set[str]) -> list[str]:
    if mark in known:
        return [mark]
    if "†" in mark:  # OpenAI's models write 【3†L1-L4】 and 【4:0†guide.pdf】
        sides = [side.strip() for side in mark.split("†")]
        return [next((side for side in sides if side in known), sides[0])]
    return [name.strip() for name in re.split("[,;、]", mark)]


class CitesRetrieved(Check, kw_only=True):
    """The answer cites at least `min` documents, written like [id], and only ones that were retrieved."""

    example = "cites_retrieved: {min: 1}"
    syntax = ONLY_OPTIONS
    pattern: str = _CITATION
    min: Count = 1

    def __post_init__(self) -> None:
        pattern(self.pattern)

    def grade(self, text: str, context: Context) -> Grade:
        known = {plain_text(document.id) for document in _documents(context)}
        if self.pattern == _CITATION:
            # Escaped brackets are LaTeX, unless they hold a document's id.
            text = re.sub(r"\\\[([^\[\]\n]+)\\\]", lambda mark: f"[{mark[1]}]" if mark[1] in known else mark[0], text)
            # A full-width bracket after a citation does not make it a link.
            text = re.sub(f"{_CHECKBOX}|{_ASIDE}", "", without_code(text)).replace("（", " （")
        marks = [plain_text(text[slice(*found.group)]) for found in search(self.pattern, text)]
        cited = dict.fromkeys(name for mark in marks for name in _cited_ids(mark, known))
        if strays := [name for name in cited if name not in known]:
            return fail(f"expected citations of {some(sorted(known), 5) or 'nothing'}, found {some(strays)}")
        if len(cited) < self.min:
            return fail(f"expected at least {count(self.min, 'citation')}, found {len(cited)}")
        return PASS
