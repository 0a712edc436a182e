"""Finding where an answer says the opposite of the expected text, with the local entailment model."""

import re
import textwrap

from llmreg.checks import services
from llmreg.core.tasks import together
from llmreg.core.text import quoted

_LIKELY = 0.5  # a contradiction counts when it is more likely than not
_SURE = 0.8  # an implication as likely as this needs no second look
# The model was trained on short texts, so it is shown one expected sentence and a few of the answer's at a time.
_NEAREST_SENTENCES = 3
_LONGEST_SENTENCE = 400  # characters
_STEM = 5  # letters; enough for "return" to meet "returned"
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b\w\.)(?<!\b[DM]r\.)(?<!\b(?:Ms|St)\.)(?<!\bMrs\.)\s+(?![a-z])|\n")


async def find_contradiction(answer: str, expected: str) -> str | None:
    """What is wrong with the answer, if the model finds anything."""
    said = sentences(answer)
    faults = await together([_fault(passage_on(claim, said), claim) for claim in sentences(expected)])
    return next(filter(None, faults), None)


async def _fault(passage: str, claim: str) -> str | None:
    if passage == claim:
        return None
    forward = await services.relation(passage, claim)
    if forward.implies >= _SURE:
        return None
    # The model misses some contradictions in one direction that it sees in the other.
    if forward.contradicts >= _LIKELY or (await services.relation(claim, passage)).contradicts >= _LIKELY:
        return f"{quoted(passage, _LONGEST_SENTENCE)} contradicts {quoted(claim)}"
    if all(each.endswith("?") for each in sentences(passage)) and not claim.endswith("?"):
        return f"{quoted(passage)} only asks, and does not say {quoted(claim)}"
    return None


def sentences(text: str) -> list[str]:
    """Lines count as sentences too, and a very long sentence is split."""
    found = (" ".join(each.split()) for each in _SENTENCE_END.split(text) if any(map(str.isalnum, each)))
    return [piece for each in found for piece in textwrap.wrap(each, _LONGEST_SENTENCE)] or [text.strip()]


def passage_on(claim: str, said: list[str]) -> str:
    """The sentences that share most words with the claim, and the first one, which may be a bare yes or no."""
    wanted = _stems(claim)
    nearest = sorted(range(len(said)), key=lambda at: -len(wanted & _stems(said[at])))[:_NEAREST_SENTENCES]
    return " ".join(said[at] for at in sorted({0, *nearest}))


def _stems(text: str) -> set[str]:
    return {word[:_STEM] for word in re.findall(r"\w+", text.casefold())}
