"""Putting an answer together from texts that may be pieces, snapshots of all so far, or a closing copy."""

from itertools import pairwise

from llmreg.core.text import to_json
from llmreg.core.types import Record
from llmreg.formats.streams.base import CannotTell

_LONGEST_NUMBER_TOKEN = 3  # tokenizers cut numbers into groups of at most three digits


class Piece(Record):
    text: str
    kind: str  # the names of its event
    is_closing: bool  # whether its event says that it is the last
    end: int


def join_pieces(pieces: list[Piece], snapshots: bool | None) -> str:
    """`snapshots` is the target's word on whether each text replaces the one before it."""
    texts = [piece.text for piece in pieces]
    if snapshots or ends_with_copy(pieces, snapshots):
        return texts[-1]
    if snapshots is None and (_are_snapshots(texts) or _ends_with_unmarked_copy(texts)):
        return texts[-1]
    return "".join(texts)


def ends_with_copy(pieces: list[Piece], snapshots: bool | None) -> bool:
    """Whether the last text is set apart from the others, and says again what they said."""
    last = pieces[-1]
    earlier = list(pieces)
    while earlier and (earlier[-1].is_closing or earlier[-1].kind != pieces[0].kind):
        if earlier[-1].text.strip() != last.text.strip():
            break
        earlier.pop()
    if not earlier:
        return len({piece.kind for piece in pieces}) > 1
    if len(earlier) == len(pieces):
        return False
    if "".join(piece.text for piece in earlier).strip() == last.text.strip():
        return True
    repeats_last_snapshot = earlier[-1].text.strip() == last.text.strip() and last.text.startswith(earlier[0].text)
    return snapshots is not False and repeats_last_snapshot


def _are_snapshots(texts: list[str]) -> bool:
    steps = [(before, after) for before, after in pairwise(texts) if before.strip()]
    extending = [(before, after) for before, after in steps if after.startswith(before.rstrip(" \ufffd"))]
    growing = [(before, after) for before, after in extending if len(after) > len(before)]
    if len(extending) < len(steps):
        if len(growing) > 1 and len(growing) * 2 >= len(steps):  # snapshots, it seems, of which some were revised
            raise _cannot_tell(texts)
        return False
    if not growing:
        if steps and len(texts[0].split()) > 1:  # a token may well be repeated, but it is one word at most
            raise _cannot_tell(texts)
        return False
    if len(growing) == 1:
        if _are_digit_groups(texts):
            return False
        before, after = growing[0]
        if not after.replace(before, "").strip():  # "ha", "haha"
            raise _cannot_tell(texts)
    return bool(texts[-1].strip())


def _ends_with_unmarked_copy(texts: list[str]) -> bool:
    *earlier, last = texts
    said = "".join(earlier).strip()
    if sum(bool(text.strip()) for text in earlier) < 2 or not last.strip().startswith(said):
        return False
    if _are_digit_groups(texts):
        raise _cannot_tell(texts)
    return True


def _are_digit_groups(texts: list[str]) -> bool:
    return all(text.strip().isdigit() and len(text.strip()) <= _LONGEST_NUMBER_TOKEN for text in texts)


def _cannot_tell(texts: list[str]) -> CannotTell:
    return CannotTell(
        "cannot tell whether the stream's texts are pieces of the answer, or each holds all of it so far. "
        f"Set 'snapshots' on the target to false or to true. The texts: {to_json(texts)}"
    )
