"""Telling English from other text, on which an English model's scores mean nothing."""

import unicodedata
from functools import cache
from typing import Any

# Short English phrases often look a little more like another language. A foreign sentence is far above these odds.
_CLEAR_ODDS = 100
_MOST_FOREIGN_LETTERS = 1 / 3  # an English sentence may quote a name in another script


def reads_as_english(text: str) -> bool:
    """Numbers, names and very short phrases in the Latin script count as English. Symbols alone do not."""
    characters = [character for character in unicodedata.normalize("NFKC", text) if character.isalnum()]
    foreign = [each for each in characters if not each.isascii() and "LATIN" not in unicodedata.name(each, "")]
    if not characters or len(foreign) > len(characters) * _MOST_FOREIGN_LETTERS:
        return False
    if text.istitle():
        return True
    chances: dict[str, float] = dict(_identifier().rank(text))
    del chances["zxx"]  # no language at all, such as code or figures
    return max(chances.values()) < chances["en"] * _CLEAR_ODDS


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
